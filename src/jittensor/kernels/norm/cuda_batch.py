"""Batch normalisation, with a team on each channel.

Each direction is one launch. When few channels are split into parts, one before it reduces each part.
"""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, fma, like, rolled, sqrt
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.norm.cuda_moments import centre_of, merged, no_moments, own_moments, team_moments
from jittensor.kernels.norm.meta import in_same_format
from jittensor.kernels.norm.operands import batch_sizes, laid_out, move_towards, running_statistics
from jittensor.kernels.teams import (
    Grid,
    Team,
    end_of_tiles,
    first_tile,
    leads,
    line,
    member,
    origin,
    over_columns,
    over_planes,
    part,
    partials_of,
    plan_two_sums,
    read,
    team_sum,
    tile_step,
    two_sums,
    write,
)


def reduce_parts(team: Team, partials: Out, x: In) -> None:
    own = own_moments(team, x + origin(team), centre_of(team, x + origin(team)))
    count = team_sum(team, own[0])
    offset, squares = team_moments(team, own, count)
    if leads(team):
        target = partials_of(partials, team, part(team))
        target[0], target[team.lines], target[2 * team.lines] = count, offset, squares


def _merge_parts(team: Team, partials: In) -> Any:
    moments = no_moments(team)
    for index in range(member(team), team.parts, team.members):
        found = partials_of(partials, team, index)
        moments = merged(moments, (found[0], found[team.lines], found[2 * team.lines]))
    return moments


def line_moments(team: Team, x: In, partials: In | None) -> Any:
    """A centre, the mean's offset from it, and the sum of squared deviations."""
    centre = centre_of(team, x + origin(team))
    own = own_moments(team, x + origin(team), centre) if partials is None else _merge_parts(team, partials)
    offset, squares = team_moments(team, own, like(team.length, x))
    return centre, offset, squares


def _normalise(team: Team, out: Out, x: In, affine: Any, centre: Any, offset: Any, rstd: Any) -> None:
    """The mean is `centre + offset`."""
    (weight, bias), channel = affine, line(team)
    slope = rstd if weight is None else rstd * weight[channel]
    shift = like(0 if bias is None else bias[channel], x)
    for start in rolled(first_tile(team), end_of_tiles(team), tile_step(team)):
        deviation = read(x + origin(team), team, start) - centre - offset
        write(out + origin(team), team, start, fma(deviation, slope, shift))


def _train(
    team: Team,
    out: tuple[Out, ...],
    running: Any,
    x: In,
    affine: tuple[In | None, ...],
    partials: In | None,
    momentum: Any,
    eps: Any,
) -> None:
    (centre, offset, squares), count = line_moments(team, x, partials), like(team.length, x)
    rstd = like(0, x) if squares == 0 and eps == 0 else 1.0 / sqrt(squares / count + eps)
    _normalise(team, out[0], x, affine, centre, offset, rstd)
    if leads(team) & (part(team) == 0):
        out[1][line(team)], out[2][line(team)] = centre + offset, rstd
        if running is not None:
            move_towards(running[0], line(team), centre + offset, momentum)
            move_towards(running[1], line(team), squares / like(team.length - 1, x), momentum)


def _evaluate(team: Team, out: Out, x: In, affine: tuple[In | None, ...], means: In, variances: In, eps: Any) -> None:
    _normalise(team, out, x, affine, means[line(team)], like(0, x), 1.0 / sqrt(variances[line(team)] + eps))


def gradient_sums(team: Team, start: int, grad: In, x: In, means: In) -> Any:
    g = read(grad + origin(team), team, start)
    return g, g * (read(x + origin(team), team, start) - means[line(team)])


def _backward(
    team: Team,
    out: tuple[Out | None, ...],
    operands: tuple[In, ...],
    spreads: In,
    weight: In | None,
    partials: In | None,
    eps: Any,
) -> None:
    """With `eps`, the spreads are running variances; without, they are saved reciprocal standard deviations."""
    (result, weight_gradient, bias_gradient), (grad, x, means), channel = out, operands, line(team)
    total = moment = like(0, x)
    if eps is None or weight_gradient is not None or bias_gradient is not None:
        total, moment = two_sums(team, partials, gradient_sums, operands)
    rstd = spreads[channel] if eps is None else 1.0 / sqrt(spreads[channel] + eps)
    if result is not None:
        gain, share = rstd if weight is None else rstd * weight[channel], 1.0 / like(team.length, x)
        mean, slope = means[channel], -moment * share * rstd * rstd
        for start in rolled(first_tile(team), end_of_tiles(team), tile_step(team)):
            g = read(grad + origin(team), team, start)
            if eps is None:
                g = fma(read(x + origin(team), team, start) - mean, slope, g - total * share)
            write(result + origin(team), team, start, g * gain)
    if leads(team) & (part(team) == 0):
        if weight_gradient is not None:
            weight_gradient[channel] = moment * rstd
        if bias_gradient is not None:
            bias_gradient[channel] = total


def _grid(layout: Spec, x: Buffer) -> Grid:
    rows, channels, plane = batch_sizes(layout)
    return (over_planes(rows, channels, plane, x) if plane > 1 else over_columns(1, rows, channels, x.dtype)).split()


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
    grid, x = _grid(out[0].spec, input), laid_out(plan, input, out[0].spec)
    affine = tuple([each and plan.contiguous(each) for each in (weight, bias)])
    if not training:
        statistics = plan.contiguous(running_mean), plan.contiguous(running_var)
        grid.launch(plan, _evaluate, out[0], x, affine, *statistics, eps.to(x.dtype))
        return
    partials = grid.reduce_parts(plan, reduce_parts, x)
    running = running_statistics(plan, running_mean, running_var)
    grid.launch(plan, _train, tuple(out), running, x, affine, partials, momentum.to(x.dtype), eps.to(x.dtype))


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
    means, spreads = map(plan.contiguous, (save_mean, save_invstd) if train else (running_mean, running_var))
    grid, operands = _grid(layout, input), (laid_out(plan, grad_out, layout), laid_out(plan, input, layout), means)
    partials = plan_two_sums(plan, grid, gradient_sums, operands) if train or any(out[1:]) else None
    arguments = operands, spreads, weight and plan.contiguous(weight), partials, None if train else eps.to(input.dtype)
    grid.launch(plan, _backward, tuple(out), *arguments, in_parts=out[0] is not None)
