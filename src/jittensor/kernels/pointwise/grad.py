from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from jittensor.autograd.rules import LINEAR, derivative, joint, pointwise
from jittensor.core.state import thread
from jittensor.dispatch import aten
from jittensor.kernels.pointwise.activations import GELU_CUBIC, GELU_LINEAR, NORMAL_PEAK

# A tensor or a number; the methods of tensors come from the declarations.
Value = Any


def _same(grad: Value) -> Value:
    return grad


def _zero(grad: Value) -> Value:
    return aten.zeros_like(grad)


def _times(grad: Value, factor: complex) -> Value:
    return grad if factor == 1 else grad * factor


def _kept(condition: Value, grad: Value) -> Value:
    return aten.where(condition, grad, 0)


# Arithmetic

pointwise("add.Tensor", self=_same, other=lambda grad, alpha: _times(grad, alpha))
pointwise("sub.Tensor", self=_same, other=lambda grad, alpha: grad * -alpha)
pointwise("rsub.Tensor", self=lambda grad, alpha: grad * -alpha, other=_same)
pointwise("rsub.Scalar", self=lambda grad, alpha: grad * -alpha)
pointwise("add.Scalar sub.Scalar remainder.Scalar fmod.Scalar", self=_same)
pointwise("mul.Tensor", self=lambda grad, other: grad * other, other=lambda grad, self: grad * self)
pointwise("mul.Scalar", self=lambda grad, other: grad * other)


def _by_divisor(grad: Value, self: Value, other: Value) -> Value:
    return -grad * (self / other / other)


def _by_dividend(grad: Value, other: Value, rounding_mode: str | None) -> Value:
    return _zero(grad) if rounding_mode else grad / other


def _by_modulus(grad: Value, self: Value, other: Value) -> Value:
    return -grad * aten.div(self, other, rounding_mode="floor")


pointwise("div.Tensor true_divide.Tensor", self=lambda grad, other: grad / other, other=_by_divisor)
pointwise("div.Scalar true_divide.Scalar", self=lambda grad, other: grad / other)
pointwise(
    "div.Tensor_mode",
    self=_by_dividend,
    other=lambda grad, self, other, rounding_mode: _zero(grad) if rounding_mode else _by_divisor(grad, self, other),
)
pointwise("div.Scalar_mode", self=_by_dividend)
pointwise("remainder.Tensor", self=_same, other=_by_modulus)
pointwise("remainder.Scalar_Tensor", other=_by_modulus)
pointwise(
    "fmod.Tensor", self=_same, other=lambda grad, self, other: -grad * aten.div(self, other, rounding_mode="trunc")
)


def _by_exponent(grad: Value, self: Value, exponent: Value, result: Value) -> Value:
    # 0^y is flat in y, where the logarithm would make its derivative NaN.
    is_flat = (self == 0) & ((exponent.imag == 0) & (exponent.real >= 0) if exponent.is_complex() else exponent >= 0)
    return grad * aten.where(is_flat, 0, result * aten.log(self.to(result.dtype)))


def _by_base(grad: Value, self: Value, exponent: Value) -> Value:
    exponent = exponent.to(aten.result_type(self, exponent))
    return _kept(exponent != 0, grad * (exponent * self ** (exponent - 1)))


pointwise("pow.Tensor_Tensor", self=_by_base, exponent=_by_exponent)
pointwise(
    "pow.Tensor_Scalar",
    self=lambda grad, self, exponent: grad * (self ** (exponent - 1) * exponent) if exponent else _zero(grad),
)
pointwise(
    "pow.Scalar",
    exponent=lambda grad, self, exponent, result: _by_exponent(grad, result.new_full((), self), exponent, result),
)


def _by_start(grad: Value, weight: Value) -> Value:
    return grad * (1 - weight)


def _by_end(grad: Value, weight: Value) -> Value:
    return grad * weight


