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
    if rows <= STREAMED_ROWS and planes < 4 * workers:
        return _split(rows, 1, TILE_ROWS), _split(columns, workers, width)
    panels, held = -(-columns // width), max(1, _PANELS_BYTES // (max(depth, 1) * width * dtype.itemsize))
    bands, parts = -(-rows // _TALLEST), -(-panels // held)
    cuts = []
    for _ in range(workers + 3):
        cuts.append((_split(rows, bands, TILE_ROWS), _split(columns, parts, width)))
        if rows * parts > columns * bands or parts >= panels:
            bands += 1
        else:
            parts += 1
    return min(cuts, key=lambda cut: _longest_share(planes, cut[0], cut[1], workers))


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
    down, across = _axis(depth, height), _axis(columns, span)
    arguments = packed, b, b.strides[-2:], down, across, pack_routine(b.dtype)
    plan.prepare(Job(Launch(pack_panels, down.blocks * across.blocks, 0.2 * height * span, arguments), (b,), (packed,)))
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
    # A transposed left operand takes a cache line for each step, and those lines may crowd into few sets.
    deepest = STREAMED_DEPTH_BLOCK if is_streamed else DEPTH_BLOCK if a.strides[-1] <= 1 else DEPTH_BLOCK // 2
    depth = _split(size, -(-size // deepest), lanes(dtype))
    rows, columns = _blocks(planes, height, width, depth.block, dtype)
    items = planes * rows.blocks * columns.blocks
    cost = 20 + VECTOR_NANOSECONDS * planes * (height + 3) * -(-width // lanes(dtype)) * (size + 2) / items
    reading = _IN_PLACE if reads_in_place else _TO_PACK
    is_shared = planes * rows.blocks > 1 and size * width * dtype.itemsize in _SHARED_BYTES
    if (is_shared or plan.is_weight(b)) and not reads_in_place and not any(b.strides[:-2]) and size:
        b, reading = _packed(plan, b, dtype), _PACKED
    product = product_of((result, a, b, addend), alpha, beta)
    strip = _split(rows.block, rows.block // _STRIP_ROWS, TILE_ROWS).block
    panels = Scratch(dtype, depth.block * (columns.block if strip < rows.block else panel_width(dtype)))
    tools = (strip, reading, panels, block_routine(dtype), pack_routine(b.dtype))
    plan.launch_with_epilogue(result, multiply_blocks, items, cost, product, rows, columns, depth, *tools)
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
