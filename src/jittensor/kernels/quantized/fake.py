"""Fake quantization: floats that are rounded to a grid and clipped, with a mask of those that were not clipped.

Memory is walked as lines. A line lies in one channel, or, if the channels are innermost, crosses them all.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    Out,
    cast,
    divide_unsigned,
    dtype_of,
    fast_max,
    fast_min,
    first_lanes,
    fma,
    is_pointer,
    lanes,
    like,
    remainder_unsigned,
    report,
    rint,
    rolled,
    splat,
    trunc,
    vsum,
    where,
)
from jittensor.core import dtypes
from jittensor.core.dtypes import float32
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.pointwise.engine import map_elements
from jittensor.kernels.pointwise.layout import outermost_first
from jittensor.kernels.quantized.portable import read_part, write_part

# The elements of an item on the CPU, and those that a GPU's thread takes without sums and with them.
_PIECE, _THREAD_PIECE, _THREAD_SUMS = 2048, 4, 32
_ELEMENT_NANOSECONDS = 0.2


class Lines(NamedTuple):
    """Piece p of a line takes `width` elements at every `step` from `p * spacing` on, for up to `reach` elements."""

    length: int
    channels: int
    pieces: int
    spacing: int
    reach: int
    step: int
    width: Any
    crosses_channels: Any


class Grid(NamedTuple):
    """`scale` and `zero_point` are numbers, or pointers to one for each channel."""

    scale: Any
    zero_point: Any
    low: float
    high: float
    # A function of the zero point and the bounds: the zero point that is used.
    settled: Any


def _as_given(zero_point: Any, low: float, high: float) -> Any:
    return zero_point


def _truncated(zero_point: Any, low: float, high: float) -> Any:
    return trunc(zero_point)


def _nearest(zero_point: Any, low: float, high: float) -> Any:
    return fast_min(fast_max(rint(zero_point), low), high)


def _half_up(zero_point: Any, low: float, high: float) -> Any:
    return trunc(fast_min(fast_max(zero_point + 0.5, low), high))


def _round_then_shift(x: Any, reciprocal: Any, zero_point: Any) -> Any:
    return rint(x * reciprocal) + zero_point


def _shift_then_round(x: Any, reciprocal: Any, zero_point: Any) -> Any:
    return cast(rint(cast(fma(x, reciprocal, zero_point), float32)), dtype_of(x))


def _parameter(source: Any, lines: Lines, channel: int, at: int, left: int) -> Any:
    if not is_pointer(source):
        return cast(source, float32)
    if lines.crosses_channels:
        return cast(read_part(source, at, left, lines.width), float32)
    return cast(source[channel], float32)


def _parameters(grid: Grid, lines: Lines, channel: int, at: int, left: int) -> tuple[Any, Any, Any]:
    scale = _parameter(grid.scale, lines, channel, at, left)
    return scale, 1.0 / scale, grid.settled(_parameter(grid.zero_point, lines, channel, at, left), grid.low, grid.high)


def _place(item: int, lines: Lines) -> tuple[int, int, int, int]:
    """The offset and channel of an item's line, and the range of its elements."""
    line = divide_unsigned(item, lines.pieces)
    first = (item - line * lines.pieces) * lines.spacing
    return line * lines.length, remainder_unsigned(line, lines.channels), first, min(first + lines.reach, lines.length)


def _fake_piece(
    item: int, out: Out, mask: Out, x: In, lines: Lines, grid: Grid, level_of: Any, precision: Any, enabled: Any
) -> None:
    offset, channel, first, end = _place(item, lines)
    is_off = False if enabled is None else enabled[0] == 0
    scale, reciprocal, zero_point = _parameters(grid, lines, channel, first, end - first)
    for at in rolled(first, end, lines.step):
        if lines.crosses_channels:
            scale, reciprocal, zero_point = _parameters(grid, lines, channel, at, end - at)
        value = read_part(x, offset + at, end - at, lines.width)
        level = level_of(value, reciprocal, zero_point)
        clipped = fast_min(fast_max(level, grid.low), grid.high)
        result = cast((clipped - zero_point) * scale, precision)
        write_part(out, offset + at, end - at, lines.width, where(is_off, value, result))
        if mask is not None:
            write_part(mask, offset + at, end - at, lines.width, (level == clipped) | is_off)


