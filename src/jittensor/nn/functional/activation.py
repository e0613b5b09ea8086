"""Activation functions."""

from __future__ import annotations

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.binding import bind_function

__all__ = [
    "gelu", "hardtanh", "hardtanh_", "leaky_relu", "leaky_relu_", "relu", "relu6", "relu_", "sigmoid", "silu",
    "softplus", "tanh", "threshold", "threshold_",
]  # fmt: skip

gelu = bind_function("gelu", "function")
hardtanh_ = bind_function("hardtanh_", "function")
leaky_relu_ = bind_function("leaky_relu_", "function")
relu_ = bind_function("relu_", "function")
sigmoid = bind_function("sigmoid", "function")
softplus = bind_function("softplus", "function")
tanh = bind_function("tanh", "function")
threshold_ = bind_function("threshold_", "function")


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(input, 0)`."""
    return aten.relu_(input) if inplace else aten.relu(input)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """`input`, clamped between 0 and 6."""
    return hardtanh(input, 0.0, 6.0, inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    return aten.silu_(input) if inplace else aten.silu(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and `negative_slope * input` elsewhere."""
    return (aten.leaky_relu_ if inplace else aten.leaky_relu)(input, negative_slope)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """`input`, clamped between `min_val` and `max_val`."""
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val {min_val} is greater than max_val {max_val}")
    return (aten.hardtanh_ if inplace else aten.hardtanh)(input, min_val, max_val)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`input` where it is above `threshold`, and `value` elsewhere."""
    return (aten.threshold_ if inplace else aten.threshold)(input, threshold, value)
