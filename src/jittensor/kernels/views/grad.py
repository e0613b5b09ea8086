from __future__ import annotations

from collections.abc import Callable, Sequence

from jittensor.autograd.rules import derivative, not_differentiable
from jittensor.autograd.views import Region
from jittensor.core.devices import contiguous_format
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.views import geometry


def _embedded(grad: Tensor, whole: Spec, part: Callable[[Tensor], Tensor]) -> Tensor:
    """Zeros, with `grad` in the part that a view picks."""
    result = grad.new_zeros(whole.shape)
    part(result).copy_(grad)
    return result


def _permute(grad: Tensor, dims: Shape) -> Tensor:
    return grad.permute(sorted(range(len(dims)), key=lambda position: dims[position] % len(dims)))


def _unfold(grad: Tensor, self_spec: Spec, dimension: int, size: int, step: int) -> Tensor:
    whole = self_spec.new()
    return Region(geometry.unfolded(whole, dimension, size, step), 0, whole, 0).gradient_of_base(grad)


def _restride(grad: Tensor, self_spec: Spec, size: Shape, stride: Shape, skip: int) -> Tensor:
    return Region(self_spec.restrided(size, stride), skip * self_spec.dtype.itemsize, self_spec, 0).gradient_of_base(
        grad
    )


def _paired(grad: Tensor) -> Tensor:
    is_aligned = grad.is_contiguous() and grad.numel() and grad.storage_offset() % 2 == 0
    return aten.view_as_complex(grad if is_aligned else grad.clone(memory_format=contiguous_format))


def _join(grads: Sequence[Tensor | None], self_spec: Spec, split_sizes: Sequence[int], dim: int) -> Tensor:
    zero = aten.zeros((), dtype=self_spec.dtype, device=self_spec.device) if any(g is None for g in grads) else None
    shapes = [geometry.sliced(self_spec, dim % self_spec.ndim, size, 1).shape for size in split_sizes]
    return aten.cat([aten.expand(zero, shape) if g is None else g for g, shape in zip(grads, shapes, strict=True)], dim)


def _unbind(grads: Sequence[Tensor | None], self_spec: Spec, dim: int) -> Tensor:
    return _join([None if g is None else g.unsqueeze(dim) for g in grads], self_spec, [1] * len(grads), dim)


derivative(
    "view squeeze squeeze.dim squeeze.dims unsqueeze", self=lambda grad, self_spec: grad.reshape(self_spec.shape)
)
derivative("expand alias", self=lambda grad: grad)
derivative("permute", self=_permute)
derivative("transpose.int", self=lambda grad, dim0, dim1: grad.transpose(dim0, dim1))
derivative("t", self=lambda grad: grad.t())
derivative(
    "select.int", self=lambda grad, self_spec, dim, index: _embedded(grad, self_spec, lambda x: x.select(dim, index))
)
derivative(
    "slice.Tensor",
    self=lambda grad, self_spec, dim, start, end, step: _embedded(
        grad, self_spec, lambda x: aten.slice(x, dim, start, end, step)
    ),
)
derivative(
    "diagonal",
    self=lambda grad, self_spec, offset, dim1, dim2: _embedded(
        grad, self_spec, lambda x: x.diagonal(offset, dim1, dim2)
    ),
)
derivative("unfold", self=_unfold)
derivative("jittensor::restride", self=_restride)
derivative("split_with_sizes", self=_join)
derivative("unbind.int", self=_unbind)
derivative("view_as_real", self=_paired)
derivative("view_as_complex", self=lambda grad: aten.view_as_real(grad.resolve_conj()))
derivative("_conj", self=lambda grad: grad.conj())
derivative("_neg_view", self=lambda grad: -grad)
not_differentiable("detach view.dtype")
