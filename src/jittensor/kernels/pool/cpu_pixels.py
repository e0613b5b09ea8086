"""Pooling of many channels that come last: each tap is a few whole Vecs, and none lies in the padding."""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    Out,
    convert,
    isnan,
    lanes,
    like,
    lowest,
    rolled,
    splat,
    vload,
    vstore,
    where,
)
from jittensor.core.dtypes import int32, int64
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pool.cpu_windows import LARGEST_CHANNEL
from jittensor.kernels.pool.portable import Divisor, Windows, coordinates, divided, divisor_at, position_of
from jittensor.kernels.pool.windows import covered, extents

# Maxima and their positions take half of 16 registers.
_VECTORS = 4


def _sums(x: In, of: Shape, spans: Any, width: int) -> Any:
    (depths, rows, columns), total = spans, splat(like(0, x), width)
    for depth in rolled(depths[0], depths[1]):
        for row in rolled(rows[0], rows[1]):
            part = like(0, total)
            for column in rolled(columns[0], columns[1]):
                part += vload(x, depth * of[2] + row * of[3] + column * of[4], width)
            total += part
    return total


def _maxima(x: In, of: Shape, windows: Windows, spans: Any, width: int) -> Any:
    """The last NaN or else the first of the greatest, and its position: -1 if the window has only padding."""
    depths, rows, columns = spans
    is_empty = (depths[0] >= depths[1]) | (rows[0] >= rows[1]) | (columns[0] >= columns[1])
    first = where(is_empty, -1, position_of(windows, depths[0], rows[0], columns[0]))
    best, found, depth = splat(lowest(x), width), splat(convert(first, int32), width), depths[0]
    while depth < depths[1]:
        row = rows[0]
        while row < rows[1]:
            column = columns[0]
            while column < columns[1]:
                value = vload(x, depth * of[2] + row * of[3] + column * of[4], width)
                wins, here = (value > best) | isnan(value), convert(position_of(windows, depth, row, column), int32)
                best, found = where(wins, value, best), where(wins, here, found)
                column += windows[2].dilation
            row += windows[1].dilation
        depth += windows[0].dilation
    return best, found


def _pool_pixels(
    start: int,
    stop: int,
    out: Out,
    indices: Any,
    to: Shape,
    x: In,
    of: Shape,
    channels: int,
    windows: Windows,
    rule: Any,
    is_adaptive: bool,
    width: int,
) -> None:
    """An item is a row of the result. Without a `rule` it finds maxima. The last channels overlap those before."""
    for item in rolled(start, stop):
        _, image, a, b = coordinates(item, (0, stop, windows[0].outputs, windows[1].outputs))
        depths, rows = covered(windows[0], a, is_adaptive), covered(windows[1], b, is_adaptive)
        for c in rolled(windows[2].outputs):
            spans = depths, rows, covered(windows[2], c, is_adaptive)
            place = image * to[0] + a * to[2] + b * to[3] + c * to[4]
            divisor = 1 if rule is None else divisor_at(windows, (a, b, c), rule, is_adaptive)
            for first in rolled(0, channels, width):
                channel = min(first, channels - width)
                source = x + (image * of[0] + channel)
                if rule is None:
                    best, found = _maxima(source, of, windows, spans, width)
                    vstore(out, place + channel, best)
                    if indices is not None:
                        vstore(indices, place + channel, convert(found, int64))
                else:
                    vstore(out, place + channel, divided(_sums(source, of, spans, width), divisor))


def launch_pixels(
    plan: Plan,
    out: Buffer,
    indices: Buffer | None,
    x: Buffer,
    windows: Windows,
    rule: Divisor | None,
    is_adaptive: bool,
) -> bool:
    """Plan the kernel, if it suits."""
    channels, count = x.shape[1], windows[2].outputs
    if not (out.dtype.is_floating_point and out.strides[1] == x.strides[1] == 1):
        return False
    width = _VECTORS * lanes(x.dtype)
    width //= 2 if channels < width else 1
    if channels < width or prod(x.shape[2:]) > LARGEST_CHANNEL:
        return False
    cost = count * (3 + 0.04 * channels * (2 + prod(extents(windows, is_adaptive))))
    operands = (out, indices, out.strides, x, x.strides, channels, windows, rule, is_adaptive, Const(width))
    plan.launch(_pool_pixels, out.numel // (channels * count), cost, *operands)
    return True
