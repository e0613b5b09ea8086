"""Views and copies of quantized tensors."""

from __future__ import annotations

from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten
from jittensor.dispatch.layouts import takes_operator
from jittensor.dispatch.operators import Operator
from jittensor.kernels.composed.values import viewing
from jittensor.kernels.quantized.composite import empty_quantized
from jittensor.kernels.quantized.operators import integers
from jittensor.kernels.quantized.parts import Affine, affine_of, is_quantized, per_tensor_of

_NO_AXIS = "this view of a tensor that is quantized per channel would have no one dimension of channels"


def _with_channels(channels: int, values: Tensor, scales: Tensor, zero_points: Tensor) -> Affine:
    """From a scale and a zero point for each element: their strides say where the channels went."""
    varying = [dim for dim, stride in enumerate(scales.stride()) if stride]
    dims = [dim for dim in varying if scales.shape[dim] != 1]
    # One channel out of several is quantized per tensor, where it can be.
    if not dims and (channels == 1 or zero_points.is_floating_point() or scales.is_meta):
        dims = varying[-1:]
    if len(dims) == 1:
        scale, zero_point = [x.as_strided((x.size(*dims),), (x.stride(*dims),)) for x in (scales, zero_points)]
        return Affine(values, scale, zero_point, *dims)
    if dims or zero_points.is_floating_point():
        raise RuntimeError(_NO_AXIS)
    return Affine(values, scales.as_strided((), ()).item(), zero_points.as_strided((), ()).item())


@takes_operator
def view(op: Operator, self: Tensor, *arguments: Any) -> Any:
    """The parameters of channels, expanded to the tensor's shape, are viewed as its integers are."""
    parts = affine_of(self)
    values = op.call(parts.values, *arguments)
    pieces = values if isinstance(values, tuple) else (values,)
    if parts.axis is None:
        views = [Affine(each, parts.scale, parts.zero_point) for each in pieces]
    else:
        steps = [int(dim == parts.axis) for dim in range(self.ndim)]
        expanded = [
            x.as_strided(self.shape, [step * x.stride(0) for step in steps]) for x in (parts.scale, parts.zero_point)
        ]
        try:
            viewed = [op.call(each, *arguments) for each in expanded]
        except RuntimeError:
            raise RuntimeError(_NO_AXIS) from None
        triples = zip(pieces, *[each if values is pieces else (each,) for each in viewed], strict=True)
        views = [_with_channels(len(parts.scale), *triple) for triple in triples]
    results = tuple([viewing(self, each.tensor()) for each in views])
    return results if values is pieces else results[0]


@takes_operator
def strided_view(op: Operator, self: Tensor, *arguments: Any) -> Tensor:
    per_tensor_of(self)
    return view(op, self, *arguments)


def _format(self: Tensor, memory_format: devices.memory_format | None) -> devices.memory_format:
    is_preserved = memory_format is None or memory_format is devices.preserve_format
    return self._spec.suggested_format if is_preserved else memory_format  # type: ignore[return-value]


def clone(self: Tensor, memory_format: devices.memory_format | None) -> Tensor:
    parts = affine_of(self)
    return parts.holding(parts.values.clone(memory_format=_format(self, memory_format)))


def _moved(parts: Affine, values: Tensor) -> Affine:
    """The parameters of `parts`, for integers on any device."""
    if parts.axis is None:
        return Affine(values, parts.scale, parts.zero_point)
    return Affine(values, parts.scale.to(values.device), parts.zero_point.to(values.device), parts.axis)


def _check_same_dtype(self: Tensor, dtype: dtypes.dtype | None) -> None:
    if dtype not in (None, self.dtype):
        raise RuntimeError(f"{self.dtype.name} cannot be converted to {dtype}; use dequantize() or int_repr()")


@takes_operator
def to_copy(op: Operator, self: Tensor, dtype: dtypes.dtype | None, layout: Any, *options: Any) -> Tensor:
    _check_same_dtype(self, dtype)
    if layout not in (None, devices.strided):
        raise RuntimeError(f"a quantized tensor cannot have the layout {layout}")
    parts = affine_of(self)
    return _moved(parts, op.call(parts.values, None, None, *options[:-1], _format(self, options[-1]))).tensor()


def empty_like(self: Tensor, dtype: dtypes.dtype | None, *options: Any) -> Tensor:
    layout, device, pin_memory, memory_format = options
    if dtype is not None and dtype not in dtypes.QUANTIZED:
        keywords = {"layout": layout, "device": device, "pin_memory": pin_memory, "memory_format": memory_format}
        return aten.empty_like(affine_of(self).values, dtype=dtype, **keywords)
    return empty_quantized(self._spec.shape, self, dtype, layout, device, pin_memory, _format(self, memory_format))


def copy_(self: Tensor, src: Tensor, non_blocking: bool) -> Tensor:
    """A whole tensor takes a quantized source's parameters. A view keeps its own, which its base shares."""
    if not is_quantized(self):
        _check_same_dtype(src, self.dtype)
    parts = affine_of(self)
    if is_quantized(src):
        _check_same_dtype(src, self.dtype)
        if src.qscheme() is not parts.scheme:
            raise RuntimeError(f"the source is {src.qscheme().name}, but the target is {parts.scheme.name}")
        if self._base is None:
            source = affine_of(src.expand(self.shape))
            parts.values.copy_(source.values, non_blocking)
            self._storage = _moved(source, parts.values)  # type: ignore[assignment]
            return self
    if parts.axis is not None:
        src = src.to(self.device).expand(self.shape)
    parts.values.copy_(integers(src, parts), non_blocking)
    return self


def resize_(self: Tensor, size: Shape, memory_format: devices.memory_format | None) -> Tensor:
    parts = per_tensor_of(self)
    self._become(parts.holding(detached(parts.values).resize_(size, memory_format=memory_format)))
    return self


def refuse_storage(*arguments: Any) -> Tensor:
    raise NotImplementedError("a quantized tensor has no single storage")
