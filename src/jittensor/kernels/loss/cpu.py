"""Cross entropy with class indices, straight from the logits.

With smoothing s over C classes, the loss of a row is the sum of -k[c] log p[c], where k[c] is weight[c] s / C, plus
weight[c] (1 - s) at the target. Its gradient is p[c] sum(k) - k[c].
"""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, cast, like, local, memset, rolled, vload_first, vstore
from jittensor.core.dtypes import float64
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.loss.meta import MEAN, NONE
from jittensor.kernels.loss.operators import Steps, planners
from jittensor.kernels.loss.portable import bad_target, counts
from jittensor.kernels.softmax.exponentials import BATCH, LIFT, batch_rows, lifted_exp, log_of_lifted, peaks_and_totals
from jittensor.kernels.sweeps import filled, read, sweep, sweep_sums, within, write


def _add_surprises(totals: Any, at: int, left: Any, x: In, weight: Any, peak: Any, log_total: Any) -> Any:
    surprise = within(log_total - (read(x, at, left) - peak), left)
    return (totals[0] + (surprise if weight is None else surprise * read(weight, at, left)),)


def _forward(
    start: int,
    stop: int,
    losses: Out,
    kept: Out,
    x: In,
    target: In,
    weight: In | None,
    classes: int,
    batch: int,
    ignore_index: int,
    smoothing: Any,
    status: Any,
) -> None:
    peaks, log_totals = local(like(0, x), BATCH), local(like(0, x), BATCH)
    for first in range(start, stop, batch):
        rows = min(batch, stop - first)
        peaks_and_totals(peaks, log_totals, None, x + first * classes, rows, classes)
        vstore(log_totals, 0, log_of_lifted(vload_first(log_totals, 0, rows, 1, BATCH)))
        for row in rolled(first, first + rows):
            label, logits, loss = target[row], x + row * classes, like(0, x)
            peak, log_total = peaks[row - first], log_totals[row - first]
            if counts(label, classes, ignore_index, status):
                loss = log_total - (logits[label] - peak)
                if weight is not None:
                    loss *= weight[label]
                if smoothing is not None:
                    spread = sweep_sums(_add_surprises, (filled(0, x),), x, classes, logits, weight, peak, log_total)
                    loss = like((1.0 - smoothing) * loss + smoothing / classes * spread[0], x)
            losses[row], kept[2 * row], kept[2 * row + 1] = loss, peak, log_total


def _add_weights(totals: Any, at: int, left: Any, weight: In) -> Any:
    return (totals[0] + read(weight, at, left),)


def _slope(logit: Any, weight: Any, row: Any, floor: Any) -> Any:
    peak, log_total, mass = row
    value = lifted_exp(logit - peak - log_total) * (1.0 / LIFT) * mass
    return value if floor is None else value - floor * weight


def _write_slopes(state: None, at: int, left: Any, out: Out, x: In, weight: Any, row: Any, floor: Any) -> None:
    write(out, at, left, _slope(read(x, at, left), 1.0 if weight is None else read(weight, at, left), row, floor))


def _backward(
    start: int,
    stop: int,
    out: Out,
    grad: In,
    kept: In,
    x: In,
    target: In,
    weight: In | None,
    sizes: tuple[int, int],
    reduction: int,
    ignore_index: int,
    smoothing: Any,
    status: Any,
) -> None:
    rows, classes = sizes
    all_weights = like(classes, x)
    if weight is not None and smoothing is not None:
        all_weights = like(sweep_sums(_add_weights, (filled(0, x),), x, classes, weight)[0], x)
    for row in range(start, stop):
        label, logits, slopes = target[row], x + row * classes, out + row * classes
        if not counts(label, classes, ignore_index, status):
            memset(slopes, 0, classes)
            continue
        scale = grad[row if reduction == NONE else 0] / (kept[2 * rows] if reduction == MEAN else 1.0)
        own_weight = like(1 if weight is None else weight[label], x)
        pull = scale * own_weight * like(1 if smoothing is None else 1.0 - smoothing, x)
        floor = None if smoothing is None else scale * like(smoothing / classes, x)
        factors = kept[2 * row], kept[2 * row + 1], pull if floor is None else pull + floor * all_weights
        sweep(_write_slopes, None, x, 0, classes, slopes, logits, weight, factors, floor)
        slopes[label] = _slope(logits[label], own_weight, factors, floor) - pull


def _reduce(
    index: int,
    out: Out,
    total_weight: Out,
    losses: In,
    target: In,
    weight: In | None,
    sizes: tuple[int, int],
    ignore_index: int,
    is_mean: int,
) -> None:
    loss, total = cast(0, float64), cast(0, float64)
    for position in rolled(sizes[0]):
        label = target[position]
        if 0 <= label < sizes[1] and label != ignore_index:
            loss += losses[position]
            total += 1.0 if weight is None else weight[label]
    out[0], total_weight[0] = loss / total if is_mean else loss, total


def _plan_reduction(
    plan: Plan, out: Any, losses: Buffer, target: Buffer, weight: Any, classes: int, ignore_index: int, is_mean: int
) -> None:
    arguments = losses, target, weight, (target.numel, classes), ignore_index, is_mean
    plan.for_each(_reduce, 1, 1.0 + target.numel, *out, *arguments)


def _plan_losses(plan: Plan, losses: Buffer, kept: Buffer, operands: Any, ignore_index: int, smoothing: Any) -> None:
    rows, classes = operands[0].shape
    options = classes, batch_rows(classes), ignore_index, smoothing, bad_target(plan)
    plan.launch(_forward, rows, 25 + 0.2 * classes, losses, kept, *operands, *options)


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
    rows, classes = out.shape
    options = out.shape, reduction, ignore_index, smoothing, bad_target(plan)
    plan.launch(_backward, rows, 15 + 0.2 * classes, out, grad, kept, *operands, *options)


globals().update(planners(Steps(_plan_losses, _plan_slopes, _plan_reduction)))
