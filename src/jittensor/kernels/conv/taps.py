"""Portable kernels that walk a filter's taps: unfolding, folding, and convolution of small groups.

Each item computes its own results, so no sum depends on timing. All operands have five dimensions.
"""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    Out,
    divide_unsigned,
    fma,
    iota,
    lane,
    like,
    rolled,
    splat,
    unroll,
    where,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pool.sites import (
    Divider,
    Sites,
    is_interleaved,
    lay_sites,
    locate,
    origins,
    pixel_offset,
    read,
    sites_of,
    split,
    with_constant_depth,
    write,
)

_IMAGE_LANES, _TAP_LANES = 8, 4
# Enough to fill a large device.
_THREADS_WANTED = 1 << 18


class Slide(NamedTuple):
    """How the filter moves along one axis, of which the tensor that is read has `size` elements."""

    size: int
    taps: int
    stride: Divider
    padding: int
    dilation: int


Slides = tuple[Slide, ...]


def _axes(slides: Slides) -> tuple[Any, ...]:
    return with_constant_depth(slides, Slide(1, 1, Divider.of(1), 0, 1))


class Filter(NamedTuple):
    weight: Any
    # The channels that a group makes and takes.
    made: Divider
    taken: Any
    # Of a group, a channel made, a channel taken and a tap.
    strides: Shape


def _source(slide: Slide, position: int, tap: Any, transposed: bool) -> tuple[Any, Any]:
    """The coordinate that a tap reads for a result's coordinate, and whether there is such an element."""
    if transposed:
        reach = position + slide.padding - tap * slide.dilation
        coordinate, rest = split(reach, slide.stride)
        return coordinate, (reach >= 0) & (rest == 0) & (coordinate < slide.size)
    coordinate = position * slide.stride.size - slide.padding + tap * slide.dilation
    return coordinate, (coordinate >= 0) & (coordinate < slide.size)


def _tap(slides: Slides, a: int, b: int, c: int) -> int:
    return (a * slides[1].taps + b) * slides[2].taps + c


def _unfold(index: int, sites: Sites, out: Out, to: Shape, tap_step: int, x: In, of: Shape, slides: Slides) -> None:
    at = locate(sites, index)
    offsets = origins(sites, at, of)
    for a in rolled(slides[0].taps):
        depth, has_depth = _source(slides[0], at[2], a, False)
        for b in rolled(slides[1].taps):
            row, has_row = _source(slides[1], at[3], b, False)
            for c in rolled(slides[2].taps):
                column, has_column = _source(slides[2], at[4], c, False)
                value = splat(like(0, x), sites.lanes)
                if has_depth & has_row & has_column:
                    value = read(x + pixel_offset(depth, row, column, of), offsets)
                write(sites, out, at, to, value, _tap(slides, a, b, c) * tap_step)


def unfold(plan: Plan, columns: Buffer, tap_step: int, input: Buffer, slides: Slides) -> None:
    """`columns` gets what the first tap reads for each result, and the next tap's lie `tap_step` further on."""
    count, sites = sites_of(plan, columns)
    cost = 20.0 + 4 * prod([slide.taps for slide in slides])
    plan.for_each(_unfold, count, cost, sites, columns, columns.strides, tap_step, input, input.strides, _axes(slides))


def _add_taps(
    total: Any,
    at: Shape,
    x: In,
    start: int,
    offsets: Any,
    of: Shape,
    weight: Any,
    tap_step: int,
    slides: Slides,
    transposed: bool,
) -> Any:
    """`tap_step` is the stride of the weight's taps or, without a weight, that of the taps of `x`."""
    for a in rolled(slides[0].taps):
        depth, has_depth = _source(slides[0], at[2], a, transposed)
        for b in rolled(slides[1].taps if has_depth else 0):
            row, has_row = _source(slides[1], at[3], b, transposed)
            for c in rolled(slides[2].taps if has_row else 0):
                column, has_column = _source(slides[2], at[4], c, transposed)
                if has_column:
                    tap = _tap(slides, a, b, c) * tap_step
                    if weight is None:
                        total += read(x + pixel_offset(depth, row, column, of, tap), offsets)
                    else:
                        values = read(x + pixel_offset(depth, row, column, of, start), offsets)
                        total = fma(values, like(weight[tap], total), total)
    return total


def _biased(total: Any, sites: Sites, at: Shape, bias: Any, bias_step: int) -> Any:
    return total if bias is None else total + read(bias, origins(sites, at, (0, bias_step)))


def _fold(
    index: int, sites: Sites, out: Out, to: Shape, x: In, of: Shape, tap_step: int, slides: Slides, *bias: Any
) -> None:
    at = locate(sites, index)
    total = splat(like(0, x), sites.lanes)
    total = _add_taps(total, at, x, 0, origins(sites, at, of), of, None, tap_step, slides, True)
    write(sites, out, at, to, _biased(total, sites, at, *bias))


def fold(plan: Plan, out: Buffer, columns: Buffer, tap_step: int, bias: Buffer | None, slides: Slides) -> None:
    """The transpose of `unfold`."""
    count, sites = sites_of(plan, out)
    cost = 20.0 + 4 * prod([slide.taps for slide in slides])
    operands = (out, out.strides, columns, columns.strides, tap_step, _axes(slides))
    plan.for_each(_fold, count, cost, sites, *operands, bias, bias.strides[0] if bias else 0)


