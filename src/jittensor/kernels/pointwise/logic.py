"""Comparisons, choices between numbers, and operations on truth values and bits."""

from __future__ import annotations

import warnings
from typing import Any

from jittensor.codegen import vocabulary as words
from jittensor.core import dtypes
from jittensor.core.dtypes import INTEGER, dtype
from jittensor.core.promotion import floating_type, result_type
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.pointwise.engine import (
    INTEGRAL,
    ORDERED,
    REALS,
    Pointwise,
    Strict,
    boolean,
    fitted,
    fitting,
    ordered,
    pointwise,
    promoting,
    require,
)


@pointwise(promoting(), gives=boolean)
def eq(x: Any, y: Any) -> Any:
    return x == y


@pointwise(promoting(), gives=boolean)
def ne(x: Any, y: Any) -> Any:
    return x != y


@pointwise(promoting(ORDERED), gives=boolean)
def lt(x: Any, y: Any) -> Any:
    return x < y


@pointwise(promoting(ORDERED), gives=boolean)
def le(x: Any, y: Any) -> Any:
    return x <= y


@pointwise(promoting(ORDERED), gives=boolean)
def gt(x: Any, y: Any) -> Any:
    return x > y


@pointwise(promoting(ORDERED), gives=boolean)
def ge(x: Any, y: Any) -> Any:
    return x >= y


isnan = Pointwise(words.isnan, promoting(), gives=boolean)
isinf = Pointwise(words.isinf, promoting(), gives=boolean)
isfinite = Pointwise(words.isfinite, promoting(), gives=boolean)


def _is_positive_infinity(x: Any) -> Any:
    return words.isinf(x) & (x > 0)


def _is_negative_infinity(x: Any) -> Any:
    return words.isinf(x) & (x < 0)


isposinf = Strict(_is_positive_infinity, ordered, gives=boolean)
isneginf = Strict(_is_negative_infinity, ordered, gives=boolean)


@pointwise(promoting(), gives=boolean)
def isreal(x: Any) -> Any:
    return x.imag == 0 if words.is_complex(x) else True


def _closeness_type(self: Spec, other: Spec, *options: Any) -> dtype:
    if self.dtype is not other.dtype:
        raise RuntimeError(f"{self.dtype.name} did not match {other.dtype.name}")
    return self.dtype


def _tolerances(
    plan: Plan, of: dtype, self: Buffer, other: Buffer, rtol: Scalar, atol: Scalar, equal_nan: bool
) -> tuple[Any, ...]:
    rtol.check(lambda value: value >= 0, "rtol must be greater than or equal to zero, but got {}")
    atol.check(lambda value: value >= 0, "atol must be greater than or equal to zero, but got {}")
    inexact = floating_type(of)
    return self, other, rtol.to(inexact.to_real()), atol.to(inexact.to_real()), equal_nan, inexact


@pointwise(_closeness_type, gives=boolean, prepare=_tolerances, unconverted=(2, 3))
def isclose(x: Any, y: Any, rtol: Any, atol: Any, equal_nan: bool, inexact: dtype) -> Any:
    reference = words.cast(y, inexact)
    distance = abs(words.cast(words.cast(x, inexact) - reference, inexact))
    close = (x == y) | (words.isfinite(distance) & (distance <= words.cast(atol + rtol * abs(reference), inexact).real))
    return close | (words.isnan(x) & words.isnan(y)) if equal_nan else close


maximum = Pointwise(words.maximum, promoting(ORDERED))
minimum = Pointwise(words.minimum, promoting(ORDERED))
clamp_min = Pointwise(words.maximum, promoting(ORDERED), prepare=fitting)
clamp_max = Pointwise(words.minimum, promoting(ORDERED), prepare=fitting)


@pointwise(ordered)
def fmax(x: Any, y: Any) -> Any:
    return words.where((x < y) | words.isnan(x), y, x)


