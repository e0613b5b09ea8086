"""Pooling with vectors along the innermost dimension, which is the width or the channels."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    Out,
    convert,
    even_lanes,
    first_lanes,
    iota,
    isnan,
    lanes,
    like,
    lowest,
    minimum,
    odd_lanes,
    rolled,
    splat,
    vload,
    vload_masked,
    vstore,
    vstore_first,
    where,
)
from jittensor.core.dtypes import int32, int64
from jittensor.core.shapes import Shape, dense_strides
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pool.cpu_windows import LARGEST_CHANNEL
from jittensor.kernels.pool.portable import Divisor, Windows, coordinates, divided, divisor_at
from jittensor.kernels.pool.windows import Window, covered, extents

CHANNELS_LAST = (0, 2, 3, 4, 1)


class Lines(NamedTuple):
    """A tensor as (batch, three outer axes, the axis of the vectors), with a window for each axis but the batch.

    `to` and `of` are the result's and the input's strides, and `positions` those of an index.
    """

    windows: Windows
    to: Shape
    of: Shape
    positions: Shape


class Mode(NamedTuple):
    """Constants of the kernel. In a planar pooling, the first two outer axes have windows of one element each."""

    stride: Any
    averages: bool
    finds: bool
    is_planar: bool
    is_adaptive: bool  # along the outer axes


def _load_inside(x: In, first: int, size: int, fill: Any) -> Any:
    width = lanes(x)
    if first >= 0 and first + width <= size:
        return vload(x, first)
    return vload_masked(x, first, first_lanes(size - first, width) & ~first_lanes(-first, width), fill)


def _store(out: Out, index: int, value: Any, count: int) -> None:
    if count >= lanes(value):
        vstore(out, index, value)
    else:
        vstore_first(out, index, value, count)


def _take(state: Any, value: Any, first: int, position: int, lines: Lines, mode: Mode) -> Any:
    """Add one tap of a vector of windows, whose first lane is at element `first` of its line."""
    result, found = state
    if mode.averages:
        return result + value, found
    better = (value > result) | isnan(value)
    if mode.finds:
        element = iota(lanes(value), int32) * mode.stride + convert(first, int32)
        is_first = (found < 0) & (element >= 0) & (element < convert(lines.windows[3].size, int32))
        found = where(better | is_first, element * convert(lines.positions[3], int32) + convert(position, int32), found)
    return where(better, value, result), found


def _take_line(state: Any, line: In, start: int, position: int, lines: Lines, mode: Mode) -> Any:
    inner, fill = lines.windows[3], like(0, line) if mode.averages else lowest(line)
    # With a stride of 2, the two vectors that hold one tap also hold the next.
    for tap in rolled(0, inner.taps, mode.stride):
        first = start + tap * inner.dilation
        low = _load_inside(line, first, inner.size, fill)
        if mode.stride == 1:
            state = _take(state, low, first, position, lines, mode)
        else:
            high = _load_inside(line, first + lanes(line), inner.size, fill)
            state = _take(state, even_lanes(low, high), first, position, lines, mode)
            if tap + 1 < inner.taps:
                state = _take(state, odd_lanes(low, high), first + 1, position, lines, mode)
    return state


def _take_plane(state: Any, x: In, rows: tuple[int, int], start: int, position: int, lines: Lines, mode: Mode) -> Any:
    row = rows[0]
    while row < rows[1]:
        state = _take_line(state, x + row * lines.of[3], start, position + row * lines.positions[2], lines, mode)
        row += lines.windows[2].dilation
    return state


def _pool_vector(x: In, lines: Lines, at: Shape, rows: tuple[int, int], start: int, mode: Mode) -> Any:
    """The sums, or the maxima and their positions, of a vector of windows. The first begins at element `start`."""
    state = empty = splat(like(0, x) if mode.averages else lowest(x)), splat(convert(-1, int32), lanes(x))
    if mode.is_planar:
        plane = x + (at[0] * lines.of[1] + at[1] * lines.of[2])
        return _take_plane(
            state, plane, rows, start, at[0] * lines.positions[0] + at[1] * lines.positions[1], lines, mode
        )
    outer = covered(lines.windows[0], at[0], mode.is_adaptive)
    middle = covered(lines.windows[1], at[1], mode.is_adaptive)
    for a in rolled(outer[0], outer[1], lines.windows[0].dilation):
        for b in rolled(middle[0], middle[1], lines.windows[1].dilation):
            plane, position = x + (a * lines.of[1] + b * lines.of[2]), a * lines.positions[0] + b * lines.positions[1]
            if mode.averages:
                state = state[0] + _take_plane(empty, plane, rows, start, position, lines, mode)[0], state[1]
            else:
                state = _take_plane(state, plane, rows, start, position, lines, mode)
    return state


def _divisors(windows: Windows, at: Shape, first: int, rule: Divisor, width: int, is_adaptive: bool) -> Any:
    if rule.fixed:
        return splat(rule.fixed, width)
    outer, inner = divisor_at(windows, at, rule, is_adaptive), windows[3]
    starts = iota(width) * inner.stride + first
    if rule.counts_padding:
        return minimum(inner.size + inner.padding - starts, inner.taps) * outer
    return (minimum(starts + inner.taps, inner.size) - where(starts < 0, 0, starts)) * outer


def _pool(start: int, stop: int, out: Out, indices: Any, x: In, lines: Lines, rule: Any, mode: Mode) -> None:
    """An item is a line of the result."""
    windows, width = lines.windows, lanes(x)
    counts = (0, windows[0].outputs, windows[1].outputs, windows[2].outputs)
    image, a, b, c = coordinates(start, counts)
    for _ in rolled(start, stop):
        rows = covered(windows[2], c, mode.is_adaptive)
        target = image * lines.to[0] + a * lines.to[1] + b * lines.to[2] + c * lines.to[3]
        for column in rolled(0, windows[3].outputs, width):
            first, left = column * mode.stride - windows[3].padding, windows[3].outputs - column
            result, found = _pool_vector(x + image * lines.of[0], lines, (a, b), rows, first, mode)
            if mode.averages:
                result = divided(result, _divisors(windows, (a, b, c), first, rule, width, mode.is_adaptive))
            _store(out, target + column, result, left)
            if mode.finds:
                _store(indices, target + column, convert(found, int64), left)
        c += 1
        if c == counts[3]:
            b, c = b + 1, 0
            if b == counts[2]:
                a, b = a + 1, 0
                if a == counts[1]:
                    image, a = image + 1, 0


def launch_lines(
    plan: Plan,
    out: Buffer,
    indices: Buffer | None,
    input: Buffer,
    windows: Windows,
    rule: Divisor | None,
    is_adaptive: bool,
) -> bool:
    """Plan the vector kernel, if it suits."""
    channels, positions = Window(out.shape[1], out.shape[1]), dense_strides(input.shape[2:])
    taps = prod(extents(windows, is_adaptive))
    if is_adaptive and not any(each.size % each.outputs for each in windows):
        steps = [each.size // each.outputs for each in windows]
        windows = tuple([each._replace(taps=step, stride=step) for each, step in zip(windows, steps, strict=True)])
        is_adaptive = False
    if out.shape[1] > 1 and out.strides[1] == input.strides[1] == 1:
        out, input = out.permute(CHANNELS_LAST), input.permute(CHANNELS_LAST)
        windows, positions = (*windows, channels), (*positions, 0)
    elif is_adaptive:
        return False
    else:
        windows, positions = (channels, *windows), (0, *positions)
    inner = windows[3]
    if out.strides[4] != 1 or input.strides[4] != 1 or inner.outputs == 1:
        return False
    # The vector kernel visits the taps in the padding too, so it leaves windows that are mostly padding.
    if inner.stride > 2 or (inner.stride == 2 and inner.dilation > 1) or inner.taps > 2 * inner.size:
        return False
    if (
        not out.dtype.is_floating_point
        or max(input.numel // out.shape[0], inner.taps * inner.dilation) > LARGEST_CHANNEL
    ):
        return False
    cost = -(-inner.outputs // lanes(out.dtype)) * (5.0 + taps)
    lines = Lines(windows, out.strides, input.strides, positions)
    is_planar = not is_adaptive and all(window.taps == window.stride == 1 for window in windows[:2])
    mode = Mode(Const(inner.stride), rule is not None, indices is not None, is_planar, is_adaptive)
    plan.launch(_pool, out.numel // inner.outputs, cost, out, indices, input, lines, rule, mode)
    return True
