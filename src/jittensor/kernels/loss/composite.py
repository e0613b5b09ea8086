from __future__ import annotations

import math

from jittensor.core import dtypes
from jittensor.core.promotion import floating_type, result_type
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.loss.meta import MEAN, NONE, check_class_weights, check_reduction, loss_shape

_CROSS_ENTROPY, _NLL_LOSS, _NLL_LOSS2D = map(
    operator, ("jittensor::cross_entropy", "nll_loss_forward", "nll_loss2d_forward")
)
_SMOOTH_L1, _KL_DIV = operator("smooth_l1_loss"), operator("jittensor::kl_div")


def reduce_losses(losses: Tensor, reduction: int) -> Tensor:
    check_reduction(reduction)
    return losses if reduction == NONE else losses.mean() if reduction == MEAN else losses.sum()


def widened(x: Tensor) -> Tensor:
    return x.to(dtypes.compute_type(x.dtype)) if x.is_floating_point() else x


def l1_loss(self: Tensor, target: Tensor, reduction: int) -> Tensor:
    if self._spec.dtype.is_floating_point and target._spec.dtype.is_floating_point:
        return _SMOOTH_L1.call(self, target, reduction, 0.0)
    return reduce_losses((self - target).abs(), reduction)


def kl_div(self: Tensor, target: Tensor, reduction: int, log_target: bool) -> Tensor:
    if not (self._spec.dtype.is_floating_point and target._spec.dtype.is_floating_point):
        raise RuntimeError("the input and the target must be floating point")
    return _KL_DIV.call(self, target, reduction, log_target)


def poisson_nll_loss(input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: int) -> Tensor:
    dtype = floating_type(result_type(input._spec, target._spec))
    input, target = [each.to(dtypes.compute_type(dtype)) for each in (input, target)]
    rate, log_rate = (input.exp(), input) if log_input else (input, (input + eps).log())
    losses = rate - target * log_rate
    if full:
        log_factorial = (target + 0.5) * target.log() - target + 0.5 * math.log(math.tau)  # by Stirling's formula
        losses = losses + aten.where(target <= 1, 0, log_factorial)
    return reduce_losses(losses, reduction).to(dtype)


def nll_loss(self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int) -> Tensor:
    return _NLL_LOSS.call(self, target, weight, reduction, ignore_index)[0]


def nll_loss2d(self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int) -> Tensor:
    return _NLL_LOSS2D.call(self, target, weight, reduction, ignore_index)[0]


def nll_loss_nd(self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int) -> Tensor:
    if self.ndim in (1, 2):
        return nll_loss(self, target, weight, reduction, ignore_index)
    shape = loss_shape(self, target)
    inner = math.prod(shape[1:])
    images, labels = self.reshape(*self.shape[:2], 1, inner), target.reshape(shape[0], 1, inner)
    loss = nll_loss2d(images, labels, weight, reduction, ignore_index)
    return loss.view(shape) if reduction == NONE else loss


def _with_probabilities(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, smoothing: float
) -> Tensor:
    dim = int(self.ndim != 1)
    log_probabilities = aten.log_softmax(self, dim)
    classes = self.shape[dim]
    check_class_weights(weight, classes)
    if smoothing > 0 and classes:
        target = target * (1 - smoothing) + smoothing / classes
    terms = log_probabilities * target
    if weight is not None:
        terms = terms * weight.view(classes, *[1] * (self.ndim - 2))
    losses = reduce_losses(-terms.sum(dim), reduction)
    return losses * math.nan if reduction == MEAN and not classes else losses


def cross_entropy(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int, label_smoothing: float
) -> Tensor:
    if label_smoothing > 1:
        raise RuntimeError(f"label_smoothing must be between 0 and 1, got {label_smoothing}")
    spec, smoothing = self._spec, label_smoothing if label_smoothing > 0 else None
    if spec.shape == target._spec.shape:
        if not target.is_floating_point():
            raise RuntimeError("a target with the shape of the input holds probabilities, and must be floating point")
        if ignore_index >= 0:
            raise RuntimeError("ignore_index is not supported for a target of probabilities")
        return _with_probabilities(self, target, weight, reduction, label_smoothing)
    if spec.ndim == 2:
        return _CROSS_ENTROPY.call(self, target, weight, reduction, ignore_index, smoothing)[0]
    if spec.ndim == 0:
        raise IndexError("the input has no dimension of classes")
    shape, dim = loss_shape(spec, target._spec), int(spec.ndim > 1)
    rows = self.movedim(dim, -1).reshape(target.numel(), spec.shape[dim])
    loss = _CROSS_ENTROPY.call(rows, target.reshape(-1), weight, reduction, ignore_index, smoothing)[0]
    return loss.view(shape) if reduction == NONE else loss
