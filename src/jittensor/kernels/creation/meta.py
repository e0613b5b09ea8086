from __future__ import annotations

import math
from functools import partial
from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.promotion import floating_type, result_type
from jittensor.core.shapes import Shape, dense_strides
from jittensor.core.spec import Spec
from jittensor.core.state import get_default_dtype
from jittensor.dispatch import Scalar
from jittensor.kernels.creation.triangles import count_below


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


def empty_permuted(size: Shape, physical_layout: Shape, *options: Any) -> Spec:
    if sorted(physical_layout) != list(range(len(size))):
        raise RuntimeError(f"physical_layout must list each of the {len(size)} dimensions once, counted from 0")
    return empty_strided(size, dense_strides(size, physical_layout), *options)


def full(size: Shape, fill_value: Scalar, dtype: dtypes.dtype | None, *options: Any) -> Spec:
    return created(size, dtype or result_type(fill_value), *options)


def _range_length(start: float, end: float, step: float, is_closed: bool) -> int:
    if not step or math.isnan(step):
        raise RuntimeError("the step must be nonzero")
    if not (math.isfinite(start) and math.isfinite(end)):
        raise RuntimeError(f"unsupported range: {start} -> {end}")
    if start != end and (end > start) != (step > 0):
        raise RuntimeError("the bounds are inconsistent with the sign of the step")
    if (end - start) / step >= 1 << 63:
        raise RuntimeError("the range has too many elements")
    if isinstance(start + end + step, int):
        return int((end - start) // step + 1 if is_closed else -((start - end) // step))
    return math.floor((end - start) / step + 1) if is_closed else math.ceil((end - start) / step)


def _range(start: Scalar, end: Scalar, step: Scalar, is_closed: bool, dtype: dtypes.dtype, *options: Any) -> Spec:
    if any(each.is_complex for each in (start.dtype, end.dtype, step.dtype, dtype)) or dtype is dtypes.bool:
        raise NotImplementedError("it is not implemented for bool or complex numbers")
    if dtype is dtypes.int64 or (is_closed and not dtype.is_floating_point):
        step.check(lambda value: not 0 < abs(value) < 1, "the step must be nonzero as an integer", error=ValueError)
        start, end, step = [
            each.map(lambda value: int(value) if math.isfinite(value) else value) for each in (start, end, step)
        ]
    return created((start.map(partial(_range_length, is_closed=is_closed), end, step).value,), dtype, *options)


def arange(start: Scalar, end: Scalar, step: Scalar, dtype: dtypes.dtype | None, *options: Any) -> Spec:
    return _range(start, end, step, False, dtype or result_type(start, end, step, 0), *options)


def closed_range(start: Scalar, end: Scalar, step: Scalar, dtype: dtypes.dtype | None, *options: Any) -> Spec:
    return _range(start, end, step, True, dtype or get_default_dtype(), *options)


def linspace(start: Scalar, end: Scalar, steps: int, dtype: dtypes.dtype | None, *options: Any) -> Spec:
    if steps < 0:
        raise RuntimeError("the number of steps must be non-negative")
    natural = floating_type(result_type(start, end))
    if dtype and natural.is_complex and not dtype.is_complex:
        raise RuntimeError(f"complex bounds cannot give {dtype.name}")
    if dtype is dtypes.bool and steps > 1:
        raise NotImplementedError("it is not implemented for bool")
    return created((steps,), dtype or natural, *options)


def logspace(start: Scalar, end: Scalar, steps: int, base: Scalar, *options: Any) -> Spec:
    return linspace(start, end, steps, *options)


def _coordinates(row: int, col: int, count: int, dtype: dtypes.dtype | None, *options: Any) -> Spec:
    if row < 0 or col < 0:
        raise RuntimeError(f"row and col must be non-negative, got {row} and {col}")
    if dtype not in (None, dtypes.int64, dtypes.int32):
        raise NotImplementedError("the indices must be int64 or int32")
    return created((2, count), dtype or dtypes.int64, *options)


def tril_indices(row: int, col: int, offset: int, *options: Any) -> Spec:
    return _coordinates(row, col, count_below(row, col, offset), *options)


def triu_indices(row: int, col: int, offset: int, *options: Any) -> Spec:
    return _coordinates(row, col, row * col - count_below(row, col, offset - 1), *options)
