"""What the special functions share. Like them, these take float32 and float64 scalars and Vecs."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import cast, floor, fma, like, rint, where
from jittensor.core.dtypes import float64
from jittensor.kernels.pointwise.elementary import log, polynomial
from jittensor.kernels.pointwise.engine import FLOATS, floating
from jittensor.kernels.special.coefficients import SINC

REAL = floating(FLOATS)


def approximate(x: Any, fit: Any) -> Any:
    """The value of one of the fits in `coefficients`."""
    return polynomial(x - fit[2] if fit[2] else x, fit)


def widened(a: Any, b: Any) -> tuple[Any, Any]:
    """Both in float64, and both Vecs if either is."""
    example = cast(a + b, float64)
    return like(a, example), like(b, example)


def is_odd(whole: Any) -> Any:
    return floor(0.5 * whole) != 0.5 * whole


def log_of_either(is_increment: Any, value: Any) -> Any:
    """log(1 + value) where `is_increment`, else log(value), for the price of one logarithm."""
    total = where(is_increment, 1.0 + value, value)
    return log(total) + where(is_increment, (value - (total - 1.0)) / total, 0.0)


def small_sinc(x: Any) -> Any:
    """sin(pi x) / (pi x), for x of size at most 1/2."""
    return fma(x * x, approximate(x * x, SINC), 1.0)


def sine_over_pi(x: Any) -> Any:
    """sin(pi x) / pi, which is exactly zero at whole numbers."""
    whole = rint(x)
    return where(is_odd(whole), whole - x, x - whole) * small_sinc(x - whole)


def cos_pi(x: Any) -> Any:
    whole = rint(x)
    rest = 0.5 - abs(x - whole)
    return where(is_odd(whole), -rest, rest) * math.pi * small_sinc(rest)
