"""Direct convolution. A worker packs the input of one box of anchors, and runs the tile over it.

Vectors run along the output channels, which are cut into *panels* as wide as the tile. Tensors are 5-dimensional, and a
weight is seen as (group, output channel, input channel, tap).
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.target import L2_BYTES
from jittensor.codegen.vocabulary import In, Out, divide_unsigned, lanes, memset, rolled
from jittensor.core.shapes import dense_strides
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.conv.boxes import Box, reader, writer
from jittensor.kernels.conv.layout import Axis, Grid, Patch, even_part, locate, quotient_and_remainder, sums
from jittensor.kernels.conv.tile import Tile

_MOST_ANCHORS, _FEWEST_ANCHORS = 256, 48
_PATCH_BYTES, _WEIGHT_BYTES = L2_BYTES // 4, L2_BYTES // 8
_ENOUGH_ITEMS = 32
# A part of a weight gradient's sum must take this long, to pay for writing and adding its result.
_PART_NANOSECONDS = 200_000
_MOST_TILE_ROWS = 576
_MOVE_NANOSECONDS = 0.15


class Channels(NamedTuple):
    """Groups of `taken` input and `made` output channels, and the tile's `width`.

    A depthwise convolution has a panel of channels in each group, so its last group may be short.
    """

    groups: int
    taken: int
    made: int
    all_taken: int
    all_made: int
    width: int
    panels: int

    @staticmethod
    def of(weight: Buffer, tile: Tile) -> Channels:
        groups, made, taken, _ = weight.shape
        if tile.depthwise:
            return Channels(-(-groups // tile.width), tile.width, tile.width, groups, groups, tile.width, 1)
        return Channels(groups, taken, made, groups * taken, groups * made, tile.width, -(-made // tile.width))


def panel_channels(channels: Channels, group: int, panel: int) -> tuple[int, int]:
    """In a kernel: the first output channel of a panel, and how many it has."""
    first = group * channels.made + panel * channels.width
    return first, min(channels.width, channels.made - panel * channels.width, channels.all_made - first)


class Filters(NamedTuple):
    """A panel of a weight, cut into `chunks` boxes of `rows` (input channel, tap) pairs each."""

    box: Box
    group_stride: int
    chunks: int
    rows: int

    @staticmethod
    def of(weight: Buffer, tile: Tile, chunk: int) -> Filters:
        (groups, made, taken, taps), (group_stride, made_stride, taken_stride, tap_stride) = (
            weight.shape,
            weight.strides,
        )
        if tile.depthwise:
            made, made_stride, group_stride = groups, group_stride, group_stride * tile.width
        if taps == 1 or taken == 1 or taken_stride == taps * tap_stride:
            step = taken_stride if taps == 1 else tap_stride
            line = weight.as_strided((1, made, 1, 1, taken * taps), (0, made_stride, 0, 0, step))
            box = Box.block(line, (1, 1, 1, chunk * taps))._replace(advance=(0, 0, 0, chunk * taps))
        else:
            lines = weight.as_strided((1, made, 1, taken, taps), (0, made_stride, 0, taken_stride, tap_stride))
            box = Box.block(lines, (1, 1, chunk, taps))._replace(advance=(0, 0, chunk, 0))
        return Filters(box, group_stride, -(-taken // chunk), chunk * taps)


def panel_offset(filters: Filters, channels: Channels, group: int, panel: int) -> int:
    return group * filters.group_stride + panel * channels.width * filters.box.channel_stride


def _pack_weight(
    start: int, stop: int, packed: Out, weight: In, filters: Filters, channels: Channels, read: Any
) -> None:
    width = channels.width
    for item in rolled(start, stop):
        rest, chunk = quotient_and_remainder(item, filters.chunks)
        group, panel = quotient_and_remainder(rest, channels.panels)
        source, count = (
            weight + panel_offset(filters, channels, group, panel),
            panel_channels(channels, group, panel)[1],
        )
        read(packed + item * filters.rows * width, width, width, source, count, filters.box, (0, 0, chunk, chunk))


def packed_weight(plan: Plan, weight: Buffer, tile: Tile) -> Buffer:
    """As (group, panel, pair of input channel and tap, output channel in the panel)."""
    channels, (_, _, taken, taps) = Channels.of(weight, tile), weight.shape
    filters = Filters.of(weight, tile, even_part(taken, _MOST_TILE_ROWS // taps))
    packed = plan.empty((channels.groups, channels.panels, filters.chunks * filters.rows, tile.width), tile.dtype)
    items, cost = channels.groups * channels.panels * filters.chunks, filters.rows * tile.width * _MOVE_NANOSECONDS
    plan.launch(_pack_weight, items, cost, packed, weight, filters, channels, reader(weight.dtype))
    return packed


def pitch_for(channels: int, tile: Tile) -> int:
    """The distance between packed pixels: whole vectors, and no large power of two, which would crowd the cache."""
    count = lanes(tile.dtype)
    pitch = -(-channels // count) * count
    return pitch + count if pitch * tile.dtype.itemsize % 512 == 0 else pitch


class Operand(NamedTuple):
    """A tensor, its box, the routine that moves the box, and the worker's packed copy."""

    tensor: Any
    box: Box
    move: Any
    packed: Any
    pitch: int


