"""Convolution on CUDA: a matrix product with the unfolded input, a piece at a time.

A *planar* tensor has adjacent pixels, and an *interleaved* one adjacent channels.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import partial
from math import prod

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.conv import operators, taps
from jittensor.kernels.conv.meta import Options
from jittensor.kernels.conv.operators import grouped, volume
from jittensor.kernels.conv.taps import Slide, Slides
from jittensor.kernels.matmul.cuda import multiply
from jittensor.kernels.matmul.matrices import transposed
from jittensor.kernels.pool.sites import Divider, is_interleaved

# The most memory that an unfolded piece, with its copy of the other operand, takes.
PIECE_BYTES = 128 << 20
# An image with fewer pixels is too narrow a matrix, so it is multiplied together with the others.
_FEWEST_PIXELS = 32
# A group with no more pairs of channels would leave most of a matrix tile empty.
_SMALL_GROUP = 16
_CHANNELS_LAST, _CHANNELS_BACK = (0, 2, 3, 4, 1), (0, 4, 1, 2, 3)
_PIXEL_DIMS = (0, 2, 3, 4)

# The start and the length along each dimension.
Piece = tuple[tuple[int, int], ...]


def _slides(source: Buffer, weight: Buffer, options: Options) -> Slides:
    missing = 3 - len(options.stride)
    strides = map(Divider.of, (1,) * missing + options.stride)
    padding, dilation = (0,) * missing + options.padding, (1,) * missing + options.dilation
    return tuple(map(Slide, source.shape[2:], weight.shape[2:], strides, padding, dilation))


def _is_direct(weight: Buffer, groups: int) -> bool:
    return groups > 1 and (weight.shape[1] == 1 or weight.shape[0] // groups * weight.shape[1] <= _SMALL_GROUP)


def _is_pointwise(source: Buffer, target: Buffer, slides: Slides) -> bool:
    is_plain = all(slide.taps == slide.stride.size == 1 and not slide.padding for slide in slides)
    return is_plain and source.shape[2:] == target.shape[2:]


def _is_wide(x: Buffer) -> bool:
    return x.shape[0] == 1 or prod(x.shape[2:]) >= _FEWEST_PIXELS


def _pieces(shape: Shape, most: int) -> Iterator[Piece]:
    """Nearly equal runs of at most so many of a shape's elements, each a box. The first is the largest."""
    ranges = []
    for dim, size in enumerate(shape):
        parts = -(-size // max(1, most // prod(shape[dim + 1 :])))
        length = -(-size // parts)
        ranges.append([(start, min(length, size - start)) for start in range(0, size, length)])
    return itertools.product(*ranges)


def _narrowed(x: Buffer, dims: Shape, piece: Piece) -> Buffer:
    for dim, (start, length) in zip(dims, piece, strict=True):
        x = x.narrow(dim, start, length)
    return x


def _dense(plan: Plan, x: Buffer, interleaved: bool) -> Buffer:
    return plan.contiguous(x.permute(_CHANNELS_LAST)).permute(_CHANNELS_BACK) if interleaved else plan.contiguous(x)


def _matrices(plan: Plan, x: Buffer, groups: int) -> Buffer:
    """As (images, groups, channels, pixels)."""
    return plan.reshape(x, (x.shape[0], groups, x.shape[1] // groups, prod(x.shape[2:])))


def _filters(plan: Plan, weight: Buffer, groups: int, interleaved: bool) -> Buffer:
    """A matrix for each group, whose columns are in the order of the unfolded rows."""
    dense = plan.contiguous(weight.permute(_CHANNELS_LAST) if interleaved else weight)
    return plan.reshape(dense, (groups, weight.shape[0] // groups, prod(weight.shape[1:])))


class _Room:
    """Temporary memory that the pieces use in turn, for so many taps of each element of a piece."""

    def __init__(self, plan: Plan, dtype: dtypes.dtype, interleaved: bool, tap_count: int = 1) -> None:
        self.plan, self.dtype, self.interleaved, self.tap_count = plan, dtype, interleaved, tap_count
        self.memory: Buffer | None = None

    def views(self, shape: Shape, groups: int) -> tuple[Buffer, int, Buffer]:
        """The first tap in this shape, the step to the next, and all as (images, groups, rows, pixels).

        The images lie side by side, so they can also be multiplied as one.
        """
        images, channels, depth, height, width = shape
        self.memory = self.memory or self.plan.empty((prod(shape) * self.tap_count,), self.dtype)
        pixels, rows = depth * height * width, channels * self.tap_count // groups
        if self.interleaved:
            pixel, row, channel, tap = rows, 1, 1, channels
        else:
            pixel, row, channel, tap = 1, images * pixels, self.tap_count * images * pixels, images * pixels
        first = self.memory.as_strided(shape, (pixels * pixel, channel, height * width * pixel, width * pixel, pixel))
        whole = self.memory.as_strided((images, groups, rows, pixels), (pixels * pixel, rows * row, row, pixel))
        return first, tap, whole

    def holding(self, x: Buffer, groups: int) -> Buffer:
        copy, _, matrices = self.views(x.shape, groups)
        self.plan.copy(copy, x)
        return matrices


def _unfolded_pieces(
    plan: Plan, input: Buffer, result: Buffer, groups: int, slides: Slides, interleaved: bool
) -> Iterator[tuple[Buffer, Buffer]]:
    """Each piece of the convolution's result, with the matrices of its unfolded input."""
    tap_count = prod([slide.taps for slide in slides])
    room, pixel_bytes = _Room(plan, input.dtype, interleaved, tap_count), input.dtype.itemsize
    pixel_bytes *= input.shape[1] * tap_count + result.shape[1]
    if is_interleaved(input) and not interleaved:
        input = plan.contiguous(input)
    for piece in _pieces(tuple([result.shape[dim] for dim in _PIXEL_DIMS]), PIECE_BYTES // pixel_bytes):
        part = _narrowed(result, _PIXEL_DIMS, piece)
        first, tap_step, matrices = room.views((part.shape[0], input.shape[1], *part.shape[2:]), groups)
        moved = [
            slide._replace(padding=slide.padding - start * slide.stride.size)
            for slide, (start, _) in zip(slides, piece[1:], strict=True)
        ]
        taps.unfold(plan, first, tap_step, input.narrow(0, *piece[0]), tuple(moved))
        yield part, matrices


def _by_group(plan: Plan, bias: Buffer | None, groups: int) -> Buffer | None:
    return bias and plan.reshape(bias, (groups, bias.numel // groups, 1))


def _forward(
    plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None, groups: int, slides: Slides
) -> None:
    interleaved = groups == 1 and is_interleaved(out)
    filters, addend = _filters(plan, weight, groups, interleaved), _by_group(plan, bias, groups)
    room = _Room(plan, out.dtype, False)
    for part, columns in _unfolded_pieces(plan, input, out, groups, slides, interleaved):
        if interleaved or (groups == 1 and _is_wide(out)):
            multiply(plan, _matrices(plan, part, groups), filters, columns, addend)
        else:
            result, _, matrices = room.views(part.shape, groups)
            multiply(plan, matrices, filters, columns, addend)
            plan.copy(part, result)


def _transposed(
    plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None, groups: int, slides: Slides
) -> None:
    """Multiply first, then fold. A piece is a run of images or, where one is too large, of its channels."""
    dtype, tap_count, made = dtypes.compute_type(out.dtype), prod(weight.shape[2:]), weight.shape[1]
    rows = tap_count + -(-input.shape[1] // out.shape[1])
    most = PIECE_BYTES // (rows * prod(input.shape[2:]) * dtype.itemsize)
    interleaved = groups == 1 and is_interleaved(out) and most >= made
    filters = transposed(_filters(plan, weight, groups, interleaved))
    is_in_place = interleaved or most < out.shape[1] or (groups == 1 and _is_wide(input))
    input = _dense(plan, input, interleaved) if is_in_place else input
    room, input_room = _Room(plan, dtype, interleaved, tap_count), _Room(plan, input.dtype, False)
    for images, (first_group, group_count), (first, count) in _pieces((out.shape[0], groups, made), most):
        channels = first_group * made + first, group_count * count
        part, source = _narrowed(out, (0, 1), (images, channels)), input.narrow(0, *images)
        source = _matrices(plan, source, groups) if is_in_place else input_room.holding(source, groups)
        columns, tap_step, matrices = room.views((*part.shape[:2], *input.shape[2:]), group_count)
        factors = _narrowed(filters, (0, 1), ((first_group, group_count), (first * tap_count, count * tap_count)))
        multiply(plan, matrices, factors, source.narrow(1, first_group, group_count))
        taps.fold(plan, part, columns, tap_step, bias and bias.narrow(0, *channels), slides)


def _convolve(
    plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None, options: Options, is_transposed: bool
) -> None:
    out, input, weight, groups = volume(out), volume(input), volume(weight), options.groups
    slides = _slides(input, weight, options)
    if _is_direct(weight, groups):
        filters = grouped(plan, weight, groups)
        filters = filters.permute((0, 2, 1, 3)) if is_transposed else filters
        taps.convolve(plan, out, input, filters, bias, slides, is_transposed)
    elif _is_pointwise(input, out, slides) and (_is_wide(out) or out.strides[1] == 1):
        filters = _filters(plan, weight, groups, False)
        filters = transposed(filters) if is_transposed else filters
        addend = _by_group(plan, bias, groups)
        multiply(plan, _matrices(plan, out, groups), filters, _matrices(plan, input, groups), addend)
    else:
        (_transposed if is_transposed else _forward)(plan, out, input, weight, bias, groups, slides)


def _add_up(plan: Plan, out: Buffer, partials: Buffer) -> None:
    if partials.shape[0] == 1:
        plan.copy(out, partials.as_strided(out.shape, partials.strides[1:]))
    elif out.is_contiguous and out.dtype is partials.dtype:
        plan.run("sum.dim_IntList", partials, (0,), out=out)
    else:
        plan.copy(out, plan.run("sum.dim_IntList", partials, (0,)))


def _side_by_side(plan: Plan, matrices: Buffer) -> Buffer:
    images, groups, rows, pixels = matrices.shape
    return plan.reshape(matrices.permute((1, 2, 0, 3)), (1, groups, rows, images * pixels))


def _weight_gradient(plan: Plan, out: Buffer, input: Buffer, grad: Buffer, options: Options) -> None:
    out, input, grad, groups = volume(out), volume(input), volume(grad), options.groups
    slides, pixels = _slides(input, out, options), prod(grad.shape[2:])
    if _is_direct(out, groups):
        _add_up(plan, out, taps.correlate(plan, out.shape, input, grad, groups, slides))
        return
    interleaved = groups == 1 and (is_interleaved(input) or prod(input.shape[2:]) == pixels == 1)
    # A product for each image keeps the device busy, and its result is no larger than the unfolded image.
    is_by_image = groups == 1 and not interleaved and pixels >= max(_FEWEST_PIXELS, out.shape[0])
    is_in_place = interleaved or is_by_image
    grad = _dense(plan, grad, interleaved) if is_in_place else grad
    if is_in_place and _is_pointwise(input, grad, slides):
        pieces = iter([(grad, _matrices(plan, _dense(plan, input, interleaved), groups))])
    else:
        pieces = _unfolded_pieces(plan, input, grad, groups, slides, interleaved)
    target = out.permute(_CHANNELS_LAST) if interleaved else out
    dtype, room, partials = dtypes.compute_type(out.dtype), _Room(plan, grad.dtype, False), None
    for position, (part, columns) in enumerate(pieces):
        left = _matrices(plan, part, groups) if is_in_place else room.holding(part, groups)
        if not is_by_image:
            left, columns = _side_by_side(plan, left), _side_by_side(plan, columns)
        count = left.shape[0]
        if partials is None:
            is_final = count == 1 and target.is_contiguous and (out.dtype is dtype or part.numel == grad.numel)
            shape = (count, *left.shape[1:3], columns.shape[2])
            partials = plan.reshape(target, shape) if is_final else plan.empty(shape, dtype)
        sums = partials.narrow(0, 0, count)
        multiply(plan, sums, left, transposed(columns), sums if position else None)
    if partials is not None and partials.origin != out.origin:
        _add_up(plan, target, plan.reshape(partials, (partials.shape[0], *target.shape)))


convolution = partial(operators.convolution, _convolve)
convolution_backward = partial(operators.convolution_backward, _convolve, _weight_gradient)
