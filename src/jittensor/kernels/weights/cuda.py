"""Few rows unpack the weights in registers. Many expand a block of them at a time, for the dense product."""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.cuda.abi import WARP_SIZE
from jittensor.codegen.cuda.vocabulary import (
    block_index,
    is_emulated,
    ptx,
    shuffle_xor,
    sync_block,
    thread_index,
    warp_index,
)
from jittensor.codegen.vocabulary import (
    In,
    Out,
    convert,
    divide_unsigned,
    dtype_of,
    fma,
    iota,
    lane,
    like,
    local,
    rolled,
    unroll,
    where,
)
from jittensor.core import dtypes
from jittensor.core.dtypes import int32
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.matmul.cuda import multiply
from jittensor.kernels.matmul.matrices import transposed
from jittensor.kernels.weights.formats import FORMATS, RUN, Weight, read_run, weight_of
from jittensor.kernels.weights.portable import expand_rows

_THREADS = 256
_WARPS = _THREADS // WARP_SIZE
# A block's columns of the result. In every format, a warp then reads whole sectors of 32 bytes.
_COLUMNS = 8
_TILE_ROWS, _FEW_ROWS = 4, 16
_EXPANDED_BYTES = 64 << 20
# A block's square of a product of bytes, and its words of the sum at a time. The spare word spreads the banks.
_SIDE, _WORDS = 64, 8
_PITCH = _WORDS + 1


