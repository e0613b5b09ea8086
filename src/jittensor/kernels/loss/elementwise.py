"""Losses that are a function of each element, which may then be summed or averaged."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.codegen.vocabulary import like, minimum
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.loss.meta import MEAN, NONE
from jittensor.kernels.pointwise.elementary import exp, log1p
from jittensor.kernels.pointwise.engine import CHEAP, map_elements, result_spec


def _in_compute_type(plan: Plan, operand: Buffer | None, of: dtypes.dtype) -> Buffer | None:
    compute = dtypes.compute_type(of)
    if operand is None or dtypes.compute_type(operand.dtype) is compute:
        return operand
    return plan.converted(operand, compute)


def _plan_loss(
    plan: Plan, function: Callable[..., Any], cost: float, out: Buffer, reduction: int, *operands: Buffer | None
) -> None:
    compute = dtypes.compute_type(out.dtype)
    specs = [each.spec for each in operands if each is not None]
    losses = out if reduction == NONE else plan.allocate(result_spec(compute, *specs))
    map_elements(plan, function, losses, *[_in_compute_type(plan, each, compute) for each in operands], cost=cost)
    if reduction != NONE:
        total = plan.run("mean" if reduction == MEAN else "sum", losses, out=out if out.dtype is compute else None)
        if total is not out:
            plan.copy(out, total)


def _squared_difference(x: Any, target: Any) -> Any:
    return (x - target) * (x - target)


def _scaled_difference(grad: Any, x: Any, target: Any, scale: Any) -> Any:
    return (x - target) * scale * grad


def _binary_cross_entropy(x: Any, target: Any, weight: Any, pos_weight: Any) -> Any:
    log_sigmoid = minimum(x, like(0, x)) - log1p(exp(-abs(x)))
    if pos_weight is not None:
        log_sigmoid = log_sigmoid * ((pos_weight - 1.0) * target + 1.0)
    loss = (1.0 - target) * x - log_sigmoid
    return loss if weight is None else loss * weight


def mse_loss(plan: Plan, out: Buffer, self: Buffer, target: Buffer, reduction: int) -> None:
    _plan_loss(plan, _squared_difference, CHEAP, out, reduction, self, target)


def mse_loss_backward(plan: Plan, out: Buffer, grad: Buffer, self: Buffer, target: Buffer, reduction: int) -> None:
    scale = plan.constant(2 / out.numel if reduction == MEAN else 2.0).to(out.dtype)
    operands = [_in_compute_type(plan, each, out.dtype) for each in (grad, self, target)]
    map_elements(plan, _scaled_difference, out, *operands, scale)


def binary_cross_entropy_with_logits(
    plan: Plan, out: Buffer, self: Buffer, target: Buffer, weight: Any, pos_weight: Any, reduction: int
) -> None:
    _plan_loss(plan, _binary_cross_entropy, 0.8, out, reduction, self, target, weight, pos_weight)
