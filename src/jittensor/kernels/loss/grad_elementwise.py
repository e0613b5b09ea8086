"""Derivatives of the elementwise losses. A backward operator multiplies its `grad_output` by the loss's slope."""

from __future__ import annotations

import math

from jittensor.autograd.rules import Rule, aliased, derivative
from jittensor.core.shapes import broadcast_shapes
from jittensor.core.spec import Spec
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.loss.composite import reduce_losses
from jittensor.kernels.loss.elementwise import LEAST_VARIANCE
from jittensor.kernels.loss.meta import MEAN, NONE

_MSE, _SOFT_MARGIN, _PROBABILITIES = [
    operator(f"{name}_backward") for name in ("mse_loss", "soft_margin_loss", "binary_cross_entropy")
]
_LOGITS = operator("jittensor::binary_cross_entropy_with_logits_backward")


def _spread(grad: Tensor, reduction: int, *operands: Tensor | Spec) -> Tensor:
    """The gradient of each element's loss."""
    shape = broadcast_shapes(*[tuple(each.shape) for each in (grad, *operands)])
    return (grad / max(1, math.prod(shape)) if reduction == MEAN else grad).expand(shape)


def _weighted(slope: Tensor, weight: Tensor | None) -> Tensor:
    return slope if weight is None else slope * weight


derivative(
    "mse_loss",
    self=lambda grad, self, target, reduction: _MSE.call(grad, self, target, reduction),
    target=lambda grad, self, target, reduction: _MSE.call(grad, target, self, reduction),
    forward=lambda self, target, reduction, self_tangent, target_tangent: reduce_losses(
        _MSE.call(self_tangent - target_tangent, self, target, NONE), reduction
    ),
)
derivative(
    "mse_loss_backward",
    grad_output=lambda grad, self, target, reduction: _MSE.call(grad, self, target, reduction),
    self=lambda grad, grad_output, reduction: 2 * _spread(grad * grad_output, reduction),
    target=lambda grad, grad_output, reduction: -2 * _spread(grad * grad_output, reduction),
    forward=lambda grad_output, self, target, reduction, grad_output_tangent, self_tangent, target_tangent: (
        _MSE.call(grad_output_tangent, self, target, reduction)
        + _MSE.call(grad_output, self_tangent, target_tangent, reduction)
    ),
)


def _bend(grad: Tensor, grad_output: Tensor, self: Tensor, target: Tensor, reduction: int, knee: float) -> Tensor:
    """Through the second derivative of the Huber loss."""
    return aten.where((self - target).abs() < knee, _spread(grad * grad_output, reduction), 0)


def _smooth_bend(
    grad: Tensor, grad_output: Tensor, self: Tensor, target: Tensor, reduction: int, knee: float
) -> Tensor:
    return _bend(grad, grad_output, self, target, reduction, knee) / (knee or 1)


def _define_huber_loss(name: str, knee_name: str, bend: Rule) -> None:
    """A loss that is quadratic in differences up to its knee, and linear beyond."""
    backward = operator(f"{name}_backward")
    aliased(
        name,
        {"knee": knee_name},
        self=lambda grad, self, target, reduction, knee: backward.call(grad, self, target, reduction, knee),
        target=lambda grad, self, target, reduction, knee: backward.call(grad, target, self, reduction, knee),
        forward=lambda self, target, reduction, knee, self_tangent, target_tangent: reduce_losses(
            backward.call(self_tangent - target_tangent, self, target, NONE, knee), reduction
        ),
    )
    aliased(
        backward.name,
        {"knee": knee_name},
        grad_output=lambda grad, self, target, reduction, knee: backward.call(grad, self, target, reduction, knee),
        self=bend,
        target=lambda grad, grad_output, self, target, reduction, knee: bend(
            -grad, grad_output, self, target, reduction, knee
        ),
        forward=lambda grad_output, self, target, reduction, knee, grad_output_tangent, self_tangent, target_tangent: (
            backward.call(grad_output_tangent, self, target, reduction, knee)
            + bend(self_tangent - target_tangent, grad_output, self, target, reduction, knee)
        ),
    )


