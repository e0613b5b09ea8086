"""Reading and writing a selection.

Each element takes its writes in the order of the indices, on one worker. So the last write wins, and a sum has the same
bits however the work is shared.
"""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

from jittensor.codegen.vocabulary import In, Out, each, is_bool, rolled
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange import walk
from jittensor.kernels.arrange.walk import Axis, Grid, advance, grid_of, locate, peel, visit
from jittensor.kernels.index import cpu
from jittensor.kernels.index.selections import Selection

Combine = Callable[[Any, Any], Any]


def assign(old: Any, new: Any) -> Any:
    return new


def add(old: Any, new: Any) -> Any:
    return old | new if is_bool(old) else old + new


def multiply(old: Any, new: Any) -> Any:
    return old & new if is_bool(old) else old * new


def _take(at: Any, out: Out, x: In, offsets: In) -> None:
    out[at[0]] = x[at[1] + offsets[at[2]]]


def take(plan: Plan, out: Buffer, selection: Selection) -> None:
    """`out` is contiguous, and has an element for each that is picked."""
    base, offsets = selection
    out, base = plan.reshape(out, base.shape).as_bits(), base.as_bits()
    strides = (out.strides, base.strides, offsets.strides)
    if not (walk.runs_in_ranges(plan) and cpu.take(plan, grid_of(out.shape, strides), out, base, offsets)):
        visit(plan, _take, out.shape, strides, (1, 0, 1), 0.8, out, base, offsets)


def _put_line(position: int, combine: Any, lines: Grid, line: Axis, target: Out, offsets: In, values: In) -> None:
    first = locate(position, lines)
    for step in rolled(line.size):
        at = each(advance, first, line.steps, step)
        place = first[0] + offsets[at[1]]
        target[place] = combine(target[place], values[at[2]])


def _grid_along(dims: list[int], *operands: Buffer) -> Grid:
    return grid_of([operands[0].shape[dim] for dim in dims], [[x.strides[dim] for dim in dims] for x in operands])


def put(plan: Plan, selection: Selection, values: Buffer, combine: Combine) -> None:
    """Set each element picked to `combine(element, value)`. The values broadcast."""
    base, offsets = selection
    if not base.numel:
        return
    values = values.expand(base.shape)
    if combine is assign:
        base, values = base.as_bits(), values.as_bits()
    # A line runs through the indexed dimensions. No two lines share an element.
    indexed = [dim for dim in range(base.ndim) if not base.strides[dim]]
    others = sorted(set(range(base.ndim)) - set(indexed), key=lambda dim: -base.strides[dim])
    if _grid_along(indexed, base, offsets, values).rank > 1:
        values = plan.contiguous(values)
    line, _ = peel(_grid_along(indexed, base, offsets, values))
    lines = _grid_along(others, base, offsets, values)
    if not (walk.runs_in_ranges(plan) and cpu.put(plan, combine, lines, line, base, offsets, values)):
        plan.for_each(_put_line, prod(lines.sizes), 3.0 + line.size, combine, lines, line, base, offsets, values)
