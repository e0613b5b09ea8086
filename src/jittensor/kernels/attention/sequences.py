"""Sequences of different lengths: a checked table of where each lies, and how kernels narrow a problem to one.

Kernels read offsets and lengths from the table alone, so bad ones never reach them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, Out, convert, divide_unsigned, report, rolled
from jittensor.core import dtypes
from jittensor.core.dtypes import int64, uint32
from jittensor.dispatch import Buffer, Plan

# A row of the table has the first position and the count of a sequence's queries, and then of its keys.
QUERIES, KEYS, FIELDS = 0, 2, 4
_FAULTS = (
    "the query offsets of sequence {0} are negative, decrease or pass the last query",
    "the key offsets of sequence {0} are negative, decrease or pass the last key",
    "the number of keys that sequence {0} uses is negative, or more than it has",
    "the block table of sequence {0} names a block that does not exist",
    "sequence {0} has more queries than the stated maximum, {1.most_queries}",
    "sequence {0} has more keys than the stated maximum, {1.most_keys}",
)
_FAULT_KINDS = len(_FAULTS)


class Limits(NamedTuple):
    """Query i sees keys `i - left` to `i + right`, counted from the sequence's start, or back from its end.

    If `is_batch_invariant`, a sequence gets the same bits whatever the others are.
    """

    most_queries: int
    most_keys: int
    left: int
    right: int
    is_from_end: int
    is_batch_invariant: int


class Pages(NamedTuple):
    """Keys in pages of `size` rows, if that is not 0. `numbers` has `per_sequence` of them for each sequence."""

    size: int
    per_sequence: int
    numbers: Any


class Sequences(NamedTuple):
    """`slopes` has ALiBi's slope for each plane, if `has_slopes`."""

    table: Any
    total: int
    is_packed: int
    limits: Limits
    pages: Pages
    has_slopes: int
    slopes: Any


def _extent(offsets: Any, sequence: int, rows: int) -> tuple[int, int, bool]:
    if offsets is None:
        return 0, rows, True
    first, end = offsets[sequence], offsets[sequence + 1]
    return first, end - first, (first >= 0) & (first <= end) & (end <= rows)


def _first_false(truths: tuple[bool, ...]) -> int:
    if len(truths) == 0:
        return 0
    return 1 + _first_false(truths[1:]) if truths[0] else 0


def _tabulate(sequence: int, table: Out, given: Any, rows: Any, limits: Limits, pages: Pages, status: Any) -> None:
    (query_offsets, key_offsets, key_counts), (query_rows, key_rows, page_count) = given, rows
    first_query, queries, has_queries = _extent(query_offsets, sequence, query_rows)
    first_key, room, has_keys = _extent(key_offsets, sequence, key_rows)
    keys = room if key_counts is None else key_counts[sequence]
    has_room, has_pages = (keys >= 0) & (keys <= room), True
    if pages.size and has_keys and has_room:
        first_key, has_room = 0, keys <= pages.size * pages.per_sequence
        for page in rolled(divide_unsigned(keys + pages.size - 1, pages.size) if has_room else 0):
            number = pages.numbers[sequence * pages.per_sequence + page]
            has_pages &= (number >= 0) & (number < page_count)
    fault = _first_false((has_queries, has_keys, has_room, has_pages, queries <= limits[0], keys <= limits[1]))
    if fault < _FAULT_KINDS:
        report(status, sequence * _FAULT_KINDS + fault)
    row = table + sequence * FIELDS
    row[QUERIES], row[QUERIES + 1], row[KEYS], row[KEYS + 1] = first_query, queries, first_key, keys


def sequences_of(
    plan: Plan, query: Buffer, key: Buffer, slopes: Buffer | None, given: list[Any], limits: Limits
) -> Sequences:
    """`given` are the offsets of queries and of keys, the counts of keys and the page numbers, or None for each."""
    query_offsets, key_offsets, key_counts, numbers = [x and plan.contiguous(x, dtypes.int64) for x in given]
    count = query.shape[0] if query_offsets is None else query_offsets.numel - 1
    table, computed = plan.empty((max(count, 1), FIELDS), dtypes.int64), dtypes.compute_type(query.dtype)
    pages = Pages(0, 0, table) if numbers is None else Pages(key.shape[1], numbers.shape[1], numbers)
    # With pages, offsets only give lengths.
    rows = (query.shape[-3], 1 << 62 if numbers else key.shape[-3], key.shape[0])
    status = plan.failure(lambda code: RuntimeError(_FAULTS[code % _FAULT_KINDS].format(code // _FAULT_KINDS, limits)))
    plan.for_each(_tabulate, count, 3, table, (query_offsets, key_offsets, key_counts), rows, limits, pages, status)
    per_plane = plan.contiguous(slopes.expand((count, query.shape[-2])), computed) if slopes else None
    has_slopes, is_packed = int(slopes is not None), int(query_offsets is not None)
    return Sequences(table, count, is_packed, limits, pages, has_slopes, per_plane or plan.empty((1,), computed))


def page_of(pages: Pages, key: int) -> tuple[int, int]:
    """The number of a key's page, and its row there. On a GPU, a 64-bit division would be a call."""
    page = convert(divide_unsigned(convert(key, uint32), convert(pages.size, uint32)), int64)
    return pages.numbers[page], key - page * pages.size


def locate(slot: int, firsts: In, count: int, tile: int, spacing: int) -> tuple[int, int]:
    """The sequence that has a slot, and the slot's number in it, which may be negative or past the sequence's end.

    A slot is `tile` rows. Sequence s has them from `its first row // tile + s * spacing` on, which needs no sums.
    """
    low, high = 0, count
    while high - low > 1:
        middle = low + high >> 1
        if firsts[middle * FIELDS] // tile + middle * spacing <= slot:
            low = middle
        else:
            high = middle
    return low, slot - (firsts[low * FIELDS] // tile + low * spacing)


def _clear_unused_row(index: int, out: Out, extents: In, count: int, spacing: int, shape: Any, strides: Any) -> None:
    sequence, row = locate(index, extents, count, 1, spacing)
    if count == 0 or row < 0 or row >= extents[sequence * FIELDS + 1]:
        target = out + (sequence * strides[0] + row * strides[2] if spacing else index * strides[2])
        for head in rolled(shape[1]):
            for column in rolled(shape[3]):
                target[head * strides[1] + column * strides[3]] = 0


def clear_unused(plan: Plan, target: Buffer, sequences: Sequences, side: int) -> None:
    """Zero the rows of a [batch or 1, heads, rows, columns] buffer that are in no sequence."""
    batch, _, rows, _ = target.shape
    table = sequences.table
    where = (table.as_strided(table.shape, table.strides, side), sequences.total, 0 if sequences.is_packed else rows)
    plan.for_each(_clear_unused_row, batch * rows, 5, target, *where, target.shape, target.strides)
