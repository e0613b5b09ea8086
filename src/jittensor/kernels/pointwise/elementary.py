"""Elementary functions of float32 and float64 scalars and Vecs. docs/accuracy.md gives their errors.

They have no branches, so LLVM vectorises a plain loop that calls them; the periodic ones have one, for huge arguments.
"""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import (
    cast,
    convert,
    copysign,
    fast_max,
    fast_min,
    fma,
    from_bits,
    is_float32,
    isinf,
    isnan,
    like,
    on_gpu,
    sqrt,
    to_bits,
    vany,
    where,
)
from jittensor.core.dtypes import float64, int32, int64
from jittensor.kernels.pointwise.coefficients import (
    ASIN,
    ATAN,
    COS,
    ERF,
    EXP,
    EXP2,
    EXPM1,
    LOG,
    NORMAL_TAIL,
    SIN,
    SINH,
    TAN,
    TANH,
)

# Pairs hold a constant for float32 and one for float64.
_FRACTION_BITS = (23, 52)
_BIAS = (127, 1023)
_SMALLEST_NORMAL = (2.0**-126, 2.0**-1022)
# Adding this rounds a number to a whole one, which is then the low bits of the sum.
_ROUNDER = (1.5 * 2.0**23, 1.5 * 2.0**52)
_LOG2_E = 1.4426950408889634
_LOG_2 = 0.6931471805599453
# A constant in two parts. The first is short enough for its product with any exponent to be exact.
_LOG_2_PARTS = ((0.693145751953125, 1.4286068203094173e-06), (0.6931471805601177, -1.7239444525614835e-13))
_LOG10_2_PARTS = ((0.301025390625, 4.605038981195214e-06), (0.3010299956640665, -8.532344317057107e-14))
# Here the first part is the nearest number to the constant.
_LOG2_E_PARTS = ((1.4426950216293335, 1.9259629911266175e-08), (1.4426950408889634, 2.0355273740931033e-17))
_LOG10_E_PARTS = ((0.4342944920063019, -1.0103050052231683e-08), (0.4342944819032518, 1.098319650216765e-17))
_TWO_THIRDS_PARTS = (0.6666666666666666, 3.700743415417188e-17)
# The series of 2 atanh(s) from s^5 on, over s^5 and in s^2. It is the same for either precision.
_ATANH_TAIL = (tuple([2 / power for power in range(25, 3, -2)]),) * 2
_LAST_TAIL = (5.75, 8.5)
# pi / 2 in parts, of which all but the last have 33 bits.
_QUARTER_TURN = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)
_LARGEST_REDUCED = 2.0**20
# What pi / 2 exceeds the nearest number by.
_QUARTER_TURN_REST = (-4.371139000186243e-08, 6.123233995736766e-17)
# From here on, 1 is lost beside a square, which does not yet overflow.
_FAR = (2.0**30, 2.0**60)
# Squares are safe between the inverse of the first number and itself. The second brings any other size there.
_SAFE_SIZE = ((2.0**40, 2.0**90), (2.0**450, 2.0**600))


def polynomial(x: Any, coefficients: Any) -> Any:
    """`coefficients` is a pair of tuples, for float32 and for float64, each with the highest power first."""
    chosen = coefficients[not is_float32(x)]
    total = like(chosen[0], x)
    for coefficient in chosen[1:]:
        total = fma(total, x, coefficient)
    return total


def _whole_part(x: Any, scale: float) -> Any:
    """The whole number n nearest to `x * scale`, and two factors of 2^n that are normal where it is not."""
    wide = not is_float32(x)
    rounder = _ROUNDER[wide] + 2 * _BIAS[wide]
    shifted = fma(x, scale, rounder)
    half = to_bits(shifted) >> 1
    first = from_bits(half << _FRACTION_BITS[wide], x)
    return shifted - rounder, first, from_bits((to_bits(shifted) - half) << _FRACTION_BITS[wide], x)


def _reduce_exponent(x: Any) -> Any:
    """r and two factors of 2^n, such that e^x = 2^n e^r."""
    wide = not is_float32(x)
    # At the lower bound both factors are zero, which spares the processor a slow underflow.
    x = fast_max(-2 * _BIAS[wide] * _LOG_2, fast_min((_BIAS[wide] + 2) * _LOG_2, x))
    n, first, second = _whole_part(x, _LOG2_E)
    return fma(n, -_LOG_2_PARTS[wide][1], fma(n, -_LOG_2_PARTS[wide][0], x)), first, second


def exp(x: Any) -> Any:
    r, first, second = _reduce_exponent(x)
    return fma(fma(polynomial(r, EXP), r, 1.0), r, 1.0) * first * second


