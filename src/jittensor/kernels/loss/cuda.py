"""The losses of class indices. Cross entropy has a team on each row of logits; cpu.py gives its formulas."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import In, Out, convert, fma, gather, like, rolled, where
from jittensor.core.dtypes import int32
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.loss.meta import MEAN, NONE
from jittensor.kernels.loss.operators import Steps, planners
from jittensor.kernels.loss.portable import bad_target, counts
from jittensor.kernels.softmax.cuda import exponentials, plan_exponentials
from jittensor.kernels.teams import (
    Team,
    end_of_tiles,
    first_tile,
    leads,
    line,
    origin,
    over_rows,
    plan_two_sums,
    positions,
    read,
    team_sum,
    tile_step,
    tile_sum,
    two_sums,
    write,
)


def _loss_sums(team: Team, start: int, losses: In, target: In, weight: Any, classes: int, ignore_index: int) -> Any:
    labels, values = read(target, team, start), read(losses, team, start)
    counted = (labels >= 0) & (labels < classes) & (labels != ignore_index)
    return values, where(counted, like(1, values), 0.0) if weight is None else gather(weight, labels, counted)


def _reduce(team: Team, out: Out, total_weight: Out, partials: In | None, operands: Any, is_mean: int) -> None:
    loss, total = two_sums(team, partials, _loss_sums, operands)
    if leads(team):
        out[0], total_weight[0] = loss / total if is_mean else loss, total


def _plan_reduction(
    plan: Plan, out: Any, losses: Buffer, target: Buffer, weight: Any, classes: int, ignore_index: int, is_mean: int
) -> None:
    grid, operands = over_rows(1, target.numel, losses, target).split(), (losses, target, weight, classes, ignore_index)
    partials = plan_two_sums(plan, grid, _loss_sums, operands)
    grid.launch(plan, _reduce, *out, partials, operands, is_mean, in_parts=False)


def _smoothed(team: Team, x: In, weight: Any, peak: Any, log_total: Any) -> Any:
    """The weighted mean of `-log p` over the classes."""
    total = like(0, x)
    for start in rolled(0, end_of_tiles(team), tile_step(team)):
        surprise = log_total - (read(x, team, start) - peak)
        total += tile_sum(team, start, surprise if weight is None else surprise * read(weight, team, start))
    return team_sum(team, total) / like(team.length, x)


def _forward(
    team: Team,
    losses: Out,
    kept: Out,
    x: In,
    target: In,
    weight: In | None,
    partials: In | None,
    ignore_index: int,
    smoothing: Any,
    status: Any,
) -> None:
    row, logits = line(team), x + origin(team)
    label = target[row]
    peak, total, _, _ = exponentials(team, logits, partials)
    log_total = math.log(total)
    spread = None if smoothing is None else _smoothed(team, logits, weight, peak, log_total)
    if leads(team):
        loss = like(0, x)
        if counts(label, team.length, ignore_index, status):
            loss = log_total - (logits[label] - peak)
            if weight is not None:
                loss *= weight[label]
            if smoothing is not None:
                loss = (1.0 - smoothing) * loss + smoothing * spread
        losses[row], kept[2 * row], kept[2 * row + 1] = loss, peak, log_total


def _backward(
    team: Team,
    out: Out,
    grad: In,
    kept: In,
    x: In,
    target: In,
    weight: In | None,
    all_weights: In | None,
    reduction: int,
    ignore_index: int,
    smoothing: Any,
    status: Any,
) -> None:
    row, classes = line(team), like(team.length, x)
    label, peak, log_total = target[row], kept[2 * row], kept[2 * row + 1]
    scale = grad[row if reduction == NONE else 0] / (kept[2 * team.lines] if reduction == MEAN else 1.0)
    is_counted = counts(label, team.length, ignore_index, status)
    pull = scale if smoothing is None else scale * (1.0 - smoothing)
    if weight is not None and is_counted:
        pull *= weight[label]
    floor = None if smoothing is None else scale * smoothing / classes
    mass = pull if floor is None else pull + floor * (classes if all_weights is None else all_weights[0])
    for start in rolled(first_tile(team), end_of_tiles(team), tile_step(team)):
        slope = math.exp(read(x + origin(team), team, start) - peak - log_total) * mass
        if floor is not None:
            slope = slope - floor if weight is None else fma(read(weight, team, start), -floor, slope)
        is_target = positions(team) == convert(max(-1, min(label - start, team.members * team.lanes)), int32)
        write(out + origin(team), team, start, where(is_counted, where(is_target, slope - pull, slope), 0.0))


def _plan_losses(plan: Plan, losses: Buffer, kept: Buffer, operands: Any, ignore_index: int, smoothing: Any) -> None:
    x = operands[0]
    options = ignore_index, None if smoothing is None else smoothing.to(x.dtype), bad_target(plan)
    # Smoothing takes a second pass, by a team that has the whole row.
    grid = over_rows(*x.shape, x).split() if smoothing is None else over_rows(*x.shape, x)
    grid.launch(plan, _forward, losses, kept, *operands, plan_exponentials(plan, grid, x), *options, in_parts=False)


def _plan_slopes(
    plan: Plan,
    out: Buffer,
    grad: Buffer,
    kept: Buffer,
    operands: Any,
    reduction: int,
    ignore_index: int,
    smoothing: Any,
) -> None:
    x, _, weight = operands
    all_weights = None if weight is None or smoothing is None else plan.run("sum", weight, dtype=kept.dtype)
    options = reduction, ignore_index, None if smoothing is None else smoothing.to(x.dtype), bad_target(plan)
    over_rows(*x.shape, x).split().launch(plan, _backward, out, grad, kept, *operands, all_weights, *options)


globals().update(planners(Steps(_plan_losses, _plan_slopes, _plan_reduction)))
