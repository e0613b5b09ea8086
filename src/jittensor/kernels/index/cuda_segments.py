"""Sums and products over repeated indices, with no float atomics.

The terms are sorted by index, and one thread for each column combines a run of equal indices into the target.
So that no thread has long to go, each aligned group of 64 terms within a run is combined beforehand, then each group
of 64 of those, and so on. A run then takes at most 126 items from each level, and 512 from the top.
"""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.cuda.vocabulary import load_wide, store_wide
from jittensor.codegen.vocabulary import In, Out, rolled, unroll, vload, vstore, where
from jittensor.core import dtypes
from jittensor.dispatch import Plan
from jittensor.dispatch.plan import Failure
from jittensor.kernels.alignment import is_aligned
from jittensor.kernels.arrange.portable import first_above
from jittensor.kernels.index.cuda_grouping import grouped
from jittensor.kernels.index.cuda_writes import Writes, for_positions
from jittensor.kernels.index.selections import Extent, is_inside, offset_of
from jittensor.kernels.index.transfer import Combine

_GROUP_BITS = 6
_GROUP = 1 << _GROUP_BITS
_MOST_AT_TOP = 512
_WIDTH = 4
# Loads that a thread has in flight.
_BATCH = 4


class Series(NamedTuple):
    """Item k is at `step * k`, or with an `order` of `length` items, at `step * order[k]`."""

    items: Any
    step: int
    order: Any
    length: int


def _read(pointer: In, width: int, is_wide: bool) -> Any:
    if width == 1:
        return pointer[0]
    return load_wide(pointer, 0, width) if is_wide else vload(pointer, 0, width)


def _write(pointer: Out, value: Any, width: int, is_wide: bool) -> None:
    if width == 1:
        pointer[0] = value
    elif is_wide:
        store_wide(pointer, 0, value)
    else:
        vstore(pointer, 0, value)


def _item(series: Series, position: int, width: int, is_wide: bool) -> Any:
    if series.order is None:
        return _read(series.items + position * series.step, width, is_wide)
    terms = Extent(series.length, series.step, False)
    return _read(series.items + offset_of(series.order[position], terms), width, is_wide)


def _fold(total: Any, combine: Any, series: Series, span: Any, gap: Any, width: int, is_wide: bool) -> Any:
    """Take in the items from `span[0]` up to `span[1]`, but for those in the `gap` among them."""
    position, skipped = span[0], gap[1] - gap[0]
    while position + _BATCH <= span[1] - skipped:
        for _ in unroll(_BATCH):
            item = _item(series, position + where(position < gap[0], 0, skipped), width, is_wide)
            total, position = combine(total, item), position + 1
    for rest in rolled(position, span[1] - skipped):
        total = combine(total, _item(series, rest + where(rest < gap[0], 0, skipped), width, is_wide))
    return total


def _fold_any(total: Any, combine: Any, series: Series, span: Any, gap: Any, width: int) -> Any:
    """Alignment is decided outside the loop, so that its loads can be issued together."""
    if width > 1 and is_aligned(series.items, width):
        return _fold(total, combine, series, span, gap, width, True)
    return _fold(total, combine, series, span, gap, width, False)


def _combine_group(
    at: Any, partials: Out, keys: In, order: Any, items: In, step: int, length: int, bits: int, combine: Any, width: int
) -> None:
    """A group covers `2 ** bits` terms. It is needed only if they all have one index."""
    target, source, row, group = at
    if keys[row + (group << bits)] == keys[row + (group + 1 << bits) - 1]:
        series, first = Series(items + source, step, None if order is None else order + row, length), group * _GROUP
        total = _item(series, first, width, False)
        total = _fold_any(total, combine, series, (first + 1, first + _GROUP), (first, first), width)
        _write(partials + target, total, width, True)


def _run_end(keys: In, first: int, length: int) -> int:
    """By steps that double and then halve, since most runs are short."""
    last, step = first, 1
    while last + step < length and keys[last + step] == keys[first]:
        last, step = last + step, step * 2
    while step > 1:
        step >>= 1
        if last + step < length and keys[last + step] == keys[first]:
            last += step
    return last + 1


