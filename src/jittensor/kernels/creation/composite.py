"""Factories made from others. `options` are dtype, layout, device and pin_memory, and memory_format for `*_like`."""

from __future__ import annotations

from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape
from jittensor.core.state import get_default_dtype
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator

_empty_strided, _full, _fill = operator("empty_strided"), operator("full"), operator("fill_.Scalar")


def _inherited(
    self: Tensor,
    dtype: dtypes.dtype | None,
    layout: devices.layout | None,
    device: devices.device | None,
    pin_memory: bool | None,
) -> tuple[Any, ...]:
    spec = self._spec
    return dtype or spec.dtype, layout or spec.layout, device or spec.device, pin_memory


def empty_like(self: Tensor, *options: Any) -> Tensor:
    spec = self._spec if self._spec.is_dense and options[-1] is None else self._spec.like(memory_format=options[-1])
    return _empty_strided.call(spec.shape, spec.strides, *_inherited(self, *options[:-1]))


def full_like(self: Tensor, fill_value: complex, *options: Any) -> Tensor:
    return _fill.call(empty_like(self, *options), fill_value)


def zeros_like(self: Tensor, *options: Any) -> Tensor:
    return full_like(self, 0, *options)


def ones_like(self: Tensor, *options: Any) -> Tensor:
    return full_like(self, 1, *options)


def new_empty(self: Tensor, size: Shape, *options: Any) -> Tensor:
    return operator("empty.memory_format").call(size, *_inherited(self, *options), None)


def new_empty_strided(self: Tensor, size: Shape, stride: Shape, *options: Any) -> Tensor:
    return _empty_strided.call(size, stride, *_inherited(self, *options))


def new_full(self: Tensor, size: Shape, fill_value: complex, *options: Any) -> Tensor:
    return _full.call(size, fill_value, *_inherited(self, *options))


def new_zeros(self: Tensor, size: Shape, *options: Any) -> Tensor:
    return new_full(self, size, 0, *options)


def new_ones(self: Tensor, size: Shape, *options: Any) -> Tensor:
    return new_full(self, size, 1, *options)


def zeros(size: Shape, *options: Any) -> Tensor:
    return _full.call(size, 0.0, *options)


def ones(size: Shape, *options: Any) -> Tensor:
    return _full.call(size, 1.0, *options)


def scalar_tensor(s: complex, dtype: dtypes.dtype | None, *options: Any) -> Tensor:
    return _full.call((), s, dtype or get_default_dtype(), *options)


def arange_to(end: float, *options: Any) -> Tensor:
    return arange_between(0, end, *options)


def arange_between(start: float, end: float, *options: Any) -> Tensor:
    return operator("arange.start_step").call(start, end, 1, *options)


def closed_range(start: float, end: float, *options: Any) -> Tensor:
    return operator("range.step").call(start, end, 1, *options)


def _between_tensors(name: str, start: Any, end: Any, *arguments: Any) -> Tensor:
    if any(isinstance(bound, Tensor) and bound.ndim for bound in (start, end)):
        raise RuntimeError("it only supports 0-dimensional start and end tensors")
    *others, device, pin_memory = arguments
    if any(isinstance(bound, Tensor) and bound.is_meta for bound in (start, end)):
        if device not in (None, devices.META):
            raise RuntimeError("a bound on the meta device has no value")
        device = devices.META
    return operator(name).call(_number(start), _number(end), *others, device, pin_memory)


def linspace_of_tensors(*arguments: Any) -> Tensor:
    return _between_tensors("linspace", *arguments)


def logspace_of_tensors(*arguments: Any) -> Tensor:
    return _between_tensors("logspace", *arguments)


def _number(bound: Any) -> Any:
    if not isinstance(bound, Tensor):
        return bound
    return (0j if bound.is_complex() else 0.0) if bound.is_meta else bound.item()


def eye(n: int, m: int, *options: Any) -> Tensor:
    result = zeros((n, m), *options)
    result.diagonal().fill_(1)
    return result


def eye_square(n: int, *options: Any) -> Tensor:
    return eye(n, n, *options)
