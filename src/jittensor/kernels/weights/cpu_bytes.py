"""Exact products of matrices of bytes, four terms to a lane.

`dot_bytes` takes one unsigned operand. If both are signed, 128 is added to the right one as it is packed, and each
sum starts from -128 times the sum of its row of the left one.
"""

from __future__ import annotations

from typing import Any

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.target import has
from jittensor.codegen.vocabulary import (
    In,
    Out,
    convert,
    divide_unsigned,
    dot_bytes,
    lanes,
    local,
    prefetch,
    reinterpret,
    rolled,
    splat,
    unroll,
    vload,
    vstore,
    vstore_first,
    vsum,
)
from jittensor.core.dtypes import float32, int8, int32, uint8
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.cuts import Axis
from jittensor.kernels.matmul.matrices import with_adjacent_columns
from jittensor.kernels.matmul.tile import TILE_ROWS, TILE_VECTORS, VECTOR_NANOSECONDS, pack_routine, panel_width
from jittensor.kernels.weights.cpu import blocks_of, padded
from jittensor.kernels.weights.cpu_rows import DOT_COLUMNS, load_as

_WIDTH, _PITCH = lanes(float32), panel_width(float32)
# Without an instruction for it, `dot_bytes` needs registers of its own.
_ROWS = TILE_ROWS if has("avx512vnni") or has("avxvnni") else TILE_ROWS // 2
_DEPTH_WORDS, _MOST_DOT_ROWS = 512, 3
_SIGN_BITS = -0x7F7F7F80


def _pack_bytes(panel: Any, words: int, span: int, b: In, b_row: int, b_column: int, depth: int, pack: Any) -> None:
    """A word of the panel holds four rows of a column. Rows past the last repeat it, and meet zeros."""
    if b_column != 1:
        pack(words, span, panel, _PITCH, b, 1, b_column >> 2)
        return
    for word in rolled(words):
        for column in rolled(0, span, _WIDTH):
            packed = splat(convert(0, int32), _WIDTH)
            for place in unroll(4):
                line = reinterpret(b, uint8) + min(4 * word + place, depth - 1) * b_row
                prefetch(line, column + _PITCH, 2)
                packed |= load_as(int32, line, column, span - column, _WIDTH) << 8 * place
            vstore(panel, word * _PITCH + column, packed)


def _multiply_tile(tile: Out, rows: int, a: In, a_row: int, panel: In, words: int, is_signed: bool) -> None:
    line = local(splat(convert(0, int32), _WIDTH), TILE_VECTORS)
    for word in rolled(words):
        for j in unroll(TILE_VECTORS):
            line[j] = convert(vload(panel, word * _PITCH + j * _WIDTH, _WIDTH), int32)
        for i in unroll(rows):
            factor = splat(convert(a[i * a_row + word], int32), _WIDTH)
            for j in unroll(TILE_VECTORS):
                at = i * TILE_VECTORS + j
                tile[at] = dot_bytes(tile[at], line[j], factor) if is_signed else dot_bytes(tile[at], factor, line[j])


def _add_tile(rows: int, result: Any, left: Any, panel: In, words: int, is_first: bool, is_signed: bool) -> None:
    (out, out_row, span), (a, a_row, row_sums) = result, left
    tile = local(splat(convert(0, int32), _WIDTH), rows * TILE_VECTORS)
    for i in unroll(rows):
        start = -128 * row_sums[i] if is_signed and is_first else 0
        for j in unroll(TILE_VECTORS):
            tile[i * TILE_VECTORS + j] = splat(convert(start, int32), _WIDTH)
    _multiply_tile(tile, rows, a, a_row, panel, words, is_signed)
    sums = local(int32, rows * _PITCH)
    for at in unroll(rows * TILE_VECTORS):
        vstore(sums, at * _WIDTH, tile[at])
    for i in rolled(rows):
        for column in rolled(0, span, _WIDTH):
            total, line = load_as(int32, sums, i * _PITCH + column, _WIDTH, _WIDTH), out + i * out_row
            if not is_first:
                total += load_as(int32, line, column, span - column, _WIDTH)
            if span - column >= _WIDTH:
                vstore(line, column, total)
            else:
                vstore_first(line, column, total, span - column)


