"""A backward pass that is itself recorded cannot use the fused kernels, and takes the formulas of `_Normal`."""

from __future__ import annotations

from typing import Any

from jittensor.autograd.rules import joint
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator
from jittensor.kernels.norm.meta import default_eps

_LAYER_BACKWARD = operator("native_layer_norm_backward")
_RMS_BACKWARD = operator("_fused_rms_norm_backward")
_BATCH_BACKWARD = operator("native_batch_norm_backward")
_GROUP_BACKWARD = operator("native_group_norm_backward")

Needs = tuple[bool, ...]


class _Normal:
    """An input normalised over `dims` with plain operators, by its own statistics unless `fixed` ones are given.

    Parameters broadcast against it once they have the shape `parameter_shape`.
    """

    def __init__(
        self, input: Tensor, dims: Shape, parameter_shape: Shape, eps: float, centred: bool = True, fixed: Any = None
    ) -> None:
        self.dims, self.parameter_shape, self.centred, self.is_fixed = dims, parameter_shape, centred, bool(fixed)
        self.dtype = dtypes.compute_type(input.dtype)
        x = input.to(self.dtype)
        if fixed:
            deviation, variance = x - self.aligned(fixed[0]), self.aligned(fixed[1])
        else:
            deviation = x - self.mean(x) if centred else x
            variance = self.mean(deviation * deviation)
        self.rstd = (variance + eps).rsqrt()
        self.value = deviation * self.rstd

    def mean(self, x: Tensor) -> Tensor:
        return x.mean(self.dims, keepdim=True)

    def aligned(self, parameter: Tensor) -> Tensor:
        return parameter.to(self.dtype).reshape(self.parameter_shape)

    def scaled(self, x: Tensor, weight: Tensor | None) -> Tensor:
        return x if weight is None else x * self.aligned(weight)

    def through(self, vector: Tensor) -> Tensor:
        """The product with the Jacobian of `value`, which is symmetric."""
        if self.is_fixed:
            return vector * self.rstd
        projected = vector - self.value * self.mean(vector * self.value)
        return (projected - self.mean(vector) if self.centred else projected) * self.rstd

    def gradients(self, grad: Tensor, weight: Tensor | None, needs: Needs) -> tuple[Tensor | None, ...]:
        grad = grad.to(self.dtype)
        found = (
            self.through(self.scaled(grad, weight)) if needs[0] else None,
            (grad * self.value).sum_to_size(self.parameter_shape) if needs[1] else None,
            grad.sum_to_size(self.parameter_shape) if any(needs[2:]) else None,
        )
        return found[: len(needs)]

    def tangent(self, weight: Any, input_tangent: Tensor, weight_tangent: Any, bias_tangent: Any = None) -> Tensor:
        result = self.scaled(self.through(input_tangent.to(self.dtype)), weight)
        if weight_tangent is not None:
            result = result + self.scaled(self.value, weight_tangent)
        return result if bias_tangent is None else result + self.aligned(bias_tangent)


def _over_last(input: Tensor, shape: Shape, eps: float | None, centred: bool) -> _Normal:
    eps = default_eps(input.dtype) if eps is None else eps
    return _Normal(input, tuple(range(-len(shape), 0)), shape, eps, centred)


def _over_batch(input: Tensor, running_mean: Any, running_var: Any, training: bool, eps: float) -> _Normal:
    shape = (input.shape[1],) + (1,) * (input.ndim - 2)
    fixed = None if training else (running_mean, running_var)
    return _Normal(input, (0, *range(2, input.ndim)), shape, eps, fixed=fixed)


def _layer_norm(
    grad: Tensor,
    input: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    result1: Tensor,
    result2: Tensor,
    needs: Needs,
) -> Any:
    if thread.grad_enabled:
        return _over_last(input, normalized_shape, eps, True).gradients(grad, weight, needs)
    return _LAYER_BACKWARD.call(grad, input, normalized_shape, result1, result2, weight, bias, needs)


def _rms_norm(
    grad: Tensor, input: Tensor, normalized_shape: Shape, weight: Any, eps: float | None, result1: Tensor, needs: Needs
) -> Any:
    if thread.grad_enabled:
        return _over_last(input, normalized_shape, eps, False).gradients(grad, weight, needs)
    return _RMS_BACKWARD.call(grad, input, normalized_shape, result1, weight, needs)


