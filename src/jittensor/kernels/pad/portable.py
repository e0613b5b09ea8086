"""Both directions gather: an element of the gradient sums, in a fixed order, the positions that were copies of it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, Out, lanes, like, rolled, splat, vload_first, vstore_first, where
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange.meta import margins
from jittensor.kernels.arrange.walk import runs_in_ranges, visit

# From this size, the CPU is quicker by whole rows, or else with a plain copy of the middle and a launch for each side.
_SPLIT_ELEMENTS = 4096
_LONG_ROW = 4096


class Axis(NamedTuple):
    """A padded dimension, in positions of the input, which has those from 0 to `last`."""

    last: int
    low: int  # the padded tensor has those from `low` up to `high`
    high: int
    stride: int  # of the tensor that is read
    start: int = 0  # the first that the launch writes


def _source_offset(position: Any, axes: Any, reflects: bool) -> int:
    if len(axes) == 0:
        return 0
    axis = axes[0]
    wanted = axis.start + position[0]
    source = axis.last - abs(axis.last - abs(wanted)) if reflects else min(max(wanted, 0), axis.last)
    return source * axis.stride + _source_offset(position[1:], axes[1:], reflects)


def _copy_source(at: Any, out: Out, x: In, axes: Any, reflects: bool) -> None:
    out[at[0]] = x[at[1] + _source_offset(at[2:], axes, reflects)]


def _sum_of_copies(grad: In, position: Any, axes: Any, reflects: bool, count: int = 1, width: int = 1) -> Any:
    """For the first `count` of `width` adjacent elements."""
    if len(axes) == 0:
        return grad[0] if width == 1 else vload_first(grad, 0, count, 0, width)
    axis, total = axes[0], splat(like(0, grad), width)
    source, inner = axis.start + position[0], (position[1:], axes[1:], reflects, count, width)
    if reflects:
        is_mirrored = (-source >= axis.low) | (2 * axis.last - source < axis.high)
        for side in rolled(3 if is_mirrored else 1):
            copy = where(side == 0, source, where(side == 1, -source, 2 * axis.last - source))
            if (copy >= axis.low) & (copy < axis.high) & ((side == 0) | (copy != source)):
                total += _sum_of_copies(grad + (copy - axis.low) * axis.stride, *inner)
    else:
        first = where(source == 0, axis.low, max(source, axis.low))
        end = where(source == axis.last, axis.high, min(source + 1, axis.high))
        for copy in rolled(first, end):
            total += _sum_of_copies(grad + (copy - axis.low) * axis.stride, *inner)
    return total


def _add_copies(at: Any, out: Out, grad: In, axes: Any, reflects: bool) -> None:
    out[at[0]] = _sum_of_copies(grad + at[1], at[2:], axes, reflects)


def _copy_row(at: Any, out: Out, x: In, axes: Any, reflects: bool, across: Axis, middle: Shape, size: int) -> None:
    """Of a row's `size` elements, those in the range `middle` are a plain copy."""
    target, source = out + at[0], x + (at[1] + _source_offset(at[2:], axes, reflects))
    for column in rolled(middle[0], middle[1], lanes(x)):
        vstore_first(target, column, vload_first(source, across.low + column, middle[1] - column), middle[1] - column)
    for side in rolled(size - middle[1] + middle[0]):
        column = side + where(side < middle[0], 0, middle[1] - middle[0])
        target[column] = source[_source_offset((column,), (across,), reflects)]


def _add_rows(at: Any, out: Out, grad: In, axes: Any, reflects: bool, across: Axis, middle: Shape, size: int) -> None:
    target, source = out + at[0], grad + at[1]
    for column in rolled(middle[0], middle[1], lanes(grad)):
        count = middle[1] - column
        total = _sum_of_copies(source + (column - across.low), at[2:], axes, reflects, count, lanes(grad))
        vstore_first(target, column, total, count)
    for side in rolled(size - middle[1] + middle[0]):
        column = side + where(side < middle[0], 0, middle[1] - middle[0])
        target[column] = _sum_of_copies(source, at[2:] + (column,), axes + (across,), reflects)


