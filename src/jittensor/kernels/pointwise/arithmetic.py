"""Arithmetic on two or more numbers."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.target import HAS_FMA
from jittensor.codegen.vocabulary import (
    cast,
    copysign,
    divide_truncating,
    fast_max,
    floor,
    fma,
    is_complex,
    is_float,
    is_float32,
    is_integer,
    isfinite,
    isinf,
    like,
    on_gpu,
    report,
    shift_right_logical,
    to_bits,
    trailing_zeros,
    trunc,
    vall,
    vany,
    where,
)
from jittensor.core import dtypes
from jittensor.core.dtypes import FLOATING, INTEGER, dtype
from jittensor.core.promotion import floating_type, result_type
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.pointwise import complex_math, elementary
from jittensor.kernels.pointwise.engine import (
    FLOATS,
    INEXACT,
    NUMBERS,
    REALS,
    Pointwise,
    Strict,
    fitted,
    fitting,
    floating,
    pointwise,
    promoting,
    require,
)
from jittensor.kernels.pointwise.layout import distinct
from jittensor.kernels.pointwise.unary import square_root

Operand = Spec | Buffer | Scalar
_LOG_2 = math.log(2)


def _sum_type(self: Operand, other: Operand, alpha: Scalar) -> dtype:
    of = result_type(self, other)
    if alpha.dtype is dtypes.bool and of is not dtypes.bool:
        raise RuntimeError("a bool alpha is only supported for bool results")
    if alpha.dtype.category > max(of.category, INTEGER):
        raise RuntimeError(f"alpha must not be {'complex' if alpha.dtype.is_complex else 'a float'} for {of.name}")
    return of


def _difference_type(self: Operand, other: Operand, alpha: Scalar) -> dtype:
    if dtypes.bool in (self.dtype, other.dtype):
        raise RuntimeError("subtraction with a bool is not supported; use `^`, or `~` to invert a mask")
    return _sum_type(self, other, alpha)


def _fit_last(plan: Plan, of: dtype, *arguments: Any) -> tuple[Any, ...]:
    return *arguments[:-1], fitted(arguments[-1], of)


@pointwise(_sum_type, prepare=_fit_last)
def add(x: Any, y: Any, alpha: Any) -> Any:
    return fma(alpha, y, x)


@pointwise(_difference_type, prepare=_fit_last)
def sub(x: Any, y: Any, alpha: Any) -> Any:
    return fma(-alpha, y, x)


@pointwise(_difference_type, prepare=_fit_last)
def rsub(x: Any, y: Any, alpha: Any) -> Any:
    return fma(-alpha, x, y)


@pointwise(promoting(), rounds_scalars=False)
def mul(x: Any, y: Any) -> Any:
    return x * y


@pointwise(floating(), rounds_scalars=False)
def div(x: Any, y: Any) -> Any:
    return x / y


def _zero_failure(plan: Plan, of: dtype) -> Any:
    if of.category != INTEGER:
        return None
    return plan.failure(lambda _: RuntimeError("ZeroDivisionError: integer division by zero"))


def _with_failure(plan: Plan, of: dtype, *arguments: Any) -> tuple[Any, ...]:
    return *arguments, _zero_failure(plan, of)


def _refuse_zero(divisor: Any, failure: Any) -> None:
    if failure is not None and vany(divisor == 0):
        report(failure, 0)


def _float_modulus(x: Any, y: Any) -> Any:
    """C's fmod, which is exact. So is one fused multiply-add, while the type can hold the whole quotient."""
    quotient = trunc(abs(x / y))
    if not HAS_FMA or not vall((quotient < (2.0**23 if is_float32(x) else 2.0**52)) & isfinite(y)):
        return math.fmod(x, y)
    rest = fma(-quotient, abs(y), abs(x))
    return copysign(where(rest < 0, rest + abs(y), rest), x)


def _is_opposed(rest: Any, divisor: Any) -> Any:
    return (rest != 0) & ((rest < 0) != (divisor < 0))


def _floor_quotient(x: Any, y: Any) -> Any:
    """Unlike floor(x / y), this agrees with the remainder when the quotient rounds up to a whole number."""
    rest = _float_modulus(x, y)
    near = (x - rest) / y - where(_is_opposed(rest, y), like(1, rest), 0.0)
    whole = where(near - floor(near) > 0.5, floor(near) + 1, floor(near))
    return where(y == 0, x / y, where(near == 0, copysign(0.0, x / y), whole))


