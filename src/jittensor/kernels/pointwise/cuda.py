"""The CUDA grid round a scalar function. One compiled kernel serves every shape, stride and broadcast.

A thread takes a chunk of a row that is 16 bytes of the widest operand, and moves it in one access where it can.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.cuda.vocabulary import load_wide, store_wide
from jittensor.codegen.vocabulary import (
    In,
    divide_unsigned,
    each,
    first_lanes,
    gather,
    iota,
    is_tuple,
    rolled,
    scatter,
    splat,
)
from jittensor.dispatch.plan import Buffer, Plan
from jittensor.kernels.alignment import is_aligned
from jittensor.kernels.pointwise.layout import merged_layout

CHUNK_BYTES = 16


class Walk(NamedTuple):
    pointer: Any
    step: int
    # Of the dimensions outside a row, innermost first.
    strides: Any


def _start(operand: Any, column: int) -> Any:
    return operand.pointer + column * operand.step if is_tuple(operand) else operand


def _advance(operand: Any, place: Any, dim: int, position: int) -> Any:
    return place + position * operand.strides[dim] if is_tuple(operand) else place


def _is_wide(place: Any, step: int, count: int, width: int) -> bool:
    return (step == 1) & (count >= width) & is_aligned(place, width)


def _read(operand: Any, place: Any, count: int, width: int) -> Any:
    if not is_tuple(operand):
        return operand
    if width == 1 or operand.step == 0:
        return splat(place[0], width)
    if _is_wide(place, operand.step, count, width):
        return load_wide(place, 0, width)
    # The unused lanes hold 1, which no function takes for an error or a slow case.
    return gather(place, iota(width) * operand.step, first_lanes(count, width), 1)


def map_chunk(
    chunk: int, function: Any, width: int, rank: int, sizes: In, row_chunks: int, columns: int, out: Any, *operands: Any
) -> None:
    row = divide_unsigned(chunk, row_chunks) if rank else 0
    column = (chunk - row * row_chunks) * width
    target, places = _start(out, column), each(_start, operands, column)
    for dim in rolled(rank):
        outer = divide_unsigned(row, sizes[dim]) if dim + 1 < rank else 0
        position, row = row - outer * sizes[dim], outer
        target, places = _advance(out, target, dim, position), each(_advance, operands, places, dim, position)
    count = columns - column
    result = splat(function(*each(_read, operands, places, count, width)), width)
    if width == 1:
        target[0] = result
    elif _is_wide(target, out.step, count, width):
        store_wide(target, 0, result)
    else:
        scatter(target, iota(width) * out.step, result, first_lanes(count, width))


def launch_map(
    plan: Plan, function: Callable[..., Any], out: Buffer, operands: Sequence[Any], cost: float, vectorised: bool
) -> None:
    sources = [each for each in operands if isinstance(each, Buffer)]
    sizes, strides = merged_layout(out, *sources)
    kinds = [each.dtype for each in (out, *sources)]
    # Integers are computed as int64, so more than 4 of them would crowd the registers.
    widest = max([max(kind.itemsize, 2 if kind.is_floating_point else 4) for kind in kinds])
    width = CHUNK_BYTES // widest if vectorised and not any(kind.is_complex for kind in kinds) else 1
    steps = iter([each[::-1] for each in strides])

    def walk(buffer: Buffer) -> Walk:
        step, *outer = next(steps)
        return Walk(buffer, step, outer)

    arguments = [walk(each) if isinstance(each, Buffer) else each for each in (out, *operands)]
    columns, *outer = sizes[::-1]
    row_chunks = -(-columns // width)
    chunks = out.numel // columns * row_chunks
    plan.for_each(map_chunk, chunks, cost, function, Const(width), len(outer), outer, row_chunks, columns, *arguments)
