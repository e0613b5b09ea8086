"""Drivers round the tile of `matmul`. The right operand is converted, and scaled, a packed panel at a time."""

from __future__ import annotations

from functools import partial
from typing import Any

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.vocabulary import (
    Out,
    divide_unsigned,
    first_lanes,
    gather,
    iota,
    lanes,
    like,
    rolled,
    vload,
    vstore,
)
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.cuts import Axis, cut
from jittensor.kernels.matmul import cpu as matmul
from jittensor.kernels.matmul.cpu_blocks import DEPTH_BLOCK, STREAMED_DEPTH_BLOCK, STREAMED_ROWS, multiply_blocks
from jittensor.kernels.matmul.cpu_dots import DOT_COLUMNS, DOT_ROWS, MOST_DOT_ROWS, dot_products
from jittensor.kernels.matmul.matrices import Product, has_adjacent_columns, with_adjacent_columns
from jittensor.kernels.matmul.tile import TILE_ROWS, VECTOR_NANOSECONDS, block_routine, pack_routine, panel_width
from jittensor.kernels.scaled import planners
from jittensor.kernels.scaled.groups import Groups, described, piece_of, slot_count
from jittensor.kernels.scaled.recipes import Blocks

# The most rows that one packed panel serves: a block of the left operand this tall stays in the cache.
_BAND = 80 * TILE_ROWS
# Fewer items than this share out badly, so each then takes fewer panels.
_ENOUGH_ITEMS, _MOST_PANELS = 64, 8
# Packing a Vec costs about as much as multiplying this many rows by it.
_PACKING_ROWS = 6


