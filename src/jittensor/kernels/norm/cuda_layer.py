"""Layer and RMS normalisation, with a team on each row. The parameters' gradients are sums down the columns."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.cuda.vocabulary import block_size, thread_index
from jittensor.codegen.vocabulary import In, Out, Vec, fma, gather, iota, like, rolled, scatter, sqrt
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.norm.cuda_moments import centre_of, own_moments, team_moments
from jittensor.kernels.norm.layers import planners
from jittensor.kernels.norm.operands import beside
from jittensor.kernels.teams import (
    FULL_DEVICE,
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
# An input too large for the cache is read once for all its gradients, by as many threads as a large device runs at
# a time. That pays if each team has enough rows to outweigh writing its sums.
_FEWEST_FUSED_ROWS, _FUSED_BYTES = 8, 32 << 10


def _streamed_statistics(team: Team, x: In, centre: Any, is_centred: bool) -> Any:
    """The mean less `centre`, and the sum of squared deviations."""
    if is_centred:
        return team_moments(team, own_moments(team, x, centre), like(team.length, x))
    squares = like(0, x)
    for start in rolled(0, team.length, tile_step(team)):
        values = read(x, team, start)
        squares += tile_sum(team, start, values * values)
    return like(0, x), team_sum(team, squares)


def _forward(
    team: Team, out: Out, means: Out | None, rstds: Out, x: In, weight: In | None, bias: In | None, eps: Any
) -> None:
    source, count = x + origin(team), like(team.length, x)
    centre = like(0 if means is None else centre_of(team, source), x)
    if team.streams:
        offset, squares = _streamed_statistics(team, source, centre, means is not None)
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


def _row_operands(team: Team, row: int, operands: Any, weight: Any) -> Any:
    (grad, x, means, rstds), at = operands, row * team.length
    return grad + at, x + at, weight, like(0, x) if means is None else means[row], rstds[row]


def _row_terms(team: Team, start: int, grad: In, x: In, weight: Any, mean: Any, rstd: Any) -> Any:
    """The gradient, the same times the weight, and the normalised input."""
    g, values = read(grad, team, start), read(x, team, start)
    return g, g if weight is None else g * read(weight, team, start), (values - mean) * rstd


def _row_sums(team: Team, start: int, *row: Any) -> Any:
    _, g, normal = _row_terms(team, start, *row)
    return g, g * normal


def _projected(team: Team, g: Vec, normal: Vec, sums: Any, is_centred: bool) -> Vec:
    """The input's gradient, but for the factor `rstd`. Without the row's `sums`, this tile is the whole row."""
    share = 1.0 / like(team.length, team.shared)
    moment = team_sum(team, tile_sum(team, 0, g * normal)) if sums is None else sums[1]
    if is_centred:
        g -= (team_sum(team, tile_sum(team, 0, g)) if sums is None else sums[0]) * share
    return fma(normal, -moment * share, g)


def _input_gradient(team: Team, out: Out, operands: tuple[In, ...], weight: In | None) -> None:
    row = _row_operands(team, line(team), operands, weight)
    sums = two_sums(team, None, _row_sums, row) if team.streams else None
    for start in rolled(0, end_of_tiles(team), tile_step(team)):
        _, g, normal = _row_terms(team, start, *row)
        write(out + origin(team), team, start, _projected(team, g, normal, sums, operands[2] is not None) * row[4])


def _all_gradients(
    team: Team,
    out: Out,
    shares: tuple[Out | None, ...],
    operands: tuple[In, ...],
    weight: In | None,
    rows: int,
    sums: Any,
) -> None:
    """A team takes every `team.lines`-th row. Its sums for the parameters wait in shared memory, to save registers."""
    moments = iota(team.lanes) * block_size() + thread_index()
    totals = moments + team.lanes * block_size()
    scatter(sums, moments, 0.0)
    scatter(sums, totals, 0.0)
    for first in rolled(0, rows, team.lines):
        index = first + line(team)
        row = _row_operands(team, min(index, rows - 1), operands, weight)
        plain, g, normal = _row_terms(team, 0, *row)
        result = _projected(team, g, normal, None, operands[2] is not None) * row[4]
        if index < rows:
            write(out + index * team.length, team, 0, result)
            if shares[0] is not None:
                scatter(sums, moments, fma(plain, normal, gather(sums, moments)))
            if shares[1] is not None:
                scatter(sums, totals, gather(sums, totals) + plain)
    if shares[0] is not None:
        write(shares[0] + origin(team), team, 0, gather(sums, moments))
    if shares[1] is not None:
        write(shares[1] + origin(team), team, 0, gather(sums, totals))


def _share_sums(team: Team, start: int, moments: Any, totals: Any) -> Any:
    first = 0.0 if moments is None else read(moments + line(team), team, start)
    return first, 0.0 if totals is None else read(totals + line(team), team, start)


def _column_sums(team: Team, start: int, grad: In, x: In, means: Any, rstds: In) -> Any:
    g, values = read(grad + line(team), team, start), read(x + line(team), team, start)
    if means is not None:
        values -= read(means, team, start, True)
    return g * (values * read(rstds, team, start, True)), g


def _parameter_gradients(
    team: Team, weight: Out | None, bias: Out | None, partials: In | None, terms: Any, operands: tuple[In, ...]
) -> None:
    moment, total = two_sums(team, partials, terms, operands)
    if leads(team):
        if weight is not None:
            weight[line(team)] = moment
        if bias is not None:
            bias[line(team)] = total


def _plan_forward(plan: Plan, out: Any, operands: Any, count: int, eps: Scalar) -> None:
    _, _, rstds = out
    over_rows(rstds.numel, count, *operands).launch(plan, _forward, *out, *operands, eps.to(operands[0].dtype))


def _plan_backward(
    plan: Plan, out: Any, grad: Buffer, input: Buffer, count: int, means: Any, rstds: Buffer, weight: Any
) -> None:
    (result, *gradients), rows = out, rstds.numel
    operands: Any = (
        plan.contiguous(grad),
        plan.contiguous(input),
        beside(plan, means, input),
        beside(plan, rstds, input),
    )
    terms: Any = _column_sums
    weight, compute = beside(plan, weight, input), dtypes.compute_type(input.dtype)
    grid = over_rows(rows, count, input, weight)
    teams, sums = FULL_DEVICE // grid.team.members.value, Scratch(compute, 2 * grid.threads * grid.team.lanes.value)
    fits = sums.count * compute.itemsize <= _FUSED_BYTES and grid.team.width.value > 1 and not grid.team.streams
    if result is not None and any(gradients) and fits and rows >= _FEWEST_FUSED_ROWS * teams:
        shares = tuple([each and plan.empty((teams, count), compute) for each in gradients])
        grid = over_rows(teams, count, input, *shares)
        grid.launch(plan, _all_gradients, result, shares, operands, weight, rows, sums)
        rows, terms, operands = teams, _share_sums, shares
    elif result is not None:
        grid.launch(plan, _input_gradient, result, operands, weight)
    if any(gradients):
        grid = over_columns(1, rows, count, compute, _COLUMN_LANES).split()
        partials = plan_two_sums(plan, grid, terms, operands)
        grid.launch(plan, _parameter_gradients, *gradients, partials, terms, operands, in_parts=False)


globals().update(planners(_plan_forward, _plan_backward))
