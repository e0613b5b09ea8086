from __future__ import annotations

from typing import Any

from jittensor.core import dtypes
from jittensor.core.promotion import result_type
from jittensor.core.shapes import Shape, broadcast_strides
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.kernels.pointwise.engine import FLOATS, require, result_spec

NONE, MEAN, SUM = range(3)


def check_reduction(reduction: int) -> None:
    if reduction not in (NONE, MEAN, SUM):
        raise ValueError(f"reduction must be 0 (none), 1 (mean) or 2 (sum), got {reduction}")


def _reduced(losses: Spec, reduction: int) -> Spec:
    check_reduction(reduction)
    return losses if reduction == NONE else losses.new(())


def loss_shape(self: Spec | Any, target: Spec | Any) -> Shape:
    """The shape of the losses of class indices, which is the input's without its classes."""
    if self.ndim == 0:
        raise ValueError("the input must have at least 1 dimension")
    if self.ndim == 1:
        if target.ndim > 1:
            raise RuntimeError("a 0-d or 1-d target is expected")
        if target.shape not in ((), (1,)):
            raise ValueError("a 1-d input takes one target")
        return ()
    shape = (self.shape[0], *self.shape[2:])
    if target.shape[:1] != shape[:1]:
        raise ValueError("the input and the target differ in batch size")
    if target.shape != shape:
        raise RuntimeError(f"the target must have the shape {list(shape)}")
    return shape


def check_class_weights(weight: Spec | Any, classes: int) -> None:
    if weight is not None and weight.shape != (classes,):
        raise RuntimeError(f"the weight must be a vector with a number for each of the {classes} classes")


def _class_loss(ranks: Shape, self: Spec, target: Spec, weight: Spec | None, reduction: int) -> Spec:
    if self.ndim not in ranks:
        raise RuntimeError(f"the input must have {' or '.join(map(str, ranks))} dimensions")
    shape = loss_shape(self, target)
    require(self.dtype, FLOATS)
    if target.dtype not in (dtypes.int64, dtypes.uint8):
        raise RuntimeError("class indices must be int64 or uint8")
    check_class_weights(weight, self.shape[self.ndim > 1])
    if weight is not None and weight.dtype is not self.dtype:
        raise RuntimeError("the weight must have the dtype of the input")
    return _reduced(self.new(shape), reduction)


def _check_like(name: str, given: Spec, wanted: Spec) -> None:
    if given.dtype is not wanted.dtype or (given.shape != wanted.shape and (given.numel, wanted.numel) != (1, 1)):
        raise RuntimeError(f"{name} must be {wanted}")


def nll_loss(self: Spec, target: Spec, weight: Spec | None, reduction: int, ignore_index: int) -> tuple[Spec, Spec]:
    return _class_loss((1, 2), self, target, weight, reduction), self.new(())


def nll_loss2d(self: Spec, target: Spec, weight: Spec | None, reduction: int, ignore_index: int) -> tuple[Spec, Spec]:
    return _class_loss((4,), self, target, weight, reduction), self.new(())


def cross_entropy(
    self: Spec, target: Spec, weight: Spec | None, reduction: int, ignore_index: int, smoothing: Scalar | None
) -> tuple[Spec, Spec]:
    loss = _class_loss((2,), self, target, weight, reduction)
    return loss, self.new((2 * self.shape[0] + 1,), dtypes.compute_type(self.dtype))


def _backward_of(forward: Any) -> Any:
    """For a backward operator that takes the gradient, the arguments of `forward`, and its second result."""

    def meta(grad_output: Spec, self: Spec, *others: Any) -> Spec:
        loss, kept = forward(self, *others[:-1])
        _check_like("the gradient", grad_output, loss)
        _check_like("the last argument", others[-1], kept)
        return self.new()

    return meta


nll_loss_backward = _backward_of(nll_loss)
nll_loss2d_backward = _backward_of(nll_loss2d)
cross_entropy_backward = _backward_of(cross_entropy)


def _promoted(*operands: Spec | None) -> Spec:
    given = [each for each in operands if each is not None]
    return result_spec(require(result_type(*given), FLOATS), *given)


def _check_broadcasts(target: Spec, *operands: Spec | None) -> None:
    for each in operands:
        if each is not None:
            broadcast_strides(each.shape, each.strides, target.shape)
            require(result_type(each, target), FLOATS)


def elementwise_loss(self: Spec, target: Spec, reduction: int, *options: Any) -> Spec:
    return _reduced(_promoted(self, target), reduction)


