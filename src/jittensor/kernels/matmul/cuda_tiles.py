"""Our own CUDA kernels for `alpha * a @ b + beta * addend`, of any dtype, strides and batch."""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.cuda.abi import WARP_SIZE
from jittensor.codegen.cuda.vocabulary import (
    block_index,
    lane_index,
    load_wide,
    sync_block,
    thread_index,
    warp_index,
    warp_reduce,
)
from jittensor.codegen.vocabulary import (
    address_of,
    divide_unsigned,
    fma,
    lane,
    like,
    local,
    rolled,
    splat,
    unroll,
    vsum,
)
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.matmul.matrices import Product, corner, product_of

# A block computes a square of this side, and each of its 16 x 16 threads 4 x 4 elements of that.
SIDE, _DEPTH, THREADS = 64, 16, 256
# The spare elements spread a column of shared memory over the banks, and keep its rows aligned.
_PITCH = SIDE + 4
_DOT_WARPS = 4
_WIDE_BYTES = 16


def _plus(a: Any, b: Any) -> Any:
    return a + b


def _read(pointer: Any, index: int, width: int) -> Any:
    return pointer[index] if width == 1 else load_wide(pointer, index, width)


def finished(total: Any, addend: Any, alpha: Any, beta: Any) -> Any:
    """A factor of 0 drops its term, and one of 1 leaves it alone, even if it is not finite."""
    value = like(0, total) if alpha == 0 else total if alpha == 1 else total * alpha
    return value if beta == 0 else value + (addend if beta == 1 else addend * beta)


def _finish(product: Product, target: Any, addend: Any, total: Any) -> None:
    target[0] = finished(total, like(0, addend) if product.beta == 0 else addend[0], product.alpha, product.beta)


def _share(depth_step: int) -> tuple[int, int]:
    """The line and depth of the first element that this thread fetches. A warp runs along memory."""
    thread = thread_index()
    return (thread >> 3, thread & 7) if depth_step == 1 else (thread & 31, thread >> 5)


def _fetch(held: Any, first: Any, line_step: int, depth_step: int, lines: int, depth: int) -> None:
    line, k = _share(depth_step)
    mine = first + (line * line_step + k * depth_step)
    for i in unroll(2):
        for j in unroll(2):
            is_inside = (line + 32 * i < lines) & (k + 8 * j < depth)
            held[2 * i + j] = mine[32 * i * line_step + 8 * j * depth_step] if is_inside else like(0, first)


def _publish(tile: Any, held: Any, depth_step: int) -> None:
    line, k = _share(depth_step)
    for i in unroll(2):
        for j in unroll(2):
            tile[(k + 8 * j) * _PITCH + line + 32 * i] = held[2 * i + j]


def _accumulate(totals: Any, left: Any, right: Any, width: int) -> None:
    for k in unroll(_DEPTH):
        for i in unroll(0, 4, width):
            factors = _read(left, k * _PITCH + i, width)
            for j in unroll(0, 4, width):
                values = _read(right, k * _PITCH + 16 * j, width)
                for row in unroll(width):
                    at = ((i + row) * 4 + j) // width
                    totals[at] = fma(splat(lane(factors, row), width), values, totals[at])


def multiply_tiles(product: Product, rows: int, columns: int, depth: int, width: int, left: Any, right: Any) -> None:
    across, down = divide_unsigned(columns + SIDE - 1, SIDE), divide_unsigned(rows + SIDE - 1, SIDE)
    band = divide_unsigned(block_index(), across)
    plane = divide_unsigned(band, down)
    top, first = (band - plane * down) * SIDE, (block_index() - band * across) * SIDE
    multiply_tile(product, plane, top, first, rows - top, columns - first, depth, width, left, right)


