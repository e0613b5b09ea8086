"""Batches of strided matrices: how planners rearrange them, and how kernels find them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import Scalar
from jittensor.core import dtypes
from jittensor.core.shapes import merge_dims
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch import Scalar as Number
from jittensor.kernels.pointwise.layout import plane_offset


class Strides(NamedTuple):
    row: int
    column: int
    planes: Any


class Planes(NamedTuple):
    """The batch dimensions, innermost first."""

    rank: int
    sizes: Any


class Product(NamedTuple):
    """Operands as (pointer, strides)."""

    out: tuple[Any, Strides]
    a: tuple[Any, Strides]
    b: tuple[Any, Strides]
    addend: tuple[Any, Strides]
    alpha: Scalar
    beta: Scalar
    planes: Planes


def offset_of(operand: Any, planes: Planes, plane: int, row: int, column: int) -> int:
    strides = operand[1]
    return plane_offset(plane, planes.rank, planes.sizes, strides.planes) + row * strides.row + column * strides.column


def corner(operand: Any, planes: Planes, plane: int, row: int, column: int) -> Any:
    return operand[0] + offset_of(operand, planes, plane, row, column)


def describe(matrices: Sequence[Buffer]) -> tuple[Planes, list[tuple[Buffer, Strides]]]:
    """Matrices with the same batch dimensions, as `corner` takes them."""
    sizes, steps = merge_dims(matrices[0].shape[:-2], *[x.strides[:-2] for x in matrices])
    return Planes(len(sizes), sizes[::-1]), [
        (x, Strides(x.strides[-2], 1 if x.shape[-1] == 1 else x.strides[-1], planes[::-1]))
        for x, planes in zip(matrices, steps, strict=True)
    ]


def product_of(operands: tuple[Buffer, ...], alpha: Number, beta: Number) -> Product:
    planes, (out, a, b, addend) = describe(operands)
    return Product(out, a, b, addend, alpha.to(out[0].dtype), beta.to(out[0].dtype), planes)


def folded(out: Buffer, a: Buffer, b: Buffer, addend: Buffer) -> tuple[Buffer, ...]:
    """The same product, with as its rows the longest run of dimensions along which `b` does not change."""
    operands = (out, a, b, addend)
    outer = [(*x.strides[:-2], 0) if position == 2 else x.strides[:-1] for position, x in enumerate(operands)]
    sizes, steps = merge_dims(out.shape[:-1], *outer)
    dims = [*zip(sizes, *steps, strict=True), (1, 0, 0, 0, 0)]
    rows = max([dim for dim in reversed(dims) if not dim[3]], key=lambda dim: dim[0])
    dims.remove(rows)
    sizes, *steps = [list(each) for each in zip(*dims, rows, strict=True)]
    out, a, _, addend = [
        x.as_strided((*sizes, x.shape[-1]), (*step, x.strides[-1])) for x, step in zip(operands, steps, strict=True)
    ]
    return out, a, b.as_strided((*sizes[:-1], *b.shape[-2:]), (*steps[2][:-1], *b.strides[-2:])), addend


def transposed(x: Buffer) -> Buffer:
    return x.permute((*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))


def stored(x: Buffer) -> Buffer:
    """`x` with its expanded dimensions cut to one element."""
    return x.as_strided(
        [size if step else min(size, 1) for size, step in zip(x.shape, x.strides, strict=True)], x.strides
    )


def in_dtype(plan: Plan, x: Buffer, dtype: dtypes.dtype) -> Buffer:
    """`x`, or a converted copy. Expanded dimensions stay so."""
    return x if x.dtype is dtype else plan.converted(stored(x), dtype).expand(x.shape)


def with_adjacent_columns(plan: Plan, x: Buffer, dtype: dtypes.dtype) -> Buffer:
    """`x`, or a copy of that dtype whose last stride is 1. Other dimensions stay expanded."""
    if x.dtype is dtype and has_adjacent_columns(x):
        return x
    shape = (*stored(x).shape[:-1], x.shape[-1])
    return plan.contiguous(x.as_strided(shape, x.strides), dtype).expand(x.shape)


def has_adjacent_columns(x: Buffer) -> bool:
    return x.strides[-1] == 1 or x.shape[-1] <= 1