class Products(NamedTuple):
    """The tile's tables. Each of the `passes` is (offset in the result, first step, steps, whether it adds)."""

    multiply: Any
    rows: Any
    steps: Any
    passes: Any
    pass_count: int


class Panels(NamedTuple):
    """The packed weight, and how a group's panels are shared among `bands` items."""

    weight: Any
    stride: int
    bands: int
    per_band: int


def load_bias(initial: Out, bias: In, step: int, first: int, count: int) -> None:
    for channel in rolled(count):
        initial[channel] = bias[(first + channel) * step]


def _convolve(
    start: int,
    stop: int,
    out: Operand,
    input: Operand,
    panels: Panels,
    bias: In,
    bias_step: int,
    initial: Any,
    grid: Grid,
    channels: Channels,
    products: Products,
) -> None:
    memset(initial, 0, channels.width)
    held = -1
    for item in rolled(start, stop):
        patch, band = quotient_and_remainder(item, panels.bands)
        group, box = quotient_and_remainder(patch, grid.boxes)
        place, anchors = locate(grid, box)
        if patch != held:
            held, first = patch, group * channels.taken
            source, count = input.tensor + first * input.box.channel_stride, channels.all_taken - first
            input.move(input.packed, input.pitch, channels.taken, source, min(count, channels.taken), input.box, place)
        for panel in rolled(band * panels.per_band, min((band + 1) * panels.per_band, channels.panels)):
            first, count = panel_channels(channels, group, panel)
            if bias_step:
                load_bias(initial, bias, bias_step, first, count)
            weight = panels.weight + (group * channels.panels + panel) * panels.stride
            for index in rolled(products.pass_count):
                entry = products.passes + 4 * index
                result, steps = out.packed + entry[0], products.steps + 2 * entry[1]
                products.multiply(
                    result, input.packed, weight, initial, entry[3], products.rows, anchors, steps, entry[2]
                )
            out.move(out.packed, out.pitch, out.tensor + first * out.box.channel_stride, count, out.box, place)


def tile_for(weight: Buffer) -> Tile:
    groups, made, taken, _ = weight.shape
    return Tile.covering(made, weight.dtype, depthwise=made == taken == 1 and groups > 1)


def _grid_for(axes: Sequence[Axis], pitch: int, tile: Tile) -> Grid:
    read = prod([min(axis.step, len(axis.offsets)) for axis in axes]) * pitch
    written = prod([axis.spread for axis in axes]) * tile.width
    fitting = _PATCH_BYTES // ((read + written) * tile.dtype.itemsize)
    return Grid.of(axes, min(_MOST_ANCHORS * (4 if tile.depthwise else 1), max(_FEWEST_ANCHORS, fitting)))


