"""Finds the element of a given rank in a row, without sorting it.

Each round counts the candidates by the top digit of their distance from the least, and keeps those whose digit holds
the rank. They stay in order, so ties fall as in a stable sort, and no input takes more rounds than a key has digits.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.vocabulary import (
    In,
    Out,
    convert,
    divide_unsigned,
    dtype_of,
    first_lanes,
    iota,
    leading_zeros,
    mask_bits,
    memset,
    rolled,
    shift_right_logical,
    trailing_zeros,
    vstore,
)
from jittensor.core.dtypes import int32, int64
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.sort.cpu_rows import WIDEST_DIGIT, WIDTH, keys_at, load_keys, rank_keys
from jittensor.kernels.sort.portable import key_type

# So few candidates are ranked by comparing all pairs.
FEW = 4 * WIDTH


class Candidates(NamedTuple):
    keys: Any
    positions: Any
    order: Any
    counts: Any


def _bounds(keys: Any, held: int) -> tuple[int, int]:
    least = greatest = convert(keys[0], dtype_of(keys))
    for index in range(held):
        key = convert(keys[index], dtype_of(keys))
        least, greatest = min(least, key), max(greatest, key)
    return convert(least, int64), convert(greatest, int64)


def _digit_of_rank(work: Any, held: int, rank: int, least: int, shift: int, bits: int) -> tuple[int, int]:
    """The digit, and the rank among the candidates that have it."""
    memset(work.counts, 0, 1 << bits)
    for index in rolled(held):
        work.counts[shift_right_logical(work.keys[index] - least, shift & 63)] += 1
    digit = 0
    while rank >= work.counts[digit]:
        rank, digit = rank - work.counts[digit], digit + 1
    return digit, rank


def _keep_digit(work: Any, held: int, least: Any, shift: Any, digit: Any) -> int:
    kept = 0
    for first in rolled(0, held, WIDTH):
        digits = shift_right_logical(load_keys(work.keys, first) - least, shift)
        winners = mask_bits((digits == digit) & first_lanes(held - first, WIDTH))
        while winners:
            winner = first + trailing_zeros(winners)
            work.keys[kept], work.positions[kept] = work.keys[winner], work.positions[winner]
            kept, winners = kept + 1, winners & (winners - 1)
    return kept


def _position_of_rank(work: Any, held: int, rank: int) -> int:
    of = dtype_of(work.keys)
    while held > FEW:
        least, greatest = _bounds(work.keys, held)
        if least == greatest:
            return work.positions[rank]
        bits = min(WIDEST_DIGIT, 62 - leading_zeros(held))
        shift = max(0, 64 - leading_zeros(greatest - least) - bits)
        digit, rank = _digit_of_rank(work, held, rank, least, shift, bits)
        held = _keep_digit(work, held, convert(least, of), convert(shift, of), convert(digit, of))
    rank_keys(work, held)
    return work.positions[work.order[rank]]


def select_in_rows(start: int, stop: int, out: Out, x: In, ranks: In, length: int, per_row: int, work: Any) -> None:
    for item in rolled(start, stop):
        row = x + (item if per_row == 1 else divide_unsigned(item, per_row)) * length
        for first in rolled(0, length, WIDTH):
            vstore(work.keys, first, keys_at(row, first, length, 0, work.keys))
            vstore(work.positions, first, iota(WIDTH, int32) + convert(first, int32))
        out[item] = _position_of_rank(work, length, max(0, min(ranks[item], length - 1)))


def launch_selection(plan: Plan, out: Buffer, rows: Buffer, ranks: Buffer) -> None:
    length = rows.shape[-1]
    work = Candidates(
        keys=Scratch(key_type(rows.dtype), length + WIDTH),
        positions=Scratch(int32, length + WIDTH),
        order=Scratch(int32, FEW),
        counts=Scratch(int32, 1 << WIDEST_DIGIT),
    )
    operands = (out, plan.contiguous(rows), plan.contiguous(ranks, int64))
    plan.launch(select_in_rows, out.numel, 10 + 2 * length, *operands, length, out.shape[-1], work)
