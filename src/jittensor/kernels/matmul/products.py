"""The two main CPU kernels that compute `alpha * a @ b + beta * addend` over a batch, and the choice among all.

Neither splits a sum between threads, and the order of a sum depends on the shapes and strides alone.
"""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.target import L2_BYTES, VECTOR_REGISTERS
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
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch import Scalar as Number
from jittensor.dispatch.plan import Job
from jittensor.kernels.matmul.complex_products import DOT_RUN, launch_complex_dots, real_operands
from jittensor.kernels.matmul.matrices import (
    Product,
    corner,
    folded,
    has_adjacent_columns,
    in_dtype,
    offset_of,
    product_of,
    transposed,
    with_adjacent_columns,
)
from jittensor.kernels.matmul.small import is_small, launch_small
from jittensor.kernels.matmul.tile import (
    TILE_ROWS,
    VECTOR_NANOSECONDS,
    block_routine,
    clear,
    load_part,
    pack_routine,
    panel_width,
)
from jittensor.kernels.pointwise.epilogues import finish_rows
from jittensor.runtime import threads
from jittensor.runtime.launch import Launch

# A packed panel of this depth stays in the second-level cache while the left operand's rows stream past it.
DEPTH_BLOCK = 512
# Few rows use each element of the right operand about once, so it is read in place, this many of its rows at a time.
STREAMED_DEPTH_BLOCK = 32
STREAMED_ROWS = 2 * TILE_ROWS
# A left operand whose steps along the sum are this long thrashes the caches, so it is copied if many panels use it.
_FAR_BYTES = 1024
_MANY_PANELS = 8
DOT_COLUMNS = 4
# The rows of a tile of dot products, and the most for which that beats packing.
DOT_ROWS, MOST_DOT_ROWS = (4, 32) if VECTOR_REGISTERS == 32 else (2, 8)
_BYTE_NANOSECONDS = 0.015
# The right operand is packed a panel at a time, read where it lies, or packed already.
_TO_PACK, _IN_PLACE, _PACKED = range(3)


class Axis(NamedTuple):
    size: int
    block: int
    blocks: int


def multiply_blocks(
    start: int,
    stop: int,
    product: Product,
    rows: Axis,
    columns: Axis,
    depth: Axis,
    reading: int,
    panel: Out,
    multiply: Any,
    pack: Any,
    epilogue: Any,
) -> None:
    """An item is a block of the result. It takes the right operand one packed panel at a time.

    The columns of the result and of the addend are adjacent.
    """
    of_out, of_a, of_b, planes = product.out[1], product.a[1], product.b[1], product.planes
    pitch = panel_width(panel)
    total = 0 if product.alpha == 0 else depth.size
    for item in rolled(start, stop):
        band = divide_unsigned(item, columns.blocks)
        plane = divide_unsigned(band, rows.blocks)
        top, left = (band - plane * rows.blocks) * rows.block, (item - band * columns.blocks) * columns.block
        height, span = min(rows.block, rows.size - top), min(columns.block, columns.size - left)
        out, addend = corner(product.out, planes, plane, top, left), corner(product.addend, planes, plane, top, left)
        a, b = corner(product.a, planes, plane, top, 0), corner(product.b, planes, plane, 0, left)
        for k in rolled(0, max(total, 1), depth.block):
            length = min(depth.block, total - k)
            lhs = (a + k * of_a.column, of_a.row, of_a.column)
            beta = product.beta if k == 0 else like(1, panel)
            earlier, earlier_row = (addend, product.addend[1].row) if k == 0 else (out, of_out.row)
            in_place = span & -lanes(panel) if reading == _IN_PLACE else 0
            if in_place:
                rhs = (b + k * of_b.row, of_b.row)
                multiply(height, in_place, length, out, of_out.row, lhs, rhs, product.alpha, beta, earlier, earlier_row)
            for column in rolled(in_place, span, pitch):
                width, scaling = min(pitch, span - column), (product.alpha, beta, earlier + column, earlier_row)
                if reading == _PACKED:
                    packed = product.b[0] + ((left + column) * depth.size + k * pitch)
                    multiply(height, width, length, out + column, of_out.row, lhs, packed, pitch, scaling)
                    continue
                pack(length, width, panel, pitch, b + (k * of_b.row + column * of_b.column), of_b.row, of_b.column)
                multiply(height, width, length, out + column, of_out.row, lhs, panel, pitch, scaling)
        finish_rows(epilogue, offset_of(product.out, planes, plane, top, left), height, of_out.row, span)


