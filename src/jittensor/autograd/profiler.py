"""The older interface of the profiler. That lies in a higher layer, so each name is looked up when it is first used."""

import importlib
from typing import Any

__all__ = ["EventList", "FunctionEvent", "emit_itt", "emit_nvtx", "profile", "record_function"]  # noqa: F822


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("jittensor.profiler._autograd"), name)
