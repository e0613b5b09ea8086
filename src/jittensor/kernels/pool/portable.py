"""Each kernel computes one site of its result, so none needs atomic sums."""

from __future__ import annotations

from math import nan, prod
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import (
    In,
    Out,
    divide_truncating,
    divide_unsigned,
    each,
    fast_max,
    is_float,
    isnan,
    like,
    lowest,
    report,
    rolled,
    splat,
    vany,
    vmax,
    vmin,
    where,
)
from jittensor.core.dtypes import float32
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch.plan import Failure
from jittensor.kernels.pool.sites import (
    Sites,
    locate,
    origins,
    pixel_offset,
    read,
    sites_of,
    with_constant_depth,
    write,
)
from jittensor.kernels.pool.windows import Window, covered, covering, extents, weight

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


def axes(windows: Windows) -> tuple[Any, ...]:
    return with_constant_depth(windows, Window(1, 1))


def coordinates(index: int, shape: Shape) -> Shape:
    if len(shape) == 1:
        return (index,)
    rest = divide_unsigned(index, shape[-1])
    return coordinates(rest, shape[:-1]) + (index - rest * shape[-1],)


def divided(total: Any, divisor: Any) -> Any:
    return total / like(divisor, total) if is_float(total) else divide_truncating(total, divisor)


def divisor_at(windows: Windows, at: Shape, rule: Divisor, is_adaptive: bool) -> int:
    if rule.fixed:
        return rule.fixed
    count = weight(windows[0], at[0], rule.counts_padding, is_adaptive)
    count *= weight(windows[1], at[1], rule.counts_padding, is_adaptive)
    return count * weight(windows[2], at[2], rule.counts_padding, is_adaptive)


def position_of(windows: Windows, depth: int, row: int, column: int) -> int:
    return (depth * windows[1].size + row) * windows[2].size + column


def _max_pool(
    index: int, sites: Sites, out: Out, indices: Any, to: Shape, x: In, of: Shape, windows: Windows, is_adaptive: bool
) -> None:
    at = locate(sites, index)
    spans = each(covered, windows, at[2:], is_adaptive)
    write_maximum(sites, at, out, indices, to, x, of, windows, spans)


def write_maximum(
    sites: Sites, at: Shape, out: Out, indices: Any, to: Shape, x: In, of: Shape, windows: Windows, spans: Any
) -> None:
    (front, back), (top, bottom), (left, right) = spans
    first = position_of(windows, front, top, left) if front < back and top < bottom and left < right else -1
    offsets, best, position = origins(sites, at, of), splat(lowest(x), sites.lanes), splat(first, sites.lanes)
    last_nan = splat(-1, sites.lanes)
    for depth in rolled(front, back, windows[0].dilation):
        for row in rolled(top, bottom, windows[1].dilation):
            for column in rolled(left, right, windows[2].dilation):
                value = read(x + pixel_offset(depth, row, column, of), offsets)
                here = position_of(windows, depth, row, column)
                # A choice between floats would be a branch, which nothing can predict.
                best, position = fast_max(value, best), where(value > best, here, position)
                last_nan = where(isnan(value), here, last_nan)
    if is_float(x):
        best, position = where(last_nan < 0, best, nan), where(last_nan < 0, position, last_nan)
    write(sites, out, at, to, best)
    if indices is not None:
        write(sites, indices, at, to, position)


def max_pool(
    plan: Plan, out: Buffer, indices: Buffer | None, input: Buffer, windows: Windows, is_adaptive: bool
) -> None:
    """This and the planners below take five dimensions and three windows."""
    cost = 10.0 + 2 * prod(extents(windows, is_adaptive))
    count, sites = sites_of(plan, out)
    operands = (sites, out, indices, out.strides, input, input.strides)
    plan.for_each(_max_pool, count, cost, *operands, axes(windows), is_adaptive)


def bad_index(plan: Plan, size: int) -> Failure:
    return plan.failure(lambda index: RuntimeError(f"index {index} is out of range for a channel of {size} elements"))


