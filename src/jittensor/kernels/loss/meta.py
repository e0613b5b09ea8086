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


def mse_loss(self: Spec, target: Spec, reduction: int) -> Spec:
    return _reduced(result_spec(require(result_type(self, target), FLOATS), self, target), reduction)


def mse_loss_backward(grad_output: Spec, self: Spec, target: Spec, reduction: int) -> Spec:
    check_reduction(reduction)
    return result_spec(require(result_type(grad_output, self, target), FLOATS), self, target, grad_output)


def binary_cross_entropy_with_logits(
    self: Spec, target: Spec, weight: Spec | None, pos_weight: Spec | None, reduction: int
) -> Spec:
    if not (self.dtype.is_floating_point and target.dtype.is_floating_point):
        raise RuntimeError("the input and the target must be floating point")
    for each in (self, weight, pos_weight):
        if each is not None:
            broadcast_strides(each.shape, each.strides, target.shape)
            require(result_type(each, target), FLOATS)
    return _reduced(target.like(), reduction)
