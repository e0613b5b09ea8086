"""The derivative of the cross entropy of class indices by its logits."""

from __future__ import annotations

from typing import Any

from jittensor.core import dtypes
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.loss.meta import MEAN, NONE

_CROSS_ENTROPY_BACKWARD = operator("jittensor::cross_entropy_backward")


def logit_slopes(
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


def logit_gradient(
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
        return logit_slopes(self, target, weight, reduction, ignore_index, smoothing, kept) * grad.unsqueeze(-1)
    return _CROSS_ENTROPY_BACKWARD.call(grad, self, target, weight, reduction, ignore_index, smoothing, kept)
