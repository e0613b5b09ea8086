from __future__ import annotations

import math
from typing import Any

from jittensor.autograd.rules import LINEAR, derivative, joint
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.adjoints import conj

_VERY_NEGATIVE = {dtypes.float32: -3.4e38, dtypes.float64: -1.79e308}


def _delayed(x: Tensor, dim: int, reverse: bool, fill: float) -> Tensor:
    """At each position, the element that a scan meets just before it."""
    if not (x.ndim and x.numel()):
        return aten.full_like(x, fill)
    first, rest = aten.full_like(x.narrow(dim, 0, 1), fill), x.narrow(dim, int(reverse), x.shape[dim] - 1)
    return aten.cat((rest, first) if reverse else (first, rest), dim)


def products_before(x: Tensor, dim: int, reverse: bool) -> Tensor:
    """At each position, the product of the elements that a scan meets before it."""
    return _delayed(private.running_product(x, dim, reverse), dim, reverse, 1)


def _carried_back(grad: Tensor, factors: Tensor, dim: int, reverse: bool) -> Tensor:
    """The gradient of each term of a recurrence: a recurrence in the other direction."""
    return private.recurrence(_delayed(conj(factors), dim, not reverse, 0), grad, dim, not reverse)


def _product(grad: Tensor, self: Tensor, dim: int, reverse: bool, result: Tensor) -> Tensor:
    """Without a division, so that zeros are no special case at any order."""
    return _carried_back(grad, self.to(result.dtype), dim, reverse) * conj(_delayed(result, dim, reverse, 1))


def _product_tangent(self_tangent: Tensor, self: Tensor, dim: int, reverse: bool, result: Tensor) -> Tensor:
    terms = self_tangent.to(result.dtype) * _delayed(result, dim, reverse, 1)
    return private.recurrence(self.to(result.dtype), terms, dim, reverse)


def _recurrence(grad: Tensor, factors: Tensor, dim: int, reverse: bool, result: Tensor) -> Any:
    carried = _carried_back(grad, factors, dim, reverse)
    return carried * conj(_delayed(result, dim, reverse, 0)), carried


def _recurrence_tangent(
    factors_tangent: Tensor, terms_tangent: Tensor, factors: Tensor, dim: int, reverse: bool, result: Tensor
) -> Tensor:
    terms = terms_tangent + factors_tangent * _delayed(result, dim, reverse, 0)
    return private.recurrence(factors, terms, dim, reverse)


def _anchored(self: Tensor, dim: int, result: Tensor, reverse: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Parts of exp(self[i] - result[j]): one for i, the factors of a scan between them, and one for j.

    Each is measured from a whole number near the result, so most factors are exactly 1 and long scans do not drift.
    """
    wide = dtypes.compute_type(result.dtype)
    # Where nothing has been summed yet, any finite logarithm gives shares of zero.
    logarithms = aten.where(result == -math.inf, _VERY_NEGATIVE[wide.to_real()], result.to(wide))
    anchors = aten.real(logarithms.detach()).floor()
    previous = _delayed(anchors, dim, reverse, math.inf if reverse else -math.inf)
    factors = (anchors - previous if reverse else previous - anchors).exp_()
    return (self - anchors).exp(), factors, (anchors - logarithms).exp()


def _log_sum(grad: Tensor, self: Tensor, dim: int, result: Tensor) -> Tensor:
    of_element, factors, of_result = _anchored(self, dim, result, True)
    return private.recurrence(factors, grad * conj(of_result), dim, True) * conj(of_element)


def _log_sum_tangent(self_tangent: Tensor, self: Tensor, dim: int, result: Tensor) -> Tensor:
    of_element, factors, of_result = _anchored(self, dim, result, False)
    return (private.recurrence(factors, self_tangent * of_element, dim, False) * of_result).to(result.dtype)


def _to_extremes(grad: Tensor, self_spec: Spec, dim: int, indices: Tensor) -> Tensor:
    """One element can take a whole line's terms, which are too many for a half type."""
    wide = grad.to(dtypes.compute_type(grad.dtype))
    return wide.new_zeros(self_spec.shape).scatter_add_(dim, indices, wide)


derivative("logcumsumexp", self=_log_sum, forward=_log_sum_tangent)
derivative(
    "cummax cummin", self=_to_extremes, forward=lambda self_tangent, dim, indices: self_tangent.gather(dim, indices)
)
derivative("cumsum", self=lambda grad, dim: private.running_sum(grad, dim, True), forward=LINEAR)
derivative(
    "jittensor::running_sum",
    self=lambda grad, dim, reverse: private.running_sum(grad, dim, not reverse),
    forward=LINEAR,
)
derivative(
    "cumprod",
    self=lambda grad, self, dim, result: _product(grad, self, dim, False, result),
    forward=lambda self_tangent, self, dim, result: _product_tangent(self_tangent, self, dim, False, result),
)
derivative("jittensor::running_product", self=_product, forward=_product_tangent)
joint("jittensor::recurrence", "factors terms", _recurrence, forward=_recurrence_tangent)
