"""A line of one tile is read once. A longer one is read twice, since its sum is rescaled whenever its maximum rises."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import In, Out, fast_max, fma, like, rolled, vsum, where
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.softmax.exponentials import largest
from jittensor.kernels.softmax.meta import sizes_around
from jittensor.kernels.teams import (
    Grid,
    Team,
    across,
    end_of_tiles,
    first_tile,
    leads,
    member,
    origin,
    over_columns,
    over_rows,
    part,
    partials_of,
    plan_two_sums,
    present,
    read,
    team_sum,
    tile_step,
    tile_sum,
    two_sums,
    write,
)


def _finite(peak: Any) -> Any:
    """What to subtract. Elements that are all -inf so far must not make a NaN, since others may follow."""
    return where(peak == -math.inf, 0.0, peak)


def _streamed_exponentials(team: Team, x: In, partials: In | None) -> Any:
    peak, total = like(-math.inf, x), like(0, x)
    if partials is None:
        for start in rolled(first_tile(team), team.length, tile_step(team)):
            tile = where(present(team, start), read(x, team, start), -math.inf)
            higher = fast_max(peak, largest(tile))
            peak, total = higher, fma(total, math.exp(peak - _finite(higher)), vsum(math.exp(tile - _finite(higher))))
    else:
        for index in range(member(team), team.parts, team.members):
            found = partials_of(partials, team, index)
            higher = fast_max(peak, found[0])
            added = found[team.lines] * math.exp(found[0] - _finite(higher))
            peak, total = higher, fma(total, math.exp(peak - _finite(higher)), added)
    highest = across(team, peak, fast_max)
    return highest, team_sum(team, total * math.exp(peak - _finite(highest)))


def exponentials(team: Team, x: In, partials: In | None) -> Any:
    """A line's maximum and its sum of `exp(x - maximum)`; then, unless the team streams, the elements and the terms."""
    if team.streams:
        peak, total = _streamed_exponentials(team, x, partials)
        return peak, total, None, None
    values = read(x, team, 0)
    peak = across(team, largest(values), fast_max)
    powers = math.exp(values - peak)
    return peak, team_sum(team, tile_sum(team, 0, powers)), values, powers


def _reduce_parts(team: Team, partials: Out, x: In) -> None:
    peak, total = _streamed_exponentials(team, x + origin(team), None)
    if leads(team):
        own = partials_of(partials, team, part(team))
        own[0], own[team.lines] = peak, total


def plan_exponentials(plan: Plan, grid: Grid, x: Buffer) -> Buffer | None:
    """The `partials` for `exponentials`."""
    return grid.reduce_parts(plan, _reduce_parts, x)


def _forward(team: Team, out: Out, x: In, partials: In | None, is_log: bool) -> None:
    target, source = out + origin(team), x + origin(team)
    peak, total, kept, powers = exponentials(team, source, partials)
    factor = math.log(total) if is_log else 1.0 / total
    for start in rolled(first_tile(team), end_of_tiles(team), tile_step(team)):
        shifted = (read(source, team, start) if team.streams else kept) - peak
        if is_log:
            write(target, team, start, shifted - factor)
        else:
            write(target, team, start, (math.exp(shifted) if team.streams else powers) * factor)


def _terms(team: Team, start: int, grad: In, output: In, is_log: bool) -> Any:
    g = read(grad + origin(team), team, start)
    return g if is_log else g * read(output + origin(team), team, start), 0.0


def _backward(team: Team, out: Out, operands: tuple[In, In, bool], partials: In | None) -> None:
    (grad, output, is_log), at = operands, origin(team)
    total = two_sums(team, partials, _terms, operands)[0] if team.streams else like(0, grad)
    for start in rolled(first_tile(team), end_of_tiles(team), tile_step(team)):
        g, y = read(grad + at, team, start), read(output + at, team, start)
        if not team.streams:
            total = team_sum(team, tile_sum(team, start, g if is_log else g * y))
        write(out + at, team, start, fma(math.exp(y), -total, g) if is_log else y * (g - total))


def _grid(out: Buffer, x: Buffer, dim: int) -> Grid:
    outer, count, inner = sizes_around(x.shape, dim)
    return (over_columns(outer, count, inner, x.dtype) if inner > 1 else over_rows(outer, count, x, out)).split()


def _plan_forward(plan: Plan, out: Buffer, self: Buffer, dim: int, is_log: bool) -> None:
    grid, x = _grid(out, self, dim), plan.contiguous(self)
    grid.launch(plan, _forward, out, x, plan_exponentials(plan, grid, x), is_log)


def _plan_backward(plan: Plan, out: Buffer, grad: Buffer, output: Buffer, dim: int, is_log: bool) -> None:
    grid, operands = _grid(out, output, dim), (plan.contiguous(grad), plan.contiguous(output), is_log)
    grid.launch(plan, _backward, out, operands, plan_two_sums(plan, grid, _terms, operands))


def softmax(plan: Plan, out: Buffer, self: Buffer, dim: int, half_to_float: bool) -> None:
    _plan_forward(plan, out, self, dim, False)


def log_softmax(plan: Plan, out: Buffer, self: Buffer, dim: int, half_to_float: bool) -> None:
    _plan_forward(plan, out, self, dim, True)


def softmax_backward(plan: Plan, out: Buffer, grad: Buffer, output: Buffer, dim: int, dtype: dtypes.dtype) -> None:
    _plan_backward(plan, out, grad, output, dim, False)


def log_softmax_backward(plan: Plan, out: Buffer, grad: Buffer, output: Buffer, dim: int, dtype: dtypes.dtype) -> None:
    _plan_backward(plan, out, grad, output, dim, True)
