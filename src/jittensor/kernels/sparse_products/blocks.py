"""A matrix of dense blocks times a dense one. A few rows of a block share each load from the dense matrix."""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.target import VECTOR_REGISTERS
from jittensor.codegen.vocabulary import (
    In,
    Out,
    divide_unsigned,
    fma,
    lanes,
    on_gpu,
    prefetch,
    rolled,
    unroll,
    vload,
    vload_first,
    vstore,
    vsum,
)
from jittensor.core import devices
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.sparse_products.panels import (
    Panels,
    first_column,
    panels_of,
    place_of,
    with_adjacent_columns,
    zero_sums,
)
from jittensor.kernels.sparse_products.rows import Rows, rows_of

_TALLEST_STRIP = 4


class Blocks(NamedTuple):
    """A row of blocks is cut into `strips` of `tall` rows each."""

    area: int
    width: int
    strips: int
    tall: Any


def _values_of(strip: int, rows: Rows, blocks: Blocks) -> tuple[int, In]:
    """A strip's row of blocks, and where it would start in the matrix's first block."""
    row = divide_unsigned(strip, blocks.strips)
    return row, rows.values + (strip - row * blocks.strips) * blocks.tall * blocks.width


def _sum_strip(item: int, out: Out, rows: Rows, blocks: Blocks, dense: In, stride: int, panels: Panels) -> None:
    """On the CPU an item takes all the panels of a strip, since they overlap."""
    strip = divide_unsigned(item, panels.number) if on_gpu() else item
    own, (row, values) = item - strip * panels.number, _values_of(strip, rows, blocks)
    for panel in rolled(own if on_gpu() else 0, own + 1 if on_gpu() else panels.number):
        column, totals = first_column(panel, panels), zero_sums(dense, panels.width, blocks.tall * panels.vectors)
        for entry in rolled(rows.offsets[row], rows.offsets[row + 1]):
            block, lines = values + entry * blocks.area, dense + (rows.columns[entry] * blocks.width * stride + column)
            coming = dense + (rows.columns[min(entry + 1, rows.entries - 1)] * blocks.width * stride + column)
            for inner in rolled(blocks.width):
                for vector in unroll(panels.vectors):
                    if not on_gpu():
                        prefetch(coming, inner * stride + place_of(vector, panels))
                    factors = vload(lines, inner * stride + place_of(vector, panels), panels.width)
                    for line in unroll(blocks.tall):
                        total = line * panels.vectors + vector
                        totals[total] = fma(block[line * blocks.width + inner], factors, totals[total])
        for line in unroll(blocks.tall):
            target = out + ((strip * blocks.tall + line) * panels.columns + column)
            for vector in unroll(panels.vectors):
                vstore(target, place_of(vector, panels), totals[line * panels.vectors + vector])


def _dot_strips(start: int, stop: int, out: Out, rows: Rows, blocks: Blocks, vector: In, width: int) -> None:
    for strip in rolled(start, stop):
        (row, values), totals = _values_of(strip, rows, blocks), zero_sums(vector, width, blocks.tall)
        for entry in rolled(rows.offsets[row], rows.offsets[row + 1]):
            block, part = values + entry * blocks.area, vector + rows.columns[entry] * blocks.width
            for inner in rolled(0, blocks.width, width):
                left = blocks.width - inner
                factors = vload_first(part, inner, left, 0, width)
                for line in unroll(blocks.tall):
                    own = vload_first(block, line * blocks.width + inner, left, 0, width)
                    totals[line] = fma(own, factors, totals[line])
        for line in unroll(blocks.tall):
            out[strip * blocks.tall + line] = vsum(totals[line])


def sum_block_rows(plan: Plan, out: Buffer, offsets: Buffer, columns: Buffer, values: Buffer, dense: Buffer) -> None:
    rows, (_, height, width) = rows_of(plan, offsets, columns, values), values.shape
    tall = max([size for size in range(1, _TALLEST_STRIP + 1) if height % size == 0])
    blocks, strips = Blocks(height * width, width, height // tall, Const(tall)), out.shape[0] // tall
    cost = 5.0 + values.numel / strips * (0.1 + 0.03 * dense.shape[1])
    if plan.device is devices.CPU and dense.shape[1] == 1:
        covering = Const(min(lanes(dense.dtype), 1 << (width - 1).bit_length()))
        plan.launch(_dot_strips, strips, cost, out, rows, blocks, plan.contiguous(dense), covering)
        return
    dense = with_adjacent_columns(plan, dense)
    panels = panels_of(plan, dense, VECTOR_REGISTERS // 2 // _TALLEST_STRIP)
    items = strips if plan.device is devices.CPU else strips * panels.number
    plan.for_each(_sum_strip, items, cost, out, rows, blocks, dense, dense.strides[0], panels)
