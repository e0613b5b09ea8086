"""Counts or summed weights of elements by their bins.

`bin_of(index, size, *operands)` gives an element's bin, or `size` for one that is in none.
The elements are shared out over several tables by their number alone, and the tables are then summed.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.codegen.cuda.vocabulary import add_atomically
from jittensor.codegen.vocabulary import (
    In,
    Out,
    convert,
    fast_max,
    fast_min,
    like,
    local,
    memset,
    rolled,
    where,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan, Scalar

# On the CPU a table serves a block of elements, which is long enough to make up for clearing and summing it.
_MOST_BLOCKS, _SHORTEST_BLOCK, _ELEMENTS_PER_BIN = 16, 1 << 15, 16
# Bins are found for so many elements, in vectors, before any is counted.
_STRETCH = 512
# On CUDA, threads spread their atomic additions over copies of a small table.
_MOST_COPIES = 256
# Ranges are scaled down by this if their widths could overflow.
_HUGE, _SHRINK = 2.0**64, 2.0**-40


def _tally_blocks(
    start: int, stop: int, tables: Out, weights: Any, count: int, span: int, size: int, bin_of: Any, *operands: In
) -> None:
    bins = local(dtypes.int32, _STRETCH)
    for block in rolled(start, stop):
        table, end = tables + block * size, min(count, (block + 1) * span)
        memset(table, 0, size)
        for first in rolled(block * span, end, _STRETCH):
            length = min(_STRETCH, end - first)
            for at in range(length):
                bins[at] = bin_of(first + at, size, *operands)
            for at in rolled(length):
                if bins[at] < size:
                    table[bins[at]] += 1 if weights is None else weights[first + at]


def _count_element(index: int, tables: Out, copies: int, size: int, bin_of: Any, *operands: In) -> None:
    bin = bin_of(index, size, *operands)
    if bin < size:
        add_atomically(tables, (index & copies - 1) * size + bin, 1)


def _note_bin(index: int, bins: Out, size: int, bin_of: Any, *operands: In) -> None:
    bins[index] = bin_of(index, size, *operands)


def _tables(plan: Plan, out: Buffer, count: int, weights: Buffer | None, cost: float, *locator: Any) -> Buffer:
    """A row for each table. One table of the result's type is `out` itself."""
    size = out.numel
    most = max(1, count // (_ELEMENTS_PER_BIN * size))

    def room(rows: int, of: dtypes.dtype) -> Buffer:
        return out if (rows, of) == (1, out.dtype) else plan.empty((rows, size), of)

    if plan.device.type == "cpu":
        blocks = min(most, _MOST_BLOCKS, -(-count // _SHORTEST_BLOCK))
        tables = room(blocks, dtypes.int64 if weights is None else dtypes.float64)
        span, weights = -(-count // blocks), weights and plan.contiguous(weights)
        plan.launch(_tally_blocks, blocks, cost * span, tables, weights, count, span, size, *locator)
        return tables
    if weights is None:
        copies = 1 << min(most, _MOST_COPIES).bit_length() - 1
        tables = plan.fill(room(copies, dtypes.int64), 0)
        plan.for_each(_count_element, count, cost, tables, copies, size, *locator)
        return tables
    bins, with_spare_bin = plan.empty((count,), dtypes.int64), plan.fill(plan.empty((size + 1,), weights.dtype), 0)
    plan.for_each(_note_bin, count, cost, bins, size, *locator)
    return plan.run("index_add_", with_spare_bin, 0, bins, weights).as_strided(out.shape, out.strides)


def _tally(
    plan: Plan, out: Buffer, count: int, weights: Buffer | None, cost: float, bin_of: Callable[..., Any], *operands: Any
) -> None:
    row = out.as_strided((1, out.numel), (out.numel, 1))
    tables = _tables(plan, row, count, weights, cost, bin_of, *operands) if count else plan.fill(row, 0)
    if tables is not row:
        plan.copy(row, plan.run("sum.dim_IntList", tables, (0,), True) if tables.shape[0] > 1 else tables)


def _own_number(index: int, size: int, x: In) -> int:
    number = convert(x[index], dtypes.int64)
    return where((number >= 0) & (number < size), number, size)


def tally(plan: Plan, out: Buffer, self: Buffer, weights: Buffer | None, size: int) -> None:
    _tally(plan, out, self.numel, weights, 0.8, _own_number, plan.contiguous(self))


def _estimate(distance: Any, width: Any, bins: int) -> Any:
    """The bin that lies so far into an even division of a width. It is in range, whatever the numbers."""
    place = fast_min(fast_max(distance * like(bins, distance) / width, 0.0), 2147483000.0)
    return min(convert(place, dtypes.int32), convert(bins - 1, dtypes.int32))


def _even_bin(index: int, size: int, x: In, low: Any, high: Any, scale: Any) -> Any:
    value = x[index]
    bin = _estimate(value * scale - low * scale, high * scale - low * scale, size)
    return where((value >= low) & (value <= high), bin, convert(size, dtypes.int32))


def tally_evenly(plan: Plan, out: Buffer, self: Buffer, bins: int, low: Scalar, high: Scalar) -> None:
    x = plan.contiguous(self, self.dtype if self.dtype.is_floating_point else dtypes.float64)
    scale = high.map(lambda high, low: _SHRINK if high - low > _HUGE else 1.0, low)
    _tally(plan, out, x.numel, None, 1.0, _even_bin, x, *[each.to(x.dtype) for each in (low, high, scale)])


def _bin_between(value: Any, edges: In, bins: int) -> int:
    """A guess that is right for nearly all values if the edges are even, and else a search."""
    bin = convert(_estimate(value - edges[0], edges[bins] - edges[0], bins), dtypes.int64)
    if (edges[bin] <= value) & (value < edges[bin + 1]):
        return bin
    bin = 0
    while bins > 1:
        half = bins >> 1
        bin, bins = where(edges[bin + half] <= value, bin + half, bin), bins - half
    return bin


def _cell(index: int, size: int, points: In, edges: In, rank: int, shape: In) -> int:
    cell, first, is_inside = 0, 0, True
    for dim in rolled(rank):
        value, bins = points[index * rank + dim], shape[dim]
        is_inside &= (value >= edges[first]) & (value <= edges[first + bins])
        cell, first = cell * bins + _bin_between(value, edges + first, bins), first + bins + 1
    return where(is_inside, cell, size)


def tally_points(plan: Plan, out: Buffer, self: Buffer, edges: Buffer, bins: Shape, weights: Buffer | None) -> None:
    operands = (plan.contiguous(self), plan.contiguous(edges), len(bins), list(bins))
    _tally(plan, out, self.shape[0], weights, 4.0 * len(bins), _cell, *operands)
