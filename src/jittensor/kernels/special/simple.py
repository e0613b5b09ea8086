"""Functions that are a step away from a logarithm or a sine."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import is_complex, isnan, like, where
from jittensor.kernels.pointwise import complex_math
from jittensor.kernels.pointwise.elementary import log, log1p
from jittensor.kernels.special.basics import cos_pi, log_of_either, sine_over_pi

# The Taylor series of sinc'(x) / x in x^2, highest power first.
_SINC_SLOPE = tuple([2 * k * (-(math.pi**2)) ** k / math.factorial(2 * k + 1) for k in range(11, 0, -1)])


def logit(x: Any, low: Any, high: Any) -> Any:
    if low is not None:
        x = where(x < low, low, where(x > high, high, x))
    is_central = abs(x - 0.5) < 0.25
    return log_of_either(is_central, where(is_central, 2.0 * x - 1.0, x) / (1.0 - x))


def logit_backward(grad: Any, x: Any, low: Any, high: Any) -> Any:
    slope = grad / (x * (1.0 - x))
    if low is None:
        return where((x < 0) | (x > 1), math.nan, slope)
    return where((x < low) | (x > high), 0.0, slope)


def entr(x: Any) -> Any:
    return where(x < 0, -math.inf, where(x == 0, 0.0, -x * log(x)))


def xlog1py(x: Any, y: Any) -> Any:
    return where((x == 0) & ~isnan(y), 0.0, x * log1p(y))


def sinc(x: Any) -> Any:
    if is_complex(x):
        angle = complex_math.times_real(x, math.pi)
        return like(1, x) if x == 0 else complex_math.sin(angle) / angle
    return where(x == 0, 1.0, sine_over_pi(x) / x)


def sinc_slope(x: Any) -> Any:
    series = like(0, x)
    for coefficient in _SINC_SLOPE:
        series = series * (x * x) + coefficient
    cosine = complex_math.cos(complex_math.times_real(x, math.pi)) if is_complex(x) else cos_pi(x)
    return where(abs(x) < 0.5, x * series, (cosine - sinc(x)) / x)
