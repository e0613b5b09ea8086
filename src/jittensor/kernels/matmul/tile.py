"""The register tile under every matrix product, and the packing that feeds it.

A tile is `rows` x `vectors` Vecs of the result. The left operand is read one number at a time, so it may have any
strides. The right one is read in whole Vecs: its columns are adjacent, and each row can be read up to a whole Vec.
`pack` makes such a copy of any matrix.

A kernel that only multiplies takes `block_routine` and `pack_routine` as arguments, which compile once for all
their users. One with its own addressing or epilogue declares `local(splat(like(0, b)), rows * vectors)` and uses
`clear`, `accumulate` and `store_tile` on it.
"""

from __future__ import annotations

from typing import Any

from jittensor.codegen.arguments import Address, Routine, Word
from jittensor.codegen.target import VECTOR_REGISTERS
from jittensor.codegen.vocabulary import (
    In,
    Out,
    Scalar,
    Vec,
    dtype_of,
    even_lanes,
    first_lanes,
    fma,
    lanes,
    like,
    local,
    odd_lanes,
    prefetch,
    rolled,
    splat,
    transpose,
    unroll,
    vload,
    vload_first,
    vstore,
    vstore_first,
    where,
)
from jittensor.core import dtypes

# The sums, a row of the right operand and a number of the left take 29 of 32 registers, or 15 of 16.
TILE_ROWS = 6
TILE_VECTORS = 4 if VECTOR_REGISTERS == 32 else 2
# Eight sums are the fewest that keep the multipliers busy.
EDGE_ROWS = 8 // TILE_VECTORS
# The processor foresees the end of a loop of this many steps, and not that of a longer one.
_STRETCH = 64
# How many steps early an operand is asked for whose steps may be too long for the processor's own prefetching.
_AHEAD = 12
_LINE_BYTES = 64
# For one multiply-add of Vecs.
VECTOR_NANOSECONDS = 0.3


def panel_width(example: Any) -> int:
    """The columns of a full tile, for a dtype or a pointer."""
    return TILE_VECTORS * lanes(example)


def whole_vectors(count: int, example: Any) -> int:
    """`count` rounded up to whole Vecs."""
    return (count + lanes(example) - 1) & -lanes(example)


def clear(tile: Out, count: int, example: Any) -> None:
    for position in unroll(count):
        tile[position] = splat(like(0, example))


def accumulate(
    tile: Out,
    rows: int,
    vectors: int,
    a: In,
    a_row: int,
    a_step: int,
    last_row: int,
    b: In,
    b_step: int,
    depth: int,
    add_product: Any = fma,
) -> None:
    """tile[i, j] += a[i * a_row + k * a_step] * b[k * b_step + j], for k up to `depth`.

    `rows` and `vectors` are constants. Rows past `last_row` repeat it, so that nothing beyond it is read.
    """
    line = local(splat(like(0, b)), vectors)
    for _ in rolled(depth):
        prefetch(a, min(rows - 1, last_row) * a_row + _AHEAD * a_step)
        for j in unroll(vectors):
            line[j] = vload(b, j * lanes(b))
        for i in unroll(rows):
            factor = splat(a[min(i, last_row) * a_row], lanes(b))
            for j in unroll(vectors):
                tile[i * vectors + j] = add_product(factor, line[j], tile[i * vectors + j])
        a += a_step
        b += b_step


def load_part(pointer: In, index: int, count: int) -> Vec:
    """Up to `count` lanes. Without AVX-512 a masked access is slow, so whole Vecs avoid it."""
    return vload(pointer, index) if count >= lanes(pointer) else vload_first(pointer, index, count)


def store_part(pointer: Out, index: int, value: Vec, count: int) -> None:
    if count >= lanes(pointer):
        vstore(pointer, index, value)
    else:
        vstore_first(pointer, index, value, count)


