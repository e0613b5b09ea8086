"""The maximum of each row and its sum of exponentials, for softmax and cross entropy."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import (
    In,
    Out,
    Vec,
    fast_max,
    fma,
    from_bits,
    is_float32,
    lane,
    lanes,
    prefetch,
    rolled,
    shift_lanes,
    to_bits,
    width_of,
)
from jittensor.kernels.pointwise.coefficients import EXP
from jittensor.kernels.pointwise.elementary import log, polynomial
from jittensor.kernels.sweeps import filled, moved, read, sweep, sweep_sums, write

# The most rows in a batch, and the elements that one aims for. Each phase takes a whole batch, since the phases of
# one short row would only wait for each other.
BATCH, _BATCH_ELEMENTS = 16, 2048
_LIFT_BITS = 56
LIFT = 2.0**_LIFT_BITS
# For float32 and for float64: the bits of the fraction, the exponent's bias, and log(2) in a short and a small part.
_FORMATS = (
    (23, 127, 0.693145751953125, 1.4286068203094173e-06),
    (52, 1023, 0.6931471805601177, -1.7239444525614835e-13),
)


def batch_rows(count: int) -> int:
    return max(1, min(BATCH, _BATCH_ELEMENTS // max(1, count)))


def lifted_exp(x: Any) -> Any:
    """LIFT e^x, for x <= 0 or NaN. Lifted, a denormal result is normal, which saves a third of the work of `exp`."""
    fraction_bits, bias, log_2, log_2_rest = _FORMATS[not is_float32(x)]
    # Adding this rounds to a whole number, whose low bits are then the result's exponent: zero at the lower bound.
    rounder = 1.5 * 2.0**fraction_bits + bias + _LIFT_BITS
    x = fast_max(-(bias + _LIFT_BITS) * log_2, x)
    shifted = fma(x, 1.4426950408889634, rounder)
    n = shifted - rounder
    r = fma(n, -log_2_rest, fma(n, -log_2, x))
    return fma(fma(polynomial(r, EXP), r, 1.0), r, 1.0) * from_bits(to_bits(shifted) << fraction_bits, x)


def log_of_lifted(total: Any) -> Any:
    return log(total * (1.0 / LIFT))


def _fold_max(x: Vec, distance: int) -> Vec:
    return x if distance == 0 else _fold_max(fast_max(shift_lanes(x, -distance, x), x), distance // 2)


def largest(x: Vec) -> Any:
    """Cheaper than `vmax`, as it may miss a NaN. One shows in the sum of exponentials anyway."""
    return lane(_fold_max(x, width_of(x) // 2), 0)


def _raise_peak(peak: Vec, at: int, left: Any, x: In) -> Vec:
    return fast_max(read(x, at, left, -math.inf), peak)


def _add_exponentials(totals: Any, at: int, left: Any, kept: Any, x: In, peak: Any, ahead: int) -> Any:
    # The arithmetic here hides the wait for the next batch.
    prefetch(x, at + ahead)
    prefetch(x, at + ahead + lanes(x))
    value = lifted_exp(read(x, at, left, -math.inf) - peak)
    if kept is not None:
        write(kept, at, left, value)
    return (totals[0] + value,)


def peaks_and_totals(peaks: Out, totals: Out, kept: Any, x: In, rows: int, count: int) -> None:
    """For a batch of rows: each maximum, and each sum of `lifted_exp(x - maximum)`, whose terms go to `kept`."""
    for row in rolled(rows):
        peaks[row] = largest(sweep(_raise_peak, filled(-math.inf, x), x, 0, count, x + row * count))
    for row in rolled(rows):
        operands = moved(kept, row * count), x + row * count, peaks[row], rows * count
        totals[row] = sweep_sums(_add_exponentials, (filled(0, x),), x, count, *operands)[0]
