"""Products of a few rows, which are bound by memory: each weight is unpacked in a register, and used at once."""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import (
    In,
    Out,
    Vec,
    bitcast,
    convert,
    even_lanes,
    fma,
    iota,
    isfinite,
    lanes,
    like,
    local,
    odd_lanes,
    prefetch,
    reinterpret,
    rolled,
    shuffle,
    splat,
    unroll,
    vall,
    vload,
    vload_first,
    vsum,
    where,
    with_lane,
)
from jittensor.core.dtypes import float32, int32
from jittensor.kernels.matmul.tile import clear, load_part, store_part
from jittensor.kernels.weights.formats import PAIRS_RUN, RUN, STRIP, Weight, decode_int4, strip_width, word_index

# The rows of the weight in a tile of dot products, and the Vecs of them in a tile of int4.
DOT_COLUMNS = STRIP_VECTORS = 4
# A long sum is made of runs of this length, which keeps its error down.
_SUM_RUN = 2048
_WORDS_AHEAD = 8 * STRIP


class Rows(NamedTuple):
    """A contiguous input of the compute type, and where its product goes. `bias` is read only if `has_bias`."""

    out: Any
    x: Any
    bias: Any
    has_bias: int
    height: int
    pitch: int


def load_as(example: Any, pointer: In, index: int, count: int, width: int) -> Vec:
    """Up to `count` lanes, converted to a dtype or a pointer's."""
    if count >= width:
        return convert(vload(pointer, index, width), example)
    return convert(vload_first(pointer, index, count, 0, width), example)


def int8_step(partial: Out, rows: int, x: Any, weight: Weight, column: int, last: int, k: int, count: int) -> None:
    """`x` is (pointer, stride, last row). Lines past the last repeat it."""
    pointer, pitch, last_row = x
    codes = weight.codes + column * weight.code_row
    # The next tile's rows follow these in memory.
    prefetch(codes, DOT_COLUMNS * (weight.code_row + k))
    for j in unroll(DOT_COLUMNS):
        line = load_as(pointer, codes, min(j, last) * weight.code_row + k, count, lanes(pointer))
        for i in unroll(rows):
            at = i * DOT_COLUMNS + j
            partial[at] = fma(load_part(pointer, min(i, last_row) * pitch + k, count), line, partial[at])


def _first_of_two(lane: int, width: int) -> int:
    return lane & ~1


def _second_of_two(lane: int, width: int) -> int:
    return lane | 1


def pairs_step(partial: Out, rows: int, x: Any, weight: Weight, column: int, last: int, k: int, count: int) -> None:
    """Each kept weight picks its input from the four of its group, so a code can never lead elsewhere."""
    pointer, width, kept = x[0], lanes(x[0]), weight.depth >> 1
    low, high = load_part(pointer, k, count), load_part(pointer, k + width, count - width)
    even, odd = even_lanes(low, high), odd_lanes(low, high)
    x0, x2 = shuffle(even, even, _first_of_two), shuffle(even, even, _second_of_two)
    x1, x3 = shuffle(odd, odd, _first_of_two), shuffle(odd, odd, _second_of_two)
    low_bits = splat(convert(1, int32), width) << 2 * iota(width, int32)
    prefetch(weight.codes, (column + DOT_COLUMNS) * weight.code_row + (k >> 2))
    for j in unroll(DOT_COLUMNS):
        prefetch(weight.values, (column + DOT_COLUMNS) * kept + 2 * k + j * width)
        row = column + min(j, last)
        codes = weight.codes + (row * weight.code_row + (k >> 4))
        if width < PAIRS_RUN:
            fields = codes[0] >> (k & PAIRS_RUN - 1)
        else:
            fields = reinterpret(codes, int32)[0] if count > PAIRS_RUN else codes[0]
        bits = splat(convert(fields, int32), width)
        is_odd, is_late = bits & low_bits != 0, bits & low_bits << 1 != 0
        picked = where(is_late, where(is_odd, x3, x2), where(is_odd, x1, x0))
        partial[j] = fma(picked, load_as(pointer, weight.values, row * kept + (k >> 1), count >> 1, width), partial[j])


