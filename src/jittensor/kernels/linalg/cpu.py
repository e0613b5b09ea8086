"""Many small real matrices at once, one in each lane of a Vec.

An item is a group of matrices, which is interleaved in scratch memory. The last group repeats the last matrix.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.vocabulary import (
    In,
    Out,
    Vec,
    copysign,
    lanes,
    like,
    local,
    maximum,
    rolled,
    splat,
    sqrt,
    unroll,
    vload,
    vstore,
    where,
)
from jittensor.core import devices, dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.linalg import portable
from jittensor.kernels.linalg.batches import SMALL, as_column, count_of
from jittensor.kernels.matmul.matrices import Planes, describe, transposed
from jittensor.kernels.pointwise.layout import plane_offset

_FEWEST = 8


def suits(plan: Plan, matrices: Buffer, count: int) -> bool:
    """Whether to take `count` problems with these matrices in lanes. Wider Vecs keep ahead of LAPACK for longer."""
    is_small = matrices.numel > 0 and max(matrices.shape[-2:]) <= max(SMALL, 3 * lanes(matrices.dtype) // 2)
    return plan.device is devices.CPU and not matrices.dtype.is_complex and count >= _FEWEST and is_small


def _locate(offsets: Out, operand: Any, planes: Planes, group: int, count: int, width: int) -> None:
    for lane in rolled(width):
        offsets[lane] = plane_offset(min(group * width + lane, count - 1), planes.rank, planes.sizes, operand[1].planes)


def _gather(line: Out, source: In, offsets: In, width: int) -> None:
    for lane in unroll(width):
        line[lane] = source[offsets[lane]]


def _load(tile: Out, operand: Any, offsets: In, rows: int, columns: int, width: int) -> None:
    for column in rolled(columns):
        for row in rolled(rows):
            source = operand[0] + (row * operand[1].row + column * operand[1].column)
            _gather(tile + (column * rows + row) * width, source, offsets, width)


def _store(target: Out, offsets: In, tile: In, count: int, step: int, width: int) -> None:
    for element in rolled(count):
        for lane in unroll(width):
            target[offsets[lane] + element * step] = tile[element * width + lane]


# A method works in place on interleaved matrices, and on a vector beside each: `method(a, vector, sizes, width)`.


def lu(a: Out, pivots: Out, sizes: Any, width: int) -> None:
    portable.lu_in_place(a, pivots, sizes[0], sizes[1], 1, width)


def cholesky(a: Out, vector: None, sizes: Any, width: int) -> None:
    portable.cholesky_in_place(a, sizes[0], width)


def _reflect_later_columns(a: Out, step: int, tau: Vec, rows: int, columns: int, width: int) -> None:
    pitch, top = rows * width, step * width
    for other in rolled(step + 1, columns):
        vector, line = a + step * pitch, a + other * pitch
        projection = vload(line, top)
        for at in rolled(top + width, pitch, width):
            projection += vload(vector, at) * vload(line, at)
        weight = where(tau == 0, 0, tau * projection)
        vstore(line, top, vload(line, top) - weight)
        portable.subtract_multiple(line, vector, weight, top + width, pitch, width)


def householder(a: Out, taus: Out, sizes: Any, width: int) -> None:
    """The packed QR factorisation, with LAPACK's signs. A column is scaled, so that its squares stay in range."""
    (rows, columns, steps), pitch = sizes, sizes[0] * width
    for step in rolled(steps):
        column, top = a + step * pitch, step * width
        first, largest = vload(column, top), splat(like(0, a))
        for at in rolled(top + width, pitch, width):
            largest = maximum(largest, abs(vload(column, at)))
        is_done = largest == 0
        scale = maximum(largest, abs(first))
        head = first / scale
        squares = head * head
        for at in rolled(top + width, pitch, width):
            scaled = vload(column, at) / scale
            squares += scaled * scaled
        norm = copysign(sqrt(squares), head)
        for at in rolled(top + width, pitch, width):
            vstore(column, at, where(is_done, 0, vload(column, at) / scale / (head + norm)))
        tau = where(is_done, 0, (head + norm) / norm)
        vstore(column, top, where(is_done, first, -norm * scale))
        vstore(taus, top, tau)
        _reflect_later_columns(a, step, tau, rows, columns, width)


def multiply_out(a: Out, taus: In, sizes: Any, width: int) -> None:
    """From the last column back, each reflection turns the later columns and then becomes its own."""
    rows, columns, steps = sizes
    for turn in rolled(columns):
        step = columns - 1 - turn
        column, tau = a + step * rows * width, splat(like(0, a))
        if step < steps:
            tau = vload(taus, step * width)
            _reflect_later_columns(a, step, tau, rows, columns, width)
        for row in rolled(rows):
            below = -tau * vload(column, row * width) if row > step and step < steps else like(0, tau)
            vstore(column, row * width, 1 - tau if row == step else below)


