from __future__ import annotations

from typing import Any

from jittensor.core import devices, dtypes, promotion
from jittensor.core.scalars import read_number
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator
from jittensor.dispatch.flips import resolved

_clone, _to_copy, _fill = operator("clone"), operator("_to_copy"), operator("fill_.Scalar")
_first_element = operator("_local_scalar_dense")
MemoryFormat = devices.memory_format | None


def fill_from_tensor_(self: Tensor, value: Tensor) -> Tensor:
    if value.ndim:
        raise RuntimeError(f"the value must be a 0-dimensional tensor, but it has {value.ndim} dimensions")
    return self.copy_(value.clone() if value._storage is self._storage else value)


def copy(self: Tensor, src: Tensor, non_blocking: bool) -> Tensor:
    return operator("copy_").call(_clone.call(self, None), src, non_blocking)


def zero_(self: Tensor) -> Tensor:
    return _fill.call(self, 0)


def contiguous(self: Tensor, memory_format: devices.memory_format) -> Tensor:
    if self._spec.is_in_format(memory_format):
        return self
    if memory_format is devices.preserve_format:
        raise RuntimeError("preserve_format is not supported here")
    return _clone.call(self, memory_format)


def to(
    self: Tensor,
    dtype: dtypes.dtype | None,
    layout: devices.layout | None,
    device: devices.device | None,
    pin_memory: bool | None,
    non_blocking: bool,
    copy: bool,
    memory_format: MemoryFormat,
) -> Tensor:
    spec = self._spec
    if (
        dtype in (None, spec.dtype)
        and layout in (None, spec.layout)
        and devices.placement(device, spec.device) is spec.device
        and not (copy or pin_memory)
        and _is_in_format(self, memory_format)
    ):
        return self
    return _to_copy.call(self, dtype, layout, device, pin_memory, non_blocking, memory_format)


def _is_in_format(self: Tensor, memory_format: MemoryFormat) -> bool:
    """As in PyTorch, any order of dimensions but a channels-last one passes for `contiguous_format`."""
    if memory_format is None or memory_format is devices.preserve_format:
        return True
    return self._spec.suggested_format is memory_format


def to_dtype(self: Tensor, dtype: dtypes.dtype, *options: Any) -> Tensor:
    return to(self, dtype, None, None, None, *options)


def to_device(self: Tensor, device: devices.device, dtype: dtypes.dtype, *options: Any) -> Tensor:
    return to(self, dtype, None, device, None, *options)


def to_other(self: Tensor, other: Tensor, *options: Any) -> Tensor:
    return to(self, other.dtype, None, other.device, None, *options)


def type_as(self: Tensor, other: Tensor) -> Tensor:
    return to_other(self, other, False, False, None)


def first_element(self: Tensor) -> Any:
    spec = self._spec
    if spec.device is devices.META or not spec.numel:
        raise RuntimeError("the tensor has no data")
    if spec.flips or spec.dtype in dtypes.FLOAT8:
        self = resolved(self.as_strided((), ())).to(dtypes.compute_type(spec.dtype))
    return read_number(self._storage, self._offset, self._spec.dtype)


def item(self: Tensor) -> Any:
    if self._spec.numel != 1:
        raise RuntimeError(f"a tensor with {self._spec.numel} elements cannot be converted to a number")
    return _first_element.call(self)


def is_nonzero(self: Tensor) -> bool:
    if self._spec.numel != 1:
        raise RuntimeError(f"the Boolean value of a tensor with {self._spec.numel} elements is ambiguous")
    return bool(item(self))


result_type = promotion.result_type