def multiply_bytes(
    start: int,
    stop: int,
    out: Out,
    left: Any,
    right: Any,
    bands: Axis,
    columns: Axis,
    depth: int,
    is_signed: bool,
    panel: Any,
    pack: Any,
) -> None:
    """An item is a block of the result. The rows of the left operand are whole words."""
    (a, a_row, row_sums), (b, b_row, b_column) = left, right
    for item in rolled(start, stop):
        band = divide_unsigned(item, columns.blocks)
        top, first = band * bands.block, (item - band * columns.blocks) * columns.block
        bottom, end = min(top + bands.block, bands.size), min(first + columns.block, columns.size)
        for word in rolled(0, a_row, _DEPTH_WORDS):
            words, k = min(_DEPTH_WORDS, a_row - word), 4 * word
            for column in rolled(first, end, _PITCH):
                span, row = min(_PITCH, end - column), top
                _pack_bytes(panel, words, span, b + (k * b_row + column * b_column), b_row, b_column, depth - k, pack)
                if is_signed:
                    for at in rolled(0, words * _PITCH, _WIDTH):
                        vstore(panel, at, convert(vload(panel, at, _WIDTH), int32) ^ _SIGN_BITS)
                while row < bottom:
                    result = (out + (row * columns.size + column), columns.size, span)
                    lines = (reinterpret(a, int32) + (row * a_row + word), a_row, row_sums + row)
                    if bottom - row >= _ROWS:
                        _add_tile(_ROWS, result, lines, panel, words, word == 0, is_signed)
                        row += _ROWS
                    else:
                        _add_tile(1, result, lines, panel, words, word == 0, is_signed)
                        row += 1


def dot_words(start: int, stop: int, out: Out, left: Any, right: Any, rows: int, columns: int, is_signed: bool) -> None:
    """An item is a few columns of the result. Both operands are whole words along the sum."""
    (a, words, row_sums), (b, _, b_column) = left, right
    partial = local(splat(convert(0, int32), _WIDTH), DOT_COLUMNS)
    for first in rolled(start * DOT_COLUMNS, stop * DOT_COLUMNS, DOT_COLUMNS):
        last, lines = min(DOT_COLUMNS, columns - first) - 1, reinterpret(b + first * b_column, int32)
        for row in rolled(rows):
            for j in unroll(DOT_COLUMNS):
                partial[j] = splat(convert(0, int32), _WIDTH)
            for word in rolled(0, words, _WIDTH):
                x = load_as(int32, reinterpret(a, int32), row * words + word, words - word, _WIDTH)
                for j in unroll(DOT_COLUMNS):
                    prefetch(lines, b_column + DOT_COLUMNS * word + j * _WIDTH)
                    y = load_as(int32, lines, min(j, last) * (b_column >> 2) + word, words - word, _WIDTH)
                    partial[j] = dot_bytes(partial[j], y ^ _SIGN_BITS, x) if is_signed else dot_bytes(partial[j], x, y)
            for j in unroll(DOT_COLUMNS):
                if j <= last:
                    out[row * columns + first + j] = vsum(partial[j]) - (128 * row_sums[row] if is_signed else 0)


def int_mm(plan: Plan, out: Buffer, self: Buffer, mat2: Buffer) -> None:
    depth, is_signed = self.shape[1], self.dtype is int8
    if not depth:
        plan.fill(out, 0)
        return
    has_words = mat2.strides[0] == 1 and not depth % 4 and not mat2.strides[1] % 4
    a, b = padded(plan, self, 4, self.dtype), mat2 if has_words else with_adjacent_columns(plan, mat2, int8)
    left = (a, a.shape[1] // 4, plan.run("sum.dim_IntList", a, (1,)) if is_signed else out)
    right = (b, b.strides[0], b.strides[1] if has_words else 1)
    if has_words and out.shape[0] <= _MOST_DOT_ROWS:
        cost = DOT_COLUMNS * out.shape[0] * (2 + VECTOR_NANOSECONDS * depth / _WIDTH)
        plan.launch(dot_words, -(-out.shape[1] // DOT_COLUMNS), cost, out, left, right, *out.shape, is_signed)
        return
    bands, columns = blocks_of(out.shape[0], out.shape[1], _PITCH)
    cost = 20 + VECTOR_NANOSECONDS * (bands.block + 4) * columns.block / _WIDTH * depth / 4
    tools = is_signed, Scratch(int32, _DEPTH_WORDS * _PITCH), pack_routine(float32)
    plan.launch(multiply_bytes, bands.blocks * columns.blocks, cost, out, left, right, bands, columns, depth, *tools)