def _axes(self: Buffer, padding: Shape, read: Buffer) -> dict[int, Axis]:
    sides = list(enumerate(margins(padding, self.ndim)))[-len(padding) // 2 :]
    return {
        dim: Axis(self.shape[dim] - 1, -before, self.shape[dim] + after, read.strides[dim])
        for dim, (before, after) in sides
    }


def _launch(
    plan: Plan, body: Callable[..., None], out: Buffer, read: Buffer, axes: dict[int, Axis], reflects: bool, *row: Any
) -> None:
    others = [0 if dim in axes else stride for dim, stride in enumerate(read.strides)]
    positions = [[int(dim == padded) for dim in range(out.ndim)] for padded in axes]
    usual, arguments = (1, 1, *[0] * len(axes)), (read, tuple(axes.values()), reflects, *row)
    cost = 1.0 + len(axes) + (10 + 0.1 * row[-1] if row else 0)
    visit(plan, body, out.shape, (out.strides, others, *positions), usual, cost, out, *arguments)


def _gather(
    plan: Plan,
    bodies: tuple[Callable[..., None], Callable[..., None]],
    out: Buffer,
    read: Buffer,
    axes: dict[int, Axis],
    reflects: bool,
    middle: dict[int, range],
    origins: dict[int, int],
) -> None:
    """Run the body for an element, or that for a row, over `out`.

    At the positions in `middle` it only copies from `read`, which starts at `origins`.
    """
    (body, row_body), last = bodies, out.ndim - 1
    if not (runs_in_ranges(plan) and out.numel >= _SPLIT_ELEMENTS and all(middle.values())):
        _launch(plan, body, out, read, axes, reflects)
        return
    if out.strides[last] == read.strides[last] == 1 and out.shape[last] < _LONG_ROW:
        across, outer = axes[last], {dim: axis for dim, axis in axes.items() if dim != last}
        row = (across, (middle[last].start - across.start, middle[last].stop - across.start), out.shape[last])
        _launch(plan, row_body, out.narrow(last, 0, 1), read, outer, reflects, *row)
        return
    plain = read
    for dim, kept in middle.items():
        axis = axes[dim]
        for first, end in ((axis.start, kept.start), (kept.stop, axis.start + out.shape[dim])):
            side = out.narrow(dim, first - axis.start, end - first)
            _launch(plan, body, side, read, {**axes, dim: axis._replace(start=first)}, reflects)
        out, axes = out.narrow(dim, kept.start - axis.start, len(kept)), {**axes, dim: axis._replace(start=kept.start)}
        plain = plain.narrow(dim, kept.start - origins[dim], len(kept))
    plan.copy(out, plain)


def _pad(plan: Plan, out: Buffer, self: Buffer, padding: Shape, reflects: bool) -> None:
    axes = {dim: axis._replace(start=axis.low) for dim, axis in _axes(self, padding, self).items()}
    middle = {dim: range(max(axis.low, 0), min(axis.high, axis.last + 1)) for dim, axis in axes.items()}
    _gather(
        plan, (_copy_source, _copy_row), out.as_bits(), self.as_bits(), axes, reflects, middle, dict.fromkeys(axes, 0)
    )


def _copied_once(axis: Axis, reflects: bool) -> range:
    before, after = -axis.low, axis.high - 1 - axis.last
    first, trimmed = [-side if side <= 0 else side + 1 if reflects else 1 for side in (before, after)]
    return range(first, axis.last + 1 - trimmed)


def _pad_backward(plan: Plan, out: Buffer, grad: Buffer, self: Buffer, padding: Shape, reflects: bool) -> None:
    axes = _axes(self, padding, grad)
    middle = {dim: _copied_once(axis, reflects) for dim, axis in axes.items()}
    _gather(
        plan, (_add_copies, _add_rows), out, grad, axes, reflects, middle, {dim: axis.low for dim, axis in axes.items()}
    )


reflection_pad = partial(_pad, reflects=True)
replication_pad = partial(_pad, reflects=False)
reflection_pad_backward = partial(_pad_backward, reflects=True)
replication_pad_backward = partial(_pad_backward, reflects=False)
