"""What group normalisation does on every device. Each sample is a batch norm's problem, with statistics by group.

A device first makes `sums`, of (samples, blocks, 2, channels). Backward, they are those of g and of g (x - mean).
Then each group writes its channels' `factors`, of (samples, 4, channels), and the result is as in cpu_batch.py.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, Out, divide_unsigned, like, rolled
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.norm.meta import in_same_format
from jittensor.kernels.norm.operands import beside, fill_empty_statistics, fill_zeros, laid_out

CENTRE, SLOPE, SHIFT, GAIN = range(4)


class Groups(NamedTuple):
    samples: int
    channels: int
    plane: int
    # The groups of a sample, and the channels of a group.
    number: int
    size: int
    blocks: int


def _groups_of(samples: int, channels: int, plane: int, number: int) -> Groups:
    return Groups(samples, channels, plane, number, channels // number, blocks=1)


def locate(item: int, groups: Groups) -> tuple[int, int]:
    """The sample of a group, and its first channel."""
    sample = divide_unsigned(item, groups.number)
    return sample, (item - sample * groups.number) * groups.size


def slope_and_shift(channel: int, affine: Any, excess: Any, rstd: Any) -> Any:
    """For `(x - centre) * slope + shift`, where the mean is `centre + excess`."""
    weight, bias = affine
    slope = rstd if weight is None else rstd * weight[channel]
    shift = -excess * slope if abs(excess) < math.inf else like(0, slope)
    return slope, shift if bias is None else shift + bias[channel]


def set_forward_factors(
    item: int, factors: Out, affine: Any, groups: Groups, centre: Any, excess: Any, rstd: Any
) -> None:
    (sample, first), channels = locate(item, groups), groups.channels
    for channel in rolled(first, first + groups.size):
        own = factors + (4 * sample * channels + channel)
        slope, shift = slope_and_shift(channel, affine, excess, rstd)
        own[CENTRE * channels], own[SLOPE * channels], own[SHIFT * channels] = centre, slope, shift


def _channel_sums(sums: In, sample: int, channel: int, groups: Groups) -> Any:
    total = moment = like(0, sums)
    for block in rolled(sample * groups.blocks, (sample + 1) * groups.blocks):
        total += sums[2 * block * groups.channels + channel]
        moment += sums[(2 * block + 1) * groups.channels + channel]
    return total, moment


def backward_slope_and_shift(item: int, sums: In, weight: Any, rstd: Any, groups: Groups) -> Any:
    """For `(x - mean) * slope + shift + g * weight * rstd`."""
    sample, first = locate(item, groups)
    total = moment = like(0, sums)
    for channel in rolled(first, first + groups.size):
        own, gain = _channel_sums(sums, sample, channel, groups), 1.0 if weight is None else weight[channel]
        total, moment = total + own[0] * gain, moment + own[1] * gain
    share = rstd / like(groups.size * groups.plane, sums)
    return -moment * share * rstd * rstd, -total * share


def _backward_factors(
    item: int, factors: Out, sums: In, means: In, rstds: In, weight: In | None, groups: Groups
) -> None:
    (sample, first), channels, rstd = locate(item, groups), groups.channels, rstds[item]
    slope, shift = backward_slope_and_shift(item, sums, weight, rstd, groups)
    for channel in rolled(first, first + groups.size):
        own = factors + (4 * sample * channels + channel)
        own[CENTRE * channels], own[SLOPE * channels], own[SHIFT * channels] = means[item], slope, shift
        own[GAIN * channels] = rstd if weight is None else rstd * weight[channel]


def _add_compensated(state: Any, term: Any) -> Any:
    """Kahan's step, on a sum and its error."""
    total = state[0] + (term - state[1])
    return total, (total - state[0]) - (term - state[1]) if abs(total) < math.inf else state[1]


def _parameter_gradients(
    channel: int, weight: Out | None, bias: Out | None, sums: In, rstds: In, groups: Groups
) -> None:
    of_weight = of_bias = like(0, sums), like(0, sums)
    group = divide_unsigned(channel, groups.size)
    for sample in rolled(groups.samples):
        total, moment = _channel_sums(sums, sample, channel, groups)
        of_weight = _add_compensated(of_weight, moment * rstds[sample * groups.number + group])
        of_bias = _add_compensated(of_bias, total)
    if weight is not None:
        weight[channel] = of_weight[0]
    if bias is not None:
        bias[channel] = of_bias[0]


def empty_factors(plan: Plan, x: Buffer, groups: Groups) -> Buffer:
    return plan.empty((groups.samples, 4, groups.channels), dtypes.compute_type(x.dtype))


def plan_backward_factors(plan: Plan, x: Buffer, sums: Buffer, saved: tuple[Any, ...], groups: Groups) -> Buffer:
    """`saved` are the means, their reciprocal standard deviations and the weight."""
    factors, cost = empty_factors(plan, x, groups), 10 + groups.size * (2.0 + groups.blocks)
    plan.for_each(_backward_factors, groups.samples * groups.number, cost, factors, sums, *saved, groups)
    return factors


def plan_parameter_gradients(plan: Plan, out: Any, sums: Buffer, rstds: Buffer, groups: Groups) -> None:
    if any(out):
        cost = 5 + groups.samples * (3.0 + groups.blocks)
        plan.for_each(_parameter_gradients, groups.channels, cost, *out, sums, rstds, groups)


def plan_channel_means(plan: Plan, means: Buffer, groups: Groups) -> Buffer:
    """The mean of each channel's group, as (samples, channels)."""
    shape = groups.samples, groups.number, groups.size
    return plan.contiguous(means.as_strided(shape, (groups.number, 1, 0)))


def plan_group_norm(on_device: Any, plan: Plan, out: Any, input: Buffer, weight: Any, bias: Any, *options: Any) -> None:
    """The device's planner gets dense operands that are not empty."""
    if not input.numel:
        fill_empty_statistics(plan, *out[1:])
        return
    x, affine = laid_out(plan, input, out[0].spec), (beside(plan, weight, input), beside(plan, bias, input))
    on_device(plan, out, x, affine, _groups_of(*options[:4]), options[4])


def plan_group_norm_backward(on_device: Any, plan: Plan, out: Any, grad: Buffer, input: Buffer, *others: Any) -> None:
    if not input.numel:
        fill_zeros(plan, out)
        return
    layout, saved = in_same_format(input.spec), tuple([beside(plan, each, input) for each in others[:3]])
    on_device(plan, out, laid_out(plan, grad, layout), laid_out(plan, input, layout), saved, _groups_of(*others[3:7]))
