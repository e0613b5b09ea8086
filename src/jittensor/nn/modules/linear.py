"""Fully connected layers."""

from __future__ import annotations

import math
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.nn import functional as F
from jittensor.nn import init
from jittensor.nn.modules.lazy import _LazyLayer
from jittensor.nn.modules.module import Module
from jittensor.nn.parameter import new_parameter

__all__ = ["Bilinear", "Identity", "LazyLinear", "Linear"]


def init_affine(weight: Tensor, bias: Tensor | None) -> None:
    """Draw both uniformly from within 1 / sqrt(fan_in) of zero."""
    init.kaiming_uniform_(weight, a=math.sqrt(5))
    if bias is not None:
        fan_in = math.prod(weight.shape[1:])
        bound = fan_in**-0.5 if fan_in else 0.0
        init.uniform_(bias, -bound, bound)


class Identity(Module):
    """Returns its input. It takes and ignores any arguments, so it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Linear(Module):
    """`input @ weight.T + bias`."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self.weight = new_parameter((out_features, in_features), device, dtype)
        self.register_parameter("bias", new_parameter((out_features,), device, dtype, bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init_affine(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{self._settings('in_features out_features')}, bias={self.bias is not None}"


class NonDynamicallyQuantizableLinear(Linear):
    """The output projection of `MultiheadAttention`, which uses its weights without calling it."""


class LazyLinear(_LazyLayer, Linear):
    """`Linear`, with the `in_features` of its first input."""

    cls_to_become = Linear

    def __init__(self, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None) -> None:
        super().__init__(0, out_features, bias, device, dtype)

    def _fit(self, input: Tensor) -> dict[str, tuple[int, ...]]:
        self.in_features = input.shape[-1]
        return {"weight": (self.out_features, self.in_features), "bias": (self.out_features,)}


class Bilinear(Module):
    """`input1 @ weight[i] @ input2 + bias[i]` for each output feature i."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if in1_features <= 0:
            raise ValueError(f"Bilinear: in1_features must be positive, got {in1_features}")
        self.in1_features, self.in2_features, self.out_features = in1_features, in2_features, out_features
        self.weight = new_parameter((out_features, in1_features, in2_features), device, dtype)
        self.register_parameter("bias", new_parameter((out_features,), device, dtype, bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = self.in1_features**-0.5
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{self._settings('in1_features in2_features out_features')}, bias={self.bias is not None}"
