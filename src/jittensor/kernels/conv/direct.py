"""Direct convolution. A worker packs the input of one box of anchors, and runs the tile over it.

Every launch takes a flag, `needed`, and does nothing if it is 0: this is also the fallback of Winograd's algorithm.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.target import L2_BYTES
from jittensor.codegen.vocabulary import In, Out, memset, rolled
from jittensor.core.shapes import dense_strides
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch.plan import Job
from jittensor.kernels.conv import panels
from jittensor.kernels.conv.layout import Axis, Grid, Patch, locate, quotient_and_remainder, sums
from jittensor.kernels.conv.panels import (
    MOVE_NANOSECONDS,
    Bands,
    Bias,
    Channels,
    Filters,
    Operand,
    block_at,
    read_bias,
    read_block,
    read_input,
    read_panel,
    write_block,
    write_panel,
)
from jittensor.kernels.conv.tile import Products, Tile
from jittensor.kernels.cuts import range_of_part
from jittensor.runtime.launch import Launch

_MOST_ANCHORS, _FEWEST_ANCHORS = 256, 48
_PATCH_BYTES, _BLOCK_BYTES = L2_BYTES // 4, L2_BYTES // 6
_LARGEST_SMALL_GROUP = 16
ALWAYS = [1]


class Phases(NamedTuple):
    """Each of the `total` entries is (offset in the result, first step, steps, steps in the last chunk)."""

    entries: Any
    total: int


def _pack_blocks(start: int, stop: int, needed: In, shared: Out, weight: Filters, channels: Channels) -> None:
    for block in rolled(start, stop if needed[0] else start):
        read_block(shared + block * weight.rows * channels.width, weight, channels, *block_at(channels, block))


def _convolve(
    start: int,
    stop: int,
    needed: In,
    out: Operand,
    input: Operand,
    weight: Filters,
    shared: Any,
    is_shared: int,
    bias: Bias,
    grid: Grid,
    channels: Channels,
    bands: Bands,
    phases: Phases,
    products: Products,
    epilogue: Any,
) -> None:
    held = -1
    for item in rolled(start, stop if needed[0] else start):
        patch, band = quotient_and_remainder(item, bands.total)
        group, box = quotient_and_remainder(patch, grid.boxes)
        place, anchors = locate(grid, box)
        if patch != held:
            read_input(input, channels, group, 0, channels.taken, place)
            held = patch
        for panel in rolled(band * bands.panels, min((band + 1) * bands.panels, channels.panels)):
            read_bias(bias, channels, group, panel)
            for chunk in rolled(channels.chunks):
                source, block = input.packed + chunk * channels.chunk * channels.unit, weight.operand.packed
                if is_shared:
                    index = (group * channels.panels + panel) * channels.chunks + chunk
                    block = shared + index * weight.rows * channels.width
                else:
                    read_block(block, weight, channels, group, panel, chunk)
                for phase in rolled(phases.total):
                    entry = phases.entries + 4 * phase
                    steps = (products.steps + 2 * entry[1], entry[3] if chunk + 1 == channels.chunks else entry[2])
                    result = out.packed + entry[0]
                    products.multiply(result, source, block, bias.packed, chunk, products.rows, anchors, steps)
            write_panel(out, channels, group, panel, place, epilogue)


def _cut(weight: Buffer) -> tuple[Tile, Channels]:
    groups, made, taken, taps = weight.shape
    tile, depthwise = Tile.covering(made, weight.dtype), Tile.covering(groups, weight.dtype, depthwise=True)
    # Small groups leave lanes idle, unless each lane takes a group; but then every product needs a load.
    lanes_across = -(-groups // depthwise.width) * depthwise.width * made
    if taken <= _LARGEST_SMALL_GROUP and lanes_across * 1.4 < groups * -(-made // tile.width) * tile.width:
        tile = depthwise
    return tile, Channels.of(weight, tile, _BLOCK_BYTES // (taps * tile.width * tile.dtype.itemsize))


def _grid_for(axes: Sequence[Axis], pitch: int, tile: Tile) -> Grid:
    read = prod([min(axis.step, len(axis.offsets)) for axis in axes]) * pitch
    written = prod([axis.spread for axis in axes]) * tile.width
    fitting = _PATCH_BYTES // ((read + written) * tile.dtype.itemsize)
    return Grid.of(
        axes, min(_MOST_ANCHORS * (4 if tile.depthwise else 1), max(min(_FEWEST_ANCHORS, 8 * fitting), fitting))
    )


def convolve(
    plan: Plan,
    out: Buffer,
    input: Buffer,
    weight: Buffer,
    bias: Buffer | None,
    axes: Sequence[Axis],
    needed: Any = ALWAYS,
) -> None:
    (tile, channels), taken = _cut(weight), weight.shape[2]
    pitch = panels.pitch_for(taken * channels.unit, tile)
    grid = panels.for_every_thread(_grid_for(axes, pitch, tile), axes, channels)
    patch = Patch.of(input, axes, grid.block)
    shape = tuple([count * axis.spread for axis, count in zip(axes, grid.block, strict=True)])
    strides = [stride * tile.width for stride in dense_strides(shape)]
    results = sums([range(0, size, axis.spread) for size, axis in zip(shape, axes, strict=True)], strides)
    rows = list(zip([anchor * pitch for anchor in patch.anchors], results, strict=True))

    taps_of: dict[tuple[int, ...], list[int]] = {}
    for tap, phase in enumerate(product(*[axis.phases for axis in axes])):
        taps_of.setdefault(phase, []).append(tap)
    chunk, last_chunk = channels.chunk, taken - (channels.chunks - 1) * channels.chunk
    filters = Filters.of(weight, channels, tile, is_written=False)
    phases, entries = [range(axis.spread) for axis in axes], []
    steps: list[tuple[int, int]] = []
    for phase, offset in zip(product(*phases), sums(phases, strides), strict=True):
        own = taps_of.get(phase, [])
        entries += [offset, len(steps), chunk * len(own), last_chunk * len(own)]
        steps += [
            (patch.taps[tap] * pitch + c * channels.unit, c * filters.channel_step + tap * filters.tap_step)
            for c in range(chunk)
            for tap in own
        ]

    shared = panels.shared_blocks(
        plan, grid, channels, filters.rows * tile.width, tile, plan.is_weight(weight) and needed is ALWAYS
    )
    packing = Launch(
        _pack_blocks, shared.shape[0], shared.shape[1] * MOVE_NANOSECONDS, (needed, shared, filters, channels)
    )
    plan.prepare(Job(packing, (weight, None if needed is ALWAYS else needed), (shared,)))
    cost = tile.nanoseconds(len(rows) * len(steps) * channels.chunks) + prod(shape) * tile.width * MOVE_NANOSECONDS
    bands = Bands.of(grid, channels, cost)
    plan.launch_with_epilogue(
        out,
        _convolve,
        grid.boxes * channels.groups * bands.total,
        cost * bands.panels + patch.pixels * pitch * MOVE_NANOSECONDS,
        needed,
        Operand.of_panel(out, shape, channels, tile, is_written=True),
        Operand.of_patch(input, patch, pitch, channels, tile),
        filters,
        shared,
        int(shared.numel > 0),
        Bias.of(plan, bias, input, tile),
        grid,
        channels,
        bands,
        Phases(entries, len(entries) // 4),
        tile.products(rows, steps),
    )


def _correlate(
    start: int,
    stop: int,
    needed: In,
    out: Filters,
    parts: int,
    part_stride: int,
    input: Operand,
    grad: Operand,
    grid: Grid,
    channels: Channels,
    products: Products,
) -> None:
    totals = out.operand.packed
    for item in rolled(start, stop if needed[0] else start):
        part, block = quotient_and_remainder(item, channels.groups * channels.panels * channels.chunks)
        group, panel, chunk = block_at(channels, block)
        memset(totals, 0, out.rows * channels.width)
        first, end = range_of_part(part, parts, grid.boxes)
        for box in rolled(first, end):
            place, anchors = locate(grid, box)
            read_input(input, channels, group, chunk * channels.chunk, channels.chunk, place)
            read_panel(grad, channels, group, panel, place)
            products.multiply(
                totals, input.packed, grad.packed, totals, 1, products.rows, out.rows, products.steps, anchors
            )
        write_block(part * part_stride, out, channels, group, panel, chunk)


def correlate(
    plan: Plan,
    out: Buffer,
    input: Buffer,
    grad: Buffer,
    axes: Sequence[Axis],
    parts: Buffer | None = None,
    needed: Any = ALWAYS,
) -> None:
    """The gradient of the weight: the same products as in `convolve`, with rows and steps exchanged."""
    tile, channels = _cut(out)
    grid = _grid_for(axes, panels.pitch_for(channels.chunk * channels.unit, tile), tile)
    patch = Patch.of(input, axes, grid.block)

    def cost_of_block(channels: Channels) -> float:
        moved = patch.pixels * panels.pitch_for(channels.chunk * channels.unit, tile) + len(patch.anchors) * tile.width
        products = channels.chunk * len(patch.taps) * len(patch.anchors)
        return grid.boxes * (tile.nanoseconds(products) + moved * MOVE_NANOSECONDS)

    parts = parts or panels.partial_sums(plan, out, grid, channels, cost_of_block(channels), tile)
    channels = panels.chunked_for_every_thread(out, tile, channels, parts.shape[0])
    pitch = panels.pitch_for(channels.chunk * channels.unit, tile)
    pairs = [tap * pitch + channel * channels.unit for channel in range(channels.chunk) for tap in patch.taps]
    rows = [(offset, row * tile.width) for row, offset in enumerate(pairs)]
    steps = [(anchor * pitch, step * tile.width) for step, anchor in enumerate(patch.anchors)]
    plan.launch(
        _correlate,
        channels.blocks * parts.shape[0],
        cost_of_block(channels) / parts.shape[0],
        needed,
        Filters.of(parts.as_strided(out.shape, out.strides), channels, tile, is_written=True),
        parts.shape[0],
        parts.strides[0],
        Operand.of_patch(input, patch, pitch, channels, tile),
        Operand.of_panel(grad, grid.block, channels, tile, is_written=False),
        grid,
        channels,
        tile.products(rows, steps),
    )
    panels.add_parts(plan, out, parts)
