"""Conversions between float32 and the bytes of the float8 types, in integer arithmetic that every target has."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.codegen.values import F32, I8, I32, Builder, literal, widen
from jittensor.core import dtypes

_INFINITY, _NAN = 0x7F800000, 0x7FC00000


def round_off(builder: Builder, bits: Any, count: int) -> Any:
    """Shift right, rounding to nearest with ties to even."""
    odd = builder.and_(builder.lshr(bits, literal(bits.type, count)), literal(bits.type, 1))
    bias = builder.add(odd, literal(bits.type, (1 << count - 1) - 1))
    return builder.lshr(builder.add(bits, bias), literal(bits.type, count))


def _chooser(builder: Builder) -> Callable[..., Any]:
    def choose(value: Any, comparison: str, bound: int, then: Any, otherwise: Any) -> Any:
        then = literal(value.type, then) if isinstance(then, int) else then
        return builder.select(builder.icmp_unsigned(comparison, value, literal(value.type, bound)), then, otherwise)

    return choose


def encode(builder: Builder, single: Any, dtype: dtypes.dtype, width: int) -> Any:
    words, floats, choose = widen(I32, width), widen(F32, width), _chooser(builder)
    fraction_bits, bias, _ = dtypes.FLOAT_FORMATS[dtype]
    bits = builder.bitcast(single, words)
    size = builder.and_(bits, literal(words, 0x7FFFFFFF))
    if dtype is dtypes.float8_e8m0fnu:  # the nearest power of two, with ties upwards
        code = builder.lshr(builder.add(size, literal(words, 1 << 22)), literal(words, 23))
        return builder.trunc(choose(size, "<=", 1 << 22, 0, choose(code, ">", 255, 255, code)), widen(I8, width))
    # Adding this power of two leaves a subnormal's bits, rounded, at the bottom of the sum.
    small = builder.fadd(builder.bitcast(size, floats), literal(floats, 2.0 ** (24 - bias - fraction_bits)))
    code = round_off(builder, builder.sub(size, literal(words, 127 - bias << 23)), 23 - fraction_bits)
    code = choose(size, "<", 128 - bias << 23, builder.and_(builder.bitcast(small, words), literal(words, 0xFF)), code)
    sign = builder.and_(builder.lshr(bits, literal(words, 24)), literal(words, 0x80))
    if dtype.name.endswith("fnuz"):  # the code of -0 is the only NaN, and stands for overflow too
        code = choose(code, "==", 0, 0, choose(code, ">", 0x7F, 0x80, builder.or_(code, sign)))
    else:  # e5m2 overflows to infinity, and e4m3fn, which has none, to its largest number
        top = 0x7C if dtype is dtypes.float8_e5m2 else 0x7E
        code = builder.or_(choose(size, ">", _INFINITY, 0x7F, choose(code, ">", top, top, code)), sign)
    return builder.trunc(code, widen(I8, width))


def decode(builder: Builder, raw: Any, dtype: dtypes.dtype, width: int) -> Any:
    words, floats, choose = widen(I32, width), widen(F32, width), _chooser(builder)
    fraction_bits, bias, _ = dtypes.FLOAT_FORMATS[dtype]
    code = builder.zext(raw, words)
    if dtype is dtypes.float8_e8m0fnu:
        bits = choose(code, "==", 0, 1 << 22, choose(code, "==", 255, _NAN, builder.shl(code, literal(words, 23))))
        return builder.bitcast(bits, floats)
    size = builder.and_(code, literal(words, 0x7F))
    small = builder.fmul(builder.sitofp(size, floats), literal(floats, 2.0 ** (1 - bias - fraction_bits)))
    bits = builder.add(builder.shl(size, literal(words, 23 - fraction_bits)), literal(words, 127 - bias << 23))
    bits = choose(size, "<", 1 << fraction_bits, builder.bitcast(small, words), bits)
    if dtype.name.endswith("fnuz"):
        bits = choose(code, "==", 0x80, _NAN, bits)
    elif dtype is dtypes.float8_e5m2:
        bits = choose(size, ">", 0x7C, _NAN, choose(size, "==", 0x7C, _INFINITY, bits))
    else:
        bits = choose(size, "==", 0x7F, _NAN, bits)
    sign = builder.shl(builder.and_(code, literal(words, 0x80)), literal(words, 24))
    return builder.bitcast(builder.or_(bits, sign), floats)
