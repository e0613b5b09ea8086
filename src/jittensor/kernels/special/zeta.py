"""Hurwitz's zeta function and the higher derivatives of lgamma, in float64, by the Euler-Maclaurin formula."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import cast, ceil, floor, fma, is_float32, like, rolled, vany, where
from jittensor.core.dtypes import float64
from jittensor.kernels.pointwise.elementary import exp, log
from jittensor.kernels.special.basics import is_odd, widened
from jittensor.kernels.special.coefficients import BERNOULLI

# For float32 and float64 results: the terms that are summed, and the corrections to the integral of the others.
_TERMS = (5, 10)
_CORRECTIONS = (BERNOULLI[4::-1], BERNOULLI[::-1])


def _rough_power(base: Any, exponent: Any) -> Any:
    """Good enough for a float32 result."""
    return where(base == 1, 1.0, exp(exponent * log(base)))


def _exact_power(base: Any, exponent: Any) -> Any:
    return math.pow(base, exponent)


def _whole_power(base: Any, exponent: Any) -> Any:
    """For an exponent that is a negative whole number, and no Vec."""
    result, factor, left = like(1, base), 1.0 / base, int(-exponent)
    while left > 1:
        result, factor, left = result * factor if left & 1 else result, factor * factor, left >> 1
    return result * factor


def _positive_sum(s: Any, q: Any, unit: Any, power: Any, wide: bool) -> Any:
    """The sum of ((q + k) unit)^-s over all k >= 0, for q > 0."""
    first_left_out = q + _TERMS[wide]
    inverse, series, top = 1.0 / first_left_out, like(0, q), s + 2 * len(_CORRECTIONS[wide])
    for coefficient in _CORRECTIONS[wide]:
        series = fma(series, top * (top - 1.0) * (inverse * inverse), coefficient)
        top -= 2.0
    scale = power(first_left_out * unit, 1.0 - s) / unit
    total = where(scale == 0, 0.0, scale * fma(fma(series, s * inverse, 0.5), inverse, 1.0 / (s - 1.0)))
    for k in rolled(_TERMS[wide]):
        total += power((q + (_TERMS[wide] - 1 - k)) * unit, -s)
    return total


def _sum(s: Any, q: Any, unit: Any, power: Any, wide: bool) -> Any:
    """The same for any q; s is whole where q is negative."""
    is_negative, sign = q < 0, where(is_odd(s), -1.0, 1.0)
    total = like(0, q)
    # The terms left of zero are the difference of two more sums.
    for part in rolled(3 if vany(is_negative) else 1):
        start = where(is_negative, q - floor(q), q) if part == 0 else (ceil(q) - q if part == 1 else 1.0 - q)
        found = _positive_sum(s, start, unit, power, wide)
        total = found if part == 0 else where(is_negative, fma(sign if part == 1 else -sign, found, total), total)
    return where((q <= 0) & (q == floor(q)), math.inf, total)


def zeta(exponent: Any, offset: Any) -> Any:
    wide = not is_float32(exponent)
    s, q = widened(exponent, offset)
    result = _sum(s, q, 1.0, _exact_power, True) if wide else _sum(s, q, 1.0, _rough_power, False)
    is_undefined = (s < 1) | ((q < 0) & (q != floor(q)) & (s != floor(s)))
    return where(s == 1, math.inf, where(is_undefined, math.nan, result))


def polygamma(x: Any, n: int, unit: Any, factor: Any) -> Any:
    """For n > 1. `factor` over `unit` to the power n + 1 is n! with the sign of the result."""
    return factor * _sum(cast(n, float64) + 1.0, cast(x, float64), unit, _whole_power, not is_float32(x))
