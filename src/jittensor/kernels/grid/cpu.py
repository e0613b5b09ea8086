"""Both directions work on images whose channels are adjacent, so that a tap is one vector.

Such an image has an extra pixel at its end, for the taps outside. For the input's gradient, one worker adds all of an
image's points to a few of its channels, in order and in float64.
"""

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
    dtype_of,
    even_lanes,
    fma,
    lanes,
    local,
    memset,
    odd_lanes,
    rolled,
    splat,
    unroll,
    vload,
    vstore,
    vstore_first,
    where,
    with_lane,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape, dense_strides
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.grid import portable
from jittensor.kernels.grid.taps import Sampling, corners, taps_at
from jittensor.kernels.patches.portable import copy_interleaving
from jittensor.kernels.pool.portable import coordinates

_CHANNELS_AT_ONCE = 4
_MOST_CHANNEL_BITS = 4
_LARGEST_SCRATCH = 1 << 19


def _list_taps(pixels: Out, weights: Out, grid: In, count: int, rules: Sampling, size: int, width: int) -> None:
    slot = 0
    for corner in corners(taps_at(grid, count, rules, width)):
        vstore(pixels, slot, where(corner[1], corner[0], convert(size, rules.index_type)))
        vstore(weights, slot, corner[2])
        slot += width


def _store_channels(out: Out, tile: In, stride: int, channels: int, points: int, group: int) -> None:
    """The tile has `group` adjacent channels for each point. Each round parts them by one bit of their number."""
    rows, parted = local(vload(tile), group), local(vload(tile), group)
    for row in unroll(group):
        rows[row] = vload(tile, row * lanes(tile))
    for bit in unroll(_MOST_CHANNEL_BITS):
        if 1 << bit < group:
            for pair in unroll(group // 2):
                low, high = rows[2 * pair], rows[2 * pair + 1]
                parted[pair], parted[pair + group // 2] = even_lanes(low, high), odd_lanes(low, high)
            for row in unroll(group):
                rows[row] = parted[row]
    for row in unroll(group):
        if row < channels:
            vstore_first(out, row * stride, rows[row], points)


def _sample(
    start: int, stop: int, out: Out, x: In, grid: In, rules: Sampling, channels: int, size: int, group: int
) -> None:
    """An item is a vector of points. Lanes past the last channel read the next pixel's, and are dropped."""
    width, count = lanes(x), rules.taps ** len(rules.axes)
    pixels, weights = local(rules.index_type, count * width), local(dtype_of(x), count * width)
    tile = local(dtype_of(x), group * width)
    for item in rolled(start, stop):
        image, block = coordinates(item, (0, (rules.points + width - 1) // width))
        first, source = image * rules.points + block * width, x + image * (size + 1) * channels
        left = rules.points - block * width
        _list_taps(pixels, weights, grid + first * len(rules.axes), left, rules, size, width)
        for channel in rolled(0, channels, group):
            for point in rolled(width):
                total = vload(source + channel, pixels[point] * channels, group) * weights[point]
                for tap in unroll(1, count):
                    value = vload(source + channel, pixels[tap * width + point] * channels, group)
                    total = fma(value, weights[tap * width + point], total)
                vstore(tile, point * group, total)
            target = out + ((image * channels + channel) * rules.points + block * width)
            _store_channels(target, tile, rules.points, channels - channel, left, group)


def sample(plan: Plan, out: Buffer, input: Buffer, grid: Buffer, *options: Any) -> None:
    (images, channels, *sizes), dtype = input.shape, dtypes.compute_type(input.dtype)
    rules, size = Sampling.of(tuple(sizes), dense_strides(tuple(sizes)), grid.shape, *options), prod(sizes)
    if channels == 1 or rules.points * rules.corner_count() < size:
        portable.sample(plan, out, input, grid, *options)
        return
    width = lanes(dtype)
    group = width if channels > 2 * _CHANNELS_AT_ONCE else min(_CHANNELS_AT_ONCE, width)
    memory = plan.empty((images * (size + 1) * channels + group,), dtype)
    steps = ((size + 1) * channels, 1, *[step * channels for step in dense_strides(tuple(sizes))])
    copy_interleaving(plan, memory.as_strided(input.shape, steps), plan.converted(input, dtype))
    plan.fill(memory.as_strided((images, channels), steps[:2], size * channels), 0)
    cost = 30.0 + width * rules.corner_count() * -(-channels // group)
    operands = (out, memory, plan.contiguous(grid), rules, channels, size, Const(group))
    plan.launch(_sample, images * -(-rules.points // width), cost, *operands)


def _add_points(sums: Out, grad: In, grid: In, rules: Sampling, size: int, channels: int, group: int) -> None:
    width, count = lanes(grad), rules.taps ** len(rules.axes)
    pixels, weights = local(rules.index_type, count * width), local(dtypes.float64, count * width)
    for first in rolled(0, rules.points, width):
        _list_taps(pixels, weights, grid + first * len(rules.axes), rules.points - first, rules, size, width)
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
    plan.launch(_spread, items, 0.5 * count + 2.0 * rules.points * rules.corner_count(), *operands)


sampler_backward = partial(portable.sampler_backward, spread)
