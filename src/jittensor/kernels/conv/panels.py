"""What the algorithms share: how channels are cut up, and how the operands of one item reach a worker's memory.

Vectors run along the output channels, which are cut into *panels* as wide as the tile. Input channels are cut into
*chunks*. Tensors are 5-dimensional, and a weight is seen as (group, output channel, input channel, tap).
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.vocabulary import In, Out, divide_unsigned, lanes, memset, rolled
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.conv.boxes import Box, Four, reader, writer
from jittensor.kernels.conv.layout import Grid, Patch, even_part, quotient_and_remainder
from jittensor.kernels.conv.tile import Tile

MOVE_NANOSECONDS = 0.15
# Work is cut by shape alone, into about as many items as a large machine has cores.
_ENOUGH_ITEMS = 32
# An item that repeats some of another's packing must take this long to pay for it.
_ITEM_NANOSECONDS = 200_000


class Channels(NamedTuple):
    """Groups of `taken` input channels in `chunks` of `chunk`, and of `made` output channels in `panels` of `width`.

    A depthwise convolution has a panel of channels in each group, so its last group may be short.
    """

    groups: int
    taken: int
    all_taken: int
    chunk: int
    chunks: int
    made: int
    all_made: int
    width: int
    panels: int

    @staticmethod
    def of(weight: Buffer, tile: Tile, longest_chunk: int) -> Channels:
        (groups, made, taken, _), width = weight.shape, tile.width
        if tile.depthwise:
            return Channels(-(-groups // width), width, groups, width, 1, width, groups, width, 1)
        count = lanes(tile.dtype)
        chunk = min(taken, count * even_part(-(-taken // count), longest_chunk // count))
        inputs = (taken, groups * taken, chunk, -(-taken // chunk))
        return Channels(groups, *inputs, made, groups * made, width, -(-made // width))

    @property
    def blocks(self) -> int:
        """How many pairs of a panel and a chunk the weight has."""
        return self.groups * self.panels * self.chunks


class Operand(NamedTuple):
    """A tensor, its box, the routine that moves the box, and the worker's packed copy."""

    tensor: Any
    box: Box
    move: Any
    packed: Any
    pitch: int

    @staticmethod
    def of_patch(tensor: Buffer, patch: Patch, pitch: int, tile: Tile) -> Operand:
        return Operand(tensor, patch.box, reader(tensor.dtype), Scratch(tile.dtype, patch.pixels * pitch), pitch)

    @staticmethod
    def of_panel(tensor: Buffer, shape: Sequence[int], tile: Tile, is_written: bool) -> Operand:
        move, packed = (writer if is_written else reader)(tensor.dtype), Scratch(tile.dtype, prod(shape) * tile.width)
        return Operand(tensor, Box.block(tensor, shape), move, packed, tile.width)


class Filters(NamedTuple):
    """A weight or its gradient. The box is one block: `rows` pairs of an input channel and a tap."""

    operand: Operand
    group_stride: int
    rows: int

    @staticmethod
    def of(weight: Buffer, channels: Channels, tile: Tile, is_written: bool) -> Filters:
        (groups, made, taken, taps), (group_stride, made_stride, taken_stride, step) = weight.shape, weight.strides
        chunk = min(taken, channels.chunk)
        if tile.depthwise:
            made, made_stride, group_stride = groups, group_stride, group_stride * tile.width
        if taps == 1 or taken == 1 or taken_stride == taps * step:
            # One long run moves faster than a short one for each channel.
            taken, taps, step, shape = 1, taken * taps, taken_stride if taps == 1 else step, (1, 1, 1, chunk * taps)
            advance = (0, 0, 0, shape[3])
        else:
            shape, advance = (1, 1, chunk, taps), (0, 0, chunk, 0)
        view = weight.as_strided((1, made, 1, taken, taps), (0, made_stride, 0, taken_stride, step))
        operand = Operand.of_panel(view, shape, tile, is_written)
        return Filters(operand._replace(box=operand.box._replace(advance=advance)), group_stride, prod(shape))


class Bias(NamedTuple):
    tensor: Any
    is_given: int
    packed: Any

    @staticmethod
    def of(plan: Plan, bias: Buffer | None, stand_in: Buffer, tile: Tile) -> Bias:
        tensor = stand_in if bias is None else plan.contiguous(bias)
        return Bias(tensor, int(bias is not None), Scratch(tile.dtype, tile.width))


