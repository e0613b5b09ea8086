"""Copies of a tensor with the part that a view picks replaced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.core import devices
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten, private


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
    if self._spec.is_expanded:
        self = self.clone(memory_format=devices.contiguous_format)
    skip = self.detach().as_strided(size, stride, storage_offset).storage_offset() - self.storage_offset()
    return private.restride_scatter(self, src, size, stride, skip)


def patched_as(layout: Spec, values: Tensor, src: Tensor, size: Shape, stride: Shape, skip: int) -> Tensor:
    """The part may reach beyond the values or into their gaps, so the copy is laid out as the original is."""
    part, before = layout.restrided(size, stride), max(0, -skip)
    storage = values.new_empty(before + max(layout.extent, skip + part.extent))
    result = storage.as_strided(layout.shape, layout.strides, before).copy_(values)
    _patch(storage.as_strided(size, stride, before + skip), src)
    return detached(result)


def restride_scatter(self: Tensor, *arguments: Any) -> Tensor:
    return patched_as(self._spec, self, *arguments)
