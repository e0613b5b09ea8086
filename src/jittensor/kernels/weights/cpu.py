"""Chooses the CPU's kernel for a product with compressed weights. No sum is split between threads."""

from __future__ import annotations

from math import prod

from jittensor.codegen.arguments import Address, Const, Routine, Scratch
from jittensor.codegen.target import L2_BYTES, VECTOR_REGISTERS, lanes
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.cuts import Axis, split
from jittensor.kernels.matmul import tile
from jittensor.kernels.matmul.matrices import transposed
from jittensor.kernels.matmul.tile import TILE_ROWS, VECTOR_NANOSECONDS, block_routine, pack_routine, panel_width
from jittensor.kernels.weights import cpu_panels, cpu_rows
from jittensor.kernels.weights.cpu_rows import DOT_COLUMNS, Rows
from jittensor.kernels.weights.formats import INT4, INT8, PAIRS, RUN, STRIP, Weight, weight_of
from jittensor.runtime import threads

_DOT_ROWS = 4 if VECTOR_REGISTERS == 32 else 2
# Up to so many rows, the weights are unpacked in registers for each tile of them.
_FEW_ROWS = {INT8: 8 * _DOT_ROWS, INT4: 3, PAIRS: 6}
# A panel stays in the second-level cache, or in the first if few rows use it.
_DEPTH_BLOCK, _SHALLOW_BLOCK, _SHALLOW_ROWS = 512, 64, 4 * TILE_ROWS
_PAIRS_BLOCK = 128


def blocks_of(rows: int, columns: int, width: int) -> tuple[Axis, Axis]:
    """Bands of rows that fit the cache, and runs of panels. Each band unpacks the panels again."""
    workers, panels = threads.get_num_threads(), -(-columns // width)
    bands = max(-(-rows * _DEPTH_BLOCK * 2 // L2_BYTES), -(-2 * workers // panels) if rows > columns else 1)
    return split(rows, bands, TILE_ROWS), split(columns, -(-8 * workers // bands), width)


def padded(plan: Plan, x: Buffer, unit: int, dtype: dtypes.dtype) -> Buffer:
    """A contiguous matrix whose rows have zeros up to a multiple of `unit`."""
    if not x.shape[1] % unit:
        return plan.contiguous(x, dtype)
    whole = plan.fill(plan.empty((x.shape[0], -(-x.shape[1] // unit) * unit), dtype), 0)
    plan.copy(whole.narrow(1, 0, x.shape[1]), x)
    return whole


def _rows(out: Buffer, x: Buffer, bias: Buffer | None) -> Rows:
    return Rows(out, x, bias or out, int(bias is not None), *x.shape)


def _launch_few(plan: Plan, out: Buffer, x: Buffer, bias: Buffer | None, weight: Weight, format: str) -> None:
    rows = _rows(out, x, bias)
    cost = 2 * VECTOR_NANOSECONDS * rows.height * (16 + weight.depth / lanes(x.dtype))
    if format == INT4:
        plan.launch(cpu_rows.int4_products, -(-weight.rows // STRIP), STRIP * cost, rows, weight)
        return
    if format == INT8:
        method = cpu_rows.int8_step, Const(1), Const(_DOT_ROWS if rows.height > _DOT_ROWS // 2 else 1), True
    else:
        method = cpu_rows.pairs_step, Const(2), Const(1), False
    plan.launch(cpu_rows.dot_products, -(-weight.rows // DOT_COLUMNS), DOT_COLUMNS * cost, rows, weight, *method)


def _launch_panels(plan: Plan, out: Buffer, x: Buffer, bias: Buffer | None, weight: Weight, format: str) -> None:
    dtype, count = x.dtype, x.shape[0]
    result = out if out.dtype is dtype else plan.empty(out.shape, dtype)
    rows = _rows(result, x, bias and plan.converted(bias, dtype))
    bands, columns = blocks_of(count, weight.rows, panel_width(dtype))
    is_shallow = format == INT4 and count <= _SHALLOW_ROWS
    if is_shallow:
        columns = split(weight.rows, weight.rows, STRIP)
    depth = _SHALLOW_BLOCK if is_shallow else split(weight.depth, -(-weight.depth // _DEPTH_BLOCK), 16).block
    unpack, pack = cpu_panels.unpack_int4, None
    if format == INT8:
        unpack, pack = cpu_panels.unpack_int8, Routine(tile.pack, (0, 0, Address(dtype), 0, Address(dtypes.int8), 0, 0))
    cost = 20 + VECTOR_NANOSECONDS * (bands.block + 4) * columns.block / lanes(dtype) * weight.depth
    tools = Scratch(dtype, depth * panel_width(dtype)), unpack, block_routine(dtype), pack
    items = bands.blocks * columns.blocks
    plan.launch(cpu_panels.multiply_panels, items, cost, rows, weight, bands, columns, depth, *tools)
    if result is not out:
        plan.copy(out, result)


def _launch_pairs(plan: Plan, out: Buffer, x: Buffer, bias: Buffer | None, weight: Weight, format: str) -> None:
    dtype, count = x.dtype, x.shape[0]
    vectors = 1 if count <= lanes(dtype) else 2 if count <= 2 * lanes(dtype) else 4
    width = vectors * lanes(dtype)
    result = plan.empty((weight.rows, -(-count // width) * width), dtype)
    rows = _rows(result, x, bias and plan.converted(bias, dtype))
    block = split(weight.rows, -(-weight.rows // _PAIRS_BLOCK), 1)
    items, cost = block.blocks * -(-count // width), VECTOR_NANOSECONDS * block.block * vectors * weight.depth
    tools = Const(vectors), result.shape[1], Scratch(dtype, cpu_panels.PAIRS_DEPTH * width), pack_routine(dtype)
    plan.launch(cpu_panels.multiply_pairs, items, cost, rows, weight, block, *tools)
    plan.copy(out, transposed(result.narrow(1, 0, count)))


def compressed_linear(
    plan: Plan,
    out: Buffer,
    input: Buffer,
    values: Buffer,
    codes: Buffer,
    bias: Buffer | None,
    format: str,
    size: Shape,
    group_size: int,
) -> None:
    count, weight = prod(input.shape[:-1]), weight_of(plan, values, codes, format, size, group_size)
    is_few = not weight.depth or (count <= _FEW_ROWS[format] and weight.code_step == 1)
    unit = RUN if is_few and format == INT4 else 1
    x = padded(plan, plan.reshape(input, (count, weight.depth)), unit, dtypes.compute_type(input.dtype))
    launch = _launch_few if is_few else _launch_pairs if format == PAIRS else _launch_panels
    launch(plan, plan.reshape(out, (count, weight.rows)), x, bias and plan.contiguous(bias), weight, format)
