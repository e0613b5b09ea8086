"""Making quantized tensors, and taking them apart."""

from __future__ import annotations

import math
from typing import Any, NoReturn

from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten, operator
from jittensor.kernels.quantized.meta import check_channels
from jittensor.kernels.quantized.parts import (
    QUANTIZED_OF,
    Affine,
    affine_of,
    integer_type,
    per_channel_of,
    per_tensor_of,
    qscheme,
)

_quantize, _quantize_channels = operator("jittensor::quantize"), operator("jittensor::quantize_channels")
_dequantize, _dequantize_channels = operator("jittensor::dequantize"), operator("jittensor::dequantize_channels")
_clone, _empty = operator("clone"), operator("empty.memory_format")
_fake = operator("fake_quantize_per_tensor_affine_cachemask")
_fake_by_tensors = operator("_fake_quantize_per_tensor_affine_cachemask_tensor_qparams")
_fake_channels = operator("fake_quantize_per_channel_affine_cachemask")
_RANGES = {dtype: dtypes.integer_range(dtype) for dtype in QUANTIZED_OF}
# A chosen scale is at least the float32 nearest 6.1e-5, about the smallest normal float16.
_SMALLEST_SCALE = 6.0999998822808266e-05
# The scale for a range of no width, or of one whose scale has no reciprocal in float32.
_ARBITRARY_SCALE, _NO_RECIPROCAL = 0.1, 2.0**-128


def _check_zero_point(zero_point: float, dtype: dtypes.dtype) -> None:
    low, high = _RANGES[dtype]
    if not low <= zero_point <= high:
        raise RuntimeError(f"a zero point of {QUANTIZED_OF[dtype].name} must be from {low} to {high}, got {zero_point}")


def _per_tensor(values: Tensor, scale: float, zero_point: int) -> Tensor:
    _check_zero_point(zero_point, values._spec.dtype)
    return Affine(values, scale, zero_point).tensor()


def _channel_parameters(x: Tensor, scale: Tensor, zero_point: Tensor, axis: int, dtype: dtypes.dtype) -> list[Tensor]:
    """Checked copies on the device of `x`: float64 and int64, or both float32 if the zero points are not integers."""
    check_channels(x._spec, scale._spec, zero_point._spec, axis)
    if not scale.is_floating_point() or zero_point.is_complex():
        raise RuntimeError("the scales must be floating point numbers, and the zero points real ones")
    if zero_point.is_floating_point():
        if dtype is dtypes.int32:
            raise RuntimeError("the zero points of qint32 must be integers")
        kinds = (dtypes.float32, dtypes.float32)
    else:
        kinds = (dtypes.float64, dtypes.int64)
        for extreme in aten.aminmax(zero_point) if zero_point.numel() and not zero_point.is_meta else ():
            _check_zero_point(extreme.item(), dtype)
    pairs = zip((scale, zero_point), kinds, strict=True)
    return [aten._to_copy(detached(each), dtype=kind, device=x.device) for each, kind in pairs]


def integers_for(reals: Tensor, like: Affine) -> Tensor:
    """What stands for float32 numbers under some tensor's parameters."""
    if like.axis is None:
        return _quantize.call(reals, like.scale, like.zero_point, like.values.dtype)
    return _quantize_channels.call(reals, like.scale, like.zero_point, like.axis, like.values.dtype)


def quantize_per_tensor(self: Tensor, scale: float, zero_point: int, dtype: dtypes.dtype) -> Tensor:
    return _per_tensor(_quantize.call(self, scale, zero_point, integer_type(dtype)), scale, zero_point)


def quantize_by_tensors(self: Tensor, scale: Tensor, zero_point: Tensor, dtype: dtypes.dtype) -> Tensor:
    return quantize_per_tensor(self, float(scale.item()), int(zero_point.item()), dtype)


def quantize_each(
    tensors: tuple[Tensor, ...], scales: Tensor, zero_points: Tensor, dtype: dtypes.dtype
) -> tuple[Tensor, ...]:
    if not scales.shape == zero_points.shape == (len(tensors),):
        raise RuntimeError(f"the scales and zero points must be vectors of length {len(tensors)}")
    triples = zip(tensors, scales.tolist(), zero_points.tolist(), strict=True)
    return tuple([quantize_per_tensor(x, float(scale), int(zero_point), dtype) for x, scale, zero_point in triples])


def quantize_per_channel(self: Tensor, scales: Tensor, zero_points: Tensor, axis: int, dtype: dtypes.dtype) -> Tensor:
    plain = integer_type(dtype)
    scales, zero_points = _channel_parameters(self, scales, zero_points, axis, plain)
    values = _quantize_channels.call(self, scales, zero_points, axis, plain)
    return Affine(values, scales, zero_points, axis).tensor()