def _transform_groups(
    start: int, stop: int, method: Any, reads: bool, operands: Any, planes: Planes, count: int, sizes: Any, tiles: Any
) -> None:
    (out, a, vector), (rows, columns, length), width = operands, sizes, lanes(tiles[0])
    offsets = local(dtypes.int64, width)
    for group in rolled(start, stop):
        _locate(offsets, a, planes, group, count, width)
        _load(tiles[0], a, offsets, rows, columns, width)
        if vector is not None:
            _locate(offsets, vector, planes, group, count, width)
            if reads:
                _load(tiles[1], vector, offsets, length, 1, width)
        method(tiles[0], tiles[1], sizes, width)
        if vector is not None and not reads:
            _store(vector[0], offsets, tiles[1], length, vector[1].row, width)
        _locate(offsets, out, planes, group, count, width)
        for column in rolled(columns):
            _store(out[0] + column * out[1].column, offsets, tiles[0] + column * rows * width, rows, out[1].row, width)


def transform(plan: Plan, method: Callable[..., None], out: Buffer, a: Buffer, vector: Buffer | None = None) -> None:
    """`a` may be `out`. The vector is a result too, but for `multiply_out`."""
    (rows, columns), width, count = a.shape[-2:], lanes(a.dtype), count_of(a)
    planes, (*matrices, last) = describe((out, a, as_column(vector) if vector else a))
    tiles = Scratch(a.dtype, rows * columns * width), vector and Scratch(vector.dtype, rows * width)
    sizes, cost = (rows, columns, vector.shape[-1] if vector else 0), rows * columns * (0.6 * width + 0.3 * rows)
    operands = method, method is multiply_out, (*matrices, vector and last)
    plan.launch(_transform_groups, -(-count // width), cost, *operands, planes, count, sizes, tiles)


def _solve_groups(
    start: int, stop: int, operands: Any, planes: Planes, sizes: Any, steps: Any, tile: Any, values: Any, sources: Any
) -> None:
    """`sources` says where each row of each lane's right-hand side is, so exchanging rows only changes that."""
    (out, a, b, pivots), (count, size, columns, is_shared), width = operands, sizes, lanes(tile)
    (swaps, first, last, is_unit), offsets = steps, local(dtypes.int64, width)
    for group in rolled(start, stop):
        if group == start or not is_shared:
            _locate(offsets, a, planes, group, count, width)
            _load(tile, a, offsets, size, size, width)
        _locate(offsets, b, planes, group, count, width)
        for row in rolled(size):
            for lane in range(width):
                sources[row * width + lane] = offsets[lane] + row * b[1].row
        if swaps:
            _locate(offsets, pivots, planes, group, count, width)
            for row in rolled(size):
                for lane in rolled(width):
                    here, there = row * width + lane, (pivots[0][offsets[lane] + row] - 1) * width + lane
                    sources[here], sources[there] = sources[there], sources[here]
        _locate(offsets, out, planes, group, count, width)
        for column in rolled(columns):
            for row in rolled(size):
                _gather(values + row * width, b[0] + column * b[1].column, sources + row * width, width)
            for is_upper in rolled(first, last + 1):
                strides = (width, width, size * width)
                portable.substitute_in_place(
                    values, tile, strides, size, is_upper, is_unit * (is_upper == first), width
                )
            _store(out[0] + column * out[1].column, offsets, values, size, out[1].row, width)


def solve(plan: Plan, out: Buffer, a: Buffer, b: Buffer, upper: bool, unit: bool, pivots: Buffer | None = None) -> None:
    """With a triangle of `a`; or given our own `pivots`, with the LU factorisation that it holds. `b` may be `out`."""
    size, width, b = a.shape[-1], lanes(a.dtype), b.expand(out.shape)
    swaps = pivots is not None
    operands = [out, a, b, as_column(pivots) if pivots else plan.empty((1, 1), dtypes.int32)]
    operands = [x.expand((*out.shape[:-2], *x.shape[-2:])) for x in operands]
    if count_of(out) < _FEWEST:  # each column is a problem of its own
        operands = [
            as_column(transposed(x)) if position in (0, 2) else _repeated(x, out.shape[-1])
            for position, x in enumerate(operands)
        ]
    count, columns = count_of(operands[0]), operands[0].shape[-1]
    planes, described = describe(operands)
    is_shared = not any(described[1][1].planes)
    cost = size * (0.3 * width * (2 * columns + size * (not is_shared)) + 0.5 * size * columns)
    sizes, steps = (count, size, columns, int(is_shared)), (int(swaps), int(upper), int(upper or swaps), int(unit))
    scratch = Scratch(a.dtype, size * size * width), Scratch(a.dtype, size * width), Scratch(dtypes.int64, size * width)
    plan.launch(_solve_groups, -(-count // width), cost, tuple(described), planes, sizes, steps, *scratch)


def _repeated(x: Buffer, times: int) -> Buffer:
    """With one more batch dimension."""
    return x.as_strided((*x.shape[:-2], times, *x.shape[-2:]), (*x.strides[:-2], 0, *x.strides[-2:]))
