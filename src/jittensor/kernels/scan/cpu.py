"""The CPU's loops round a scan, over contiguous operands seen as (planes, length, columns)."""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.target import VECTOR_BYTES
from jittensor.codegen.vocabulary import (
    In,
    Out,
    cast,
    divide_unsigned,
    each,
    fast_max,
    fast_min,
    lane,
    like,
    local,
    rolled,
    shift_lanes,
    splat,
    vload,
    vload_first,
    vstore,
    vstore_first,
    where,
    width_of,
)
from jittensor.core import dtypes
from jittensor.core.shapes import wrap_dim
from jittensor.dispatch.plan import Buffer, Plan
from jittensor.kernels.reduce.definitions import widened
from jittensor.kernels.scan.definitions import Scan

# The columns whose running values are kept at once.
_STRIP = 512


def _read(x: Any, index: int, count: int, width: int, out: Out) -> Any:
    return widened(cast(vload_first(x, index, count, 1, width), out))


def _within_lanes(scan: Any, x: Any, distance: int) -> Any:
    if distance == width_of(x):
        return x
    # With a fill of +0.0, LLVM picks an instruction that waits for its last result on some processors.
    identity = like(-0.0 if scan.initial == 0 else scan.initial, x)
    return _within_lanes(scan, scan.advance(shift_lanes(x, distance, identity), x), 2 * distance)


def scan_rows(
    start: int, stop: int, scan: Any, width: int, length: int, reverse: int, out: Out, *operands: Any
) -> None:
    for row in rolled(start, stop):
        total, index, end = widened(cast(scan.initial, out)), row * length, (row + 1) * length
        if scan.regroups and width > 1:
            carried = splat(total, width)
            while (index + width <= end) & (reverse == 0):
                running = _within_lanes(scan, widened(cast(vload(operands[0], index, width), out)), 1)
                vstore(out, index, scan.advance(carried, running))
                carried, index = scan.advance(carried, lane(running, width - 1)), index + width
            total = lane(carried, 0)
        for done in rolled(end - index):
            at = end - 1 - done if reverse else index + done
            total = scan.advance(total, *each(_read, operands, at, 1, 1, out))
            out[at] = total


def scan_columns(
    start: int, stop: int, scan: Any, width: int, length: int, reverse: int, columns: int, out: Out, *operands: Any
) -> None:
    empty = splat(widened(cast(scan.initial, out)), width)
    totals, strips = local(empty, _STRIP // width), divide_unsigned(columns + _STRIP - 1, _STRIP)
    for item in rolled(start, stop):
        plane = divide_unsigned(item, strips)
        skipped = (item - plane * strips) * _STRIP
        count = min(_STRIP, columns - skipped)
        vectors = divide_unsigned(count + width - 1, width)
        for vector in rolled(vectors):
            totals[vector] = empty
        # A narrow strip keeps its running values in registers for a while; a wide one is read in order.
        depth, step = 32 if vectors <= 4 else 1, -columns if reverse else columns
        for done in rolled(0, length, depth):
            first = (plane * length + (length - 1 - done if reverse else done)) * columns + skipped
            for vector in rolled(vectors):
                total, index, left = totals[vector], first + vector * width, count - vector * width
                for _ in rolled(min(depth, length - done)):
                    total = scan.advance(total, *each(_read, operands, index, left, width, out))
                    vstore_first(out, index, total, left)
                    index += step
                totals[vector] = total


def extremes_of_row(row: int, values: Out, indices: Out, x: In, length: int, is_max: bool) -> None:
    """Until the first NaN, each element waits only for one instruction on the previous extreme."""
    values, indices, x = values + row * length, indices + row * length, x + row * length
    best, index, position = x[0], 0, 0
    while position < length and x[position] == x[position]:
        best = fast_max(best, x[position]) if is_max else fast_min(best, x[position])
        index = where(best == x[position], position, index)
        values[position], indices[position], position = best, index, position + 1
    for rest in rolled(position, length):
        index = where(x[rest] == x[rest], index, rest)
        values[rest], indices[rest] = x[index], index


def launch_scan(plan: Plan, scan: Scan, out: Buffer, dim: int, reverse: bool, *sources: Buffer) -> None:
    dim = wrap_dim(dim, out.ndim)
    planes, length, columns = prod(out.shape[:dim]), prod(out.shape[dim : dim + 1]), prod(out.shape[dim + 1 :])
    operands = [plan.contiguous(each) for each in sources]
    width = 1 if any(each.dtype.is_complex for each in (out, *operands)) else VECTOR_BYTES // 8
    # Regrouping is harmless where the running value has range and precision to spare, or is exact.
    scan = Scan(Const(scan.initial), scan.advance, scan.regroups and out.dtype is not dtypes.float64)
    shared = (scan, Const(width), length, int(reverse))
    if columns == 1:
        plan.launch(scan_rows, planes, 2 + 0.5 * length, *shared, out, *operands)
    else:
        cost = length * (2 + 0.3 * min(columns, _STRIP))
        plan.launch(scan_columns, planes * -(-columns // _STRIP), cost, *shared, columns, out, *operands)
