"""`DataParallel`, which here runs the whole batch on one device."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from jittensor.core import devices
from jittensor.core.tensor import Tensor
from jittensor.nn.modules.module import Module

__all__ = ["DataParallel", "data_parallel"]


class DataParallel(Module):
    """Calls `module`. If that is on a GPU, the arguments are moved there first."""

    def __init__(
        self, module: Module, device_ids: Sequence[Any] | None = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module, self.device_ids, self.output_device, self.dim = module, list(device_ids or ()), output_device, dim

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return data_parallel(self.module, inputs, self.device_ids, self.output_device, self.dim, kwargs)


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Sequence[Any] | None = None,
    output_device: Any = None,
    dim: int = 0,
    module_kwargs: dict[str, Any] | None = None,
) -> Any:
    """Call a module as `DataParallel` does."""
    args = inputs if isinstance(inputs, tuple) else () if inputs is None else (inputs,)
    kwargs = module_kwargs or {}
    first = next(itertools.chain(module.parameters(), module.buffers()), None)
    if first is not None and first.is_cuda:
        args, kwargs = _moved((args, kwargs), first.device)
    return module(*args, **kwargs)


def _moved(value: Any, device: devices.device) -> Any:
    if isinstance(value, dict):
        return value | {key: _moved(each, device) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))([_moved(each, device) for each in value])
    return value.to(device) if isinstance(value, Tensor) else value
