"""Group normalisation. One thread takes a contiguous group through every step, while it is in the cache.

Channels-last memory, and a few large groups, take the three launches of cpu_batch.py, on each sample in turn.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from jittensor.codegen.vocabulary import In, Out, cast, divide_unsigned, each, is_tuple, like, rolled, sqrt
from jittensor.core.dtypes import float64
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.norm.cpu_batch import Sizes, combine, merge_moments, result_launch, sizes_of, sums_launch
from jittensor.kernels.norm.groups import (
    Groups,
    backward_slope_and_shift,
    empty_factors,
    locate,
    plan_backward_factors,
    plan_channel_means,
    plan_group_norm,
    plan_group_norm_backward,
    plan_parameter_gradients,
    set_forward_factors,
    slope_and_shift,
)
from jittensor.kernels.norm.moments import mean_and_variance, sum_products
from jittensor.kernels.sweeps import sweep

# With fewer groups than this, planes of at least this size are shared out among the threads instead.
_ENOUGH_GROUPS, _LARGE_PLANE = 16, 1024


def _forward(
    start: int, stop: int, out: Out, means: Out, rstds: Out, x: In, affine: Any, groups: Groups, eps: Any
) -> None:
    plane, count = groups.plane, groups.size * groups.plane
    for item in range(start, stop):
        mean, variance = mean_and_variance(x + item * count, 1, 0, count)
        centre, rstd, first = like(mean, x), like(1.0 / sqrt(variance + eps), x), locate(item, groups)[1]
        means[item], rstds[item], excess = mean, rstd, like(mean - centre, x)
        for index in rolled(groups.size):
            slope, shift = slope_and_shift(first + index, affine, excess, rstd)
            at = item * count + index * plane
            sweep(combine, None, x, at, at + plane, out, x, None, (centre, slope, shift))


def _backward(
    start: int,
    stop: int,
    out: Out | None,
    sums: Out,
    grad: In,
    x: In,
    means: In,
    rstds: In,
    weight: In | None,
    groups: Groups,
) -> None:
    plane, channels = groups.plane, groups.channels
    for item in range(start, stop):
        (sample, first), mean, rstd = locate(item, groups), means[item], rstds[item]
        for channel in rolled(first, first + groups.size):
            at, own = (sample * channels + channel) * plane, sums + (2 * sample * channels + channel)
            own[0], own[channels] = sum_products(x + at, grad + at, mean, 1, 0, plane)
        if out is not None:
            slope, shift = backward_slope_and_shift(item, sums, weight, rstd, groups)
            for channel in rolled(first, first + groups.size):
                at, gain = (sample * channels + channel) * plane, rstd if weight is None else rstd * weight[channel]
                sweep(combine, None, x, at, at + plane, out, x, grad, (mean, like(slope, x), like(shift, x), gain))


def _of_sample(operand: Any, sample: int) -> Any:
    return operand[0] + sample * operand[1] if is_tuple(operand) else operand


def _for_samples(start: int, stop: int, kernel: Any, items: int, sizes: Sizes, *operands: Any) -> None:
    """Run a kernel of cpu_batch.py, which has `items` for each sample. An operand is (pointer, step) or None."""
    for sample in rolled(divide_unsigned(start, items), divide_unsigned(stop + items - 1, items)):
        first = sample * items
        kernel(max(start - first, 0), min(stop - first, items), *each(_of_sample, operands, sample), sizes)


def _forward_factors(
    item: int, factors: Out, means: Out, rstds: Out, sums: In, affine: Any, groups: Groups, sizes: Sizes, eps: Any
) -> None:
    sample, first = locate(item, groups)
    mean, squares = cast(0, float64), cast(0, float64)
    for index in rolled(groups.size):
        own_mean, variance = merge_moments(first + index, sums + 2 * sample * sizes.blocks * sizes.channels, sizes)
        gap = own_mean - mean
        mean += gap / (index + 1)
        squares += variance + gap * (own_mean - mean)
    centre, rstd = like(mean, factors), 1.0 / sqrt(squares / groups.size + eps)
    means[item], rstds[item] = mean, rstd
    set_forward_factors(item, factors, affine, groups, centre, mean - centre, rstd)


def _launch_samples(plan: Plan, launch: Any, groups: Groups, sizes: Sizes, *operands: Buffer | None) -> None:
    kernel, items, cost = launch
    stepped = [x and (x, x.numel // groups.samples) for x in operands]
    plan.launch(_for_samples, groups.samples * items, cost, kernel, items, sizes, *stepped)


def _split(x: Buffer, groups: Groups) -> Sizes | None:
    """The sizes of one sample as a batch, unless threads take whole groups."""
    if not x.is_contiguous:
        return sizes_of(groups.plane, groups.channels, 1)
    is_split = groups.samples * groups.number < _ENOUGH_GROUPS and groups.plane >= _LARGE_PLANE
    return sizes_of(1, groups.channels, groups.plane) if is_split else None


def _empty_sums(plan: Plan, groups: Groups) -> Buffer:
    return plan.empty((groups.samples, groups.blocks, 2, groups.channels), float64)


def _plan_forward(plan: Plan, out: Any, x: Buffer, affine: Any, groups: Groups, eps: Scalar) -> None:
    result, means, rstds = out
    if (sizes := _split(x, groups)) is None:
        plan.launch(_forward, means.numel, 25 + groups.size * (2 + 0.15 * groups.plane), *out, x, affine, groups, eps)
        return
    groups = groups._replace(blocks=sizes.blocks)
    sums, factors = _empty_sums(plan, groups), empty_factors(plan, x, groups)
    _launch_samples(plan, sums_launch(sizes, x.dtype), groups, sizes, sums, x, None, None)
    cost = 20 + groups.size * (10.0 + 2 * sizes.blocks)
    plan.for_each(_forward_factors, means.numel, cost, factors, means, rstds, sums, affine, groups, sizes, eps)
    _launch_samples(plan, result_launch(sizes), groups, sizes, result, x, None, factors)


def _plan_backward(plan: Plan, out: Any, grad: Buffer, x: Buffer, saved: Any, groups: Groups) -> None:
    if (sizes := _split(x, groups)) is None:
        sums, cost = _empty_sums(plan, groups), 15 + groups.size * (10 + 0.25 * groups.plane)
        plan.launch(_backward, saved[0].numel, cost, out[0], sums, grad, x, *saved, groups)
    else:
        groups = groups._replace(blocks=sizes.blocks)
        sums, means = _empty_sums(plan, groups), plan_channel_means(plan, saved[0], groups)
        _launch_samples(plan, sums_launch(sizes, x.dtype), groups, sizes, sums, x, grad, means)
        if out[0] is not None:
            factors = plan_backward_factors(plan, x, sums, saved, groups)
            _launch_samples(plan, result_launch(sizes), groups, sizes, out[0], x, grad, factors)
    plan_parameter_gradients(plan, out[1:], sums, saved[1], groups)


group_norm = partial(plan_group_norm, _plan_forward)
group_norm_backward = partial(plan_group_norm_backward, _plan_backward)
