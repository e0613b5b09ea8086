"""Batch normalisation of a dense (rows, channels, plane) array. Channels-last memory has planes of one element.

Both directions take three launches: two sums for each block of rows and each channel; the factors of each channel;
and the result, `(x - centre) * slope + shift`, plus `grad * gain` in a backward pass.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import (
    In,
    Out,
    cast,
    divide_unsigned,
    fma,
    lanes,
    like,
    prefetch,
    rolled,
    sqrt,
    vstore_first,
)
from jittensor.core import dtypes
from jittensor.core.dtypes import float64
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.dispatch.plan import Job
from jittensor.kernels.norm.groups import CENTRE, GAIN, SHIFT, SLOPE, slope_and_shift
from jittensor.kernels.norm.meta import in_same_format
from jittensor.kernels.norm.moments import add_products, mean_and_variance, sum_products
from jittensor.kernels.norm.operands import batch_sizes, laid_out, move_towards, running_statistics
from jittensor.kernels.pointwise.engine import map_elements
from jittensor.kernels.sweeps import filled, moved, read, span, sweep, write
from jittensor.runtime.launch import Launch

# The most rows in a block, with planes and without; and the elements of one channel that a block of planes aims for.
_PLANE_ROWS, _FLAT_ROWS, _BLOCK_ELEMENTS = 16, 128, 4096


class Sizes(NamedTuple):
    rows: int
    channels: int
    plane: int
    block_rows: int
    blocks: int


def _rows_in(block: int, sizes: Sizes) -> int:
    return min(sizes.block_rows, sizes.rows - block * sizes.block_rows)


def _plane_sums(start: int, stop: int, sums: Out, x: In, grad: In | None, means: In | None, sizes: Sizes) -> None:
    """Forward, the sums are a block's mean and variance; backward, those of `add_products`."""
    channels, plane = sizes.channels, sizes.plane
    for item in range(start, stop):
        block = divide_unsigned(item, channels)
        channel, rows = item - block * channels, _rows_in(block, sizes)
        at = (block * sizes.block_rows * channels + channel) * plane
        if means is None:
            first, second = mean_and_variance(x + at, rows, channels * plane, plane)
        else:
            first, second = sum_products(x + at, moved(grad, at), means[channel], rows, channels * plane, plane)
        sums[2 * block * channels + channel] = first
        sums[(2 * block + 1) * channels + channel] = second


def _fetch_strip(pointer: Any, at: int) -> None:
    if pointer is not None:
        prefetch(pointer, at, 2)
        prefetch(pointer, at + lanes(pointer), 2)


def _sum_down(x: In, grad: Any, centre: Any, at: int, left: int, rows: int, step: int, ahead: Any) -> Any:
    totals = filled(0, x), filled(0, x)
    for row in range(rows):
        if ahead is not None:
            _fetch_strip(x, ahead + row * span(x))
            _fetch_strip(grad, ahead + row * span(x))
        totals = add_products(totals, at + row * step, left, x, grad, centre)
    return totals


def _flat_sums(start: int, stop: int, sums: Out, x: In, grad: In | None, means: In | None, sizes: Sizes) -> None:
    """Like `_plane_sums`, with a lane for each channel."""
    channels, width = sizes.channels, span(x)
    strips = divide_unsigned(channels + width - 1, width)
    for item in range(start, stop):
        block = divide_unsigned(item, strips)
        channel, rows = (item - block * strips) * width, _rows_in(block, sizes)
        at, left = block * sizes.block_rows * channels + channel, channels - channel
        # Strips are slow to come from memory, so each fetches an unbroken share of the next block.
        ahead = (block + 1) * sizes.block_rows * channels + channel * rows
        if means is None:
            centre = read(x, at, left)
            centre += _sum_down(x, None, centre, at, left, rows, channels, ahead)[0] / rows
            total, squares = _sum_down(x, None, centre, at, left, rows, channels, None)
            offset = cast(total, float64) / rows
            first, second = centre + offset, max(cast(squares, float64) / rows - offset * offset, 0.0)
        else:
            first, second = _sum_down(x, grad, read(means, channel, left), at, left, rows, channels, ahead)
        vstore_first(sums, 2 * block * channels + channel, first, left)
        vstore_first(sums, (2 * block + 1) * channels + channel, second, left)


def merge_moments(channel: int, sums: In, sizes: Sizes) -> Any:
    channels, mean, variance = sizes.channels, cast(0, float64), cast(0, float64)
    for block in rolled(sizes.blocks):
        mean += sums[2 * block * channels + channel] * _rows_in(block, sizes)
    mean /= sizes.rows
    for block in rolled(sizes.blocks):
        offset = sums[2 * block * channels + channel] - mean
        variance += (sums[(2 * block + 1) * channels + channel] + offset * offset) * _rows_in(block, sizes)
    return mean, variance / sizes.rows


