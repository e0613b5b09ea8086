"""The logarithm of the gamma function, and its first two derivatives."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import cast, floor, fma, is_float32, isinf, like, rint, rolled, unroll, vany, where
from jittensor.core.dtypes import float64
from jittensor.kernels.pointwise.elementary import log, log1p
from jittensor.kernels.special.basics import approximate, cos_pi, sine_over_pi
from jittensor.kernels.special.coefficients import DIGAMMA, DIGAMMA_FAR, DIGAMMA_ROOT, LGAMMA, STIRLING, TRIGAMMA_FAR

STIRLING_START = 4.5
_STIRLING_CONSTANT = math.log(2 * math.pi) / 2 - 0.5
_ASYMPTOTIC_START = 4
_LOG_PI = math.log(math.pi)


def stirling_error(x: Any) -> Any:
    """What Stirling's formula lacks of lgamma(x), from `STIRLING_START` on."""
    inverse = 1.0 / x
    return inverse * approximate(inverse * inverse, STIRLING)


def lgamma(x: Any) -> Any:
    is_reflected = x < -0.5
    y = where(is_reflected, -x, x)
    is_far, whole = y >= STIRLING_START, rint(y)
    # Gamma(y) is Gamma(2 + rest) times or over a few factors.
    rest = y - whole
    above = (y - 1.0) * where(whole == 4, y - 2.0, 1.0)
    below = where(whole == 0, abs(fma(y, y, y)), y)
    logarithm = log(where(is_far | (whole < 2), below, where(whole == 2, 1.0, above)))
    near = fma(rest, approximate(rest, LGAMMA), where(whole < 2, 0.0 - logarithm, logarithm))
    result = where(is_far, fma(y - 0.5, logarithm - 1.0, _STIRLING_CONSTANT + stirling_error(y)), near)
    if vany(is_reflected):
        reflected = -log(abs(y * sine_over_pi(y))) - result
        result = where(is_reflected, where(isinf(y) | (rest == 0), math.inf, reflected), result)
    return result


def lgamma1p(x: Any) -> Any:
    """lgamma(1 + x) for x >= 0, without losing a small x in the sum."""
    return where(x < 0.5, x * approximate(x, LGAMMA) - log1p(x), lgamma(1.0 + x))


def multivariate_lgamma(x: Any, p: int) -> Any:
    total = like(0.25 * p * (p - 1) * _LOG_PI, cast(x, float64))
    for j in rolled(p):
        total += lgamma(x - 0.5 * j)
    return total


def digamma(x: Any) -> Any:
    is_reflected = x < 0
    y = where(is_reflected, 1.0 - x, x)
    whole = floor(y)
    rest = y - whole
    root = DIGAMMA_ROOT[not is_float32(x)]
    # The steps from 1 + rest to y add up to one fraction.
    above = where(whole == 3, 2.0 * y - 3.0, where(whole == 2, 1.0, 0.0))
    below = where(whole == 3, (y - 1.0) * (y - 2.0), where(whole == 2, y - 1.0, y))
    fraction = where((y < 1) | (y >= _ASYMPTOTIC_START), -1.0, above) / below
    result = fma(rest - root[0] - root[1], approximate(rest, DIGAMMA), fraction)
    if vany(y >= _ASYMPTOTIC_START):
        far = fma(fraction, fma(-fraction, approximate(fraction * fraction, DIGAMMA_FAR), 0.5), log(y))
        result = where(y >= _ASYMPTOTIC_START, far, result)
    if vany(is_reflected):
        result = where(is_reflected, where(x == floor(x), math.nan, result - cos_pi(x) / sine_over_pi(x)), result)
    return result


def trigamma(x: Any) -> Any:
    is_reflected = x < 0
    y = where(is_reflected, 1.0 - x, x)
    inverse = 1.0 / (y + _ASYMPTOTIC_START)
    square = inverse * inverse
    result = fma(square, fma(inverse, approximate(square, TRIGAMMA_FAR), 0.5), inverse)
    for step in unroll(_ASYMPTOTIC_START):
        inverse = 1.0 / (y + (_ASYMPTOTIC_START - 1 - step))
        result = fma(inverse, inverse, result)
    if vany(is_reflected):
        cosecant = 1.0 / sine_over_pi(x)
        result = where(is_reflected, fma(cosecant, cosecant, -result), result)
    return result
