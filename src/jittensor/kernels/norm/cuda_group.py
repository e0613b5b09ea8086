"""Group normalisation: teams reduce each sample's channels, a thread merges a group, and a map writes the result."""

from __future__ import annotations

from functools import partial
from typing import Any

from jittensor.codegen.vocabulary import In, Out, divide_unsigned, fma, like, rolled, sqrt
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.norm.cuda_batch import gradient_sums, line_moments, reduce_parts
from jittensor.kernels.norm.cuda_moments import merged
from jittensor.kernels.norm.groups import (
    Groups,
    empty_factors,
    plan_backward_factors,
    plan_channel_means,
    plan_group_norm,
    plan_group_norm_backward,
    plan_parameter_gradients,
    set_forward_factors,
)
from jittensor.kernels.pointwise.engine import map_elements
from jittensor.kernels.teams import Grid, Team, leads, line, over_columns, over_rows, plan_two_sums, two_sums


def _channel_moments(team: Team, moments: Out, x: In, partials: In | None) -> None:
    centre, offset, squares = line_moments(team, x, partials)
    if leads(team):
        own = moments + 3 * line(team)
        own[0], own[1], own[2] = centre, offset, squares


def _forward_factors(
    item: int, factors: Out, means: Out, rstds: Out, moments: In, affine: Any, groups: Groups, eps: Any
) -> None:
    first, zero = moments + 3 * item * groups.size, like(0, moments)
    so_far, count = (zero, zero, zero), like(groups.plane, moments)
    for at in rolled(0, 3 * groups.size, 3):
        so_far = merged(so_far, (count, first[at] - first[0] + first[at + 1], first[at + 2]))
    mean, rstd = first[0] + so_far[1], 1.0 / sqrt(so_far[2] / so_far[0] + eps)
    means[item], rstds[item] = mean, rstd
    set_forward_factors(item, factors, affine, groups, mean, first[0] - mean + so_far[1], rstd)


def _channel_sums(team: Team, sums: Out, operands: tuple[In, ...], partials: In | None, channels: int) -> None:
    total, moment = two_sums(team, partials, gradient_sums, operands)
    if leads(team):
        own = sums + (divide_unsigned(line(team), channels) * channels + line(team))
        own[0], own[channels] = total, moment


def _normalised(x: Any, centre: Any, slope: Any, shift: Any) -> Any:
    return fma(x - centre, slope, shift)


def _input_gradient(grad: Any, x: Any, centre: Any, slope: Any, shift: Any, gain: Any) -> Any:
    return fma(grad, gain, _normalised(x, centre, slope, shift))


def _grid(x: Buffer, groups: Groups) -> Grid:
    if x.is_contiguous:
        return over_rows(groups.samples * groups.channels, groups.plane, x).split()
    return over_columns(groups.samples, groups.plane, groups.channels, x.dtype).split()


def _plan_map(plan: Plan, function: Any, dense: list[Buffer], factors: Buffer, count: int, groups: Groups) -> None:
    """`dense` are the result and the operands that lie as it does. They are followed by `count` factors."""
    (samples, channels, plane), is_contiguous = groups[:3], dense[0].is_contiguous
    shape, strides = (samples, channels, plane), (channels * plane, *((plane, 1) if is_contiguous else (1, channels)))
    chosen = [factors.as_strided(shape, (4 * channels, 1, 0), index * channels) for index in range(count)]
    map_elements(plan, function, *[each.as_strided(shape, strides) for each in dense], *chosen)


def _plan_forward(plan: Plan, out: Any, x: Buffer, affine: Any, groups: Groups, eps: Scalar) -> None:
    result, means, rstds = out
    grid, factors = _grid(x, groups), empty_factors(plan, x, groups)
    moments = plan.empty((groups.samples, groups.channels, 3), factors.dtype)
    grid.launch(plan, _channel_moments, moments, x, grid.reduce_parts(plan, reduce_parts, x), in_parts=False)
    arguments = factors, means, rstds, moments, affine, groups, eps.to(x.dtype)
    plan.for_each(_forward_factors, means.numel, groups.size, *arguments)
    _plan_map(plan, _normalised, [result, x], factors, 3, groups)


def _plan_backward(plan: Plan, out: Any, grad: Buffer, x: Buffer, saved: Any, groups: Groups) -> None:
    grid, operands = _grid(x, groups), (grad, x, plan_channel_means(plan, saved[0], groups))
    sums = plan.empty((groups.samples, 2, groups.channels), dtypes.compute_type(x.dtype))
    partials = plan_two_sums(plan, grid, gradient_sums, operands)
    grid.launch(plan, _channel_sums, sums, operands, partials, groups.channels, in_parts=False)
    if out[0] is not None:
        factors = plan_backward_factors(plan, x, sums, saved, groups)
        _plan_map(plan, _input_gradient, [out[0], grad, x], factors, 4, groups)
    plan_parameter_gradients(plan, out[1:], sums, saved[1], groups)


group_norm = partial(plan_group_norm, _plan_forward)
group_norm_backward = partial(plan_group_norm_backward, _plan_backward)
