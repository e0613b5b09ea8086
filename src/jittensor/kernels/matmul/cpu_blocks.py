"""The main CPU kernel for `alpha * a @ b + beta * addend` over a batch: blocks of the result, from packed panels."""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.target import L2_BYTES
from jittensor.codegen.vocabulary import Out, divide_unsigned, fma, lanes, like, rolled
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch import Scalar as Number
from jittensor.dispatch.plan import Job
from jittensor.kernels.cuts import Axis, cut, split
from jittensor.kernels.matmul.matrices import (
    Product,
    corner,
    has_adjacent_columns,
    in_dtype,
    offset_of,
    product_of,
    with_adjacent_columns,
)
from jittensor.kernels.matmul.tile import TILE_ROWS, VECTOR_NANOSECONDS, block_routine, pack_routine, panel_width
from jittensor.kernels.pointwise.epilogues import finish_rows
from jittensor.runtime import threads
from jittensor.runtime.launch import Launch
from jittensor.runtime.native import CHUNKS_PER_WORKER

# A block's packed panels stay in the second-level cache while strips of the left operand's rows pass over them.
DEPTH_BLOCK = 512
_PANELS_BYTES = L2_BYTES // 2
_STRIP_ROWS = 8 * TILE_ROWS
_TALLEST = 22 * _STRIP_ROWS
# To fetch its part of an operand costs a block about as much as so many more rows or columns.
_FETCH_LINES = 6
# Few rows use each element of the right operand about once, so it is read in place, this many of its rows at a time.
STREAMED_DEPTH_BLOCK = 32
STREAMED_ROWS = 2 * TILE_ROWS
# A left operand whose steps along the sum are this long thrashes the caches, so it is copied if many panels use it.
_FAR_BYTES = 2048
_MANY_PANELS = 8
# A right operand of a size between these is packed once for all the bands of the result, and not by each.
_SHARED_BYTES = range(4 * L2_BYTES, 32 << 20)
# The right operand is packed a panel at a time, read where it lies, or packed already.
_TO_PACK, _IN_PLACE, _PACKED = range(3)


def _multiply_strip(
    product: Product, corners: Any, shape: Any, is_first: bool, reading: int, packed: Any, spare: Any, routines: Any
) -> None:
    """A few rows across several panels. The first strip packs them for the others."""
    (out, a, b, earlier, earlier_row, beta), (height, span, length), (multiply, pack) = corners, shape, routines
    (panels, spacing), out_row, of_b, pitch = spare, product.out[1].row, product.b[1], panel_width(out)
    lhs, in_place = (a, product.a[1].row, product.a[1].column), span & -lanes(panels) if reading == _IN_PLACE else 0
    if in_place:
        multiply(height, in_place, length, out, out_row, lhs, b, of_b.row, product.alpha, beta, earlier, earlier_row)
    for column in rolled(in_place, span, pitch):
        width, scaling = min(pitch, span - column), (product.alpha, beta, earlier + column, earlier_row)
        if reading == _PACKED:
            multiply(height, width, length, out + column, out_row, lhs, packed[0] + column * packed[1], pitch, scaling)
            continue
        panel = panels + (column - in_place) * spacing
        if is_first:
            pack(length, width, panel, pitch, b + column * of_b.column, of_b.row, of_b.column)
        multiply(height, width, length, out + column, out_row, lhs, panel, pitch, scaling)


def multiply_blocks(
    start: int,
    stop: int,
    product: Product,
    rows: Axis,
    columns: Axis,
    depth: Axis,
    strip: int,
    reading: int,
    panels: Out,
    multiply: Any,
    pack: Any,
    epilogue: Any,
) -> None:
    """An item is a block of the result, which it makes `strip` rows at a time.

    The columns of the result and of the addend are adjacent. With one strip, `panels` need only hold one panel.
    """
    planes, total = product.planes, 0 if product.alpha == 0 else depth.size
    for item in rolled(start, stop):
        band = divide_unsigned(item, columns.blocks)
        plane = divide_unsigned(band, rows.blocks)
        top, left = (band - plane * rows.blocks) * rows.block, (item - band * columns.blocks) * columns.block
        height, span = min(rows.block, rows.size - top), min(columns.block, columns.size - left)
        at, addend = offset_of(product.out, planes, plane, top, left), corner(product.addend, planes, plane, top, left)
        a, b = corner(product.a, planes, plane, top, 0), corner(product.b, planes, plane, 0, left)
        of_out, of_a, out = product.out[1], product.a[1], product.out[0] + at
        for k in rolled(0, max(total, 1), depth.block):
            length, beta = min(depth.block, total - k), product.beta if k == 0 else like(1, panels)
            earlier, earlier_row = (addend, product.addend[1].row) if k == 0 else (out, of_out.row)
            packed = product.b[0] + (left * depth.size + k * panel_width(panels)), depth.size
            for row in rolled(0, height, strip):
                lhs, rhs = a + (row * of_a.row + k * of_a.column), b + k * product.b[1].row
                corners = out + row * of_out.row, lhs, rhs, earlier + row * earlier_row, earlier_row, beta
                shape, spacing = (min(strip, height - row), span, length), length if strip < height else 0
                _multiply_strip(product, corners, shape, row == 0, reading, packed, (panels, spacing), (multiply, pack))
                if k + length == total:
                    finish_rows(epilogue, at + row * of_out.row, shape[0], of_out.row, span)


