"""Products of many rows, which are bound by arithmetic."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import (
    Out,
    divide_unsigned,
    fma,
    lanes,
    like,
    local,
    prefetch,
    rolled,
    splat,
    unroll,
    vload,
    vstore,
)
from jittensor.core.dtypes import int32
from jittensor.kernels.cuts import Axis
from jittensor.kernels.matmul.tile import clear, panel_width
from jittensor.kernels.weights.cpu_rows import Rows, centred_code, load_as, scales_and_zeros
from jittensor.kernels.weights.formats import PAIRS_RUN, RUN, Weight, strip_width, word_index

# The inputs that 2:4 weights pick from stay in the first-level cache, and a tile has this many Vecs of sums.
PAIRS_DEPTH, PAIRS_TILE = 64, 8


def unpack_int8(panel: Out, weight: Weight, k: int, length: int, left: int, span: int, pack: Any) -> None:
    width, pitch = lanes(panel), panel_width(panel)
    first = weight.codes + (left * weight.code_row + k * weight.code_step)
    pack(length, span, panel, pitch, first, weight.code_step, weight.code_row)
    for column in rolled(0, span, width):
        scales = load_as(panel, weight.values, left + column, span - column, width)
        for at in rolled(column, length * pitch, pitch):
            vstore(panel, at, vload(panel, at) * scales)


def unpack_int4(panel: Out, weight: Weight, k: int, length: int, left: int, span: int, pack: None) -> None:
    """It fills the panel up to a whole word."""
    width, pitch, step = lanes(panel), panel_width(panel), strip_width(weight.rows, left)
    for top in rolled(0, length, RUN):
        codes = weight.codes + word_index(weight.rows, weight.code_row, left, k + top >> 3)
        for column in rolled(0, span, width):
            prefetch(codes, 8 * step + column)
            scales, zeros = scales_and_zeros(weight, k + top, left + column, panel)
            words = load_as(int32, codes, column, span - column, width)
            for place in unroll(RUN):
                vstore(panel, (top + place) * pitch + column, fma(centred_code(words, place, panel), scales, zeros))


def multiply_panels(
    start: int,
    stop: int,
    rows: Rows,
    weight: Weight,
    bands: Axis,
    columns: Axis,
    depth_block: int,
    panel: Out,
    unpack: Any,
    multiply: Any,
    pack: Any,
) -> None:
    """An item is a block of the result. The weight is unpacked a panel at a time, for the tile of dense products."""
    pitch, one = panel_width(panel), like(1, panel)
    for item in rolled(start, stop):
        band = divide_unsigned(item, columns.blocks)
        top, first = band * bands.block, (item - band * columns.blocks) * columns.block
        height, end = min(bands.block, bands.size - top), min(first + columns.block, columns.size)
        for k in rolled(0, weight.depth, depth_block):
            length, x = min(depth_block, weight.depth - k), (rows.x + (top * rows.pitch + k), rows.pitch, 1)
            for left in rolled(first, end, pitch):
                span, out = min(pitch, end - left), rows.out + (top * weight.rows + left)
                unpack(panel, weight, k, length, left, span, pack)
                earlier = (one, out, weight.rows) if k else (like(rows.has_bias, panel), rows.bias + left, 0)
                multiply(height, span, length, out, weight.rows, x, panel, pitch, one, earlier)


def _add_groups(tile: Out, vectors: int, lines: Any, values: Any, fields: int, groups: int) -> None:
    """Each kept weight multiplies the line of the panel that its code picks. They take turns at the tile's sums."""
    width = lanes(lines)
    for member in unroll(2 * groups):
        factor = splat(like(values[member], lines), width)
        picked = lines + ((fields >> 2 * member & 3) + 4 * (member >> 1)) * (vectors * width)
        for j in unroll(vectors):
            at = (member * vectors + j) % PAIRS_TILE
            tile[at] = fma(factor, vload(picked, j * width), tile[at])


def multiply_pairs(
    start: int, stop: int, rows: Rows, weight: Weight, block: Axis, vectors: int, pitch: int, panel: Out, pack: Any
) -> None:
    """The transposed result, whose rows are `pitch` apart. Lanes are rows of the input, so zeros cost nothing."""
    width, line = lanes(panel), vectors * lanes(panel)
    tile, panels = local(splat(like(0, panel)), PAIRS_TILE), divide_unsigned(pitch, line)
    for at in rolled(0, PAIRS_DEPTH * line, width):
        vstore(panel, at, splat(like(0, panel)))
    for item in rolled(start, stop):
        index = divide_unsigned(item, panels)
        first, left = index * block.block, (item - index * panels) * line
        end, span = min(first + block.block, block.size), min(line, rows.height - left)
        for k in rolled(0, weight.depth, PAIRS_DEPTH):
            length = min(PAIRS_DEPTH, weight.depth - k)
            whole = length & -PAIRS_RUN
            pack(length, span, panel, line, rows.x + (left * rows.pitch + k), 1, rows.pitch)
            for row in rolled(first, end):
                values, out = weight.values + (row * weight.depth + k >> 1), rows.out + (row * pitch + left)
                codes = weight.codes + (row * weight.code_row + (k >> 4))
                prefetch(values, PAIRS_DEPTH // 2, 2)
                prefetch(values, 3 * PAIRS_DEPTH // 4, 2)
                prefetch(values, weight.depth)
                prefetch(values, weight.depth + PAIRS_DEPTH // 4)
                prefetch(codes, 2 * weight.code_row + 4)
                clear(tile, PAIRS_TILE, panel)
                for top in rolled(0, whole, PAIRS_RUN):
                    _add_groups(tile, vectors, panel + top * line, values + (top >> 1), codes[top >> 4], 4)
                for top in rolled(whole, length, 4):
                    _add_groups(
                        tile, vectors, panel + top * line, values + (top >> 1), codes[top >> 4] >> top - whole, 1
                    )
                for at in unroll(vectors, PAIRS_TILE):
                    tile[at % vectors] += tile[at]
                bias = splat(rows.bias[row] if rows.has_bias else like(0, panel), width)
                for j in unroll(vectors):
                    vstore(out, j * width, tile[j] + (vload(out, j * width) if k else bias))
