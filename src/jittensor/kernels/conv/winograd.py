"""Winograd's F(2x2, 3x3): 16 products for each 2x2 outputs in place of 36, for 3x3 filters of stride 1 in float32.

An anchor here is 2x2 outputs and their 4x4 inputs. Inputs and filters become 16 *terms* each, whose products are
summed over channels by the tile. Larger blocks would save more, but this one mixes into an output nothing from outside
its own window, and its only factors are 1 and 1/2, so it is as accurate as the direct sum.

Its differences would turn an infinity into NaN, so a result that is not finite is computed again directly.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.target import L2_BYTES
from jittensor.codegen.vocabulary import (
    In,
    Out,
    each,
    fma,
    isnan,
    lanes,
    like,
    memset,
    rolled,
    splat,
    vany,
    vload,
    vstore,
)
from jittensor.core import dtypes
from jittensor.core.shapes import dense_strides
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch.plan import Job
from jittensor.kernels.conv import direct, panels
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

_TERMS, _TAPS = 16, 9
_LINES = (0, 1, 2, 3)
_MOST_ANCHORS, _FEWEST_ANCHORS = 64, 24
_LONGEST_CHUNK = 64
_FEWEST_CHANNELS = 16


def pays(weight: Buffer, axes: Sequence[Axis]) -> bool:
    _, made, taken, taps = weight.shape
    if dtypes.compute_type(weight.dtype) is not dtypes.float32 or taps != _TAPS or min(made, taken) < _FEWEST_CHANNELS:
        return False
    for axis in axes[2:]:
        if len(axis.offsets) != 3 or abs(axis.offsets[1] - axis.offsets[0]) != 1:
            return False
    if any(axis.step > 1 or axis.spread > 1 or any(axis.phases) for axis in axes):
        return False
    # The filters' terms cost about as much as four more anchors.
    anchors = prod([axis.anchors for axis in _paired(axes)])
    return (anchors + 4) * _TERMS < prod([axis.anchors for axis in axes]) * _TAPS * 0.8


def _paired(axes: Sequence[Axis]) -> list[Axis]:
    def pair(axis: Axis) -> Axis:
        return Axis(-(-axis.anchors // 2), 2, tuple([min(axis.offsets) + tap for tap in _LINES]), 2, (0,) * 4)

    return [*axes[:2], *map(pair, axes[2:])]


# The transforms along one axis. The last two are the transposes of the two before them.


def _input_terms(a: Any, b: Any, c: Any, d: Any) -> Any:
    return a - c, b + c, c - b, b - d


def _filter_terms(a: Any, b: Any, c: Any) -> Any:
    return a, (a + c + b) * 0.5, (a + c - b) * 0.5, c


def _outputs(a: Any, b: Any, c: Any, d: Any) -> Any:
    return a + b + c, b - c - d


def _filter_gradients(a: Any, b: Any, c: Any, d: Any) -> Any:
    return a + (b + c) * 0.5, (b - c) * 0.5, (b + c) * 0.5 + d


def _gradient_terms(a: Any, b: Any) -> Any:
    return a, a + b, a - b, -b


def _load(index: int, source: In, stride: int) -> Any:
    return vload(source, index * stride)


def _transform_row(row: int, function: Any, size: int, source: In, down: int, across: int) -> Any:
    return function(*each(_load, _LINES[:size], source + row * down, across))


def _transform(
    function: Any, size: int, target: Out, to: tuple[int, int], source: In, of: tuple[int, int], bias: Any = None
) -> Any:
    """Apply `function` along both axes of `size` x `size` vectors. What it returns has a NaN unless all are finite."""
    zero = splat(like(0, source))
    probe = zero
    for column in each(function, *each(_transform_row, _LINES[:size], function, size, source, of[0], of[1])):
        cell = target
        for value in column:
            vstore(cell, 0, value if bias is None else value + bias)
            probe = fma(value, zero, probe)
            cell += to[0]
        target += to[1]
    return probe


class Terms(NamedTuple):
    """16 matrices, `stride` apart in a worker's memory."""

    memory: Any
    stride: int

    @staticmethod
    def of(size: int, tile: Tile) -> Terms:
        # An odd number of vectors apart, they fall in different sets of the cache.
        stride = (size // lanes(tile.dtype) | 1) * lanes(tile.dtype)
        return Terms(Scratch(tile.dtype, _TERMS * stride), stride)


class Squares(NamedTuple):
    """Where each anchor's square of pixels starts in a packed box, and the distance between its rows."""

    starts: Any
    down: int


def _spread(
    function: Any, size: int, terms: Terms, operand: Operand, squares: Squares, anchors: int, count: int
) -> None:
    to, of = (4 * terms.stride, terms.stride), (squares.down, operand.pitch)
    for anchor in rolled(anchors):
        target, source = terms.memory + anchor * operand.pitch, operand.packed + squares.starts[anchor]
        for channel in rolled(0, count, lanes(source)):
            _transform(function, size, target + channel, to, source + channel, of)


def _collect(out: Operand, squares: Squares, terms: Terms, anchors: int, bias: In) -> bool:
    """Whether any output is not finite."""
    to, of, probe = (squares.down, out.pitch), (4 * terms.stride, terms.stride), splat(like(0, bias))
    for anchor in rolled(anchors):
        target, source = out.packed + squares.starts[anchor], terms.memory + anchor * out.pitch
        for channel in rolled(0, out.pitch, lanes(source)):
            probe += _transform(_outputs, 4, target + channel, to, source + channel, of, vload(bias, channel))
    return vany(isnan(probe))


class Weight(NamedTuple):
    """Tap (i, j) of a packed filter is at `first + (3 * i + j) * step`, since a transposed convolution flips them."""

    filters: Filters
    first: int
    step: int
    terms: Terms
    shared: Any
    is_shared: int


def _spread_block(target: Out, weight: Weight, channels: Channels, group: int, panel: int, chunk: int) -> None:
    packed, width = weight.filters.operand.packed, channels.width
    read_block(packed, weight.filters, channels, group, panel, chunk)
    to, of = (4 * weight.terms.stride, weight.terms.stride), (3 * weight.step, weight.step)
    for row in rolled(channels.chunk):
        for channel in rolled(0, width, lanes(packed)):
            source = packed + (row * weight.filters.channel_step + weight.first + channel)
            _transform(_filter_terms, 3, target + (row * width + channel), to, source, of)


def _spread_blocks(start: int, stop: int, weight: Weight, channels: Channels) -> None:
    for block in rolled(start, stop):
        _spread_block(
            weight.shared + block * _TERMS * weight.terms.stride, weight, channels, *block_at(channels, block)
        )


class Side(NamedTuple):
    """The input or the output of a box, as pixels and as terms."""

    pixels: Operand
    squares: Squares
    terms: Terms


def _convolve(
    start: int,
    stop: int,
    failed: Any,
    out: Side,
    input: Side,
    weight: Weight,
    bias: Bias,
    zeros: Any,
    grid: Grid,
    channels: Channels,
    bands: Bands,
    products: Products,
    epilogue: Any,
) -> None:
    memset(zeros, 0, channels.width)
    held = -1
    for item in rolled(start, stop):
        patch, band = quotient_and_remainder(item, bands.total)
        group, box = quotient_and_remainder(patch, grid.boxes)
        place, anchors = locate(grid, box)
        if patch != held:
            read_input(input.pixels, channels, group, 0, channels.taken, place)
            _spread(_input_terms, 4, input.terms, input.pixels, input.squares, anchors, channels.taken)
            held = patch
        for panel in rolled(band * bands.panels, min((band + 1) * bands.panels, channels.panels)):
            for chunk in rolled(channels.chunks):
                skip, block = chunk * channels.chunk, weight.terms.memory
                if weight.is_shared:
                    index = (group * channels.panels + panel) * channels.chunks + chunk
                    block = weight.shared + index * _TERMS * weight.terms.stride
                else:
                    _spread_block(block, weight, channels, group, panel, chunk)
                steps = (products.steps, min(channels.chunk, channels.taken - skip))
                for term in rolled(_TERMS):
                    result = out.terms.memory + term * out.terms.stride
                    factors = (
                        input.terms.memory + (term * input.terms.stride + skip),
                        block + term * weight.terms.stride,
                    )
                    products.multiply(result, factors, zeros, chunk, products.rows, anchors, steps)
            read_bias(bias, channels, group, panel)
            if _collect(out.pixels, out.squares, out.terms, anchors, bias.packed):
                failed[0] = 1
            write_panel(out.pixels, channels, group, panel, place, epilogue)


def _grid_for(axes: Sequence[Axis], tile: Tile, packed: int) -> Grid:
    fitting = L2_BYTES // 2 // (_TERMS * (panels.pitch_for(packed, tile) + tile.width) * tile.dtype.itemsize)
    return Grid.of(_paired(axes), min(_MOST_ANCHORS, max(_FEWEST_ANCHORS, fitting)))


def _cost_of_block(grid: Grid, channels: Channels, tile: Tile) -> float:
    """For one box."""
    return tile.nanoseconds(1.3 * _TERMS * prod(grid.block) * channels.chunk)


class _Cut(NamedTuple):
    """What the planners share. `anchors` and `chunk` are the tile's tables."""

    input: Side
    output: Side
    anchors: list[tuple[int, int]]
    chunk: list[tuple[int, int]]

    @staticmethod
    def of(
        input: Buffer,
        output: Buffer,
        axes: Sequence[Axis],
        grid: Grid,
        tile: Tile,
        channels: Channels,
        is_written: bool,
    ) -> _Cut:
        axes, width = _paired(axes), tile.width
        pitch = panels.pitch_for(channels.taken if is_written else channels.chunk, tile)
        patch, count = Patch.of(input, axes, grid.block), prod(grid.block)
        squares = Squares([anchor * pitch for anchor in patch.anchors], patch.box.length * pitch)
        inputs = Side(Operand.of_patch(input, patch, pitch, channels, tile), squares, Terms.of(count * pitch, tile))
        shape = tuple([size * axis.spread for axis, size in zip(axes, grid.block, strict=True)])
        strides = [stride * width for stride in dense_strides(shape)]
        starts = sums([range(0, size, axis.spread) for size, axis in zip(shape, axes, strict=True)], strides)
        pixels = Operand.of_panel(output, shape, channels, tile, is_written)
        outputs = Side(pixels, Squares(starts, strides[2]), Terms.of(count * width, tile))
        anchors = [(anchor * pitch, anchor * width) for anchor in range(count)]
        chunk = [(channel, channel * width) for channel in range(channels.chunk)]
        return _Cut(inputs, outputs, anchors, chunk)


def _flag(plan: Plan) -> Buffer:
    return plan.fill(plan.empty((), dtypes.int64), 0)


def convolve(plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None, axes: Sequence[Axis]) -> None:
    tile = Tile.covering(weight.shape[1], weight.dtype)
    channels, failed = Channels.of(weight, tile, _LONGEST_CHUNK), _flag(plan)
    grid = panels.for_every_thread(_grid_for(axes, tile, channels.taken), _paired(axes), channels)
    cut = _Cut.of(input, out, axes, grid, tile, channels, is_written=True)
    terms = Terms.of(channels.chunk * tile.width, tile)
    shared = panels.shared_blocks(plan, grid, channels, _TERMS * terms.stride, tile, plan.is_weight(weight))
    blocks, is_flipped = Filters.of(weight, channels, tile, is_written=False), axes[3].offsets[0] > axes[3].offsets[1]
    order = ((_TAPS - 1) * blocks.tap_step, -blocks.tap_step) if is_flipped else (0, blocks.tap_step)
    filters = Weight(blocks, *order, terms, shared, int(shared.numel > 0))
    spreading = Launch(_spread_blocks, shared.shape[0], 2 * shared.shape[1] * MOVE_NANOSECONDS, (filters, channels))
    plan.prepare(Job(spreading, (weight,), (shared,)))
    cost = _cost_of_block(grid, channels, tile) * channels.chunks
    bands = Bands.of(grid, channels, cost)
    plan.launch_with_epilogue(
        out,
        _convolve,
        grid.boxes * channels.groups * bands.total,
        cost * bands.panels,
        failed,
        cut.output,
        cut.input,
        filters,
        Bias.of(plan, bias, input, tile),
        Scratch(tile.dtype, tile.width),
        grid,
        channels,
        bands,
        tile.products(cut.anchors, cut.chunk),
    )
    direct.convolve(plan, out, input, weight, bias, axes, failed)


def _collect_block(packed: Out, totals: Terms, channels: Channels) -> bool:
    """Whether any gradient is not finite."""
    width, probe = channels.width, splat(like(0, packed))
    for row in rolled(channels.chunk):
        for channel in rolled(0, width, lanes(packed)):
            target, source = packed + (row * _TAPS * width + channel), totals.memory + (row * width + channel)
            probe += _transform(
                _filter_gradients, 4, target, (3 * width, width), source, (4 * totals.stride, totals.stride)
            )
    return vany(isnan(probe))


def _correlate(
    start: int,
    stop: int,
    failed: Any,
    out: Filters,
    totals: Terms,
    parts: int,
    part_stride: int,
    input: Side,
    grad: Side,
    zeros: Any,
    grid: Grid,
    channels: Channels,
    products: Products,
) -> None:
    memset(zeros, 0, channels.width)
    for item in rolled(start, stop):
        part, block = quotient_and_remainder(item, channels.groups * channels.panels * channels.chunks)
        group, panel, chunk = block_at(channels, block)
        first, end = range_of_part(part, parts, grid.boxes)
        for box in rolled(first, end):
            place, anchors = locate(grid, box)
            read_input(input.pixels, channels, group, chunk * channels.chunk, channels.chunk, place)
            _spread(_input_terms, 4, input.terms, input.pixels, input.squares, anchors, channels.chunk)
            read_panel(grad.pixels, channels, group, panel, place)
            _spread(_gradient_terms, 2, grad.terms, grad.pixels, grad.squares, anchors, channels.width)
            for term in rolled(_TERMS):
                result, rows = totals.memory + term * totals.stride, (products.rows, channels.chunk)
                factors = (input.terms.memory + term * input.terms.stride, grad.terms.memory + term * grad.terms.stride)
                products.multiply(result, factors, zeros, box - first, rows, products.steps, anchors)
        if _collect_block(out.operand.packed, totals, channels):
            failed[0] = 1
        write_block(part * part_stride, out, channels, group, panel, chunk)


def correlate(plan: Plan, out: Buffer, input: Buffer, grad: Buffer, axes: Sequence[Axis]) -> None:
    """The gradient of the weight, by the transposes of the steps of `convolve`."""
    tile = Tile.covering(out.shape[1], out.dtype)
    channels, failed = Channels.of(out, tile, _LONGEST_CHUNK), _flag(plan)
    grid = _grid_for(axes, tile, channels.chunk)
    parts = panels.partial_sums(plan, out, grid, channels, _cost_of_block(grid, channels, tile) * grid.boxes, tile)
    channels = panels.chunked_for_every_thread(out, tile, channels, parts.shape[0])
    cut = _Cut.of(input, grad, axes, grid, tile, channels, is_written=False)
    plan.launch(
        _correlate,
        channels.blocks * parts.shape[0],
        _cost_of_block(grid, channels, tile) * grid.boxes / parts.shape[0],
        failed,
        Filters.of(parts.as_strided(out.shape, out.strides), channels, tile, is_written=True),
        Terms.of(channels.chunk * tile.width, tile),
        parts.shape[0],
        parts.strides[0],
        cut.input,
        cut.output,
        Scratch(tile.dtype, tile.width),
        grid,
        channels,
        tile.products(cut.chunk, cut.anchors),
    )
    direct.correlate(plan, out, input, grad, axes, parts, failed)
