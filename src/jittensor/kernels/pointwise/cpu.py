"""The CPU's loop round a scalar function. One compiled kernel serves every shape, stride and broadcast.

It walks planes of rows. Along a row an operand is either consecutive or one repeated value; any other is copied first.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.target import VECTOR_BYTES, VECTOR_REGISTERS
from jittensor.codegen.vocabulary import (
    In,
    Out,
    divide_unsigned,
    each,
    first_lanes,
    gather,
    iota,
    is_tuple,
    splat,
    unroll,
    vload,
    vload_first,
    vstore,
    vstore_first,
    where,
    with_lane,
)
from jittensor.core import dtypes
from jittensor.core.shapes import dense_strides
from jittensor.core.spec import Spec
from jittensor.dispatch.plan import Buffer, Plan
from jittensor.kernels.pointwise.layout import distinct, merged_layout, outermost_first, plane_offset

# Up to this many strided elements are taken one to a row, which costs less than a copy.
_FEW_ELEMENTS = 64
# From this many on, elements that are only a few apart get a loop of their own, and no copy.
_MANY_SPACED, _WIDEST_STEP = 1 << 16, 4
_ROW_NANOSECONDS = 5.0
# Many short rows are joined, if the operands that must be written out for that are small and read several times.
_SHORT_ROW = 128
_MANY_ROWS = 512
_JOINED_ROWS = 32
_LEAST_REUSE = 8
_LARGEST_WRITTEN_OUT = 1 << 16
# A function that costs this much is a long chain of steps, which two registers take side by side.
_LONG_CHAIN_NANOSECONDS = 0.3
# Several such functions that `compile` has fused take four.
_LONG_FORMULA_NANOSECONDS = 1.0
# From this many elements on, a cheap function of scalars is compiled again for its pattern of broadcasts.
_CHEAP_SCALAR_NANOSECONDS = 2.0
_MANY_SCALARS = 4096


class Walk(NamedTuple):
    pointer: Any
    row_stride: int
    plane_strides: Any
    # All ones for consecutive elements. Zero for a repeated one, which is read from a copy in each lane of `spare`.
    index_mask: int
    spare: Any


class FixedWalk(NamedTuple):
    """A `Walk` of scalars with a constant mask, over which LLVM can vectorise the loop."""

    pointer: In
    row_stride: int
    plane_strides: Any
    index_mask: Const


class SpacedWalk(NamedTuple):
    """A walk of elements a few apart, which are loaded lane by lane. It is never of scalars."""

    pointer: Any
    row_stride: int
    plane_strides: Any
    step: int


class Target(NamedTuple):
    pointer: Out
    row_stride: int
    plane_strides: Any


def _enter_plane(operand: Any, plane: int, rank: int, sizes: In) -> Any:
    if is_tuple(operand):
        return operand.pointer + plane_offset(plane, rank, sizes, operand.plane_strides)
    return operand


def _enter_row(operand: Any, base: Any, row: int, width: int) -> Any:
    if is_tuple(operand):
        first = base + row * operand.row_stride
        if width == 1:
            return first, operand.index_mask
        if len(operand) == 4:
            return first, operand.step, None
        vstore(operand.spare, 0, splat(first[0], width))
        return where(operand.index_mask, first, operand.spare), operand.index_mask
    return operand


def _read(source: Any, index: int, width: int) -> Any:
    if is_tuple(source) and len(source) == 3:
        spaced = splat(source[0][index * source[1]], width)
        for lane in unroll(1, width):
            spaced = with_lane(spaced, lane, source[0][(index + lane) * source[1]])
        return spaced
    return vload(source[0], index & source[1], width) if is_tuple(source) else source


def _read_first(source: Any, index: int, count: int, width: int) -> Any:
    # The unused lanes hold 1, which no function takes for an error or a slow case.
    if is_tuple(source) and len(source) == 3:
        return gather(source[0], (iota(width) + index) * source[1], first_lanes(count, width), 1)
    return vload_first(source[0], index & source[1], count, 1, width) if is_tuple(source) else source


def map_rows(
    start: int,
    stop: int,
    function: Any,
    width: int,
    rank: int,
    sizes: In,
    rows: int,
    columns: int,
    out: Target,
    *operands: Any,
) -> None:
    row = divide_unsigned(start, columns)
    plane = divide_unsigned(row, rows)
    index, row = start - row * columns, row - plane * rows
    left = stop - start
    while left > 0:
        first = out.pointer + plane_offset(plane, rank, sizes, out.plane_strides)
        bases = each(_enter_plane, operands, plane, rank, sizes)
        while (row < rows) & (left > 0):
            target = first + row * out.row_stride
            sources = each(_enter_row, operands, bases, row, width)
            end = min(columns, index + left)
            left -= end - index
            while index + width <= end:
                vstore(target, index, splat(function(*each(_read, sources, index, width)), width))
                index += width
            if width > 1 and index < end:
                result = function(*each(_read_first, sources, index, end - index, width))
                vstore_first(target, index, splat(result, width), end - index)
            index, row = 0, row + 1
        row, plane = 0, plane + 1


def _width(function: Callable[..., Any], buffers: Sequence[Buffer], cost: float) -> int:
    widest = 2
    for buffer in buffers:
        if buffer.dtype.is_complex:
            return 1
        widest = max(widest, buffer.dtype.itemsize, 4 if buffer.dtype.category == dtypes.FLOATING else 1)
    is_long_formula = hasattr(function, "terms") and cost >= _LONG_FORMULA_NANOSECONDS
    # Widening and rounding make the chain longer still.
    long_chain = 4 if VECTOR_REGISTERS >= 32 and buffers[0].dtype in (dtypes.float16, dtypes.bfloat16) else 2
    return VECTOR_BYTES // widest * (4 if is_long_formula else long_chain if cost >= _LONG_CHAIN_NANOSECONDS else 1)


def _temporary_like(plan: Plan, source: Buffer, model: Buffer, dtype: dtypes.dtype) -> Buffer:
    """A dense buffer for the distinct elements of `source`, with its dimensions in the order of `model`'s."""
    shape = distinct(source).shape
    added = model.ndim - len(shape)
    strides = dense_strides(shape, [dim - added for dim in outermost_first(model) if dim >= added])
    return plan.allocate(Spec.of(shape, dtype, plan.device, strides))


