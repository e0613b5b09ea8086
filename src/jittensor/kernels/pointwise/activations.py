"""Activation functions, and their derivatives fused with the product by a gradient."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import conj, fma, like, where
from jittensor.core import dtypes
from jittensor.core.dtypes import dtype
from jittensor.core.promotion import result_type
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.pointwise import logic
from jittensor.kernels.pointwise.elementary import exp, log1p, normal_tail, sigmoid
from jittensor.kernels.pointwise.engine import FLOATS, INEXACT, REALS, Pointwise, fitting, pointwise, promoting, require
from jittensor.kernels.pointwise.unary import logistic

# The tanh approximation of GELU is x sigmoid(x (GELU_LINEAR + GELU_CUBIC x^2)).
GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715 * GELU_LINEAR
NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)


@pointwise(promoting(REALS))
def relu(x: Any) -> Any:
    return where(x < 0, like(0, x), x)


@pointwise(promoting(REALS, 1), prepare=fitting, rounds_scalars=False)
def threshold(x: Any, limit: Any, value: Any) -> Any:
    return where(x <= limit, value, x)


@pointwise(promoting(REALS, 2), prepare=fitting, rounds_scalars=False)
def threshold_backward(grad: Any, x: Any, limit: Any) -> Any:
    return where(x <= limit, like(0, grad), grad)


@pointwise(promoting(FLOATS, 1), prepare=fitting, rounds_scalars=False)
def leaky_relu(x: Any, slope: Any) -> Any:
    return where(x > 0, x, x * slope)


def _slope(
    plan: Plan, of: dtype, grad_output: Buffer, self: Buffer, slope: Scalar, self_is_result: bool
) -> tuple[Any, ...]:
    if self_is_result:
        slope.check(lambda value: value >= 0, "the result does not give the input's sign for the negative slope {}")
    return grad_output, self, slope


@pointwise(promoting(FLOATS, 2), prepare=_slope, rounds_scalars=False)
def leaky_relu_backward(grad: Any, x: Any, slope: Any) -> Any:
    return where(x > 0, grad, grad * slope)


def _limits(plan: Plan, of: dtype, self: Buffer, low: Scalar, high: Scalar) -> list[Any]:
    if not of.is_signed:
        low.check(lambda *limits: min(limits) > -1, "an unsigned type cannot take the limits {} and {}", high)
    return fitting(plan, of, self, low, high)


hardtanh = Pointwise(logic.clamp.function, promoting(REALS, 1), prepare=_limits)


@pointwise(promoting(FLOATS, 2), prepare=fitting, rounds_scalars=False)
def hardtanh_backward(grad: Any, x: Any, low: Any, high: Any) -> Any:
    return where((x <= low) | (x >= high), 0.0, grad)


@pointwise(promoting(INEXACT))
def tanh_backward(grad: Any, y: Any) -> Any:
    return grad * conj(fma(-y, y, 1.0))


@pointwise(promoting(INEXACT))
def sigmoid_backward(grad: Any, y: Any) -> Any:
    return grad * conj((1.0 - y) * y)


@pointwise(promoting(INEXACT), cost=0.4)
def silu(x: Any) -> Any:
    return x * logistic(x)


@pointwise(promoting(INEXACT), cost=0.5)
def silu_backward(grad: Any, x: Any) -> Any:
    share = logistic(x)
    return grad * conj(share * fma(x, 1.0 - share, 1.0))


def _gelu_type(*arguments: Spec | str) -> dtypes.dtype:
    *operands, approximate = arguments
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"approximate must be 'none' or 'tanh', got {approximate!r}")
    return require(result_type(*operands), FLOATS)


def _normal_cdf(x: Any) -> Any:
    tail = normal_tail(abs(x))
    return where(x < 0, tail, 1.0 - tail)


@pointwise(_gelu_type, cost=0.5)
def gelu(x: Any, approximate: str) -> Any:
    return x * (_normal_cdf(x) if approximate == "none" else sigmoid(x * fma(x * x, GELU_CUBIC, GELU_LINEAR)))


@pointwise(_gelu_type, cost=0.8)
def gelu_backward(grad: Any, x: Any, approximate: str) -> Any:
    if approximate == "none":
        return grad * fma(x * NORMAL_PEAK, exp(-0.5 * x * x), _normal_cdf(x))
    share = sigmoid(x * fma(x * x, GELU_CUBIC, GELU_LINEAR))
    return grad * fma(x * share * (1.0 - share), fma(x * x, 3 * GELU_CUBIC, GELU_LINEAR), share)


@pointwise(promoting(FLOATS, 1), prepare=fitting, rounds_scalars=False, cost=0.8)
def softplus(x: Any, beta: Any, limit: Any) -> Any:
    return where(x * beta > limit, x, log1p(exp(x * beta)) / beta)


@pointwise(promoting(FLOATS, 2), prepare=fitting, rounds_scalars=False, cost=0.5)
def softplus_backward(grad: Any, x: Any, beta: Any, limit: Any) -> Any:
    return where(x * beta > limit, grad, grad * sigmoid(x * beta))