def multiply_rows(
    out: Out, x: In, bias: Any, has_bias: int, count: int, weight: Weight, decode: Any, rows: int, partials: Any
) -> None:
    """A block makes a few columns of a few rows. Each thread takes every 32nd run of one column's sum."""
    groups = divide_unsigned(weight.rows + _COLUMNS - 1, _COLUMNS)
    band, member = divide_unsigned(block_index(), groups), thread_index() & _COLUMNS - 1
    top, column = band * rows, (block_index() - band * groups) * _COLUMNS + member
    totals = local(like(0, x), rows)
    for i in unroll(rows):
        totals[i] = 0
    for k in rolled(thread_index() // _COLUMNS * RUN, weight.depth, _THREADS // _COLUMNS * RUN):
        run = decode(weight, min(column, weight.rows - 1), k)
        if k + RUN > weight.depth:
            run = where(iota(RUN) < weight.depth - k, run, 0)
        for i in unroll(rows):
            factors = read_run(x + (min(top + i, count - 1) * weight.depth + k), 1, weight.depth - k, RUN)
            for place in unroll(RUN):
                totals[i] = fma(lane(factors, place), lane(run, place), totals[i])
    for i in unroll(rows):
        total = totals[i] + shuffle_xor(totals[i], _COLUMNS)
        total += shuffle_xor(total, 2 * _COLUMNS)
        if thread_index() & WARP_SIZE - 1 < _COLUMNS:
            partials[(warp_index() * rows + i) * _COLUMNS + member] = total
    sync_block()
    row = top + thread_index() // _COLUMNS
    if (row < min(top + rows, count)) & (column < weight.rows):
        total = partials[thread_index()]
        for warp in unroll(1, _WARPS):
            total += partials[warp * rows * _COLUMNS + thread_index()]
        out[row * weight.rows + column] = total + bias[column] if has_bias else total


def _dot_word(total: Any, a: Any, b: Any, is_signed: bool) -> Any:
    if is_emulated():
        for shift in unroll(0, 32, 8):
            left = convert(convert(a >> shift, dtypes.int8 if is_signed else dtypes.uint8), int32)
            total += left * convert(convert(b >> shift, dtypes.int8), int32)
        return total
    return ptx("dp4a.s32.s32 $0, $1, $2, $3;" if is_signed else "dp4a.u32.s32 $0, $1, $2, $3;", int32, a, b, total)


def _share_words(shared: Any, operand: Any, first: int, k: int, depth: int) -> None:
    """`operand` is (pointer, lines, stride of lines, stride along the sum). A warp runs along memory."""
    pointer, lines, line_step, step = operand
    for at in unroll(0, _SIDE * _WORDS, _THREADS):
        index = at + thread_index()
        line, word = (index // _WORDS, index % _WORDS) if step == 1 else (index % _SIDE, index // _SIDE)
        source, packed = pointer + ((first + line) * line_step + (k + 4 * word) * step), convert(0, int32)
        for place in unroll(4):
            if (first + line < lines) & (k + 4 * word + place < depth):
                packed |= (convert(source[place * step], int32) & 255) << 8 * place
        shared[line * _PITCH + word] = packed


def multiply_bytes(out: Out, out_row: int, a: Any, b: Any, depth: int, left: Any, right: Any) -> None:
    """Each of 16 x 16 threads makes 4 x 4 elements, which lie 16 apart."""
    across = divide_unsigned(b[1] + _SIDE - 1, _SIDE)
    band = divide_unsigned(block_index(), across)
    top, first = band * _SIDE, (block_index() - band * across) * _SIDE
    row, column, totals = thread_index() >> 4, thread_index() & 15, local(convert(0, int32), 16)
    for at in unroll(16):
        totals[at] = 0
    for k in rolled(0, depth, 4 * _WORDS):
        sync_block()
        _share_words(left, a, top, k, depth)
        _share_words(right, b, first, k, depth)
        sync_block()
        for word in rolled(_WORDS):
            for at in unroll(16):
                x = convert(left[(row + 16 * (at >> 2)) * _PITCH + word], int32)
                y = convert(right[(column + 16 * (at & 3)) * _PITCH + word], int32)
                totals[at] = _dot_word(totals[at], x, y, dtype_of(a[0]) is dtypes.int8)
    for at in unroll(16):
        i, j = top + row + 16 * (at >> 2), first + column + 16 * (at & 3)
        if (i < a[1]) & (j < b[1]):
            out[i * out_row + j] = totals[at]


def int_mm(plan: Plan, out: Buffer, self: Buffer, mat2: Buffer) -> None:
    a, b = [(x, x.shape[0], *x.strides) for x in (self, transposed(mat2))]
    blocks, shared = -(-out.shape[0] // _SIDE) * -(-out.shape[1] // _SIDE), Scratch(int32, _SIDE * _PITCH)
    plan.launch_blocks(multiply_bytes, blocks, _THREADS, out, out.strides[0], a, b, self.shape[1], shared, shared)


def _multiply_expanded(plan: Plan, out: Buffer, x: Buffer, bias: Buffer | None, weight: Weight, format: str) -> None:
    height = min(weight.rows, max(1, _EXPANDED_BYTES // (weight.depth * x.dtype.itemsize * _SIDE)) * _SIDE)
    expanded = plan.empty((height, weight.depth), x.dtype)
    for first in range(0, weight.rows, height):
        span = min(height, weight.rows - first)
        block, target = expanded.narrow(0, 0, span), out.narrow(1, first, span)
        expand_rows(plan, block, weight, format, first)
        if x.dtype is dtypes.int8:
            int_mm(plan, target, x, transposed(block))
        else:
            multiply(plan, target, x, transposed(block), bias and bias.narrow(0, first, span))
    if x.dtype is dtypes.int8 and bias is not None:
        plan.run("add.Tensor", out, bias, out=out)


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
    out, x = plan.reshape(out, (count, weight.rows)), plan.reshape(input, (count, weight.depth))
    if count > _FEW_ROWS and weight.depth:
        _multiply_expanded(plan, out, x, bias, weight, format)
        return
    rows = 1 if count == 1 else _TILE_ROWS
    operands = out, plan.contiguous(x), plan.contiguous(bias) if bias else out, int(bias is not None), count, weight
    tools = FORMATS[format].decode, Const(rows), Scratch(dtypes.compute_type(x.dtype), _WARPS * rows * _COLUMNS)
    plan.launch_blocks(multiply_rows, -(-count // rows) * -(-weight.rows // _COLUMNS), _THREADS, *operands, *tools)
