"""A line of one tile is read once. A longer one is read twice, since its sum is rescaled whenever its maximum rises."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import In, Out, fma, like, maximum, rolled, vmax, vsum, where
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.softmax.meta import sizes_around
from jittensor.kernels.teams import (
    Grid,
    Team,
    across,
    end_of_tiles,
    origin,
    over_columns,
    over_rows,
    present,
    read,
    team_sum,
    tile_step,
    tile_sum,
    write,
)


def exponentials(team: Team, x: In) -> Any:
    """A line's maximum and its sum of `exp(x - maximum)`; then, unless the team streams, the elements and the terms."""
    if not team.streams:
        values = read(x, team, 0)
        peak = across(team, vmax(values), maximum)
        powers = math.exp(values - peak)
        return peak, team_sum(team, tile_sum(team, 0, powers)), values, powers
    own_peak, total = like(-math.inf, x), like(0, x)
    for start in rolled(0, team.length, tile_step(team)):
        tile = where(present(team, start), read(x, team, start), -math.inf)
        higher = maximum(own_peak, vmax(tile))
        shift = where(higher == -math.inf, 0.0, higher)
        own_peak, total = higher, fma(total, math.exp(own_peak - shift), vsum(math.exp(tile - shift)))
    peak = across(team, own_peak, maximum)
    return peak, team_sum(team, total * math.exp(own_peak - peak)), None, None


def _forward(team: Team, out: Out, x: In, is_log: bool) -> None:
    target, source = out + origin(team), x + origin(team)
    peak, total, kept, powers = exponentials(team, source)
    factor = math.log(total) if is_log else 1.0 / total
    for start in rolled(0, end_of_tiles(team), tile_step(team)):
        shifted = (read(source, team, start) if team.streams else kept) - peak
        if is_log:
            write(target, team, start, shifted - factor)
        else:
            write(target, team, start, (math.exp(shifted) if team.streams else powers) * factor)


def _backward(team: Team, out: Out, grad: In, output: In, is_log: bool) -> None:
    at, total = origin(team), like(0, grad)
    if team.streams:
        for start in rolled(0, team.length, tile_step(team)):
            g = read(grad + at, team, start)
            total += tile_sum(team, start, g if is_log else g * read(output + at, team, start))
        total = team_sum(team, total)
    for start in rolled(0, end_of_tiles(team), tile_step(team)):
        g, y = read(grad + at, team, start), read(output + at, team, start)
        if not team.streams:
            total = team_sum(team, tile_sum(team, start, g if is_log else g * y))
        write(out + at, team, start, fma(math.exp(y), -total, g) if is_log else y * (g - total))


def _grid(out: Buffer, x: Buffer, dim: int) -> Grid:
    outer, count, inner = sizes_around(x.shape, dim)
    return over_columns(outer, count, inner, x.dtype) if inner > 1 else over_rows(outer, count, x, out)


def softmax(plan: Plan, out: Buffer, self: Buffer, dim: int, half_to_float: bool) -> None:
    _grid(out, self, dim).launch(plan, _forward, out, plan.contiguous(self), False)


def log_softmax(plan: Plan, out: Buffer, self: Buffer, dim: int, half_to_float: bool) -> None:
    _grid(out, self, dim).launch(plan, _forward, out, plan.contiguous(self), True)


def softmax_backward(plan: Plan, out: Buffer, grad: Buffer, output: Buffer, dim: int, dtype: dtypes.dtype) -> None:
    _grid(out, output, dim).launch(plan, _backward, out, plan.contiguous(grad), plan.contiguous(output), False)


def log_softmax_backward(plan: Plan, out: Buffer, grad: Buffer, output: Buffer, dim: int, dtype: dtypes.dtype) -> None:
    _grid(out, output, dim).launch(plan, _backward, out, plan.contiguous(grad), plan.contiguous(output), True)
