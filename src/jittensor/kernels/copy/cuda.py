"""Copying and filling on CUDA. A copy whose two sides run along different dimensions goes through shared memory."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.cuda.vocabulary import block_index, lane_index, sync_block, warp_index
from jittensor.codegen.vocabulary import In, Out, divide_unsigned, unroll
from jittensor.core import dtypes
from jittensor.dispatch.plan import Buffer, Plan, Scalar
from jittensor.kernels.copy.portable import arrives_directly, same, unsigned
from jittensor.kernels.pointwise.engine import map_elements
from jittensor.kernels.pointwise.layout import distinct, merged_layout, plane_offset

_SIDE, _WARPS = 32, 8
# One spare element in each row puts a column's elements in different banks.
_PITCH = _SIDE + 1
_SHORTEST_SIDE = 8


def transpose_tiles(
    out: Out,
    row_stride: int,
    out_planes: In,
    x: In,
    column_stride: int,
    x_planes: In,
    rank: int,
    sizes: In,
    rows: int,
    columns: int,
    tile: Any,
) -> None:
    """`out` is consecutive along columns, and `x` along rows."""
    across, down = (columns + _SIDE - 1) >> 5, (rows + _SIDE - 1) >> 5
    band = divide_unsigned(block_index(), across)
    plane = divide_unsigned(band, down)
    top, left = (band - plane * down) * _SIDE, (block_index() - band * across) * _SIDE
    source = x + plane_offset(plane, rank, sizes, x_planes) + top + lane_index()
    target = out + plane_offset(plane, rank, sizes, out_planes) + left + lane_index()
    for step in unroll(0, _SIDE, _WARPS):
        line = warp_index() + step
        if (top + lane_index() < rows) & (left + line < columns):
            tile[line * _PITCH + lane_index()] = source[(left + line) * column_stride]
    sync_block()
    for step in unroll(0, _SIDE, _WARPS):
        line = warp_index() + step
        if (top + line < rows) & (left + lane_index() < columns):
            target[(top + line) * row_stride] = tile[lane_index() * _PITCH + line]


def _transposes(plan: Plan, out: Buffer, source: Buffer) -> bool:
    sizes, (to, of) = merged_layout(out, source)
    *dims, columns = zip(sizes, to, of, strict=True)
    rows = next((dim for dim in dims if dim[2] == 1), None)
    if rows is None or columns[1] != 1 or columns[2] <= 1 or min(rows[0], columns[0]) < _SHORTEST_SIDE:
        return False
    dims.remove(rows)
    outer, out_planes, x_planes = [list(each) for each in zip(*dims[::-1] or [(1, 0, 0)], strict=True)]
    tiles = out.numel // (rows[0] * columns[0]) * -(-rows[0] // _SIDE) * -(-columns[0] // _SIDE)
    operands = (out, rows[1], out_planes, source, columns[2], x_planes, len(outer), outer, rows[0], columns[0])
    plan.launch_blocks(transpose_tiles, tiles, _SIDE * _WARPS, *operands, Scratch(source.dtype, _SIDE * _PITCH))
    return True


def copy_(plan: Plan, self: Buffer, src: Buffer, non_blocking: bool = False) -> None:
    if arrives_directly(plan, self, src, non_blocking):
        return
    src = plan.fetch(distinct(src), non_blocking)
    if self.dtype is src.dtype:
        self, src = self.as_bits(), src.as_bits()
    if src.dtype is dtypes.uint64:
        map_elements(plan, unsigned, self, src)
    elif not _transposes(plan, self, src):
        map_elements(plan, same, self, src)


def fill_(plan: Plan, self: Buffer, value: Scalar) -> None:
    map_elements(plan, same, distinct(self), value.fit(self.dtype))