def _run_of(keys: In, length: int, number: int, by_index: int) -> tuple[int, int]:
    """The run of this index, or else the run that starts at this term. It is empty if there is none."""
    first = first_above(keys, length, number - 1) if by_index else number
    is_run = keys[first] == number if by_index else first == 0 or keys[first - 1] != keys[first]
    return first, _run_end(keys, first, length) if is_run else first


def _whole_groups(first: int, end: int, has_groups: bool) -> tuple[int, int]:
    low, high = (first + _GROUP - 1) & -_GROUP, end & -_GROUP
    return (low, high) if has_groups & (low < high) else (end, end)


def _combine_run(
    at: Any,
    target: Out,
    keys: In,
    terms: Series,
    partials: In,
    row_size: int,
    levels: int,
    by_index: int,
    extent: Extent,
    combine: Any,
    width: int,
) -> None:
    place, source, row, number, column = at
    length = terms.length
    first, end = _run_of(keys + row, length, number, by_index)
    index = keys[row + first]
    if first == end or not is_inside(index, extent.size):
        return
    element, gap = target + (place + index * extent.stride), _whole_groups(first, end, levels > 0)
    is_wide = is_aligned(element, width)
    series = Series(terms.items + source, terms.step, terms.order + row, length)
    total = _fold_any(_read(element, width, is_wide), combine, series, (first, end), gap, width)
    level = partials + column
    while gap[0] < gap[1]:
        span = (gap[0] >> _GROUP_BITS, gap[1] >> _GROUP_BITS)
        levels, length = levels - 1, length >> _GROUP_BITS
        gap = _whole_groups(span[0], span[1], levels > 0)
        total = _fold(total, combine, Series(level, row_size, None, length), span, gap, width, True)
        level += length * row_size
    _write(element, total, width, is_wide)


def combine_writes(plan: Plan, writes: Writes, combine: Combine, failure: Failure) -> None:
    keys, order = grouped(plan, writes, failure)
    wide, length = dtypes.compute_type(writes.base.dtype), writes.line.size
    width, dims = writes.in_chunks(_WIDTH if wide is dtypes.float32 else 1)
    # Each plane has its own sorted line, which neighbouring threads should share.
    dims.sort(key=lambda dim: not dim.plane)
    # The partials have a row for each group, level after level, with an element for each plane and column.
    sizes = [1 if dim.term else dim.size for dim in dims]
    columns = [0 if dim.term else prod(sizes[at + 1 :]) * width for at, dim in enumerate(dims)]
    row_size, counts = prod(sizes) * width, [length]
    while counts[-1] > _MOST_AT_TOP:
        counts.append(counts[-1] // _GROUP)
    partials = plan.empty((max(1, sum(counts[1:])), row_size), wide)
    for level, count in enumerate(counts[1:], 1):
        steps = [
            (count, row_size, 0, 0, 1)
            if dim.term
            else (dim.size, column, dim.values if level == 1 else column, dim.plane * length, 0)
            for dim, column in zip(dims, columns, strict=True)
        ]
        below = (None, partials.narrow(0, sum(counts[1 : level - 1]), 1), row_size)
        sources = (order, writes.values, writes.line.values) if level == 1 else below
        operands = (partials.narrow(0, sum(counts[1:level]), count), keys, *sources, length, level * _GROUP_BITS)
        for_positions(plan, _combine_group, steps, *operands, combine, Const(width))
    # A thread for each index or for each term, whichever leaves fewer idle.
    numbers = min(length, writes.extent.size)
    runs = [
        (numbers, 0, 0, 0, 1, 0) if dim.term else (dim.size, dim.base, dim.values, dim.plane * length, 0, column)
        for dim, column in zip(dims, columns, strict=True)
    ]
    terms = Series(writes.values, writes.line.values, order, length)
    operands = (writes.base, keys, terms, partials, row_size, len(counts) - 1, int(numbers < length), writes.extent)
    for_positions(plan, _combine_run, runs, *operands, combine, Const(width))