def _convolve(
    index: int,
    sites: Sites,
    out: Out,
    to: Shape,
    x: In,
    of: Shape,
    filter: Filter,
    slides: Slides,
    transposed: bool,
    *bias: Any,
) -> None:
    at = locate(sites, index)
    group, made = split(at[1], filter.made)
    total, offsets = splat(like(0, x), sites.lanes), origins(sites, at, (of[0], 0))
    for taken in rolled(filter.taken):
        weight = filter.weight + (group * filter.strides[0] + made * filter.strides[1] + taken * filter.strides[2])
        start = (group * filter.taken + taken) * of[1]
        total = _add_taps(total, at, x, start, offsets, of, weight, filter.strides[3], slides, transposed)
    write(sites, out, at, to, _biased(total, sites, at, *bias))


def convolve(
    plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None, slides: Slides, transposed: bool
) -> None:
    """`weight` is (groups, channels made, channels taken, taps). The lanes are images, which share its elements."""
    lanes = _IMAGE_LANES if out.shape[0] > 2 and not out.dtype.is_complex else 1
    count, sites = lay_sites(out.shape, is_interleaved(out), lanes)
    taken = Const(1) if weight.shape[2] == 1 else weight.shape[2]
    filter = Filter(weight, Divider.of(weight.shape[1]), taken, weight.strides)
    operands = (out, out.strides, input, input.strides, filter, _axes(slides), transposed)
    cost = 20.0 + (2 + lanes) * prod(weight.shape[2:])
    plan.for_each(_convolve, count, cost, sites, *operands, bias, bias.strides[0] if bias else 0)


class Shares(NamedTuple):
    """An item sums every so many of the images and pixels, for a run of `lanes` taps in a row of the filter."""

    lanes: Any
    runs: int
    images: int
    image_step: int
    pixels: int
    pixel_step: int
    pixel_sites: Sites
    made: Divider
    taken: int


def _correlate(
    index: int,
    sites: Sites,
    shares: Shares,
    out: Out,
    to: Shape,
    x: In,
    of: Shape,
    grad: In,
    by: Shape,
    slides: Slides,
) -> None:
    first_image, channel, taken, run, first_pixel = locate(sites, index)
    line = divide_unsigned(run, shares.runs)
    a = divide_unsigned(line, slides[1].taps)
    b, first_tap = line - a * slides[1].taps, (run - line * shares.runs) * shares.lanes
    source = x + (split(channel, shares.made)[0] * shares.taken + taken) * of[1]
    total = splat(like(0, x), shares.lanes)
    for pixel in rolled(first_pixel, shares.pixels, shares.pixel_step):
        at = locate(shares.pixel_sites, pixel)
        depth, has_depth = _source(slides[0], at[2], a, False)
        row, has_row = _source(slides[1], at[3], b, False)
        columns, has_column = _source(slides[2], at[4], iota(shares.lanes) + first_tap, False)
        if has_depth & has_row:
            offsets = where(has_column, columns, 0) * of[4] + pixel_offset(depth, row, 0, of)
            factors, part = grad + (channel * by[1] + pixel_offset(at[2], at[3], at[4], by)), like(0, total)
            for image in rolled(first_image, shares.images, shares.image_step):
                part = fma(read(source + image * of[0], offsets), like(factors[image * by[0]], part), part)
            total += where(has_column, part, like(0, part))
    target = out + ((first_image * shares.pixel_step + first_pixel) * to[0] + channel * to[1] + taken * to[2])
    for c in unroll(shares.lanes):
        if first_tap + c < slides[2].taps:
            target[_tap(slides, a, b, first_tap + c) * to[3]] = lane(total, c)


def correlate(plan: Plan, shape: Shape, input: Buffer, grad: Buffer, groups: int, slides: Slides) -> Buffer:
    """Partial sums along a new first dimension, of the gradient of a weight of this shape."""
    (made, taken, *kernel), images, pixels = shape, grad.shape[0], prod(grad.shape[2:])
    lanes, interleaved = 1 if grad.dtype.is_complex else _TAP_LANES, is_interleaved(input)
    runs = -(-kernel[2] // lanes)
    all_runs = kernel[0] * kernel[1] * runs
    wanted = -(-_THREADS_WANTED // (made * taken * all_runs))
    pixel_step = min(pixels, wanted if interleaved else -(-wanted // 32) * 32)
    image_step = max(1, min(images // 4, wanted // pixel_step))
    # The partial sums of neighbouring items are neighbours.
    sizes, order = (image_step * pixel_step, made, taken, prod(kernel)), (0, 2, 3, 1) if interleaved else (1, 2, 3, 0)
    partials = plan.empty([sizes[dim] for dim in order], dtypes.compute_type(grad.dtype))
    partials = partials.permute([order.index(dim) for dim in range(4)])
    count, sites = lay_sites((image_step, made, taken, all_runs, pixel_step), interleaved)
    pixel_sites, in_group = lay_sites((1, 1, *grad.shape[2:]), False)[1], Divider.of(made // groups)
    shares = Shares(Const(lanes), runs, images, image_step, pixels, pixel_step, pixel_sites, in_group, taken)
    operands = (partials, partials.strides, input, input.strides, grad, grad.strides, _axes(slides))
    plan.for_each(_correlate, count, 30.0 + 4 * images * pixels / sizes[0], sites, shares, *operands)
    return plan.reshape(partials, (sizes[0], *shape))
