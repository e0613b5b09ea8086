from __future__ import annotations

from typing import Any

from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator
from jittensor.kernels.norm import meta

_LAYER_NORM, _RMS_NORM, _BATCH_NORM = map(operator, ("native_layer_norm", "_fused_rms_norm", "native_batch_norm"))


def layer_norm(
    input: Tensor, normalized_shape: Shape, weight: Tensor | None, bias: Tensor | None, eps: float, cudnn_enable: bool
) -> Tensor:
    return _LAYER_NORM.call(input, normalized_shape, weight, bias, eps)[0]


def rms_norm(input: Tensor, normalized_shape: Shape, weight: Tensor | None, eps: float | None) -> Tensor:
    if not input._spec.dtype.is_complex:
        return _RMS_NORM.call(input, normalized_shape, weight, eps)[0]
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
