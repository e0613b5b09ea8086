"""The operators, made of the scalar functions in the other modules."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.pointwise.engine import FLOATS, Function, Pointwise, floating, promoting
from jittensor.kernels.special import bessel, error, gamma, incomplete_gamma, polynomials, simple
from jittensor.kernels.special import zeta as zeta_sums
from jittensor.kernels.special.basics import REAL

_MOST_DIMENSIONS = 1 << 24
_HIGHEST_ORDER = 1 << 52
# Up to this order, polygamma multiplies by n!. Past it, each term takes its share, lest either overflow.
_HIGHEST_FACTORIAL = 20


def _operator(function: Function, cost: float, *constants: Any) -> Pointwise:
    """Of real operands, which `constants` follow in the call of `function`."""
    fixed = [Const(each) if each.__class__ is int else each for each in constants]
    return Pointwise(
        function, REAL, rounds_scalars=False, prepare=lambda plan, of, *operands: (*operands, *fixed), cost=cost
    )


lgamma = _operator(gamma.lgamma, 1.0)
digamma = _operator(gamma.digamma, 1.0)
zeta = _operator(zeta_sums.zeta, 15.0)
igamma = Pointwise(incomplete_gamma.lower, promoting(FLOATS), cost=15.0)
igammac = Pointwise(incomplete_gamma.upper, promoting(FLOATS), cost=15.0)
gamma_density = _operator(incomplete_gamma.density, 5.0)


def _polygamma_type(n: int, self: Spec) -> dtypes.dtype:
    if not 0 <= n <= _HIGHEST_ORDER:
        raise RuntimeError(f"the order n must be from 0 to 2**52, but it is {n}")
    return REAL(self)


def _polygamma(x: Any, order: int, *others: Any) -> Any:
    if order == 0:
        return gamma.digamma(x)
    return gamma.trigamma(x) if order == 1 else zeta_sums.polygamma(x, *others)


def _polygamma_operands(plan: Plan, of: dtypes.dtype, n: int, self: Buffer) -> tuple[Any, ...]:
    if n < 2:
        return self, Const(n)
    sign = 1.0 if n % 2 else -1.0
    if n <= _HIGHEST_FACTORIAL:
        return self, Const(2), n, plan.constant(1.0), plan.constant(sign * math.factorial(n))
    return self, Const(2), n, plan.constant(math.exp(-math.lgamma(n + 1) / (n + 1))), plan.constant(sign)


polygamma = Pointwise(_polygamma, _polygamma_type, prepare=_polygamma_operands, unconverted=(3, 4), cost=3.0)


def _mvlgamma_type(self: Spec, p: int) -> dtypes.dtype:
    if self.dtype is dtypes.bool:
        raise RuntimeError("the input may not be a bool tensor")
    if not 1 <= p <= _MOST_DIMENSIONS:
        raise RuntimeError(f"p must be from 1 to {_MOST_DIMENSIONS}, but it is {p}")
    return REAL(self)


mvlgamma = Pointwise(gamma.multivariate_lgamma, _mvlgamma_type, cost=4.0)

erfc = _operator(error.erfc, 0.8)
erfcx = _operator(error.erfcx, 0.8)
erfinv = _operator(error.erfinv, 0.8)
ndtr = _operator(error.ndtr, 0.8)
ndtri = _operator(error.ndtri, 0.8)
log_ndtr = _operator(error.log_ndtr, 1.3)
log_ndtr_slope = _operator(error.log_ndtr_slope, 1.0)

i0 = _operator(bessel.modified_first_kind, 0.8, 0, False)
i1 = _operator(bessel.modified_first_kind, 0.8, 1, False)
i0e = _operator(bessel.modified_first_kind, 0.8, 0, True)
i1e = _operator(bessel.modified_first_kind, 0.8, 1, True)
k0 = _operator(bessel.modified_second_kind, 1.3, 0, False)
k1 = _operator(bessel.modified_second_kind, 1.3, 1, False)
k0e = _operator(bessel.modified_second_kind, 1.3, 0, True)
k1e = _operator(bessel.modified_second_kind, 1.3, 1, True)
j0 = _operator(bessel.first_kind, 1.5, 0)
j1 = _operator(bessel.first_kind, 1.5, 1)
y0 = _operator(bessel.second_kind, 2.0, 0)
y1 = _operator(bessel.second_kind, 2.0, 1)
spherical_j0 = _operator(bessel.spherical_j0, 0.8)
airy_ai = _operator(bessel.airy_ai, 3.0)

chebyshev_t, chebyshev_u, chebyshev_v, chebyshev_w = [
    _operator(polynomials.chebyshev, 3.0, kind, False) for kind in "tuvw"
]
shifted_chebyshev_t, shifted_chebyshev_u, shifted_chebyshev_v, shifted_chebyshev_w = [
    _operator(polynomials.chebyshev, 3.0, kind, True) for kind in "tuvw"
]
hermite_h = _operator(polynomials.by_recurrence, 4.0, polynomials.hermite_step, polynomials.HIGHEST_HERMITE_DEGREE)
hermite_he = _operator(
    polynomials.by_recurrence, 4.0, polynomials.probabilists_hermite_step, polynomials.HIGHEST_HERMITE_DEGREE
)
laguerre_l = _operator(polynomials.by_recurrence, 4.0, polynomials.laguerre_step, polynomials.HIGHEST_DEGREE)
legendre_p = _operator(polynomials.by_recurrence, 4.0, polynomials.legendre_step, polynomials.HIGHEST_DEGREE)

entr = _operator(simple.entr, 0.5)
xlog1py = _operator(simple.xlog1py, 0.6)
sinc = Pointwise(simple.sinc, floating(), cost=0.4)
sinc_slope = Pointwise(simple.sinc_slope, floating(), cost=0.8)


def _logit_type(*arguments: Any) -> dtypes.dtype:
    return REAL(*arguments[:-1])


def _with_limits(plan: Plan, of: dtypes.dtype, *arguments: Any) -> tuple[Any, ...]:
    eps: Scalar | None = arguments[-1]
    if eps is None or eps.map(lambda value: value < 0).value:
        return *arguments[:-1], None, None
    return *arguments, eps.map(lambda value: 1 - value)


logit = Pointwise(simple.logit, _logit_type, rounds_scalars=False, prepare=_with_limits, cost=0.6)
logit_backward = Pointwise(simple.logit_backward, _logit_type, rounds_scalars=False, prepare=_with_limits, cost=0.2)
