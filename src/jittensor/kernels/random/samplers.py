"""Distributions: each makes two values of two random words, scalars or Vecs. See `philox.sample`."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import cast, convert, fast_min, floor, fma, mulhi, shift_right_logical, sqrt, where
from jittensor.core.dtypes import float32, float64, int32
from jittensor.kernels.pointwise.coefficients import COS, SIN, TAN
from jittensor.kernels.pointwise.elementary import exp, log, polynomial


def _top_bits(word: Any, wide: bool, bits: int) -> Any:
    """The leading bits of a word, as a fraction of the type that suits its width."""
    if wide:
        return cast(shift_right_logical(word, 64 - bits), float64) * 2.0**-bits
    return cast(shift_right_logical(convert(word, int32), 32 - bits), float32) * 2.0**-bits


def _unit(word: Any, wide: bool) -> Any:
    """In [0, 1), in equal steps."""
    return _top_bits(word, wide, 53 if wide else 24)


def open_unit(word: Any, wide: bool) -> Any:
    """In (0, 1), and finer near 0, where a logarithm makes the tail of a distribution."""
    bits = 63 if wide else 31
    return fast_min(_top_bits(word, wide, bits) + 2.0 ** -(bits + 1), 1.0 - 2.0 ** -(53 if wide else 24))


def _between(word: Any, wide: bool, low: Any, high: Any, stored: Any) -> Any:
    value = cast(fma(_unit(word, wide), high - low, low), stored)
    return where(value < cast(high, stored), value, low)


def uniform(a: Any, b: Any, wide: bool, low: Any, high: Any, stored: Any) -> Any:
    """A value that would round to `high` in the `stored` dtype becomes `low`."""
    return _between(a, wide, low, high, stored), _between(b, wide, low, high, stored)


def normal(a: Any, b: Any, wide: bool, mean: Any, std: Any) -> Any:
    """Box and Muller's method. The angle lies in one quarter of the circle, and two spare bits reflect it to any."""
    radius = sqrt(-2.0 * log(open_unit(a, wide))) * std
    angle = (_unit(b, wide) - 0.5) * (math.pi / 2)
    square = angle * angle
    sine, cosine = fma(angle * square, polynomial(square, SIN), angle), fma(square, polynomial(square, COS), 1.0)
    spare = convert(b, int32)
    radius, swaps = where(spare & 1 == 0, radius, -radius), spare & 2 == 0
    return fma(radius, where(swaps, sine, cosine), mean), fma(radius, where(swaps, cosine, sine), mean)


def exponential(a: Any, b: Any, wide: bool, rate: Any) -> Any:
    return -log(open_unit(a, wide)) / rate, -log(open_unit(b, wide)) / rate


def log_normal(a: Any, b: Any, wide: bool, mean: Any, std: Any) -> Any:
    first, second = normal(a, b, wide, mean, std)
    return exp(first), exp(second)


def _standard_cauchy(word: Any, wide: bool) -> Any:
    """The tangent of an angle below pi / 4, which two spare bits invert and negate."""
    angle, spare = open_unit(word | 3, wide) * (math.pi / 4), convert(word, int32)
    tangent = fma(angle * angle * angle, polynomial(angle * angle, TAN), angle)
    size = where(spare & 1 == 0, tangent, 1.0 / tangent)
    return where(spare & 2 == 0, size, -size)


def cauchy(a: Any, b: Any, wide: bool, median: Any, sigma: Any) -> Any:
    return fma(_standard_cauchy(a, wide), sigma, median), fma(_standard_cauchy(b, wide), sigma, median)


def geometric(a: Any, b: Any, wide: bool, rate: Any, most: Any) -> Any:
    first, second = exponential(a, b, wide, rate)
    return fast_min(floor(first) + 1.0, most), fast_min(floor(second) + 1.0, most)


def below(a: Any, b: Any, wide: bool, threshold: int) -> Any:
    """1 for a 32-bit word under the threshold, else 0."""
    return where(a < threshold, 1, 0), where(b < threshold, 1, 0)


def integers(a: Any, b: Any, wide: bool, low: int, span: int) -> Any:
    """`span` values from `low` on, each with its probability right to 2^-64. A span of 0 stands for 2^64."""
    return low + where(span == 0, a, mulhi(a, span)), low + where(span == 0, b, mulhi(b, span))
