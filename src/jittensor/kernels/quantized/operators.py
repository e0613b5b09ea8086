"""The ways in which a dense operator serves quantized tensors. quantized.backend.yaml says which takes which."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.dispatch.layouts import takes_operator
from jittensor.dispatch.operators import Operator
from jittensor.kernels.quantized.composite import dequantize, integers_for
from jittensor.kernels.quantized.parts import Affine, affine_of, is_quantized, per_tensor_of
from jittensor.kernels.quantized.pooling import MOST_AREA, is_image_of_bytes

_quantize, _dequantize = operator("jittensor::quantize"), operator("jittensor::dequantize")
_clamp = operator("jittensor::clamp_integers")
_max_pool, _avg_pool = operator("jittensor::max_pool_bytes"), operator("jittensor::avg_pool_bytes")


def reals(x: Any) -> Any:
    return dequantize(x) if isinstance(x, Tensor) and is_quantized(x) else x


def integers(x: Tensor, like: Affine) -> Tensor:
    """What stands for any tensor's numbers under the parameters of `like`."""
    if is_quantized(x) and (parts := affine_of(x)).has_structure_of(like) and parts.values.dtype is like.values.dtype:
        return parts.values
    if x.is_complex():
        raise RuntimeError("complex numbers cannot be quantized")
    return integers_for(reals(x).to(dtypes.float32), like)


@lru_cache(256)
def _level(number: float, scale: float, zero_point: int) -> int:
    """PyTorch rounds a lone number in the steps that it takes for qint32."""
    return _quantize.call(aten.scalar_tensor(number, dtype=dtypes.float32), scale, zero_point, dtypes.int32).item()


def _integer(number: float, like: Affine) -> int:
    low, high = dtypes.integer_range(like.values.dtype)
    return min(max(_level(number, like.scale, like.zero_point), low), high)


@takes_operator
def on_integers(op: Operator, self: Tensor, *arguments: Any) -> Any:
    """For an operator that only moves or compares elements. Its scalars, and a tensor to write, are elements too."""
    parts, converted = per_tensor_of(self), []
    for declared, value in zip(op.schema.arguments[1:], arguments, strict=True):
        if declared.type.base == "Scalar" and value is not None:
            value = _integer(value, parts)
        elif declared.name in ("value", "values"):
            value = integers(value, parts)
        elif declared.name == "accumulate" and value:
            raise RuntimeError("quantized tensors cannot accumulate")
        converted.append(value)
    result = op.call(parts.values, *converted)
    if op.schema.is_inplace:
        return self
    return (parts.holding(result[0]), *result[1:]) if isinstance(result, tuple) else parts.holding(result)


def relu(self: Tensor) -> Tensor:
    parts = per_tensor_of(self)
    return parts.holding(_clamp.call(parts.values, parts.zero_point, dtypes.integer_range(self.dtype)[1]))


def clamp(self: Tensor, min: float | None, max: float | None = None) -> Tensor:
    if min is None and max is None:
        raise RuntimeError("at least one of min and max must be given")
    parts = per_tensor_of(self)
    pairs = zip((min, max), dtypes.integer_range(self.dtype), strict=True)
    bounds = [limit if bound is None else _integer(bound, parts) for bound, limit in pairs]
    return parts.holding(_clamp.call(parts.values, *bounds))


def clamp_max(self: Tensor, max: float) -> Tensor:
    return clamp(self, None, max)


@takes_operator
def joined(op: Operator, tensors: tuple[Tensor, ...], dim: int) -> Tensor:
    """The result has the parameters of the first tensor."""
    first, *_ = map(per_tensor_of, tensors)
    if any(each.dtype is not tensors[0].dtype for each in tensors):
        raise RuntimeError("quantized tensors must all have one dtype")
    return first.holding(op.call(tuple([integers(each, first) for each in tensors]), dim))


@takes_operator
def on_steps(op: Operator, self: Tensor, *arguments: Any) -> Tensor:
    """For an operator that commutes with scaling, as an average does. It counts steps from zero, which are exact."""
    parts = per_tensor_of(self)
    plain = parts.values.dtype
    if op.schema.name == "mean":
        if arguments[-1] not in (None, self.dtype):
            raise RuntimeError(f"the dtype must be that of the tensor, {self.dtype.name}")
        arguments = (*arguments[:-1], None)
    if plain is dtypes.int32:
        levels = op.call(parts.values.double() - parts.zero_point, *arguments) + parts.zero_point
        return parts.holding(levels.round().clamp(*dtypes.integer_range(plain)).to(plain))
    steps = op.call(_dequantize.call(parts.values, 1.0, parts.zero_point), *arguments)
    return parts.holding(_quantize.call(steps, 1.0, parts.zero_point, plain))


@takes_operator
def max_pool2d(op: Operator, self: Tensor, *window: Any) -> Tensor:
    parts = per_tensor_of(self)
    if is_image_of_bytes(parts.values._spec):
        return parts.holding(_max_pool.call(parts.values, *window))
    return on_steps(op, self, *window)


@takes_operator
def avg_pool2d(op: Operator, self: Tensor, *window: Any) -> Tensor:
    parts = per_tensor_of(self)
    if is_image_of_bytes(parts.values._spec) and self.shape[2] * self.shape[3] < MOST_AREA:
        return parts.holding(_avg_pool.call(parts.values, parts.zero_point, *window))
    return on_steps(op, self, *window)


@takes_operator
def on_reals(op: Operator, *arguments: Any) -> Any:
    """For an operator whose result is not quantized."""
    return op.call(*map(reals, arguments))


@takes_operator
def requantized(op: Operator, self: Tensor, *arguments: Any) -> Tensor:
    """For an activation whose result keeps the parameters of its input."""
    parts = per_tensor_of(self)
    return parts.holding(integers_for(operator(f"{op.name}_").call(dequantize(self), *arguments), parts))


@takes_operator
def squashed(op: Operator, self: Tensor) -> Tensor:
    """For a function into [0, 1] or, as tanh, [-1, 1]. The result's parameters spread the integers over that range."""
    plain, name = per_tensor_of(self).values.dtype, op.schema.name.removesuffix("_")
    low, high = dtypes.integer_range(plain)
    scale = (2 if name == "tanh" else 1) / (high - low + 1)
    zero_point = 0 if plain is dtypes.int32 else (low + high + 1) // 2 if name == "tanh" else low
    values = _quantize.call(operator(f"{name}_").call(dequantize(self)), scale, zero_point, plain)
    result = Affine(values, scale, zero_point).tensor()
    return self.copy_(result) if op.schema.is_inplace else result


def equal(self: Tensor, other: Tensor) -> bool:
    if self.dtype is not other.dtype or self.qscheme() is not other.qscheme():
        return False
    ours, theirs = affine_of(self), affine_of(other)
    is_alike = ours.has_structure_of(theirs) or (
        ours.axis is not None
        and ours.axis == theirs.axis
        and aten.equal(ours.scale, theirs.scale)
        and aten.equal(ours.zero_point, theirs.zero_point)
    )
    return is_alike and aten.equal(ours.values, theirs.values)
