"""What a quantized tensor is made of. Pickles refer to the names here, so they must stay."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from jittensor.core import dtypes
from jittensor.core.devices import Constant
from jittensor.core.parts import Parts, composed, parts_of
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor

QUANTIZED_OF = {plain: quantized for quantized, plain in dtypes.QUANTIZED.items()}


class qscheme(Constant):
    """Which elements of a quantized tensor share a scale and a zero point."""

    __slots__ = ()


per_tensor_affine = qscheme("per_tensor_affine")
per_tensor_symmetric = qscheme("per_tensor_symmetric")
per_channel_affine = qscheme("per_channel_affine")
per_channel_symmetric = qscheme("per_channel_symmetric")
per_channel_affine_float_qparams = qscheme("per_channel_affine_float_qparams")


@lru_cache(1024)
def _quantized_spec(spec: Spec) -> Spec:
    return Spec.of(spec.shape, QUANTIZED_OF[spec.dtype], spec.device, spec.strides)


class Affine(Parts):
    """With no `axis`, `scale` and `zero_point` are numbers. With one, they are vectors on the values' device."""

    __slots__ = ("axis", "scale", "zero_point")
    kind = "quantized"

    def __init__(self, values: Tensor, scale: Any, zero_point: Any, axis: int | None = None) -> None:
        self.values, self.scale, self.zero_point, self.axis = values, scale, zero_point, axis

    @property
    def scheme(self) -> qscheme:
        if self.axis is None:
            return per_tensor_affine
        return per_channel_affine_float_qparams if self.zero_point.is_floating_point() else per_channel_affine

    def tensor(self) -> Tensor:
        result = composed(_quantized_spec(self.values._spec), self)
        result._offset = self.values._offset
        return result

    def holding(self, values: Tensor) -> Tensor:
        """A quantized tensor with these parameters and other integers."""
        return Affine(values, self.scale, self.zero_point, self.axis).tensor()

    def with_values(self, spec: Spec, values: Tensor) -> Tensor:
        return self.holding(values)

    def restored(self, spec: Spec) -> Tensor:
        return self.tensor()

    def has_structure_of(self, other: Any) -> bool:
        if self.axis is None:
            return other.axis is None and (self.scale, self.zero_point) == (other.scale, other.zero_point)
        return self.axis == other.axis and self.scale is other.scale and self.zero_point is other.zero_point

    def __reduce__(self) -> tuple[Any, ...]:
        return Affine, (self.values, self.scale, self.zero_point, self.axis)


def is_quantized(tensor: Tensor) -> bool:
    return tensor._spec.dtype in dtypes.QUANTIZED


def affine_of(tensor: Tensor) -> Affine:
    if not is_quantized(tensor):
        raise NotImplementedError(f"expected a quantized tensor, got one of {tensor.dtype.name}")
    return parts_of(tensor)


def per_tensor_of(tensor: Tensor) -> Affine:
    parts = affine_of(tensor)
    if parts.axis is not None:
        raise RuntimeError("expected a tensor that is quantized per tensor, not per channel")
    return parts


def per_channel_of(tensor: Tensor) -> Affine:
    parts = affine_of(tensor)
    if parts.axis is None:
        raise RuntimeError("expected a tensor that is quantized per channel, not per tensor")
    return parts


def integer_type(dtype: dtypes.dtype | None) -> dtypes.dtype:
    """The type of a quantized dtype's integers."""
    if dtype not in dtypes.QUANTIZED:
        raise RuntimeError(f"the dtype must be qint8, quint8 or qint32, got {dtype}")
    return dtypes.QUANTIZED[dtype]
