"""The regularised incomplete gamma functions, in float64.

Each loop ends within `_MOST_STEPS`, and a lane stops changing once it has converged, so neighbours do not affect it.
"""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import copysign, fma, is_float32, like, sqrt, vany, where
from jittensor.kernels.pointwise.elementary import exp, expm1, log
from jittensor.kernels.special.basics import approximate, widened
from jittensor.kernels.special.coefficients import ATANH, UNIFORM
from jittensor.kernels.special.error import erfcx_of_size
from jittensor.kernels.special.gamma import STIRLING_START, lgamma1p, stirling_error

# For float32 and float64 results.
_TOLERANCE = (2.0**-29, 2.0**-55)
_MOST_STEPS = 200
_UNIFORM_START = 10.0
_UNIFORM_DOWNWARDS = UNIFORM[:0:-1]
_FRACTION_START = 1.5


def _deviance(a: Any, x: Any) -> Any:
    """mu - log(1 + mu), where 1 + mu = x / a."""
    mu = (x - a) / a
    s = mu / (2.0 + mu)
    return where(abs(s) < 1 / 3, s * fma(-s * s, approximate(s * s, ATANH), mu), mu - log(x / a))


def _log_weight(a: Any, x: Any) -> Any:
    """The logarithm of x^a / Gamma(a + 1)."""
    return a * log(x) - lgamma1p(a)


def _poisson_weight(a: Any, x: Any) -> Any:
    """x^a exp(-x) / Gamma(a + 1). For a large a, the parts of its logarithm would cancel."""
    is_large = a >= STIRLING_START
    power = like(0, a)
    if vany(is_large):
        power = -fma(a, _deviance(a, x), stirling_error(a))
    if vany(~is_large):
        power = where(is_large, power, _log_weight(a, x) - x)
    return exp(power) / where(is_large, math.sqrt(2 * math.pi) * sqrt(a), 1.0)


def _lower_series(a: Any, x: Any, is_open: Any, tolerance: float) -> Any:
    """The sum of x^k / ((a + 1) ... (a + k)), which is P over the Poisson weight."""
    total = term = like(1, a)
    k = 1
    while vany(is_open) & (k < _MOST_STEPS):
        term = where(is_open, term * (x / (a + k)), 0.0)
        total += term
        is_open, k = is_open & (term > tolerance * total), k + 1
    return total


def _upper_fraction(a: Any, x: Any, is_open: Any, tolerance: float) -> Any:
    """Legendre's continued fraction for Q over a times the Poisson weight, as the sum of its convergents' steps."""
    denominator = x - a + 1.0
    total = step = ratio = 1.0 / denominator
    k = 1
    while vany(is_open) & (k < _MOST_STEPS):
        denominator += 2.0
        carried = k * ((k - a) * ratio)
        ratio = 1.0 / (denominator - carried)
        step = where(is_open, step * carried * ratio, 0.0)
        total += step
        is_open, k = is_open & (abs(step) > tolerance * total), k + 1
    return total


def _upper_of_small_shape(a: Any, x: Any, is_open: Any, tolerance: float) -> Any:
    """Q from the alternating series of P, whose first term is too near to 1 to be subtracted."""
    total, term = like(0, a), like(1, a)
    k = 1
    while vany(is_open) & (k < _MOST_STEPS):
        term = where(is_open, term * x * (-1.0 / k), 0.0)
        total += term / (a + k)
        is_open, k = abs(term) > tolerance, k + 1
    excess = expm1(_log_weight(a, x))
    return -fma(1.0 + excess, a * total, excess)


def _uniform_tail(a: Any, x: Any) -> Any:
    """P where x < a and Q elsewhere, over the Poisson weight, for a large a and an x near it.

    With eta^2 / 2 the deviance, Q is the integral of exp(-a eta^2 / 2) times the series `UNIFORM`. Integration by
    parts folds each of its terms into the one two powers lower, and leaves an error function.
    """
    deviance = _deviance(a, x)
    eta, inverse = copysign(sqrt(2.0 * deviance), x - a), 1.0 / a
    series = last = before_last = like(0, a)
    power = len(UNIFORM)
    for coefficient in _UNIFORM_DOWNWARDS:
        before_last, last = last, fma(power * inverse, before_last, coefficient)
        series, power = fma(series, eta, last), power - 1
    normal = fma(inverse, before_last, 1.0) * sqrt(math.pi / 2) * sqrt(a) * erfcx_of_size(sqrt(a * deviance))
    return normal + where(x < a, -series, series)


def _regularised(shape: Any, limit: Any, is_upper: bool) -> Any:
    tolerance = _TOLERANCE[not is_float32(shape)]
    a, x = widened(shape, limit)
    is_inside = (a > 0) & (a < math.inf) & (x > 0) & (x < math.inf)
    is_uniform = is_inside & (a >= _UNIFORM_START) & (x > 0.31 * a) & (x < 2.35 * a)
    finds_upper = where(is_uniform, x >= a, (x >= _FRACTION_START) & (x - a >= 1))
    is_series, is_fraction = is_inside & ~is_uniform & ~finds_upper, is_inside & ~is_uniform & finds_upper
    ratio = _lower_series(a, x, is_series, tolerance)
    if vany(is_fraction):
        ratio = where(is_fraction, a * _upper_fraction(a, x, is_fraction, tolerance), ratio)
    if vany(is_uniform):
        ratio = where(is_uniform, _uniform_tail(a, x), ratio)
    tail = min(ratio * _poisson_weight(a, x), 1.0)
    result = where(finds_upper, tail, 1.0 - tail) if is_upper else where(finds_upper, 1.0 - tail, tail)
    if is_upper:
        is_small = is_series & (a < 0.5)
        if vany(is_small):
            result = where(is_small, _upper_of_small_shape(a, x, is_small, tolerance), result)
    # At zero or infinity, one argument decides whatever the other is, even NaN.
    is_empty, is_full = (x == 0) | (a == math.inf), (a == 0) & (x > 0) | (x == math.inf)
    is_decided = (is_empty | is_full) & ~((a < 0) | (x < 0) | (a == x))
    at_edge = where(is_empty, like(is_upper, a), like(not is_upper, a))
    return where(is_inside, result, where(is_decided, at_edge, math.nan))


def lower(a: Any, x: Any) -> Any:
    return _regularised(a, x, False)


def upper(a: Any, x: Any) -> Any:
    return _regularised(a, x, True)


def density(shape: Any, point: Any) -> Any:
    """x^(a - 1) exp(-x) / Gamma(a), the derivative of `lower`."""
    a, x = widened(shape, point)
    at_zero = where(a < 1, math.inf, where(a == 1, 1.0, 0.0 * a))
    result = where(x == 0, at_zero, where(x == math.inf, 0.0 * a, _poisson_weight(a, x) * a / x))
    return where(a < 0, math.nan, result)
