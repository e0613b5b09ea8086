"""A contiguous tensor is (outer, count, inner). With an inner size of 1 the lanes lie along a row, else across rows."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.target import L2_BYTES
from jittensor.codegen.vocabulary import (
    In,
    Out,
    Vec,
    cast,
    divide_unsigned,
    fast_max,
    fma,
    lanes,
    like,
    local,
    rolled,
    vload,
    vload_first,
    vstore,
    vstore_first,
    vsum,
)
from jittensor.core import dtypes
from jittensor.core.dtypes import float64
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pointwise.elementary import exp
from jittensor.kernels.softmax.exponentials import (
    BATCH,
    batch_rows,
    largest,
    lifted_exp,
    log_of_lifted,
    peaks_and_totals,
)
from jittensor.kernels.softmax.meta import sizes_around
from jittensor.kernels.sweeps import filled, moved, read, span, sweep, sweep_sums, write

# How many columns an item takes when the lanes lie across rows. It is a multiple of every span.
STRIP = 256


def _scale(state: None, at: int, left: Any, out: Out, kept: In, factor: Any) -> None:
    write(out, at, left, read(kept, at, left) * factor)


def _subtract(state: None, at: int, left: Any, out: Out, x: In, peak: Any, log_total: Any) -> None:
    write(out, at, left, read(x, at, left) - peak - log_total)


def _rows(start: int, stop: int, out: Out, x: In, wide: Out | None, count: int, batch: int, is_log: bool) -> None:
    peaks, totals = local(like(0, x), BATCH), local(like(0, x), BATCH)
    for first in range(start, stop, batch):
        source, target, rows = x + first * count, out + first * count, min(batch, stop - first)
        kept = None if is_log else target if wide is None else wide
        peaks_and_totals(peaks, totals, kept, source, rows, count)
        total = vload_first(totals, 0, rows, 1, BATCH)
        vstore(totals, 0, log_of_lifted(total) if is_log else 1.0 / total)
        for row in rolled(rows):
            at = row * count
            if kept is None:
                sweep(_subtract, None, x, 0, count, target + at, source + at, peaks[row], totals[row])
            else:
                sweep(_scale, None, x, 0, count, target + at, kept + at, totals[row])


def _short_rows(start: int, stop: int, out: Out, x: In, count: int, is_log: bool) -> None:
    """Rows that fit in one register."""
    for row in range(start, stop):
        values = vload_first(x, row * count, count, -math.inf)
        shifted = values - largest(values)
        powers = lifted_exp(shifted)
        total = vsum(powers)
        vstore_first(out, row * count, shifted - log_of_lifted(total) if is_log else powers * (1.0 / total), count)


def _strip(item: int, count: int, inner: int) -> Any:
    """Where an item's first row starts, and its number of columns."""
    strips = divide_unsigned(inner + STRIP - 1, STRIP)
    outer = divide_unsigned(item, strips)
    column = (item - outer * strips) * STRIP
    return outer * count * inner + column, min(STRIP, inner - column)


def _accumulate(totals: Out, at: int, value: Vec) -> None:
    vstore(totals, at, vload(totals, at, lanes(value)) + value)


def _raise_peaks(state: None, at: int, left: Any, peaks: Out, x: In) -> None:
    write(peaks, at, None, fast_max(read(x, at, left), read(peaks, at, None)))


def _add_column_exponentials(state: None, at: int, left: Any, totals: Out, kept: Any, x: In, peaks: In) -> None:
    value = lifted_exp(read(x, at, left) - read(peaks, at, None))
    if kept is not None:
        write(kept, at, left, value)
    _accumulate(totals, at, value)


def _finish_columns(state: None, at: int, left: Any, out: Out, x: In, peaks: Any, factors: In, is_log: bool) -> None:
    value, factor = read(x, at, left), read(factors, at, None)
    if peaks is not None:
        value = value - read(peaks, at, None) if is_log else lifted_exp(value - read(peaks, at, None))
    write(out, at, left, value - factor if is_log else value * factor)


def _columns(
    start: int, stop: int, out: Out, x: In, wide: Out | None, count: int, inner: int, is_log: bool, keeps: bool
) -> None:
    peaks, factors, totals = local(like(0, x), STRIP), local(like(0, x), STRIP), local(float64, STRIP)
    for item in range(start, stop):
        first, columns = _strip(item, count, inner)
        for at in range(0, columns, span(x)):
            vstore(peaks, at, filled(-math.inf, x))
            vstore(totals, at, filled(0, x))
        for row in range(count):
            sweep(_raise_peaks, None, x, 0, columns, peaks, x + (first + row * inner))
        for row in range(count):
            at = first + row * inner
            kept = out + at if keeps else moved(wide, row * STRIP)
            sweep(_add_column_exponentials, None, x, 0, columns, totals, kept, x + at, peaks)
        for at in range(0, columns, span(x)):
            total = cast(vload(totals, at, span(x)), factors)
            vstore(factors, at, log_of_lifted(total) if is_log else 1.0 / total)
        for row in range(count):
            at = first + row * inner
            kept = out + at if keeps else moved(wide, row * STRIP)
            if kept is not None:
                sweep(_finish_columns, None, x, 0, columns, out + at, kept, None, factors, False)
            else:
                sweep(_finish_columns, None, x, 0, columns, out + at, x + at, peaks, factors, is_log)


