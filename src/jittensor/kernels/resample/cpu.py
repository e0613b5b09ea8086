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
    vload,
    vload_first,
    vstore,
    vstore_first,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pool.portable import coordinates
from jittensor.kernels.resample import portable
from jittensor.kernels.resample.bands import Band
from jittensor.kernels.resample.operators import Steps, planners
from jittensor.kernels.resample.portable import finished, product, short_product, source_of, working, zeros

# How many elements of each line are held transposed, and how many results of each line make an item.
_WINDOW = 256
_STRETCH = 4096
_CHANNELS_AT_ONCE = 4
# With so few lines, lanes across them would idle.
_FEW_LINES = 2
_LONGEST_HELD_ROW = 1 << 16


def _multiply_row(out: Out, x: In, band: Band, row: int, inner: int, width: int) -> None:
    """The last vector overlaps the one before it."""
    for first in rolled(0, inner, width):
        column = min(first, inner - width)
        vstore(out, column, product(band, row, x + column, inner, width))


def _multiply_rows(start: int, stop: int, out: Out, x: In, band: Band, shape: Shape, size: int, width: int) -> None:
    (outer, row), inner = coordinates(start, shape[:2]), shape[2]
    for item in rolled(start, stop):
        _multiply_row(out + item * inner, x + outer * size * inner, band, row, inner, width)
        row += 1
        if row == shape[1]:
            outer, row = outer + 1, 0


def _multiply_twice(
    start: int, stop: int, out: Out, x: In, bands: Any, shape: Shape, sizes: Shape, held: Any, width: int
) -> None:
    """An item is a row of pixels. It is resized down the image into `held`, and then across."""
    inner = shape[3]
    for item in rolled(start, stop):
        outer, row = coordinates(item, shape[:2])
        _multiply_row(held, x + outer * sizes[0] * sizes[1] * inner, bands[0], row, sizes[1] * inner, width)
        for column in rolled(shape[2]):
            _multiply_row(out + (item * shape[2] + column) * inner, held, bands[1], column, inner, width)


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
    tile = local(zeros(results, width), width)
    for slot in unroll(width):
        tile[slot] = working(vload(results, slot * width, width))
    transpose(tile)
    for line in unroll(width):
        if line < lines:
            vstore_first(out, line * stride, tile[line], count)


def _multiply_lines(
    start: int, stop: int, out: Out, x: In, band: Band, shape: Shape, size: int, window: Any, width: int, group: int
) -> None:
    """An item is a stretch of `width` lines of the result. The window holds their inputs from `base` up to `limit`.

    `group` inner elements are summed at once. Those past the last are junk, which the next row overwrites.
    """
    rows, inner, results = shape[1], shape[2], window + (_WINDOW + width) * width
    stretches, reach = divide_unsigned(rows + _STRETCH - 1, _STRETCH), divide_unsigned(_WINDOW, inner)
    for item in rolled(start, stop):
        bundle, stretch = coordinates(item, (0, stretches))
        source, target = x + bundle * width * size * inner, out + bundle * width * rows * inner
        lines, base, limit = min(width, shape[0] - bundle * width), 0, 0
        for corner in rolled(stretch * _STRETCH, min((stretch + 1) * _STRETCH, rows), width):
            count = min(width, rows - corner)
            for row in rolled(corner, corner + count):
                for channel in rolled(0, 1 if group == 1 else inner, group):
                    first, end, total = band.firsts[row], band.ends[row], zeros(x, group * width)
                    while first < end:
                        last = min(first + reach, end)
                        if (first < base) | (last > limit):
                            base, limit = first, min(first + reach, size)
                            wanted = (limit - base) * inner
                            _load_window(window, source + base * inner, wanted, lines, size * inner, width)
                        held = window + (channel - base * inner) * width
                        total += short_product(band, row, first, last, held, inner * width, group * width)
                        first = last
                    vstore(results, ((row - corner) * inner + channel) * width, finished(band, total))
            for slot in rolled(0, count * inner, width):
                place = target + (corner * inner + slot)
                _store_tile(place, results + slot * width, count * inner - slot, lines, rows * inner, width)


def _summed(dtype: dtypes.dtype) -> tuple[dtypes.dtype, int]:
    """The type of the sums, and how many of them fill a vector."""
    if dtype.is_floating_point:
        return dtypes.compute_type(dtype), lanes(dtypes.compute_type(dtype))
    return dtypes.int32, lanes(dtypes.float32)


def _row_width(inner: int, width: int) -> Const:
    return Const(max([count * width for count in (1, 2, 4) if count * width <= inner]))


def _multiply(plan: Plan, out: Buffer, x: Buffer, band: Band) -> None:
    (summed, width), (outer, rows, inner) = _summed(x.dtype), out.shape
    work, operands = out.numel + x.numel, (out, x, band, out.shape, x.shape[1])
    if inner >= width:
        plan.launch(
            _multiply_rows, outer * rows, 3.0 + 0.1 * work / (outer * rows), *operands, _row_width(inner, width)
        )
    elif outer <= _FEW_LINES and inner == 1:
        portable.multiply(plan, out, x, band)
    else:
        items, group = -(-outer // width) * -(-rows // _STRETCH), _CHANNELS_AT_ONCE if inner > 1 else 1
        memory = Scratch(summed, (_WINDOW + width + width * inner + group) * width)
        cost = 0.3 * work / items * max(width / outer, 1)
        plan.launch(_multiply_lines, items, cost, *operands, memory, Const(width), Const(group))


def _multiply_both(plan: Plan, out: Buffer, x: Buffer, bands: tuple[Band, Band]) -> bool:
    (summed, width), (outer, rows, _, inner) = _summed(x.dtype), out.shape
    if inner < width or x.shape[2] * inner > _LONGEST_HELD_ROW:
        return False
    operands = (out, x, bands, out.shape, x.shape[1:3], Scratch(summed, x.shape[2] * inner), _row_width(inner, width))
    plan.launch(_multiply_twice, outer * rows, 0.15 * (out.numel + x.numel) / (outer * rows), *operands)
    return True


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


globals().update(planners(Steps(_multiply, _pick, _multiply_both)))
