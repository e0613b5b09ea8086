"""The negative log-likelihood, and what the losses of class indices share."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import In, Out, cast, divide_unsigned, report, rolled
from jittensor.core import dtypes
from jittensor.core.dtypes import float64
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch.plan import Failure
from jittensor.kernels.loss.meta import MEAN, NONE


def counts(label: int, classes: int, ignore_index: int, status: Any) -> bool:
    """Whether a target takes part. One that is neither ignored nor a class is reported."""
    is_class = 0 <= label < classes
    if label != ignore_index and not is_class:
        report(status, label)
    return is_class and label != ignore_index


def bad_target(plan: Plan) -> Failure:
    return plan.failure(lambda label: IndexError(f"target {label} is out of bounds"))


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


def class_operands(plan: Plan, self: Buffer, target: Buffer, weight: Buffer | None) -> Any:
    return plan.contiguous(self), plan.contiguous(target), weight and plan.contiguous(weight)


def plan_losses(plan: Plan, out: Buffer, count: int, is_reduced: bool) -> Buffer:
    """Where each target's loss goes."""
    return plan.empty((count,), dtypes.compute_type(out.dtype)) if is_reduced else out


def plan_reduction(
    plan: Plan, out: Any, losses: Buffer, target: Buffer, weight: Any, classes: int, ignore_index: int, reduction: int
) -> None:
    """`out` is the result and the total weight, which is 0 if nothing was reduced."""
    if losses is out[0]:
        plan.fill(out[1], 0)
    else:
        arguments = losses, target, weight, (target.numel, classes), ignore_index, int(reduction == MEAN)
        plan.for_each(_reduce, 1, 1.0 + target.numel, *out, *arguments)


def _pick(
    index: int, losses: Out, x: In, target: In, weight: In | None, sizes: Any, ignore_index: int, status: Any
) -> None:
    classes, inner, batch_stride, class_stride, inner_stride = sizes
    label, batch = target[index], divide_unsigned(index, inner)
    losses[index] = 0
    if counts(label, classes, ignore_index, status):
        value = -x[batch * batch_stride + label * class_stride + (index - batch * inner) * inner_stride]
        losses[index] = value if weight is None else value * weight[label]


def _place(
    index: int,
    out: Out,
    grad: In,
    grad_stride: int,
    target: In,
    weight: In | None,
    total_weight: In | None,
    sizes: Any,
    ignore_index: int,
    status: Any,
) -> None:
    classes, inner = sizes
    label, batch = target[index], divide_unsigned(index, inner)
    if counts(label, classes, ignore_index, status):
        value = -grad[index * grad_stride]
        value = value if total_weight is None else value / total_weight[0]
        out[(batch * (classes - 1) + label) * inner + index] = value if weight is None else value * weight[label]


def _grouped(self: Buffer) -> tuple[int, int, int]:
    """The shape as (batch, classes, inner)."""
    shape = self.shape if self.ndim > 1 else (1, *self.shape)
    return shape[0], shape[1], math.prod(shape[2:])


def plan_nll_loss(
    plan_sums: Any, plan: Plan, out: Any, self: Buffer, target: Buffer, weight: Any, reduction: int, ignore_index: int
) -> None:
    """`plan_sums` is the device's `plan_reduction`."""
    x, target, weight = plan.reshape(self, _grouped(self)), plan.contiguous(target), weight and plan.contiguous(weight)
    losses = plan_losses(plan, out[0], target.numel, reduction != NONE or self.ndim == 1)
    sizes = (*x.shape[1:], *x.strides)
    plan.for_each(_pick, target.numel, 3, losses, x, target, weight, sizes, ignore_index, bad_target(plan))
    plan_sums(plan, out, losses, target, weight, x.shape[1], ignore_index, reduction)


def nll_loss(plan: Plan, *arguments: Any) -> None:
    plan_nll_loss(plan_reduction, plan, *arguments)


def nll_loss_backward(
    plan: Plan,
    out: Buffer,
    grad_output: Buffer,
    self: Buffer,
    target: Buffer,
    weight: Buffer | None,
    reduction: int,
    ignore_index: int,
    total_weight: Buffer,
) -> None:
    plan.fill(out, 0)
    operands = plan.contiguous(target), weight and plan.contiguous(weight), total_weight if reduction == MEAN else None
    grad = plan.contiguous(grad_output), int(reduction == NONE)
    plan.for_each(_place, target.numel, 3, out, *grad, *operands, _grouped(self)[1:], ignore_index, bad_target(plan))