_define_huber_loss("huber_loss", "delta", _bend)
_define_huber_loss("smooth_l1_loss", "beta", _smooth_bend)


def _soft_margin_by_self(grad: Tensor, grad_output: Tensor, self: Tensor, target: Tensor, reduction: int) -> Tensor:
    margin = self * target
    return _spread(grad * grad_output * target * target * margin.sigmoid() * (-margin).sigmoid(), reduction)


def _soft_margin_by_target(grad: Tensor, grad_output: Tensor, self: Tensor, target: Tensor, reduction: int) -> Tensor:
    margin = self * target
    return _spread(grad * grad_output * (-margin).sigmoid() * (margin * margin.sigmoid() - 1), reduction)


derivative(
    "soft_margin_loss",
    self=lambda grad, self, target, reduction: _SOFT_MARGIN.call(grad, self, target, reduction),
    target=lambda grad, self, target, reduction: _SOFT_MARGIN.call(grad, target, self, reduction),
    forward=lambda self, target, reduction, self_tangent, target_tangent: reduce_losses(
        _SOFT_MARGIN.call(self_tangent, self, target, NONE) + _SOFT_MARGIN.call(target_tangent, target, self, NONE),
        reduction,
    ),
)
derivative(
    "soft_margin_loss_backward",
    grad_output=lambda grad, self, target, reduction: _SOFT_MARGIN.call(grad, self, target, reduction),
    self=_soft_margin_by_self,
    target=_soft_margin_by_target,
    forward=lambda grad_output, self, target, reduction, grad_output_tangent, self_tangent, target_tangent: (
        _SOFT_MARGIN.call(grad_output_tangent, self, target, reduction)
        + _soft_margin_by_self(self_tangent, grad_output, self, target, reduction)
        + _soft_margin_by_target(target_tangent, grad_output, self, target, reduction)
    ),
)


def _minus_logit(self: Tensor, weight: Tensor | None) -> Tensor:
    return _weighted((-self).log1p() - self.log(), weight)


def _probability_by_target(
    grad: Tensor, grad_output: Tensor, self: Tensor, weight: Tensor | None, reduction: int
) -> Tensor:
    return -_spread(_weighted(grad * grad_output, weight) / ((1 - self) * self).clamp_min(LEAST_VARIANCE), reduction)


def _probability_by_self(
    grad: Tensor, grad_output: Tensor, self: Tensor, target: Tensor, weight: Tensor | None, reduction: int
) -> Tensor:
    variance = (1 - self) * self
    growth = aten.where(variance > LEAST_VARIANCE, 1 - 2 * self, 0) / variance.clamp_min(LEAST_VARIANCE)
    return _probability_by_target(grad, grad_output, self, weight, reduction) * ((self - target) * growth - 1)


derivative(
    "binary_cross_entropy",
    self=lambda grad, self, target, weight, reduction: _PROBABILITIES.call(grad, self, target, weight, reduction),
    target=lambda grad, self, weight, reduction: _minus_logit(self, weight) * _spread(grad, reduction, self),
    # A target that stays still adds nothing, even where its slope is infinite.
    forward=lambda self, target, weight, reduction, self_tangent, target_tangent: reduce_losses(
        _PROBABILITIES.call(self_tangent, self, target, weight, NONE)
        + aten.where(target_tangent == 0, 0, _minus_logit(self, weight)) * target_tangent,
        reduction,
    ),
)
derivative(
    "binary_cross_entropy_backward",
    grad_output=lambda grad, self, target, weight, reduction: _PROBABILITIES.call(
        grad, self, target, weight, reduction
    ),
    self=_probability_by_self,
    target=_probability_by_target,
    forward=lambda grad_output, self, target, weight, reduction, grad_output_tangent, self_tangent, target_tangent: (
        _PROBABILITIES.call(grad_output_tangent, self, target, weight, reduction)
        + _probability_by_self(self_tangent, grad_output, self, target, weight, reduction)
        + _probability_by_target(target_tangent, grad_output, self, weight, reduction)
    ),
)


