"""Pooling with a vector along the rows of one window: for windows that are far apart or unevenly spread."""

from __future__ import annotations

from math import nan, prod
from typing import Any

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.vocabulary import (
    In,
    Out,
    convert,
    iota,
    isnan,
    lanes,
    like,
    lowest,
    rolled,
    splat,
    vany,
    vload_first,
    vmax,
    vmin,
    vsum,
    where,
)
from jittensor.core import dtypes
from jittensor.core.dtypes import int32
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pool.portable import Divisor, Windows, coordinates, divided, position_of
from jittensor.kernels.pool.windows import covered, extents, weight

# Positions are held in 32 bits.
LARGEST_CHANNEL = 1 << 29
_MOST_COLUMNS = 1 << 14
_TERMS_PER_BLOCK = 1024


def _sum(x: In, of: Shape, depths: Shape, rows: Shape, columns: Shape, width: int) -> Any:
    total = splat(like(0, x), width)
    for depth in rolled(depths[0], depths[1]):
        for row in rolled(rows[0], rows[1]):
            line = x + (depth * of[2] + row * of[3])
            if columns[1] - columns[0] <= width:
                total += vload_first(line, columns[0], columns[1] - columns[0], 0, width)
                continue
            for first in rolled(columns[0], columns[1], _TERMS_PER_BLOCK):
                part = like(0, total)
                for column in rolled(first, min(first + _TERMS_PER_BLOCK, columns[1]), width):
                    part += vload_first(line, column, columns[1] - column, 0, width)
                total += part
    return vsum(total)


def _maximum(x: In, of: Shape, windows: Windows, depths: Shape, rows: Shape, columns: Shape, width: int) -> Any:
    """The last NaN or else the first of the greatest, and its position."""
    best, found = (
        splat(lowest(x), width),
        splat(convert(position_of(windows, depths[0], rows[0], columns[0]), int32), width),
    )
    for depth in rolled(depths[0], depths[1]):
        for row in rolled(rows[0], rows[1]):
            for column in rolled(columns[0], columns[1], width):
                value = vload_first(x + (depth * of[2] + row * of[3]), column, columns[1] - column, lowest(x), width)
                here = iota(width, int32) + convert(position_of(windows, depth, row, column), int32)
                wins = (value > best) | isnan(value)
                best, found = where(wins, value, best), where(wins, here, found)
    if vany(isnan(best)):
        return like(nan, x), vmax(where(isnan(best), found, -1))
    position = vmin(where(best == vmax(best), found, LARGEST_CHANNEL))
    # The greatest may be a zero of either sign.
    return vmax(where(found == position, best, lowest(x))), position


def _pool_rows(
    start: int,
    stop: int,
    out: Out,
    indices: Any,
    x: In,
    of: Shape,
    channels: int,
    windows: Windows,
    rule: Any,
    is_adaptive: bool,
    spans: Any,
    width: int,
) -> None:
    """An item is a row of the result. Without a `rule` it finds maxima."""
    count = windows[2].outputs
    for column in rolled(count):
        spans[3 * column], spans[3 * column + 1] = covered(windows[2], column, is_adaptive)
        if rule is not None:
            spans[3 * column + 2] = weight(windows[2], column, rule.counts_padding, is_adaptive)
    for item in rolled(start, stop):
        image, channel, a, b = coordinates(item, (0, channels, windows[0].outputs, windows[1].outputs))
        plane, area = x + (image * of[0] + channel * of[1]), 0
        depths, rows = covered(windows[0], a, is_adaptive), covered(windows[1], b, is_adaptive)
        if rule is not None:
            area = weight(windows[0], a, rule.counts_padding, is_adaptive)
            area *= weight(windows[1], b, rule.counts_padding, is_adaptive)
        for column in rolled(count):
            columns, place = (spans[3 * column], spans[3 * column + 1]), item * count + column
            if rule is None:
                out[place], position = _maximum(plane, of, windows, depths, rows, columns, width)
                if indices is not None:
                    indices[place] = position
            else:
                divisor = rule.fixed if rule.fixed else area * spans[3 * column + 2]
                out[place] = divided(_sum(plane, of, depths, rows, columns, width), divisor)


def launch_windows(
    plan: Plan,
    out: Buffer,
    indices: Buffer | None,
    x: Buffer,
    windows: Windows,
    rule: Divisor | None,
    is_adaptive: bool,
) -> bool:
    """Plan the kernel, if it suits."""
    count, spans = windows[2].outputs, extents(windows, is_adaptive)
    if not (out.is_contiguous and x.strides[4] == 1 and out.dtype.is_floating_point):
        return False
    if count > _MOST_COLUMNS or prod(x.shape[2:]) > LARGEST_CHANNEL or any(each.dilation > 1 for each in windows):
        return False
    width = lanes(dtypes.compute_type(x.dtype))
    width = 4 if spans[2] <= 4 else width
    operands = (out, indices, x, x.strides, x.shape[1], windows, rule, is_adaptive, Scratch(dtypes.int64, 3 * count))
    plan.launch(_pool_rows, out.numel // count, 10.0 + count * (5 + prod(spans) / width), *operands, Const(width))
    return True
