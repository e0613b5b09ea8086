"""Tensors as Python numbers and lists, and under the names of dtypes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.extend import add_member, method
from jittensor.core.scalars import read_numbers
from jittensor.core.tensor import Tensor
from jittensor.dispatch.flips import resolved

CASTS = {
    "bool": dtypes.bool, "byte": dtypes.uint8, "char": dtypes.int8, "bfloat16": dtypes.bfloat16, **dtypes.ALIASES,
}  # fmt: skip


@method
def tolist(self: Tensor) -> Any:
    """The elements as nested lists of Python numbers; for a 0-d tensor, the number."""
    flat = resolved(self.detach()).cpu().contiguous()
    flat = flat.float() if flat.dtype in dtypes.FLOAT8 else flat
    items = read_numbers(flat._storage, flat._offset, flat.dtype, flat.numel())
    for dim in reversed(range(flat.ndim)):
        size = flat.shape[dim]
        items = [items[row * size : (row + 1) * size] for row in range(flat.shape[:dim].numel())]
    return items[0]


def _only_element(self: Tensor) -> Any:
    if self._spec.numel != 1:
        raise ValueError("only one element tensors can be converted to Python scalars")
    return self.item()


@method
def __float__(self: Tensor) -> float:
    return float(_only_element(self))


@method
def __int__(self: Tensor) -> int:
    return int(_only_element(self))


@method
def __complex__(self: Tensor) -> complex:
    return complex(_only_element(self))


@method
def __index__(self: Tensor) -> int:
    if self._spec.numel != 1 or self._spec.dtype.category > dtypes.INTEGER:
        raise TypeError("only integer tensors of a single element can be converted to an index")
    return int(self.item())


@method
def __format__(self: Tensor, format_spec: str) -> str:
    is_number = not (self.ndim or self.is_meta or self._is_batched)
    return format(self.item(), format_spec) if is_number else object.__format__(self, format_spec)


@method
def __repr__(self: Tensor) -> str:
    from jittensor.api.printing import format_tensor

    return format_tensor(self)


@method
def _repr_html_(self: Tensor) -> str | None:
    from jittensor.api.printing.notebook import tensor_html

    return tensor_html(self)


@method
def cpu(self: Tensor, memory_format: devices.memory_format = devices.preserve_format) -> Tensor:
    """This tensor if it is on the CPU, else a copy that is."""
    return self.to(device=devices.CPU, memory_format=memory_format)


@method
def cuda(
    self: Tensor,
    device: devices.device | str | int | None = None,
    non_blocking: bool = False,
    memory_format: devices.memory_format = devices.preserve_format,
) -> Tensor:
    """This tensor if it is on that CUDA device (by default, the current one), else a copy that is."""
    target = devices.device("cuda" if device is None else device)
    if target.type != "cuda":
        raise RuntimeError(f"cuda: expected a CUDA device, got {target}")
    return self.to(device=target, non_blocking=non_blocking, memory_format=memory_format)


def _cast(name: str, dtype: dtypes.dtype) -> Callable[..., Tensor]:
    def cast(self: Tensor, memory_format: devices.memory_format = devices.preserve_format) -> Tensor:
        return self.to(dtype, False, False, memory_format)

    cast.__name__ = cast.__qualname__ = name
    cast.__doc__ = f"This tensor as {dtype.name}."
    return cast


for _name, _dtype in CASTS.items():
    add_member(_name, _cast(_name, _dtype))
