"""Utilities. Each submodule is imported when it is first used."""

import importlib as _importlib
import types as _types

from jittensor.api.missing import no_attribute as _no_attribute

_SUBMODULES = ("checkpoint", "data", "dlpack", "hooks")


def __getattr__(name: str) -> _types.ModuleType:
    if name not in _SUBMODULES:
        raise _no_attribute(__name__, name)
    return _importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return list(_SUBMODULES)
