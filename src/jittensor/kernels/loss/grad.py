from __future__ import annotations

from typing import Any

from jittensor.autograd.rules import derivative
from jittensor.core import dtypes
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.loss.composite import reduce_losses
from jittensor.kernels.loss.meta import MEAN, NONE, SUM

_CROSS_ENTROPY_BACKWARD = operator("jittensor::cross_entropy_backward")
_MSE_BACKWARD = operator("mse_loss_backward")


def _define_nll_loss(name: str) -> None:
    """The loss is linear in its input, so each of the two operators is the other's transpose."""
    forward, backward = operator(f"{name}_forward"), operator(f"{name}_backward")

    def transposed(
        grad: Tensor,
        grad_output_spec: Any,
        target: Tensor,
        weight: Any,
        reduction: int,
        ignore_index: int,
        total_weight: Tensor,
    ) -> Tensor:
        loss = forward.call(grad, target, weight, SUM if reduction == MEAN else reduction, ignore_index)[0]
        return (loss / total_weight if reduction == MEAN else loss).reshape(grad_output_spec.shape)

    derivative(
        forward.name,
        self=lambda grad, self, target, weight, reduction, ignore_index, total_weight: backward.call(
            grad, self, target, weight, reduction, ignore_index, total_weight
        ),
        target=None,
        forward=lambda self_tangent, target, weight, reduction, ignore_index: forward.call(
            self_tangent, target, weight, reduction, ignore_index
        )[0],
    )
    derivative(
        backward.name,
        grad_output=transposed,
        self=None,
        target=None,
        forward=lambda grad_output_tangent, self, target, weight, reduction, ignore_index, total_weight: backward.call(
            grad_output_tangent, self, target, weight, reduction, ignore_index, total_weight
        ),
    )


_define_nll_loss("nll_loss")
_define_nll_loss("nll_loss2d")


def _slopes(
    self: Tensor, target: Tensor, weight: Any, reduction: int, ignore_index: int, smoothing: Any, kept: Tensor
) -> Tensor:
    """The derivative of the cross entropy by each logit, in plain operators. `cpu.py` has the formula."""
    x = self.to(dtypes.compute_type(self.dtype))
    weight = None if weight is None else weight.to(x.dtype)
    counted = target.long() != ignore_index
    scale = aten.where(counted, 1 / kept[-1], 0) if reduction == MEAN else counted.to(x.dtype)
    shares = -aten.nll_loss_backward(scale, x, target, weight, NONE, ignore_index, kept[-1])
    if smoothing is not None and x.numel():
        floor = scale.unsqueeze(1) * (smoothing / x.shape[1])
        shares = shares * (1 - smoothing) + (floor if weight is None else floor * weight)
    return x.softmax(1) * shares.sum(1, keepdim=True) - shares


def _cross_entropy(
    grad: Tensor,
    self: Tensor,
    target: Tensor,
    weight: Any,
    reduction: int,
    ignore_index: int,
    smoothing: Any,
    kept: Tensor,
) -> Tensor:
    if thread.grad_enabled:
        return _slopes(self, target, weight, reduction, ignore_index, smoothing, kept) * grad.unsqueeze(-1)
    return _CROSS_ENTROPY_BACKWARD.call(grad, self, target, weight, reduction, ignore_index, smoothing, kept)


derivative(
    "jittensor::cross_entropy",
    self=_cross_entropy,
    target=None,
    forward=lambda self_tangent, self, target, weight, reduction, ignore_index, smoothing, kept: (
        _slopes(self, target, weight, reduction, ignore_index, smoothing, kept) * self_tangent
    ).sum(1 if reduction == NONE else (0, 1)),
)


def _through_difference(grad: Tensor, grad_output: Tensor, reduction: int) -> Tensor:
    return grad * grad_output * (2 / max(1, grad.numel()) if reduction == MEAN else 2)


derivative(
    "mse_loss",
    self=lambda grad, self, target, reduction: _MSE_BACKWARD.call(grad, self, target, reduction),
    target=lambda grad, self, target, reduction: _MSE_BACKWARD.call(grad, target, self, reduction),
    forward=lambda self, target, reduction, self_tangent, target_tangent: reduce_losses(
        2 * (self - target) * (self_tangent - target_tangent), reduction
    ),
)
derivative(
    "mse_loss_backward",
    grad_output=lambda grad, self, target, reduction: _MSE_BACKWARD.call(grad, self, target, reduction),
    self=_through_difference,
    target=lambda grad, grad_output, reduction: -_through_difference(grad, grad_output, reduction),
    forward=lambda grad_output, self, target, reduction, grad_output_tangent, self_tangent, target_tangent: (
        _MSE_BACKWARD.call(grad_output_tangent, self, target, reduction)
        + _MSE_BACKWARD.call(grad_output, self_tangent, target_tangent, reduction)
    ),
)


def _by_logit(self: Tensor, target: Tensor, pos_weight: Tensor | None) -> Tensor:
    if pos_weight is None:
        return self.sigmoid() - target
    positive = pos_weight * target
    return (positive + 1 - target) * self.sigmoid() - positive


def _by_target(self: Tensor, pos_weight: Tensor | None) -> Tensor:
    return -self if pos_weight is None else (pos_weight - 1) * aten.softplus(-self, 1, 40) - self


def _weighted(slope: Tensor, weight: Tensor | None) -> Tensor:
    return slope if weight is None else slope * weight


def _spread(grad: Tensor, target: Tensor, weight: Tensor | None, reduction: int) -> Tensor:
    return _weighted(grad / target.numel() if reduction == MEAN else grad, weight).expand(target.shape)


derivative(
    "binary_cross_entropy_with_logits",
    self=lambda grad, self, target, weight, pos_weight, reduction: (
        _by_logit(self, target, pos_weight) * _spread(grad, target, weight, reduction)
    ),
    target=lambda grad, self, target, weight, pos_weight, reduction: (
        _by_target(self, pos_weight) * _spread(grad, target, weight, reduction)
    ),
    forward=lambda self, target, weight, pos_weight, reduction, self_tangent, target_tangent: reduce_losses(
        _weighted(
            _by_logit(self, target, pos_weight) * self_tangent + _by_target(self, pos_weight) * target_tangent, weight
        ),
        reduction,
    ),
)
