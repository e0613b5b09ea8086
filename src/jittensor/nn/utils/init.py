"""Building a module without filling its weights."""

from __future__ import annotations

import inspect
from typing import Any

from jittensor.nn.modules.module import Module

__all__ = ["skip_init"]


def skip_init(module_cls: type[Module], *args: Any, **kwargs: Any) -> Any:
    """`module_cls(*args, **kwargs)`, with uninitialised parameters and buffers."""
    if not issubclass(module_cls, Module) or "device" not in inspect.signature(module_cls).parameters:
        raise RuntimeError(f"skip_init: expected a Module that takes a 'device', got {module_cls.__name__}")
    device = kwargs.pop("device", "cpu")
    return module_cls(*args, **kwargs, device="meta").to_empty(device=device)
