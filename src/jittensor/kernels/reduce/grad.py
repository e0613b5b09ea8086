from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from jittensor.autograd.rules import LINEAR, derivative, not_differentiable
from jittensor.core.dtypes import compute_type
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.adjoints import conj
from jittensor.kernels.reduce.meta import Dims, kept_shape, reduced_count, reduced_dims
from jittensor.kernels.scan.grad import products_before

_expand, _unsqueeze = operator("expand"), operator("unsqueeze")


def _kept(reduced: Tensor, spec: Spec, dim: Dims) -> Tensor:
    """A result or its gradient, in a shape that broadcasts against the input."""
    if reduced.ndim in (0, spec.ndim):
        return reduced
    return reduced.view(kept_shape(spec.shape, reduced_dims(dim, spec.ndim)))


def _spread(grad: Tensor, self_spec: Spec, dim: Dims) -> Tensor:
    return _expand.call(_kept(grad, self_spec, dim), self_spec.shape, False)


def _shared(grad: Tensor, self_spec: Spec, dim: Dims) -> Tensor:
    return _spread(grad / reduced_count(self_spec.shape, dim), self_spec, dim)


def _divided_by_count(x: Tensor, mask: Tensor, dim: Dims) -> Tensor:
    """A half type could not hold the count."""
    return (x.to(compute_type(x.dtype)) / mask.sum(dim, True)).to(x.dtype)


def _summed(terms: Tensor, dim: Dims, result: Tensor) -> Tensor:
    total = terms.sum(dim).view(result.shape)
    return aten.real(total) if total.is_complex() and not result.is_complex() else total


def _by_slopes(over_dims: str, slopes: Callable[[Tensor, Tensor, Dims], Tensor], whole: str = "") -> None:
    """Both modes from `slopes(self, result, dim)`: the derivative of each output by each of its elements."""

    def backward(grad: Tensor, self: Tensor, result: Tensor, dim: Dims) -> Tensor:
        return _kept(grad, self._spec, dim) * conj(slopes(self, _kept(result, self._spec, dim), dim))

    def forward(self_tangent: Tensor, self: Tensor, result: Tensor, dim: Dims) -> Tensor:
        return _summed(self_tangent * slopes(self, _kept(result, self._spec, dim), dim), dim, result)

    derivative(over_dims, self=backward, forward=forward)
    derivative(
        whole,
        self=lambda grad, self, result: backward(grad, self, result, None),
        forward=lambda self_tangent, self, result: forward(self_tangent, self, result, None),
    )


derivative("sum.dim_IntList", self=_spread, forward=LINEAR)
derivative("sum", self=lambda grad, self_spec: _expand.call(grad, self_spec.shape, False), forward=LINEAR)
derivative("mean.dim", self=_shared, forward=LINEAR)
derivative("mean", self=lambda grad, self_spec: _shared(grad, self_spec, None), forward=LINEAR)
derivative(
    "nansum",
    self=lambda grad, self, dim: _kept(grad, self._spec, dim) * (self == self),
    forward=lambda self_tangent, self, dim, keepdim, dtype: (self_tangent * (self == self)).sum(
        dim, keepdim, dtype=dtype
    ),
)
not_differentiable("equal allclose")


def _nanmean(grad: Tensor, self: Tensor, dim: Dims) -> Tensor:
    is_number = self == self
    return _divided_by_count(_kept(grad, self._spec, dim), is_number, dim) * is_number


def _nanmean_tangent(self_tangent: Tensor, self: Tensor, dim: Dims, result: Tensor) -> Tensor:
    is_number = self == self
    total = (self_tangent * is_number).sum(dim, True, dtype=compute_type(result.dtype))
    return _divided_by_count(total, is_number, dim).to(result.dtype).view(result.shape)


derivative("nanmean", self=_nanmean, forward=_nanmean_tangent)


def _other_factors(self: Tensor, result: Tensor, dim: Dims) -> Tensor:
    """Without a division, so that zeros are no special case at any order."""
    x = self.to(result.dtype)
    x, along = (x, dim) if isinstance(dim, int) and x.ndim else (x.reshape(-1), 0)
    return (products_before(x, along, False) * products_before(x, along, True)).view(self.shape)


def shares_of(is_extreme: Tensor, like: Tensor, dim: Dims) -> Tensor:
    return is_extreme * _divided_by_count(like.new_ones(()), is_extreme, dim)


def _tie_shares(self: Tensor, result: Tensor, dim: Dims) -> Tensor:
    return shares_of(self == result, self, dim)


def _tie_or_nan_shares(self: Tensor, result: Tensor, dim: Dims) -> Tensor:
    return shares_of((self == result) | (self != self), self, dim)


_by_slopes("prod.dim_int", _other_factors, whole="prod")
_by_slopes("amax amin", _tie_shares)
_by_slopes("", _tie_or_nan_shares, whole="max min")
_by_slopes("logsumexp", lambda self, result, dim: (self - result).exp())