def dot_products(
    start: int, stop: int, rows: Rows, weight: Weight, step: Any, vectors: int, tile_rows: int, is_scaled: bool
) -> None:
    """An item is a few columns of the result. `step` adds the products of so many Vecs of the input."""
    count, length = tile_rows * DOT_COLUMNS, vectors * lanes(rows.x)
    partial, sums = local(splat(like(0, rows.x)), count), local(like(0, rows.x), count)
    for left in rolled(start * DOT_COLUMNS, stop * DOT_COLUMNS, DOT_COLUMNS):
        span = min(DOT_COLUMNS, weight.rows - left)
        for top in rolled(0, rows.height, tile_rows):
            height = min(tile_rows, rows.height - top)
            x = (rows.x + top * rows.pitch, rows.pitch, height - 1)
            for at in unroll(count):
                sums[at] = 0
            for first in rolled(0, weight.depth, _SUM_RUN):
                end = min(first + _SUM_RUN, weight.depth)
                clear(partial, count, rows.x)
                for k in rolled(first, end & -length, length):
                    step(partial, tile_rows, x, weight, left, span - 1, k, length)
                if end & length - 1:
                    step(partial, tile_rows, x, weight, left, span - 1, end & -length, end & length - 1)
                for at in unroll(count):
                    sums[at] += vsum(partial[at])
            for i in rolled(height):
                for j in rolled(span):
                    total = sums[i * DOT_COLUMNS + j]
                    if is_scaled:
                        total *= weight.values[left + j]
                    if rows.has_bias:
                        total += rows.bias[left + j]
                    rows.out[(top + i) * weight.rows + left + j] = total


def centred_code(words: Vec, place: int, example: Any) -> Vec:
    """The code at a place of each word, less 8. It is masked into the units of a float's mantissa."""
    shift = 4 * (place & 3)
    bits = (words >> 4 * (place & 4) & convert(15 << shift, int32)) | convert(150 - shift << 23, int32)
    return convert(bitcast(bits, float32) - like((1 << 23 - shift) + 8, float32), example)


def scales_and_zeros(weight: Weight, k: int, column: int, example: Any) -> tuple[Vec, Vec]:
    """For a Vec of the weight's rows."""
    group = weight.values + 2 * ((k >> weight.group_shift) * weight.rows + column)
    width, count = lanes(example), 2 * (weight.rows - column)
    low, high = load_as(example, group, 0, count, width), load_as(example, group, width, count - width, width)
    prefetch(group, 2 * weight.rows)
    prefetch(group, 2 * weight.rows + width)
    return even_lanes(low, high), odd_lanes(low, high)


def _sum_of(x: In, count: int) -> Any:
    total = splat(like(0, x))
    for k in rolled(0, count, lanes(x)):
        total += load_part(x, k, count - k)
    return vsum(total)


def _term_by_term(x: In, weight: Weight, column: int) -> Any:
    total = splat(like(0, x), RUN)
    for k in rolled(0, weight.depth, RUN):
        total = fma(vload(x, k, RUN), decode_int4(weight, column, k), total)
    return vsum(total)


def _int4_row(out: Any, x: In, rows: Rows, weight: Weight, left: int) -> None:
    """A group gives `scale * sum(x * (code - 8)) + zero * sum(x)`, which spares each weight a multiply-add."""
    width, zero, span = lanes(x), splat(like(0, x)), weight.rows - left
    totals, partial = local(zero, STRIP_VECTORS), local(zero, STRIP_VECTORS)
    words = local(convert(zero, int32), STRIP_VECTORS)
    codes, group_size = weight.codes + word_index(weight.rows, weight.code_row, left, 0), 1 << weight.group_shift
    clear(totals, STRIP_VECTORS, x)
    for first in rolled(0, weight.depth, group_size):
        end = min(first + group_size, weight.depth)
        inputs = _sum_of(x + first, end - first)
        clear(partial, STRIP_VECTORS, x)
        for k in rolled(first, end, RUN):
            for j in unroll(STRIP_VECTORS):
                prefetch(codes, _WORDS_AHEAD + j * width)
                words[j] = load_as(int32, codes, j * width, span - j * width, width)
            for place in unroll(RUN):
                factor = splat(x[k + place], width)
                for j in unroll(STRIP_VECTORS):
                    partial[j] = fma(factor, centred_code(words[j], place, x), partial[j])
            codes += strip_width(weight.rows, left)
        for j in unroll(STRIP_VECTORS):
            scales, zeros = scales_and_zeros(weight, first, left + j * width, x)
            totals[j] += fma(partial[j], scales, inputs * zeros)
    for j in rolled(STRIP_VECTORS):
        column, total = left + j * width, totals[j]
        if not vall(isfinite(total)):  # the two sums may be opposite infinities where the product is infinite
            for place in rolled(min(width, weight.rows - column)):
                total = with_lane(total, place, _term_by_term(x, weight, column + place))
        if rows.has_bias:
            total += load_part(rows.bias, column, weight.rows - column)
        store_part(out, column, total, weight.rows - column)


def int4_products(start: int, stop: int, rows: Rows, weight: Weight) -> None:
    """An item is a strip. The input's rows have zeros up to a whole word."""
    for left in rolled(start * STRIP, min(stop * STRIP, weight.rows), STRIP_VECTORS * lanes(rows.x)):
        for row in rolled(rows.height):
            _int4_row(rows.out + row * weight.rows, rows.x + row * rows.pitch, rows, weight, left)