def exp2(x: Any) -> Any:
    bias = _BIAS[not is_float32(x)]
    x = fast_max(-2.0 * bias, fast_min(bias + 2.0, x))
    n, first, second = _whole_part(x, 1.0)
    r = (x - n) * _LOG_2
    return fma(fma(polynomial(r, EXP), r, 1.0), r, 1.0) * first * second


def expm1(x: Any) -> Any:
    r, first, second = _reduce_exponent(fast_max(-40.0, x))
    # 2^n (q + 1) - 1, with one factor of 2^n applied last, lest it overflow.
    result = fma(first, fma(r * r, polynomial(r, EXPM1), r), first - 1.0 / second) * second
    return where(x == 0, x, result)


def sigmoid(x: Any) -> Any:
    small = exp(-abs(x))
    return where(x < 0, small, 1.0) / (1.0 + small)


def tanh(x: Any) -> Any:
    size, square = abs(x), x * x
    near = fma(size * square, polynomial(square, TANH), size)
    return copysign(where(size < 0.625, near, 1.0 - 2.0 / (exp(size + size) + 1.0)), x)


def normal_tail(size: Any) -> Any:
    """The chance that a standard normal variable exceeds `size` >= 0; zero for NaN.

    Its error is small beside 1, but not beside the result itself.
    """
    wide = not is_float32(size)
    power = size * polynomial(size, NORMAL_TAIL)
    # One less in the low bits halves the result.
    shifted = power + (_ROUNDER[wide] - 1)
    r = power - (shifted - (_ROUNDER[wide] - 1))
    bits = to_bits(fma(polynomial(r, EXP2), r, 1.0)) + (to_bits(shifted) << _FRACTION_BITS[wide])
    return where(size < _LAST_TAIL[wide], from_bits(bits, size), 0.0)


def erf(x: Any) -> Any:
    size = abs(x)
    far = fma(-2.0, normal_tail(size * math.sqrt(2.0)), 1.0)
    return copysign(where(size >= 1.0, far, fma(size, polynomial(x * x, ERF), size)), x)


def _split_logarithm(x: Any) -> Any:
    """n, f and a small t, such that log(x) = n log(2) + f + t, for a positive and finite x."""
    wide = not is_float32(x)
    bits = _FRACTION_BITS[wide]
    is_denormal = x < _SMALLEST_NORMAL[wide]
    scaled = to_bits(where(is_denormal, x * 2.0**bits, x))
    exponent = (scaled - to_bits(like(0.7071067811865476, x))) >> bits
    f = from_bits(scaled - (exponent << bits), x) - 1.0
    # log(1 + f) = 2 atanh(s), and 2 s = f - h + s h.
    s, h = f / (2.0 + f), 0.5 * f * f
    n = like(convert(exponent, int32), x)
    return where(is_denormal, n - bits, n), f, fma(s, fma(s * s, polynomial(s * s, LOG), h), -h)


def _within_domain(x: Any, logarithm: Any) -> Any:
    return where(x > 0, where(x == math.inf, x, logarithm), where(x == 0, -math.inf, like(math.nan, x)))


def log(x: Any) -> Any:
    high, low = _LOG_2_PARTS[not is_float32(x)]
    n, f, t = _split_logarithm(x)
    return _within_domain(x, fma(n, high, f + fma(n, low, t)))


def log1p(x: Any) -> Any:
    high, low = _LOG_2_PARTS[not is_float32(x)]
    total = 1.0 + x
    n, f, t = _split_logarithm(total)
    lost = (x - (total - 1.0)) / total
    return where(x == 0, x, _within_domain(total, fma(n, high, f + (fma(n, low, lost) + t))))


def _other_logarithm(x: Any, of_two: Any, of_e: Any) -> Any:
    n, f, t = _split_logarithm(x)
    small = fma(t, of_e[0], fma(f, of_e[1], n * of_two[1]))
    return _within_domain(x, fma(n, of_two[0], fma(f, of_e[0], small)))


def log2(x: Any) -> Any:
    return _other_logarithm(x, (1.0, 0.0), _LOG2_E_PARTS[not is_float32(x)])


def log10(x: Any) -> Any:
    return _other_logarithm(x, _LOG10_2_PARTS[not is_float32(x)], _LOG10_E_PARTS[not is_float32(x)])


def _exact_sum(large: Any, small: Any) -> Any:
    total = large + small
    return total, small - (total - large)


def _exact_product(a: Any, b: Any) -> Any:
    product = a * b
    return product, fma(a, b, -product)