@pointwise(ordered)
def fmin(x: Any, y: Any) -> Any:
    return words.where((x > y) | words.isnan(x), y, x)


def _step_type(self: Spec, values: Spec) -> dtype:
    if self.dtype is not values.dtype:
        raise RuntimeError(f"expected one dtype, but got {self.dtype.name} and {values.dtype.name}")
    return ordered(self)


@pointwise(_step_type)
def heaviside(x: Any, at_zero: Any) -> Any:
    return words.where(x == 0, at_zero, words.where(x > 0, words.like(1, x), words.like(0, x)))


def _clamped_type(self: Spec, low: Any, high: Any) -> dtype:
    if low is None and high is None:
        raise RuntimeError("at least one of 'min' or 'max' must not be None")
    return require(result_type(self, low, high), ORDERED if low is None or high is None else REALS)


@pointwise(_clamped_type, prepare=fitting)
def clamp(x: Any, low: Any, high: Any) -> Any:
    raised = x if low is None else words.maximum(x, low)
    return raised if high is None else words.minimum(raised, high)


def _chosen_type(condition: Spec, self: Any, other: Any) -> dtype:
    if condition.dtype not in (dtypes.bool, dtypes.uint8):
        raise RuntimeError(f"expected condition to be a bool tensor, but got {condition.dtype.name}")
    return result_type(self, other)


def _choices(plan: Plan, of: dtype, condition: Buffer, *choices: Any) -> tuple[Any, ...]:
    if condition.dtype is dtypes.uint8:
        warnings.warn("where: a uint8 condition is deprecated; use a bool one", UserWarning, stacklevel=10)
    return plan.converted(condition, dtypes.bool), *[
        fitted(each, dtypes.compute_type(of) if of.is_floating_point else of) for each in choices
    ]


where = Pointwise(words.where, _chosen_type, prepare=_choices, unconverted=(0,))


def _filled_type(self: Spec, mask: Spec, value: Any) -> dtype:
    if mask.dtype is not dtypes.bool:
        raise RuntimeError(f"only bool masks are supported, but got {mask.dtype.name}")
    if value.ndim > 0:
        raise RuntimeError(f"the value must be a 0-dimensional tensor, but it has {value.ndim} dimension(s)")
    if value.ndim == 0 and value.dtype.is_complex and dtypes.BOOLEAN < self.dtype.category < dtypes.COMPLEX:
        raise RuntimeError(f"a complex value cannot be converted to type {self.dtype.name} without overflow")
    return self.dtype


def _fill_where(x: Any, mask: Any, value: Any) -> Any:
    return words.where(mask, value, x)


class _Contiguous(Pointwise):
    def meta(self, *arguments: Any) -> Spec:
        return super().meta(*arguments).new()


masked_fill = _Contiguous(_fill_where, _filled_type, prepare=fitting, unconverted=(1,))


@pointwise(promoting(INTEGRAL))
def bitwise_and(x: Any, y: Any) -> Any:
    return x & y


@pointwise(promoting(INTEGRAL))
def bitwise_or(x: Any, y: Any) -> Any:
    return x | y


@pointwise(promoting(INTEGRAL))
def bitwise_xor(x: Any, y: Any) -> Any:
    return x ^ y


@pointwise(promoting(INTEGRAL))
def bitwise_not(x: Any) -> Any:
    return ~x


@pointwise(promoting((INTEGER,)))
def shift_left(x: Any, count: Any) -> Any:
    return x << count


@pointwise(promoting((INTEGER,)))
def shift_right(x: Any, count: Any) -> Any:
    return x >> count


def _truth(*arguments: Spec) -> dtype:
    return dtypes.bool


logical_and = Pointwise(bitwise_and.function, _truth)
logical_or = Pointwise(bitwise_or.function, _truth)
logical_xor = Pointwise(bitwise_xor.function, _truth)
logical_not = Pointwise(bitwise_not.function, _truth)