def _max_pool_backward(
    index: int,
    sites: Sites,
    out: Out,
    to: Shape,
    grad: In,
    of: Shape,
    indices: In,
    index_strides: Shape,
    windows: Windows,
    status: Any,
) -> None:
    at = locate(sites, index)
    front, back = covering(windows[0], at[2], False)
    top, bottom = covering(windows[1], at[3], False)
    left, right = covering(windows[2], at[4], False)
    offsets, index_offsets = origins(sites, at, of), origins(sites, at, index_strides)
    own, size = position_of(windows, at[2], at[3], at[4]), position_of(windows, windows[0].size, 0, 0)
    total = splat(like(0, grad), sites.lanes)
    for depth in rolled(front, back):
        for row in rolled(top, bottom):
            for column in rolled(left, right):
                position = read(indices + pixel_offset(depth, row, column, index_strides), index_offsets)
                total += where(position == own, read(grad + pixel_offset(depth, row, column, of), offsets), 0.0)
                if vany((position < -1) | (position >= size)):
                    report(status, vmin(position) if vmin(position) < -1 else vmax(position))
    write(sites, out, at, to, total)


def _overlap(windows: Windows) -> int:
    return prod([min(-(-window.taps // window.stride), window.outputs) for window in windows])


def max_pool_backward(plan: Plan, out: Buffer, grad: Buffer, indices: Buffer, windows: Windows) -> None:
    """Each index must lie in its own window, as the forward pass leaves it."""
    count, sites = sites_of(plan, out)
    operands = (sites, out, out.strides, grad, grad.strides, indices, indices.strides)
    failure = bad_index(plan, prod(out.shape[2:]))
    plan.for_each(_max_pool_backward, count, 15.0 + 2 * _overlap(windows), *operands, axes(windows), failure)


def _avg_pool(
    index: int, sites: Sites, out: Out, to: Shape, x: In, of: Shape, windows: Windows, rule: Divisor, is_adaptive: bool
) -> None:
    at = locate(sites, index)
    front, back = covered(windows[0], at[2], is_adaptive)
    top, bottom = covered(windows[1], at[3], is_adaptive)
    left, right = covered(windows[2], at[4], is_adaptive)
    offsets, total = origins(sites, at, of), splat(like(0, x), sites.lanes)
    for depth in rolled(front, back):
        for row in rolled(top, bottom):
            part = like(0, total)
            for column in rolled(left, right):
                part += read(x + pixel_offset(depth, row, column, of), offsets)
            total += part
    write(sites, out, at, to, divided(total, divisor_at(windows, at[2:], rule, is_adaptive)))


def avg_pool(plan: Plan, out: Buffer, input: Buffer, windows: Windows, rule: Divisor, is_adaptive: bool) -> None:
    cost = 10.0 + input.numel / out.numel * _overlap(windows)
    count, sites = sites_of(plan, out)
    plan.for_each(
        _avg_pool, count, cost, sites, out, out.strides, input, input.strides, axes(windows), rule, is_adaptive
    )


def _avg_pool_backward(
    index: int,
    sites: Sites,
    out: Out,
    to: Shape,
    grad: In,
    of: Shape,
    windows: Windows,
    rule: Divisor,
    is_adaptive: bool,
) -> None:
    at = locate(sites, index)
    front, back = covering(windows[0], at[2], is_adaptive)
    top, bottom = covering(windows[1], at[3], is_adaptive)
    left, right = covering(windows[2], at[4], is_adaptive)
    offsets, total = origins(sites, at, of), splat(like(0, grad), sites.lanes)
    for depth in rolled(front, back):
        for row in rolled(top, bottom):
            for column in rolled(left, right):
                divisor = divisor_at(windows, (depth, row, column), rule, is_adaptive)
                total += divided(read(grad + pixel_offset(depth, row, column, of), offsets), divisor)
    write(sites, out, at, to, total)


def avg_pool_backward(
    plan: Plan, out: Buffer, grad: Buffer, windows: Windows, rule: Divisor, is_adaptive: bool
) -> None:
    count, sites = sites_of(plan, out)
    operands = (sites, out, out.strides, grad, grad.strides)
    plan.for_each(_avg_pool_backward, count, 15.0 + 3 * _overlap(windows), *operands, axes(windows), rule, is_adaptive)


def add_at_indices(plan: Plan, out: Buffer, grad: Buffer, indices: Buffer) -> None:
    """The gradient of any max pooling, wherever its indices lie."""
    sums = out if out.dtype.itemsize >= 4 else plan.allocate(out.spec.like(float32))
    plan.fill(sums, 0)
    operands = (sums, indices, plan.converted(grad, sums.dtype))
    target, *others = [plan.reshape(each, (*each.shape[:2], prod(each.shape[2:]))) for each in operands]
    plan.run("scatter_add_", target, 2, *others)
    if sums is not out:
        plan.copy(out, sums)
