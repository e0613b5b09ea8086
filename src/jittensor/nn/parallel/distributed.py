"""A name that scripts import even when they run in one process."""

from __future__ import annotations

from typing import Any

from jittensor.nn.modules.module import Module

__all__ = ["DistributedDataParallel"]


class DistributedDataParallel(Module):
    """Not supported: making one raises `NotImplementedError`."""

    def __init__(self, module: Module, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("DistributedDataParallel is not supported: train in one process")
