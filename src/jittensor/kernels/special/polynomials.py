"""Orthogonal polynomials, in float64. A degree is rounded towards zero; a negative or non-finite one gives zero."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import (
    cast,
    fma,
    from_bits,
    isfinite,
    isinf,
    isnan,
    like,
    rolled,
    to_bits,
    trunc,
    vany,
    vmax,
    where,
)
from jittensor.core.dtypes import float64
from jittensor.kernels.special.basics import is_odd, widened

# A recurrence takes a step for each degree. Past these the result is NaN; Hermite's have long overflowed there.
HIGHEST_DEGREE = 1 << 24
HIGHEST_HERMITE_DEGREE = 1 << 10
_HUGE = 2.0**400
_EXPONENT_BITS = 0x7FF << 52


def _is_degree(n: Any) -> Any:
    return (n >= 0) & (n < math.inf)


def _finished(value: Any, x: Any, n: Any) -> Any:
    return where(_is_degree(n), where(n == 0, 1.0, where(isnan(x), x, value)), 0.0)


def _chebyshev_pair(size: Any, n: Any) -> tuple[Any, Any]:
    """T(n) and U(n - 1) at size >= 0: the parts of (size + r)^n = T + r U, where r^2 = size^2 - 1, by squaring."""
    first, second = like(1, size), like(0, size)
    bit = from_bits(to_bits(vmax(n)) & _EXPONENT_BITS, vmax(n))
    while bit >= 1:
        square = (size - 1.0) * ((size + 1.0) * second) * second
        # Up to 1 the power lies on the unit circle, from which rounding would drive it at a huge degree.
        restoring = where(size < 1, 2.0 - fma(first, first, -square), 1.0)
        first, second = fma(first, first, square) * restoring, 2.0 * first * second * restoring
        is_set = n >= bit
        raised = fma(size, first, (size - 1.0) * ((size + 1.0) * second))
        first, second = where(is_set, raised, first), where(is_set, fma(size, second, first), second)
        n, bit = where(is_set, n - bit, n), 0.5 * bit
    return first, second


def chebyshev(point: Any, degree: Any, kind: str, is_shifted: bool) -> Any:
    x, n = widened(point, trunc(degree))
    if is_shifted:
        x = 2.0 * x - 1.0
    size = abs(x)
    value, second = _chebyshev_pair(size, where(_is_degree(n), n, 0.0))
    if kind == "u":
        value = fma(size, second, value)
    elif kind != "t":
        # Reflection exchanges the third and fourth kinds.
        value = fma(size + where(x < 0, 1.0, -1.0) * (1.0 if kind == "v" else -1.0), second, value)
    value = where(isinf(x), size, value)
    return _finished(where((x < 0) & is_odd(n), -value, value), x, n)


# Each gives the polynomial of degree k + 1 from those of degrees k and k - 1.


def hermite_step(x: Any, k: Any, current: Any, previous: Any) -> Any:
    return 2.0 * fma(x, current, -k * previous)


def probabilists_hermite_step(x: Any, k: Any, current: Any, previous: Any) -> Any:
    return fma(x, current, -k * previous)


def laguerre_step(x: Any, k: Any, current: Any, previous: Any) -> Any:
    return fma(fma(k, current - previous, -x * current), 1.0 / (k + 1.0), current)


def legendre_step(x: Any, k: Any, current: Any, previous: Any) -> Any:
    return fma(fma(x, current, -previous), k / (k + 1.0), x * current)


def _recur(x: Any, steps: Any, step: Any, rescales: bool) -> Any:
    current, previous, scale = like(1, x), like(0, x), like(1, x)
    for index in rolled(int(vmax(steps))):
        k = cast(index, float64)
        current, previous = where(k < steps, step(x, k, current, previous), current), current
        if rescales:
            factor = where((abs(current) > _HUGE) & (k < steps), 1 / _HUGE, 1.0)
            current, previous, scale = current * factor, previous * factor, scale / factor
    return where(current == 0, current, current * scale) if rescales else current


def by_recurrence(point: Any, degree: Any, step: Any, highest: int) -> Any:
    x, n = widened(point, trunc(degree))
    steps = where((n > 0) & (n <= highest), n, 0.0)
    value = _recur(x, steps, step, False)
    if vany(~isfinite(value)):
        # An overflow on the way has lost the sign. Where x itself is huge, the leading term has it.
        value = _recur(x, steps, step, True)
        slope = step(1.0, 0.0, 1.0, 0.0) - step(0.0, 0.0, 1.0, 0.0)
        value = where(isnan(value), where(is_odd(n), slope * x, 1.0) * math.inf, value)
    return _finished(where(n > highest, math.nan, value), x, n)
