"""Runs a function of one position over a strided grid. The function is portable; only the loop round it differs.

The function is `body(at, target, *arguments)`, where `at` holds the position's offset under each set of strides.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import In, Out, divide_unsigned, each, rolled
from jittensor.core import devices
from jittensor.core.shapes import Shape, merge_dims
from jittensor.dispatch import Buffer, Plan

_ROW_NANOSECONDS = 3.0


class Grid(NamedTuple):
    """Tables of sizes and of each operand's strides, innermost dimension first."""

    rank: int
    sizes: Any
    strides: Any


class Axis(NamedTuple):
    size: int
    steps: Any


def grid_of(shape: Sequence[int], strides: Sequence[Sequence[int]]) -> Grid:
    sizes, merged = merge_dims(tuple(shape), *map(tuple, strides))
    return Grid(len(sizes), sizes[::-1], tuple([steps[::-1] for steps in merged]))


def peel(grid: Grid) -> tuple[Axis, Grid]:
    """The innermost dimension, and the others."""
    axis = Axis(grid.sizes[0], tuple([steps[0] for steps in grid.strides]))
    return axis, Grid(max(1, grid.rank - 1), grid.sizes[1:] or [1], tuple([steps[1:] or [0] for steps in grid.strides]))


def advance(offset: int, step: int, count: int) -> int:
    return offset + step * count


def _along(offset: int, strides: In, dim: int, count: int) -> int:
    return offset + strides[dim] * count


def locate(position: int, grid: Grid) -> Any:
    """The offset of each operand at a position in row-major order."""
    at = each(_along, 0, grid.strides, 0, 0)
    for dim in rolled(grid.rank - 1):
        outer = divide_unsigned(position, grid.sizes[dim])
        at = each(_along, at, grid.strides, dim, position - outer * grid.sizes[dim])
        position = outer
    return each(_along, at, grid.strides, grid.rank - 1, position)


def visit_one(position: int, body: Any, grid: Grid, target: Out, *arguments: In) -> None:
    body(locate(position, grid), target, *arguments)


def _visit_rows(
    start: int,
    stop: int,
    body: Any,
    planes: Grid,
    rows: Axis,
    columns: Axis,
    usual: Any,
    is_usual: int,
    target: Out,
    *arguments: In,
) -> None:
    row = divide_unsigned(start, columns.size)
    plane = divide_unsigned(row, rows.size)
    first, row = start - row * columns.size, row - plane * rows.size
    left = stop - start
    while left > 0:
        corner = locate(plane, planes)
        while (row < rows.size) & (left > 0):
            at = each(advance, corner, rows.steps, row)
            end = min(columns.size, first + left)
            if is_usual:
                for column in range(first, end):
                    body(each(advance, at, usual, column), target, *arguments)
            else:
                for column in rolled(first, end):
                    body(each(advance, at, columns.steps, column), target, *arguments)
            left -= end - first
            first, row = 0, row + 1
        row, plane = 0, plane + 1


def runs_in_ranges(plan: Plan) -> bool:
    """Whether the device gives a worker a range of items, rather than one."""
    return plan.device is devices.CPU


def visit(
    plan: Plan,
    body: Callable[..., None],
    shape: Shape,
    strides: Sequence[Sequence[int]],
    usual: Shape,
    cost: float,
    target: Buffer,
    *arguments: Any,
) -> None:
    """Plan `body` for each position of `shape`. It writes only to `target`, and each position to its own elements.

    The CPU vectorises rows whose steps are the `usual` ones. Positions are walked in the order of the first strides.
    """
    if not (count := prod(shape)):
        return
    order = sorted(range(len(shape)), key=lambda dim: -strides[0][dim])
    grid = grid_of([shape[dim] for dim in order], [[steps[dim] for dim in order] for steps in strides])
    if not runs_in_ranges(plan):
        plan.for_each(visit_one, count, cost, body, grid, target, *arguments)
        return
    columns, grid = peel(grid)
    rows, planes = peel(grid)
    is_usual = columns.steps == usual
    cost = (cost if is_usual else max(cost, 0.8)) + _ROW_NANOSECONDS / columns.size
    plan.launch(_visit_rows, count, cost, body, planes, rows, columns, Const(usual), int(is_usual), target, *arguments)
