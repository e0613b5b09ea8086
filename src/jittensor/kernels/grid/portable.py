"""An item is a point or, on the CPU, a vector of points, whose taps serve a run of channels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    Out,
    each,
    lane,
    lanes,
    like,
    rolled,
    splat,
    vload_first,
    vstore_first,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange.walk import runs_in_ranges
from jittensor.kernels.grid.meta import NEAREST
from jittensor.kernels.grid.taps import Sampling, interpolated, taps_at
from jittensor.kernels.pool.sites import Divider, split

_CHANNELS_PER_ITEM = 16
_CHANNELS_PER_SUM = 64


def _sample(
    item: int,
    out: Out,
    x: In,
    of: Shape,
    grid: In,
    rules: Sampling,
    channels: int,
    blocks: Divider,
    runs: Divider,
    width: int,
) -> None:
    rest, block = split(item, blocks)
    image, run = split(rest, runs)
    first = block * width
    axes = taps_at(grid + (image * rules.points + first) * len(rules.axes), rules.points - first, rules, width)
    for channel in rolled(run * _CHANNELS_PER_ITEM, min((run + 1) * _CHANNELS_PER_ITEM, channels)):
        value = interpolated(x + (image * of[0] + channel * of[1]), axes)[0]
        vstore_first(out, (image * channels + channel) * rules.points + first, value, rules.points - first)


def _plus_product(total: Any, slope: Any, grad: Any) -> Any:
    return total + slope * grad


def _grid_gradient(
    item: int,
    out: Out,
    grad: In,
    x: In,
    of: Shape,
    grid: In,
    rules: Sampling,
    channels: int,
    blocks: Divider,
    width: int,
) -> None:
    image, block = split(item, blocks)
    first, rank, zero = block * width, len(rules.axes), splat(like(0, x), width)
    place, count = (image * rules.points + first) * rank, min(rules.points - first, width)
    axes, totals = taps_at(grid + place, count, rules, width), (zero,) * rank
    for start in rolled(0, channels, _CHANNELS_PER_SUM):
        parts = (zero,) * rank
        for channel in rolled(start, min(start + _CHANNELS_PER_SUM, channels)):
            weight = vload_first(grad, (image * channels + channel) * rules.points + first, count, 0, width)
            parts = each(_plus_product, parts, interpolated(x + (image * of[0] + channel * of[1]), axes)[1:], weight)
        totals = each(_plus_product, totals, parts, 1)
    for point in rolled(count):
        target = out + (place + point * rank)
        for total in totals:
            target[0], target = lane(total, point), target + 1


def _operands(plan: Plan, input: Buffer, grid: Buffer, *options: Any) -> tuple[tuple[Any, ...], Sampling, int]:
    rules = Sampling.of(input.shape[2:], input.strides[2:], grid.shape, *options)
    width = lanes(dtypes.compute_type(input.dtype)) if runs_in_ranges(plan) else 1
    blocks = Divider.of(-(-rules.points // width))
    return (input, input.strides[:2], plan.contiguous(grid), rules, input.shape[1], blocks), rules, width


def sample(plan: Plan, out: Buffer, input: Buffer, grid: Buffer, *options: Any) -> None:
    operands, rules, width = _operands(plan, input, grid, *options)
    runs, cost = (
        -(-out.shape[1] // _CHANNELS_PER_ITEM),
        width * rules.corner_count() * min(out.shape[1], _CHANNELS_PER_ITEM),
    )
    items = out.shape[0] * runs * operands[-1].size
    plan.for_each(_sample, items, 20.0 + cost, out, *operands, Divider.of(runs), Const(width))


def sampler_backward(
    spread: Callable[..., None],
    plan: Plan,
    out: tuple[Buffer | None, Buffer],
    grad: Buffer,
    input: Buffer,
    grid: Buffer,
    *arguments: Any,
) -> None:
    (of_input, of_grid), options = out, arguments[:-1]
    grad, grid = plan.contiguous(grad), plan.contiguous(grid)
    if of_input and of_input.numel:
        spread(plan, of_input, grad, grid, *options, (), input.shape)
    if options[0] == NEAREST or not grad.numel:
        plan.fill(of_grid, 0)
        return
    operands, rules, width = _operands(plan, input, grid, *options)
    items, cost = grad.shape[0] * operands[-1].size, 30.0 + width * rules.corner_count() * grad.shape[1]
    plan.for_each(_grid_gradient, items, cost, of_grid, grad, *operands, Const(width))
