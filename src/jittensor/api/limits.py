"""The ranges of dtypes."""

from __future__ import annotations

import math

from jittensor.core import dtypes
from jittensor.core.state import get_default_dtype


class _Limits:
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        fields = [
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}" for name, value in vars(self).items()
        ]
        return f"{type(self).__name__}({', '.join(fields[1:])})"


class finfo(_Limits):
    """The precision and range of a floating type, or of each part of a complex one."""

    def __init__(self, type: dtypes.dtype | None = None) -> None:
        type = dtypes.float64 if type is float else type or get_default_dtype()
        if not isinstance(type, dtypes.dtype) or type.category < dtypes.FLOATING:
            raise TypeError(f"finfo: expected a floating point or complex dtype, got {type!r}")
        real = type.to_real()
        fraction_bits, bias, largest = dtypes.FLOAT_FORMATS[real]
        eps = 2.0**-fraction_bits
        self.bits = 8 * real.itemsize
        self.resolution = 10.0 ** -math.floor(fraction_bits * math.log10(2))
        # The type without a sign has neither a zero nor subnormal numbers.
        tiny = 2.0 ** (real.is_signed - bias)
        self.min, self.max = -largest if real.is_signed else tiny, largest
        self.eps = eps
        self.smallest_normal = self.tiny = tiny
        self.dtype = real.name


class iinfo(_Limits):
    """The range of an integer type."""

    def __init__(self, type: dtypes.dtype) -> None:
        type = dtypes.int64 if type is int else type
        if not isinstance(type, dtypes.dtype) or type.category != dtypes.INTEGER:
            raise TypeError(f"iinfo: expected an integer dtype, got {type!r}")
        self.bits = 8 * type.itemsize
        self.min, self.max = dtypes.integer_range(type)
        self.dtype = type.name
