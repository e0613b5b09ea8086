"""Losses that are a function of each element, which may then be summed or averaged."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from jittensor.codegen.vocabulary import copysign, like, maximum, report, vall, vany, where
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.loss.cpu_sums import can_sum, plan_sum
from jittensor.kernels.loss.meta import MEAN, NONE
from jittensor.kernels.pointwise.elementary import exp, log, log1p, sigmoid
from jittensor.kernels.pointwise.engine import CHEAP, map_elements, result_spec

Function = Callable[..., Any]
# The binary cross entropy of probabilities stays finite: these bound its logarithms and its slope's denominator.
_LEAST_LOGARITHM, LEAST_VARIANCE = -100.0, 1e-12
_HALF_LOG_TAU = 0.5 * math.log(math.tau)


def _in_compute_type(plan: Plan, operand: Any, of: dtypes.dtype) -> Any:
    compute = dtypes.compute_type(of)
    if isinstance(operand, Scalar):
        return operand.to(compute)
    if isinstance(operand, Buffer) and dtypes.compute_type(operand.dtype) is not compute:
        return plan.converted(operand, compute)
    return operand


def _plan_loss(plan: Plan, function: Function, cost: float, out: Buffer, reduction: int, *arguments: Any) -> None:
    compute = dtypes.compute_type(out.dtype)
    operands = [_in_compute_type(plan, each, compute) for each in arguments]
    specs = [each.spec for each in operands if isinstance(each, Buffer)]
    if reduction == NONE:
        map_elements(plan, function, out, *operands, cost=cost)
    elif can_sum(specs):
        plan_sum(plan, function, cost, out, reduction == MEAN, operands)
    else:
        losses = plan.allocate(result_spec(compute, *specs))
        map_elements(plan, function, losses, *operands, cost=cost)
        total = plan.run("mean" if reduction == MEAN else "sum", losses, out=out if out.dtype is compute else None)
        if total is not out:
            plan.copy(out, total)


def _chained(slope: Function, grad: Any, share: Any, *operands: Any) -> Any:
    return slope(*operands) * share * grad


def _plan_gradient(
    plan: Plan, slope: Function, cost: float, out: Buffer, reduction: int, grad: Buffer, *arguments: Any
) -> None:
    share = plan.constant(1 / out.numel if reduction == MEAN else 1.0)
    operands = [_in_compute_type(plan, each, out.dtype) for each in (grad, share, *arguments)]
    map_elements(plan, _chained, out, slope, *operands, cost=cost)


def _squared(x: Any, target: Any) -> Any:
    return (x - target) * (x - target)


def _squared_slope(x: Any, target: Any) -> Any:
    return 2.0 * (x - target)


def mse_loss(plan: Plan, out: Buffer, self: Buffer, target: Buffer, reduction: int) -> None:
    _plan_loss(plan, _squared, CHEAP, out, reduction, self, target)


def mse_loss_backward(plan: Plan, out: Buffer, grad: Buffer, self: Buffer, target: Buffer, reduction: int) -> None:
    _plan_gradient(plan, _squared_slope, CHEAP, out, reduction, grad, self, target)


def _smooth_l1(x: Any, target: Any, beta: Any) -> Any:
    size = abs(x - target)
    return where(size < beta, 0.5 * size * (size / beta), size - 0.5 * beta)


def _smooth_l1_slope(x: Any, target: Any, beta: Any) -> Any:
    gap = x - target
    return where(abs(gap) > beta, copysign(like(1, gap), gap), where(beta > 0, gap / beta, 0.0))


def smooth_l1_loss(plan: Plan, out: Buffer, self: Buffer, target: Buffer, reduction: int, beta: Scalar) -> None:
    _plan_loss(plan, _smooth_l1, 0.15, out, reduction, self, target, beta)


def smooth_l1_loss_backward(
    plan: Plan, out: Buffer, grad: Buffer, self: Buffer, target: Buffer, reduction: int, beta: Scalar
) -> None:
    _plan_gradient(plan, _smooth_l1_slope, 0.15, out, reduction, grad, self, target, beta)


def _huber(x: Any, target: Any, delta: Any) -> Any:
    size = abs(x - target)
    return where(size < delta, 0.5 * size * size, delta * (size - 0.5 * delta))


def _huber_slope(x: Any, target: Any, delta: Any) -> Any:
    gap = x - target
    return where(abs(gap) > delta, copysign(like(delta, gap), gap), gap)


def huber_loss(plan: Plan, out: Buffer, self: Buffer, target: Buffer, reduction: int, delta: Scalar) -> None:
    _plan_loss(plan, _huber, CHEAP, out, reduction, self, target, delta)


def huber_loss_backward(
    plan: Plan, out: Buffer, grad: Buffer, self: Buffer, target: Buffer, reduction: int, delta: Scalar
) -> None:
    _plan_gradient(plan, _huber_slope, CHEAP, out, reduction, grad, self, target, delta)


def _soft_margin(x: Any, target: Any) -> Any:
    return maximum(-x * target, like(0, x)) + log1p(exp(-abs(x * target)))


def _soft_margin_slope(x: Any, target: Any) -> Any:
    return -target * sigmoid(-x * target)


def soft_margin_loss(plan: Plan, out: Buffer, self: Buffer, target: Buffer, reduction: int) -> None:
    _plan_loss(plan, _soft_margin, 0.8, out, reduction, self, target)


def soft_margin_loss_backward(
    plan: Plan, out: Buffer, grad: Buffer, self: Buffer, target: Buffer, reduction: int
) -> None:
    _plan_gradient(plan, _soft_margin_slope, 0.4, out, reduction, grad, self, target)


def _weighted(value: Any, weight: Any) -> Any:
    return value if weight is None else value * weight


def _of_probabilities(x: Any, target: Any, weight: Any, status: Any) -> Any:
    is_probability = vall((x >= 0) & (x <= 1))
    if not (is_probability & vall((target >= 0) & (target <= 1))):
        report(status, int(is_probability))
    least = like(_LEAST_LOGARITHM, x)
    return _weighted((target - 1.0) * maximum(log1p(-x), least) - target * maximum(log(x), least), weight)


def _probability_slope(x: Any, target: Any, weight: Any) -> Any:
    return _weighted((x - target) / maximum((1.0 - x) * x, like(LEAST_VARIANCE, x)), weight)


def _not_a_probability(operand: int) -> Exception:
    return RuntimeError(f"all elements of {('input', 'target')[operand]} should be between 0 and 1")


def binary_cross_entropy(plan: Plan, out: Buffer, self: Buffer, target: Buffer, weight: Any, reduction: int) -> None:
    _plan_loss(plan, _of_probabilities, 0.8, out, reduction, self, target, weight, plan.failure(_not_a_probability))


def binary_cross_entropy_backward(
    plan: Plan, out: Buffer, grad: Buffer, self: Buffer, target: Buffer, weight: Any, reduction: int
) -> None:
    _plan_gradient(plan, _probability_slope, 0.15, out, reduction, grad, self, target, weight)


def _of_logits(x: Any, target: Any, weight: Any, pos_weight: Any) -> Any:
    tail, zero = log1p(exp(-abs(x))), like(0, x)
    positive, negative = maximum(-x, zero) + tail, maximum(x, zero) + tail
    return _weighted(_weighted(target, pos_weight) * positive + (1.0 - target) * negative, weight)


def _logit_slope(x: Any, target: Any, weight: Any, pos_weight: Any) -> Any:
    if pos_weight is None:
        return _weighted(sigmoid(x) - target, weight)
    positive = pos_weight * target
    return _weighted((positive + 1.0 - target) * sigmoid(x) - positive, weight)


def binary_cross_entropy_with_logits(
    plan: Plan, out: Buffer, self: Buffer, target: Buffer, weight: Any, pos_weight: Any, reduction: int
) -> None:
    _plan_loss(plan, _of_logits, 0.8, out, reduction, self, target, weight, pos_weight)


def binary_cross_entropy_with_logits_backward(
    plan: Plan, out: Buffer, grad: Buffer, self: Buffer, target: Buffer, weight: Any, pos_weight: Any, reduction: int
) -> None:
    _plan_gradient(plan, _logit_slope, 0.4, out, reduction, grad, self, target, weight, pos_weight)


def _divergence(x: Any, target: Any, log_target: bool) -> Any:
    if log_target:
        return exp(target) * (target - x)
    return target * (where(target == 0, 0.0, log(target)) - x)


def kl_div(plan: Plan, out: Buffer, self: Buffer, target: Buffer, reduction: int, log_target: bool) -> None:
    _plan_loss(plan, _divergence, 0.4, out, reduction, self, target, log_target)


def _gaussian(x: Any, target: Any, var: Any, eps: Any, constant: Any, status: Any) -> Any:
    if vany(var < 0):
        report(status, 0)
    var = maximum(var, like(eps, var))
    return 0.5 * (log(var) + _squared(x, target) / var) + constant


def gaussian_nll_loss(
    plan: Plan, out: Buffer, self: Buffer, target: Buffer, var: Buffer, full: bool, eps: Scalar, reduction: int
) -> None:
    status = plan.failure(lambda _: ValueError("var has negative entries"))
    _plan_loss(
        plan, _gaussian, 0.5, out, reduction, self, target, var, eps, plan.constant(_HALF_LOG_TAU * full), status
    )