pointwise("lerp.Scalar", self=_by_start, end=_by_end)
pointwise("lerp.Tensor", self=_by_start, end=_by_end, weight=lambda grad, self, end: grad * (end - self))
pointwise(
    "addcmul",
    self=_same,
    tensor1=lambda grad, tensor2, value: grad * _times(tensor2, value),
    tensor2=lambda grad, tensor1, value: grad * _times(tensor1, value),
)
pointwise(
    "addcdiv",
    self=_same,
    tensor1=lambda grad, tensor2, value: _times(grad, value) / tensor2,
    tensor2=lambda grad, tensor1, tensor2, value: _by_divisor(_times(grad, value), tensor1, tensor2),
)

# Functions of one number

pointwise("neg", self=lambda grad: -grad)
pointwise("sign floor ceil trunc round round.decimals", self=_zero)
pointwise("reciprocal", self=lambda grad, result: -grad * (result * result))
pointwise("square", self=lambda grad, self: grad * (self * 2))
pointwise("sqrt", self=lambda grad, result: grad / (result * 2))
pointwise("rsqrt", self=lambda grad, result: grad * -0.5 * result**3)
pointwise("exp", self=lambda grad, result: grad * result)
pointwise("exp2", self=lambda grad, result: grad * result * math.log(2))
pointwise("expm1", self=lambda grad, result: grad * (result + 1))
pointwise("log", self=lambda grad, self: grad / self)
pointwise("log2", self=lambda grad, self: grad / (self * math.log(2)))
pointwise("log10", self=lambda grad, self: grad / (self * math.log(10)))
pointwise("log1p", self=lambda grad, self: grad / (self + 1))
pointwise("sin", self=lambda grad, self: grad * aten.cos(self))
pointwise("cos", self=lambda grad, self: grad * -aten.sin(self))
pointwise("erf", self=lambda grad, self: grad * aten.exp(-(self * self)) * (2 / math.sqrt(math.pi)))
pointwise("nan_to_num", self=lambda grad, self: grad * aten.isfinite(self))

pointwise("frac", self=_same)
pointwise("frexp.Tensor", self=lambda grad, exponent: aten.ldexp(grad, -exponent))
pointwise(
    "ldexp.Tensor",
    self=lambda grad, other: aten.ldexp(grad, other),
    other=lambda grad, result: grad * result * math.log(2),
)


def _by_magnitude(grad: Value, self: Value, result: Value) -> Value:
    return grad * (aten.sign(self) * aten.sign(result))


pointwise("copysign.Tensor", self=_by_magnitude, other=_zero)
pointwise("copysign.Scalar", self=_by_magnitude)
pointwise("nextafter", self=lambda grad, self, other: _kept(self != other, grad), other=_zero)

# Sums of logarithms

pointwise(
    "logaddexp",
    self=lambda grad, self, other: grad * aten.sigmoid(self - other),
    other=lambda grad, self, other: grad * aten.sigmoid(other - self),
)
pointwise(
    "logaddexp2",
    self=lambda grad, self, other: grad * aten.sigmoid((self - other) * math.log(2)),
    other=lambda grad, self, other: grad * aten.sigmoid((other - self) * math.log(2)),
)


def _by_multiplier(grad: Value, self: Value, other: Value) -> Value:
    return aten.where((self == 0) & (other <= 0), 0, aten.xlogy(grad, other))


def _by_logarithm(grad: Value, self: Value, other: Value) -> Value:
    return grad * self / other


pointwise("xlogy.Tensor", self=_by_multiplier, other=_by_logarithm)
pointwise("xlogy.Scalar_Self", other=_by_logarithm)
pointwise("xlogy.Scalar_Other", self=_by_multiplier)

# Trigonometry


def _by_acosh(grad: Value, self: Value) -> Value:
    # One root of a complex product would cross its cut in the left half-plane.
    return grad * (aten.rsqrt(self + 1) * aten.rsqrt(self - 1) if self.is_complex() else aten.rsqrt(self * self - 1))


def _over_squared_distance(numerator: Value, x: Value, y: Value) -> Value:
    squared = aten.addcmul(x * x, y, y)
    return numerator / aten.where(squared == 0, math.inf, squared)


