"""Activation functions."""

from __future__ import annotations

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.binding import bind_function

__all__ = [
    "celu", "celu_", "elu", "elu_", "gelu", "glu", "hardshrink", "hardsigmoid", "hardswish", "hardtanh", "hardtanh_",
    "leaky_relu", "leaky_relu_", "logsigmoid", "mish", "prelu", "relu", "relu6", "relu_", "rrelu", "rrelu_", "selu",
    "selu_", "sigmoid", "silu", "softplus", "softshrink", "softsign", "tanh", "tanhshrink", "threshold", "threshold_",
]  # fmt: skip

celu_ = bind_function("celu_", "function")
elu_ = bind_function("elu_", "function")
gelu = bind_function("gelu", "function")
hardshrink = bind_function("hardshrink", "function")
hardtanh_ = bind_function("hardtanh_", "function")
leaky_relu_ = bind_function("leaky_relu_", "function")
logsigmoid = bind_function("log_sigmoid", "function")
prelu = bind_function("prelu", "function")
relu_ = bind_function("relu_", "function")
rrelu_ = bind_function("rrelu_", "function")
selu_ = bind_function("selu_", "function")
sigmoid = bind_function("sigmoid", "function")
softplus = bind_function("softplus", "function")
softshrink = bind_function("softshrink", "function")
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


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and `alpha * (exp(input) - 1)` elsewhere."""
    return (aten.elu_ if inplace else aten.elu)(input, alpha)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and `alpha * (exp(input / alpha) - 1)` elsewhere."""
    return (aten.celu_ if inplace else aten.celu)(input, alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
    return aten.selu_(input) if inplace else aten.selu(input)


def rrelu(
    input: Tensor, lower: float = 1.0 / 8, upper: float = 1.0 / 3, training: bool = False, inplace: bool = False
) -> Tensor:
    """`leaky_relu` with slopes drawn from `lower` to `upper` in training, and otherwise with their mean."""
    return (aten.rrelu_ if inplace else aten.rrelu)(input, lower, upper, training)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half of `dim` times the sigmoid of its second half."""
    return aten.glu(input, dim)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """`input / 6 + 1 / 2`, clamped between 0 and 1."""
    return aten.hardsigmoid_(input) if inplace else aten.hardsigmoid(input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return aten.hardswish_(input) if inplace else aten.hardswish(input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return aten.mish_(input) if inplace else aten.mish(input)


def softsign(input: Tensor) -> Tensor:
    """`input / (1 + abs(input))`."""
    return input / (aten.abs(input) + 1)


def tanhshrink(input: Tensor) -> Tensor:
    """`input - tanh(input)`."""
    return input - aten.tanh(input)
