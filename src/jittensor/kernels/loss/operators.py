"""The losses of class indices, in terms of a few steps that each device supplies."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.loss.meta import MEAN, NONE
from jittensor.kernels.loss.portable import grouped, plan_picks

Step = Callable[..., None]


class Steps(NamedTuple):
    """The steps' `operands` are the logits, the targets and the weights, all contiguous."""

    # (plan, losses, kept, operands, ignore_index, smoothing): the cross entropy of each row
    losses: Step
    # (plan, out, grad, kept, operands, reduction, ignore_index, smoothing): its gradient
    slopes: Step
    # (plan, (result, total_weight), losses, target, weight, classes, ignore_index, is_mean)
    reduce: Step


def _contiguous(plan: Plan, *operands: Buffer | None) -> list[Any]:
    return [each and plan.contiguous(each) for each in operands]


def _room_for_losses(plan: Plan, out: Buffer, count: int, is_reduced: bool) -> Buffer:
    return plan.empty((count,), dtypes.compute_type(out.dtype)) if is_reduced else out


def planners(steps: Steps) -> dict[str, Step]:
    def reduce(plan: Plan, out: Any, losses: Buffer, *arguments: Any) -> None:
        """`out` is the result and the total weight, which is 0 if nothing is reduced."""
        if losses is out[0]:
            plan.fill(out[1], 0)
        else:
            steps.reduce(plan, out, losses, *arguments)

    def nll_loss(
        plan: Plan, out: Any, self: Buffer, target: Buffer, weight: Buffer | None, reduction: int, ignore_index: int
    ) -> None:
        x, (target, weight) = plan.reshape(self, grouped(self)), _contiguous(plan, target, weight)
        losses = _room_for_losses(plan, out[0], target.numel, reduction != NONE or self.ndim == 1)
        plan_picks(plan, losses, x, target, weight, ignore_index)
        reduce(plan, out, losses, target, weight, x.shape[1], ignore_index, int(reduction == MEAN))

    def cross_entropy(
        plan: Plan,
        out: tuple[Buffer, Buffer],
        self: Buffer,
        target: Buffer,
        weight: Buffer | None,
        reduction: int,
        ignore_index: int,
        smoothing: Scalar | None,
    ) -> None:
        (loss, kept), (rows, classes), (x, target, weight) = out, self.shape, _contiguous(plan, self, target, weight)
        losses = _room_for_losses(plan, loss, rows, reduction != NONE)
        steps.losses(plan, losses, kept, (x, target, weight), ignore_index, smoothing)
        totals = loss, kept.narrow(0, 2 * rows, 1)
        reduce(plan, totals, losses, target, weight, classes, ignore_index, int(reduction == MEAN))

    def cross_entropy_backward(
        plan: Plan, out: Buffer, grad: Buffer, self: Buffer, target: Buffer, weight: Buffer | None, *arguments: Any
    ) -> None:
        *options, kept = arguments
        steps.slopes(plan, out, *_contiguous(plan, grad, kept), _contiguous(plan, self, target, weight), *options)

    return {each.__name__: each for each in (nll_loss, cross_entropy, cross_entropy_backward)}