def add_tile(tile: Out, rows: int, vectors: int, beta: Scalar, d: In, d_row: int, last_row: int, columns: int) -> None:
    """tile += beta * d. Only the last Vec of a row may be partial."""
    for i in unroll(rows):
        line = d + min(i, last_row) * d_row
        for j in unroll(vectors):
            at = j * lanes(d)
            value = vload(line, at) if j < vectors - 1 else load_part(line, at, columns - at)
            tile[i * vectors + j] = fma(beta, value, tile[i * vectors + j])


def store_tile(tile: In, rows: int, vectors: int, c: Out, c_row: int, last_row: int, columns: int) -> None:
    """Store the rows up to `last_row`. Only the last Vec of a row may be partial."""
    for i in unroll(rows):
        line = c + min(i, last_row) * c_row
        for j in unroll(vectors - 1):
            vstore(line, j * lanes(c), tile[i * vectors + j])
        at = (vectors - 1) * lanes(c)
        store_part(line, at, tile[i * vectors + vectors - 1], columns - at)


def _prefetch_tile(rows: int, vectors: int, c: In, c_row: int, last_row: int) -> None:
    for i in unroll(rows):
        line = c + min(i, last_row) * c_row
        for at in unroll(0, vectors * lanes(c), _LINE_BYTES // dtype_of(c).itemsize):
            prefetch(line, at)
        prefetch(line, vectors * lanes(c) - 1)


def _multiply_tile(
    rows: int, vectors: int, top: int, last_row: int, columns: int, result: Any, left: Any, right: Any, scaling: Any
) -> None:
    (c, c_row), (a, a_row, a_step), (b, b_step, depth, add_product), (alpha, beta, d, d_row) = (
        result,
        left,
        right,
        scaling,
    )
    tile = local(splat(like(0, b)), rows * vectors)
    clear(tile, rows * vectors, b)
    for k in rolled(0, depth, _STRETCH):
        if depth - k <= _STRETCH:  # any sooner, and the operands would push these lines out again
            _prefetch_tile(rows, vectors, c + top * c_row, c_row, last_row)
        lhs, length = a + (top * a_row + k * a_step), min(_STRETCH, depth - k)
        accumulate(tile, rows, vectors, lhs, a_row, a_step, last_row, b + k * b_step, b_step, length, add_product)
    if alpha != 1:
        for position in unroll(rows * vectors):
            tile[position] *= alpha
    if beta != 0:
        add_tile(tile, rows, vectors, beta, d + top * d_row, d_row, last_row, columns)
    store_tile(tile, rows, vectors, c + top * c_row, c_row, last_row, columns)


def _multiply_panel(vectors: int, rows: int, columns: int, result: Any, left: Any, right: Any, scaling: Any) -> None:
    """Use the narrowest tile that holds the columns."""
    if vectors > 1:  # noqa: SIM102 (a constant test ends the recursion)
        if columns <= (vectors - 1) * lanes(result[0]):
            _multiply_panel(vectors - 1, rows, columns, result, left, right, scaling)
            return
    top = 0
    if EDGE_ROWS > 2 and vectors == TILE_VECTORS and rows == 1:  # fewer instructions let more loads wait at once
        _multiply_tile(1, vectors, 0, 0, columns, result, left, right, scaling)
        return
    while top + TILE_ROWS <= rows and not TILE_ROWS < rows - top <= 2 * EDGE_ROWS:
        _multiply_tile(TILE_ROWS, vectors, top, TILE_ROWS - 1, columns, result, left, right, scaling)
        top += TILE_ROWS
    while top < rows:
        _multiply_tile(EDGE_ROWS, vectors, top, rows - 1 - top, columns, result, left, right, scaling)
        top += EDGE_ROWS


def multiply_block(
    rows: int,
    columns: int,
    depth: int,
    c: Any,
    c_row: int,
    a: In,
    a_row: int,
    a_step: int,
    b: In,
    b_step: int,
    alpha: Scalar,
    beta: Scalar,
    d: Any,
    d_row: int,
    add_product: Any,
) -> None:
    """c = alpha * a @ b + beta * d, of any size. `d` may be `c`, and is not read if `beta` is 0."""
    for left in rolled(0, columns, panel_width(c)):
        width = min(panel_width(c), columns - left)
        right, scaling = (b + left, b_step, depth, add_product), (alpha, beta, d + left, d_row)
        _multiply_panel(TILE_VECTORS, rows, width, (c + left, c_row), (a, a_row, a_step), right, scaling)


def _pack_square(target: Out, pitch: int, source: In, source_column: int, rows: int, columns: int) -> None:
    """Transpose up to one Vec's width of each of `rows` and `columns`."""
    width = lanes(target)
    square = local(splat(like(0, target)), width)
    if rows >= width and columns >= width:
        for line in unroll(width):
            square[line] = vload(source, line * source_column, width)
        transpose(square)
        for line in unroll(width):
            vstore(target, line * pitch, square[line])
    else:
        part = local(splat(like(0, target)), width)
        clear(part, width, target)
        for line in rolled(min(width, columns)):
            part[line] = vload_first(source, line * source_column, rows, 0, width)
        transpose(part)
        for line in rolled(min(width, rows)):
            vstore(target, line * pitch, part[line])


def pack(rows: int, columns: int, target: Out, pitch: int, source: In, source_row: int, source_column: int) -> None:
    """Copy a matrix of any strides to rows `pitch` apart, and fill each with zeros up to a whole Vec."""
    width = lanes(target)
    if source_column == 1 and columns == panel_width(target):
        for row in rolled(rows):
            for left in unroll(0, panel_width(target), width):
                prefetch(source, (row + _AHEAD) * source_row + left)
                vstore(target, row * pitch + left, vload(source, row * source_row + left, width))
    elif source_column == 1:
        whole = columns & -width
        for row in rolled(rows):
            line, copy = source + row * source_row, target + row * pitch
            for left in rolled(0, whole, width):
                vstore(copy, left, vload(line, left, width))
            if whole < columns:
                vstore(copy, whole, vload_first(line, whole, columns - whole, 0, width))
    elif source_column == 0:
        for row in rolled(rows):
            for left in rolled(0, columns, width):
                copies = splat(source[row * source_row], width)
                vstore(target, row * pitch + left, where(first_lanes(columns - left, width), copies, 0))
    elif width > 1 and source_row == 1:
        for left in rolled(0, columns, width):
            for top in rolled(0, rows, width):
                corner = source + (left * source_column + top)
                _pack_square(target + (top * pitch + left), pitch, corner, source_column, rows - top, columns - left)
    else:
        for row in rolled(rows):
            if columns > 0:
                vstore(target, row * pitch + whole_vectors(columns, target) - width, splat(like(0, target)))
            for column in rolled(columns):
                target[row * pitch + column] = source[row * source_row + column * source_column]


def lane_sums(vectors: Out, count: int) -> Vec:
    """Lane i is the sum of the lanes of `vectors[i]`, for a constant power of two. It overwrites the local array."""
    if count == 1:
        return vectors[0]
    for i in unroll(count // 2):
        first, second = vectors[2 * i], vectors[2 * i + 1]
        vectors[i] = even_lanes(first, second) + odd_lanes(first, second)
    return lane_sums(vectors, count // 2)


def block_routine(dtype: dtypes.dtype, add_product: Any = fma) -> Routine:
    """`multiply_block` on operands of a compute type."""
    pointer, number = Address(dtype), Word(dtype)
    return Routine(
        multiply_block, (0, 0, 0, pointer, 0, pointer, 0, 0, pointer, 0, number, number, pointer, 0, add_product)
    )


def pack_routine(source: dtypes.dtype) -> Routine:
    """`pack` from a dtype to its compute type."""
    return Routine(pack, (0, 0, Address(dtypes.compute_type(source)), 0, Address(source), 0, 0))