def _batch_norm(
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    bias_spec: Any,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    eps: float,
    result1: Tensor,
    result2: Tensor,
    needs: Needs,
) -> Any:
    if thread.grad_enabled:
        found = _over_batch(input, running_mean, running_var, training, eps).gradients(grad, weight, needs)
    else:
        arguments = grad, input, weight, running_mean, running_var, result1, result2, training, eps, needs
        found = _BATCH_BACKWARD.call(*arguments)
    return found[0], _shaped(found[1], weight), _shaped(found[2], bias_spec)


def _shaped(gradient: Tensor | None, parameter: Any) -> Tensor | None:
    """The weight and bias of a batch norm may have any shape."""
    return gradient if gradient is None or gradient.shape == parameter.shape else gradient.reshape(parameter.shape)


def _layer_norm_tangent(
    input: Tensor,
    normalized_shape: Shape,
    weight: Any,
    eps: float,
    input_tangent: Tensor,
    weight_tangent: Any,
    bias_tangent: Any,
) -> Tensor:
    return _over_last(input, normalized_shape, eps, True).tangent(weight, input_tangent, weight_tangent, bias_tangent)


def _rms_norm_tangent(
    input: Tensor, normalized_shape: Shape, weight: Any, eps: float | None, input_tangent: Tensor, weight_tangent: Any
) -> Tensor:
    return _over_last(input, normalized_shape, eps, False).tangent(weight, input_tangent, weight_tangent)


def _batch_norm_tangent(
    input: Tensor,
    weight: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    eps: float,
    input_tangent: Tensor,
    weight_tangent: Any,
    bias_tangent: Any,
) -> Tensor:
    normal = _over_batch(input, running_mean, running_var, training, eps)
    return normal.tangent(weight, input_tangent, weight_tangent, bias_tangent)


def _over_groups(input: Tensor, samples: int, channels: int, plane: int, group: int, eps: float) -> _Normal:
    size = channels // group
    return _Normal(input.reshape(samples, group, size, plane), (2, 3), (group, size, 1), eps)


def _through_statistics(normal: _Normal, of_mean: Tensor | None, of_rstd: Tensor | None) -> Tensor:
    shape, share = normal.rstd.shape, 1 / max(1, normal.value.shape[2] * normal.value.shape[3])
    found = normal.value.new_zeros(()) if of_mean is None else of_mean.reshape(shape) * share
    if of_rstd is not None:
        found = found - normal.value * (of_rstd.reshape(shape) * normal.rstd.square() * share)
    return found.expand(normal.value.shape)


def _group_norm(
    grads: tuple[Tensor | None, ...],
    input: Tensor,
    weight: Tensor | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    eps: float,
    result1: Tensor,
    result2: Tensor,
    needs: Needs,
) -> Any:
    grad, of_mean, of_rstd = grads
    if not thread.grad_enabled and of_mean is None and of_rstd is None:
        return _GROUP_BACKWARD.call(grad, input, result1, result2, weight, N, C, HxW, group, needs)
    normal = _over_groups(input, N, C, HxW, group, eps)
    grad = normal.value.new_zeros(normal.value.shape) if grad is None else grad.reshape(normal.value.shape)
    of_input, *others = normal.gradients(grad, weight, needs)
    if of_input is not None:
        of_input = (of_input + _through_statistics(normal, of_mean, of_rstd)).reshape(input.shape)
    return of_input, *[None if each is None else each.reshape(C) for each in others]


def _group_norm_tangent(
    input: Tensor,
    weight: Any,
    N: int,
    C: int,
    HxW: int,
    group: int,
    eps: float,
    input_tangent: Tensor,
    weight_tangent: Any,
    bias_tangent: Any,
) -> tuple[Tensor, ...]:
    normal = _over_groups(input, N, C, HxW, group, eps)
    change = input_tangent.to(normal.dtype).reshape(normal.value.shape)
    of_rstd = -normal.rstd.square() * normal.mean(change * normal.value)
    result = normal.tangent(weight, change, weight_tangent, bias_tangent)
    return result.reshape(input.shape), normal.mean(change).reshape(N, group), of_rstd.reshape(N, group)


joint("native_group_norm", "input weight bias", _group_norm, forward=_group_norm_tangent)
joint("native_layer_norm", "input weight bias", _layer_norm, forward=_layer_norm_tangent)
joint("_fused_rms_norm", "input weight", _rms_norm, forward=_rms_norm_tangent)
joint("native_batch_norm", "input weight bias", _batch_norm, forward=_batch_norm_tangent)
