"""The parts of Python's arithmetic that are easiest to say in the kernel language itself."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import copysign, floor, like, shift_right_logical, where


def float_remainder(a: Any, b: Any) -> Any:
    remainder = math.fmod(a, b)
    return where((remainder != 0) & ((remainder < 0) != (b < 0)), remainder + b, remainder)


def float_floor_divide(a: Any, b: Any) -> Any:
    remainder = math.fmod(a, b)
    quotient = (a - remainder) / b
    quotient = where((remainder != 0) & ((remainder < 0) != (b < 0)), quotient - 1, quotient)
    whole = floor(quotient)
    whole = where(quotient - whole > 0.5, whole + 1, whole)
    return where(b == 0, a / b, where(quotient == 0, copysign(0.0, a / b), whole))


def integer_power(base: Any, exponent: Any) -> Any:
    if exponent < 0:
        return like(where(base == -1, 1 - 2 * (exponent & 1), base == 1), base)
    result = like(1, base)
    while exponent:
        if exponent & 1:
            result *= base
        base *= base
        exponent = shift_right_logical(exponent, 1)
    return result


def complex_divide(a: Any, b: Any) -> Any:
    """Scales by the larger part of the divisor, so that its square cannot overflow."""
    if abs(b.real) >= abs(b.imag):
        if b.real == 0:
            return complex(a.real / abs(b.real), a.imag / abs(b.imag))
        ratio = b.imag / b.real
        size = b.real + b.imag * ratio
        return complex((a.real + a.imag * ratio) / size, (a.imag - a.real * ratio) / size)
    ratio = b.real / b.imag
    size = b.imag + b.real * ratio
    return complex((a.real * ratio + a.imag) / size, (a.imag * ratio - a.real) / size)


def complex_power(base: Any, exponent: Any) -> Any:
    if exponent == 0:
        return like(1, base)
    if base == 0 and exponent.real > 0:
        return like(0, base)
    power = exponent * complex(math.log(abs(base)), math.atan2(base.imag, base.real))
    size = math.exp(power.real)
    return complex(size * math.cos(power.imag), size * math.sin(power.imag))
