"""Moving a box of pixels between a tensor of any strides and a worker's memory, where channels are innermost."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Address, Routine
from jittensor.codegen.vocabulary import (
    In,
    Out,
    divide_unsigned,
    first_lanes,
    gather,
    iota,
    lanes,
    like,
    local,
    prefetch,
    rolled,
    scatter,
    splat,
    transpose,
    unroll,
    vload,
    vload_first,
    vstore,
    vstore_first,
)
from jittensor.core import dtypes
from jittensor.dispatch import Buffer
from jittensor.kernels.pointwise.epilogues import finish

# One number each for the batch, depth, height and width.
Four = tuple[int, ...]


class Box(NamedTuple):
    """Runs of `length` pixels, `step` apart along the width, in a tensor of these `sizes` and `strides`.

    The box at `place` in a grid has its origin at `place * advance`, and `starts` has four coordinates from there
    for each run. Pixels outside the tensor read as zero and are not written.
    """

    sizes: Four
    strides: Four
    channel_stride: int
    advance: Four
    starts: Any
    runs: int
    length: int
    step: int

    @staticmethod
    def of(tensor: Buffer, advance: Sequence[int], starts: Sequence[Sequence[int]], length: int, step: int = 1) -> Box:
        """A box in a 5-dimensional tensor, with a run at each combination of the `starts` along its four axes."""
        (batch, _, *sizes), (image_stride, channel_stride, *strides) = tensor.shape, tensor.strides
        flat = [coordinate for start in product(*starts) for coordinate in start]
        return Box(
            (batch, *sizes),
            (image_stride, *strides),
            channel_stride,
            tuple(advance),
            flat,
            len(flat) // 4,
            length,
            step,
        )

    @staticmethod
    def block(tensor: Buffer, shape: Sequence[int]) -> Box:
        """One of the adjoining boxes of a shape."""
        return Box.of(tensor, shape, [*map(range, shape[:3]), [0]], shape[3])


def _pixels_before(distance: int, box: Box) -> int:
    if distance <= 0:
        return 0
    return min(box.length, distance if box.step == 1 else divide_unsigned(distance + box.step - 1, box.step))


def _locate_run(box: Box, place: Four, run: int) -> tuple[int, int, int]:
    """Which pixels of a run are inside the tensor, and the offset of the first of those."""
    start = box.starts + 4 * run
    image, depth = place[0] * box.advance[0] + start[0], place[1] * box.advance[1] + start[1]
    row, column = place[2] * box.advance[2] + start[2], place[3] * box.advance[3] + start[3]
    if image >= box.sizes[0] or depth < 0 or depth >= box.sizes[1] or row < 0 or row >= box.sizes[2]:
        return 0, 0, 0
    first, end = _pixels_before(-column, box), _pixels_before(box.sizes[3] - column, box)
    offset = image * box.strides[0] + depth * box.strides[1] + row * box.strides[2]
    return first, end, offset + (column + first * box.step) * box.strides[3]


def _prefetch_next_channels(tensor: In, stride: int, width: int) -> None:
    """The processor does not foresee so many short streams."""
    for line in unroll(width):
        prefetch(tensor, (line + width) * stride, 2)


def _read_square(packed: Out, pitch: int, source: In, stride: int, channels: int, pixels: int) -> None:
    width = lanes(packed)
    square = local(splat(like(0, packed)), width)
    if pixels >= width:
        for line in unroll(width):
            square[line] = vload(source, min(line, channels - 1) * stride)
    else:
        for line in unroll(width):
            square[line] = vload_first(source, min(line, channels - 1) * stride, pixels)
    _prefetch_next_channels(source, stride, width)
    transpose(square)
    for line in unroll(width):
        if line < pixels:
            vstore(packed, line * pitch, square[line])


def _write_square(packed: In, pitch: int, target: Out, stride: int, channels: int, pixels: int) -> None:
    width = lanes(packed)
    square = local(splat(like(0, packed)), width)
    for line in unroll(width):
        square[line] = vload(packed, min(line, pixels - 1) * pitch)
    _prefetch_next_channels(target, stride, width)
    transpose(square)
    if pixels >= width and channels >= width:
        for line in unroll(width):
            vstore(target, line * stride, square[line])
    else:
        for line in unroll(width):
            if line < channels:
                vstore_first(target, line * stride, square[line], pixels)


def read_box(packed: Out, pitch: int, filled: int, tensor: In, channels: int, box: Box, place: Four) -> None:
    """Pack the box with its pixels `pitch` apart. Past `channels` and up to `filled` go zeros or repeats."""
    width = lanes(packed)
    zero, stride = splat(like(0, packed)), box.step * box.strides[3]
    for channel in rolled(0, filled, width):
        left = channels - channel
        for run in rolled(box.runs):
            first, end, offset = _locate_run(box, place, run)
            line = packed + (run * box.length * pitch + channel)
            if left <= 0:
                end = first
            for pixel in rolled(first):
                vstore(line, pixel * pitch, zero)
            for pixel in rolled(end, box.length):
                vstore(line, pixel * pitch, zero)
            source, line = tensor + (offset + channel * box.channel_stride), line + first * pitch
            if width > 1 and stride == 1 and end - first > 1:
                for pixel in rolled(0, end - first, width):
                    rest = end - first - pixel
                    _read_square(line + pixel * pitch, pitch, source + pixel, box.channel_stride, left, rest)
            elif box.channel_stride == 1 and left >= width:
                for pixel in rolled(end - first):
                    vstore(line, pixel * pitch, vload(source, pixel * stride))
            else:
                offsets, mask = iota(width) * box.channel_stride, first_lanes(left, width)
                for pixel in rolled(end - first):
                    vstore(line, pixel * pitch, gather(source + pixel * stride, offsets, mask))


def write_box(packed: In, pitch: int, tensor: Out, channels: int, box: Box, place: Four) -> None:
    width = lanes(packed)
    stride = box.step * box.strides[3]
    for channel in rolled(0, channels, width):
        left = channels - channel
        for run in rolled(box.runs):
            first, end, offset = _locate_run(box, place, run)
            line = packed + ((run * box.length + first) * pitch + channel)
            target = tensor + (offset + channel * box.channel_stride)
            if width > 1 and stride == 1 and end - first > 1:
                for pixel in rolled(0, end - first, width):
                    rest = end - first - pixel
                    _write_square(line + pixel * pitch, pitch, target + pixel, box.channel_stride, left, rest)
            elif box.channel_stride == 1 and left >= width:
                for pixel in rolled(end - first):
                    vstore(target, pixel * stride, vload(line, pixel * pitch))
            else:
                offsets, mask = iota(width) * box.channel_stride, first_lanes(left, width)
                for pixel in rolled(end - first):
                    scatter(target + pixel * stride, offsets, vload(line, pixel * pitch), mask)


def finish_box(epilogue: Any, start: int, channels: int, box: Box, place: Four) -> None:
    """Pass what `write_box` wrote to an epilogue, in as few stretches of memory as its order allows."""
    stride, begin, end = box.step * box.strides[3], 0, 0
    is_planar = box.channel_stride != 1
    for channel in rolled(channels if is_planar else 1):
        for run in rolled(box.runs):
            first, last, offset = _locate_run(box, place, run)
            pieces, length = last - first, 1 if is_planar else channels
            if stride == length:
                pieces, length = min(pieces, 1), pieces * length
            for piece in rolled(pieces):
                at = start + offset + channel * box.channel_stride + piece * stride
                if at != end:
                    finish(epilogue, begin, end)
                    begin = at
                end = at + length
    finish(epilogue, begin, end)


_FOUR = (0, 0, 0, 0)
_BOX = Box(_FOUR, _FOUR, 0, _FOUR, Address(dtypes.int64), 0, 0, 0)


def reader(dtype: dtypes.dtype) -> Routine:
    return Routine(read_box, (Address(dtypes.compute_type(dtype)), 0, 0, Address(dtype), 0, _BOX, _FOUR))


def writer(dtype: dtypes.dtype) -> Routine:
    return Routine(write_box, (Address(dtypes.compute_type(dtype)), 0, Address(dtype), 0, _BOX, _FOUR))
