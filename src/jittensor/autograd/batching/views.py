"""Batching rules for views, copies and factories."""

from __future__ import annotations

from typing import Any

from jittensor.autograd.batching.rules import Batch, rule
from jittensor.core import devices
from jittensor.core.shapes import Shape, format_order, wrap_dim
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private


def _sample(b: Batch) -> Any:
    """A view touches no data, so the sample's own can be taken, which checks the arguments."""
    return b.operator.below_tape(*b.arguments)


@rule("view squeeze squeeze.dim squeeze.dims unsqueeze", unchecked=True)
def _reshaping(b: Batch, self: Tensor, *others: Any) -> Tensor:
    return b.of(self).view(b.size, *_sample(b).shape)


@rule("expand", unchecked=True)
def _expand(b: Batch, self: Tensor, *others: Any) -> Tensor:
    shape = _sample(b).shape
    return b.of(self, len(shape)).expand(b.size, *shape)


@rule("permute", unchecked=True)
def _permute(b: Batch, self: Tensor, dims: Shape) -> Tensor:
    _sample(b)
    return b.of(self).permute(0, *[dim % self.ndim + 1 for dim in dims])


@rule("t transpose.int", unchecked=True)
def _transpose(b: Batch, self: Tensor, dim0: int = 0, dim1: int = -1) -> Tensor:
    _sample(b)
    return b.of(self).transpose(dim0 % self.ndim + 1, dim1 % self.ndim + 1) if self.ndim else aten.alias(b.of(self))


@rule("select.int slice.Tensor unbind.int split_with_sizes", unchecked=True)
def _along_a_dim(b: Batch, self: Tensor, *others: Any) -> Any:
    _sample(b)
    return b.call(b.of, dim=wrap_dim(b.value("dim"), self.ndim) + 1)


@rule("diagonal", unchecked=True)
def _diagonal(b: Batch, self: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    _sample(b)
    return b.of(self).diagonal(offset, dim1 % self.ndim + 1, dim2 % self.ndim + 1)


@rule("unfold", unchecked=True)
def _unfold(b: Batch, self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    shape = _sample(b).shape
    return b.of(self, 1).unfold(wrap_dim(dimension, self.ndim) + 1, size, step).view(b.size, *shape)


@rule("jittensor::restride", unchecked=True)
def _restride(b: Batch, self: Tensor, size: Shape, stride: Shape, skip: int) -> Tensor:
    inner, spec = b.of(self), self._spec.restrided(size, stride)
    whole = self if self._base is None else self._base
    start = skip + (self._offset - whole._offset) // spec.dtype.itemsize
    reach = whole._spec.extent * whole.itemsize // spec.dtype.itemsize
    if spec.numel and not 0 <= start <= reach - spec.extent:
        raise RuntimeError("vmap: as_strided cannot reach beyond the memory of a sample")
    return private.restride(inner, (b.size, *size), (inner.stride(0), *stride), skip)


@rule("alias detach _conj _neg_view view_as_real view_as_complex view.dtype", unchecked=True)
def _same_view(b: Batch, *arguments: Any) -> Tensor:
    _sample(b)
    return b.call(b.of)


@rule("fill_.Scalar fill.Scalar _lazy_clone _pin_memory", unchecked=True)
def _whole(b: Batch, *arguments: Any) -> Tensor:
    return b.call(b.of)


@rule("clone _to_copy empty_like zeros_like ones_like full_like", unchecked=True)
def like(b: Batch, self: Tensor, *others: Any) -> Tensor:
    """The samples lie one after another, each laid out as it would be alone."""
    memory_format, inner = b.value("memory_format"), b.of(self)
    if memory_format in (None, devices.preserve_format):
        if inner._spec.is_contiguous:
            return b.call(b.of)
        strides = self._spec.like().strides
        order: Any = sorted(range(self.ndim), key=lambda dim: -strides[dim])
    else:
        order = format_order(memory_format, self.ndim)
    if list(order) == sorted(order):
        return b.call(b.of, memory_format=devices.contiguous_format)
    result = b.call(lambda x: b.of(x).permute(0, *[dim + 1 for dim in order]), memory_format=devices.contiguous_format)
    return result.permute(0, *[order.index(dim) + 1 for dim in range(self.ndim)])


@rule("new_empty new_zeros new_ones new_full", unchecked=True)
def _new(b: Batch, self: Tensor, size: Shape, *others: Any) -> Tensor:
    return b.call(b.of, size=(b.size, *size))


@rule("new_empty_strided", unchecked=True)
def _new_strided(b: Batch, self: Tensor, size: Shape, stride: Shape, *others: Any) -> Tensor:
    return b.call(b.of, size=(b.size, *size), stride=(Spec.of(size, self.dtype, strides=stride).extent, *stride))
