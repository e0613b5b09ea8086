"""Two-dimensional convolution with one filter for each channel, in the order in which the input lies.

The lanes are neighbouring pixels of one channel or, if the channels come last, neighbouring channels of one pixel.
Either way the last Vec overlaps the one before it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.target import L1_BYTES, L2_BYTES, VECTOR_REGISTERS
from jittensor.codegen.vocabulary import In, Out, fma, lanes, like, local, rolled, splat, unroll, vload, vstore
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.conv.layout import Axis, quotient_and_remainder
from jittensor.kernels.matmul.tile import clear
from jittensor.kernels.pointwise.epilogues import finish_rows

_TILE_ROWS, _PIXEL_VECTORS = 8, 4
# Their sums take half the registers.
_PIXELS = VECTOR_REGISTERS // (2 * _PIXEL_VECTORS)
# The direct algorithm's packing is repaid by a larger filter, or by more reads of each pixel whose channels come last.
_MOST_TAPS, _MOST_READS = 25, 12
_TAP_NANOSECONDS, _MOVE_NANOSECONDS = 0.25, 1.0


class Filters(NamedTuple):
    weights: In
    bias: In
    has_bias: int


class Image(NamedTuple):
    """Its strides are those of a 5-dimensional tensor."""

    pointer: Any
    strides: Any
    channels: int
    rows: int
    columns: int

    @staticmethod
    def of(x: Buffer) -> Image:
        return Image(x, x.strides, x.shape[1], *x.shape[3:])


class Band(NamedTuple):
    """A worker's copy of the rows that `height` rows of the result read. It starts in the padding, at (top, left)."""

    packed: Out
    rows: int
    pitch: int
    top: int
    left: int
    height: int
    row_step: int
    taps: int
    offsets: Any


def _copy_band(band: Band, x: Image, plane: In, top: int) -> None:
    """The padding beside the rows is zero already."""
    width, length = lanes(plane), min(x.columns, band.pitch + band.left)
    for row in rolled(band.rows):
        copy = band.packed + row * band.pitch
        if 0 <= top + row < x.rows:
            line = plane + (top + row) * x.strides[3]
            for at in rolled(0, length - width, width):
                vstore(copy, at - band.left, vload(line, at))
            vstore(copy, length - width - band.left, vload(line, length - width))
        else:
            for at in rolled(0, band.pitch, width):
                vstore(copy, at, splat(like(0, plane)))


def _tile(out: Out, pitch: int, x: In, last_row: int, band: Band, filters: Filters, channel: int) -> None:
    """A Vec of each of some rows. Rows past the last repeat it."""
    totals = local(splat(like(0, x)), _TILE_ROWS)
    clear(totals, _TILE_ROWS, x)
    for tap in rolled(band.taps):
        weight, source = filters.weights[channel * band.taps + tap], x + band.offsets[tap]
        for row in unroll(_TILE_ROWS):
            totals[row] = fma(vload(source, min(row, last_row) * band.row_step * band.pitch), weight, totals[row])
    bias = filters.bias[channel] if filters.has_bias else like(0, x)
    for row in unroll(_TILE_ROWS):
        vstore(out, min(row, last_row) * pitch, totals[row] + bias)


def _convolve_bands(
    start: int, stop: int, out: Image, x: Image, filters: Filters, band: Band, bands: int, epilogue: Any
) -> None:
    """An item is a band of one channel."""
    width = lanes(band.packed)
    for at in rolled(0, band.rows * band.pitch, width):
        vstore(band.packed, at, splat(like(0, band.packed)))
    for item in rolled(start, stop):
        plane, number = quotient_and_remainder(item, bands)
        (image, channel), top = quotient_and_remainder(plane, out.channels), number * band.height
        corner, height = (plane * out.rows + top) * out.columns, min(band.height, out.rows - top)
        _copy_band(band, x, x.pointer + (image * x.strides[0] + channel * x.strides[1]), band.top + top * band.row_step)
        for row in rolled(0, height, _TILE_ROWS):
            target, source = out.pointer + (corner + row * out.columns), band.packed + row * band.row_step * band.pitch
            for column in rolled(0, out.columns, width):
                at = min(column, out.columns - width)
                _tile(target + at, out.columns, source + at, height - 1 - row, band, filters, channel)
        finish_rows(epilogue, corner, height, out.columns, out.columns)


def _span(axis: Axis, anchors: int) -> int:
    return (anchors - 1) * axis.step + max(0, *axis.offsets) - min(0, *axis.offsets) + 1


