from __future__ import annotations

import math
from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.promotion import floating_type, result_type
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.core.state import get_default_dtype
from jittensor.dispatch import Scalar


def created(
    size: Shape,
    dtype: dtypes.dtype | None,
    layout: devices.layout | None,
    device: devices.device | None,
    pin_memory: bool | None,
) -> Spec:
    """The result of a factory with these options."""
    if layout not in (None, devices.strided):
        raise NotImplementedError(f"the layout {layout} is not supported")
    if pin_memory:
        raise RuntimeError("pinned memory needs a CUDA device")
    return Spec.of(size, dtype or get_default_dtype(), devices.placement(device))


def empty(size: Shape, *options: Any) -> Spec:
    *options_of_all, memory_format = options
    if memory_format is devices.preserve_format:
        raise RuntimeError("there is no memory format to preserve")
    return created(size, *options_of_all).like(memory_format=memory_format)


def empty_strided(size: Shape, stride: Shape, *options: Any) -> Spec:
    return created(size, *options).restrided(size, stride)


def full(size: Shape, fill_value: Scalar, dtype: dtypes.dtype | None, *options: Any) -> Spec:
    return created(size, dtype or result_type(fill_value), *options)


def _range_length(start: float, end: float, step: float) -> int:
    if not step or math.isnan(step):
        raise RuntimeError("the step must be nonzero")
    if not (math.isfinite(start) and math.isfinite(end)):
        raise RuntimeError(f"unsupported range: {start} -> {end}")
    if start != end and (end > start) != (step > 0):
        raise RuntimeError("the bounds are inconsistent with the sign of the step")
    count = -((start - end) // step) if isinstance(start + end + step, int) else (end - start) / step
    if count >= 1 << 63:
        raise RuntimeError("the range has too many elements")
    return math.ceil(count)


def arange(start: Scalar, end: Scalar, step: Scalar, dtype: dtypes.dtype | None, *options: Any) -> Spec:
    dtype = dtype or result_type(start, end, step, 0)
    if (
        dtypes.COMPLEX in [each.dtype.category for each in (start, end, step)]
        or dtype.is_complex
        or dtype is dtypes.bool
    ):
        raise NotImplementedError("it is not implemented for bool or complex numbers")
    if dtype is dtypes.int64:
        step.check(lambda value: not 0 < abs(value) < 1, "the step must be nonzero as an integer", error=ValueError)
        start, end, step = [
            each.map(lambda value: int(value) if math.isfinite(value) else value) for each in (start, end, step)
        ]
    return created((start.map(_range_length, end, step).value,), dtype, *options)


def linspace(start: Scalar, end: Scalar, steps: int, dtype: dtypes.dtype | None, *options: Any) -> Spec:
    if steps < 0:
        raise RuntimeError("the number of steps must be non-negative")
    natural = floating_type(result_type(start, end))
    if dtype and natural.is_complex and not dtype.is_complex:
        raise RuntimeError(f"complex bounds cannot give {dtype.name}")
    if dtype is dtypes.bool and steps > 1:
        raise NotImplementedError("it is not implemented for bool")
    return created((steps,), dtype or natural, *options)