def _learn_piece(
    item: int, out: Out, of_scale: Out, of_zero_point: Out, grad: In, x: In, lines: Lines, grid: Grid, factor: Any
) -> None:
    offset, channel, first, end = _place(item, lines)
    scale, reciprocal, zero_point = _parameters(grid, lines, channel, first, end - first)
    scale_sums = clipped_sums = splat(like(0, x), lines.width)
    for at in rolled(first, end, lines.step):
        value, slope = (
            read_part(x, offset + at, end - at, lines.width),
            read_part(grad, offset + at, end - at, lines.width),
        )
        level = _shift_then_round(value, reciprocal, zero_point)
        clipped = fast_min(fast_max(level, grid.low), grid.high)
        is_kept, is_real, steps = level == clipped, first_lanes(end - at, lines.width), clipped - zero_point
        write_part(out, offset + at, end - at, lines.width, slope * where(is_kept, like(1, value), 0.0))
        scale_sums += where(is_real, slope * where(is_kept, (steps * scale - value) * reciprocal, steps), 0.0)
        clipped_sums += where(is_real & ~is_kept, slope, 0.0)
    of_scale[item] = vsum(scale_sums) * factor
    of_zero_point[item] = vsum(clipped_sums) * -scale * factor


def _check_zero_point(channel: int, zero_point: In, low: int, high: int, status: Any) -> None:
    if (zero_point[channel] < low) | (zero_point[channel] > high):
        report(status, zero_point[channel])


def _times_mask(grad: Any, mask: Any) -> Any:
    return grad * where(mask, like(1, grad), 0.0)


