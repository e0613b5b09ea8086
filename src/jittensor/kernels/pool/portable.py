"""Each kernel computes one element of its result, so none needs atomic sums."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import (
    In,
    Out,
    divide_truncating,
    divide_unsigned,
    is_float,
    isnan,
    like,
    lowest,
    report,
    rolled,
)
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch.plan import Failure
from jittensor.kernels.pool.windows import Window, adaptive, covered, covering, in_three_dimensions, weight

Windows = tuple[Window, ...]


class Divisor(NamedTuple):
    """What a mean divides by: `fixed` unless that is 0."""

    counts_padding: int = 0
    fixed: int = 0


def volume(tensor: Buffer, rank: int) -> Buffer:
    """A view as (batch, channel, depth, height, width)."""

    def padded(values: Shape, filler: int) -> Shape:
        return (filler,) * (rank + 2 - tensor.ndim) + values[:-rank] + (filler,) * (3 - rank) + values[-rank:]

    return tensor.as_strided(padded(tensor.shape, 1), padded(tensor.strides, 0))


def coordinates(index: int, shape: Shape) -> Shape:
    if len(shape) == 1:
        return (index,)
    rest = divide_unsigned(index, shape[-1])
    return coordinates(rest, shape[:-1]) + (index - rest * shape[-1],)


def offset(at: Shape, strides: Shape) -> int:
    return at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2] + at[3] * strides[3] + at[4] * strides[4]


def divided(total: Any, divisor: Any) -> Any:
    return total / like(divisor, total) if is_float(total) else divide_truncating(total, divisor)


def divisor_at(windows: Windows, at: Shape, rule: Divisor, is_adaptive: bool) -> int:
    if rule.fixed:
        return rule.fixed
    count = weight(windows[0], at[0], rule.counts_padding, is_adaptive)
    count *= weight(windows[1], at[1], rule.counts_padding, is_adaptive)
    return count * weight(windows[2], at[2], rule.counts_padding, is_adaptive)


def _max_pool(index: int, out: Out, indices: Any, shape: Shape, to: Shape, x: In, of: Shape, windows: Windows) -> None:
    at = coordinates(index, shape)
    front, back = covered(windows[0], at[2], False)
    top, bottom = covered(windows[1], at[3], False)
    left, right = covered(windows[2], at[4], False)
    best, position = lowest(x), -1
    for depth in rolled(front, back, windows[0].dilation):
        for row in rolled(top, bottom, windows[1].dilation):
            for column in rolled(left, right, windows[2].dilation):
                value = x[offset((at[0], at[1], depth, row, column), of)]
                if value > best or isnan(value) or position < 0:
                    best, position = value, (depth * windows[1].size + row) * windows[2].size + column
    out[offset(at, to)] = best
    if indices is not None:
        indices[offset(at, to)] = position


def max_pool(plan: Plan, out: Buffer, indices: Buffer | None, input: Buffer, windows: Windows) -> None:
    """This and the planners below take five dimensions and three windows."""
    cost = 10.0 + 2 * prod([min(window.taps, window.size) for window in windows])
    plan.for_each(_max_pool, out.numel, cost, out, indices, out.shape, out.strides, input, input.strides, windows)


def bad_index(plan: Plan, size: int) -> Failure:
    return plan.failure(lambda index: RuntimeError(f"index {index} is out of range for a channel of {size} elements"))


def _max_pool_backward(
    index: int,
    out: Out,
    shape: Shape,
    to: Shape,
    grad: In,
    of: Shape,
    indices: In,
    index_strides: Shape,
    windows: Windows,
    status: Any,
) -> None:
    at = coordinates(index, shape)
    front, back = covering(windows[0], at[2], False)
    top, bottom = covering(windows[1], at[3], False)
    left, right = covering(windows[2], at[4], False)
    total = like(0, grad)
    for depth in rolled(front, back):
        for row in rolled(top, bottom):
            for column in rolled(left, right):
                source = (at[0], at[1], depth, row, column)
                position = indices[offset(source, index_strides)]
                if position == (at[2] * shape[3] + at[3]) * shape[4] + at[4]:
                    total += grad[offset(source, of)]
                elif position < -1 or position >= shape[2] * shape[3] * shape[4]:
                    report(status, position)
    out[offset(at, to)] = total


def _overlap(windows: Windows) -> int:
    return prod([min(-(-window.taps // window.stride), window.outputs) for window in windows])


def max_pool_backward(plan: Plan, out: Buffer, grad: Buffer, indices: Buffer, windows: Windows) -> None:
    """Each index must lie in its own window, as the forward pass leaves it."""
    operands = (out, out.shape, out.strides, grad, grad.strides, indices, indices.strides)
    failure = bad_index(plan, prod(out.shape[2:]))
    plan.for_each(_max_pool_backward, out.numel, 15.0 + 2 * _overlap(windows), *operands, windows, failure)


def _avg_pool(
    index: int, out: Out, shape: Shape, to: Shape, x: In, of: Shape, windows: Windows, rule: Divisor, is_adaptive: bool
) -> None:
    at = coordinates(index, shape)
    front, back = covered(windows[0], at[2], is_adaptive)
    top, bottom = covered(windows[1], at[3], is_adaptive)
    left, right = covered(windows[2], at[4], is_adaptive)
    total = like(0, x)
    for depth in rolled(front, back):
        for row in rolled(top, bottom):
            for column in rolled(left, right):
                total += x[offset((at[0], at[1], depth, row, column), of)]
    out[offset(at, to)] = divided(total, divisor_at(windows, at[2:], rule, is_adaptive))


def avg_pool(
    plan: Plan, out: Buffer, input: Buffer, windows: Windows, rule: Divisor, is_adaptive: bool = False
) -> None:
    cost = 10.0 + input.numel / out.numel * _overlap(windows)
    plan.for_each(
        _avg_pool, out.numel, cost, out, out.shape, out.strides, input, input.strides, windows, rule, is_adaptive
    )


def _avg_pool_backward(
    index: int,
    out: Out,
    shape: Shape,
    to: Shape,
    grad: In,
    of: Shape,
    windows: Windows,
    rule: Divisor,
    is_adaptive: bool,
) -> None:
    at = coordinates(index, shape)
    front, back = covering(windows[0], at[2], is_adaptive)
    top, bottom = covering(windows[1], at[3], is_adaptive)
    left, right = covering(windows[2], at[4], is_adaptive)
    total = like(0, grad)
    for depth in rolled(front, back):
        for row in rolled(top, bottom):
            for column in rolled(left, right):
                divisor = divisor_at(windows, (depth, row, column), rule, is_adaptive)
                total += divided(grad[offset((at[0], at[1], depth, row, column), of)], divisor)
    out[offset(at, to)] = total


def avg_pool_backward(
    plan: Plan, out: Buffer, grad: Buffer, windows: Windows, rule: Divisor, is_adaptive: bool = False
) -> None:
    operands = (out, out.shape, out.strides, grad, grad.strides)
    plan.for_each(_avg_pool_backward, out.numel, 15.0 + 3 * _overlap(windows), *operands, windows, rule, is_adaptive)


def adaptive_avg_pool(plan: Plan, out: Buffer, self: Buffer, output_size: Shape) -> None:
    rank = len(output_size)
    windows = in_three_dimensions(adaptive(self.shape[-rank:], output_size))
    avg_pool(plan, volume(out, rank), volume(self, rank), windows, Divisor(), True)
