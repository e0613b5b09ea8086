"""How a gamma or beta sample moves with its parameter while its quantile stays: -(dF/da) / (dF/dx).

The prefactors of the distribution function F and of the density cancel, which leaves a series or a continued fraction
and its derivative. All is in float64. A lane stops changing once it has converged, so neighbours do not affect it.
"""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import fma, is_float32, isnan, like, rolled, vany, where
from jittensor.kernels.pointwise.elementary import log, log1p
from jittensor.kernels.pointwise.engine import FLOATS, pointwise, promoting
from jittensor.kernels.special.basics import widened
from jittensor.kernels.special.gamma import digamma

# For float32 and float64 results.
_TOLERANCE = (2.0**-24, 2.0**-40)
_MOST_STEPS = 4096
# From these parameters on, the loops would be long near the mean, and expansions in their inverse take over.
_LARGE_SHAPE = 100.0
_LARGE_CONCENTRATION = 1e7
_EXPANSION_TERMS = 32


def _first_convergent(denominator: Any, slope: float) -> Any:
    """A continued fraction's latest ratio of denominators and latest step, each followed by its derivative."""
    ratio = 1.0 / denominator
    return ratio, -slope * ratio * ratio, ratio, -slope * ratio * ratio


def _next_convergent(last: Any, numerator: Any, numerator_slope: Any, denominator: Any, slope: float) -> Any:
    ratio, ratio_slope, step, step_slope = last
    carried, carried_slope = numerator * ratio, fma(numerator, ratio_slope, numerator_slope * ratio)
    ratio = 1.0 / (denominator + carried)
    ratio_slope = -(slope + carried_slope) * ratio * ratio
    factor, factor_slope = -carried * ratio, -fma(carried, ratio_slope, carried_slope * ratio)
    return ratio, ratio_slope, step * factor, fma(step, factor_slope, step_slope * factor)


def _share(convergent: Any, prefactor_slope: Any) -> Any:
    """What a step adds to the derivative of the prefactor times the fraction, and a bound on its size."""
    scaled = prefactor_slope * convergent[2]
    return scaled + convergent[3], abs(scaled) + abs(convergent[3])


def _gamma_series(a: Any, x: Any, is_open: Any, tolerance: float) -> Any:
    total = weight = digamma(a + 1.0) - log(x)
    term, k = like(1, a), 1
    while vany(is_open) & (k < _MOST_STEPS):
        inverse = 1.0 / (a + k)
        term, weight = where(is_open, term * (x * inverse), 0.0), weight + inverse
        total = fma(term, weight, total)
        is_open, k = term * (1.0 + abs(weight)) > tolerance * abs(total), k + 1
    return total * (x / a)


def _gamma_fraction(a: Any, x: Any, is_open: Any, tolerance: float) -> Any:
    prefactor_slope, convergent = log(x) - digamma(a), _first_convergent(x - a + 1.0, -1.0)
    total, k = _share(convergent, prefactor_slope)[0], 1
    while vany(is_open) & (k < _MOST_STEPS):
        convergent = _next_convergent(convergent, k * (a - k), like(k, a), x - a + (2 * k + 1), -1.0)
        share, size = _share(convergent, prefactor_slope)
        total += where(is_open, share, 0.0)
        is_open, k = is_open & (size > tolerance * abs(total)), k + 1
    return total * x


def _gamma_expansion(a: Any, x: Any) -> Any:
    """With x = a (1 + m), the result is (1 + m) h(m), where m h - (1 + m) h' / a = log(x) - digamma(a).

    That gives each coefficient of the power series of h from the two above it.
    """
    m, inverse = (x - a) / a, 1.0 / a
    total = last = before_last = like(0, a)
    for n in rolled(_EXPANSION_TERMS, 0, -1):
        before_last, last = last, fma(fma(n + 1, before_last, n * last), inverse, (2 * (n & 1) - 1) / n)
        total = fma(total, m, last)
    return total * (x / a)


@pointwise(promoting(FLOATS), cost=20.0)
def gamma_slope(shape: Any, sample: Any) -> Any:
    tolerance = _TOLERANCE[not is_float32(shape)]
    a, x = widened(shape, sample)
    is_inside = (a > 0) & (a < math.inf) & (x > 0) & (x < math.inf)
    is_central = is_inside & (a >= _LARGE_SHAPE) & (abs(x - a) < 0.5 * a)
    is_low, is_high = is_inside & ~is_central & (x < a + 4.0), is_inside & ~is_central & (x >= a + 4.0)
    result = where((x <= 0) & ~isnan(a), like(0, a), math.nan)
    if vany(is_low):
        result = where(is_low, _gamma_series(a, x, is_low, tolerance), result)
    if vany(is_high):
        result = where(is_high, _gamma_fraction(a, x, is_high, tolerance), result)
    if vany(is_central):
        result = where(is_central, _gamma_expansion(a, x), result)
    return result


def _beta_fraction(p: Any, q: Any, y: Any, by_p: Any, prefactor_slope: Any, is_open: Any, tolerance: float) -> Any:
    """For the fraction of the incomplete beta function I_y(p, q). `by_p` is 1 to differentiate by p, and 0 by q."""
    convergent = _first_convergent(like(1, p), 0.0)
    total, m = prefactor_slope, 0
    while vany(is_open) & (m < _MOST_STEPS):
        below, middle, above = 1.0 / (p + 2 * m), 1.0 / (p + (2 * m + 1)), 1.0 / (p + (2 * m + 2))
        scale = -y * below * middle
        odd = scale * (p + m) * (p + q + m)
        slope = fma(by_p, scale * (p + q + m) * (m * below) - odd * middle, scale * (p + m))
        convergent = _next_convergent(convergent, odd, slope, 1.0, 0.0)
        first, first_size = _share(convergent, prefactor_slope)
        m += 1
        scale = y * m * middle * above
        even = scale * (q - m)
        convergent = _next_convergent(convergent, even, where(by_p == 1, -even * (middle + above), scale), 1.0, 0.0)
        second, second_size = _share(convergent, prefactor_slope)
        total += where(is_open, first + second, 0.0)
        is_open &= first_size + second_size > tolerance * abs(total)
    return total


@pointwise(promoting(FLOATS), cost=30.0)
def dirichlet_slope(sample: Any, concentration: Any, total_concentration: Any) -> Any:
    """That of a beta sample by its first parameter, over 1 - x."""
    tolerance = _TOLERANCE[not is_float32(sample)]
    x, a = widened(sample, concentration)
    x, total = widened(x, total_concentration)
    a, b = like(a, x), total - a
    is_valid = (a > 0) & (b >= 0) & (total < math.inf) & (x >= 0) & (x <= 1)
    is_large = (a > _LARGE_CONCENTRATION) & (b > _LARGE_CONCENTRATION)
    # The fraction converges quickly below the mean; above it, that of 1 - x with the parameters exchanged does.
    is_low = x * (total + 2.0) < a + 1.0
    p, q, y = where(is_low, a, b), where(is_low, b, a), where(is_low, x, 1.0 - x)
    prefactor_slope = log(x) + (digamma(total) - digamma(where(is_low, a + 1.0, a)))
    by_p, is_open = where(is_low, like(1, x), 0.0), is_valid & ~is_large & (x > 0)
    result = where(is_low, -x, x) / p * _beta_fraction(p, q, y, by_p, prefactor_slope, is_open, tolerance)
    if vany(is_large):
        excess = fma(x, total, -a) / a
        result = where(is_large, x / a * where(excess == 0, 1.0, log1p(excess) / excess), result)
    return where(is_valid, where((x == 0) | (b == 0), 0.0, result), math.nan)
