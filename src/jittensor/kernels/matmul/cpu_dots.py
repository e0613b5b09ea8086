"""A CPU kernel for products with few rows, whose results are dot products of operands that it reads in place."""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.target import VECTOR_REGISTERS
from jittensor.codegen.vocabulary import (
    Out,
    divide_unsigned,
    dtype_of,
    each,
    fma,
    lanes,
    like,
    local,
    prefetch,
    rolled,
    splat,
    unroll,
    vsum,
)
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch import Scalar as Number
from jittensor.kernels.cuts import Axis, cut
from jittensor.kernels.matmul.complex_products import DOT_RUN
from jittensor.kernels.matmul.matrices import (
    Product,
    corner,
    has_adjacent_columns,
    offset_of,
    product_of,
    transposed,
    with_adjacent_columns,
)
from jittensor.kernels.matmul.tile import VECTOR_NANOSECONDS, clear, load_part
from jittensor.kernels.pointwise.epilogues import finish_rows

DOT_COLUMNS = 4
# The rows of a tile of dot products, and the most for which that beats packing.
DOT_ROWS, MOST_DOT_ROWS = (4, 32) if VECTOR_REGISTERS == 32 else (2, 8)
_BYTE_NANOSECONDS = 0.015


def _dot_step(partial: Out, rows: int, a: Any, b: Any, k: int, count: int) -> None:
    """`a` and `b` are (pointer, stride, last line). Lines past the last repeat it."""
    if rows == 1 and dtype_of(b[0]).itemsize == 2:
        # Lines of halves are too short for the processor's own prefetching. The next tile's usually follow these.
        for j in unroll(2):
            prefetch(b[0], DOT_COLUMNS * (b[1] + k) + 2 * j * lanes(b[0]))
    for i in unroll(rows):
        factor = load_part(a[0], min(i, a[2]) * a[1] + k, count)
        for j in unroll(DOT_COLUMNS):
            at = i * DOT_COLUMNS + j
            partial[at] = fma(factor, load_part(b[0], min(j, b[2]) * b[1] + k, count), partial[at])


def _dot_tile(
    rows: int, product: Product, corners: Any, top: int, height: int, left: int, span: int, depth: int
) -> None:
    out, a, b, addend = corners
    of_out, of_a, of_b, of_addend = product.out[1], product.a[1], product.b[1], product.addend[1]
    lhs, rhs = (a + top * of_a.row, of_a.row, height - 1), (b + left * of_b.column, of_b.column, span - 1)
    width, count = lanes(a), rows * DOT_COLUMNS
    partial, sums = local(splat(like(0, a)), count), local(like(0, a), count)
    for at in unroll(count):
        sums[at] = 0
    for first in rolled(0, depth, DOT_RUN):
        end = min(first + DOT_RUN, depth)
        clear(partial, count, a)
        for k in rolled(first, end & -width, width):
            _dot_step(partial, rows, lhs, rhs, k, width)
        if end & (width - 1):
            _dot_step(partial, rows, lhs, rhs, end & -width, end & (width - 1))
        for at in unroll(count):
            sums[at] += vsum(partial[at])
    for i in rolled(height):
        for j in rolled(span):
            value, row, column = sums[i * DOT_COLUMNS + j], top + i, left + j
            if product.alpha != 1:
                value *= product.alpha
            if product.beta != 0:
                value += product.beta * addend[row * of_addend.row + column * of_addend.column]
            out[row * of_out.row + column * of_out.column] = value


def dot_products(
    start: int, stop: int, product: Product, rows: int, columns: Axis, depth: int, tile_rows: int, epilogue: Any
) -> None:
    """An item is a few columns of the result. Both operands are contiguous along the sum."""
    total, item = 0 if product.alpha == 0 else depth, start
    while item < stop:
        plane = divide_unsigned(item, columns.blocks)
        first, end = item - plane * columns.blocks, min(columns.blocks, stop - plane * columns.blocks)
        corners = each(corner, product[:4], (product.planes,) * 4, plane, 0, 0)
        for left in rolled(first * DOT_COLUMNS, end * DOT_COLUMNS, DOT_COLUMNS):
            span, top = min(DOT_COLUMNS, columns.size - left), 0
            while tile_rows > 1 and rows - top > tile_rows // 2:
                _dot_tile(tile_rows, product, corners, top, min(tile_rows, rows - top), left, span, total)
                top += tile_rows
            for row in rolled(top, rows):
                _dot_tile(1, product, corners, row, 1, left, span, total)
        left, right = first * DOT_COLUMNS, min(end * DOT_COLUMNS, columns.size)
        finish_rows(
            epilogue, offset_of(product.out, product.planes, plane, 0, left), rows, product.out[1].row, right - left
        )
        item += end - first


def launch_dots(plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer, alpha: Number, beta: Number) -> None:
    a = with_adjacent_columns(plan, a, a.dtype)
    b = transposed(with_adjacent_columns(plan, transposed(b), b.dtype))
    (rows, depth), columns = a.shape[-2:], cut(out.shape[-1], DOT_COLUMNS)
    arithmetic = rows * (2 + VECTOR_NANOSECONDS * depth / lanes(a.dtype))
    cost = DOT_COLUMNS * (arithmetic + _BYTE_NANOSECONDS * depth * b.dtype.itemsize)
    product, tile_rows = product_of((out, a, b, addend), alpha, beta), Const(DOT_ROWS if rows > DOT_ROWS // 2 else 1)
    arguments = dot_products, prod(out.shape[:-2]) * columns.blocks, cost, product, rows, columns, depth, tile_rows
    if has_adjacent_columns(out):
        plan.launch_with_epilogue(out, *arguments)
    else:
        plan.launch(*arguments, None)
