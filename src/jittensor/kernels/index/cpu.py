"""Faster ways to read and write some selections. Each planner says whether it took the work."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.target import L2_BYTES, VECTOR_BYTES
from jittensor.codegen.vocabulary import (
    In,
    Out,
    divide_unsigned,
    dtype_of,
    each,
    local,
    prefetch,
    rolled,
    unroll,
    vload,
    vload_first,
    vstore,
    vstore_first,
)
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange.walk import Axis, Grid, advance, locate, peel
from jittensor.kernels.index.selections import Extent, checked_offset, offset_of
from jittensor.runtime.threads import get_num_threads

_LINE_BYTES = 64
_LONGEST_ROW_BYTES = 1 << 15
# Rows are fetched about this far ahead of their use.
_LEAD_BYTES = 2048
_LEADING_LINES = 4
_BATCH = 512
# Elements are owned in runs of 2^11, or else one core's prefetcher would keep taking lines that another is writing.
_NEIGHBOUR_BITS = 11
_GOLDEN = 0x9E3779B1


def _copy_row(target: Out, source: In, coming: In, count: int, width: int) -> None:
    """Only the start of the `coming` row is asked for: the processor then streams the rest, and faster."""
    per_line, whole = _LINE_BYTES // dtype_of(source).itemsize, count & -width
    for line in unroll(_LEADING_LINES):
        prefetch(coming, min(line * per_line, count - 1))
    for column in rolled(0, whole, width):
        vstore(target, column, vload(source, column, width))
    if whole and whole < count:
        vstore(target, count - width, vload(source, count - width, width))
    elif whole < count and VECTOR_BYTES == 64:
        vstore_first(target, 0, vload_first(source, 0, count, 0, width), count)
    elif whole < count:  # narrower Vecs have slow masked stores
        for column in rolled(count):
            target[column] = source[column]


def _combine_row(combine: Any, target: Out, source: In, coming: In, count: int, width: int) -> None:
    column = 0
    while column + width <= count:
        prefetch(coming, column)
        vstore(target, column, combine(vload(target, column, width), vload(source, column, width)))
        column += width
    if width > 1 and column < count:
        prefetch(coming, column)
        old, new = (
            vload_first(target, column, count - column, 0, width),
            vload_first(source, column, count - column, 0, width),
        )
        vstore_first(target, column, combine(old, new), count - column)


def _width(dtype: dtypes.dtype) -> Const:
    is_scalar = dtype.is_complex or dtype is dtypes.bool
    return Const(1 if is_scalar else VECTOR_BYTES // max(dtype.itemsize, 4 if dtype.is_floating_point else 2))


def _lead(row_bytes: int) -> int:
    return max(1, _LEAD_BYTES // max(row_bytes, 2 * _LINE_BYTES))


def _take_rows(
    start: int,
    stop: int,
    planes: Grid,
    rows: Axis,
    columns: int,
    lead: int,
    width: int,
    out: Out,
    x: In,
    indices: In,
    extent: Extent,
    status: Any,
) -> None:
    plane = divide_unsigned(start, rows.size)
    while start < stop:
        corner, first = locate(plane, planes), start - plane * rows.size
        end = min(rows.size, first + stop - start)
        for row in rolled(first, end):
            at, ahead = (
                each(advance, corner, rows.steps, row),
                each(advance, corner, rows.steps, min(row + lead, end - 1)),
            )
            source = x + (at[1] + checked_offset(indices[at[2]], extent, status))
            coming = x + (ahead[1] + indices[ahead[2]] * extent.stride)
            _copy_row(out + at[0], source, coming, columns, width)
        start, plane = start + end - first, plane + 1


def take(plan: Plan, grid: Grid, out: Buffer, *sources: Any) -> bool:
    columns, grid = peel(grid)
    row_bytes = columns.size * out.dtype.itemsize
    if columns.steps != (1, 1, 0) or row_bytes > _LONGEST_ROW_BYTES:
        return False
    rows, planes = peel(grid)
    layout = (planes, rows, columns.size, _lead(row_bytes), _width(out.dtype))
    plan.launch(_take_rows, out.numel // columns.size, 3.0 + 0.05 * row_bytes, *layout, out, *sources)
    return True


def _owner(offset: int, parts: int) -> int:
    """Hashed, since indices are often crowded into a narrow range. Neighbours stay together."""
    return ((offset >> _NEIGHBOUR_BITS) * _GOLDEN & 0xFFFFFFFF) * parts >> 32


def _put_rows(
    start: int,
    stop: int,
    combine: Any,
    planes: Grid,
    line: Axis,
    columns: int,
    parts: int,
    lead: int,
    width: int,
    target: Out,
    indices: In,
    values: In,
    extent: Extent,
) -> None:
    """An item goes through all the indices of a plane, and writes only the rows that its part owns."""
    owned = local(dtypes.int64, _BATCH)
    for item in rolled(start, stop):
        plane = divide_unsigned(item, parts)
        at = locate(plane, planes)
        rows, places, sources = target + at[0], indices + at[1], values + at[2]
        for first in rolled(0, line.size, _BATCH):
            count = 0
            for step in rolled(first, min(first + _BATCH, line.size)):
                owned[count] = step
                count += _owner(places[step * line.steps[1]] * extent.stride, parts) == item - plane * parts
            for position in rolled(count):
                step, ahead = owned[position], owned[min(position + lead, count - 1)]
                prefetch(rows, places[ahead * line.steps[1]] * extent.stride)
                source, coming = sources + step * line.steps[2], sources + ahead * line.steps[2]
                _combine_row(
                    combine, rows + offset_of(places[step * line.steps[1]], extent), source, coming, columns, width
                )


def _put_bands(
    start: int,
    stop: int,
    combine: Any,
    planes: Grid,
    line: Axis,
    columns: Axis,
    band: int,
    bands: int,
    target: Out,
    indices: In,
    values: In,
    extent: Extent,
) -> None:
    """An item takes a band of neighbouring lines in step, so that it uses whole cache lines."""
    for item in rolled(start, stop):
        plane = divide_unsigned(item, bands)
        corner, left = locate(plane, planes), (item - plane * bands) * band
        for step in rolled(line.size):
            first = each(advance, corner, line.steps, step)
            for column in rolled(left, min(left + band, columns.size)):
                at = each(advance, first, columns.steps, column)
                place = at[0] + offset_of(indices[at[1]], extent)
                target[place] = combine(target[place], values[at[2]])


def put(
    plan: Plan,
    combine: Callable[..., Any],
    lines: Grid,
    line: Axis,
    base: Buffer,
    indices: Buffer,
    values: Buffer,
    extent: Extent,
) -> bool:
    columns, planes = peel(lines)
    count, operands = prod(planes.sizes), (base, indices, values, extent)
    # No result depends on how the work is cut, so the thread count may decide that.
    wanted = -(-get_num_threads() // count)
    row_bytes = columns.size * base.dtype.itemsize
    is_single = columns.size == 1
    is_one_value = not (line.steps[2] or any(lines.strides[2]))
    if is_one_value and columns.steps == (1, 0, 0) and _LINE_BYTES <= row_bytes <= _LONGEST_ROW_BYTES:
        row = plan.contiguous(values.as_strided((columns.size,), (0,)))
        columns, operands = Axis(columns.size, (1, 0, 1)), (base, indices, row, extent)
    # Single elements are worth sharing out only if they miss the cache; else one thread keeps up with the indices.
    is_scattered = is_single and wanted > 1 and extent.size * extent.stride * base.dtype.itemsize > 2 * L2_BYTES
    if is_scattered or (not is_single and columns.steps == (1, 0, 1) and row_bytes <= _LONGEST_ROW_BYTES):
        cost = line.size * (3.0 + 0.06 * row_bytes)
        parts = max(1, min(wanted, int(cost / 10_000)))
        layout = (planes, line, columns.size, parts, _lead(row_bytes), Const(1) if is_single else _width(base.dtype))
        plan.launch(_put_rows, count * parts, cost / parts, combine, *layout, *operands)
        return True
    if is_single or columns.steps[0] != 1:
        return False
    per_line = _LINE_BYTES // base.dtype.itemsize
    band = -(-columns.size // (wanted * per_line)) * per_line
    bands = -(-columns.size // band)
    cost = line.size * (2.0 + min(band, columns.size))
    plan.launch(_put_bands, count * bands, cost, combine, planes, line, columns, band, bands, *operands)
    return True