def _set_forward_factors(channel: int, factors: Out, affine: Any, mean: Any, rstd: Any, sizes: Sizes) -> None:
    # The shift makes up for the rounding of the centre.
    slope, shift = slope_and_shift(channel, affine, mean - like(mean, factors), rstd)
    factors[CENTRE * sizes.channels + channel] = mean
    factors[SLOPE * sizes.channels + channel] = slope
    factors[SHIFT * sizes.channels + channel] = shift


def _training_factors(
    channel: int, factors: Out, saved: Any, running: Any, sums: In, affine: Any, sizes: Sizes, momentum: Any, eps: Any
) -> None:
    mean, variance = merge_moments(channel, sums, sizes)
    rstd = 0.0 if variance == 0 and eps == 0 else 1.0 / sqrt(variance + eps)
    saved[0][channel], saved[1][channel] = mean, rstd
    if running is not None:
        count = sizes.rows * sizes.plane
        move_towards(running[0], channel, mean, momentum)
        move_towards(running[1], channel, variance * count / (count - 1), momentum)
    _set_forward_factors(channel, factors, affine, mean, rstd, sizes)


def _evaluation_factors(
    channel: int, factors: Out, means: In, variances: In, affine: Any, sizes: Sizes, eps: Any
) -> None:
    rstd = 1.0 / sqrt(variances[channel] + eps)
    _set_forward_factors(channel, factors, affine, means[channel], rstd, sizes)


def _backward_factors(
    channel: int, factors: Out, gradients: Any, sums: Any, means: In, spreads: In, weight: Any, sizes: Sizes, eps: Any
) -> None:
    """With `eps`, the spreads are running variances; without, they are saved reciprocal standard deviations."""
    channels, total, moment = sizes.channels, cast(0, float64), cast(0, float64)
    if sums is not None:
        for block in rolled(sizes.blocks):
            total += sums[2 * block * channels + channel]
            moment += sums[(2 * block + 1) * channels + channel]
    rstd = cast(spreads[channel], float64) if eps is None else 1.0 / sqrt(spreads[channel] + eps)
    if gradients[0] is not None:
        gradients[0][channel] = moment * rstd
    if gradients[1] is not None:
        gradients[1][channel] = total
    gain, count = rstd if weight is None else rstd * weight[channel], sizes.rows * sizes.plane
    factors[CENTRE * channels + channel] = means[channel]
    factors[SLOPE * channels + channel] = -gain * rstd * rstd * moment / count
    factors[SHIFT * channels + channel] = -gain * total / count
    factors[GAIN * channels + channel] = gain


def combine(state: None, at: int, left: Any, out: Out, x: Any, grad: Any, factors: Any) -> None:
    if x is None:
        value = read(grad, at, left) * factors[GAIN]
    else:
        value = fma(read(x, at, left) - factors[CENTRE], factors[SLOPE], factors[SHIFT])
        if grad is not None:
            value = fma(read(grad, at, left), factors[GAIN], value)
    write(out, at, left, value)


def _apply_to_planes(start: int, stop: int, out: Out, x: In | None, grad: In | None, factors: In, sizes: Sizes) -> None:
    channels, plane = sizes.channels, sizes.plane
    channel = start % channels
    for item in range(start, stop):
        own = factors + channel
        chosen = own[0], own[channels], own[2 * channels], own[3 * channels]
        sweep(combine, None, out, item * plane, (item + 1) * plane, out, x, grad, chosen)
        channel = 0 if channel + 1 == channels else channel + 1


def _combine_channels(state: None, at: int, left: Any, out: Out, x: Any, grad: Any, factors: In, channels: int) -> None:
    centre, slope = read(factors, at, left), read(factors, at + channels, left)
    shift, gain = read(factors, at + 2 * channels, left), read(factors, at + 3 * channels, left)
    combine(None, at, left, out, x, grad, (centre, slope, shift, gain))


def _apply_to_rows(start: int, stop: int, out: Out, x: In | None, grad: In | None, factors: In, sizes: Sizes) -> None:
    channels = sizes.channels
    for row in range(start, stop):
        at = row * channels
        sweep(_combine_channels, None, out, 0, channels, out + at, moved(x, at), moved(grad, at), factors, channels)


