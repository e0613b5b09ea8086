"""The stored forms of a matrix of weights, with a row for each output feature.

Each has integer `codes`, and `values` in which the matrix is linear. Its `decode` gives a run of a row on any device.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen.cuda.vocabulary import load_wide
from jittensor.codegen.vocabulary import (
    In,
    Vec,
    compute_dtype,
    convert,
    dtype_of,
    fma,
    gather,
    iota,
    like,
    on_gpu,
    shuffle,
    splat,
    vload,
    where,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.alignment import is_aligned

INT8, INT4, PAIRS = "int8", "int4", "2:4"
# The weights in one word of int4 codes, and the rows whose words lie side by side.
RUN, STRIP = 8, 64
GROUP_SIZES = (32, 64, 128, 256)
# The columns that one int16 of 2:4 codes describes: two bits for each of the half that are kept.
PAIRS_RUN = 16


class Weight(NamedTuple):
    """As kernels see it. Only int8 codes may have other strides than the contiguous ones."""

    values: In
    codes: In
    rows: int
    depth: int
    code_row: int
    code_step: int
    group_shift: int


def read_run(pointer: In, step: int, count: int, width: int) -> Vec:
    """Up to `count` elements `step` apart, then zeros."""
    if on_gpu() and width == RUN and dtype_of(pointer) is dtypes.float32:
        low, high = read_run(pointer, step, count, 4), read_run(pointer + 4 * step, step, count - 4, 4)
        return shuffle(low, high, (0, 1, 2, 3, 4, 5, 6, 7))
    if not on_gpu():
        if (step == 1) & (count >= width):
            return vload(pointer, 0, width)
    elif dtype_of(pointer) is not dtypes.float64 and (step == 1) & (count >= width) & is_aligned(pointer, width):
        return load_wide(pointer, 0, width)
    return gather(pointer, iota(width) * step, iota(width) < count)


def decode_int8(weight: Weight, row: int, k: int) -> Vec:
    first = weight.codes + (row * weight.code_row + k * weight.code_step)
    return like(read_run(first, weight.code_step, weight.depth - k, RUN), weight.values) * weight.values[row]


def strip_width(rows: int, row: int) -> int:
    return min(STRIP, rows - (row & -STRIP))


def word_index(rows: int, words: int, row: int, word: int) -> int:
    """Where a word of a row lies among the int4 codes."""
    return (row & -STRIP) * words + word * strip_width(rows, row) + (row & STRIP - 1)


def decode_int4(weight: Weight, row: int, k: int) -> Vec:
    word = convert(weight.codes[word_index(weight.rows, weight.code_row, row, k >> 3)], dtypes.int32)
    codes = splat(word, RUN) >> 4 * iota(RUN, dtypes.int32) & 15
    group = weight.values + 2 * ((k >> weight.group_shift) * weight.rows + row)
    return fma(like(codes - 8, group), group[0], group[1])


def decode_pairs(weight: Weight, row: int, k: int) -> Vec:
    """Any two bits are a place within the group. If both values claim one place, they add up there."""
    kept = read_run(weight.values + (row * weight.depth + k >> 1), 1, weight.depth - k >> 1, 4)
    fields = convert(weight.codes[row * weight.code_row + (k >> 4)] >> (k & 8), dtypes.int32)
    columns = iota(RUN, dtypes.int32)
    places, zero = splat(fields, RUN) >> (columns & 4), convert(0, compute_dtype(weight.values))
    first = where(places & 3 == columns & 3, shuffle(kept, kept, (0, 0, 0, 0, 2, 2, 2, 2)), zero)
    second = where(places >> 2 & 3 == columns & 3, shuffle(kept, kept, (1, 1, 1, 1, 3, 3, 3, 3)), zero)
    return first + second


class Format(NamedTuple):
    code_dtype: dtypes.dtype
    # Of the values and the codes, given the rows, the depth and the size of a group.
    shapes: Callable[[int, int, int], tuple[Shape, Shape]]
    decode: Callable[..., Any]


FORMATS = {
    INT8: Format(dtypes.int8, lambda n, k, _: ((n,), (n, k)), decode_int8),
    INT4: Format(dtypes.int32, lambda n, k, group: ((-(-k // group), n, 2), (n, -(-k // RUN))), decode_int4),
    PAIRS: Format(dtypes.int16, lambda n, k, _: ((n, k // 2), (n, -(-k // PAIRS_RUN))), decode_pairs),
}


def weight_of(plan: Plan, values: Buffer, codes: Buffer, format: str, size: Shape, group_size: int) -> Weight:
    codes = codes if format == INT8 else plan.contiguous(codes)
    steps = codes.strides if format == INT8 else (codes.shape[1], 1)
    operands: tuple[Any, Any] = plan.contiguous(values), codes
    return Weight(*operands, size[0], size[1], steps[0], steps[1], group_size.bit_length() - 1)