def elementwise_backward(grad_output: Spec, self: Spec, target: Spec, reduction: int, *options: Any) -> Spec:
    check_reduction(reduction)
    return _promoted(self, target, grad_output)


def weighted_backward(grad_output: Spec, self: Spec, target: Spec, *weights_and_reduction: Any) -> Spec:
    gradient = elementwise_backward(grad_output, self, target, weights_and_reduction[-1])
    _check_broadcasts(gradient, *weights_and_reduction[:-1])
    return gradient


def smooth_l1_loss(self: Spec, target: Spec, reduction: int, beta: Scalar) -> Spec:
    beta.check(lambda value: value >= 0, "beta must not be negative, got {}")
    return elementwise_loss(self, target, reduction)


def huber_loss(self: Spec, target: Spec, reduction: int, delta: Scalar) -> Spec:
    delta.check(lambda value: value > 0, "delta must be positive, got {}")
    return elementwise_loss(self, target, reduction).like(require(self.dtype, FLOATS))


def soft_margin_loss(self: Spec, target: Spec, reduction: int) -> Spec:
    require(self.dtype, FLOATS)
    _check_broadcasts(self, target)
    return _reduced(self.like(), reduction)


def binary_cross_entropy(self: Spec, target: Spec, weight: Spec | None, reduction: int) -> Spec:
    if target.dtype is not self.dtype:
        raise RuntimeError("the input and the target must have one dtype")
    _check_broadcasts(self, target, weight)
    return _reduced(self.like(), reduction)


def binary_cross_entropy_with_logits(
    self: Spec, target: Spec, weight: Spec | None, pos_weight: Spec | None, reduction: int
) -> Spec:
    if not (self.dtype.is_floating_point and target.dtype.is_floating_point):
        raise RuntimeError("the input and the target must be floating point")
    _check_broadcasts(target, self, weight, pos_weight)
    return _reduced(target.like(), reduction)


def gaussian_nll_loss(self: Spec, target: Spec, var: Spec, full: bool, eps: Scalar, reduction: int) -> Spec:
    return _reduced(_promoted(self, target, var), reduction)


def check_scores(self: Spec, target: Spec) -> None:
    """What the margin losses of several classes ask."""
    if self.ndim > 2 or self.shape[-1:] == (0,):
        raise RuntimeError("the input must be a vector or a matrix, with at least one class")
    require(self.dtype, FLOATS)
    if target.dtype is not dtypes.int64:
        raise RuntimeError("class indices must be int64")


def multilabel_margin_loss(self: Spec, target: Spec, reduction: int) -> tuple[Spec, Spec]:
    check_scores(self, target)
    if (target.shape or (1,)) != (self.shape or (1,)):
        raise RuntimeError("the target must have the shape of the input")
    return _reduced(self.new(self.shape[:-1]), reduction), self.new(target.shape)


multilabel_margin_loss_backward = _backward_of(multilabel_margin_loss)


def ctc(log_probs: Spec, labels: Spec, input_lengths: Spec, target_lengths: Spec, blank: int) -> tuple[Spec, Spec]:
    if log_probs.ndim != 3 or not log_probs.numel:
        raise RuntimeError("log_probs must be (time, batch, classes) or (time, classes), and not empty")
    if log_probs.dtype not in (dtypes.float32, dtypes.float64):
        raise NotImplementedError(f"not implemented for {log_probs.dtype.name}")
    frames, batch, classes = log_probs.shape
    if not 0 <= blank < classes:
        raise RuntimeError(f"blank must be one of the {classes} classes, got {blank}")
    if labels.ndim != 2 or labels.shape[0] != batch:
        raise RuntimeError(f"the targets must be concatenated, or have a row for each of the {batch} sequences")
    if not input_lengths.shape == target_lengths.shape == (batch,):
        raise RuntimeError(f"input_lengths and target_lengths must have a number for each of the {batch} sequences")
    if any(each.dtype is not dtypes.int64 for each in (labels, input_lengths, target_lengths)):
        raise RuntimeError("the targets and the lengths must be int64")
    if max(classes, labels.shape[1]) >= 1 << 29:
        raise RuntimeError("there must be fewer than 2**29 classes, and labels in a target")
    return log_probs.new((batch,)), log_probs.new((batch, frames + 1, 2 * labels.shape[1] + 1))


def ctc_backward(grad: Spec, losses: Spec, paths: Spec, log_probs: Spec, *others: Any) -> Spec:
    wanted = ctc(log_probs, *others)
    for name, given, spec in (("grad", grad, wanted[0]), ("losses", losses, wanted[0]), ("paths", paths, wanted[1])):
        _check_like(name, given, spec)
    return log_probs.new()
