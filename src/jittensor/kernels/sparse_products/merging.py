"""A sparse matrix times a sparse one: one step measures the rows of the product, and another fills them.

The CPU finds the place of each term in its row without sorting: it is the rank of the term's bit in a bitmap of the
columns. On a GPU, or for a very wide product, the steps list every term, and the caller sorts and sums them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.target import VECTOR_BYTES
from jittensor.codegen.vocabulary import (
    In,
    Out,
    convert,
    count_ones,
    dtype_of,
    lane,
    lanes,
    like,
    local,
    memset,
    prefetch,
    rolled,
    shift_lanes,
    trailing_zeros,
    unroll,
    vload,
    vload_first,
    vstore,
)
from jittensor.core import devices, dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.sparse_products.rows import SHARE, Rows, bits_of_team, count_shares, first_row_of, rows_of

# A word of a bitmap has 2 ** 6 bits.
_WORD_BITS, _WORD_MASK = 6, 63
_AHEAD = _BATCH = 8
# Scratch memory past the end, for whole vectors to be stored in.
_SLACK = 64
_MOST_COMPARED = 8 * lanes(dtypes.float32)


class Bitmap(NamedTuple):
    """Each level but the first has a bit for each word of the one below. They start at `starts`."""

    words: Out
    starts: In
    levels: Any


def _list_row(columns: Out, products: Any, left: Rows, row: int, right: Rows) -> int:
    """Copy out the rows of `right` that one of `left` names, so that later loops are long and end predictably."""
    count = 0
    width = lanes(dtypes.float32) if products is None else lanes(products)
    width *= 2 if 1 < width < 16 else 1  # most rows then take one step, which is foreseen
    for entry in rolled(left.offsets[row], left.offsets[row + 1]):
        prefetch(right.offsets, left.columns[min(entry + 2 * _AHEAD, left.entries - 1)])
        coming = right.offsets[left.columns[min(entry + _AHEAD, left.entries - 1)]]
        prefetch(right.columns, coming)
        if products is not None:
            prefetch(right.values, coming)
        inner = left.columns[entry]
        first, length = right.offsets[inner], right.offsets[inner + 1] - right.offsets[inner]
        for done in rolled(0, length, width):
            vstore(columns, count + done, vload_first(right.columns, first + done, length - done, 0, width))
            if products is not None:
                factors = vload_first(right.values, first + done, length - done, 0, width)
                vstore(products, count + done, left.values[entry] * factors)
        count += length
    for extra in unroll(_BATCH):  # terms that change nothing fill the last batch
        columns[count + extra] = columns[0]
        if products is not None:
            products[count + extra] = 0
    return count


def _batch_at(numbers: In, first: int) -> Out:
    """Some processors hold every load until earlier stores have their addresses. So these are read before any store."""
    batch = local(dtypes.int64, _BATCH)
    for member in unroll(_BATCH):
        batch[member] = numbers[first + member]
    return batch


def _count_merged(start: int, stop: int, out: Out, left: Rows, right: Rows, listed: Out, seen: Out, width: int) -> None:
    memset(seen, 0, width)
    for row in rolled(first_row_of(start, left), first_row_of(stop, left)):
        distinct = 0
        for first in rolled(0, _list_row(listed, None, left, row, right), _BATCH):
            batch = _batch_at(listed, first)
            for member in unroll(_BATCH):
                distinct += seen[batch[member]] != row + 1
                seen[batch[member]] = row + 1
        out[row] = distinct


def _mark(bitmap: Bitmap, listed: In, count: int) -> None:
    for first in rolled(0, count, _BATCH):
        bits = _batch_at(listed, first)
        for level in unroll(bitmap.levels):
            words = bitmap.words + bitmap.starts[level]
            for member in unroll(_BATCH):
                words[bits[member] >> _WORD_BITS] |= 1 << (bits[member] & _WORD_MASK)
                bits[member] >>= _WORD_BITS


def _rank_words(bitmap: Bitmap, ranks: Out, word: int, level: int, count: int) -> int:
    """Note how many bits precede each word under this one, and clear the levels above the first."""
    if level == 0:
        ranks[word] = count
        return count + count_ones(bitmap.words[word])
    bits = bitmap.words[bitmap.starts[level] + word]
    bitmap.words[bitmap.starts[level] + word] = 0
    while bits:
        count = _rank_words(bitmap, ranks, (word << _WORD_BITS) + trailing_zeros(bits), level - 1, count)
        bits &= bits - 1
    return count


def _rank_all(bitmap: Bitmap, ranks: Out) -> None:
    count, top = 0, bitmap.levels - 1
    if top > 0:
        for word in rolled(bitmap.starts[top + 1] - bitmap.starts[top]):
            count = _rank_words(bitmap, ranks, word, top, count)
        return
    for first in rolled(0, bitmap.starts[1], _BATCH):
        if VECTOR_BYTES < 64:  # narrower Vecs count bits more slowly than scalars do
            for word in unroll(_BATCH):
                ranks[first + word] = count
                count += count_ones(bitmap.words[first + word])
            continue
        counts = count_ones(vload(bitmap.words, first, _BATCH))
        sums = counts + shift_lanes(counts, 1)
        sums += shift_lanes(sums, 2)
        sums += shift_lanes(sums, 4)
        vstore(ranks, first, sums - counts + count)
        count += lane(sums, _BATCH - 1)


def _unmark(bitmap: Bitmap, listed: In, count: int) -> None:
    if bitmap.levels == 1:
        memset(bitmap.words, 0, bitmap.starts[1])
        return
    for first in rolled(0, count, _BATCH):
        batch = _batch_at(listed, first)
        for member in unroll(_BATCH):
            bitmap.words[batch[member] >> _WORD_BITS] = 0


def _place_by_bits(places: Out, listed: In, count: int, bitmap: Bitmap, ranks: Out) -> None:
    _mark(bitmap, listed, count)
    _rank_all(bitmap, ranks)
    for first in rolled(0, count, _BATCH):
        for term in unroll(_BATCH):
            column = listed[first + term]
            earlier = bitmap.words[column >> _WORD_BITS] & (1 << (column & _WORD_MASK)) - 1
            places[first + term] = ranks[column >> _WORD_BITS] + count_ones(earlier)
    _unmark(bitmap, listed, count)


def _place_by_comparing(places: Out, listed: In, count: int) -> None:
    """For a few distinct columns: the place of each is how many are less."""
    width, kind = 2 * max(lanes(dtypes.float32), _BATCH // 2), dtype_of(listed)
    for first in rolled(0, count, width):
        own = convert(vload(listed, first, width), kind)
        less = like(0, own)
        for term in rolled(count):
            less += convert(own > convert(listed[term], kind), kind)
        vstore(places, first, less)


def _fill_merged(
    start: int, stop: int, results: tuple[Out, Out], offsets: In, left: Rows, right: Rows, bitmap: Bitmap, scratch: Any
) -> None:
    listed, products, places, ranks = scratch
    memset(bitmap.words, 0, bitmap.starts[bitmap.levels])
    for row in rolled(first_row_of(start, left), first_row_of(stop, left)):
        count = _list_row(listed, products, left, row, right)
        if count == 0:
            continue
        values, columns = results[0] + offsets[row], results[1] + offsets[row]
        distinct = offsets[row + 1] - offsets[row]
        memset(values, 0, distinct)
        if count == distinct and count <= _MOST_COMPARED:
            _place_by_comparing(places, listed, count)
        else:
            _place_by_bits(places, listed, count, bitmap, ranks)
        for first in rolled(0, count, _BATCH):
            prefetch(columns, count + first)  # where the next row is likely to go
            prefetch(values, count + first)
            batch = _batch_at(places, first)
            for member in unroll(_BATCH):
                columns[batch[member]] = listed[first + member]
                values[batch[member]] += products[first + member]


def _count_listed(row: int, out: Out, left: Rows, right: Rows) -> None:
    count = 0
    for entry in rolled(left.offsets[row], left.offsets[row + 1]):
        count += right.offsets[left.columns[entry] + 1] - right.offsets[left.columns[entry]]
    out[row] = count


def _fill_listed(item: int, results: tuple[Out, Out], offsets: In, left: Rows, right: Rows, team_bits: int) -> None:
    (values, columns), row, team = results, item >> team_bits, 1 << team_bits
    place = offsets[row]
    for entry in rolled(left.offsets[row], left.offsets[row + 1]):
        first, end = right.offsets[left.columns[entry]], right.offsets[left.columns[entry] + 1]
        for other in rolled(first + (item & team - 1), end, team):
            columns[place + other - first] = right.columns[other]
            values[place + other - first] = left.values[entry] * right.values[other]
        place += end - first


def _cost_of_entry(right: Rows) -> float:
    return 4.0 + 3.0 * right.entries / right.height


def measure_product(
    plan: Plan, out: Buffer, left: tuple[Buffer, ...], right: tuple[Buffer, ...], width: int, most: int | None
) -> None:
    a, b = rows_of(plan, left[0], left[1], None), rows_of(plan, right[0], right[1], None)
    if most is None:
        plan.for_each(_count_listed, a.height, 2.0 + 2.0 * a.entries / a.height, out, a, b)
        return
    scratch = (Scratch(right[1].dtype, most + _SLACK), Scratch(left[1].dtype, width))
    plan.launch(_count_merged, count_shares(a), SHARE * _cost_of_entry(b) / 2, out, a, b, *scratch, width)


def _level_starts(width: int, products_in_row: float) -> list[int]:
    """The top level is read whole for each row, so it is no longer than a few words for each product."""
    starts, words = [0], width
    while len(starts) == 1 or words > 8 + 4 * products_in_row:
        words = -(-words >> _WORD_BITS)
        starts.append(starts[-1] + -(-words // _BATCH) * _BATCH)
    return starts


def fill_product(
    plan: Plan,
    results: tuple[Buffer, Buffer],
    offsets: Buffer,
    left: tuple[Buffer, ...],
    right: tuple[Buffer, ...],
    width: int,
    most: int | None,
    total: int,
) -> None:
    a, b = rows_of(plan, *left), rows_of(plan, *right)
    if most is None:
        team_bits = 0 if plan.device is devices.CPU else bits_of_team(b.entries // b.height)
        plan.for_each(_fill_listed, a.height << team_bits, 2.0 + total / a.height, results, offsets, a, b, team_bits)
        return
    starts = _level_starts(width, total / a.height)
    bitmap = Bitmap(Scratch(dtypes.int64, starts[-1]), starts, Const(len(starts) - 1))  # type: ignore[arg-type]
    listed, products, places = [Scratch(each.dtype, most + _SLACK) for each in (right[1], results[0], right[1])]
    scratch = (listed, products, places, Scratch(right[1].dtype, starts[1]))
    plan.launch(_fill_merged, count_shares(a), SHARE * _cost_of_entry(b), results, offsets, a, b, bitmap, scratch)
