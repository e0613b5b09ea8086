"""The negative log-likelihood, and what the losses of class indices share."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import In, Out, divide_unsigned, report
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


def grouped(self: Buffer) -> tuple[int, int, int]:
    """The shape as (batch, classes, inner)."""
    shape = self.shape if self.ndim > 1 else (1, *self.shape)
    return shape[0], shape[1], math.prod(shape[2:])


def plan_picks(plan: Plan, losses: Buffer, x: Buffer, target: Buffer, weight: Buffer | None, ignore_index: int) -> None:
    """The negative log-likelihood of each target, from an `x` that is `grouped`."""
    sizes = (*x.shape[1:], *x.strides)
    plan.for_each(_pick, target.numel, 3, losses, x, target, weight, sizes, ignore_index, bad_target(plan))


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
    plan.for_each(_place, target.numel, 3, out, *grad, *operands, grouped(self)[1:], ignore_index, bad_target(plan))
