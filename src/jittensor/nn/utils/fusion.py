"""Folding a batch norm into the layer before it, for evaluation."""

from __future__ import annotations

import copy
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.nn.modules.module import Module
from jittensor.nn.parameter import Parameter

__all__ = ["fuse_conv_bn_eval", "fuse_conv_bn_weights", "fuse_linear_bn_eval", "fuse_linear_bn_weights"]


def fuse_conv_bn_weights(
    conv_w: Tensor,
    conv_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor | None,
    bn_b: Tensor | None,
    transpose: bool = False,
) -> tuple[Parameter, Parameter]:
    """The weight and bias of one convolution that does the work of both layers."""
    scale = (bn_rv + bn_eps).rsqrt() * (1 if bn_w is None else bn_w)
    weight = conv_w * scale.reshape(-1, *[1] * (conv_w.ndim - 1 - transpose))
    bias = (-bn_rm if conv_b is None else conv_b - bn_rm) * scale + (0 if bn_b is None else bn_b)
    return (
        Parameter(weight.to(conv_w.dtype), conv_w.requires_grad),
        Parameter(bias.to((conv_w if conv_b is None else conv_b).dtype), conv_b is not None and conv_b.requires_grad),
    )


def fuse_linear_bn_weights(
    linear_w: Tensor, linear_b: Tensor | None, bn_rm: Tensor, bn_rv: Tensor, bn_eps: float, bn_w: Tensor, bn_b: Tensor
) -> tuple[Parameter, Parameter]:
    """The weight and bias of one linear layer that does the work of both layers."""
    return fuse_conv_bn_weights(linear_w, linear_b, bn_rm, bn_rv, bn_eps, bn_w, bn_b)


def fuse_conv_bn_eval(conv: Module, bn: Module, transpose: bool = False) -> Any:
    """A copy of `conv` that gives `bn(conv(input))`. Pass `transpose` for a transposed convolution."""
    if conv.training or bn.training or bn.running_mean is None or bn.running_var is None:
        raise AssertionError("fusion needs both layers in evaluation mode, and running statistics")
    fused = copy.deepcopy(conv)
    statistics = bn.running_mean, bn.running_var, bn.eps
    fused.weight, fused.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics, bn.weight, bn.bias, transpose)
    return fused


def fuse_linear_bn_eval(linear: Module, bn: Module) -> Any:
    """A copy of `linear` that gives `bn(linear(input))`."""
    if bn.num_features not in (1, linear.out_features):
        raise AssertionError(f"fuse_linear_bn_eval: {linear.out_features} features meet a norm of {bn.num_features}")
    return fuse_conv_bn_eval(linear, bn)