def _term(at: int, left: Any, grad: In, output: In, is_log: bool) -> Vec:
    return read(grad, at, left) if is_log else read(grad, at, left) * read(output, at, left)


def _gradient(at: int, left: Any, grad: In, output: In, total: Any, is_log: bool) -> Vec:
    g, y = read(grad, at, left), read(output, at, left)
    return fma(exp(y), -total, g) if is_log else y * (g - total)


def _add_terms(totals: Any, at: int, left: Any, grad: In, output: In, is_log: bool) -> Any:
    return (totals[0] + _term(at, left, grad, output, is_log),)


def _write_gradient(state: None, at: int, left: Any, out: Out, grad: In, output: In, total: Any, is_log: bool) -> None:
    write(out, at, left, _gradient(at, left, grad, output, total, is_log))


def _rows_backward(start: int, stop: int, out: Out, grad: In, output: In, count: int, is_log: bool) -> None:
    for row in range(start, stop):
        g, y = grad + row * count, output + row * count
        total = like(sweep_sums(_add_terms, (filled(0, g),), g, count, g, y, is_log)[0], g)
        sweep(_write_gradient, None, g, 0, count, out + row * count, g, y, total, is_log)


def _add_column_terms(state: None, at: int, left: Any, totals: Out, grad: In, output: In, is_log: bool) -> None:
    _accumulate(totals, at, _term(at, left, grad, output, is_log))


def _write_columns(state: None, at: int, left: Any, out: Out, grad: In, output: In, totals: In, is_log: bool) -> None:
    total = like(vload(totals, at, span(grad)), filled(0, grad))
    write(out, at, left, _gradient(at, left, grad, output, total, is_log))


def _columns_backward(
    start: int, stop: int, out: Out, grad: In, output: In, count: int, inner: int, is_log: bool
) -> None:
    totals = local(float64, STRIP)
    for item in range(start, stop):
        first, columns = _strip(item, count, inner)
        for at in range(0, columns, span(grad)):
            vstore(totals, at, filled(0, grad))
        for row in range(count):
            at = first + row * inner
            sweep(_add_column_terms, None, grad, 0, columns, totals, grad + at, output + at, is_log)
        for row in range(count):
            at = first + row * inner
            sweep(_write_columns, None, grad, 0, columns, out + at, grad + at, output + at, totals, is_log)


def _plan_forward(plan: Plan, out: Buffer, self: Buffer, dim: int, is_log: bool) -> None:
    x, (outer, count, inner) = plan.contiguous(self), sizes_around(self.shape, dim)
    compute = dtypes.compute_type(x.dtype)
    # Exponentials wait in the result for their sum, unless that would round them.
    keeps = not is_log and out.dtype is compute
    if inner > 1:
        cost = 20 + count * (4 + 0.4 * min(inner, STRIP))
        fits = count * STRIP * compute.itemsize <= L2_BYTES
        wide = Scratch(compute, count * STRIP) if fits and not (is_log or keeps) else None
        plan.launch(_columns, outer * -(-inner // STRIP), cost, out, x, wide, count, inner, is_log, keeps)
    elif count <= lanes(x.dtype):
        plan.launch(_short_rows, outer, 10, out, x, count, is_log)
    else:
        wide = None if is_log or keeps else Scratch(compute, batch_rows(count) * count)
        plan.launch(_rows, outer, 15 + 0.25 * count, out, x, wide, count, batch_rows(count), is_log)


def _plan_backward(plan: Plan, out: Buffer, grad_output: Buffer, output: Buffer, dim: int, is_log: bool) -> None:
    operands = out, plan.contiguous(grad_output), plan.contiguous(output)
    outer, count, inner = sizes_around(output.shape, dim)
    if inner > 1:
        cost = 10 + count * (3 + 0.3 * min(inner, STRIP))
        plan.launch(_columns_backward, outer * -(-inner // STRIP), cost, *operands, count, inner, is_log)
    else:
        plan.launch(_rows_backward, outer, 8 + 0.2 * count, *operands, count, is_log)


def softmax(plan: Plan, out: Buffer, self: Buffer, dim: int, half_to_float: bool) -> None:
    _plan_forward(plan, out, self, dim, False)


def log_softmax(plan: Plan, out: Buffer, self: Buffer, dim: int, half_to_float: bool) -> None:
    _plan_forward(plan, out, self, dim, True)


def softmax_backward(plan: Plan, out: Buffer, grad: Buffer, output: Buffer, dim: int, dtype: dtypes.dtype) -> None:
    _plan_backward(plan, out, grad, output, dim, False)


def log_softmax_backward(plan: Plan, out: Buffer, grad: Buffer, output: Buffer, dim: int, dtype: dtypes.dtype) -> None:
    _plan_backward(plan, out, grad, output, dim, True)
