"""Copies of a tensor with the part that a view picks replaced."""

from __future__ import annotations

from collections.abc import Callable

from jittensor.core import devices
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def _patch(part: Tensor, src: Tensor) -> None:
    if src.shape != part.shape:
        raise RuntimeError(f"src must have the shape of the part that it replaces, {list(part.shape)}")
    part.copy_(src)


def _patched(self: Tensor, src: Tensor, part: Callable[[Tensor], Tensor]) -> Tensor:
    result = self.clone()
    _patch(part(result), src)
    return result


def diagonal_scatter(self: Tensor, src: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    return _patched(self, src, lambda whole: whole.diagonal(offset, dim1, dim2))


def slice_scatter(self: Tensor, src: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    return _patched(self, src, lambda whole: aten.slice(whole, dim, start, end, step))


def select_scatter(self: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    return _patched(self, src, lambda whole: whole.select(dim, index))


def as_strided_scatter(self: Tensor, src: Tensor, size: Shape, stride: Shape, storage_offset: int | None) -> Tensor:
    spec, offset = self._spec, self.storage_offset()
    if spec.is_expanded:
        whole = self.clone(memory_format=devices.contiguous_format)
        _patch(whole.as_strided(size, stride, storage_offset), src)
        return whole
    # The view may reach beyond `self`, so the copy needs a storage that is laid out as the original is.
    part = self.detach().as_strided(size, stride, storage_offset)
    first = min(offset, part.storage_offset())
    storage = self.new_empty(max(offset + spec.extent, part.storage_offset() + part._spec.extent) - first)
    storage.as_strided(spec.shape, spec.strides, offset - first).copy_(self)
    _patch(storage.as_strided(size, stride, part.storage_offset() - first), src)
    return storage.as_strided(spec.shape, spec.strides, offset - first)
