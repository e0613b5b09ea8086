"""Long batches of products of up to 4 x 4 matrices, such as rotations, which would not fill a tile."""

from __future__ import annotations

from math import prod

from jittensor.codegen.vocabulary import (
    each,
    fma,
    like,
    local,
    rolled,
    splat,
    unroll,
    vload_first,
    vstore_first,
    with_lane,
)
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch import Scalar as Number
from jittensor.kernels.matmul.matrices import Product, corner, has_adjacent_columns, product_of, with_adjacent_columns

_SIDE = 4
_SHORTEST_BATCH = 64


def _multiply_small(plane: int, product: Product, rows: int, columns: int, depth: int) -> None:
    """The right operand stays in registers, one row in each. Rows and columns that it lacks repeat its last."""
    out, a, b, addend = each(corner, product[:4], (product.planes,) * 4, plane, 0, 0)
    of_a, of_b, zero = product.a[1], product.b[1], splat(like(0, a), _SIDE)
    lines = local(zero, _SIDE)
    for k in unroll(_SIDE):
        line = zero
        for j in unroll(_SIDE):
            line = with_lane(line, j, b[min(k, depth - 1) * of_b.row + min(j, columns - 1) * of_b.column])
        lines[k] = line
    for i in rolled(rows):
        total = zero
        for k in unroll(_SIDE):
            if k < depth and product.alpha != 0:
                total = fma(a[i * of_a.row + k * of_a.column], lines[k], total)
        total *= product.alpha
        if product.beta != 0:
            total = fma(product.beta, vload_first(addend, i * product.addend[1].row, columns, 0, _SIDE), total)
        vstore_first(out, i * product.out[1].row, total, columns)


def is_small(out: Buffer, b: Buffer) -> bool:
    fits = all(0 < size <= _SIDE for size in (out.shape[-2], *b.shape[-2:])) and has_adjacent_columns(out)
    return fits and prod(out.shape[:-2]) >= _SHORTEST_BATCH and not out.dtype.is_complex


def launch_small(plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer, alpha: Number, beta: Number) -> None:
    product = product_of((out, a, b, with_adjacent_columns(plan, addend, addend.dtype)), alpha, beta)
    plan.for_each(_multiply_small, prod(out.shape[:-2]), 12.0, product, *out.shape[-2:], a.shape[-1])
