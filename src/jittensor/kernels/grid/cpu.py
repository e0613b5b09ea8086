"""The input's gradient. One worker adds all of an image's points to a few of its channels, in order and in float64."""

from __future__ import annotations

from functools import partial
from math import prod
from typing import Any

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.vocabulary import (
    In,
    Out,
    cast,
    convert,
    fma,
    lanes,
    local,
    memset,
    rolled,
    splat,
    unroll,
    vload,
    vstore,
    where,
    with_lane,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape, dense_strides
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.grid import portable
from jittensor.kernels.grid.taps import Sampling, corners, taps_at
from jittensor.kernels.pool.portable import coordinates

_CHANNELS_AT_ONCE = 4
_LARGEST_SCRATCH = 1 << 19


def _add_points(sums: Out, grad: In, grid: In, rules: Sampling, size: int, channels: int, group: int) -> None:
    """The sums of a pixel's `group` channels are adjacent. Taps outside go to an extra pixel at the end."""
    width, count = lanes(grad), rules.taps ** len(rules.axes)
    pixels, weights = local(rules.index_type, count * width), local(dtypes.float64, count * width)
    for first in rolled(0, rules.points, width):
        slot = 0
        for corner in corners(taps_at(grid + first * len(rules.axes), rules.points - first, rules, width)):
            vstore(pixels, slot, where(corner[1], corner[0], convert(size, rules.index_type)))
            vstore(weights, slot, corner[2])
            slot += width
        for point in rolled(min(width, rules.points - first)):
            values = splat(grad[first + point], group)
            for channel in unroll(1, group):
                values = with_lane(values, channel, grad[min(channel, channels - 1) * rules.points + first + point])
            for tap in unroll(count):
                place, weight = pixels[tap * width + point] * group, weights[tap * width + point]
                vstore(sums, place, fma(cast(values, dtypes.float64), weight, vload(sums, place, group)))


def _spread(
    start: int,
    stop: int,
    out: Out,
    grad: In,
    grid: In,
    rules: Sampling,
    channels: int,
    size: int,
    memory: Any,
    memory_step: int,
    group: int,
) -> None:
    for item in rolled(start, stop):
        image, run = coordinates(item, (0, (channels + group - 1) // group))
        first, count, sums = (
            image * channels + run * group,
            min(group, channels - run * group),
            memory + item * memory_step,
        )
        memset(sums, 0, (size + 1) * group)
        points = grid + image * rules.points * len(rules.axes)
        _add_points(sums, grad + first * rules.points, points, rules, size, count, group)
        for channel in rolled(count):
            for pixel in range(size):
                out[(first + channel) * size + pixel] = sums[pixel * group + channel]


def spread(plan: Plan, out: Buffer, grad: Buffer, grid: Buffer, *arguments: Any) -> None:
    sizes: Shape = out.shape[2:]
    rules = Sampling.of(sizes, dense_strides(sizes), grid.shape, *arguments[:-1])
    (images, channels), size = out.shape[:2], prod(sizes)
    group = _CHANNELS_AT_ONCE if channels > 1 else 1
    items, count = images * -(-channels // group), (size + 1) * group
    fits = count <= _LARGEST_SCRATCH
    memory = (Scratch(dtypes.float64, count), 0) if fits else (plan.empty((items, count), dtypes.float64), count)
    operands = (out, plan.contiguous(grad), plan.contiguous(grid), rules, channels, size, *memory, Const(group))
    plan.launch(_spread, items, 0.5 * count + 2.0 * rules.points * rules.count(), *operands)


sampler_backward = partial(portable.sampler_backward, spread)
