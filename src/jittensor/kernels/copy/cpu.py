"""Copying and filling. Consecutive elements go through the pointwise loop, and all others through `copy_blocks`."""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.target import VECTOR_BYTES
from jittensor.codegen.vocabulary import (
    In,
    Out,
    convert,
    divide_unsigned,
    dtype_of,
    local,
    rolled,
    transpose,
    unroll,
    vload,
    vstore,
)
from jittensor.core import dtypes
from jittensor.dispatch.plan import Buffer, Plan, Scalar
from jittensor.kernels.copy.portable import arrives_directly, same, unsigned
from jittensor.kernels.cuts import Axis, cut
from jittensor.kernels.pointwise.engine import map_elements
from jittensor.kernels.pointwise.layout import distinct, merged_layout, plane_offset

_BLOCK_SIDE = 64
_BYTE_NANOSECONDS = 0.015
_LONGEST_TILE = 16


class Strides(NamedTuple):
    row: int
    column: int
    planes: Any


def _transpose_tile(target: Out, target_stride: int, source: In, source_stride: int, side: int) -> None:
    tile = local(convert(vload(source, 0, side), dtype_of(source)), side)
    for line in unroll(side):
        tile[line] = vload(source, line * source_stride, side)
    transpose(tile)
    for line in unroll(side):
        vstore(target, line * target_stride, tile[line])


def copy_blocks(
    start: int,
    stop: int,
    out: Any,
    to: Strides,
    x: Any,
    of: Strides,
    rank: int,
    sizes: In,
    rows: Axis,
    columns: Axis,
    side: int,
) -> None:
    """An item is a block of a plane. Square tiles of `side` > 1 need `to.column` and `of.row` to be 1."""
    for item in rolled(start, stop):
        band = divide_unsigned(item, columns.blocks)
        plane = divide_unsigned(band, rows.blocks)
        top, left = (band - plane * rows.blocks) * rows.block, (item - band * columns.blocks) * columns.block
        target, source = (
            out + plane_offset(plane, rank, sizes, to.planes),
            x + plane_offset(plane, rank, sizes, of.planes),
        )
        for row in rolled(top, min(top + rows.block, rows.size), side):
            for column in rolled(left, min(left + columns.block, columns.size), side):
                if side == 1:
                    target[row * to.row + column * to.column] = source[row * of.row + column * of.column]
                else:
                    # The last tiles overlap their neighbours, rather than being partial.
                    i, j = min(row, rows.size - side), min(column, columns.size - side)
                    _transpose_tile(target + (i * to.row + j), to.row, source + (j * of.column + i), of.column, side)


def _copy_strided(plan: Plan, out: Buffer, source: Buffer, sizes: list[int], to: list[int], of: list[int]) -> None:
    dims = [(1, 0, 0), (1, 0, 0), *zip(sizes, to, of, strict=True)]
    columns = dims.pop()
    # The rows run along the source's innermost dimension, so that a block uses whole cache lines of both.
    closer = [dim for dim in dims if 0 < dim[2] < columns[2]]
    rows = min(closer, key=lambda dim: dim[2]) if closer else dims[-1]
    dims.remove(rows)
    side = min(_LONGEST_TILE, VECTOR_BYTES // out.dtype.itemsize)
    if columns[1] != 1 or rows[2] != 1 or min(rows[0], columns[0]) < side or out.dtype.is_complex:
        side = 1
        if columns[0] < min(rows[0], _LONGEST_TILE):
            rows, columns = columns, rows
    height = min(rows[0], _BLOCK_SIDE)
    length = _BLOCK_SIDE * (_BLOCK_SIDE // height)
    outer, to, of = [list(each) for each in zip(*dims[:0:-1] or dims, strict=True)]
    down, across = cut(rows[0], height), cut(columns[0], length)
    items = out.numel // (rows[0] * columns[0]) * down.blocks * across.blocks
    cost = out.numel / items * (0.6 if side == 1 else 0.2)
    operands = (out, Strides(rows[1], columns[1], to), source, Strides(rows[2], columns[2], of))
    plan.launch(copy_blocks, items, cost, *operands, len(outer), outer, down, across, Const(side))


def copy_(plan: Plan, self: Buffer, src: Buffer, non_blocking: bool = False) -> None:
    if src.spec.device is not plan.device:
        if arrives_directly(plan, self, src, non_blocking):
            return
        src = plan.fetch(distinct(src))
    if self.dtype is src.dtype:
        self, src = self.as_bits(), src.as_bits()
        sizes, (to, of) = merged_layout(self, src)
        if to[-1] > 1 or of[-1] > 1:
            _copy_strided(plan, self, src, sizes, to, of)
            return
    cost = _BYTE_NANOSECONDS * max(self.dtype.itemsize, src.dtype.itemsize)
    map_elements(plan, unsigned if src.dtype is dtypes.uint64 else same, self, src, cost=cost)


def fill_(plan: Plan, self: Buffer, value: Scalar) -> None:
    self = distinct(self)
    is_strided = merged_layout(self)[1][0][-1] > 1
    target = plan.empty((), self.dtype) if is_strided else self
    map_elements(plan, same, target, value.fit(self.dtype), cost=_BYTE_NANOSECONDS * self.dtype.itemsize)
    if is_strided:
        copy_(plan, self, target)
