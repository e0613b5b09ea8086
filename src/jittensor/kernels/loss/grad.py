from __future__ import annotations

from typing import Any

from jittensor.autograd.rules import derivative, joint
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator
from jittensor.kernels.loss import grad_elementwise, linear  # noqa: F401
from jittensor.kernels.loss.composite import reduce_losses
from jittensor.kernels.loss.meta import MEAN, NONE, SUM
from jittensor.kernels.loss.slopes import logit_gradient, logit_slopes

_MULTILABEL_BACKWARD = operator("multilabel_margin_loss_backward")
_CTC_BACKWARD = operator("jittensor::ctc_backward")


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


derivative(
    "jittensor::cross_entropy",
    self=logit_gradient,
    target=None,
    forward=lambda self_tangent, self, target, weight, reduction, ignore_index, smoothing, kept: (
        logit_slopes(self, target, weight, reduction, ignore_index, smoothing, kept) * self_tangent
    ).sum(1 if reduction == NONE else (0, 1)),
)


joint(
    "jittensor::linear_cross_entropy",
    "input linear_weight linear_bias",
    linear.gradients,
    constants="target",
    forward=linear.tangent,
)


def _multilabel_tangent(
    self_tangent: Tensor, self: Tensor, target: Tensor, reduction: int, is_target: Tensor
) -> Tensor:
    slopes = _MULTILABEL_BACKWARD.call(self.new_ones(self.shape[:-1]), self, target, NONE, is_target)
    return reduce_losses((slopes * self_tangent).sum(-1), reduction)


# The loss is piecewise linear, so its slopes are constants.
derivative(
    "multilabel_margin_loss_forward",
    self=lambda grad, self, target, reduction, is_target: _MULTILABEL_BACKWARD.call(
        grad, self, target, reduction, is_target
    ),
    target=None,
    forward=_multilabel_tangent,
)
derivative(
    "multilabel_margin_loss_backward",
    grad_output=_multilabel_tangent,
    self=None,
    target=None,
    is_target=None,
    forward=lambda grad_output_tangent, self, target, reduction, is_target: _MULTILABEL_BACKWARD.call(
        grad_output_tangent, self, target, reduction, is_target
    ),
)
derivative(
    "jittensor::ctc",
    log_probs=lambda grad, losses, paths, log_probs, labels, input_lengths, target_lengths, blank: _CTC_BACKWARD.call(
        grad, losses, paths, log_probs, labels, input_lengths, target_lengths, blank
    ),
    forward=lambda log_probs_tangent, losses, paths, log_probs, labels, input_lengths, target_lengths, blank: (
        _CTC_BACKWARD.call(
            losses.new_ones(losses.shape), losses, paths, log_probs, labels, input_lengths, target_lengths, blank
        )
        * log_probs_tangent
    ).sum((0, 2)),
)