def _long_logarithm(x: Any) -> Any:
    """The logarithm of a positive float64 as the sum of two, to about 64 bits."""
    n, f, _ = _split_logarithm(x)
    divisor, divisor_rest = _exact_sum(2.0, f)
    inverse = 1.0 / divisor
    s = f * inverse
    s_rest = fma(-s, divisor_rest, fma(-s, divisor, f)) * inverse
    square, square_rest = _exact_product(s, s)
    cube, cube_rest = _exact_product(square, s)
    term, term_rest = _exact_product(cube, _TWO_THIRDS_PARTS[0])
    term_rest += fma(fma(square_rest, s, cube_rest), _TWO_THIRDS_PARTS[0], cube * _TWO_THIRDS_PARTS[1])
    near, near_rest = _exact_sum(2.0 * s, term)
    total, rest = _exact_sum(n * _LOG_2_PARTS[1][0], near)
    small = fma(2.0 * s_rest, fma(square, square + 1.0, 1.0), term_rest) + near_rest + fma(n, _LOG_2_PARTS[1][1], rest)
    return _exact_sum(total, fma(cube * square, polynomial(square, _ATANH_TAIL), small))


def power_of_size(size: Any, exponent: Any) -> Any:
    """exp(exponent log(size)), with digits to spare, so that a power that the type can hold comes out exactly.

    In float64 it needs a true fused multiply-add.
    """
    if is_float32(size):
        return like(exp(cast(exponent, float64) * log(cast(size, float64))), size)
    logarithm, logarithm_rest = _long_logarithm(size)
    power, rest = _exact_product(exponent, _within_domain(size, logarithm))
    rest = where(abs(power) < 1000.0, fma(exponent, logarithm_rest, rest), 0.0)
    power = fast_max(-2 * _BIAS[1] * _LOG_2, fast_min((_BIAS[1] + 2) * _LOG_2, power))
    n, first, second = _whole_part(power, _LOG2_E)
    r, r_rest = _exact_sum(fma(n, -_LOG_2_PARTS[1][0], power), fma(n, -_LOG_2_PARTS[1][1], rest))
    linear, linear_rest = _exact_sum(1.0, r)
    return (linear + fma(r * r, polynomial(r, EXPM1), fma(r_rest, linear, linear_rest))) * first * second


def _reduce_angle(x: Any) -> Any:
    """r and the low bits of n, such that a moderate x is r + n pi / 2."""
    rest = cast(x, float64)
    shifted = fma(rest, 2 / math.pi, _ROUNDER[1])
    n = shifted - _ROUNDER[1]
    for part in _QUARTER_TURN:
        rest = fma(n, -part, rest)
    return like(rest, x), convert(to_bits(shifted), int32)


def _sine(x: Any, quarter_turns: int) -> Any:
    """sin(x + quarter_turns pi / 2), for a moderate x."""
    r, n = _reduce_angle(x)
    quadrant = n + quarter_turns
    square = r * r
    sine, cosine = fma(r * square, polynomial(square, SIN), r), fma(square, polynomial(square, COS), 1.0)
    result = where(quadrant & 1 == 0, sine, cosine)
    return where(quadrant & 2 == 0, result, -result)


def sin(x: Any) -> Any:
    if on_gpu():
        return math.sin(x)
    result, is_huge = where(x == 0, x, _sine(x, 0)), abs(x) > _LARGEST_REDUCED
    return where(is_huge, math.sin(x), result) if vany(is_huge) else result


def cos(x: Any) -> Any:
    if on_gpu():
        return math.cos(x)
    result, is_huge = _sine(x, 1), abs(x) > _LARGEST_REDUCED
    return where(is_huge, math.cos(x), result) if vany(is_huge) else result


def tan(x: Any) -> Any:
    if on_gpu():
        return math.tan(x)
    r, quadrant = _reduce_angle(x)
    near = _odd_polynomial(r, TAN)
    result, is_huge = where(x == 0, x, where(quadrant & 1 == 0, near, -1.0 / near)), abs(x) > _LARGEST_REDUCED
    return where(is_huge, math.tan(x), result) if vany(is_huge) else result


def _odd_polynomial(x: Any, coefficients: Any) -> Any:
    square = x * x
    return fma(x * square, polynomial(square, coefficients), x)


def _half_exp(size: Any) -> Any:
    """e^size / 2, which is finite a little further than e^size."""
    r, first, second = _reduce_exponent(size)
    half = fma(fma(polynomial(r, EXP), r, 1.0), r, 1.0) * first * (0.5 * second)
    return where(size > (_BIAS[not is_float32(size)] + 2) * _LOG_2, math.inf, half)


def sinh(x: Any) -> Any:
    size = abs(x)
    half = _half_exp(size)
    return copysign(where(size < 1.0, _odd_polynomial(size, SINH), half - 0.25 / half), x)


def cosh(x: Any) -> Any:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def _turned(quarter_turns: Any, angle: Any) -> Any:
    """quarter_turns pi / 2 + angle."""
    rest = fma(quarter_turns, like(_QUARTER_TURN_REST[not is_float32(angle)], angle), angle)
    return fma(quarter_turns, like(math.pi / 2, angle), rest)