def _covering(x: Tensor, dtype: dtypes.dtype, reduce_range: bool) -> tuple[float, int]:
    """The scale and zero point that spread the integers over the range of `x` and zero."""
    least, greatest = [float(each.item()) for each in aten.aminmax(detached(x))]
    if not math.isfinite(least) or not math.isfinite(greatest):
        raise RuntimeError("no scale covers numbers that are not finite")
    least, greatest = min(least, 0.0), max(greatest, 0.0)
    low, high = [int(bound / (1 + reduce_range)) for bound in dtypes.integer_range(dtype)]
    scale = (greatest - least) / (high - low)
    scale = scale if scale > _NO_RECIPROCAL else _ARBITRARY_SCALE
    below, above = -least / scale, greatest / scale
    # The two ends can disagree on a tie, and this is the one that PyTorch believes.
    zero_point = low + below if abs(low) - below < high - above else high - above
    return max(scale, _SMALLEST_SCALE), round(min(max(zero_point, low), high))


def choose_parameters(self: Tensor, reduce_range: bool) -> tuple[float, int]:
    return _covering(self, dtypes.uint8, reduce_range)


def quantize_dynamically(self: Tensor, dtype: dtypes.dtype, reduce_range: bool) -> Tensor:
    if dtype is dtypes.float16:
        return self.contiguous().to(dtype)
    if dtype not in (dtypes.qint8, dtypes.quint8):
        raise RuntimeError(f"the dtype must be qint8, quint8 or float16, got {dtype.name}")
    return quantize_per_tensor(self, *_covering(self, integer_type(dtype), reduce_range), dtype)


def _copied_integers(self: Tensor) -> Tensor:
    if self.dtype not in QUANTIZED_OF:
        raise RuntimeError(f"the integers must be int8, uint8 or int32, got {self.dtype.name}")
    return _clone.call(self, self._spec.suggested_format)


def make_per_tensor(self: Tensor, scale: float, zero_point: int) -> Tensor:
    return _per_tensor(_copied_integers(self), scale, zero_point)


def _per_channel(values: Tensor, scale: Tensor, zero_point: Tensor, axis: int) -> Tensor:
    scale, zero_point = _channel_parameters(values, scale, zero_point, axis, values.dtype)
    return Affine(values, scale, zero_point, axis).tensor()


def make_per_channel(self: Tensor, scale: Tensor, zero_point: Tensor, axis: int) -> Tensor:
    return _per_channel(_copied_integers(self), scale, zero_point, axis)


def empty_per_tensor(size: Shape, dtype: dtypes.dtype | None, *options: Any) -> Tensor:
    *placement, scale, zero_point, memory_format = options
    return _per_tensor(_empty.call(size, integer_type(dtype), *placement, memory_format), scale, zero_point)


def empty_per_channel(
    size: Shape, scales: Tensor, zero_points: Tensor, axis: int, dtype: dtypes.dtype | None, *options: Any
) -> Tensor:
    return _per_channel(_empty.call(size, integer_type(dtype), *options), scales, zero_points, axis)


def empty_quantized(
    size: Shape,
    qtensor: Tensor,
    dtype: dtypes.dtype | None,
    layout: devices.layout | None,
    device: devices.device | None,
    *options: Any,
) -> Tensor:
    parts = affine_of(qtensor)
    values = _empty.call(size, integer_type(dtype or qtensor.dtype), layout, device or qtensor.device, *options)
    if parts.axis is None:
        return _per_tensor(values, parts.scale, parts.zero_point)
    return _per_channel(values, parts.scale, parts.zero_point, parts.axis)


def dequantize(self: Tensor) -> Tensor:
    parts = affine_of(self)
    if parts.axis is None:
        return _dequantize.call(parts.values, parts.scale, parts.zero_point)
    return _dequantize_channels.call(parts.values, parts.scale, parts.zero_point, parts.axis)


def as_float(self: Tensor) -> Tensor:
    return self.to(dtypes.float32)


def dequantize_each(tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple([each.dequantize() for each in tensors])


def refuse(self: Tensor) -> NoReturn:
    raise NotImplementedError("the tensor is not quantized")


def int_repr(self: Tensor) -> Tensor:
    return _copied_integers(affine_of(self).values)


def scheme(self: Tensor) -> qscheme:
    return affine_of(self).scheme


def scale(self: Tensor) -> float:
    return per_tensor_of(self).scale


def zero_point(self: Tensor) -> int:
    return per_tensor_of(self).zero_point


def channel_scales(self: Tensor) -> Tensor:
    return detached(per_channel_of(self).scale)


def channel_zero_points(self: Tensor) -> Tensor:
    return detached(per_channel_of(self).zero_point)


def channel_axis(self: Tensor) -> int | None:
    return per_channel_of(self).axis


def fake(self: Tensor, *options: Any) -> Tensor:
    return _fake.call(self, *options)[0]


def fake_by_tensors(self: Tensor, scale: Tensor, zero_point: Tensor, quant_min: int, quant_max: int) -> Tensor:
    enabled = aten.ones((), dtype=dtypes.int64, device=self.device)
    return _fake_by_tensors.call(self, scale, zero_point, enabled, quant_min, quant_max)[0]


def fake_channels(self: Tensor, *options: Any) -> Tensor:
    return _fake_channels.call(self, *options)[0]