def _quotient_type(self: Operand, other: Operand, rounding_mode: str | None = "floor") -> dtype:
    if rounding_mode is None:
        return floating_type(result_type(self, other))
    if rounding_mode not in ("trunc", "floor"):
        raise RuntimeError(f"rounding_mode must be None, 'trunc' or 'floor', got {rounding_mode!r}")
    return require(result_type(self, other), REALS)


def _quotient_operands(
    plan: Plan, of: dtype, self: Buffer, other: Operand, rounding_mode: str | None = "floor"
) -> tuple[Any, ...]:
    # PyTorch rounds a quotient of two half-precision tensors before it truncates it.
    return self, other, rounding_mode, of if other.ndim > 0 else dtypes.compute_type(of), _zero_failure(plan, of)


@pointwise(_quotient_type, prepare=_quotient_operands, rounds_scalars=False, cost=1.0)
def div_rounding(x: Any, y: Any, rounding_mode: str | None, precision: dtype, failure: Any) -> Any:
    _refuse_zero(y, failure)
    if rounding_mode is None:
        return x / y
    if rounding_mode == "floor":
        return x // y if is_integer(x) else _floor_quotient(x, y)
    return divide_truncating(x, y) if is_integer(x) else trunc(cast(x / y, precision))


@pointwise(promoting(REALS), prepare=_with_failure, cost=1.0)
def remainder(x: Any, y: Any, failure: Any) -> Any:
    _refuse_zero(y, failure)
    if is_integer(x):
        return x % y
    rest = _float_modulus(x, y)
    return where(_is_opposed(rest, y), rest + y, rest)


@pointwise(promoting(REALS), prepare=_with_failure, cost=1.0)
def fmod(x: Any, y: Any, failure: Any) -> Any:
    _refuse_zero(y, failure)
    return x - divide_truncating(x, y) * y if is_integer(x) else _float_modulus(x, y)


def _integer_power(base: Any, exponent: Any) -> Any:
    # Only 1 and -1 have integer reciprocals.
    result = where((exponent >= 0) | (abs(base) == 1), 1, 0)
    left = where(exponent < 0, exponent & 1, exponent)
    while vany(left > 0):
        result = where(left & 1 == 1, result * base, result)
        base, left = base * base, left >> 1
    return result


def _float_power(base: Any, exponent: Any) -> Any:
    size = elementary.power_of_size(abs(base), exponent)
    is_whole = floor(exponent) == exponent
    is_odd = is_whole & (floor(0.5 * exponent) != 0.5 * exponent)
    result = where(is_odd & (to_bits(base) < 0), -size, where(~is_whole & (base < 0) & isfinite(base), math.nan, size))
    return where((exponent == 0) | (base == 1) | ((base == -1) & isinf(exponent)), 1.0, result)


def _power(base: Any, exponent: Any) -> Any:
    if is_complex(base):
        return complex_math.power(base, exponent)
    if is_float(base) and not on_gpu() and (HAS_FMA or is_float32(base)):
        return _float_power(base, exponent)
    return _integer_power(base, exponent) if is_integer(base) else base**exponent


pow = Pointwise(_power, promoting(NUMBERS), cost=2.0)


@pointwise(promoting(NUMBERS), cost=2.0)
def pow_of_number(base: Any, exponent: Any) -> Any:
    return like(1, base) if is_complex(base) and base == 1 else _power(base, exponent)


_SIMPLE_EXPONENTS = {0: "0", 1: "1", 2: "2", 3: "3", 0.5: "1/2", -0.5: "-1/2", -1: "-1", -2: "-2"}


def _simplify_exponent(plan: Plan, of: dtype, self: Buffer, exponent: Scalar) -> tuple[Any, ...]:
    if of.category <= INTEGER:
        exponent.check(lambda value: value >= 0, "integers to negative integer powers are not allowed, got {}")
    simple = exponent.map(_SIMPLE_EXPONENTS.get).value
    return (self, None, simple) if simple else (self, fitted(exponent, of), None)


@pointwise(promoting(), prepare=_simplify_exponent, cost=0.3)
def pow_to_number(x: Any, exponent: Any, simple: str | None) -> Any:
    if simple is None:
        return _power(x, exponent)
    if simple == "0":
        return like(1, x)
    if simple == "1/2" or simple == "-1/2":
        size = square_root(x)
    else:
        size = x * x * x if simple == "3" else x * x if simple == "2" or simple == "-2" else x
    return 1.0 / size if simple == "-1/2" or simple == "-1" or simple == "-2" else size