pointwise("tan", self=lambda grad, result: aten.addcmul(grad, grad, result * result))
pointwise("sinh", self=lambda grad, self: grad * aten.cosh(self))
pointwise("cosh", self=lambda grad, self: grad * aten.sinh(self))
pointwise("asin", self=lambda grad, self: grad * aten.rsqrt(1 - self * self))
pointwise("acos", self=lambda grad, self: grad * -aten.rsqrt(1 - self * self))
pointwise("atan", self=lambda grad, self: grad / (self * self + 1))
pointwise("asinh", self=lambda grad, self: grad * aten.rsqrt(self * self + 1))
pointwise("acosh", self=_by_acosh)
pointwise("atanh", self=lambda grad, self: grad / (1 - self * self))
pointwise("deg2rad", self=lambda grad: aten.deg2rad(grad))
pointwise("rad2deg", self=lambda grad: aten.rad2deg(grad))
pointwise(
    "atan2",
    self=lambda grad, self, other: grad * _over_squared_distance(other, self, other),
    other=lambda grad, self, other: -grad * _over_squared_distance(self, self, other),
)
pointwise(
    "hypot",
    self=lambda grad, self, result: grad * (self / result),
    other=lambda grad, other, result: grad * (other / result),
)

# Functions of complex numbers that have no complex derivative


def _by_direction(grad: Value, self: Value, result: Value) -> Value:
    if not self.is_complex():
        return grad.new_zeros(()).expand(grad.shape)
    return _kept(self != 0, (grad - result * result * grad.conj()) / (aten.abs(self) * 2))


def _angle_gradient(self: Value) -> Value:
    return _kept(self != 0, self * 1j / aten.abs(self) ** 2) if self.is_complex() else _zero(self)


derivative("_conj_physical", self=lambda grad: grad.conj(), forward=LINEAR)
derivative("complex", real=lambda grad: grad.real, imag=lambda grad: grad.imag, forward=LINEAR)
derivative(
    "polar",
    abs=lambda grad, angle: grad.real * aten.cos(angle) + grad.imag * aten.sin(angle),
    angle=lambda grad, result: grad.imag * result.real - grad.real * result.imag,
    forward=lambda angle, abs_tangent, angle_tangent, result: (
        aten.polar(abs_tangent, angle) + result * angle_tangent * 1j
    ),
)
derivative(
    "abs",
    self=lambda grad, self: grad * aten.sgn(self),
    forward=lambda self, self_tangent: (self_tangent.conj() * aten.sgn(self)).real,
)
derivative(
    "sgn", self=_by_direction, forward=lambda self, self_tangent, result: _by_direction(self_tangent, self, result)
)
derivative(
    "angle",
    self=lambda grad, self: grad * _angle_gradient(self) if self.is_complex() else _zero(grad),
    forward=lambda self, self_tangent: (self_tangent.conj() * _angle_gradient(self)).real,
)

# Choices


def _unless_beaten(grad: Value, is_beaten: Value, is_tied: Value) -> Value:
    return aten.where(is_beaten, 0, aten.where(is_tied, grad * 0.5, grad))


def _if_less(grad: Value, self: Value, other: Value) -> Value:
    return _unless_beaten(grad, self > other, self == other)


def _if_greater(grad: Value, self: Value, other: Value) -> Value:
    return _unless_beaten(grad, self < other, self == other)


def _by_clamped(grad: Value, self: Value, min: Value, max: Value) -> Value:
    return _kept(self <= max if min is None else self >= min if max is None else (self >= min) & (self <= max), grad)


pointwise("maximum max.other", self=_if_greater, other=_if_less)
pointwise("minimum min.other", self=_if_less, other=_if_greater)
pointwise(
    "fmax",
    self=lambda grad, self, other: _kept((self >= other) | other.isnan(), grad),
    other=lambda grad, self, other: aten.where((self >= other) | other.isnan(), 0, grad),
)
pointwise(
    "fmin",
    self=lambda grad, self, other: _kept((self <= other) | other.isnan(), grad),
    other=lambda grad, self, other: aten.where((self <= other) | other.isnan(), 0, grad),
)
pointwise("clamp clip", self=_by_clamped)
pointwise(
    "clamp.Tensor clip.Tensor",
    self=_by_clamped,
    min=lambda grad, self, min, max: _kept(self < min if max is None else (self < min) & (min < max), grad),
    max=lambda grad, self, min, max: _kept(self > max if min is None else (self > max) | (max < min), grad),
)
pointwise("clamp_min", self=lambda grad, self, min: _kept(self >= min, grad))
pointwise("clamp_max", self=lambda grad, self, max: _kept(self <= max, grad))
pointwise(
    "clamp_min.Tensor",
    self=lambda grad, self, min: _kept(self >= min, grad),
    min=lambda grad, self, min: _kept(self < min, grad),
)
pointwise(
    "clamp_max.Tensor",
    self=lambda grad, self, max: _kept(self <= max, grad),
    max=lambda grad, self, max: _kept(self > max, grad),
)


