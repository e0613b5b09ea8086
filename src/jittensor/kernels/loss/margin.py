"""Losses that ask for a margin between scores or distances."""

from __future__ import annotations

from collections.abc import Callable

from jittensor.core.promotion import floating_type, result_type
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.loss.composite import reduce_losses, widened
from jittensor.kernels.loss.meta import check_class_weights, check_scores

_MULTILABEL = operator("multilabel_margin_loss_forward")
# Added to each squared length, so that a vector of zeros has a cosine of 0.
_COSINE_EPS = 1e-12


def _check_same_rank(*operands: Tensor) -> None:
    if len({each.ndim for each in operands}) > 1:
        raise RuntimeError("the operands must have the same number of dimensions")


def hinge_embedding_loss(self: Tensor, target: Tensor, margin: float, reduction: int) -> Tensor:
    shortfall = (margin - self).clamp_min(0).to(self.dtype)
    return reduce_losses(aten.where(target != 1, shortfall, 0) + aten.where(target != -1, self, 0), reduction)


def margin_ranking_loss(input1: Tensor, input2: Tensor, target: Tensor, margin: float, reduction: int) -> Tensor:
    _check_same_rank(input1, input2, target)
    return reduce_losses((target * (input2 - input1) + margin).clamp_min(0), reduction)


def cosine_embedding_loss(input1: Tensor, input2: Tensor, target: Tensor, margin: float, reduction: int) -> Tensor:
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError("the inputs must be two matrices with a 1-d target, or two vectors with a 0-d target")
    a, b = widened(input1), widened(input2)
    cosine = (a * b).sum(-1) / (((a * a).sum(-1) + _COSINE_EPS) * ((b * b).sum(-1) + _COSINE_EPS)).sqrt()
    losses = aten.where(target == 1, 1 - cosine, aten.where(target == -1, (cosine - margin).clamp_min(0), 0))
    return reduce_losses(losses, reduction).to(floating_type(result_type(input1._spec, input2._spec)))


def triplet_loss(
    distance: Callable[[Tensor, Tensor], Tensor], triplet: tuple[Tensor, ...], margin: float, swap: bool, reduction: int
) -> Tensor:
    anchor, positive, negative = triplet
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = aten.minimum(far, distance(positive, negative))
    return reduce_losses((margin + near - far).clamp_min(0), reduction)


def triplet_margin_loss(
    anchor: Tensor, positive: Tensor, negative: Tensor, margin: float, p: float, eps: float, swap: bool, reduction: int
) -> Tensor:
    _check_same_rank(anchor, positive, negative)
    triplet = anchor, positive, negative
    return triplet_loss(lambda a, b: aten.pairwise_distance(a, b, p, eps), triplet, margin, swap, reduction)


def multi_margin_loss(
    self: Tensor, target: Tensor, p: float, margin: float, weight: Tensor | None, reduction: int
) -> Tensor:
    check_scores(self._spec, target._spec)
    if p not in (1, 2):
        raise RuntimeError(f"p must be 1 or 2, got {p}")
    rows, classes = (1, 1, *self.shape)[-2:]
    if target.ndim > 1 or target.numel() != rows:
        raise RuntimeError(f"the target must be a vector of {rows} classes")
    check_class_weights(weight, classes)
    if weight is not None and weight.dtype is not self.dtype:
        raise RuntimeError("the weight must have the dtype of the input")
    scores, labels = widened(self).reshape(rows, classes), target.reshape(rows, 1)
    # A shortfall of 0 at the target leaves it out of the sum.
    shortfalls = (scores + (margin - scores.gather(1, labels))).scatter_(1, labels, 0).relu_()
    losses = (shortfalls if p == 1 else shortfalls.square()).sum(1) / classes
    if weight is not None:
        losses = losses * weight.index_select(0, labels.view(rows))
    return reduce_losses(losses.view(target.shape), reduction).to(self.dtype)


def multilabel_margin_loss(self: Tensor, target: Tensor, reduction: int) -> Tensor:
    return _MULTILABEL.call(self, target, reduction)[0]