class Bands(NamedTuple):
    """A group's panels are shared among `count` items for each box."""

    count: int
    panels: int

    @staticmethod
    def of(grid: Grid, channels: Channels, panel_nanoseconds: float) -> Bands:
        wanted = _pieces(grid.boxes * channels.groups, panel_nanoseconds * channels.panels)
        panels = -(-channels.panels // wanted)
        return Bands(-(-channels.panels // panels), panels)


def _pieces(items: int, nanoseconds: float) -> int:
    """Into how many pieces, a power of two, to cut each of so many items that take so long."""
    wanted = min(_ENOUGH_ITEMS / items, max(nanoseconds / _ITEM_NANOSECONDS, 2 / items))
    return 1 << max(int(wanted).bit_length() - 1, 0)


def pitch_for(channels: int, tile: Tile) -> int:
    """The distance between packed pixels: whole vectors, and no large power of two, which would crowd the cache."""
    count = lanes(tile.dtype)
    pitch = -(-channels // count) * count
    return pitch + count if pitch * tile.dtype.itemsize % 512 == 0 else pitch


def shared_blocks(plan: Plan, grid: Grid, channels: Channels, size: int, tile: Tile) -> Buffer:
    """Room for every packed block of the weight; or none, if so few boxes use it that each had better pack its own."""
    return plan.empty((channels.blocks if grid.boxes > 2 else 0, size), tile.dtype)


def partial_sums(plan: Plan, out: Buffer, grid: Grid, channels: Channels, nanoseconds: float, tile: Tile) -> Buffer:
    """Where the parts of a weight gradient go. Their number depends on shapes alone, and so do the sum's bits."""
    parts = min(grid.boxes, _pieces(channels.blocks, nanoseconds))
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


def boxes_of_part(grid: Grid, part: int, parts: int) -> tuple[int, int]:
    return divide_unsigned(part * grid.boxes, parts), divide_unsigned((part + 1) * grid.boxes, parts)


def _panel_channels(channels: Channels, group: int, panel: int) -> tuple[int, int]:
    first = group * channels.made + panel * channels.width
    return first, min(channels.width, channels.made - panel * channels.width, channels.all_made - first)


def read_input(input: Operand, channels: Channels, group: int, skip: int, count: int, place: Four) -> None:
    """Pack `count` of a group's input channels, after the first `skip`."""
    first = group * channels.taken + skip
    present = min(count, channels.taken - skip, channels.all_taken - first)
    source = input.tensor + first * input.box.channel_stride
    input.move(input.packed, input.pitch, count, source, present, input.box, place)


def read_panel(grad: Operand, channels: Channels, group: int, panel: int, place: Four) -> None:
    first, count = _panel_channels(channels, group, panel)
    grad.move(
        grad.packed, grad.pitch, grad.pitch, grad.tensor + first * grad.box.channel_stride, count, grad.box, place
    )


def write_panel(out: Operand, channels: Channels, group: int, panel: int, place: Four) -> None:
    first, count = _panel_channels(channels, group, panel)
    out.move(out.packed, out.pitch, out.tensor + first * out.box.channel_stride, count, out.box, place)


def read_bias(bias: Bias, channels: Channels, group: int, panel: int) -> None:
    first, count = _panel_channels(channels, group, panel)
    memset(bias.packed, 0, channels.width)
    for channel in rolled(count * bias.is_given):
        bias.packed[channel] = bias.tensor[first + channel]


def _block_start(filters: Filters, channels: Channels, group: int, panel: int) -> In:
    weight = filters.operand
    return weight.tensor + (group * filters.group_stride + panel * channels.width * weight.box.channel_stride)


def read_block(packed: Out, filters: Filters, channels: Channels, group: int, panel: int, chunk: int) -> None:
    weight, count = filters.operand, _panel_channels(channels, group, panel)[1]
    source = _block_start(filters, channels, group, panel)
    weight.move(packed, weight.pitch, weight.pitch, source, count, weight.box, (0, 0, chunk, chunk))


def write_block(skip: int, filters: Filters, channels: Channels, group: int, panel: int, chunk: int) -> None:
    out, count = filters.operand, _panel_channels(channels, group, panel)[1]
    target = _block_start(filters, channels, group, panel) + skip
    out.move(out.packed, out.pitch, target, count, out.box, (0, 0, chunk, chunk))