def _if_true(grad: Value, condition: Value) -> Value:
    return _kept(condition, grad)


def _if_false(grad: Value, condition: Value) -> Value:
    return aten.where(condition, 0, grad)


def _unmasked(grad: Value, mask: Value) -> Value:
    return aten.masked_fill(grad, mask, 0)


pointwise("where.self", condition=None, self=_if_true, other=_if_false)
pointwise("where.ScalarOther", condition=None, self=_if_true)
pointwise("where.ScalarSelf", condition=None, other=_if_false)
pointwise("masked_fill.Scalar", self=_unmasked, mask=None)
pointwise("masked_fill.Tensor", self=_unmasked, mask=None, value=lambda grad, mask: _kept(mask, grad))
# In place, these write their truth values to a floating tensor, which may be on the tape.
pointwise("eq_.Scalar ne_.Scalar lt_.Scalar le_.Scalar gt_.Scalar ge_.Scalar", self=_zero)
pointwise("eq_.Tensor ne_.Tensor lt_.Tensor le_.Tensor gt_.Tensor ge_.Tensor", self=_zero, other=_zero)

# Activations

pointwise("relu", self=lambda grad, result: aten.threshold_backward(grad, result, 0))


def _by_output(name: str, curvature: Callable[[Value], Value]) -> None:
    """For a function whose backward operator multiplies by the conjugate of a slope that depends on its result."""
    backward = getattr(aten, name + "_backward")
    derivative(
        name,
        self=lambda grad, result: backward(grad, result),
        forward=lambda self_tangent, result: backward(self_tangent, result.conj()),
    )
    derivative(
        name + "_backward",
        grad_output=lambda grad, output: backward(grad, output.conj()),
        output=lambda grad, grad_output, output: grad_output * (grad * curvature(output)).conj(),
        forward=lambda grad_output, output, grad_output_tangent, output_tangent: (
            backward(grad_output_tangent, output) + grad_output * (output_tangent * curvature(output)).conj()
        ),
    )


_by_output("tanh", lambda y: y * -2)
_by_output("sigmoid", lambda y: 1 - y * 2)


def _silu_curvature(x: Value) -> Value:
    share = aten.sigmoid(x)
    return share * (1 - share) * (x * (1 - share * 2) + 2)


derivative(
    "silu",
    self=lambda grad, self: aten.silu_backward(grad, self),
    forward=lambda self, self_tangent: aten.silu_backward(self_tangent, self.conj()),
)
derivative(
    "silu_backward",
    grad_output=lambda grad, self: aten.silu_backward(grad, self.conj()),
    self=lambda grad, grad_output, self: grad_output * (grad * _silu_curvature(self)).conj(),
    forward=lambda grad_output, self, grad_output_tangent, self_tangent: (
        aten.silu_backward(grad_output_tangent, self) + grad_output * (self_tangent * _silu_curvature(self)).conj()
    ),
)


def _activation(name: str, slope: Callable[..., Value], curvature: Callable[..., Value] = _zero) -> None:
    """For a real function whose backward operator is linear in the gradient."""
    pointwise(name, self=slope)
    pointwise(name + "_backward", grad_output=slope, self=curvature)


def _gelu_curvature(grad: Value, grad_output: Value, self: Value, approximate: str) -> Value:
    square = self * self
    if approximate == "none":
        return grad * grad_output * aten.exp(square * -0.5) * (2 - square) * NORMAL_PEAK
    share, rate = aten.sigmoid(self * (square * GELU_CUBIC + GELU_LINEAR)), square * (3 * GELU_CUBIC) + GELU_LINEAR
    bend = rate * 2 + self * (1 - share * 2) * rate * rate + square * (6 * GELU_CUBIC)
    return aten.sigmoid_backward(grad * grad_output * bend, share)


