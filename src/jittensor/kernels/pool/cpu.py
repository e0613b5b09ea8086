"""Chooses among the vector kernels of pooling, and spreads gradients over a channel at a time."""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import In, Out, memset, report, rolled
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pool import portable
from jittensor.kernels.pool.cpu_lines import CHANNELS_LAST, launch_lines
from jittensor.kernels.pool.cpu_pixels import launch_pixels
from jittensor.kernels.pool.cpu_windows import launch_windows
from jittensor.kernels.pool.operators import Steps, planners
from jittensor.kernels.pool.portable import Divisor, Windows, divided
from jittensor.kernels.pool.windows import Window, covered, weight


def _launch_vectors(*arguments: Any) -> bool:
    """Whether one of the vector kernels suits."""
    return launch_pixels(*arguments) or launch_lines(*arguments) or launch_windows(*arguments)


def _max_pool(
    plan: Plan, out: Buffer, indices: Buffer | None, input: Buffer, windows: Windows, is_adaptive: bool
) -> None:
    if not _launch_vectors(plan, out, indices, input, windows, None, is_adaptive):
        portable.max_pool(plan, out, indices, input, windows, is_adaptive)


def _avg_pool(plan: Plan, out: Buffer, input: Buffer, windows: Windows, rule: Divisor, is_adaptive: bool) -> None:
    if not _launch_vectors(plan, out, None, input, windows, rule, is_adaptive):
        portable.avg_pool(plan, out, input, windows, rule, is_adaptive)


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
    return plan.contiguous(tensor.permute(CHANNELS_LAST) if channels > 1 else tensor)


def _max_pool_backward(plan: Plan, out: Buffer, grad: Buffer, indices: Buffer, windows: Windows) -> None:
    if out.dtype.itemsize < 4:
        # Adding in place would round at every step.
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


def _avg_pool_backward(
    plan: Plan, out: Buffer, grad: Buffer, windows: Windows, rule: Divisor, is_adaptive: bool
) -> None:
    if out.dtype.itemsize < 4:
        portable.avg_pool_backward(plan, out, grad, windows, rule, is_adaptive)
        return
    channels = 1 if out.is_contiguous else out.shape[1]
    items = out.shape[0] * out.shape[1] // channels
    operands = (out, _interleaved(plan, grad, channels), windows, rule, _constant_if_one(channels))
    plan.launch(_share_channels, items, 2 * (out.numel + grad.numel) / items, *operands, is_adaptive)


globals().update(planners(Steps(_max_pool, _max_pool_backward, _avg_pool, _avg_pool_backward, _add_at_indices)))