def _small_arcsine(size: Any) -> Any:
    """asin(size) up to 1/2, and beyond that acos(size) / 2."""
    is_near = size <= 0.5
    square = where(is_near, size * size, 0.5 - 0.5 * size)
    sine = where(is_near, size, sqrt(square))
    return fma(sine * square, polynomial(square, ASIN), sine)


def asin(x: Any) -> Any:
    angle = _small_arcsine(abs(x))
    return copysign(where(abs(x) <= 0.5, angle, _turned(1.0, -2.0 * angle)), x)


def acos(x: Any) -> Any:
    angle = copysign(_small_arcsine(abs(x)), x)
    return where(abs(x) <= 0.5, _turned(1.0, -angle), _turned(where(x < 0, like(2, x), 0.0), 2.0 * angle))


def atan(x: Any) -> Any:
    size = abs(x)
    angle = _odd_polynomial(where(size > 1.0, 1.0 / size, size), ATAN)
    return copysign(where(size > 1.0, _turned(1.0, -angle), angle), x)


def atan2(y: Any, x: Any) -> Any:
    rise, run = abs(y), abs(x)
    is_steep, is_left = rise > run, to_bits(x) < 0
    ratio = where(is_steep, run, rise) / where(is_steep, rise, run)
    # Equal sizes may be zeros or infinities, which have no quotient.
    angle = _odd_polynomial(where(rise == run, where(rise == 0, rise, 1.0), ratio), ATAN)
    quarter_turns = where(is_steep, 1.0, where(is_left, like(2, angle), 0.0))
    return copysign(_turned(quarter_turns, where(is_steep != is_left, -angle, angle)), y)


def _log_of_twice_or(size: Any, excess: Any) -> Any:
    """log(2 size) for a huge size, and otherwise log(1 + excess)."""
    is_far = size > _FAR[not is_float32(size)]
    return log1p(where(is_far, size, excess)) + where(is_far, like(_LOG_2, size), 0.0)


def asinh(x: Any) -> Any:
    size = abs(x)
    return copysign(_log_of_twice_or(size, fma(size, size / (1.0 + sqrt(fma(x, x, 1.0))), size)), x)


def acosh(x: Any) -> Any:
    excess = x - 1.0
    return where(x < 1.0, math.nan, _log_of_twice_or(x, excess + sqrt(fma(excess, excess, 2.0 * excess))))


def atanh(x: Any) -> Any:
    size = abs(x)
    return copysign(0.5 * log1p(2.0 * size / (1.0 - size)), x)


def hypot(x: Any, y: Any) -> Any:
    safe, step = _SAFE_SIZE[not is_float32(x)]
    size = abs(x) + abs(y)
    is_large, is_small = size > safe, size < 1 / safe
    scale = where(is_large, 1 / step, where(is_small, step, like(1, size)))
    first, second = x * scale, y * scale
    root = sqrt(fma(first, first, second * second)) * where(is_large, step, where(is_small, 1 / step, like(1, size)))
    return where(isinf(x) | isinf(y), math.inf, root)


def logaddexp(x: Any, y: Any) -> Any:
    # Equal infinities have no difference.
    return fast_max(x, y) + log1p(exp(where(x == y, 0.0, -abs(x - y))))


def xlogy(x: Any, y: Any) -> Any:
    return where((x == 0) & ~isnan(y), 0.0, x * log(y))


def ldexp(x: Any, exponent: Any) -> Any:
    """x 2^exponent for any integer, in three steps, of which only the last can round."""
    wide = not is_float32(x)
    bias = _BIAS[wide]
    whole = convert(max(min(exponent, 3 * bias), 3 - 3 * bias), int32)
    third = max(min(whole, bias), 1 - bias)
    second = max(min(whole - third, bias), 1 - bias)
    return x * _power_of_two(whole - third - second, x) * _power_of_two(second, x) * _power_of_two(third, x)


def _power_of_two(exponent: Any, example: Any) -> Any:
    wide = not is_float32(example)
    biased = exponent + _BIAS[wide]
    return from_bits((convert(biased, int64) if wide else biased) << _FRACTION_BITS[wide], example)


def frexp(x: Any) -> Any:
    """A fraction of a size in [1/2, 1), and an exponent of 2. Zeros, infinities and NaN stay, with the exponent 0."""
    wide = not is_float32(x)
    bits = _FRACTION_BITS[wide]
    is_denormal, is_plain = abs(x) < _SMALLEST_NORMAL[wide], (abs(x) > 0) & (abs(x) < math.inf)
    scaled = where(is_denormal, x * 2.0**bits, x)
    exponent = (to_bits(abs(scaled)) >> bits) - (_BIAS[wide] - 1)
    fraction = from_bits(to_bits(scaled) - (exponent << bits), x)
    return where(is_plain, fraction, x), where(is_plain, where(is_denormal, exponent - bits, exponent), 0)