def sizes_of(rows: int, channels: int, plane: int) -> Sizes:
    block_rows = _FLAT_ROWS if plane <= 1 else max(1, min(_PLANE_ROWS, _BLOCK_ELEMENTS // plane))
    return Sizes(rows, channels, plane, block_rows, -(-rows // block_rows))


def sums_launch(sizes: Sizes, dtype: dtypes.dtype) -> tuple[Any, int, float]:
    """The kernel, its items and their cost."""
    rows = min(sizes.rows, sizes.block_rows)
    if sizes.plane > 1:
        return _plane_sums, sizes.blocks * sizes.channels, 15 + rows * (1 + 0.1 * sizes.plane)
    return _flat_sums, sizes.blocks * -(-sizes.channels // span(dtype)), 15.0 + rows * 4


def result_launch(sizes: Sizes) -> tuple[Any, int, float]:
    if sizes.plane > 1:
        return _apply_to_planes, sizes.rows * sizes.channels, 2 + 0.15 * sizes.plane
    return _apply_to_rows, sizes.rows, 2 + 0.15 * sizes.channels


def _plan_sums(plan: Plan, x: Buffer, grad: Buffer | None, means: Buffer | None, sizes: Sizes) -> Buffer:
    sums = plan.empty((sizes.blocks, 2, sizes.channels), float64)
    plan.add(Job(Launch(*sums_launch(sizes, x.dtype), (sums, x, grad, means, sizes)), (x, grad, means), (sums,)))
    return sums


def _normalised(x: Any, centre: Any, slope: Any, shift: Any) -> Any:
    return fma(x - centre, slope, shift)


def _plan_result(plan: Plan, out: Buffer, x: Buffer, factors: Buffer, sizes: Sizes) -> None:
    if not plan.defers:
        plan.launch(*result_launch(sizes), out, x, None, factors, sizes)
        return
    # The same numbers, in a form that `compile` can fuse.
    shape = (sizes.channels, *[1] * (x.ndim - 2))
    rows = [factors.as_strided(shape, [1] * len(shape), row * sizes.channels) for row in (CENTRE, SLOPE, SHIFT)]
    map_elements(plan, _normalised, out, x, *rows)


def batch_norm(
    plan: Plan,
    out: tuple[Buffer, Buffer, Buffer],
    input: Buffer,
    weight: Buffer | None,
    bias: Buffer | None,
    running_mean: Any,
    running_var: Any,
    training: bool,
    momentum: Scalar,
    eps: Scalar,
) -> None:
    sizes, x = sizes_of(*batch_sizes(out[0].spec)), laid_out(plan, input, out[0].spec)
    factors = plan.empty((4, sizes.channels), dtypes.compute_type(x.dtype))
    affine = tuple([each and plan.contiguous(each) for each in (weight, bias)])
    if training:
        sums = _plan_sums(plan, x, None, None, sizes)
        running = running_statistics(plan, running_mean, running_var)
        arguments = factors, out[1:], running, sums, affine, sizes, momentum, eps
        launch = Launch(_training_factors, sizes.channels, 10 + 2 * sizes.blocks, arguments, per_item=True)
        statistics = running_mean, running_var
        plan.add(Job(launch, (sums, *affine, *statistics), (factors, *out[1:], *statistics)))
    else:
        statistics = plan.contiguous(running_mean), plan.contiguous(running_var)
        launch = Launch(
            _evaluation_factors, sizes.channels, 3, (factors, *statistics, affine, sizes, eps), per_item=True
        )
        plan.add(Job(launch, (*statistics, *affine), (factors,)))
    _plan_result(plan, out[0], x, factors, sizes)


def batch_norm_backward(
    plan: Plan,
    out: tuple[Buffer | None, ...],
    grad_out: Buffer,
    input: Buffer,
    weight: Buffer | None,
    running_mean: Any,
    running_var: Any,
    save_mean: Any,
    save_invstd: Any,
    train: bool,
    eps: Scalar,
    output_mask: tuple[bool, ...],
) -> None:
    layout = in_same_format(input.spec)
    sizes, x, grad = sizes_of(*batch_sizes(layout)), laid_out(plan, input, layout), laid_out(plan, grad_out, layout)
    means, spreads = map(plan.contiguous, (save_mean, save_invstd) if train else (running_mean, running_var))
    factors = plan.empty((4, sizes.channels), dtypes.compute_type(x.dtype))
    sums = _plan_sums(plan, x, grad, means, sizes) if train or any(out[1:]) else None
    arguments = (
        factors,
        out[1:],
        sums,
        means,
        spreads,
        weight and plan.contiguous(weight),
        sizes,
        None if train else eps,
    )
    plan.for_each(_backward_factors, sizes.channels, 8 + sizes.blocks, *arguments)
    if out[0] is not None:
        plan.launch(*result_launch(sizes), out[0], x if train else None, grad, factors, sizes)
