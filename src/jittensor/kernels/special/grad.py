from __future__ import annotations

import math
from typing import Any

from jittensor.autograd.rules import not_differentiable, pointwise
from jittensor.dispatch import aten, private

# A tensor or a number; the methods of tensors come from the declarations.
Value = Any
_ERF_PEAK = 2 / math.sqrt(math.pi)
_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)


def _over(numerator: Value, x: Value, at_zero: float) -> Value:
    """numerator / x, with its limit where x is zero. No derivative of it divides by zero either."""
    is_zero = x == 0
    return aten.where(is_zero, at_zero, numerator / aten.where(is_zero, 1, x))


# The gamma function


def _mvlgamma(grad: Value, self: Value, p: int) -> Value:
    halves = aten.arange(p, dtype=grad.dtype, device=self.device).reshape(p, *[1] * self.ndim) * 0.5
    return grad * (self - halves).digamma().sum(0)


def _zeta(grad: Value, self: Value, other: Value) -> Value:
    return grad * -self * aten.special_zeta(self + 1, other)


pointwise("lgamma", self=lambda grad, self: grad * self.digamma())
pointwise("digamma", self=lambda grad, self: grad * aten.polygamma(1, self))
pointwise("polygamma", self=lambda grad, n, self: grad * aten.polygamma(n + 1, self))
pointwise("mvlgamma", self=_mvlgamma)
pointwise("special_zeta special_zeta.self_scalar", other=_zeta)
pointwise("special_zeta.other_scalar")
pointwise("igamma", other=lambda grad, self, other: grad * private.gamma_density(self, other))
pointwise("igammac", other=lambda grad, self, other: -grad * private.gamma_density(self, other))
pointwise(
    "jittensor::gamma_density",
    self=lambda grad, self, other, result: grad * result * (other.log() - self.digamma()),
    other=lambda grad, self, other, result: grad * result * ((self - 1) / other - 1),
)

# Error functions

pointwise("erfc", self=lambda grad, self: grad * (-self.square()).exp() * -_ERF_PEAK)
pointwise("special_erfcx", self=lambda grad, self, result: grad * (2 * self * result - _ERF_PEAK))
pointwise("erfinv", self=lambda grad, result: grad * result.square().exp() / _ERF_PEAK)
pointwise("special_ndtr", self=lambda grad, self: grad * (self.square() * -0.5).exp() * _NORMAL_PEAK)
pointwise("special_ndtri", self=lambda grad, result: grad * (result.square() * 0.5).exp() / _NORMAL_PEAK)
pointwise("special_log_ndtr", self=lambda grad, self: grad * private.log_ndtr_slope(self))
pointwise("jittensor::log_ndtr_slope", self=lambda grad, self, result: -grad * result * (self + result))

# Bessel functions and polynomials. Those that PyTorch does not differentiate give results off the tape.


def _i1e(grad: Value, self: Value, result: Value) -> Value:
    return grad * (aten.special_i0e(self) - self.sign() * result - _over(result, self, 0.5))


pointwise("i0", self=lambda grad, self: grad * aten.special_i1(self))
pointwise("special_i0e", self=lambda grad, self, result: grad * (aten.special_i1e(self) - self.sign() * result))
pointwise("special_i1", self=lambda grad, self, result: grad * (self.i0() - _over(result, self, 0.5)))
pointwise("special_i1e", self=_i1e)
for _name in (
    *[f"modified_bessel_{kind}" for kind in ("i0", "i1", "k0", "k1")],
    *[f"bessel_{kind}" for kind in ("j0", "j1", "y0", "y1")],
    *("scaled_modified_bessel_k0", "scaled_modified_bessel_k1", "spherical_bessel_j0", "airy_ai"),
):
    not_differentiable(f"special_{_name}")
for _name in (
    *[f"{prefix}chebyshev_polynomial_{kind}" for prefix in ("", "shifted_") for kind in "tuvw"],
    *("hermite_polynomial_h", "hermite_polynomial_he", "laguerre_polynomial_l", "legendre_polynomial_p"),
):
    not_differentiable(f"special_{_name} special_{_name}.x_scalar special_{_name}.n_scalar")

# Others


def _by_factor(grad: Value, self: Value, other: Value) -> Value:
    return aten.where((self == 0) & (other <= -1), 0, aten.special_xlog1py(grad, other))


def _by_increment(grad: Value, self: Value, other: Value) -> Value:
    return grad * self / (other + 1)


def _logit_curvature(grad: Value, grad_output: Value, self: Value, eps: float | None) -> Value:
    return aten.logit_backward(aten.logit_backward(grad * grad_output * (2 * self - 1), self, eps), self, eps)


def _sinc_curvature(grad: Value, self: Value, result: Value) -> Value:
    return grad * (self.sinc() * -(math.pi**2) - 2 * _over(result, self, -(math.pi**2) / 3))


pointwise("special_entr", self=lambda grad, self: grad * (-1 - self.log()))
pointwise("special_xlog1py", self=_by_factor, other=_by_increment)
pointwise("special_xlog1py.self_scalar", other=_by_increment)
pointwise("special_xlog1py.other_scalar", self=_by_factor)
pointwise("logit", self=lambda grad, self, eps: aten.logit_backward(grad, self, eps))
pointwise(
    "logit_backward", grad_output=lambda grad, self, eps: aten.logit_backward(grad, self, eps), self=_logit_curvature
)
pointwise("sinc", self=lambda grad, self: grad * private.sinc_slope(self))
pointwise("jittensor::sinc_slope", self=_sinc_curvature)
