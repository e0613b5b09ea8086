"""The complementary error function, the normal distribution, and their inverses."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import copysign, fast_min, fma, is_float32, rolled, sqrt, vany, where
from jittensor.kernels.pointwise.elementary import exp, log
from jittensor.kernels.special.basics import approximate, log_of_either
from jittensor.kernels.special.coefficients import ERFCX, ERFINV

_ROOT_HALF = math.sqrt(0.5)
_HALF_ROOT_PI = math.sqrt(math.pi) / 2
# Beyond this, exp(x^2 / 2) and its inverse are out of every type's range.
_LARGEST_SQUARED = 40.0
_CENTRAL_END = 6.0
# For float32 and float64.
_NEWTON_STEPS = (2, 3)


def _exp_of_square(size: Any, factor: float) -> Any:
    """exp(factor size^2) for a power of two as factor, corrected for the rounding of the square."""
    size = fast_min(_LARGEST_SQUARED, size)
    square = size * size
    return exp(factor * square) * fma(factor, fma(size, size, -square), 1.0)


def erfcx_of_size(size: Any) -> Any:
    """erfcx of a number that is not negative."""
    finite = fast_min(1e30, size)
    t = finite / (finite + 3.0)
    return fma(t, approximate(t, ERFCX), 0.5) / (size + 0.5)


def erfcx(x: Any) -> Any:
    result = erfcx_of_size(abs(x))
    return where(x < 0, fma(2.0, _exp_of_square(abs(x), 1.0), -result), result) if vany(x < 0) else result


def erfc(x: Any) -> Any:
    tail = erfcx_of_size(abs(x)) * _exp_of_square(abs(x), -1.0)
    return where(x < 0, 2.0 - tail, tail)


def _normal_tail(x: Any) -> tuple[Any, Any]:
    """Two factors of the chance that a standard normal variable exceeds |x|. The second is exp(-x^2 / 2)."""
    return 0.5 * erfcx_of_size(abs(x) * _ROOT_HALF), _exp_of_square(abs(x), -0.5)


def ndtr(x: Any) -> Any:
    scaled, bell = _normal_tail(x)
    return where(x < 0, scaled * bell, fma(-scaled, bell, 1.0))


def log_ndtr(x: Any) -> Any:
    scaled, bell = _normal_tail(x)
    logarithm = log_of_either(x >= 0, where(x < 0, scaled, -scaled * bell))
    return where(x < 0, fma(-0.5 * x, x, logarithm), logarithm)


def log_ndtr_slope(x: Any) -> Any:
    scaled, bell = _normal_tail(x)
    return where(x < 0, 1.0, bell) / (math.sqrt(2 * math.pi) * where(x < 0, scaled, fma(-scaled, bell, 1.0)))


def _inverse_of_tail(tail: Any) -> Any:
    """The z at which erfc is a small number, by Newton's method on the logarithm of erfc."""
    depth = -log(tail)
    z = sqrt(depth - 0.5 * log(math.pi * depth))
    for _ in rolled(_NEWTON_STEPS[not is_float32(tail)]):
        scaled = erfcx_of_size(z)
        z = fma(_HALF_ROOT_PI * scaled, fma(-z, z, depth) + log(scaled), z)
    return where(tail == 0, math.inf, z)


def _inverse(y: Any, tail: Any) -> Any:
    """erfinv(y), given 1 - |y| as well."""
    w = -log(tail * (2.0 - tail))
    result = y * approximate(w, ERFINV)
    return where(w > _CENTRAL_END, copysign(_inverse_of_tail(tail), y), result) if vany(w > _CENTRAL_END) else result


def erfinv(x: Any) -> Any:
    return _inverse(x, 1.0 - abs(x))


def ndtri(p: Any) -> Any:
    return math.sqrt(2.0) * _inverse(2.0 * p - 1.0, 2.0 * fast_min(p, 1.0 - p))
