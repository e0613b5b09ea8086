"""Sorts a few long rows on many threads: pieces of a row are sorted apart, and then merged in pairs.

A merge is cut into spans of its result, so every pass has work for every thread. A stable order is unique, so it does
not depend on the number of pieces.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, Out, convert, divide_unsigned, dtype_of, rolled, vstore, where
from jittensor.core.dtypes import int32
from jittensor.dispatch.plan import Buffer, Plan
from jittensor.kernels.pointwise.layout import plane_offset
from jittensor.kernels.sort.cpu_rows import WIDTH, Rows, Workspace, adjacent, keys_at, radix_sort
from jittensor.kernels.sort.portable import key_type, keyed_value
from jittensor.runtime.threads import get_num_threads

_SHORTEST_ROW, _MOST_ROWS = 1 << 16, 64
# Past the longer of these, a radix sort leaves the cache, and another merge costs less.
_SHORTEST_PIECE, _LONGEST_PIECE = 1 << 12, 1 << 19
_SPAN = 1 << 12


class Cut(NamedTuple):
    """Each row of `length` elements is so many `parts` of `size`. The rows are numbered over `rank` `sizes`."""

    length: int
    size: int
    parts: int
    rank: int
    sizes: Any


def _part(cut: Cut, item: int) -> tuple[int, int, int]:
    """An item's row, and its range in that."""
    row = divide_unsigned(item, cut.parts)
    first = (item - row * cut.parts) * cut.size
    return row, first, min(first + cut.size, cut.length)


def _sort_piece(item: int, keys: Out, positions: Out, x: Any, cut: Cut, flip: int, work: Any) -> None:
    row, first, end = _part(cut, item)
    count, at = end - first, row * cut.length + first
    piece = adjacent(
        x.pointer + (plane_offset(row, cut.rank, cut.sizes, x.strides) + first * x.step), x.step, count, work
    )
    for place in rolled(0, count, WIDTH):
        vstore(work.keys, place, keys_at(piece, place, count, flip, work.keys))
    radix_sort(work, count)
    for place in rolled(count):
        keys[at + place], positions[at + place] = work.keys[work.order[place]], first + work.order[place]


def _taken_from_left(keys: In, start: int, middle: int, end: int, count: int) -> int:
    """How many of the first `count` of the merged runs are from the first run, which wins ties."""
    low, high = max(0, count - (end - middle)), min(count, middle - start)
    while low < high:
        guess = low + high >> 1
        low, high = (guess + 1, high) if keys[start + guess] <= keys[middle + count - guess - 1] else (low, guess)
    return low


def _merge(target: Any, source: Any, runs: tuple[int, int, int], first: int, last: int) -> None:
    """Fill the places from `first` up to `last` of the merge of two adjacent runs."""
    (keys, positions), (start, middle, end) = source, runs
    left = start + _taken_from_left(keys, start, middle, end, first - start)
    right, place = middle + first - left, first
    while (place < last) & (left < middle) & (right < end):
        for _ in rolled(min(last - place, min(middle - left, end - right))):
            is_left = keys[left] <= keys[right]
            chosen = where(is_left, left, right)
            target[0][place], target[1][place] = keys[chosen], positions[chosen]
            left, right, place = left + int(is_left), right + 1 - int(is_left), place + 1
    rest = left if left < middle else right
    for step in range(last - place):
        target[0][place + step], target[1][place + step] = keys[rest + step], positions[rest + step]


def _merge_span(
    item: int,
    target: tuple[Out, Out],
    source: tuple[In, In],
    cut: Cut,
    run: int,
    wanted: int,
    flip: int,
    x: Any,
    values: Any,
    indices: Out,
) -> None:
    """Sorted runs of `run` elements become twice as long. The last pass writes the `wanted` results too."""
    row, first, last = _part(cut, item)
    base, start = row * cut.length, divide_unsigned(first, 2 * run) * 2 * run
    runs = (base + start, base + min(start + run, cut.length), base + min(start + 2 * run, cut.length))
    _merge(target, source, runs, base + first, base + last)
    elements = x.pointer + plane_offset(row, cut.rank, cut.sizes, x.strides)
    offset = plane_offset(row, cut.rank, cut.sizes, values.strides)
    for place in rolled(first, min(last, wanted)):
        key = convert(target[0][base + place] ^ flip, dtype_of(target[0]))
        position, at = target[1][base + place], offset + place * values.step
        values.pointer[at], indices[at] = keyed_value(key, elements + position * x.step), position


def pays(rows: int, length: int) -> bool:
    """By shape alone, so that a warmed cache serves any thread count."""
    return length >= _SHORTEST_ROW and rows < _MOST_ROWS


def sort(plan: Plan, x: Rows, values: Rows, indices: Buffer, sizes: list[int], length: int, k: int, flip: int) -> None:
    dtype, rows = x.pointer.dtype, x.pointer.numel // length
    pieces = max(-(-length // _LONGEST_PIECE), min(get_num_threads() // rows, length // _SHORTEST_PIECE), 1)
    # Whole spans, so that none lies in two merges.
    run = -(-length // (_SPAN << (pieces - 1).bit_length())) * _SPAN
    source, target = [
        (plan.empty((rows, length), key_type(dtype)), plan.empty((rows, length), int32)) for _ in range(2)
    ]
    cut = Cut(length, run, -(-length // run), len(sizes), sizes)
    work = Workspace.of(dtype, run, 1 if x.step == 1 else run)
    plan.for_each(_sort_piece, rows * cut.parts, 8.0 * run, *source, x, cut, flip, work)
    cut, wanted = cut._replace(size=_SPAN, parts=-(-length // _SPAN)), 0
    while not wanted:
        wanted = k if 2 * run >= length else 0
        plan.for_each(
            _merge_span, rows * cut.parts, 2.5 * _SPAN, target, source, cut, run, wanted, flip, x, values, indices
        )
        source, target, run = target, source, 2 * run
