"""The CPU, with the functions that `cuda` has, for programs that serve either."""

import importlib as _importlib
import typing as _typing

from jittensor.api.missing import no_attribute as _no_attribute


def is_available() -> bool:
    """Always True."""
    return True


is_initialized = is_available


def device_count() -> int:
    """Always 1, whatever the number of cores."""
    return 1


def current_device() -> str:
    """Always "cpu"."""
    return "cpu"


def set_device(device: _typing.Any) -> None:
    """There is only one."""


def synchronize(device: _typing.Any = None) -> None:
    """An operator on the CPU has finished when it returns."""


def __getattr__(name: str) -> _typing.Any:
    if name != "amp":
        raise _no_attribute(__name__, name)
    return _importlib.import_module(f"{__name__}.amp")
