from __future__ import annotations

from typing import Any

from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.kernels.pointwise.engine import result_spec

_FLOATS = (dtypes.float32, dtypes.float64, dtypes.float16, dtypes.bfloat16)


def check_channels(self: Spec, scale: Spec, zero_point: Spec, axis: int) -> None:
    if not 0 <= axis < self.ndim:
        raise RuntimeError(f"the axis must be at least 0 and less than {self.ndim}, got {axis}")
    if not scale.shape == zero_point.shape == (self.shape[axis],):
        raise RuntimeError(f"the scales and zero points must be vectors of length {self.shape[axis]}")


def quantize(self: Spec, scale: Scalar, zero_point: Scalar, dtype: dtypes.dtype) -> Spec:
    if self.dtype is not dtypes.float32:
        raise RuntimeError(f"only float32 can be quantized, got {self.dtype.name}")
    return self.like(dtype, self.suggested_format)


def quantize_channels(self: Spec, scale: Any, zero_point: Any, axis: int, dtype: dtypes.dtype) -> Spec:
    check_channels(self, scale, zero_point, axis)
    return quantize(self, scale, zero_point, dtype)


def dequantize(self: Spec, scale: Scalar, zero_point: Scalar) -> Spec:
    return self.like(dtypes.float32, self.suggested_format)


def dequantize_channels(self: Spec, scale: Any, zero_point: Any, axis: int) -> Spec:
    check_channels(self, scale, zero_point, axis)
    return dequantize(self, scale, zero_point)


def clamp(self: Spec, low: Scalar, high: Scalar) -> Spec:
    return self.like(memory_format=self.suggested_format)


def _faked(self: Spec, quant_min: int, quant_max: int) -> tuple[Spec, Spec]:
    if self.dtype not in _FLOATS:
        raise NotImplementedError(f"not implemented for {self.dtype.name}")
    if quant_min > quant_max:
        raise RuntimeError(f"quant_min must not exceed quant_max, got {quant_min} and {quant_max}")
    return self.like(), self.like(dtypes.bool)


def _check_numbers(**given: Spec) -> None:
    for name, spec in given.items():
        if spec.numel != 1 or spec.dtype.is_complex:
            raise RuntimeError(f"{name} must hold one real number")


def fake(self: Spec, scale: Scalar, zero_point: int, quant_min: int, quant_max: int) -> tuple[Spec, Spec]:
    results = _faked(self, quant_min, quant_max)
    if not quant_min <= zero_point <= quant_max:
        raise RuntimeError(f"zero_point must be from {quant_min} to {quant_max}, got {zero_point}")
    return results


def fake_by_tensors(self: Spec, scale: Spec, zero_point: Spec, enabled: Spec, *bounds: int) -> tuple[Spec, Spec]:
    _check_numbers(scale=scale, zero_point=zero_point, fake_quant_enabled=enabled)
    return _faked(self, *bounds)


def fake_channels(self: Spec, scale: Spec, zero_point: Spec, axis: int, *bounds: int) -> tuple[Spec, Spec]:
    check_channels(self, scale, zero_point, axis)
    if scale.dtype not in (dtypes.float32, dtypes.bfloat16):
        raise RuntimeError(f"scale must be float32 or bfloat16, got {scale.dtype.name}")
    if zero_point.dtype not in (dtypes.int32, dtypes.float32, dtypes.float16, dtypes.bfloat16):
        raise RuntimeError(f"zero_point must be int32, float32, float16 or bfloat16, got {zero_point.dtype.name}")
    return _faked(self, *bounds)


def masked(grad: Spec, mask: Spec) -> Spec:
    if grad.dtype not in _FLOATS or mask.dtype is not dtypes.bool or mask.shape != grad.shape:
        raise RuntimeError("expected a floating point gradient and a bool mask of one shape")
    return result_spec(grad.dtype, grad, mask)


def learnable(self: Spec, scale: Spec, zero_point: Spec, quant_min: int, quant_max: int, factor: Scalar) -> Spec:
    _check_numbers(scale=scale, zero_point=zero_point)
    return _faked(self, quant_min, quant_max)[0]


def learnable_channels(self: Spec, scale: Spec, zero_point: Spec, axis: int, *options: Any) -> Spec:
    return fake_channels(self, scale, zero_point, axis, *options[:2])[0]


def _gradients(grad: Spec, result: Spec, channels: int) -> tuple[Spec, Spec, Spec]:
    if (grad.shape, grad.dtype) != (result.shape, result.dtype):
        raise RuntimeError("grad must have the shape and dtype of self")
    sums = result.new((channels,), dtypes.compute_type(result.dtype))
    return result, sums, sums


def learnable_backward(grad: Spec, *arguments: Any) -> tuple[Spec, Spec, Spec]:
    return _gradients(grad, learnable(*arguments), 1)


def learnable_channels_backward(grad: Spec, self: Spec, scale: Spec, *arguments: Any) -> tuple[Spec, Spec, Spec]:
    return _gradients(grad, learnable_channels(self, scale, *arguments), scale.numel)
