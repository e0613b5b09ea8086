from __future__ import annotations

from collections.abc import Sequence

from jittensor.autograd.rules import LINEAR, derivative
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.arrange.diagonals import blocks_of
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
derivative("unsafe_split_with_sizes", self=_join, forward=LINEAR)