def _launch_bands(plan: Plan, out: Buffer, x: Buffer, weight: Buffer, bias: Any, down: Axis, across: Axis) -> bool:
    dtype = dtypes.compute_type(out.dtype)
    top, left, line = min(0, *down.offsets), min(0, *across.offsets), 64 // dtype.itemsize
    # An odd number of cache lines keeps the rows in different sets.
    pitch = (-(-_span(across, across.anchors) // line) | 1) * line
    height = min(down.anchors, _TILE_ROWS * max(1, L1_BYTES // (2 * _TILE_ROWS * down.step * pitch * dtype.itemsize)))
    rows, bands = _span(down, height), -(-down.anchors // height)
    fills_tiles = min(across.anchors, x.shape[4], pitch + left) >= lanes(dtype) and 2 * height >= _TILE_ROWS
    if not (x.strides[4] == across.step == 1 and fills_tiles and rows <= 4 * height):
        return False
    if rows * pitch * dtype.itemsize > L2_BYTES:
        return False
    offsets = [(row - top) * pitch + column - left for row in down.offsets for column in across.offsets]
    packed: Any = Scratch(dtype, rows * pitch)
    band = Band(packed, rows, pitch, top, left, height, down.step, len(offsets), offsets)
    arguments = _filters(plan, weight, bias), band, bands
    cost = 20 + height * across.anchors / lanes(dtype) * (_MOVE_NANOSECONDS + len(offsets) * _TAP_NANOSECONDS)
    items = out.shape[0] * out.shape[1] * bands
    plan.launch_with_epilogue(out, _convolve_bands, items, cost, Image.of(out), Image.of(x), *arguments)
    return True


class Slide(NamedTuple):
    """At position `p` the taps read `p * step + offsets[tap]`, which are from `least` to `most`."""

    step: int
    offsets: Any
    taps: int
    least: int
    most: int

    @staticmethod
    def of(axis: Axis) -> Slide:
        return Slide(axis.step, list(axis.offsets), len(axis.offsets), min(axis.offsets), max(axis.offsets))


def _list_taps(listed: Out, x: Image, down: Slide, across: Slide, row: int, column: int) -> int:
    """For each tap that is not in the padding, its offsets in the input and in the weights."""
    count = 0
    for i in rolled(down.taps):
        for j in rolled(across.taps if 0 <= row + down.offsets[i] < x.rows else 0):
            listed[2 * count] = down.offsets[i] * x.strides[3] + across.offsets[j] * x.strides[4]
            listed[2 * count + 1] = (i * across.taps + j) * x.channels
            count += 0 <= column + across.offsets[j] < x.columns
    return count


def _sum_pixels(
    pixels: int, width: int, out: Out, x: In, filters: Filters, channels: int, step: int, listed: Any, count: int
) -> None:
    """A constant number of neighbouring pixels, which have the same `count` taps and share each load of a weight."""
    totals = local(splat(like(0, x), width), pixels)
    for first in rolled(0, channels, width):
        channel = min(first, channels - width)
        for pixel in unroll(pixels):
            totals[pixel] = splat(like(0, x), width)
        for tap in rolled(count):
            source, weight = (
                x + (channel + listed[2 * tap]),
                vload(filters.weights, channel + listed[2 * tap + 1], width),
            )
            for pixel in unroll(pixels):
                totals[pixel] = fma(vload(source, pixel * step, width), weight, totals[pixel])
        if filters.has_bias:
            for pixel in unroll(pixels):
                totals[pixel] += vload(filters.bias, channel, width)
        for pixel in unroll(pixels):
            vstore(out, pixel * channels + channel, totals[pixel])


def _convolve_pixels(
    start: int, stop: int, out: Image, x: Image, filters: Filters, down: Slide, across: Slide, width: int, epilogue: Any
) -> None:
    """An item is a row of the result. The weights are (tap, channel)."""
    listed, channels = local(dtypes.int64, 2 * _MOST_TAPS), out.channels
    for item in rolled(start, stop):
        image, row = quotient_and_remainder(item, out.rows)
        line, corner = image * x.strides[0] + row * down.step * x.strides[3], item * out.columns * channels
        pixel, count, was_inside = 0, 0, False
        while pixel < out.columns:
            column = pixel * across.step
            is_inside = (column + across.least >= 0) & (column + across.most < x.columns)
            if not (is_inside & was_inside):
                count = _list_taps(listed, x, down, across, row * down.step, column)
            was_inside = is_inside
            target, source = out.pointer + (corner + pixel * channels), x.pointer + (line + column * x.strides[4])
            walk = channels, across.step * x.strides[4], listed, count
            last_read = column + (_PIXELS - 1) * across.step + across.most
            if is_inside & (last_read < x.columns) & (pixel + _PIXELS <= out.columns):
                _sum_pixels(_PIXELS, width, target, source, filters, *walk)
                pixel += _PIXELS
            else:
                _sum_pixels(1, width, target, source, filters, *walk)
                pixel += 1
        finish_rows(epilogue, corner, out.columns, channels, channels)


def _launch_pixels(plan: Plan, out: Buffer, x: Buffer, weight: Buffer, bias: Any, down: Axis, across: Axis) -> bool:
    channels, width = out.shape[1], _PIXEL_VECTORS * lanes(out.dtype)
    width //= 2 if channels < width else 1
    if channels < width or x.strides[1] != 1 or weight.shape[3] > _MOST_READS * down.step * across.step:
        return False
    operands = Image.of(out), Image.of(x), _filters(plan, weight.permute((3, 1, 2, 0)), bias)
    cost = 20 + across.anchors * channels / lanes(out.dtype) * (_MOVE_NANOSECONDS + weight.shape[3] * _TAP_NANOSECONDS)
    slides = Slide.of(down), Slide.of(across)
    plan.launch_with_epilogue(
        out, _convolve_pixels, out.shape[0] * down.anchors, cost, *operands, *slides, Const(width)
    )
    return True


def _filters(plan: Plan, weight: Buffer, bias: Buffer | None) -> Filters:
    weights: Any = plan.contiguous(weight)
    addend: Any = weights if bias is None else plan.contiguous(bias)
    return Filters(weights, addend, int(bias is not None))


def convolve(plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None, axes: Sequence[Axis]) -> bool:
    """Plan one of the kernels, if it suits."""
    (_, made, taken, taps), (_, depth, down, across) = weight.shape, axes
    if made * taken != 1 or taps > _MOST_TAPS or not out.dtype.is_floating_point:
        return False
    if depth != Axis.of(1) or any(axis.spread > 1 or any(axis.phases) for axis in (down, across)):
        return False
    if out.is_contiguous:
        return _launch_bands(plan, out, input, weight, bias, down, across)
    is_channels_last = out.permute((0, 2, 3, 4, 1)).is_contiguous
    return is_channels_last and _launch_pixels(plan, out, input, weight, bias, down, across)
