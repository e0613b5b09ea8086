"""Functions of one number."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen import vocabulary as words
from jittensor.codegen.vocabulary import highest, is_complex, is_float, isnan, like, lowest, where
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.pointwise import complex_math, elementary
from jittensor.kernels.pointwise.engine import (
    ALL,
    FLOATS,
    NUMBERS,
    ORDERED,
    REALS,
    Pointwise,
    floating,
    pointwise,
    promoting,
    require,
)

_LARGEST = {
    dtypes.float16: 65504.0,
    dtypes.bfloat16: (2 - 2.0**-7) * 2.0**127,
    dtypes.float32: (2 - 2.0**-23) * 2.0**127,
    dtypes.float64: (2 - 2.0**-52) * 2.0**1023,
}


def _negatable(self: Spec) -> dtypes.dtype:
    if self.dtype is dtypes.bool:
        raise RuntimeError("a bool tensor cannot be negated; to invert a mask, use `~` or logical_not()")
    return self.dtype


@pointwise(_negatable)
def neg(x: Any) -> Any:
    return -x


@pointwise(promoting(NUMBERS), gives=dtypes.dtype.to_real)
def absolute(x: Any) -> Any:
    return elementary.hypot(x.real, x.imag) if is_complex(x) else abs(x)


def check_absolute_(self: Spec) -> None:
    if absolute.rule(self).is_complex:
        raise RuntimeError("a complex tensor has a real absolute value, which cannot take its place")


def absolute_(plan: Plan, self: Buffer) -> None:
    absolute(plan, self, self)


@pointwise(promoting(ORDERED))
def sign(x: Any) -> Any:
    return where(x > 0, like(1, x), where(x < 0, like(-1, x), like(0, x)))


_sign = sign.function


@pointwise(lambda self: require(self.dtype, ALL if self.dtype.is_complex else ORDERED))
def sgn(x: Any) -> Any:
    if is_complex(x):
        size = elementary.hypot(x.real, x.imag)
        return complex(where(size == 0, size, x.real / size), where(size == 0, size, x.imag / size))
    return _sign(x)


@pointwise(floating(), gives=dtypes.dtype.to_real)
def angle(x: Any) -> Any:
    if is_complex(x):
        return elementary.atan2(x.imag, x.real)
    return where(isnan(x), x, where(x < 0, like(math.pi, x), 0.0))


@pointwise(promoting())
def conj_physical(x: Any) -> Any:
    return words.conj(x)


@pointwise(floating())
def reciprocal(x: Any) -> Any:
    return 1.0 / x


@pointwise(lambda self: dtypes.int64 if self.dtype is dtypes.bool else self.dtype)
def square(x: Any) -> Any:
    return x * x


def square_root(x: Any) -> Any:
    return complex_math.sqrt(x) if is_complex(x) else words.sqrt(x)


sqrt = Pointwise(square_root, floating(), cost=0.2)


@pointwise(floating(), cost=0.3)
def rsqrt(x: Any) -> Any:
    return 1.0 / square_root(x)


@pointwise(floating(), cost=0.3)
def exp(x: Any) -> Any:
    return complex_math.exp(x) if is_complex(x) else elementary.exp(x)


@pointwise(floating(), cost=0.3)
def exp2(x: Any) -> Any:
    return complex_math.exp2(x) if is_complex(x) else elementary.exp2(x)


@pointwise(floating(), cost=0.4)
def expm1(x: Any) -> Any:
    return complex_math.expm1(x) if is_complex(x) else elementary.expm1(x)


@pointwise(floating(), cost=0.4)
def log(x: Any) -> Any:
    return complex_math.log(x) if is_complex(x) else elementary.log(x)


@pointwise(floating(), cost=0.4)
def log2(x: Any) -> Any:
    return complex_math.times_real(complex_math.log(x), 1 / math.log(2)) if is_complex(x) else elementary.log2(x)


@pointwise(floating(), cost=0.4)
def log10(x: Any) -> Any:
    return complex_math.times_real(complex_math.log(x), 1 / math.log(10)) if is_complex(x) else elementary.log10(x)


@pointwise(floating(), cost=0.5)
def log1p(x: Any) -> Any:
    return complex_math.log1p(x) if is_complex(x) else elementary.log1p(x)


@pointwise(floating(), cost=0.6)
def sin(x: Any) -> Any:
    return complex_math.sin(x) if is_complex(x) else elementary.sin(x)


@pointwise(floating(), cost=0.6)
def cos(x: Any) -> Any:
    return complex_math.cos(x) if is_complex(x) else elementary.cos(x)


@pointwise(floating(), cost=0.5)
def tanh(x: Any) -> Any:
    return complex_math.tanh(x) if is_complex(x) else elementary.tanh(x)


def logistic(x: Any) -> Any:
    return 1.0 / (1.0 + complex_math.exp(-x)) if is_complex(x) else elementary.sigmoid(x)


sigmoid = Pointwise(logistic, floating(), cost=0.4)
erf = Pointwise(elementary.erf, floating(FLOATS), cost=0.6)
floor = Pointwise(words.floor, promoting(REALS))
ceil = Pointwise(words.ceil, promoting(REALS))
trunc = Pointwise(words.trunc, promoting(REALS))
round = Pointwise(words.rint, promoting(REALS))


def _power_of_ten(plan: Plan, of: dtypes.dtype, self: Buffer, decimals: int) -> tuple[Any, ...]:
    return self, plan.constant(10.0 ** abs(decimals) if abs(decimals) <= 308 else math.inf), decimals < 0


@pointwise(promoting(FLOATS, 1), prepare=_power_of_ten)
def round_decimals(x: Any, scale: Any, is_coarser: bool) -> Any:
    return words.rint(x / scale) * scale if is_coarser else words.rint(x * scale) / scale


def _replacements(plan: Plan, of: dtypes.dtype, self: Buffer, *given: Scalar | None) -> tuple[Any, ...]:
    real = of.to_real()
    if real not in _LARGEST:
        return self, None, None, None
    defaults = (0.0, _LARGEST[real], -_LARGEST[real])
    values = [plan.constant(default) if each is None else each for each, default in zip(given, defaults, strict=True)]
    return self, *[value.to(real) for value in values]


def _replaced(x: Any, nan: Any, above: Any, below: Any) -> Any:
    return where(isnan(x), nan, where(x == highest(x), above, where(x == lowest(x), below, x)))


@pointwise(promoting(count=1), prepare=_replacements, unconverted=(1, 2, 3))
def nan_to_num(x: Any, nan: Any, posinf: Any, neginf: Any) -> Any:
    if is_complex(x):
        return complex(_replaced(x.real, nan, posinf, neginf), _replaced(x.imag, nan, posinf, neginf))
    return _replaced(x, nan, posinf, neginf) if is_float(x) else x
