"""A pass has its vectors along the elements inside its axis, or if those are few, across the lines outside it."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.vocabulary import (
    In,
    Out,
    divide_unsigned,
    lanes,
    local,
    memcpy,
    rolled,
    transpose,
    unroll,
    vload_first,
    vstore,
    vstore_first,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pool.portable import coordinates
from jittensor.kernels.resample.bands import Band
from jittensor.kernels.resample.operators import planners
from jittensor.kernels.resample.portable import finished, product, short_product, source_of, working, zeros

_VECTORS_AT_ONCE = 4
# How many elements of each line are held transposed, and how many results of each line make an item.
_WINDOW = 256
_STRETCH = 4096


def _multiply_rows(start: int, stop: int, out: Out, x: In, band: Band, shape: Shape, size: int, width: int) -> None:
    """An item is a row of the result, of a vector or more."""
    (outer, row), inner, wide = coordinates(start, shape[:2]), shape[2], width * _VECTORS_AT_ONCE
    for item in rolled(start, stop):
        source, target, whole = x + outer * size * inner, out + item * inner, inner & -wide
        for column in rolled(0, whole, wide):
            vstore(target, column, product(band, row, source + column, inner, wide))
        for rest in rolled(whole, inner, width):
            column = min(rest, inner - width)
            vstore(target, column, product(band, row, source + column, inner, width))
        row += 1
        if row == shape[1]:
            outer, row = outer + 1, 0


def _load_window(window: Out, x: In, count: int, lines: int, stride: int, width: int) -> None:
    """Make a vector of each of the first `count` elements, with a line in each lane."""
    tile = local(zeros(x, width), width)
    for column in rolled(0, count, width):
        for line in unroll(width):
            tile[line] = working(vload_first(x + min(line, lines - 1) * stride, column, count - column, 0, width))
        transpose(tile)
        for slot in unroll(width):
            vstore(window, (column + slot) * width, tile[slot])


def _store_tile(out: Out, results: In, count: int, lines: int, stride: int, width: int) -> None:
    tile = local(results[0], width)
    for slot in unroll(width):
        tile[slot] = results[slot]
    transpose(tile)
    for line in unroll(width):
        if line < lines:
            vstore_first(out, line * stride, tile[line], count)


def _multiply_lines(
    start: int, stop: int, out: Out, x: In, band: Band, shape: Shape, size: int, window: Any, width: int
) -> None:
    """An item is a stretch of `width` lines of the result. The window holds their inputs from `base` up to `limit`."""
    inner, length, results = shape[2], shape[1] * shape[2], local(zeros(x, width), width)
    stretches, reach = divide_unsigned(length + _STRETCH - 1, _STRETCH), divide_unsigned(_WINDOW, inner)
    for slot in rolled(width):
        results[slot] = zeros(x, width)
    for item in rolled(start, stop):
        group, stretch = coordinates(item, (0, stretches))
        row, channel = coordinates(stretch * _STRETCH, (0, inner))
        source, target = x + group * width * size * inner, out + group * width * length
        lines, base, limit = min(width, shape[0] - group * width), 0, 0
        for column in rolled(stretch * _STRETCH, min((stretch + 1) * _STRETCH, length), width):
            for slot in rolled(min(width, length - column)):
                first, end, total = band.firsts[row], band.ends[row], zeros(x, width)
                while first < end:
                    last = min(first + reach, end)
                    if (first < base) | (last > limit):
                        base, limit = first, min(first + reach, size)
                        _load_window(window, source + base * inner, (limit - base) * inner, lines, size * inner, width)
                    held = window + (channel - base * inner) * width
                    total, first = total + short_product(band, row, first, last, held, inner * width, width), last
                results[slot], channel = finished(band, total), channel + 1
                if channel == inner:
                    row, channel = row + 1, 0
            _store_tile(target + column, results, length - column, lines, length, width)


def _multiply(plan: Plan, out: Buffer, x: Buffer, band: Band) -> None:
    summed = dtypes.compute_type(x.dtype) if x.dtype.is_floating_point else dtypes.int32
    width = lanes(summed if x.dtype.is_floating_point else dtypes.float32)
    (outer, rows, inner), work, operands = out.shape, out.numel + x.numel, (out, x, band, out.shape, x.shape[1])
    if inner >= width:
        plan.launch(_multiply_rows, outer * rows, 3.0 + 0.1 * work / (outer * rows), *operands, Const(width))
    else:
        items = -(-outer // width) * -(-rows * inner // _STRETCH)
        cost = 0.3 * work / items * max(width / outer, 1)
        plan.launch(_multiply_lines, items, cost, *operands, Scratch(summed, _WINDOW * width), Const(width))


def _pick_rows(start: int, stop: int, out: Out, x: In, shape: Shape, of: Shape, sources: Any, channels: Any) -> None:
    """An item is a row of pixels, each of so many adjacent `channels`. It repeats the row before if it can."""
    length, previous = shape[4] * channels, -1
    image, channel, depth, row = coordinates(start, shape[:4])
    for item in rolled(start, stop):
        offset = image * of[0] + channel * of[1] + source_of(sources[0], depth) * of[2]
        offset += source_of(sources[1], row) * of[3]
        target, line = out + item * length, x + offset
        if offset == previous:
            memcpy(target, target - length, length)
        else:
            for column in rolled(shape[4]):
                memcpy(target + column * channels, line + sources[2][column] * of[4], channels)
        previous, row = offset, row + 1
        if row == shape[3]:
            image, channel, depth, row = coordinates(item + 1, shape[:4])


def _pick(plan: Plan, out: Buffer, x: Buffer, sources: Any) -> None:
    shape, channels = out.shape, 1
    if not out.is_contiguous:
        shape, channels = (shape[0], 1, *shape[2:]), shape[1]
        if x.strides[1] != 1:
            x = plan.copy(plan.allocate(x.spec.like()), x)
    length = shape[4] * channels
    operands = (out, x, shape, x.strides, sources, Const(channels) if channels <= 4 else channels)
    plan.launch(_pick_rows, out.numel // length, 5.0 + 0.3 * length, *operands)


globals().update(planners(_multiply, _pick))