def _multiply_groups(
    start: int,
    stop: int,
    product: Product,
    groups: Groups,
    columns: Axis,
    may_read_in_place: int,
    may_take_dots: bool,
    panel: Out,
    multiply: Any,
    pack: Any,
) -> None:
    """An item is some columns of a slot. It chooses its method as the planner of a whole product would."""
    for item in rolled(start, stop):
        slot = divide_unsigned(item, columns.blocks)
        left = (item - slot * columns.blocks) * columns.block
        span = min(columns.block, columns.size - left)
        piece, height, depth = piece_of(product, groups, slot, left)
        if height <= 0:
            continue
        if may_take_dots:  # noqa: SIM102 (a constant test leaves the branch out)
            if height <= min(MOST_DOT_ROWS, 1 + depth // (2 * lanes(panel))):
                tiles = divide_unsigned(span + DOT_COLUMNS - 1, DOT_COLUMNS)
                dot_products(0, tiles, piece, height, Axis(span, DOT_COLUMNS, tiles), depth, DOT_ROWS, None)
                continue
        is_narrow = product.b[1].row <= 2 * panel_width(panel)
        is_streamed = (may_read_in_place != 0) & (height <= STREAMED_ROWS) & ~is_narrow
        terms = Axis(depth, STREAMED_DEPTH_BLOCK if is_streamed else DEPTH_BLOCK, 0)
        in_place = may_read_in_place if is_streamed | is_narrow else 0
        down, across = Axis(height, height, 1), Axis(span, span, 1)
        multiply_blocks(0, 1, piece, down, across, terms, height, in_place, panel, multiply, pack, None)


def _tools(dtype: dtypes.dtype, b: Buffer) -> tuple[Any, ...]:
    return Scratch(dtype, DEPTH_BLOCK * panel_width(dtype)), block_routine(dtype), pack_routine(b.dtype)


def _cost(dtype: dtypes.dtype, rows: int, columns: int, depth: int) -> float:
    return VECTOR_NANOSECONDS * rows * -(-columns // lanes(dtype)) * (depth + 2)


def multiply_groups(plan: Plan, out: Buffer, a: Buffer, b: Buffer, ends: Buffer) -> None:
    dtype = dtypes.compute_type(out.dtype)
    result = out if out.dtype is dtype and has_adjacent_columns(out) else plan.empty(out.shape, dtype)
    product, groups = described(plan, result, with_adjacent_columns(plan, a, dtype), b, ends, _BAND, TILE_ROWS)
    slots, width = slot_count(groups), panel_width(dtype)
    block = width * max(1, min(_MOST_PANELS, slots * -(-groups.columns // width) // _ENOUGH_ITEMS))
    columns = cut(groups.columns, block)
    packed = _PACKING_ROWS * (1 if groups.cuts_depth else groups.number)
    items = slots * columns.blocks
    cost = 30 + (_cost(dtype, groups.rows + packed, groups.columns, groups.depth) + 0.1 * out.numel) / items
    methods = int(b.dtype is dtype and has_adjacent_columns(b)), b.strides[-2] == 1 and not has_adjacent_columns(b)
    plan.launch(_multiply_groups, items, cost, product, groups, columns, *methods, *_tools(dtype, b))
    if result is not out:
        plan.copy(out, result)


def _scale_panel(panel: Out, length: int, span: int, scales: Any, k: int, left: int, block: int) -> None:
    pointer, line_step, depth_step, line_shift = scales
    width, pitch = lanes(panel), panel_width(panel)
    for first in rolled(0, length, block):
        of_block = pointer + divide_unsigned(k + first, block) * depth_step
        for column in rolled(0, span, width):
            lines = (iota(width) + (left + column)) >> line_shift
            factors = gather(of_block, lines * line_step, first_lanes(span - column, width))
            for at in rolled(first * pitch + column, min(first + block, length) * pitch, pitch):
                vstore(panel, at, vload(panel, at) * factors)


def _multiply_scaled(
    start: int, stop: int, out: Out, a: Any, b: Any, scales: Any, sizes: Any, panel: Out, multiply: Any, pack: Any
) -> None:
    """An item is a band of rows by a panel. The operands are a pointer and two strides."""
    (rows, band, columns, depth, block), pitch = sizes, panel_width(panel)
    panels = divide_unsigned(columns + pitch - 1, pitch)
    for item in rolled(start, stop):
        down = divide_unsigned(item, panels)
        top, left = down * band, (item - down * panels) * pitch
        height, span, target = min(band, rows - top), min(pitch, columns - left), out + (top * columns + left)
        for k in rolled(0, max(depth, 1), DEPTH_BLOCK):
            length = min(DEPTH_BLOCK, depth - k)
            pack(length, span, panel, pitch, b[0] + (k * b[1] + left * b[2]), b[1], b[2])
            _scale_panel(panel, length, span, scales, k, left, block)
            lhs, factors = (a[0] + (top * a[1] + k * a[2]), a[1], a[2]), (like(1, panel), like(k > 0, panel))
            multiply(height, span, length, target, columns, lhs, panel, pitch, factors, target, columns)


def multiply_scaled(plan: Plan, out: Buffer, a: Buffer, b: Buffer, scales: Buffer, blocks: Blocks) -> None:
    (rows, depth), columns, dtype = a.shape, out.shape[1], out.dtype
    bands = -(-rows // _BAND)
    band = -(-rows // (bands * TILE_ROWS)) * TILE_ROWS
    items = -(-rows // band) * -(-columns // panel_width(dtype))
    cost = 20 + _cost(dtype, band + _PACKING_ROWS, min(columns, panel_width(dtype)), depth)
    operands = [(x, *x.strides) for x in (with_adjacent_columns(plan, a, dtype), b)]
    of_b, sizes = (scales, *scales.strides, blocks.lines.bit_length() - 1), (rows, band, columns, depth, blocks.depth)
    plan.launch(_multiply_scaled, items, cost, out, *operands, of_b, sizes, *_tools(dtype, b))


def multiply(plan: Plan, out: Buffer, a: Buffer, b: Buffer) -> None:
    """The smaller operand is read many times, so it is converted first."""
    dtype = dtypes.compute_type(a.dtype)
    a, b = (plan.converted(a, dtype), b) if a.numel <= b.numel else (a, plan.converted(b, dtype))
    matmul.multiply(plan, out, a, b)


_KERNELS = planners.Kernels(multiply, multiply_scaled, multiply_groups)
scaled_mm = partial(planners.scaled_mm, _KERNELS)
scaled_mm_v2 = partial(planners.scaled_mm_v2, _KERNELS)
grouped_mm = partial(planners.grouped_mm, _KERNELS)
scaled_grouped_mm = partial(planners.scaled_grouped_mm, _KERNELS)
scaled_grouped_mm_v2 = partial(planners.scaled_grouped_mm_v2, _KERNELS)