def _softplus_curvature(grad: Value, grad_output: Value, self: Value, beta: float, threshold: float) -> Value:
    return _kept(self * beta < threshold, aten.sigmoid_backward(grad * grad_output * beta, aten.sigmoid(self * beta)))


_activation("threshold", lambda grad, self, threshold: aten.threshold_backward(grad, self, threshold))
_activation(
    "leaky_relu", lambda grad, self, negative_slope: aten.leaky_relu_backward(grad, self, negative_slope, False)
)
_activation("hardtanh", lambda grad, self, min_val, max_val: aten.hardtanh_backward(grad, self, min_val, max_val))
_activation(
    "gelu", lambda grad, self, approximate: aten.gelu_backward(grad, self, approximate=approximate), _gelu_curvature
)
_activation(
    "softplus",
    lambda grad, self, beta, threshold: aten.softplus_backward(grad, self, beta, threshold),
    _softplus_curvature,
)
_activation(
    "hardswish",
    lambda grad, self: aten.hardswish_backward(grad, self),
    lambda grad, grad_output, self: aten.hardsigmoid_backward(grad * grad_output * 2, self),
)
_activation("hardsigmoid", lambda grad, self: aten.hardsigmoid_backward(grad, self))
_activation("softshrink", lambda grad, self, lambd: aten.softshrink_backward(grad, self, lambd))
pointwise("hardshrink", self=lambda grad, self, lambd: aten.softshrink_backward(grad, self, lambd))
pointwise("log_sigmoid", self=lambda grad, self: aten.softplus_backward(grad, self, -1, math.inf))


def _mish_curvature(grad: Value, grad_output: Value, self: Value) -> Value:
    share, level = aten.sigmoid(self), aten.tanh(aten.softplus(self, 1, 40))
    return aten.tanh_backward(grad * grad_output * share * (self * (1 - share - share * level * 2) + 2), level)


_activation("mish", lambda grad, self: aten.mish_backward(grad, self), _mish_curvature)


def _elu_slope(
    grad: Value, alpha: float, scale: float, input_scale: float, is_result: bool, self_or_result: Value
) -> Value:
    return aten.elu_backward(grad, alpha, scale, input_scale, is_result, self_or_result)


def _elu_curvature(
    grad: Value,
    grad_output: Value,
    alpha: float,
    scale: float,
    input_scale: float,
    is_result: bool,
    self_or_result: Value,
) -> Value:
    product = grad * grad_output * input_scale
    bend = product if is_result else _elu_slope(product, alpha, scale, input_scale, False, self_or_result)
    return _kept(self_or_result < 0, bend)


pointwise(
    "elu", self=lambda grad, self, alpha, scale, input_scale: _elu_slope(grad, alpha, scale, input_scale, False, self)
)
pointwise("elu_backward", grad_output=_elu_slope, self_or_result=_elu_curvature)


def _prelu_gradients(grad: Value, self: Value, weight: Value) -> tuple[Value, Value]:
    if thread.grad_enabled:
        return aten.where(self > 0, grad, grad * weight), aten.where(self > 0, 0, grad * self)
    return aten._prelu_kernel_backward(grad, self, weight)


joint(
    "_prelu_kernel",
    "self weight",
    _prelu_gradients,
    forward=lambda self, weight, self_tangent, weight_tangent: aten.where(
        self > 0, self_tangent, self_tangent * weight + self * weight_tangent
    ),
)


def _glu_gradient(grad: Value, self: Value, dim: int) -> Value:
    if not thread.grad_enabled:
        return aten.glu_backward(grad, self, dim)
    value, gate = self.chunk(2, dim)
    share = aten.sigmoid(gate)
    return aten.cat([grad * share, aten.sigmoid_backward(grad * value, share)], dim)


def _glu_tangent(self: Value, self_tangent: Value, dim: int) -> Value:
    (value, gate), (value_tangent, gate_tangent) = self.chunk(2, dim), self_tangent.chunk(2, dim)
    share = aten.sigmoid(gate)
    return value_tangent * share + aten.sigmoid_backward(gate_tangent * value, share)


derivative("glu", self=_glu_gradient, forward=_glu_tangent)