def _interpolation_type(self: Operand, end: Operand, weight: Operand) -> dtype:
    for name, operand in (("end", end), ("weight", weight if weight.ndim > 0 else self)):
        if operand.dtype is not self.dtype:
            raise RuntimeError(f"expected dtype {self.dtype.name} for `{name}`, but got {operand.dtype.name}")
    return require(self.dtype if weight.ndim < 0 else result_type(self, end, weight), INEXACT)


@pointwise(_interpolation_type, prepare=fitting, rounds_scalars=False)
def lerp(start: Any, end: Any, weight: Any) -> Any:
    # From the nearer end, so that both ends are exact.
    is_early = abs(weight) < 0.5
    return fma(where(is_early, weight, weight - 1.0), end - start, where(is_early, start, end))


@pointwise(promoting(NUMBERS, 3), prepare=_fit_last, rounds_scalars=False)
def addcmul(x: Any, first: Any, second: Any, value: Any) -> Any:
    return x + value * first * second


def _added_quotient_type(self: Operand, tensor1: Operand, tensor2: Operand, value: Scalar) -> dtype:
    if max(tensor1.dtype.category, tensor2.dtype.category) < FLOATING:
        raise RuntimeError("integer division is not supported; use div() with a rounding_mode")
    return result_type(self, tensor1, tensor2)


@pointwise(_added_quotient_type, prepare=_fit_last, rounds_scalars=False)
def addcdiv(x: Any, dividend: Any, divisor: Any, value: Any) -> Any:
    return x + value * dividend / divisor


def _parts_type(real: Operand, imag: Operand) -> dtype:
    if real.dtype is not imag.dtype or real.dtype not in (dtypes.float16, dtypes.float32, dtypes.float64):
        raise RuntimeError("expected both parts to be of one type: float16, float32 or float64")
    return real.dtype


def _from_parts(real: Any, imag: Any) -> Any:
    return complex(real, imag)


def _from_polar(size: Any, cosine: Any, sine: Any) -> Any:
    return complex(size * cosine, size * sine)


def _with_direction(plan: Plan, of: dtype, size: Buffer, angle: Buffer) -> tuple[Buffer, ...]:
    # In passes of their own, since a function with a complex result takes no Vecs.
    return size, plan.run("cos", distinct(angle)), plan.run("sin", distinct(angle))


from_parts = Strict(_from_parts, _parts_type, gives=dtype.to_complex)
polar = Strict(_from_polar, _parts_type, gives=dtype.to_complex, prepare=_with_direction)


@pointwise(promoting(INEXACT), cost=1.0)
def logaddexp(x: Any, y: Any) -> Any:
    return complex_math.logaddexp(x, y) if is_complex(x) else elementary.logaddexp(x, y)


@pointwise(promoting(INEXACT), cost=1.0)
def logaddexp2(x: Any, y: Any) -> Any:
    if is_complex(x):
        natural = complex_math.logaddexp(complex_math.times_real(x, _LOG_2), complex_math.times_real(y, _LOG_2))
        return complex_math.times_real(natural, 1 / _LOG_2)
    return fma(elementary.log1p(elementary.exp2(where(x == y, 0.0, -abs(x - y)))), 1 / _LOG_2, fast_max(x, y))


xlogy = Pointwise(elementary.xlogy, floating(FLOATS), cost=0.5)


def _odd_part(size: Any) -> Any:
    return shift_right_logical(size, trailing_zeros(size))


def _greatest_divisor(x: Any, y: Any) -> Any:
    """By differences and shifts, since no vector instruction divides integers."""
    first, second = _odd_part(abs(where(x == 0, y, x))), _odd_part(abs(where(y == 0, x, y)))
    while vany(first != second):
        first, second = where(first == second, first, _odd_part(abs(first - second))), min(first, second)
    return first << trailing_zeros(x | y)


gcd = Pointwise(_greatest_divisor, promoting((INTEGER,)), cost=10.0)


@pointwise(promoting((INTEGER,)), cost=15.0)
def lcm(x: Any, y: Any) -> Any:
    return abs(divide_truncating(x, _greatest_divisor(x, y)) * y)
