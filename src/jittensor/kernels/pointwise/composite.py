from __future__ import annotations

import math
from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.planning import keeps_dtype

# The constants with which SELU keeps a mean of 0 and a variance of 1 (Klambauer and others, 2017).
SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805


def conj(self: Tensor) -> Tensor:
    return aten._conj_physical(self) if self._spec.dtype.is_complex else self


def positive(self: Tensor) -> Tensor:
    if self.dtype is dtypes.bool:
        raise RuntimeError("it is not supported on a bool tensor")
    return self


def _widest_type(*operands: Tensor | complex) -> dtypes.dtype:
    is_complex = any(each.is_complex() if isinstance(each, Tensor) else isinstance(each, complex) for each in operands)
    return dtypes.complex128 if is_complex else dtypes.float64


def _widened(*operands: Any) -> list[Any]:
    of = _widest_type(*operands)
    return [each.to(of) if isinstance(each, Tensor) else each for each in operands]


@keeps_dtype
def float_power(self: Tensor | complex, exponent: Tensor | complex) -> Tensor:
    return aten.pow(*_widened(self, exponent))


def float_power_(self: Tensor, exponent: Tensor | complex) -> Tensor:
    of = _widest_type(self, exponent)
    if self.dtype is not of:
        raise RuntimeError(f"the base has dtype {self.dtype.name}, but the result has {of.name}")
    return aten.pow_(*_widened(self, exponent))


def _celu_options(alpha: float) -> tuple[float, float, float]:
    if alpha == 0:
        raise RuntimeError("ZeroDivisionError: alpha cannot be 0")
    return alpha, 1.0, 1 / alpha


def celu(self: Tensor, alpha: float) -> Tensor:
    return aten.elu(self, *_celu_options(alpha))


def celu_(self: Tensor, alpha: float) -> Tensor:
    return aten.elu_(self, *_celu_options(alpha))


def selu(self: Tensor) -> Tensor:
    return aten.elu(self, SELU_ALPHA, SELU_SCALE)


def selu_(self: Tensor) -> Tensor:
    return aten.elu_(self, SELU_ALPHA, SELU_SCALE)


def prelu(self: Tensor, weight: Tensor) -> Tensor:
    if self.dtype is not weight.dtype:
        raise RuntimeError(f"the input is {self.dtype.name}, but the weight is {weight.dtype.name}")
    count, channels = weight.numel(), self.shape[1] if self.ndim > 1 else 1
    if weight.ndim > 1 or count not in (1, channels):
        raise RuntimeError(f"expected one weight, or a vector of one for each of {channels} channel(s)")
    return aten._prelu_kernel(self, weight.reshape(() if count == 1 else (count, *[1] * (self.ndim - 2))))


def rrelu(self: Tensor, lower: float, upper: float, training: bool, generator: Any) -> Tensor:
    if not (math.isfinite(lower) and math.isfinite(upper) and lower <= upper):
        raise RuntimeError(f"expected finite bounds with lower <= upper, but got {lower} and {upper}")
    if not training:
        return aten.leaky_relu(self, (lower + upper) / 2)
    return self * aten.empty_like(self).uniform_(lower, upper, generator=generator).masked_fill_(self > 0, 1)