def convolve(plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None, axes: Sequence[Axis]) -> None:
    tile, (_, _, taken, taps) = tile_for(weight), weight.shape
    channels, width = Channels.of(weight, tile), tile.width
    pitch = pitch_for(channels.taken, tile)
    grid = _grid_for(axes, pitch, tile)
    patch = Patch.of(input, axes, grid.block)
    shape = tuple([count * axis.spread for axis, count in zip(axes, grid.block, strict=True)])
    strides = [stride * width for stride in dense_strides(shape)]
    results = sums([range(0, size, axis.spread) for size, axis in zip(shape, axes, strict=True)], strides)
    rows = tile.table(zip([anchor * pitch for anchor in patch.anchors], results, strict=True))

    taps_of: dict[tuple[int, ...], list[int]] = {}
    for tap, phase in enumerate(product(*[axis.phases for axis in axes])):
        taps_of.setdefault(phase, []).append(tap)
    steps: list[tuple[int, int]] = []
    passes = []
    phases = [range(axis.spread) for axis in axes]
    for phase, offset in zip(product(*phases), sums(phases, strides), strict=True):
        own = [
            (patch.taps[tap] * pitch + channel, (channel * taps + tap) * width)
            for channel in range(taken)
            for tap in taps_of.get(phase, ())
        ]
        # A pass takes as much of the weight as stays in the cache. A phase without taps has one, for its bias.
        length = even_part(len(own) or 1, _WEIGHT_BYTES // (width * tile.dtype.itemsize))
        for first in range(0, len(own) or 1, length):
            passes += [offset, len(steps) + first, min(length, len(own) - first), int(first > 0)]
        steps += own

    packed = packed_weight(plan, weight, tile)
    patches = grid.boxes * channels.groups
    per_band = even_part(channels.panels, channels.panels * patches // _ENOUGH_ITEMS)
    panels = Panels(packed, packed.strides[1], -(-channels.panels // per_band), per_band)
    moved = patch.pixels * pitch + per_band * prod(shape) * width
    plan.launch(
        _convolve,
        patches * panels.bands,
        tile.nanoseconds(per_band * len(results) * len(steps)) + moved * _MOVE_NANOSECONDS,
        Operand(out, Box.block(out, shape), writer(out.dtype), Scratch(tile.dtype, prod(shape) * width), width),
        Operand(input, patch.box, reader(input.dtype), Scratch(tile.dtype, patch.pixels * pitch), pitch),
        panels,
        input if bias is None else plan.contiguous(bias),
        int(bias is not None),
        Scratch(tile.dtype, width),
        grid,
        channels,
        Products(tile.routine, rows, tile.table(steps), passes, len(passes) // 4),
    )


class Sums(NamedTuple):
    """A weight gradient, as `parts` partial sums that lie `stride` apart. An item takes `chunk` input channels."""

    tensor: Any
    filters: Filters
    move: Any
    packed: Any
    parts: int
    stride: int
    chunk: int


def _correlate(
    start: int,
    stop: int,
    out: Sums,
    input: Operand,
    grad: Operand,
    zeros: Any,
    grid: Grid,
    channels: Channels,
    products: Products,
) -> None:
    width, filters = channels.width, out.filters
    memset(zeros, 0, width)
    for item in rolled(start, stop):
        rest, chunk = quotient_and_remainder(item, filters.chunks)
        rest, panel = quotient_and_remainder(rest, channels.panels)
        part, group = quotient_and_remainder(rest, channels.groups)
        first_made, made = panel_channels(channels, group, panel)
        first_taken = group * channels.taken + chunk * out.chunk
        taken = min(out.chunk, channels.taken - chunk * out.chunk, channels.all_taken - first_taken)
        source = input.tensor + first_taken * input.box.channel_stride
        gradient = grad.tensor + first_made * grad.box.channel_stride
        first = divide_unsigned(part * grid.boxes, out.parts)
        for box in rolled(first, divide_unsigned((part + 1) * grid.boxes, out.parts)):
            place, anchors = locate(grid, box)
            input.move(input.packed, input.pitch, out.chunk, source, taken, input.box, place)
            grad.move(grad.packed, width, width, gradient, made, grad.box, place)
            products.multiply(
                out.packed,
                input.packed,
                grad.packed,
                zeros,
                box - first,
                products.rows,
                filters.rows,
                products.steps,
                anchors,
            )
        target = out.tensor + (part * out.stride + panel_offset(filters, channels, group, panel))
        out.move(out.packed, width, target, made, filters.box, (0, 0, chunk, chunk))


def partial_sums(plan: Plan, out: Buffer, boxes: int, items: int, nanoseconds: float, dtype: Any) -> Buffer:
    """Where the parts of a weight gradient go. Their number depends on shapes alone, and so do the sum's bits."""
    wanted = min(_ENOUGH_ITEMS / items, max(nanoseconds / _PART_NANOSECONDS, 2 / items, 1))
    parts = min(boxes, 1 << max(int(wanted).bit_length() - 1, 0))
    return out.as_strided((1, *out.shape), (0, *out.strides)) if parts == 1 else plan.empty((parts, *out.shape), dtype)


def add_parts(plan: Plan, out: Buffer, parts: Buffer) -> None:
    if parts.shape[0] > 1 and parts.dtype is out.dtype:
        plan.run("sum.dim_IntList", parts, (0,), out=out)
    elif parts.shape[0] > 1:
        plan.copy(out, plan.run("sum.dim_IntList", parts, (0,)))


def correlate(plan: Plan, out: Buffer, input: Buffer, grad: Buffer, axes: Sequence[Axis]) -> None:
    """The gradient of the weight: the same products as in `convolve`, with rows and steps exchanged."""
    tile, (_, _, taken, taps) = tile_for(out), out.shape
    channels, width, count = Channels.of(out, tile), tile.width, lanes(tile.dtype)
    chunk = min(taken, count * even_part(-(-taken // count), _MOST_TILE_ROWS // (taps * count)))
    packed_channels = width if tile.depthwise else chunk
    pitch = pitch_for(packed_channels, tile)
    grid = _grid_for(axes, pitch, tile)
    patch = Patch.of(input, axes, grid.block)
    pairs = [tap * pitch + channel for channel in range(chunk) for tap in patch.taps]
    rows = tile.table([(offset, row * width) for row, offset in enumerate(pairs)])
    steps = tile.table([(anchor * pitch, step * width) for step, anchor in enumerate(patch.anchors)])
    anchors, items = len(patch.anchors), channels.groups * channels.panels * -(-taken // chunk)
    moved = patch.pixels * pitch + anchors * width
    cost = grid.boxes * (tile.nanoseconds(len(pairs) * anchors) + moved * _MOVE_NANOSECONDS)
    parts = partial_sums(plan, out, grid.boxes, items, cost, tile.dtype)
    filters = Filters.of(parts.as_strided(out.shape, out.strides), tile, chunk)
    totals = Scratch(tile.dtype, len(pairs) * width)
    plan.launch(
        _correlate,
        items * parts.shape[0],
        cost / parts.shape[0],
        Sums(parts, filters, writer(parts.dtype), totals, parts.shape[0], parts.strides[0], packed_channels),
        Operand(input, patch.box, reader(input.dtype), Scratch(tile.dtype, patch.pixels * pitch), pitch),
        Operand(grad, Box.block(grad, grid.block), reader(grad.dtype), Scratch(tile.dtype, anchors * width), width),
        Scratch(tile.dtype, width),
        grid,
        channels,
        Products(tile.routine, rows, steps, None, 0),
    )
    add_parts(plan, out, parts)