def _is_joined(sizes: list[int], strides: list[int]) -> bool:
    """Whether each row starts where the one before it ends."""
    return strides[-2] == strides[-1] * sizes[-1]


def _replaced(operands: Sequence[Any], buffers: Sequence[Buffer]) -> list[Any]:
    fresh = iter(buffers)
    return [next(fresh) if isinstance(each, Buffer) else each for each in operands]


def _with_longer_rows(
    plan: Plan, buffers: list[Buffer], sizes: list[int], strides: list[list[int]]
) -> list[list[Buffer]]:
    """The buffers of one or two launches in which short rows are joined; of none if that does not pay.

    The small operands that keep the rows apart are written out for a whole plane.
    """
    *outer, rows, columns = sizes
    views = [buffer.as_strided(sizes, each) for buffer, each in zip(buffers, strides, strict=True)]
    apart = [view for view, each in zip(views, strides, strict=True) if not _is_joined(sizes, each)]
    if views[0] in apart:
        return []
    if rows >= _LEAST_REUSE * _JOINED_ROWS and not any(view.strides[-2] for view in apart):
        # Every row of those operands is the same, so a few rows can stand for a plane.
        groups, rest = divmod(rows, _JOINED_ROWS)
        leftovers = [[view.narrow(len(outer), rows - rest, rest) for view in views]] if rest else []
        shape = (*outer, groups, _JOINED_ROWS, columns)
        grouped = [
            view.as_strided(shape, (*each[:-2], each[-2] * _JOINED_ROWS, *each[-2:]))
            for view, each in zip(views, strides, strict=True)
        ]
        apart, views = [new for new, old in zip(grouped, views, strict=True) if old in apart], grouped
    else:
        leftovers = []
    for view in apart:
        shape = (*distinct(view).shape[:-2], *view.shape[-2:])
        if prod(shape) > min(view.numel // _LEAST_REUSE, _LARGEST_WRITTEN_OUT):
            return []
    for view in apart:
        small = view.as_strided((*distinct(view).shape[:-2], *view.shape[-2:]), view.strides)
        views[views.index(view)] = plan.copy(plan.empty(small.shape, small.dtype), small)
    return [views, *leftovers]


def launch_map(
    plan: Plan, function: Callable[..., Any], out: Buffer, operands: Sequence[Any], cost: float, vectorised: bool
) -> None:
    sources = [each for each in operands if isinstance(each, Buffer)]
    sizes, strides = merged_layout(out, *sources)
    is_large = out.numel >= _MANY_SPACED and sizes[-1] >= _SHORT_ROW and strides[0][-1] == 1
    widest_step = _WIDEST_STEP if is_large and vectorised and _width(function, [out, *sources], cost) > 1 else 1
    if any(each[-1] > widest_step for each in strides):
        if out.numel <= _FEW_ELEMENTS:
            sizes, strides = [*sizes, 1], [[*each, 1] for each in strides]
        elif strides[0][-1] > 1:
            result = _temporary_like(plan, out, out, out.dtype)
            launch_map(plan, function, result, operands, cost, vectorised)
            plan.copy(out, result)
            return
        else:
            sources = [
                plan.copy(_temporary_like(plan, source, out, source.dtype), distinct(source))
                if each[-1] > 1
                else source
                for source, each in zip(sources, strides[1:], strict=True)
            ]
            launch_map(plan, function, out, _replaced(operands, sources), cost, vectorised)
            return
    elif sizes[-1] < _SHORT_ROW and out.numel >= _MANY_ROWS * sizes[-1]:
        parts = _with_longer_rows(plan, [out, *sources], sizes, strides)
        for part, *part_sources in parts:
            launch_map(plan, function, part, _replaced(operands, part_sources), cost, vectorised)
        if parts:
            return
    plan.launch(map_rows, out.numel, *row_arguments(function, out, operands, cost, vectorised, sizes, strides))


def row_arguments(
    function: Callable[..., Any],
    out: Buffer,
    operands: Sequence[Any],
    cost: float,
    vectorised: bool,
    sizes: list[int],
    strides: list[list[int]],
) -> tuple[Any, ...]:
    """The cost of an element, and then what `map_rows` takes."""
    width = _width(function, [out, *[each for each in operands if isinstance(each, Buffer)]], cost) if vectorised else 1
    missing = max(0, 3 - len(sizes))
    columns, rows, *outer = sizes[::-1] + [1] * missing
    steps = iter([each[::-1] + [0] * missing for each in strides])
    _, row_stride, *plane_strides = next(steps)
    arguments: list[Any] = [Target._make((out, row_stride, plane_strides))]
    # Complex numbers have no Vecs, but LLVM vectorises cheap functions of them if it knows which operands repeat.
    knows_steps = width == 1 and cost <= _CHEAP_SCALAR_NANOSECONDS and columns > 1 and out.numel >= _MANY_SCALARS
    for operand in operands:
        if isinstance(operand, Buffer):
            step, row_stride, *plane_strides = next(steps)
            mask = -1 if step else 0
            if step > 1:
                operand = SpacedWalk(operand, row_stride, plane_strides, step)
            elif knows_steps:
                operand = FixedWalk._make((operand, row_stride, plane_strides, Const(mask)))
            else:
                operand = Walk(operand, row_stride, plane_strides, mask, Scratch(operand.dtype, width))
        arguments.append(operand)
    cost += _ROW_NANOSECONDS / columns
    return cost, function, Const(width), len(outer), outer, rows, columns, *arguments
