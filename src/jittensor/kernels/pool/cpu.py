"""Pooling with vectors along the innermost dimension, which is the width or the channels."""

from __future__ import annotations

from functools import partial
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
    memset,
    minimum,
    odd_lanes,
    report,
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
from jittensor.kernels.pool import portable
from jittensor.kernels.pool.cpu_pixels import launch_pixels
from jittensor.kernels.pool.cpu_windows import LARGEST_CHANNEL, launch_windows
from jittensor.kernels.pool.portable import Divisor, Windows, coordinates, divided, means, volume
from jittensor.kernels.pool.windows import Window, adaptive, covered, extents, in_three_dimensions, sliding, weight

_CHANNELS_LAST = (0, 2, 3, 4, 1)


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
    outer, inner = portable.divisor_at(windows, at, rule, is_adaptive), windows[3]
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


def _launch_lines(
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
        out, input = out.permute(_CHANNELS_LAST), input.permute(_CHANNELS_LAST)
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


def _launch_vectors(
    plan: Plan,
    out: Buffer,
    indices: Buffer | None,
    input: Buffer,
    windows: Windows,
    rule: Divisor | None,
    is_adaptive: bool = False,
) -> bool:
    arguments = (plan, out, indices, input, windows, rule, is_adaptive)
    return launch_pixels(*arguments) or _launch_lines(*arguments) or launch_windows(*arguments)


def _max_pool(rank: int, plan: Plan, results: tuple[Buffer, Buffer | None], self: Buffer, *options: Any) -> None:
    windows = in_three_dimensions(sliding(self.spec, rank, *options))
    operands = (volume(results[0], rank), results[1] and volume(results[1], rank), volume(self, rank))
    if not _launch_vectors(plan, *operands, windows, None):
        portable.max_pool(plan, *operands, windows)


def max_pool(plan: Plan, out: Buffer, self: Buffer, rank: int, *options: Any) -> None:
    _max_pool(rank, plan, (out, None), self, *options)


def adaptive_max_pool(plan: Plan, results: tuple[Buffer, Buffer], self: Buffer, output_size: Shape) -> None:
    out, indices, input, windows = portable.adaptive_operands(*results, self, len(output_size))
    if not _launch_vectors(plan, out, indices, input, windows, None, True):
        portable.max_pool(plan, out, indices, input, windows, True)


def _scatter_channels(
    start: int, stop: int, out: Out, size: int, grad: In, indices: In, count: int, channels: int, status: Any
) -> None:
    """An item is `size` elements of the result and `count` of the gradient, for so many interleaved `channels`."""
    for item in rolled(start, stop):
        target, first = out + item * size * channels, item * count * channels
        memset(target, 0, size * channels)
        for pixel in rolled(count):
            for channel in rolled(channels):
                position = indices[first + pixel * channels + channel]
                if (position >= 0) & (position < size):
                    target[position * channels + channel] += grad[first + pixel * channels + channel]
                elif position != -1:
                    report(status, position)


def _constant_if_one(channels: int) -> Const | int:
    return Const(1) if channels == 1 else channels


def _interleaved(plan: Plan, tensor: Buffer, channels: int) -> Buffer:
    return plan.contiguous(tensor.permute(_CHANNELS_LAST) if channels > 1 else tensor)


def _max_pool_backward(rank: int, plan: Plan, out: Buffer, grad: Buffer, self: Buffer, *arguments: Any) -> None:
    out, grad, indices = [volume(each, rank) for each in (out, grad, arguments[-1])]
    if out.dtype.itemsize < 4:
        # Adding in place would round at every step.
        windows = in_three_dimensions(sliding(self.spec, rank, *arguments[:-1]))
        portable.max_pool_backward(plan, out, grad, indices, windows)
    else:
        _add_at_indices(plan, out, grad, indices)


def _add_at_indices(plan: Plan, out: Buffer, grad: Buffer, indices: Buffer) -> None:
    if out.dtype.itemsize < 4:
        portable.add_at_indices(plan, out, grad, indices)
        return
    size, count, channels = prod(out.shape[2:]), prod(grad.shape[2:]), 1 if out.is_contiguous else out.shape[1]
    grad, indices = _interleaved(plan, grad, channels), _interleaved(plan, indices, channels)
    items, cost = out.numel // (size * channels), channels * (size * 0.1 + count)
    plan.launch(
        _scatter_channels,
        items,
        cost,
        out,
        size,
        grad,
        indices,
        count,
        _constant_if_one(channels),
        portable.bad_index(plan, size),
    )


def _avg_pool(rank: int, plan: Plan, out: Buffer, self: Buffer, *options: Any) -> None:
    out, input, rules = volume(out, rank), volume(self, rank), means(rank, self, *options)
    if not _launch_vectors(plan, out, None, input, *rules):
        portable.avg_pool(plan, out, input, *rules)


def adaptive_avg_pool(plan: Plan, out: Buffer, self: Buffer, output_size: Shape) -> None:
    out, _, input, windows = portable.adaptive_operands(out, None, self, len(output_size))
    if not _launch_vectors(plan, out, None, input, windows, Divisor(), True):
        portable.avg_pool(plan, out, input, windows, Divisor(), True)


def _share_channels(
    start: int,
    stop: int,
    out: Out,
    grad: In,
    windows: Windows,
    rule: Divisor,
    channels: Any,
    is_adaptive: bool,
) -> None:
    """An item is a channel, or so many interleaved `channels`. Each of its gradients is shared over its window."""
    depths, rows, columns = windows
    size, count = depths.size * rows.size * columns.size, depths.outputs * rows.outputs * columns.outputs
    for item in rolled(start, stop):
        target, source = out + item * size * channels, grad + item * count * channels
        memset(target, 0, size * channels)
        for a in rolled(depths.outputs):
            front, back = covered(depths, a, is_adaptive)
            for b in rolled(rows.outputs):
                top, bottom = covered(rows, b, is_adaptive)
                area = weight(depths, a, rule.counts_padding, is_adaptive)
                area *= weight(rows, b, rule.counts_padding, is_adaptive)
                for depth in rolled(front, back):
                    for row in rolled(top, bottom):
                        line = target + (depth * rows.size + row) * columns.size * channels
                        _share_line(line, source, columns, area, rule, channels, is_adaptive)
                source += columns.outputs * channels


def _share_line(
    line: Out, grad: In, columns: Window, area: int, rule: Divisor, channels: Any, is_adaptive: bool
) -> None:
    for position in rolled(columns.outputs):
        left, right = covered(columns, position, is_adaptive)
        divisor = rule.fixed if rule.fixed else area * weight(columns, position, rule.counts_padding, is_adaptive)
        if channels == 1:
            share = divided(grad[position], divisor)
            for column in rolled(left, right):
                line[column] += share
            continue
        for column in rolled(left, right):
            for channel in range(channels):
                line[column * channels + channel] += divided(grad[position * channels + channel], divisor)


def _share(plan: Plan, out: Buffer, grad: Buffer, windows: Windows, rule: Divisor, is_adaptive: bool = False) -> None:
    if out.dtype.itemsize < 4:
        portable.avg_pool_backward(plan, out, grad, windows, rule, is_adaptive)
        return
    channels = 1 if out.is_contiguous else out.shape[1]
    items = out.shape[0] * out.shape[1] // channels
    operands = (out, _interleaved(plan, grad, channels), windows, rule, _constant_if_one(channels))
    plan.launch(_share_channels, items, 2 * (out.numel + grad.numel) / items, *operands, is_adaptive)


def _avg_pool_backward(rank: int, plan: Plan, out: Buffer, grad: Buffer, self: Buffer, *options: Any) -> None:
    _share(plan, volume(out, rank), volume(grad, rank), *means(rank, self, *options))


def _adaptive_avg_pool_backward(rank: int, plan: Plan, out: Buffer, grad: Buffer, self: Buffer) -> None:
    if not grad.numel:
        plan.fill(out, 0)
        return
    windows = in_three_dimensions(adaptive(self.shape[-rank:], grad.shape[-rank:]))
    _share(plan, volume(out, rank), volume(grad, rank), windows, Divisor(), True)


max_pool2d_with_indices = partial(_max_pool, 2)
max_pool3d_with_indices = partial(_max_pool, 3)
max_pool2d_with_indices_backward = partial(_max_pool_backward, 2)
max_pool3d_with_indices_backward = partial(_max_pool_backward, 3)
avg_pool2d = partial(_avg_pool, 2)
avg_pool3d = partial(_avg_pool, 3)
avg_pool2d_backward = partial(_avg_pool_backward, 2)
avg_pool3d_backward = partial(_avg_pool_backward, 3)
adaptive_avg_pool2d_backward = partial(_adaptive_avg_pool_backward, 2)
adaptive_avg_pool3d_backward = partial(_adaptive_avg_pool_backward, 3)
backward_by_indices2d = partial(portable.by_indices, _add_at_indices, 2)
backward_by_indices3d = partial(portable.by_indices, _add_at_indices, 3)
