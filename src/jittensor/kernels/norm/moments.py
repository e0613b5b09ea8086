"""Means and variances of runs of contiguous elements, in one pass unless the mean is large."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import In, cast, fma, like, rolled, vsum
from jittensor.core.dtypes import float64
from jittensor.kernels.sweeps import SUM_STEPS, filled, moved, read, span, sweep, within

_MOST_PASSES = 3


def add_products(totals: Any, at: int, left: Any, x: In, grad: Any, centre: Any) -> Any:
    """Adds up g and g (x - centre). Without a gradient, g is x - centre too."""
    deviation = within(read(x, at, left) - centre, left)
    g = deviation if grad is None else read(grad, at, left)
    return totals[0] + g, fma(g, deviation, totals[1])


def sum_products(x: In, grad: Any, centre: Any, runs: int, step: int, count: int) -> Any:
    """The float64 totals of `add_products` over a few runs of `count` elements that start `step` apart."""
    first, second, block = cast(0, float64), cast(0, float64), SUM_STEPS * span(x)
    for start in range(0, count, block):
        totals, stop = (filled(0, x), filled(0, x)), min(count, start + block)
        for run in range(runs):
            totals = sweep(add_products, totals, x, start, stop, x + run * step, moved(grad, run * step), centre)
        first += vsum(totals[0])
        second += vsum(totals[1])
    return first, second


def mean_and_variance(x: In, runs: int, step: int, count: int) -> Any:
    """In float64. Squares about a centre cancel if it is far from the mean, so then it moves there and tries again."""
    share = 1.0 / cast(runs * count, float64)
    mean, variance = cast(0, float64), cast(0, float64)
    for _ in rolled(_MOST_PASSES):
        centre = like(mean, x)
        total, squares = sum_products(x, None, centre, runs, step, count)
        offset = total * share
        mean, variance = centre + offset, squares * share - offset * offset
        if offset * offset <= variance < math.inf or not abs(mean) < math.inf:
            break
    return mean, max(variance, 0.0)
