"""One kernel sorts and selects. It turns a row into integer keys and finds their stable order.

Few keys are ranked by comparing all pairs, with vectors; more go through a radix sort. To select k elements of a long
row, it holds a few times k candidates, and lets in only what beats the k-th best of its last sort.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.target import VECTOR_BYTES
from jittensor.codegen.vocabulary import (
    convert,
    divide_unsigned,
    dtype_of,
    first_lanes,
    iota,
    lane,
    leading_zeros,
    mask_bits,
    memset,
    rolled,
    shift_lanes,
    shift_right_logical,
    splat,
    trailing_zeros,
    vload,
    vload_first,
    vstore,
    where,
    width_of,
)
from jittensor.core.dtypes import dtype, int32, int64
from jittensor.kernels.pointwise.layout import plane_offset
from jittensor.kernels.sort.portable import key_type, sort_key

WIDTH = VECTOR_BYTES // 4
_MOST_RANKED = 8 * WIDTH
WIDEST_DIGIT = 11
_LOW_HALF = (1 << 32) - 1


class Rows(NamedTuple):
    pointer: Any
    step: int
    strides: Any


class Workspace(NamedTuple):
    """Room for the candidates in whole vectors, and a vector more."""

    keys: Any
    positions: Any
    # Which candidate comes first, second, ...
    order: Any
    # A radix sort moves words between these two: 32 bits of a key above the number of its candidate.
    words: Any
    spare_words: Any
    counts: Any
    gathered_row: Any

    @staticmethod
    def of(element: dtype, candidates: int, gathered: int) -> Workspace:
        size = -(-candidates // WIDTH) * WIDTH + WIDTH
        return Workspace(
            keys=Scratch(key_type(element), size),
            positions=Scratch(int32, size),
            order=Scratch(int32, size),
            words=Scratch(int64, size),
            spare_words=Scratch(int64, size),
            counts=Scratch(int32, 1 << WIDEST_DIGIT if size > _MOST_RANKED else WIDTH),
            gathered_row=Scratch(element, gathered),
        )


def load_keys(keys: Any, index: int) -> Any:
    return convert(vload(keys, index, WIDTH), dtype_of(keys))


def rank_keys(work: Any, count: int) -> None:
    keys = work.keys
    for first in rolled(0, count, WIDTH):
        own, ranks = load_keys(keys, first), splat(convert(0, int32), WIDTH)
        end = min(count, first + WIDTH)
        for other in rolled(first):
            ranks = where(convert(keys[other], dtype_of(keys)) <= own, ranks + 1, ranks)
        for other in rolled(first, end):
            key, is_later = convert(keys[other], dtype_of(keys)), iota(WIDTH, int32) > convert(other - first, int32)
            ranks = where((key < own) | ((key == own) & is_later), ranks + 1, ranks)
        for other in rolled(end, count):
            ranks = where(convert(keys[other], dtype_of(keys)) < own, ranks + 1, ranks)
        vstore(work.counts, 0, ranks)
        for candidate in rolled(first, end):
            work.order[work.counts[candidate - first]] = candidate


def _running_sums(x: Any, distance: int) -> Any:
    if distance == width_of(x):
        return x
    return _running_sums(x + shift_lanes(x, distance, 0), 2 * distance)


def distribute(target: Any, source: Any, count: int, counts: Any, shift: int, bits: int) -> None:
    """A stable sort of words by one digit."""
    shift, digits = shift & 63, max(WIDTH, 1 << bits)
    mask = (1 << bits) - 1
    memset(counts, 0, digits)
    for index in rolled(count):
        counts[shift_right_logical(source[index], shift) & mask] += 1
    before = convert(0, int32)
    for digit in rolled(0, digits, WIDTH):
        sizes = load_keys(counts, digit)
        ends = _running_sums(sizes, 1) + before
        vstore(counts, digit, ends - sizes)
        before = lane(ends, WIDTH - 1)
    for index in rolled(count):
        word = source[index]
        digit = shift_right_logical(word, shift) & mask
        place = counts[digit]
        counts[digit] = place + 1
        target[place] = word


def radix_sort(work: Any, count: int) -> None:
    keys, words, spare = work.keys, work.words, work.spare_words
    least, differences = keys[0], 0
    for index in range(count):
        least = min(least, keys[index])
    for index in range(count):
        differences |= keys[index] - least
        work.order[index] = index
    # Only the bits in which the keys differ are sorted, 32 at a time from the lowest.
    low, high = trailing_zeros(differences), 64 - leading_zeros(differences)
    widest = min(WIDEST_DIGIT, max(8, 62 - leading_zeros(count)))
    while low < high:
        for index in range(count):
            candidate = index if dtype_of(keys) is int32 else work.order[index]
            words[index] = (shift_right_logical(keys[candidate] - least, low & 63) << 32) | candidate
        shift, top = 32, 32 + min(32, high - low)
        for passes_left in rolled(divide_unsigned(top - shift + widest - 1, widest), 0, -1):
            bits = divide_unsigned(top - shift + passes_left - 1, passes_left)
            distribute(spare, words, count, work.counts, shift, bits)
            words, spare, shift = spare, words, shift + bits
        for index in range(count):
            work.order[index] = words[index] & _LOW_HALF
        low += 32


def keys_at(row: Any, position: int, length: int, flip: int, keys: Any) -> Any:
    return sort_key(vload_first(row, position, length - position, 0, WIDTH), row, keys) ^ convert(flip, dtype_of(keys))


def adjacent(row: Any, step: int, length: int, work: Any) -> Any:
    """The row, or a copy of it if its elements are apart."""
    if step != 1:
        for position in rolled(length):
            work.gathered_row[position] = row[position * step]
    return where(step != 1, work.gathered_row, row)


def _keep_best(work: Any, k: int) -> None:
    for place in rolled(k):
        candidate = work.order[place]
        work.words[place], work.spare_words[place] = work.keys[candidate], work.positions[candidate]
    for place in rolled(k):
        work.keys[place], work.positions[place] = work.words[place], work.spare_words[place]


def _admit(work: Any, row: Any, position: int, length: int, flip: int, k: int, room: int) -> tuple[int, int]:
    """Add candidates after the k best until there is no room. Gives the next position, and how many are held."""
    held, bar = k, convert(work.keys[k - 1], dtype_of(work.keys))
    while (position < length) & (held < room):
        keys = keys_at(row, position, length, flip, work.keys)
        winners = mask_bits((keys < bar) & first_lanes(length - position, WIDTH))
        while winners:
            winner = trailing_zeros(winners)
            work.keys[held], work.positions[held] = lane(keys, winner), position + winner
            held, winners = held + 1, winners & (winners - 1)
        position += WIDTH
    return position, held


def sort_rows(
    start: int,
    stop: int,
    length: int,
    k: int,
    room: int,
    flip: int,
    rank: int,
    sizes: Any,
    x: Any,
    values: Any,
    indices: Any,
    work: Any,
) -> None:
    """The first `k` elements of each sorted row. `flip` is all ones for a descending order, else zero."""
    for item in rolled(start, stop):
        row = adjacent(x.pointer + plane_offset(item, rank, sizes, x.strides), x.step, length, work)
        for first in rolled(0, room, WIDTH):
            vstore(work.keys, first, keys_at(row, first, length, flip, work.keys))
            vstore(work.positions, first, iota(WIDTH, int32) + convert(first, int32))
        position = held = room
        while True:
            if held <= _MOST_RANKED:
                rank_keys(work, held)
            else:
                radix_sort(work, held)
            if position >= length:
                break
            _keep_best(work, k)
            position, held = _admit(work, row, position, length, flip, k, room)
        sorted_values = values.pointer + plane_offset(item, rank, sizes, values.strides)
        sorted_indices = indices + plane_offset(item, rank, sizes, values.strides)
        for place in rolled(k):
            position = work.order[place] if room == length else work.positions[work.order[place]]
            sorted_values[place * values.step] = row[position]
            sorted_indices[place * values.step] = position
