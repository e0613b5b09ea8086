"""Activation functions, and their derivatives fused with the product by a gradient."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import conj, fast_min, fma, like, where
from jittensor.core import dtypes
from jittensor.core.dtypes import dtype
from jittensor.core.promotion import result_type
from jittensor.core.shapes import wrap_dim
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.pointwise import logic
from jittensor.kernels.pointwise.elementary import exp, expm1, log1p, normal_tail, sigmoid
from jittensor.kernels.pointwise.engine import (
    FLOATS,
    INEXACT,
    REALS,
    Pointwise,
    fitting,
    map_elements,
    pointwise,
    promoting,
    require,
    result_spec,
)
from jittensor.kernels.pointwise.unary import logistic

# The tanh approximation of GELU is x sigmoid(x (GELU_LINEAR + GELU_CUBIC x^2)).
GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715 * GELU_LINEAR
NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)
# From here on mish is the identity, and the fourth power of e^x still fits a float32.
_MISH_LIMIT = 21.0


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


@pointwise(promoting(FLOATS, 1), prepare=fitting, rounds_scalars=False, cost=0.4)
def elu(x: Any, alpha: Any, scale: Any, input_scale: Any) -> Any:
    return where(x > 0, x * scale, expm1(x * input_scale) * (alpha * scale))


def _elu_gradient_type(grad_output: Spec, *others: Any) -> dtype:
    return require(result_type(grad_output, others[-1]), FLOATS)


@pointwise(_elu_gradient_type, prepare=fitting, rounds_scalars=False, cost=0.4)
def elu_backward(grad: Any, alpha: Any, scale: Any, input_scale: Any, is_result: bool, x: Any) -> Any:
    height = x + alpha * scale if is_result else alpha * scale * exp(x * input_scale)
    return grad * where(x <= 0, input_scale * height, scale)


@pointwise(promoting(FLOATS), cost=0.8)
def log_sigmoid(x: Any) -> Any:
    return fast_min(0.0, x) - log1p(exp(-abs(x)))


@pointwise(promoting(FLOATS), cost=0.4)
def mish(x: Any) -> Any:
    # With e = exp(x) and n = e (e + 2), tanh(log(1 + e)) is n / (n + 2).
    e = exp(fast_min(_MISH_LIMIT, x))
    n = e * (e + 2.0)
    return x * (n / (n + 2.0))


@pointwise(promoting(FLOATS), cost=0.5)
def mish_backward(grad: Any, x: Any) -> Any:
    limited = fast_min(_MISH_LIMIT, x)
    e = exp(limited)
    n = e * (e + 2.0)
    return grad * (fma(limited, 4.0 * fma(e, e, e), n * (n + 2.0)) / ((n + 2.0) * (n + 2.0)))


def _ramp(x: Any) -> Any:
    return min(max(x + 3.0, 0.0), 6.0) / 6.0


hardsigmoid = Pointwise(_ramp, promoting(FLOATS))


@pointwise(promoting(FLOATS))
def hardsigmoid_backward(grad: Any, x: Any) -> Any:
    return where(abs(x) < 3.0, grad * (1 / 6), 0.0)


@pointwise(promoting(FLOATS))
def hardswish(x: Any) -> Any:
    return x * _ramp(x)


@pointwise(promoting(FLOATS))
def hardswish_backward(grad: Any, x: Any) -> Any:
    return where(x <= -3.0, 0.0, where(x < 3.0, grad * fma(x, 1 / 3, 0.5), grad))


@pointwise(promoting(FLOATS, 1), prepare=fitting)
def hardshrink(x: Any, limit: Any) -> Any:
    return where(abs(x) <= limit, 0.0, x)


def _shrinkage(plan: Plan, of: dtype, self: Buffer, lambd: Scalar) -> tuple[Any, ...]:
    lambd.check(lambda value: value >= 0, "lambda must not be negative, but got {}")
    return self, lambd.fit(of)


@pointwise(promoting(FLOATS, 1), prepare=_shrinkage)
def softshrink(x: Any, limit: Any) -> Any:
    return where(x > limit, x - limit, where(x < -limit, x + limit, x * 0.0))


@pointwise(promoting(FLOATS, 2), prepare=fitting)
def shrink_backward(grad: Any, x: Any, limit: Any) -> Any:
    return where(abs(x) <= limit, 0.0, grad)


prelu = Pointwise(leaky_relu.function, promoting(FLOATS))


def prelu_backward_meta(grad_output: Spec, self: Spec, weight: Spec) -> tuple[Spec, Spec]:
    if not grad_output.dtype is self.dtype is weight.dtype:
        raise RuntimeError("expected all operands to have one dtype")
    return (prelu.meta(grad_output, self, weight),) * 2


def _by_slope(grad: Any, x: Any) -> Any:
    return where(x > 0, 0.0, grad * x)


def prelu_backward(plan: Plan, out: tuple[Buffer, Buffer], grad_output: Buffer, self: Buffer, weight: Buffer) -> None:
    map_elements(plan, leaky_relu_backward.function, out[0], grad_output, self, weight)
    map_elements(plan, _by_slope, out[1], grad_output, self)


def glu_meta(self: Spec, dim: int) -> Spec:
    if self.ndim == 0:
        raise RuntimeError("a 0-dimensional tensor cannot be halved")
    dim = wrap_dim(dim, self.ndim)
    if self.shape[dim] % 2:
        raise RuntimeError(f"dimension {dim} must be even to be halved, but has size {self.shape[dim]}")
    shape = [size // 2 if place == dim else size for place, size in enumerate(self.shape)]
    return result_spec(require(self.dtype, FLOATS), self.restrided(shape, self.strides))


def _halves(whole: Buffer, dim: int) -> tuple[Buffer, Buffer]:
    half = whole.shape[dim] // 2
    return whole.narrow(dim, 0, half), whole.narrow(dim, half, half)


def _gated(x: Any, gate: Any) -> Any:
    return x * sigmoid(gate)


def glu(plan: Plan, out: Buffer, self: Buffer, dim: int) -> None:
    map_elements(plan, _gated, out, *_halves(self, dim), cost=0.4)


def glu_backward_meta(grad_output: Spec, self: Spec, dim: int) -> Spec:
    result = glu_meta(self, dim)
    if grad_output.shape != result.shape or grad_output.dtype is not self.dtype:
        raise RuntimeError(f"expected a {self.dtype.name} gradient of shape {list(result.shape)}")
    return result_spec(self.dtype, self)


def _by_gate(by_value: Any, x: Any, gate: Any) -> Any:
    return by_value * x * sigmoid(-gate)


def glu_backward(plan: Plan, out: Buffer, grad_output: Buffer, self: Buffer, dim: int) -> None:
    (by_value, by_gate), (value, gate) = _halves(out, dim), _halves(self, dim)
    map_elements(plan, _gated, by_value, grad_output, gate, cost=0.4)
    map_elements(plan, _by_gate, by_gate, by_value, value, gate, cost=0.4)
