from __future__ import annotations

from collections.abc import Sequence

from jittensor.autograd.rules import LINEAR, derivative
from jittensor.autograd.views import Region
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.arrange.diagonals import blocks_of
from jittensor.kernels.arrange.patches import patched_as
from jittensor.kernels.views.grad import _join


def _cat(grad: Tensor, tensors_spec: Sequence[Spec], dim: int) -> list[Tensor]:
    if all(spec.shape == (0,) for spec in tensors_spec):
        return [grad] * len(tensors_spec)
    parts = grad.split_with_sizes([0 if spec.shape == (0,) else spec.shape[dim] for spec in tensors_spec], dim)
    return [part.reshape(0) if spec.shape == (0,) else part for part, spec in zip(parts, tensors_spec, strict=True)]


def _repeat(grad: Tensor, self_spec: Spec, repeats: Shape) -> Tensor:
    shape = (1,) * (len(repeats) - self_spec.ndim) + self_spec.shape
    for dim, (count, size) in enumerate(zip(repeats, shape, strict=True)):
        if count != 1:
            grad = grad.unflatten(dim, (count, size)).sum(dim)
    return grad.reshape(self_spec.shape)


def _zeros(grad: Tensor, spec: Spec) -> Tensor:
    return grad.new_zeros(()).expand(spec.shape)


def _unpatched(grad: Tensor, self_spec: Spec, size: Shape, stride: Shape, skip: int) -> Tensor:
    no, yes = [grad.new_full((), value, dtype=dtypes.bool) for value in (False, True)]
    return grad.masked_fill(patched_as(self_spec, no, yes.expand(size), size, stride, skip), 0)


def _patch(grad: Tensor, self_spec: Spec, size: Shape, stride: Shape, skip: int) -> Tensor:
    part = self_spec.restrided(size, stride)
    is_within = self_spec.is_dense and 0 <= skip <= self_spec.extent - part.extent
    if is_within and grad.stride() == self_spec.strides and not part.may_overlap:
        return private.restride(grad, size, stride, skip)
    return Region(self_spec, 0, part, skip * part.dtype.itemsize).gradient_of_base(grad)


def _join_equal(grads: Sequence[Tensor | None], self_spec: Spec, split_size: int, dim: int) -> Tensor:
    whole = len(grads) - 1
    return _join(grads, self_spec, [split_size] * whole + [self_spec.shape[dim] - whole * split_size], dim)


derivative("cat", tensors=_cat, forward=LINEAR)
derivative("stack", tensors=lambda grad, dim: grad.unbind(dim), forward=LINEAR)
derivative("flip", self=lambda grad, dims: grad.flip(dims), forward=LINEAR)
derivative("roll", self=lambda grad, shifts, dims: grad.roll([-shift for shift in shifts], dims), forward=LINEAR)
derivative("repeat", self=_repeat, forward=LINEAR)
derivative("tril", self=lambda grad, diagonal: grad.tril(diagonal), forward=LINEAR)
derivative("triu", self=lambda grad, diagonal: grad.triu(diagonal), forward=LINEAR)
derivative(
    "constant_pad_nd",
    self=lambda grad, pad: aten.constant_pad_nd(grad, [-size for size in pad]),
    forward=lambda self_tangent, pad: aten.constant_pad_nd(self_tangent, pad),
)
derivative("diag_embed", self=lambda grad, offset, dim1, dim2: grad.diagonal(offset, dim1, dim2), forward=LINEAR)
derivative(
    "block_diag",
    tensors=lambda grad, tensors_spec: list(blocks_of(grad, [spec.shape for spec in tensors_spec])),
    forward=LINEAR,
)
derivative(
    "diagonal_scatter",
    self=lambda grad, src_spec, offset, dim1, dim2: grad.diagonal_scatter(_zeros(grad, src_spec), offset, dim1, dim2),
    src=lambda grad, offset, dim1, dim2: grad.diagonal(offset, dim1, dim2),
    forward=LINEAR,
)
derivative(
    "slice_scatter",
    self=lambda grad, src_spec, dim, start, end, step: grad.slice_scatter(
        _zeros(grad, src_spec), dim, start, end, step
    ),
    src=lambda grad, dim, start, end, step: aten.slice(grad, dim, start, end, step),
    forward=LINEAR,
)
derivative(
    "select_scatter",
    self=lambda grad, src_spec, dim, index: grad.select_scatter(_zeros(grad, src_spec), dim, index),
    src=lambda grad, dim, index: grad.select(dim, index),
    forward=LINEAR,
)
derivative(
    "jittensor::restride_scatter",
    self=_unpatched,
    src=_patch,
    forward=lambda self_tangent, src_tangent, self_spec, size, stride, skip: patched_as(
        self_spec, self_tangent, src_tangent, size, stride, skip
    ),
)
derivative("unsafe_split_with_sizes", self=_join, forward=LINEAR)
derivative(
    "unsafe_split.Tensor",
    self=_join_equal,
    forward=LINEAR,
)
derivative(
    "unsafe_chunk",
    self=lambda grads, self_spec, chunks, dim: _join_equal(grads, self_spec, -(-self_spec.shape[dim] // chunks), dim),
    forward=LINEAR,
)