def pack_panels(start: int, stop: int, packed: Out, b: Any, of_b: Any, depth: Axis, columns: Axis, pack: Any) -> None:
    """An item is a block of `b`, some panels wide."""
    pitch = panel_width(packed)
    for item in rolled(start, stop):
        across = divide_unsigned(item, depth.blocks)
        k, first = (item - across * depth.blocks) * depth.block, across * columns.block
        for left in rolled(first, min(first + columns.block, columns.size), pitch):
            target, source = packed + (left * depth.size + k * pitch), b + (k * of_b[0] + left * of_b[1])
            pack(min(depth.block, depth.size - k), min(pitch, columns.size - left), target, pitch, source, of_b)


def _blocks(planes: int, rows: int, columns: int, depth: int, dtype: dtypes.dtype) -> tuple[Axis, Axis]:
    """Blocks of the result that fit the cache and share out evenly. They do not affect the order of any sum."""
    workers, width = threads.get_num_threads(), panel_width(dtype)
    if rows <= STREAMED_ROWS and planes < 4 * workers:
        return split(rows, 1, TILE_ROWS), split(columns, workers, width)
    panels, held = -(-columns // width), max(1, _PANELS_BYTES // (max(depth, 1) * width * dtype.itemsize))
    bands, parts = -(-rows // _TALLEST), -(-panels // held)
    cuts = []
    for _ in range(workers + 3):
        cuts.append((split(rows, bands, TILE_ROWS), split(columns, parts, width)))
        if rows * parts > columns * bands or parts >= panels:
            bands += 1
        else:
            parts += 1
    return min(cuts, key=lambda axes: _longest_share(planes, axes[0], axes[1], workers))


def _longest_share(planes: int, rows: Axis, columns: Axis, workers: int) -> int:
    """About how long the busiest worker takes, given that the pool deals blocks out in chunks."""
    items = planes * rows.blocks * columns.blocks
    chunk = max(1, -(-items // (CHUNKS_PER_WORKER * workers)))
    blocks = -(-items // (chunk * workers)) * chunk
    return blocks * (rows.block + _FETCH_LINES) * (columns.block + _FETCH_LINES)


def _packed(plan: Plan, b: Buffer, dtype: dtypes.dtype) -> Buffer:
    """All the panels of a matrix, one after another. The result has the shape of `b`, but its strides mean nothing."""
    (depth, columns), pitch = b.shape[-2:], panel_width(dtype)
    packed = plan.empty((-(-columns // pitch), depth, pitch), dtype)
    # Blocks that are long in the direction of memory are read fastest.
    height, span = (16, min(16, packed.shape[0]) * pitch) if has_adjacent_columns(b) else (depth, pitch)
    down, across = cut(depth, height), cut(columns, span)
    arguments = packed, b, b.strides[-2:], down, across, pack_routine(b.dtype)
    plan.prepare(Job(Launch(pack_panels, down.blocks * across.blocks, 0.2 * height * span, arguments), (b,), (packed,)))
    return packed.as_strided(b.shape, [0] * b.ndim)


def launch_blocks(
    plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer, alpha: Number, beta: Number, add_product: Any = fma
) -> None:
    dtype = dtypes.compute_type(out.dtype)
    result = out if out.dtype is dtype and has_adjacent_columns(out) else plan.empty(out.shape, dtype)
    addend = result if addend is out else with_adjacent_columns(plan, addend, dtype)
    (height, size), width, planes = a.shape[-2:], out.shape[-1], prod(out.shape[:-2])
    is_thrashing = a.strides[-1] * dtype.itemsize >= _FAR_BYTES and width >= _MANY_PANELS * panel_width(dtype)
    a = with_adjacent_columns(plan, a, dtype) if is_thrashing else in_dtype(plan, a, dtype)
    is_readable = b.dtype is dtype and has_adjacent_columns(b)
    is_streamed = is_readable and height <= STREAMED_ROWS and b.strides[-2] > 2 * panel_width(dtype)
    reads_in_place = is_streamed or (is_readable and b.strides[-2] <= 2 * panel_width(dtype))
    # A transposed left operand takes a cache line for each step, and those lines may crowd into few sets.
    deepest = STREAMED_DEPTH_BLOCK if is_streamed else DEPTH_BLOCK if a.strides[-1] <= 1 else DEPTH_BLOCK // 2
    depth = split(size, -(-size // deepest), lanes(dtype))
    rows, columns = _blocks(planes, height, width, depth.block, dtype)
    items = planes * rows.blocks * columns.blocks
    cost = 20 + VECTOR_NANOSECONDS * planes * (height + 3) * -(-width // lanes(dtype)) * (size + 2) / items
    reading = _IN_PLACE if reads_in_place else _TO_PACK
    is_shared = planes * rows.blocks > 1 and size * width * dtype.itemsize in _SHARED_BYTES
    if (is_shared or plan.is_weight(b)) and not reads_in_place and not any(b.strides[:-2]) and size:
        b, reading = _packed(plan, b, dtype), _PACKED
    product = product_of((result, a, b, addend), alpha, beta)
    strip = split(rows.block, rows.block // _STRIP_ROWS, TILE_ROWS).block
    panels = Scratch(dtype, depth.block * (columns.block if strip < rows.block else panel_width(dtype)))
    tools = (strip, reading, panels, block_routine(dtype, add_product), pack_routine(b.dtype))
    plan.launch_with_epilogue(result, multiply_blocks, items, cost, product, rows, columns, depth, *tools)
    if result is not out:
        plan.copy(out, result)
