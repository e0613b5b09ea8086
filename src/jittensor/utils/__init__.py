"""Utilities. Each submodule is imported when it is first used."""

import importlib as _importlib
import types as _types

_SUBMODULES = ("checkpoint", "data", "dlpack")


def __getattr__(name: str) -> _types.ModuleType:
    if name not in _SUBMODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return list(_SUBMODULES)