def _by_logit(self: Tensor, target: Tensor, pos_weight: Tensor | None) -> Tensor:
    if pos_weight is None:
        return self.sigmoid() - target
    positive = pos_weight * target
    return (positive + 1 - target) * self.sigmoid() - positive


def _by_target(self: Tensor, pos_weight: Tensor | None) -> Tensor:
    return -self if pos_weight is None else (pos_weight - 1) * aten.softplus(-self, 1, 40) - self


def _logit_gradient(
    grad: Tensor, self: Tensor, target: Tensor, weight: Tensor | None, pos_weight: Tensor | None, reduction: int
) -> Tensor:
    if thread.grad_enabled:
        return _weighted(_by_logit(self, target, pos_weight), weight) * _spread(grad, reduction, target)
    return _LOGITS.call(grad, self, target, weight, pos_weight, reduction)


derivative(
    "binary_cross_entropy_with_logits",
    self=_logit_gradient,
    target=lambda grad, self, target, weight, pos_weight, reduction: (
        _weighted(_by_target(self, pos_weight), weight) * _spread(grad, reduction, target)
    ),
    forward=lambda self, target, weight, pos_weight, reduction, self_tangent, target_tangent: reduce_losses(
        _weighted(
            _by_logit(self, target, pos_weight) * self_tangent + _by_target(self, pos_weight) * target_tangent, weight
        ),
        reduction,
    ),
)


def _probabilities(target: Tensor, log_target: bool) -> Tensor:
    return target.exp() if log_target else target


def _divergence_by_target(self: Tensor, target: Tensor, log_target: bool) -> Tensor:
    return target.exp() * (target - self + 1) if log_target else target.log() - self + 1


derivative(
    "jittensor::kl_div",
    self=lambda grad, self_spec, target, reduction, log_target: (
        _spread(-grad, reduction, self_spec, target) * _probabilities(target, log_target)
    ),
    target=lambda grad, self, target, reduction, log_target: (
        _spread(grad, reduction, self, target) * _divergence_by_target(self, target, log_target)
    ),
    forward=lambda self, target, reduction, log_target, self_tangent, target_tangent: reduce_losses(
        aten.where(target_tangent == 0, 0, _divergence_by_target(self, target, log_target)) * target_tangent
        - _probabilities(target, log_target) * self_tangent,
        reduction,
    ),
)


def _floored(var: Tensor, eps: float) -> Tensor:
    """At least `eps`, with a derivative of 1 everywhere."""
    return aten.where(var < eps, var - var.detach() + eps, var) if thread.grad_enabled else var.clamp_min(eps)


def _by_mean(self: Tensor, target: Tensor, var: Tensor, eps: float) -> Tensor:
    return (self - target) / _floored(var, eps)


def _by_variance(self: Tensor, target: Tensor, var: Tensor, eps: float) -> Tensor:
    return 0.5 * (_floored(var, eps).reciprocal() - _by_mean(self, target, var, eps).square())


derivative(
    "jittensor::gaussian_nll_loss",
    self=lambda grad, self, target, var, eps, reduction: (
        _by_mean(self, target, var, eps) * _spread(grad, reduction, self, target, var)
    ),
    target=lambda grad, self, target, var, eps, reduction: (
        _by_mean(target, self, var, eps) * _spread(grad, reduction, self, target, var)
    ),
    var=lambda grad, self, target, var, eps, reduction: (
        _by_variance(self, target, var, eps) * _spread(grad, reduction, self, target, var)
    ),
    forward=lambda self, target, var, eps, reduction, self_tangent, target_tangent, var_tangent: reduce_losses(
        _by_mean(self, target, var, eps) * (self_tangent - target_tangent)
        + _by_variance(self, target, var, eps) * var_tangent,
        reduction,
    ),
)