def _aminmax(grads: tuple[Any, ...], self: Tensor, dim: Dims, result: Tensor, result1: Tensor) -> Tensor:
    spec = self._spec
    first, *other = [
        _kept(grad, spec, dim) * _tie_shares(self, _kept(extreme, spec, dim), dim)
        for grad, extreme in zip(grads, (result, result1), strict=True)
        if grad is not None
    ]
    return sum(other, first)


def _aminmax_tangents(self_tangent: Tensor, self: Tensor, dim: Dims, result: Tensor, result1: Tensor) -> Any:
    shares = [_tie_shares(self, _kept(extreme, self._spec, dim), dim) for extreme in (result, result1)]
    return tuple([_summed(self_tangent * each, dim, result) for each in shares])


derivative("aminmax", self=_aminmax, forward=_aminmax_tangents)


def to_position(grad: Tensor, self_spec: Spec, dim: int, keepdim: bool, indices: Tensor) -> Tensor:
    if self_spec.ndim and not keepdim:
        grad, indices = _unsqueeze.call(grad, dim), _unsqueeze.call(indices, dim)
    return grad.new_zeros(self_spec.shape).scatter_(dim, indices, grad)


def at_position(self_tangent: Tensor, dim: int, keepdim: bool, indices: Tensor) -> Tensor:
    kept = indices.unsqueeze(dim) if self_tangent.ndim and not keepdim else indices
    return self_tangent.gather(dim, kept).view(indices.shape)


derivative("max.dim min.dim", self=to_position, forward=at_position)


def _variance_slopes(self: Tensor, dim: Dims, correction: float | None, factors: Tensor | int = 1) -> Tensor:
    """Conjugated, as a gradient is. `factors` has one for each output."""
    freedom = reduced_count(self._spec.shape, dim) - (1 if correction is None else correction)
    return (self - self.mean(dim, True)) * (factors * (2 / freedom if freedom > 0 else math.inf))


def _through_root(change: Tensor, deviation: Tensor) -> Tensor:
    return (change / (2 * deviation)).masked_fill(deviation == 0, 0)


def _variance(grad: Tensor, self: Tensor, dim: Dims, correction: float | None) -> Tensor:
    return _variance_slopes(self, dim, correction, _kept(grad, self._spec, dim))


def _deviation(grad: Tensor, self: Tensor, dim: Dims, correction: float | None, result: Tensor) -> Tensor:
    return _variance(_through_root(grad, result), self, dim, correction)


def _variance_and_mean(grads: tuple[Any, ...], self: Tensor, dim: Dims, correction: float | None) -> Tensor:
    of_mean = [] if grads[1] is None else [_shared(grads[1], self._spec, dim)]
    return of_mean[0] if grads[0] is None else sum(of_mean, _variance(grads[0], self, dim, correction))


def _deviation_and_mean(
    grads: tuple[Any, ...], self: Tensor, dim: Dims, correction: float | None, result: Tensor
) -> Tensor:
    of_variance = None if grads[0] is None else _through_root(grads[0], result)
    return _variance_and_mean((of_variance, grads[1]), self, dim, correction)


def _variance_tangents(self_tangent: Tensor, self: Tensor, dim: Dims, correction: float | None, result: Tensor) -> Any:
    change = _summed(self_tangent * conj(_variance_slopes(self, dim, correction)), dim, result)
    return change, self_tangent.mean(dim).view(result.shape)


def _deviation_tangents(self_tangent: Tensor, self: Tensor, dim: Dims, correction: float | None, result: Tensor) -> Any:
    change, of_mean = _variance_tangents(self_tangent, self, dim, correction, result)
    return _through_root(change, result), of_mean


derivative("var.correction", self=_variance, forward=_variance_tangents)
derivative("std.correction", self=_deviation, forward=_deviation_tangents)
derivative("var_mean.correction", self=_variance_and_mean, forward=_variance_tangents)
derivative("std_mean.correction", self=_deviation_and_mean, forward=_deviation_tangents)


def _norm_slopes(self: Tensor, ord: float, dim: Dims, result: Tensor) -> Tensor:
    """Conjugated, as a gradient is. Where the norm has a corner, the slope is zero."""
    norm = _kept(result, self._spec, dim)
    if ord == 0:
        return aten.zeros_like(self)
    if ord == 1:
        return self.sgn()
    if ord == 2:
        return (self / norm).masked_fill(norm == 0, 0)
    if math.isinf(ord):
        sizes = self.detach().abs()
        if self.is_complex():  # the reduction's own sizes may differ from these in the last bit
            norm = aten.linalg_vector_norm(sizes, ord, dim, True)
        return self.sgn() * _tie_or_nan_shares(sizes, norm, dim)
    is_corner = (self == 0) | (norm == 0) if ord < 1 else norm == 0
    return (self.sgn() * (self.abs() / norm.masked_fill(norm == 0, 1)) ** (ord - 1)).masked_fill(is_corner, 0)


derivative(
    "linalg_vector_norm",
    self=lambda grad, self, ord, dim, result: _kept(grad, self._spec, dim) * _norm_slopes(self, ord, dim, result),
    forward=lambda self_tangent, self, ord, dim, result: _summed(
        self_tangent * conj(_norm_slopes(self, ord, dim, result)), dim, result
    ),
)
