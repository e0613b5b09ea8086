"""Running logarithms of sums of exponentials along rows.

Each result is the greatest element so far, plus log1p of the other elements' share. Only a comparison and a
multiply-add then wait for the previous element, and the exponentials and logarithms are taken in vectors.
"""

from __future__ import annotations

import math

from jittensor.codegen.vocabulary import (
    In,
    Out,
    cast,
    fast_max,
    fma,
    lanes,
    local,
    rolled,
    vload,
    vload_first,
    vstore,
    vstore_first,
    where,
)
from jittensor.core.dtypes import float64
from jittensor.dispatch.plan import Buffer, Plan
from jittensor.kernels.pointwise.elementary import exp, log1p

_STRETCH = 256


def log_sum_rows(start: int, stop: int, out: Out, x: In, length: int) -> None:
    width, peaks, shares = lanes(float64), local(float64, _STRETCH + 1), local(float64, _STRETCH)
    for row in rolled(start, stop):
        peak, rest, end = cast(-math.inf, float64), cast(0, float64), (row + 1) * length
        for first in rolled(row * length, end, _STRETCH):
            count, peaks[0] = min(_STRETCH, end - first), peak
            for at in rolled(count):
                peaks[at + 1] = peak = fast_max(x[first + at], peak)
            for at in rolled(0, count, width):
                elements = cast(vload_first(x, first + at, count - at, 0, width), float64)
                befores = vload_first(peaks, at, count - at)
                vstore(shares, at, exp(where(elements == befores, 0.0, -abs(elements - befores))))
            for at in rolled(count):
                shares[at] = rest = fma(rest, where(peaks[at + 1] > peaks[at], shares[at], 1.0), shares[at])
            for at in rolled(0, count, width):
                logarithms = vload_first(peaks, at + 1, count - at) + log1p(vload(shares, at))
                vstore_first(out, first + at, logarithms, count - at)


def launch_log_sums(plan: Plan, out: Buffer, x: Buffer, length: int) -> None:
    plan.launch(log_sum_rows, out.numel // length, 6.0 * length, out, plan.contiguous(x), length)
