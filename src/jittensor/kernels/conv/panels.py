"""What the algorithms share: how channels are cut up, and how the operands of one item reach a worker's memory.

Vectors run along the output channels, which are cut into *panels* as wide as the tile. Input channels are cut into
*chunks*. Tensors are 5-dimensional, and a weight is seen as (group, output channel, input channel, tap).
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.vocabulary import Out, lanes, memset, rolled
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.conv.boxes import Box, Four, finish_box, reader, writer
from jittensor.kernels.conv.layout import Axis, Grid, Patch, even_part, quotient_and_remainder
from jittensor.kernels.conv.tile import Tile
from jittensor.kernels.pointwise.epilogues import has_work
from jittensor.runtime.threads import get_num_threads

MOVE_NANOSECONDS = 0.15
# Sums are cut by shape alone, into about as many items as a large machine has cores.
_ENOUGH_ITEMS = 64
# An item that repeats some of another's packing must take this long to pay for it.
_ITEM_NANOSECONDS = 200_000
# A part of a small weight's gradient repeats little: it must take this many times as long as one move of its block.
_PART_MOVES, _SHORTEST_PART_NANOSECONDS = 40, 10_000
_SMALLEST_BOX = 16


class Channels(NamedTuple):
    """Groups of `taken` input channels in `chunks` of `chunk`, and of `made` output channels in `panels` of `width`.

    With a depthwise tile, each lane is one of `across` small groups. A group here is then `width` of those,
    a panel is one output channel of each, and a packed input channel takes a `unit` of `width` elements.
    """

    groups: int
    taken: int
    chunk: int
    chunks: int
    made: int
    width: int
    panels: int
    across: int = 0
    unit: int = 1

    @staticmethod
    def of(weight: Buffer, tile: Tile, longest_chunk: int) -> Channels:
        (groups, made, taken, _), width = weight.shape, tile.width
        whole = lanes(tile.dtype) if longest_chunk >= lanes(tile.dtype) else 1
        chunk = min(taken, whole * even_part(-(-taken // whole), longest_chunk // whole))
        inputs = (taken, chunk, -(-taken // chunk))
        if tile.depthwise:
            return Channels(-(-groups // width), *inputs, made, width, made, groups, width)
        return Channels(groups, *inputs, made, width, -(-made // width))

    @property
    def blocks(self) -> int:
        """How many pairs of a panel and a chunk the weight has."""
        return self.groups * self.panels * self.chunks


class Operand(NamedTuple):
    """A tensor, its box, the routine that moves the box, and the worker's packed copy.

    The tensor's channels are `stride` apart, and those in adjacent lanes `box.channel_stride`.
    """

    tensor: Any
    stride: int
    box: Box
    move: Any
    packed: Any
    pitch: int

    @staticmethod
    def of_patch(tensor: Buffer, patch: Patch, pitch: int, channels: Channels, tile: Tile) -> Operand:
        stride, packed = tensor.strides[1], Scratch(tile.dtype, patch.pixels * pitch)
        box = patch.box._replace(channel_stride=stride * (channels.taken if channels.across else 1))
        return Operand(tensor, stride, box, reader(tensor.dtype), packed, pitch)

    @staticmethod
    def of_panel(tensor: Buffer, shape: Sequence[int], channels: Channels, tile: Tile, is_written: bool) -> Operand:
        stride, packed = tensor.strides[1], Scratch(tile.dtype, prod(shape) * tile.width)
        box = Box.block(tensor, shape)._replace(channel_stride=stride * (channels.made if channels.across else 1))
        return Operand(tensor, stride, box, (writer if is_written else reader)(tensor.dtype), packed, tile.width)


class Filters(NamedTuple):
    """A weight or its gradient. The box is one block: `rows` pairs of an input channel and a tap.

    In a packed block, the next channel is `channel_step` elements further on, and the next tap `tap_step`.
    """

    operand: Operand
    group_stride: int
    panel_stride: int
    rows: int
    channel_step: int
    tap_step: int

    @staticmethod
    def of(weight: Buffer, channels: Channels, tile: Tile, is_written: bool) -> Filters:
        (_, made, taken, taps), (group_stride, made_stride, taken_stride, step) = weight.shape, weight.strides
        chunk, lane_stride = channels.chunk, group_stride if channels.across else made_stride
        packed_steps = taps * tile.width, tile.width
        if taps == 1 or taken == 1 or taken_stride == taps * step:
            # One long run moves faster than a short one for each channel.
            taken, taps, step, shape = 1, taken * taps, taken_stride if taps == 1 else step, (1, 1, 1, chunk * taps)
            advance = (0, 0, 0, shape[3])
        elif taken_stride == 1 and not is_written:
            # The channels come last, so the runs go along them.
            packed_steps, shape, advance = (tile.width, chunk * tile.width), (1, 1, taps, chunk), (0, 0, 0, chunk)
            taken, taps, taken_stride, step = taps, taken, step, 1
        else:
            shape, advance = (1, 1, chunk, taps), (0, 0, chunk, 0)
        view = weight.as_strided((1, made, 1, taken, taps), (0, made_stride, 0, taken_stride, step))
        operand = Operand.of_panel(view, shape, channels, tile, is_written)
        operand = operand._replace(box=operand.box._replace(advance=advance, channel_stride=lane_stride))
        if channels.across:
            return Filters(operand, group_stride * tile.width, made_stride, prod(shape), *packed_steps)
        return Filters(operand, group_stride, made_stride * tile.width, prod(shape), *packed_steps)


class Bias(NamedTuple):
    tensor: Any
    is_given: int
    packed: Any

    @staticmethod
    def of(plan: Plan, bias: Buffer | None, stand_in: Buffer, tile: Tile) -> Bias:
        tensor = stand_in if bias is None else plan.contiguous(bias)
        return Bias(tensor, int(bias is not None), Scratch(tile.dtype, tile.width))


class Bands(NamedTuple):
    """A group's panels are shared among `total` items for each box."""

    total: int
    panels: int

    @staticmethod
    def of(grid: Grid, channels: Channels, panel_nanoseconds: float) -> Bands:
        items = grid.boxes * channels.groups
        wanted = max(_pieces(items, panel_nanoseconds * channels.panels), -(-get_num_threads() // items))
        panels = -(-channels.panels // wanted)
        return Bands(-(-channels.panels // panels), panels)


def _pieces(items: int, nanoseconds: float, shortest: float = _ITEM_NANOSECONDS) -> int:
    """Into how many pieces, a power of two, to cut each of so many items that take so long."""
    wanted = min(_ENOUGH_ITEMS / items, max(nanoseconds / shortest, 2 / items))
    return 1 << max(int(wanted).bit_length() - 1, 0)


def for_every_thread(grid: Grid, axes: Sequence[Axis], channels: Channels) -> Grid:
    """Smaller boxes, if the pairs of a box and a panel are fewer than the threads. An output's sum is never split."""
    wanted = -(-get_num_threads() // (channels.groups * channels.panels))
    if grid.boxes >= wanted or prod(grid.block) <= _SMALLEST_BOX:
        return grid
    return Grid.of(axes, max(_SMALLEST_BOX, prod(grid.anchors) // wanted))


def chunked_for_every_thread(out: Buffer, tile: Tile, channels: Channels, parts: int) -> Channels:
    """Shorter chunks, if a weight's gradient has fewer items than there are threads. Its sums do not change."""
    wanted = get_num_threads() // (channels.groups * channels.panels * parts)
    if channels.chunks >= wanted:
        return channels
    shortest = lanes(tile.dtype) if channels.chunk >= lanes(tile.dtype) else 1
    return Channels.of(out, tile, min(channels.chunk, max(shortest, -(-channels.taken // wanted))))


def pitch_for(channels: int, tile: Tile) -> int:
    """The distance between packed pixels: whole vectors, and no large power of two, which would crowd the cache."""
    count = lanes(tile.dtype)
    pitch = -(-channels // count) * count
    return pitch + count if pitch * tile.dtype.itemsize % 512 == 0 else pitch


def shared_blocks(plan: Plan, grid: Grid, channels: Channels, size: int, tile: Tile, is_kept: bool) -> Buffer:
    """Room for every packed block of the weight; or none, if so few boxes use it that each had better pack its own."""
    return plan.empty((channels.blocks if grid.boxes > 2 or is_kept else 0, size), tile.dtype)


def partial_sums(plan: Plan, out: Buffer, grid: Grid, channels: Channels, nanoseconds: float, tile: Tile) -> Buffer:
    """Where the parts of a weight gradient go. Their number depends on shapes alone, and so do the sum's bits."""
    moving = _PART_MOVES * MOVE_NANOSECONDS * channels.chunk * out.shape[3] * channels.width
    shortest = min(_ITEM_NANOSECONDS, max(_SHORTEST_PART_NANOSECONDS, moving))
    parts = min(grid.boxes, _pieces(channels.blocks, nanoseconds, shortest))
    if parts == 1:
        return out.as_strided((1, *out.shape), (0, *out.strides))
    return plan.empty((parts, *out.shape), tile.dtype)


def add_parts(plan: Plan, out: Buffer, parts: Buffer) -> None:
    if parts.shape[0] > 1 and parts.dtype is out.dtype:
        plan.run("sum.dim_IntList", parts, (0,), out=out)
    elif parts.shape[0] > 1:
        plan.copy(out, plan.run("sum.dim_IntList", parts, (0,)))


# The rest is for kernels.


def block_at(channels: Channels, index: int) -> tuple[int, int, int]:
    """The group, panel and chunk of a block of the weight."""
    rest, chunk = quotient_and_remainder(index, channels.chunks)
    group, panel = quotient_and_remainder(rest, channels.panels)
    return group, panel, chunk


def _panel_channels(channels: Channels, group: int, panel: int) -> tuple[int, int]:
    """The first output channel of a panel, and how many it has."""
    width = channels.width
    if channels.across:
        return group * width * channels.made + panel, min(width, channels.across - group * width)
    return group * channels.made + panel * width, min(width, channels.made - panel * width)


def read_input(input: Operand, channels: Channels, group: int, skip: int, count: int, place: Four) -> None:
    """Pack `count` of a group's input channels, after the first `skip`."""
    unit, present = channels.unit, min(count, channels.taken - skip)
    source = input.tensor + (group * unit * channels.taken + skip) * input.stride
    if channels.across:
        groups = min(unit, channels.across - group * unit)
        for channel in rolled(count):
            lanes_of = (source + min(channel, present - 1) * input.stride, groups)
            input.move(input.packed + channel * unit, input.pitch, unit, lanes_of, input.box, place)
    else:
        input.move(input.packed, input.pitch, count, source, present, input.box, place)


def read_panel(grad: Operand, channels: Channels, group: int, panel: int, place: Four) -> None:
    first, count = _panel_channels(channels, group, panel)
    grad.move(grad.packed, grad.pitch, grad.pitch, grad.tensor + first * grad.stride, count, grad.box, place)


def write_panel(out: Operand, channels: Channels, group: int, panel: int, place: Four, epilogue: Any) -> None:
    first, count = _panel_channels(channels, group, panel)
    out.move(out.packed, out.pitch, out.tensor + first * out.stride, count, out.box, place)
    if has_work(epilogue):
        finish_box(epilogue, first * out.stride, count, out.box, place)


def read_bias(bias: Bias, channels: Channels, group: int, panel: int) -> None:
    first, count = _panel_channels(channels, group, panel)
    memset(bias.packed, 0, channels.width)
    for lane in rolled(count * bias.is_given):
        bias.packed[lane] = bias.tensor[first + lane * (channels.made if channels.across else 1)]


def read_block(packed: Out, filters: Filters, channels: Channels, group: int, panel: int, chunk: int) -> None:
    weight, count = filters.operand, _panel_channels(channels, group, panel)[1]
    source = weight.tensor + (group * filters.group_stride + panel * filters.panel_stride)
    weight.move(packed, weight.pitch, weight.pitch, source, count, weight.box, (0, 0, chunk, chunk))


def write_block(skip: int, filters: Filters, channels: Channels, group: int, panel: int, chunk: int) -> None:
    out, count = filters.operand, _panel_channels(channels, group, panel)[1]
    target = out.tensor + (skip + group * filters.group_stride + panel * filters.panel_stride)
    out.move(out.packed, out.pitch, target, count, out.box, (0, 0, chunk, chunk))
