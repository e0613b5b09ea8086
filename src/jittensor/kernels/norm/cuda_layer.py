"""Layer and RMS normalisation, with a team on each row. The parameters' gradients are sums down the columns."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import In, Out, fma, like, rolled, sqrt
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.norm.cuda_moments import own_moments, team_moments
from jittensor.kernels.norm.meta import default_eps
from jittensor.kernels.norm.operands import beside, fill_empty_statistics
from jittensor.kernels.teams import (
    Team,
    end_of_tiles,
    leads,
    line,
    origin,
    over_columns,
    over_rows,
    plan_two_sums,
    read,
    team_sum,
    tile_step,
    tile_sum,
    two_sums,
    write,
)

# A term of the parameters' gradients takes four loads, so fewer lanes fit in the registers.
_COLUMN_LANES = 8


def _streamed_statistics(team: Team, x: In, is_centred: bool) -> Any:
    """The mean less `x[0]`, and the sum of squared deviations."""
    if is_centred:
        return team_moments(team, own_moments(team, x), like(team.length, x))
    squares = like(0, x)
    for start in rolled(0, team.length, tile_step(team)):
        values = read(x, team, start)
        squares += tile_sum(team, start, values * values)
    return like(0, x), team_sum(team, squares)


def _forward(
    team: Team, out: Out, means: Out | None, rstds: Out, x: In, weight: In | None, bias: In | None, eps: Any
) -> None:
    source, count = x + origin(team), like(team.length, x)
    centre = like(0 if means is None else source[0], x)
    if team.streams:
        offset, squares = _streamed_statistics(team, source, means is not None)
    else:
        kept = read(source, team, 0) - centre
        offset = like(0 if means is None else team_sum(team, tile_sum(team, 0, kept)) / count, x)
        squares = team_sum(team, tile_sum(team, 0, (kept - offset) * (kept - offset)))
    rstd = 1.0 / sqrt(squares / count + eps)
    for start in rolled(0, end_of_tiles(team), tile_step(team)):
        value = ((read(source, team, start) - centre if team.streams else kept) - offset) * rstd
        if weight is not None:
            value *= read(weight, team, start)
        if bias is not None:
            value += read(bias, team, start)
        write(out + origin(team), team, start, value)
    if leads(team):
        rstds[line(team)] = rstd
        if means is not None:
            means[line(team)] = centre + offset


def _row_terms(team: Team, start: int, grad: In, x: In, weight: Any, mean: Any, rstd: Any) -> Any:
    g, values = read(grad, team, start), read(x, team, start)
    return g if weight is None else g * read(weight, team, start), (values - mean) * rstd


def _row_sums(team: Team, start: int, *operands: Any) -> Any:
    g, normal = _row_terms(team, start, *operands)
    return g, g * normal


def _input_gradient(team: Team, out: Out, grad: In, x: In, means: In | None, rstds: In, weight: In | None) -> None:
    mean, rstd = like(0 if means is None else means[line(team)], x), like(rstds[line(team)], x)
    operands, share = (grad + origin(team), x + origin(team), weight, mean, rstd), 1.0 / like(team.length, x)
    total, moment = two_sums(team, None, _row_sums, operands) if team.streams else (like(0, x), like(0, x))
    for start in rolled(0, end_of_tiles(team), tile_step(team)):
        g, normal = _row_terms(team, start, *operands)
        if not team.streams:
            moment = team_sum(team, tile_sum(team, start, g * normal))
            if means is not None:
                total = team_sum(team, tile_sum(team, start, g))
        centred = g if means is None else g - total * share
        write(out + origin(team), team, start, fma(normal, -moment * share, centred) * rstd)


def _column_sums(team: Team, start: int, grad: In, x: In, means: Any, rstds: In) -> Any:
    g, values = read(grad + line(team), team, start), read(x + line(team), team, start)
    if means is not None:
        values -= read(means, team, start, True)
    return g * (values * read(rstds, team, start, True)), g


def _parameter_gradients(team: Team, weight: Out | None, bias: Out | None, partials: In | None, operands: Any) -> None:
    moment, total = two_sums(team, partials, _column_sums, operands)
    if leads(team):
        if weight is not None:
            weight[line(team)] = moment
        if bias is not None:
            bias[line(team)] = total


def _plan_forward(plan: Plan, out: Any, input: Buffer, shape: Shape, weight: Any, bias: Any, eps: Scalar) -> None:
    _, means, rstds = out
    if not (count := math.prod(shape)):
        fill_empty_statistics(plan, means, rstds)
        return
    operands = plan.contiguous(input), beside(plan, weight, input), beside(plan, bias, input)
    over_rows(rstds.numel, count, *operands).launch(plan, _forward, *out, *operands, eps.to(input.dtype))


def _plan_backward(
    plan: Plan, out: Any, grad: Buffer, input: Buffer, shape: Shape, means: Any, rstds: Buffer, weight: Any
) -> None:
    (result, *gradients), rows, count = out, rstds.numel, math.prod(shape)
    operands = plan.contiguous(grad), plan.contiguous(input), beside(plan, means, input), beside(plan, rstds, input)
    if result is not None:
        weight = beside(plan, weight, input)
        over_rows(rows, count, input, weight).launch(plan, _input_gradient, result, *operands, weight)
    if any(gradients):
        grid = over_columns(1, rows, count, input.dtype, _COLUMN_LANES).split()
        partials = plan_two_sums(plan, grid, _column_sums, operands)
        grid.launch(plan, _parameter_gradients, *gradients, partials, operands, in_parts=False)


def layer_norm(plan: Plan, out: Any, input: Buffer, shape: Shape, weight: Any, bias: Any, eps: Scalar) -> None:
    _plan_forward(plan, out, input, shape, weight, bias, eps)


def rms_norm(plan: Plan, out: Any, input: Buffer, shape: Shape, weight: Any, eps: Scalar | None) -> None:
    eps = plan.constant(default_eps(input.dtype)) if eps is None else eps
    _plan_forward(plan, (out[0], None, out[1]), input, shape, weight, None, eps)


def layer_norm_backward(
    plan: Plan, out: Any, grad: Buffer, input: Buffer, shape: Shape, mean: Buffer, rstd: Buffer, weight: Any, *_: Any
) -> None:
    _plan_backward(plan, out, grad, input, shape, mean, rstd, weight)


def rms_norm_backward(
    plan: Plan, out: Any, grad: Buffer, input: Buffer, shape: Shape, rstd: Buffer, weight: Any, output_mask: Any
) -> None:
    _plan_backward(plan, (*out, None), grad, input, shape, None, rstd, weight)
