"""The gradient has a kernel. Higher orders and forward mode use formulas, which hold all differences unless p is 2."""

from __future__ import annotations

from math import inf

from jittensor.autograd.rules import derivative
from jittensor.core import dtypes
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def _per_distance(values: Tensor, distances: Tensor) -> Tensor:
    is_zero = distances == 0
    return (values / distances.masked_fill(is_zero, 1)).masked_fill(is_zero, 0)


def _slopes(x1: Tensor, x2: Tensor, p: float, distances: Tensor) -> Tensor:
    """Of each distance, by each coordinate of its point in `x1`. At a corner the slope is zero."""
    differences, distances = x1.unsqueeze(-2) - x2.unsqueeze(-3), distances.unsqueeze(-1)
    if p in (0, 1):
        return differences.sign() * p
    if p == inf:
        return differences.sign() * (differences.abs() == distances)
    is_corner = (differences == 0) | (distances == 0)
    shares = _per_distance(differences.abs(), distances).masked_fill(is_corner, 1)
    return (differences.sign() * shares ** (p - 1)).masked_fill(is_corner, 0)


def _gradient(grad: Tensor, x1: Tensor, x2: Tensor, p: float, result: Tensor) -> Tensor:
    if not thread.grad_enabled:
        return aten._cdist_backward(grad, x1, x2, p, result)
    if p == 2:
        weights = _per_distance(grad, result)
        return x1 * weights.sum(-1, True) - weights @ x2
    return (grad.unsqueeze(-1) * _slopes(x1, x2, p, result)).sum(-2)


def _tangent(x1: Tensor, x2: Tensor, x1_tangent: Tensor, x2_tangent: Tensor, p: float, result: Tensor) -> Tensor:
    if p == 2:
        own = (x1 * x1_tangent).sum(-1, True) + (x2 * x2_tangent).sum(-1, True).mT
        return _per_distance(own - x1 @ x2_tangent.mT - x1_tangent @ x2.mT, result)
    return ((x1_tangent.unsqueeze(-2) - x2_tangent.unsqueeze(-3)) * _slopes(x1, x2, p, result)).sum(-1)


def _above_diagonal(points: Tensor) -> Tensor:
    return points.new_ones((points.shape[0],) * 2, dtype=dtypes.bool).triu(1)


def _symmetric(pairs: Tensor, points: Tensor) -> Tensor:
    mask = _above_diagonal(points)
    upper = pairs.new_zeros(mask.shape).masked_scatter(mask, pairs)
    return upper + upper.mT


def _pairs_gradient(grad: Tensor, self: Tensor, p: float, result: Tensor) -> Tensor:
    if not thread.grad_enabled:
        return aten._pdist_backward(grad, self, p, result)
    return _gradient(_symmetric(grad, self), self, self, p, _symmetric(result, self))


def _pairs_tangent(self: Tensor, self_tangent: Tensor, p: float, result: Tensor) -> Tensor:
    tangents = _tangent(self, self, self_tangent, self_tangent, p, _symmetric(result, self))
    return tangents.masked_select(_above_diagonal(self))


derivative(
    "_cdist_forward",
    x1=_gradient,
    x2=lambda grad, x1, x2, p, result: _gradient(grad.mT, x2, x1, p, result.mT),
    forward=_tangent,
)
derivative("_pdist_forward", self=_pairs_gradient, forward=_pairs_tangent)
