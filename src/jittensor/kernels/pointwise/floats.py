"""The parts of floating-point numbers: signs, fractions, exponents and neighbours."""

from __future__ import annotations

from typing import Any

from jittensor.codegen import vocabulary as words
from jittensor.codegen.vocabulary import from_bits, is_complex, is_float, isnan, to_bits, where
from jittensor.core import dtypes
from jittensor.core.dtypes import FLOATING, dtype
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.pointwise import complex_math, elementary
from jittensor.kernels.pointwise.engine import (
    FLOATS,
    Pointwise,
    Strict,
    boolean,
    floating,
    map_elements,
    ordered,
    pointwise,
    promoting,
    result_spec,
)
from jittensor.kernels.pointwise.layout import distinct

_SMALLEST_HALF, _LARGEST_HALF = 2.0**-24, 65504.0

copysign = Pointwise(words.copysign, floating(FLOATS))


def _has_sign(x: Any) -> Any:
    return to_bits(x) < 0 if is_float(x) else x < 0


signbit = Strict(_has_sign, ordered, gives=boolean)


@pointwise(promoting(FLOATS))
def frac(x: Any) -> Any:
    return x - words.trunc(x)


@keeps_dtype
def frexp_meta(self: Spec) -> tuple[Spec, Spec]:
    if not self.dtype.is_floating_point:
        raise RuntimeError(f"only floating-point dtypes are supported, but got {self.dtype.name}")
    return result_spec(self.dtype, self), result_spec(dtypes.int32, self)


def _mantissa(x: Any) -> Any:
    return elementary.frexp(x)[0]


def _exponent(x: Any) -> Any:
    return elementary.frexp(x)[1]


def frexp(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer) -> None:
    map_elements(plan, _mantissa, out[0], self)
    map_elements(plan, _exponent, out[1], self)


def _scaled_operands(plan: Plan, of: dtype, self: Buffer, other: Buffer) -> tuple[Buffer, Buffer]:
    # A whole exponent stays one, so that the result is right even where the power of 2 is out of range.
    kind = of if other.dtype.category >= FLOATING else dtypes.int32 if other.dtype is dtypes.bool else other.dtype
    return self, plan.converted(distinct(other), kind)


@pointwise(floating(), prepare=_scaled_operands, unconverted=(1,), cost=0.3)
def ldexp(x: Any, exponent: Any) -> Any:
    if is_complex(exponent):
        return x * complex_math.exp2(exponent)
    if is_float(exponent):
        return x * elementary.exp2(exponent)
    if is_complex(x):
        return complex(elementary.ldexp(x.real, exponent), elementary.ldexp(x.imag, exponent))
    return elementary.ldexp(x, exponent)


def _with_dtype(plan: Plan, of: dtype, *arguments: Any) -> tuple[Any, ...]:
    return *arguments, of


@pointwise(promoting(FLOATS), prepare=_with_dtype)
def nextafter(x: Any, target: Any, of: dtype) -> Any:
    # Halves are held as float32, in whose bits their last place lies higher.
    step = 1 << (13 if of is dtypes.float16 else 16 if of is dtypes.bfloat16 else 0)
    size = abs(x)
    larger, smaller = from_bits(to_bits(size) + step, x), from_bits(to_bits(size) - step, x)
    if of is dtypes.float16:
        larger, smaller = max(larger, size + _SMALLEST_HALF), min(min(smaller, size - _SMALLEST_HALF), _LARGEST_HALF)
    is_outward = (x == 0) | ((target > x) == (x > 0))
    moved = words.copysign(where(is_outward, larger, smaller), where(x == 0, target, x))
    return where(isnan(x) | isnan(target), x + target, where(x == target, target, moved))
