from __future__ import annotations

import math
from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.norm import meta
from jittensor.kernels.norm.batch_forms import move_towards

_LAYER_NORM, _RMS_NORM, _BATCH_NORM = map(operator, ("native_layer_norm", "_fused_rms_norm", "native_batch_norm"))
_GROUP_NORM = operator("native_group_norm")


def layer_norm(
    input: Tensor, normalized_shape: Shape, weight: Tensor | None, bias: Tensor | None, eps: float, cudnn_enable: bool
) -> Tensor:
    return _LAYER_NORM.call(input, normalized_shape, weight, bias, eps)[0]


def rms_norm(input: Tensor, normalized_shape: Shape, weight: Tensor | None, eps: float | None) -> Tensor:
    if not input._spec.dtype.is_complex:
        result = _RMS_NORM.call(input, normalized_shape, weight, eps)[0]
        return result if input._spec.is_contiguous else result.contiguous(memory_format=input._spec.suggested_format)
    meta.check_rms_shapes(input._spec, normalized_shape, None if weight is None else weight._spec)
    mean_square = (input * input).mean(tuple(range(-len(normalized_shape), 0)), keepdim=True)
    result = input * (mean_square + (meta.default_eps(input.dtype) if eps is None else eps)).rsqrt()
    return result if weight is None else (result * weight).to(input.dtype)


def batch_norm(input: Tensor, weight: Tensor | None, bias: Tensor | None, *others: Any) -> Tensor:
    if input._spec.numel:
        return _BATCH_NORM.call(input, weight, bias, *others[:-1])[0]
    # An empty batch has no statistics, but the parameters still get gradients, of zero.
    result = input.clone()
    for parameter in (weight, bias):
        result = result if parameter is None else result + parameter.sum()
    return result


def group_norm(input: Tensor, num_groups: int, weight: Any, bias: Any, eps: float, cudnn_enabled: bool) -> Tensor:
    shape = input._spec.shape
    if len(shape) < 2:
        raise RuntimeError("the input must have at least 2 dimensions")
    sizes = shape[0], shape[1], math.prod(shape[2:]), num_groups
    if sizes[2] != 1 or not input._spec.numel:
        return _GROUP_NORM.call(input, weight, bias, *sizes, eps)[0]
    # With one element in a channel, a group is a row of a layer norm, whose kernels take many channels at a time.
    of_weight, of_bias = [None if each is None else each._spec for each in (weight, bias)]
    meta.group_norm(input._spec, of_weight, of_bias, *sizes, None)
    rows = input.to(dtypes.compute_type(input.dtype)).reshape(shape[0], num_groups, -1)
    result = _LAYER_NORM.call(rows, rows._spec.shape[2:], None, None, eps)[0].view(shape[:2])
    result = result if weight is None else result * weight
    return (result if bias is None else result + bias).view(shape).to(input.dtype)


def instance_norm(
    input: Tensor,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    x = input.contiguous()
    if not use_input_stats:
        return batch_norm(x, weight, bias, running_mean, running_var, False, momentum, eps, False)
    if (running_mean is None) != (running_var is None):
        raise ValueError("running_mean and running_var must both be given, or neither")
    if running_mean is not None:
        meta.check_per_channel(x._spec, running_mean=running_mean._spec, running_var=running_var._spec)
    result = group_norm(x, max(1, x.shape[1]) if x.ndim > 1 else 1, weight, bias, eps, False)
    if running_mean is not None and x.numel():
        # The saved reciprocal has lost a variance that is much less than `eps`, so it is measured again.
        variance, mean = aten.var_mean(x.detach().to(dtypes.compute_type(x.dtype)).view(*x.shape[:2], -1), 2)
        move_towards(running_mean, mean.mean(0), momentum)
        move_towards(running_var, variance.mean(0), momentum)
    return result