def pack_panels(start: int, stop: int, packed: Out, b: Any, of_b: Any, depth: int, columns: int, pack: Any) -> None:
    pitch = panel_width(packed)
    for panel in rolled(start, stop):
        left = panel * pitch
        pack(depth, min(pitch, columns - left), packed + left * depth, pitch, b + left * of_b[1], of_b[0], of_b[1])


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


def _axis(size: int, block: int) -> Axis:
    return Axis(size, block, -(-size // block))


def _split(size: int, parts: int, unit: int) -> Axis:
    """At most `parts` blocks of about one length, which is a multiple of `unit`."""
    return _axis(size, max(1, -(-size // (max(parts, 1) * unit))) * unit)


def _launch_dots(plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer, alpha: Number, beta: Number) -> None:
    a = with_adjacent_columns(plan, a, a.dtype)
    b = transposed(with_adjacent_columns(plan, transposed(b), b.dtype))
    (rows, depth), columns = a.shape[-2:], _axis(out.shape[-1], DOT_COLUMNS)
    arithmetic = rows * (2 + VECTOR_NANOSECONDS * depth / lanes(a.dtype))
    cost = DOT_COLUMNS * (arithmetic + _BYTE_NANOSECONDS * depth * b.dtype.itemsize)
    product, tile_rows = product_of((out, a, b, addend), alpha, beta), Const(DOT_ROWS if rows > DOT_ROWS // 2 else 1)
    arguments = dot_products, prod(out.shape[:-2]) * columns.blocks, cost, product, rows, columns, depth, tile_rows
    if has_adjacent_columns(out):
        plan.launch_with_epilogue(out, *arguments)
    else:
        plan.launch(*arguments, None)


def _blocks(planes: int, rows: int, columns: int, depth: int, dtype: dtypes.dtype) -> tuple[Axis, Axis]:
    """Blocks of the result that fit the cache and share out evenly. They do not affect the order of any sum."""
    workers, width = threads.get_num_threads(), panel_width(dtype)
    tallest = max(TILE_ROWS, 2 * L2_BYTES // (max(depth, 1) * dtype.itemsize))
    bands, panels = -(-rows // tallest), -(-columns // width)
    if planes >= 4 * workers:
        return _split(rows, bands, TILE_ROWS), _axis(columns, 16 * width)
    if rows <= STREAMED_ROWS:
        return _split(rows, 1, TILE_ROWS), _split(columns, workers, width)
    # Each band packs the right operand again, so bands are added only for tall results or for want of panels.
    if rows >= columns or (planes * bands * panels % workers and planes * bands * panels < 8 * workers):
        bands = -(-bands // workers) * workers
    return _split(rows, bands, TILE_ROWS), _split(columns, -(-8 * workers // (planes * bands)), width)


def _packed(plan: Plan, b: Buffer, dtype: dtypes.dtype) -> Buffer:
    """All the panels of a matrix, one after another. The result has the shape of `b`, but its strides mean nothing."""
    (depth, columns), pitch = b.shape[-2:], panel_width(dtype)
    packed = plan.empty((-(-columns // pitch), depth, pitch), dtype)
    arguments = packed, b, b.strides[-2:], depth, columns, pack_routine(b.dtype)
    plan.prepare(Job(Launch(pack_panels, packed.shape[0], 0.2 * depth * pitch, arguments), (b,), (packed,)))
    return packed.as_strided(b.shape, [0] * b.ndim)


def _launch_blocks(plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer, alpha: Number, beta: Number) -> None:
    dtype = dtypes.compute_type(out.dtype)
    result = out if out.dtype is dtype and has_adjacent_columns(out) else plan.empty(out.shape, dtype)
    addend = result if addend is out else with_adjacent_columns(plan, addend, dtype)
    (height, size), width, planes = a.shape[-2:], out.shape[-1], prod(out.shape[:-2])
    is_thrashing = a.strides[-1] * dtype.itemsize >= _FAR_BYTES and width >= _MANY_PANELS * panel_width(dtype)
    a = with_adjacent_columns(plan, a, dtype) if is_thrashing else in_dtype(plan, a, dtype)
    is_readable = b.dtype is dtype and has_adjacent_columns(b)
    is_streamed = is_readable and height <= STREAMED_ROWS and b.strides[-2] > 2 * panel_width(dtype)
    reads_in_place = is_streamed or (is_readable and b.strides[-2] <= 2 * panel_width(dtype))
    depth = _split(size, -(-size // (STREAMED_DEPTH_BLOCK if is_streamed else DEPTH_BLOCK)), lanes(dtype))
    rows, columns = _blocks(planes, height, width, depth.block, dtype)
    items = planes * rows.blocks * columns.blocks
    cost = 20 + VECTOR_NANOSECONDS * planes * (height + 3) * -(-width // lanes(dtype)) * (size + 2) / items
    reading = _IN_PLACE if reads_in_place else _TO_PACK
    if plan.is_weight(b) and not reads_in_place and not any(b.strides[:-2]) and size:
        b, reading = _packed(plan, b, dtype), _PACKED
    product = product_of((result, a, b, addend), alpha, beta)
    tools = (Scratch(dtype, depth.block * panel_width(dtype)), block_routine(dtype), pack_routine(b.dtype))
    plan.launch_with_epilogue(result, multiply_blocks, items, cost, product, rows, columns, depth, reading, *tools)
    if result is not out:
        plan.copy(out, result)


def _launch_complex(plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer, alpha: Number, beta: Number) -> None:
    result, is_added = out if out.is_contiguous else plan.empty(out.shape, out.dtype), addend is not out
    c, x, y = real_operands(plan, result, a, b, addend if is_added else None, alpha, beta)
    _launch_blocks(plan, c, x, y, c, alpha.map(bool, dtype=dtypes.bool), plan.constant(int(is_added)))
    if result is not out:
        plan.copy(out, result)


def _prefers_dots(a: Buffer, b: Buffer) -> bool:
    """Dot products spare a transposed `b` its packing, at the price of a sum across lanes for each result."""
    (rows, depth), width = a.shape[-2:], lanes(a.dtype)
    if a.dtype.is_complex:
        return rows == 1
    if b.shape[-1] < DOT_COLUMNS and rows < DOT_COLUMNS and depth >= 16 * width:
        return True
    return b.strides[-2] == 1 and depth > 1 and rows <= min(MOST_DOT_ROWS, 1 + depth // (2 * width))


def multiply(
    plan: Plan,
    out: Buffer,
    a: Buffer,
    b: Buffer,
    addend: Buffer | None = None,
    beta: Number | None = None,
    alpha: Number | None = None,
) -> None:
    """Plan `out = alpha * a @ b + beta * addend`. The operands' batch dimensions broadcast to those of `out`."""
    batch = out.shape[:-2]
    alpha = plan.constant(1) if alpha is None else alpha
    beta = plan.constant(int(addend is not None)) if beta is None else beta
    a, b = a.expand((*batch, *a.shape[-2:])), b.expand((*batch, *b.shape[-2:]))
    out, a, b, shaped = folded(out, a, b, out if addend is None else addend.expand(out.shape))
    rows, columns = out.shape[-2:]
    if is_small(out, b):
        launch_small(plan, out, a, b, shaped, alpha, beta)
        return
    if columns < rows and (columns == 1 or _prefers_dots(transposed(b), transposed(a))):
        out, a, b, shaped = transposed(out), transposed(b), transposed(a), transposed(shaped)
    if out.dtype.is_complex:
        launch = launch_complex_dots if _prefers_dots(a, b) else _launch_complex
    else:
        launch = _launch_dots if _prefers_dots(a, b) else _launch_blocks
    launch(plan, out, a, b, out if addend is None else shaped, alpha, beta)
