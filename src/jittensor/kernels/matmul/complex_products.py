"""A complex product as a real one of twice the depth and width, since the tile has no complex Vecs.

A product with one row is made of dot products, which read the real and imaginary parts where they lie.
"""

from __future__ import annotations

from typing import Any

from jittensor.codegen.target import VECTOR_BYTES
from jittensor.codegen.vocabulary import (
    In,
    Out,
    Scalar,
    divide_unsigned,
    dtype_of,
    each,
    even_lanes,
    fma,
    lanes,
    like,
    odd_lanes,
    reinterpret,
    rolled,
    shuffle,
    splat,
    vsum,
)
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch import Scalar as Number
from jittensor.kernels.matmul.matrices import Product, corner, product_of, stored, transposed, with_adjacent_columns
from jittensor.kernels.matmul.tile import load_part

# Long dot products are summed in runs, which keeps their rounding error small: a float32 lane adds 512 terms in each.
DOT_RUN = 128 * VECTOR_BYTES


def _expand_element(index: int, out: Out, b: In, columns: int, alpha: Scalar) -> None:
    """Each row becomes two: what the left operand's real part multiplies, and what its imaginary part does."""
    value = b[index] if alpha == 1 else b[index] * alpha
    at = index + divide_unsigned(index, columns) * columns
    out[at], out[at + columns] = value, complex(-value.imag, value.real)


def _scale_element(index: int, x: Out, factor: Scalar) -> None:
    if factor != 1:
        x[index] = 0 if factor == 0 else x[index] * factor


def _parts(x: Buffer) -> Buffer:
    """The real and imaginary parts of adjacent columns, side by side."""
    shape, strides = (*x.shape[:-1], 2 * x.shape[-1]), (*[2 * step for step in x.strides[:-1]], 1)
    return Buffer(Spec.of(shape, x.dtype.to_real(), x.spec.device, strides), x.origin, x.offset)


def real_operands(
    plan: Plan, result: Buffer, a: Buffer, b: Buffer, addend: Buffer | None, alpha: Number, beta: Number
) -> tuple[Buffer, Buffer, Buffer]:
    """Real views c, x and y such that `c += x @ y` completes the contiguous `result`; `c = x @ y` without an addend."""
    dtype, (depth, columns) = result.dtype, b.shape[-2:]
    source = plan.contiguous(b.as_strided((*stored(b).shape[:-2], depth, columns), b.strides))
    expanded = plan.empty((*source.shape[:-2], 2 * depth, columns), dtype)
    plan.for_each(_expand_element, source.numel, 2.0, expanded, source, columns, alpha.to(dtype))
    if addend is not None:
        plan.for_each(_scale_element, result.numel, 1.0, plan.copy(result, addend), beta.to(dtype))
    right = expanded.expand((*b.shape[:-2], *expanded.shape[-2:]))
    return _parts(result), _parts(with_adjacent_columns(plan, a, dtype)), _parts(right)


def _other_part(lane: int, width: int) -> int:
    return lane ^ 1


def _dot(a: In, b: In, length: int, sign: int) -> Any:
    """Of `length` real and imaginary parts. `sign` multiplies the imaginary ones of `a`."""
    zero = splat(like(0, a))
    real, imag = like(0, a), like(0, a)
    for first in rolled(0, length, DOT_RUN):
        alike, crossed = zero, zero
        for k in rolled(first, min(first + DOT_RUN, length), lanes(a)):
            x, y = load_part(a, k, length - k), load_part(b, k, length - k)
            alike, crossed = fma(x, y, alike), fma(x, shuffle(y, y, _other_part), crossed)
        real += vsum(even_lanes(alike, zero) - odd_lanes(alike, zero) * sign)
        imag += vsum(even_lanes(crossed, zero) + odd_lanes(crossed, zero) * sign)
    return complex(real, imag)


def _complex_dots(item: int, product: Product, columns: int, depth: int, sign: int) -> None:
    plane = divide_unsigned(item, columns)
    column = item - plane * columns
    out, a, b, addend = each(corner, product[:4], (product.planes,) * 4, plane, 0, (column, 0, column, column))
    part = dtype_of(product.alpha.real)
    value = _dot(reinterpret(a, part), reinterpret(b, part), 0 if product.alpha == 0 else 2 * depth, sign)
    if product.alpha != 1:
        value *= product.alpha
    out[0] = value if product.beta == 0 else value + product.beta * addend[0]


def launch_complex_dots(
    plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer, alpha: Number, beta: Number, conjugates: bool = False
) -> None:
    """`a` has one row, which `conjugates` applies to."""
    a, b = with_adjacent_columns(plan, a, a.dtype), transposed(with_adjacent_columns(plan, transposed(b), b.dtype))
    (depth, columns), product = b.shape[-2:], product_of((out, a, b, addend), alpha, beta)
    plan.for_each(_complex_dots, out.numel, 12 + 0.2 * depth, product, columns, depth, -1 if conjugates else 1)
