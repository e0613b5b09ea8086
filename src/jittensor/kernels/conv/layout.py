"""How a convolution is cut into boxes, and where each of a box's products finds its input.

An *anchor* is one position of the filter. It gives one output pixel, or in a transposed convolution one for each
*phase* of the stride. Each tap of the filter belongs to one phase.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from jittensor.codegen.vocabulary import divide_unsigned
from jittensor.core.shapes import dense_strides
from jittensor.dispatch import Buffer
from jittensor.kernels.conv.boxes import Box, Four


class Axis(NamedTuple):
    """At anchor `a`, tap `t` reads input `a * step + offsets[t]` and adds to output `a * spread + phases[t]`."""

    anchors: int
    step: int
    offsets: tuple[int, ...]
    spread: int
    phases: tuple[int, ...]

    @staticmethod
    def of(outputs: int, taps: int = 1, stride: int = 1, pad: int = 0, gap: int = 1, transposed: bool = False) -> Axis:
        reach = [tap * gap - pad for tap in range(taps)]
        if not transposed:
            return Axis(outputs, stride, tuple(reach), 1, (0,) * taps)
        offsets, phases = tuple([-(each // stride) for each in reach]), tuple([each % stride for each in reach])
        return Axis(-(-outputs // stride), 1, offsets, min(stride, outputs), phases)


class Grid(NamedTuple):
    """Boxes that cover the `anchors`. The anchors of a box at the edge are the first so many of a whole one's."""

    anchors: Four
    block: Four
    counts: Four
    boxes: int

    @staticmethod
    def of(axes: Sequence[Axis], most: int) -> Grid:
        """Boxes of at most so many anchors."""
        anchors, block = tuple([axis.anchors for axis in axes]), [1, 1, 1, 1]
        for dim in (3, 2, 1, 0):
            block[dim] = even_part(anchors[dim], most)
            if block[dim] < anchors[dim]:
                break
            most //= anchors[dim]
        counts = tuple([-(-size // part) for size, part in zip(anchors, block, strict=True)])
        return Grid(anchors, tuple(block), counts, prod(counts))


def even_part(total: int, most: int) -> int:
    """The size of the fewest nearly equal parts of `total` that are no larger than `most`."""
    return -(-total // -(-total // max(most, 1)))


def quotient_and_remainder(a: int, b: int) -> tuple[int, int]:
    quotient = divide_unsigned(a, b)
    return quotient, a - quotient * b


def locate(grid: Grid, box: int) -> tuple[Four, int]:
    """In a kernel: a box's place in the grid, and how many anchors it has."""
    rest, column = quotient_and_remainder(box, grid.counts[3])
    rest, row = quotient_and_remainder(rest, grid.counts[2])
    image, depth = quotient_and_remainder(rest, grid.counts[1])
    place = (image, depth, row, column)
    anchors = 1
    for dim in (0, 1, 2, 3):
        anchors *= min(grid.block[dim], grid.anchors[dim] - place[dim] * grid.block[dim])
    return place, anchors


def sums(parts: Sequence[Sequence[int]], strides: Sequence[int]) -> list[int]:
    """The offset of each combination of coordinates, in order."""
    scaled = [[each * stride for each in part] for part, stride in zip(parts, strides, strict=True)]
    return list(map(sum, product(*scaled)))


class Patch(NamedTuple):
    """The input that a box of anchors reads. Once packed, a tap reads pixel `anchors[a] + taps[t]`."""

    box: Box
    pixels: int
    anchors: list[int]
    taps: list[int]

    @staticmethod
    def of(input: Buffer, axes: Sequence[Axis], block: Four) -> Patch:
        starts, runs, anchors, taps = [], [], [], []
        for axis, count in zip(axes, block, strict=True):
            least = min(axis.offsets)
            span = (count - 1) * axis.step + max(axis.offsets) - least + 1
            if span <= count * len(axis.offsets):
                starts.append([least])
                runs.append(range(span))
                anchors.append(range(0, count * axis.step, axis.step))
                taps.append([offset - least for offset in axis.offsets])
            else:
                # Most of the span would go unread, so each tap gets a run of its own.
                starts.append(list(axis.offsets))
                runs.append(range(0, count * axis.step, axis.step))
                anchors.append(range(count))
                taps.append(list(range(0, count * len(axis.offsets), count)))
        coordinates = [sums(pair, (1, 1)) for pair in zip(starts, runs, strict=True)]
        shape = tuple(map(len, coordinates))
        advance = [count * axis.step for axis, count in zip(axes, block, strict=True)]
        box = Box.of(input, advance, [*coordinates[:3], starts[3]], len(runs[3]), runs[3].step)
        return Patch(box, prod(shape), sums(anchors, dense_strides(shape)), sums(taps, dense_strides(shape)))