def multiply_tile(
    product: Product, plane: int, top: int, first: int, height: int, span: int, depth: int, width: int, *shared: Any
) -> None:
    """The next slice of each operand is fetched into registers while the one in shared memory is used."""
    of_out, of_a, of_b, of_addend = product.out[1], product.a[1], product.b[1], product.addend[1]
    a, b = corner(product.a, product.planes, plane, top, 0), corner(product.b, product.planes, plane, 0, first)
    left, right = shared
    row, column = (thread_index() >> 4) * 4, (thread_index() & 15) * width
    is_needed = (row < height) & (column < span)
    totals = local(splat(like(0, a), width), 16 // width)
    for i in unroll(16 // width):
        totals[i] = splat(like(0, a), width)
    next_a, next_b = local(like(0, a), 4), local(like(0, b), 4)
    _fetch(next_a, a, of_a.row, of_a.column, height, depth)
    _fetch(next_b, b, of_b.column, of_b.row, span, depth)
    for k in rolled(_DEPTH, depth + _DEPTH, _DEPTH):
        # The two halves of shared memory take turns, so one barrier is enough.
        half = (k & _DEPTH) * _PITCH
        _publish(left + half, next_a, of_a.column)
        _publish(right + half, next_b, of_b.row)
        sync_block()
        _fetch(next_a, a + k * of_a.column, of_a.row, of_a.column, height, depth - k)
        _fetch(next_b, b + k * of_b.row, of_b.column, of_b.row, span, depth - k)
        if is_needed:
            _accumulate(totals, left + (half + row), right + (half + column), width)
    out = corner(product.out, product.planes, plane, top + row, first + column)
    addend = corner(product.addend, product.planes, plane, top + row, first + column)
    for i in unroll(4):
        for j in unroll(4):
            offset = j // width * width * 16 + j % width
            if (row + i < height) & (column + offset < span):
                target = out + (i * of_out.row + offset * of_out.column)
                source = addend + (i * of_addend.row + offset * of_addend.column)
                _finish(product, target, source, lane(totals[(i * 4 + j) // width], j % width))


def multiply_row(product: Product, results: int, columns: int, depth: int, width: int) -> None:
    """`a` has one row, and a warp computes each result."""
    result = block_index() * _DOT_WARPS + warp_index()
    if result >= results:
        return
    plane = divide_unsigned(result, columns)
    column = result - plane * columns
    a, b = corner(product.a, product.planes, plane, 0, 0), corner(product.b, product.planes, plane, 0, column)
    a_step, b_step, size = product.a[1].column, product.b[1].row, address_of(a + width) - address_of(a)
    is_wide = (a_step == 1) & (b_step == 1) & ((address_of(a) | address_of(b)) & size - 1 == 0)
    whole, run = depth & -width if is_wide else 0, WARP_SIZE * width
    totals, k = splat(like(0, a), width), lane_index() * width
    while k + 3 * run < whole:
        for step in unroll(4):
            totals = fma(_read(a, k + step * run, width), _read(b, k + step * run, width), totals)
        k += 4 * run
    while k < whole:
        totals = fma(_read(a, k, width), _read(b, k, width), totals)
        k += run
    total = vsum(totals)
    for rest in rolled(whole + lane_index(), depth, WARP_SIZE):
        total = fma(a[rest * a_step], b[rest * b_step], total)
    total = warp_reduce(total, _plus)
    if lane_index() == 0:
        target = corner(product.out, product.planes, plane, 0, column)
        _finish(product, target, corner(product.addend, product.planes, plane, 0, column), total)


def tile_count(out: Buffer) -> int:
    return prod(out.shape[:-2]) * -(-out.shape[-2] // SIDE) * -(-out.shape[-1] // SIDE)


def tile_tools(a: Buffer) -> tuple[Const, Scratch, Scratch]:
    """The last arguments of `multiply_tile`."""
    kind = dtypes.compute_type(a.dtype)
    shared = Scratch(kind, 2 * _DEPTH * _PITCH)
    return Const(1 if kind.is_complex else _WIDE_BYTES // kind.itemsize), shared, shared


def launch_tiles(plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer, alpha: Scalar, beta: Scalar) -> None:
    product, sizes = product_of((out, a, b, addend), alpha, beta), (*out.shape[-2:], a.shape[-1])
    plan.launch_blocks(multiply_tiles, tile_count(out), THREADS, product, *sizes, *tile_tools(a))


def launch_row(plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer, alpha: Scalar, beta: Scalar) -> None:
    # Integers are computed as int64, so more than 4 of them would crowd the registers.
    width = 1 if a.dtype.is_complex else _WIDE_BYTES // max(a.dtype.itemsize, 2 if a.dtype.is_floating_point else 4)
    product, sizes = product_of((out, a, b, addend), alpha, beta), (out.numel, out.shape[-1], a.shape[-1])
    blocks = -(-out.numel // _DOT_WARPS)
    plan.launch_blocks(multiply_row, blocks, _DOT_WARPS * WARP_SIZE, product, *sizes, Const(width))
