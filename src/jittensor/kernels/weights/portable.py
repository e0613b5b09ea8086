"""Compressing and expanding weights."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import (
    In,
    Out,
    divide_unsigned,
    report,
    rolled,
    trailing_zeros,
    unroll,
    vstore,
    vstore_first,
    where,
)
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.weights.formats import FORMATS, PAIRS_RUN, RUN, Weight, weight_of, word_index


def _expand_run(index: int, out: Out, weight: Weight, first_row: int, runs: int, decode: Any) -> None:
    row = divide_unsigned(index, runs)
    k = (index - row * runs) * RUN
    run = decode(weight, first_row + row, k)
    if k + RUN <= weight.depth:
        vstore(out, row * weight.depth + k, run)
    else:
        vstore_first(out, row * weight.depth + k, run, weight.depth - k)


def expand_rows(plan: Plan, out: Buffer, weight: Weight, format: str, first_row: int) -> None:
    runs = -(-weight.depth // RUN)
    plan.for_each(_expand_run, out.shape[0] * runs, 4, out, weight, first_row, runs, FORMATS[format].decode)


def expand_weight(
    plan: Plan, out: Buffer, values: Buffer, codes: Buffer, format: str, size: Shape, group_size: int
) -> None:
    expand_rows(plan, out, weight_of(plan, values, codes, format, size, group_size), format, 0)


def _pack_word(index: int, out: Out, rows: int, words: int, source: In, height: int, span: int, halves: int) -> None:
    """If `halves` is 1, an element of the source holds two codes, with the first in its high bits."""
    row = divide_unsigned(index, words)
    word, packed = index - row * words, 0
    for place in unroll(RUN):
        column = word * RUN + place >> halves
        if (row < height) & (column < span):
            packed |= (source[row * span + column] >> 4 * (halves & ~place) & 15) << 4 * place
    out[word_index(rows, words, row, word)] = packed


def pack_int4(plan: Plan, out: Buffer, self: Buffer, rows: int, depth: int, has_two_in_each: bool) -> None:
    plan.for_each(_pack_word, out.numel, 8, out, *out.shape, plan.contiguous(self), *self.shape, int(has_two_in_each))


def _compress_run(index: int, values: Out, codes: Out, dense: In, depth: int, runs: int, status: Any) -> None:
    row = divide_unsigned(index, runs)
    k, fields = (index - row * runs) * PAIRS_RUN, 0
    for offset in rolled(0, min(PAIRS_RUN, depth - k), 4):
        at, kept = row * depth + k + offset, 0
        for place in unroll(4):
            kept |= where(dense[at + place] != 0, 1 << place, 0)
        # The first zeros make up the number.
        for _ in unroll(2):
            kept = kept if kept & kept - 1 else kept | kept + 1
        rest = kept & kept - 1
        if rest & rest - 1:
            report(status, at)
        first, second = trailing_zeros(kept), trailing_zeros(rest)
        values[at >> 1], values[(at >> 1) + 1] = dense[at + first], dense[at + second]
        fields |= (first | second << 2) << offset
    codes[index] = fields


def to_pairs(plan: Plan, out: tuple[Buffer, Buffer], dense: Buffer) -> None:
    depth, codes = dense.shape[1], out[1]

    def not_pairs(at: int) -> Exception:
        row, column = divmod(at, depth)
        return RuntimeError(f"the matrix is not 2:4: row {row} has over two nonzeros in columns {column}-{column + 3}")

    source = plan.contiguous(dense)
    plan.for_each(_compress_run, codes.numel, 20, *out, source, depth, codes.shape[1], plan.failure(not_pairs))
