from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from itertools import accumulate

from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape, wrap_dim
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, allocate, detached
from jittensor.dispatch import aten, keys, operator, private
from jittensor.dispatch.forms import casts_with_type_error
from jittensor.dispatch.tracing import tracer
from jittensor.kernels.arrange import meta
from jittensor.runtime.launch import is_checked

_join = operator("jittensor::join")
# Longer lists go through a table of addresses, so that their plan is small and does not depend on each part's shape.
_MOST_PLANNED_PARTS = 32


def _join_many(tensors: Sequence[Tensor], dim: int, stacks: bool) -> Tensor:
    if tracer():  # a replay has other addresses
        return _join.call(tensors, dim, stacks)
    specs = [each._spec for each in tensors]
    keys.common_device(list(dict.fromkeys(specs)))
    spec = meta.join(specs, dim, stacks)
    result = allocate(spec)
    if not spec.numel or spec.device is devices.META:
        return result
    memory_format = devices.contiguous_format if spec.is_contiguous else spec.suggested_format
    parts = [
        x if _is_stored_as(x._spec, spec, memory_format) else _converted(x, spec, memory_format)
        for x in tensors
        if x._spec.numel
    ]
    rows = spec.numel // (spec.shape[dim] * spec.strides[dim])
    bounds = accumulate([part._spec.numel // rows for part in parts], initial=0)
    table = allocate(Spec.of((2 * len(parts) + 1,), dtypes.int64))
    words = struct.pack(f"{table.numel()}Q", *_addresses(parts), *bounds)
    ctypes.memmove(table.data_ptr(), words, len(words))
    operator("jittensor::join_table_").call(result, table.to(spec.device, non_blocking=True), rows)
    return result


def _addresses(parts: list[Tensor]) -> list[int]:
    if is_checked(parts[0]._spec.device):
        from jittensor.runtime.checked import tagged_tensor

        return list(map(tagged_tensor, parts))
    return [part._storage.address + part._offset for part in parts]


def _is_stored_as(part: Spec, whole: Spec, memory_format: devices.memory_format) -> bool:
    return part.dtype is whole.dtype and part.is_in_format(memory_format) and not part.flips


def _converted(part: Tensor, whole: Spec, memory_format: devices.memory_format) -> Tensor:
    return operator("_to_copy").call(part, whole.dtype, None, None, None, False, memory_format)


@casts_with_type_error
def cat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    return (_join.call if len(tensors) <= _MOST_PLANNED_PARTS else _join_many)(tensors, dim, False)


@casts_with_type_error
def stack(tensors: Sequence[Tensor], dim: int) -> Tensor:
    return (_join.call if len(tensors) <= _MOST_PLANNED_PARTS else _join_many)(tensors, dim, True)


@casts_with_type_error
def concatenate(tensors: Sequence[Tensor], dim: int) -> Tensor:
    return operator("cat").call(tensors, dim)


def roll(self: Tensor, shifts: Shape, dims: Shape) -> Tensor:
    if not shifts or len(shifts) != (len(dims) or 1):
        raise RuntimeError(f"expected a shift for each dimension, but got shifts {list(shifts)} and dims {list(dims)}")
    if not self.numel():
        return self.clone()
    if not dims:
        return detached(roll(self.reshape(-1), shifts, (0,)).view(self.shape))
    for shift, dim in zip(shifts, dims, strict=True):
        size = self.size(dim)
        self = cat(self.split_with_sizes((size - shift % size, shift % size), dim)[::-1], dim)
    return self


def tile(self: Tensor, dims: Shape) -> Tensor:
    return self.repeat((1,) * (self.ndim - len(dims)) + dims)


def repeat_positions(repeats: Tensor, output_size: int | None) -> Tensor:
    meta.repeat_positions(repeats._spec, 0)
    total = repeats.sum().item() if output_size is None else output_size
    if total < 0 or (total == 0 and not repeats.is_meta and repeats.any()):
        raise RuntimeError(f"repeats must not be negative, and must sum to {max(total, 0)}")
    return private.repeat_positions(repeats, total)


def _flattened_unless(self: Tensor, dim: int | None) -> tuple[Tensor, int]:
    if dim is None:
        return self.flatten(), 0
    self.size(dim)
    return self, wrap_dim(dim, self.ndim)


def repeat_each_by(self: Tensor, repeats: Tensor, dim: int | None, output_size: int | None) -> Tensor:
    self, dim = _flattened_unless(self, dim)
    if repeats.shape not in ((), (1,), (self.shape[dim],)):
        raise RuntimeError(f"repeats must be one number, or a vector of {self.shape[dim]}")
    return self.index_select(dim, aten.repeat_interleave(repeats.expand(self.shape[dim]), output_size=output_size))


def repeat_each(self: Tensor, repeats: int, dim: int | None, output_size: int | None) -> Tensor:
    self, dim = _flattened_unless(self, dim)
    if repeats < 0:
        raise RuntimeError("repeats must not be negative")
    if output_size not in (None, repeats * self.shape[dim]):
        raise RuntimeError(f"output_size is {output_size}, but the result has {repeats * self.shape[dim]}")
    spread = self.unsqueeze(dim + 1).expand((*self.shape[: dim + 1], repeats, *self.shape[dim + 1 :]))
    return spread.clone(memory_format=devices.contiguous_format).flatten(dim, dim + 1)
