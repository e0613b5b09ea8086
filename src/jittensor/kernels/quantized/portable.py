"""Between floats and integers. Each scheme rounds in the steps that PyTorch's CPU kernels take, so ties agree."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import (
    In,
    Out,
    cast,
    convert,
    fast_max,
    fast_min,
    fma,
    isnan,
    maximum,
    minimum,
    rint,
    to_bits,
    vload,
    vload_first,
    vstore,
    vstore_first,
    where,
)
from jittensor.core import dtypes
from jittensor.core.dtypes import float32, float64, int32, int64
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.pointwise.engine import map_elements

# Adding this to a small float32 leaves the nearest integer in the low bits.
_ROUNDER = 1.5 * 2.0**23


def read_part(pointer: In, at: int, left: int, width: int) -> Any:
    return vload(pointer, at, width) if width == 1 or left >= width else vload_first(pointer, at, left, 1, width)


def write_part(pointer: Out, at: int, left: int, width: int, value: Any) -> None:
    if width == 1 or left >= width:
        vstore(pointer, at, value)
    else:
        vstore_first(pointer, at, value, left)


def saturated(level: Any, dtype: dtypes.dtype) -> Any:
    if dtype is int32:
        return minimum(cast(rint(fast_min(fast_max(level, -(2.0**31)), 2.0**31)), int64), 2**31 - 1)
    least = 0.0 if dtype is dtypes.uint8 else -128.0
    return to_bits(fast_max(fast_min(level, least + 255.0), least) + _ROUNDER)


def _quantized(x: Any, scale: Any, zero_point: Any, dtype: dtypes.dtype) -> Any:
    reciprocal = 1.0 / scale
    return saturated(x * reciprocal + zero_point if dtype is int32 else fma(x, reciprocal, zero_point), dtype)


def _reciprocal(scale: Any) -> Any:
    return 1.0 / cast(scale, float32)


def _quantized_in_channel(x: Any, reciprocal: Any, zero_point: Any, dtype: dtypes.dtype) -> Any:
    level = x * reciprocal + zero_point
    return saturated(level if dtype is int32 else where(isnan(level), 0.0, level), dtype)


def _dequantized(integer: Any, scale: Any, zero_point: Any) -> Any:
    return (cast(convert(integer, int32), float32) - zero_point) * scale


def _dequantized_in_channel(integer: Any, scale: Any, zero_point: Any) -> Any:
    return (cast(convert(integer, int32), float64) - zero_point) * scale


def _clamped(integer: Any, low: Any, high: Any, dtype: dtypes.dtype) -> Any:
    """In the integers' own width, of which a register holds eight times as many as of their compute type."""
    return minimum(maximum(convert(integer, dtype), convert(low, dtype)), convert(high, dtype))


def _along(vector: Buffer, axis: int, rank: int) -> Buffer:
    trailing = rank - 1 - axis
    return vector.as_strided(vector.shape + (1,) * trailing, vector.strides + (0,) * trailing)


def quantize(plan: Plan, out: Buffer, self: Buffer, scale: Scalar, zero_point: Scalar, dtype: dtypes.dtype) -> None:
    map_elements(plan, _quantized, out, self, scale.to(float32), zero_point.to(float32), dtype)


def quantize_channels(
    plan: Plan, out: Buffer, self: Buffer, scale: Buffer, zero_point: Buffer, axis: int, dtype: dtypes.dtype
) -> None:
    reciprocal = plan.empty(scale.shape, float32)
    map_elements(plan, _reciprocal, reciprocal, scale)
    vectors = [_along(each, axis, self.ndim) for each in (reciprocal, plan.converted(zero_point, float32))]
    map_elements(plan, _quantized_in_channel, out, self, *vectors, dtype)


def dequantize(plan: Plan, out: Buffer, self: Buffer, scale: Scalar, zero_point: Scalar) -> None:
    map_elements(plan, _dequantized, out, self, scale.to(float32), zero_point.to(float32))


def dequantize_channels(plan: Plan, out: Buffer, self: Buffer, scale: Buffer, zero_point: Buffer, axis: int) -> None:
    vectors = [_along(each, axis, self.ndim) for each in (scale, plan.converted(zero_point, scale.dtype))]
    map_elements(plan, _dequantized_in_channel if scale.dtype is float64 else _dequantized, out, self, *vectors)


def clamp(plan: Plan, out: Buffer, self: Buffer, low: Scalar, high: Scalar) -> None:
    map_elements(plan, _clamped, out, self, low.to(self.dtype), high.to(self.dtype), self.dtype, cost=0.03)
