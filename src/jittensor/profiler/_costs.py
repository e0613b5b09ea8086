"""What a call's arguments and results tell of it: shapes, memory and arithmetic."""

from __future__ import annotations

import math
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch.planning import leaves

# The position of the left matrix.
_PRODUCTS = {"linear": 0, "matmul": 0, "mm": 0, "bmm": 0, "addmm": 1, "baddbmm": 1}


def shape_of(value: Any) -> list[Any]:
    if isinstance(value, Tensor):
        return [] if value.is_nested else list(value._spec.shape)
    return [shape_of(item) for item in value if isinstance(item, Tensor)] if isinstance(value, list | tuple) else []


def tensors_in(value: Any) -> list[Tensor]:
    return [each for each in leaves(value) if isinstance(each, Tensor)]


def new_bytes(arguments: tuple[Any, ...], result: Any, device_type: str) -> int:
    """Of the dense results that view no argument."""
    before, after = (
        {each._storage for each in tensors_in(value) if not each._spec.prefix and each.device.type == device_type}
        for value in (arguments, result)
    )
    return sum(storage.length for storage in after - before)


def flops(name: str, arguments: tuple[Any, ...], result: Any) -> int:
    """Of dense products and convolutions, `add` and `mul`; otherwise 0."""
    if not isinstance(result, Tensor) or any(each._spec.prefix for each in tensors_in(arguments)):
        return 0
    if name in _PRODUCTS:
        return int(2 * result.numel() * arguments[_PRODUCTS[name]].shape[-1])
    if name == "convolution":
        input, weight, transposed = arguments[0], arguments[1], arguments[6]
        return int(2 * (input if transposed else result).numel() * math.prod(weight.shape[1:]))
    return result.numel() if name in ("add", "mul") else 0