def _lines(plan: Plan, out: Buffer, axis: int | None, has_sums: bool) -> tuple[int, Lines]:
    """How many items cover a dense buffer, and how."""
    channels = 1 if axis is None else out.shape[axis]
    length = out.numel if axis is None or channels == 1 else out.strides[axis]
    crosses = length == 1 and channels > 1 and not has_sums
    length = channels if crosses else length
    if plan.device.type == "cuda":
        pieces = -(-length // (_THREAD_SUMS if has_sums else _THREAD_PIECE))
        walk = (pieces, 1, length, pieces, Const(1))
    else:
        pieces, width = -(-length // _PIECE), lanes(dtypes.compute_type(out.dtype))
        walk = (pieces, _PIECE, _PIECE, width, Const(width))
    return out.numel // length * pieces, Lines(length, channels, *walk, crosses)


def _laid_out_as(plan: Plan, model: Buffer, x: Buffer) -> Buffer:
    if x.strides == model.strides or (x.is_contiguous and model.is_contiguous):
        return x
    return plan.copy(plan.allocate(model.spec.like(x.dtype)), x)


def _grid(plan: Plan, scale: Any, zero_point: Any, low: int, high: int, settled: Callable[..., Any]) -> Grid:
    scale, zero_point = [plan.contiguous(each) if isinstance(each, Buffer) else each for each in (scale, zero_point)]
    return Grid(scale, zero_point, float(low), float(high), settled)


def _launch(
    plan: Plan,
    results: tuple[Buffer, Buffer | None],
    x: Buffer,
    grid: Grid,
    axis: int | None = None,
    level_of: Callable[..., Any] = _round_then_shift,
    enabled: Buffer | None = None,
) -> None:
    out, mask = results
    items, lines = _lines(plan, out, axis, has_sums=False)
    # As in PyTorch, a float64 result with one scale has the digits of float32.
    precision = float32 if axis is None else dtypes.compute_type(out.dtype)
    cost = 5 + _ELEMENT_NANOSECONDS * out.numel / items
    x = _laid_out_as(plan, out, x)
    plan.for_each(_fake_piece, items, cost, out, mask, x, lines, grid, level_of, precision, enabled)


def per_tensor(plan: Plan, results: Any, self: Buffer, scale: Scalar, zero_point: int, low: int, high: int) -> None:
    _launch(plan, results, self, _grid(plan, scale.to(float32), zero_point, low, high, _as_given))


def by_tensors(
    plan: Plan, results: Any, self: Buffer, scale: Buffer, zero_point: Buffer, enabled: Buffer, low: int, high: int
) -> None:
    _launch(plan, results, self, _grid(plan, scale, zero_point, low, high, _truncated), enabled=enabled)


def per_channel(
    plan: Plan, results: Any, self: Buffer, scale: Buffer, zero_point: Buffer, axis: int, low: int, high: int
) -> None:
    grid, is_whole = _grid(plan, scale, zero_point, low, high, _as_given), not zero_point.dtype.is_floating_point
    if is_whole:
        failure = plan.failure(lambda value: RuntimeError(f"zero_point must be from {low} to {high}, got {value}"))
        plan.for_each(_check_zero_point, zero_point.numel, 1.0, grid.zero_point, low, high, failure)
    _launch(plan, results, self, grid, axis, _round_then_shift if is_whole else _shift_then_round)


def masked(plan: Plan, out: Buffer, grad: Buffer, mask: Buffer) -> None:
    map_elements(plan, _times_mask, out, grad, mask)


def learnable(
    plan: Plan, out: Buffer, self: Buffer, scale: Buffer, zero_point: Buffer, low: int, high: int, factor: Scalar
) -> None:
    _launch(plan, (out, None), self, _grid(plan, scale, zero_point, low, high, _nearest))


def learnable_channels(
    plan: Plan, out: Buffer, self: Buffer, scale: Buffer, zero_point: Buffer, axis: int, *options: Any
) -> None:
    low, high, _ = options
    _launch(plan, (out, None), self, _grid(plan, scale, zero_point, low, high, _nearest), axis)


def _launch_backward(
    plan: Plan, results: Any, grad: Buffer, x: Buffer, grid: Grid, axis: int | None, factor: Scalar
) -> None:
    out, *totals = results
    if not out.numel:
        for total in totals:
            plan.fill(total, 0)
        return
    target = out
    if axis is not None and out.shape[axis] > 1 and out.strides[axis] == 1:
        # A sum must stay in one channel, so the channels become outermost.
        order = [axis, *[dim for dim in outermost_first(out) if dim != axis]]
        out, grad, x, axis = out.permute(order), grad.permute(order), x.permute(order), 0
        target = plan.empty(out.shape, out.dtype)
    items, lines = _lines(plan, target, axis, has_sums=True)
    shape = (items // (lines.channels * lines.pieces), lines.channels, lines.pieces)
    partials = [total if items == total.numel else plan.empty(shape, total.dtype) for total in totals]
    operands = [_laid_out_as(plan, target, each) for each in (grad, x)]
    cost = 10 + 2 * _ELEMENT_NANOSECONDS * out.numel / items
    plan.for_each(_learn_piece, items, cost, target, *partials, *operands, lines, grid, factor.to(out.dtype))
    for total, partial in zip(totals, partials, strict=True):
        if partial is not total:
            plan.run("sum.dim_IntList", partial, (0, 2), out=total)
    if target is not out:
        plan.copy(out, target)


def learnable_backward(
    plan: Plan, results: Any, grad: Buffer, self: Buffer, scale: Buffer, zero_point: Buffer, *options: Any
) -> None:
    low, high, factor = options
    _launch_backward(plan, results, grad, self, _grid(plan, scale, zero_point, low, high, _half_up), None, factor)


def learnable_channels_backward(
    plan: Plan, results: Any, grad: Buffer, self: Buffer, scale: Buffer, zero_point: Buffer, *options: Any
) -> None:
    axis, low, high, factor = options
    _launch_backward(plan, results, grad, self, _grid(plan, scale, zero_point, low, high, _nearest), axis, factor)
