"""Operators and elementwise functions, on scalars and Vecs alike."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core.errors import TypingError

from jittensor.codegen import library, values
from jittensor.codegen.conversions import coerce, make_complex, parts
from jittensor.codegen.values import (
    I1,
    I32,
    PRIMITIVES,
    Builder,
    Constant,
    Number,
    Value,
    as_number,
    constant,
    implements,
    literal,
    number,
    promote,
)
from jittensor.core import dtypes
from jittensor.core.dtypes import BOOLEAN, COMPLEX, FLOATING, INTEGER

Emitter = Callable[..., Value]
# The functions of `math` that go to the C library, with their names there.
LIBM = {
    name: {"gamma": "tgamma"}.get(name, name)
    for name in (
        *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp"),
        *("exp2", "expm1", "fmod", "gamma", "hypot", "lgamma", "log", "log10", "log1p", "log2", "nextafter", "pow"),
        *("remainder", "sin", "sinh", "tan", "tanh"),
    )
}


def common(builder: Builder, *operands: Value, least: int = BOOLEAN, most: int = COMPLEX) -> tuple[Any, ...]:
    """The promoted type, and then each operand's LLVM value in that type."""
    of = promote(*[operand.type for operand in operands], at_least=least)
    if of.dtype.category > most:
        raise TypingError(f"this operation is not defined for {of}")
    return (of, *[coerce(builder, operand, of).ir for operand in operands])


def _mask(of: Number, raw: Any) -> Value:
    return Value(number(dtypes.bool, of.width), raw)


def _additive(integer: str, floating: str) -> Emitter:
    def emit(builder: Builder, a: Value, b: Value) -> Value:
        of, x, y = common(builder, a, b, least=INTEGER)
        if of.dtype.is_complex:
            pairs = zip(parts(builder, Value(of, x)), parts(builder, Value(of, y)), strict=True)
            return make_complex(builder, of, *[emit(builder, *pair).ir for pair in pairs])
        return Value(of, getattr(builder, floating if of.dtype.is_floating_point else integer)(x, y))

    return emit


add, subtract = _additive("add", "fadd"), _additive("sub", "fsub")


@implements(operator.mul)
def multiply(builder: Builder, a: Value, b: Value) -> Value:
    of, x, y = common(builder, a, b, least=INTEGER)
    if of.dtype.is_complex:
        (p, q), (r, s) = parts(builder, Value(of, x)), parts(builder, Value(of, y))
        real = builder.fsub(builder.fmul(p.ir, r.ir), builder.fmul(q.ir, s.ir))
        return make_complex(builder, of, real, builder.fadd(builder.fmul(p.ir, s.ir), builder.fmul(q.ir, r.ir)))
    return Value(of, (builder.fmul if of.dtype.is_floating_point else builder.mul)(x, y))


@implements("fma")
def _fma(builder: Builder, a: Value, b: Value, c: Value) -> Value:
    of, *raw = common(builder, a, b, c, least=INTEGER)
    if of.dtype.is_floating_point:
        return Value(of, builder.intrinsic("fmuladd", *raw))
    return add(builder, multiply(builder, a, b), c)


@implements(operator.truediv)
def _divide(builder: Builder, a: Value, b: Value) -> Value:
    of, x, y = common(builder, a, b, least=FLOATING)
    if of.dtype.is_complex:
        return builder.invoke(library.complex_divide, Value(of, x), Value(of, y))
    return Value(of, builder.fdiv(x, y))


def _integer_division(builder: Builder, a: Value, b: Value, floors: bool) -> tuple[Value, Value]:
    """Quotient and remainder. Nothing traps: both are 0 for a divisor of 0, and the least integer over -1 wraps."""
    of, x, y = common(builder, a, b, least=INTEGER, most=INTEGER)
    zero, one = literal(of.llvm, 0), literal(of.llvm, 1)
    by_zero = builder.icmp_signed("==", y, zero)
    if not of.dtype.is_signed:
        y = builder.select(by_zero, one, y)
        return Value(of, builder.select(by_zero, zero, builder.udiv(x, y))), Value(of, builder.urem(x, y))
    awkward = builder.or_(by_zero, builder.icmp_signed("==", y, literal(of.llvm, -1)))
    safe = builder.select(awkward, one, y)
    quotient, remainder = builder.select(awkward, builder.mul(x, y), builder.sdiv(x, safe)), builder.srem(x, safe)
    if floors:
        opposed = builder.icmp_signed("<", builder.xor(remainder, y), zero)
        adjust = builder.and_(builder.icmp_signed("!=", remainder, zero), opposed)
        quotient = builder.select(adjust, builder.sub(quotient, one), quotient)
        remainder = builder.select(adjust, builder.add(remainder, y), remainder)
    return Value(of, quotient), Value(of, remainder)


def _flooring(which: int, for_floats: Callable[..., Any]) -> Emitter:
    def emit(builder: Builder, a: Value, b: Value) -> Value:
        of, x, y = common(builder, a, b, most=FLOATING)
        if of.dtype.is_floating_point:
            return builder.invoke(for_floats, Value(of, x), Value(of, y))
        return _integer_division(builder, a, b, floors=True)[which]

    return emit


@implements(divmod)
def _divmod(builder: Builder, a: Value, b: Value) -> Value:
    return values.pack(builder, [builder.invoke(each, a, b) for each in (operator.floordiv, operator.mod)])


def _unsigned_division(instruction: str) -> Emitter:
    def emit(builder: Builder, a: Value, b: Value) -> Value:
        of, x, y = common(builder, a, b, least=INTEGER, most=INTEGER)
        return Value(of, getattr(builder, instruction)(x, builder.intrinsic("umax", y, literal(of.llvm, 1))))

    return emit


@implements(operator.pow, pow)
def _power(builder: Builder, a: Value, b: Value) -> Value:
    of, x, y = common(builder, a, b, least=INTEGER)
    if isinstance(b.type, Constant) and type(b.type.value) is int and 1 <= b.type.value <= 4:
        return functools.reduce(functools.partial(multiply, builder), [Value(of, x)] * b.type.value)
    function = math.pow if of.dtype.is_floating_point else library.integer_power
    return builder.invoke(library.complex_power if of.dtype.is_complex else function, Value(of, x), Value(of, y))


@implements(operator.neg)
def _negate(builder: Builder, x: Value) -> Value:
    of, raw = common(builder, x, least=INTEGER)
    if of.dtype.is_complex:
        return make_complex(builder, of, *[builder.fneg(part.ir) for part in parts(builder, Value(of, raw))])
    return Value(of, builder.fneg(raw) if of.dtype.is_floating_point else builder.sub(literal(of.llvm, 0), raw))


@implements(abs, math.fabs)
def _absolute(builder: Builder, x: Value) -> Value:
    of, raw = common(builder, x)
    if of.dtype.is_complex:
        return builder.invoke(math.hypot, *parts(builder, Value(of, raw)))
    if of.dtype.is_floating_point:
        return Value(of, builder.intrinsic("fabs", raw))
    return Value(of, builder.intrinsic("abs", raw, I1(0)) if of.dtype.is_signed else raw)


@implements("conj")
def _conjugate(builder: Builder, x: Value) -> Value:
    of, raw = common(builder, x)
    if not of.dtype.is_complex:
        return x
    return Value(of, builder.insert_value(raw, builder.fneg(builder.extract_value(raw, 1)), 1))


@implements(complex)
def _complex(builder: Builder, real: Value, imag: Value) -> Value:
    of, x, y = common(builder, real, imag, least=FLOATING, most=FLOATING)
    return make_complex(builder, number(of.dtype.to_complex(), of.width, of.weak), x, y)


def _bitwise(instruction: str) -> Emitter:
    def emit(builder: Builder, a: Value, b: Value) -> Value:
        of, x, y = common(builder, a, b, most=INTEGER)
        return Value(of, getattr(builder, instruction)(x, y))

    return emit


@implements(operator.invert)
def _invert(builder: Builder, x: Value) -> Value:
    of, raw = common(builder, x, most=INTEGER)
    return Value(of, builder.xor(raw, literal(of.llvm, -1)))


def _shift(instruction: str) -> Emitter:
    """The result has the left operand's type. A negative or too large count shifts everything out."""

    def emit(builder: Builder, x: Value, count: Value) -> Value:
        both = common(builder, x, count, least=INTEGER, most=INTEGER)[0]
        of = number(promote(x.type, at_least=INTEGER).dtype, both.width) if isinstance(x.type, Number) else both
        raw, by = coerce(builder, x, of).ir, coerce(builder, count, of).ir
        last = literal(of.llvm, 8 * of.dtype.itemsize - 1)
        if instruction == "ashr" and of.dtype.is_signed:
            return Value(of, builder.ashr(raw, builder.intrinsic("umin", by, last)))
        shifted = (builder.shl if instruction == "shl" else builder.lshr)(raw, by)
        return Value(of, builder.select(builder.icmp_unsigned("<=", by, last), shifted, literal(of.llvm, 0)))

    return emit


@implements("mulhi")
def _high_product(builder: Builder, a: Value, b: Value) -> Value:
    of, x, y = common(builder, a, b, least=INTEGER, most=INTEGER)
    bits = 8 * of.dtype.itemsize
    wide = values.widen(ir.IntType(2 * bits), of.width)
    product = builder.mul(builder.zext(x, wide), builder.zext(y, wide))
    return Value(of, builder.trunc(builder.lshr(product, literal(wide, bits)), of.llvm))


def _bit_count(name: str, *flags: Any) -> Emitter:
    def emit(builder: Builder, x: Value) -> Value:
        of, raw = common(builder, x, least=INTEGER, most=INTEGER)
        return Value(of, builder.intrinsic(name, raw, *flags))

    return emit


def compare(symbol: str, builder: Builder, a: Value, b: Value) -> Value:
    of, x, y = common(builder, a, b, most=COMPLEX if symbol in ("==", "!=") else FLOATING)
    if of.dtype.is_complex:
        pairs = zip(parts(builder, Value(of, x)), parts(builder, Value(of, y)), strict=True)
        join = builder.and_ if symbol == "==" else builder.or_
        return _mask(of, join(*[compare(symbol, builder, *pair).ir for pair in pairs]))
    if of.dtype.is_floating_point:
        return _mask(of, (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, x, y))
    return _mask(of, (builder.icmp_signed if of.dtype.is_signed else builder.icmp_unsigned)(symbol, x, y))


@implements("where")
def where(builder: Builder, condition: Value, a: Value, b: Value) -> Value:
    width = as_number(condition.type).width
    of = values.unify(a.type, b.type)
    if of is None:
        raise TypingError(f"where: cannot choose between {a.type} and {b.type}")
    if values.is_numeric(of):
        of = promote(of, number(dtypes.bool, width))
    elif width > 1:
        raise TypingError(f"where: a mask cannot choose between values of type {of}")
    mask = coerce(builder, condition, number(dtypes.bool, width)).ir
    return Value(of, builder.select(mask, coerce(builder, a, of).ir, coerce(builder, b, of).ir))


def _extremum(symbol: str, keeps_nan: bool) -> Emitter:
    def pair(builder: Builder, a: Value, b: Value) -> Value:
        of, x, y = common(builder, a, b, most=FLOATING)
        result = builder.select(compare(symbol, builder, Value(of, x), Value(of, y)).ir, x, y)
        if keeps_nan and of.dtype.is_floating_point:
            result = builder.select(builder.fcmp_unordered("uno", x, x), x, result)
        return Value(of, result)

    def emit(builder: Builder, *operands: Value) -> Value:
        members = values.unpack(builder, operands[0]) if len(operands) == 1 else operands
        return functools.reduce(functools.partial(pair, builder), members)

    return emit


def _float_intrinsic(name: str) -> Emitter:
    def emit(builder: Builder, *operands: Value) -> Value:
        of, *raw = common(builder, *operands, least=FLOATING, most=FLOATING)
        return Value(of, builder.intrinsic(name, *raw))

    return emit


def _rounding(name: str) -> Emitter:
    return lambda builder, x: x if as_number(x.type).dtype.category <= INTEGER else _float_intrinsic(name)(builder, x)


@implements(int)
def _to_int(builder: Builder, x: Value) -> Value:
    return coerce(builder, x, number(dtypes.int64, as_number(x.type).width))


@implements(float)
def _to_float(builder: Builder, x: Value) -> Value:
    return Value(*common(builder, x, least=FLOATING, most=FLOATING))


def _rounding_to_int(name: str) -> Emitter:
    return lambda builder, x: _to_int(builder, _rounding(name)(builder, x))


def _classifier(symbol: str, unordered: bool, join: str) -> Emitter:
    """Compares the magnitude with infinity."""

    def emit(builder: Builder, x: Value) -> Value:
        of, raw = common(builder, x, least=FLOATING)
        if of.dtype.is_complex:
            return _mask(of, getattr(builder, join)(*[emit(builder, p).ir for p in parts(builder, Value(of, raw))]))
        comparison = builder.fcmp_unordered if unordered else builder.fcmp_ordered
        return _mask(of, comparison(symbol, builder.intrinsic("fabs", raw), literal(of.llvm, math.inf)))

    return emit


def _library_call(name: str) -> Emitter:
    def emit(builder: Builder, *operands: Value) -> Value:
        expected = 2 if name in ("atan2", "fmod", "hypot", "nextafter", "pow", "remainder") else 1
        if len(operands) != expected:
            raise TypingError(f"math.{name} takes {expected} argument(s) in a kernel")
        of, *raw = common(builder, *operands, least=FLOATING, most=FLOATING)
        symbol = name + "f" if of.dtype is dtypes.float32 else name
        if of.width == 1:
            return Value(of, builder.external(symbol, of.element, *raw))
        result = values.undefined(of.llvm)
        for lane in map(I32, range(of.width)):
            scalar = builder.external(symbol, of.element, *[builder.extract_element(each, lane) for each in raw])
            result = builder.insert_element(result, scalar, lane)
        return Value(of, result)

    return emit


@implements(math.ldexp)
def _scale(builder: Builder, x: Value, exponent: Value) -> Value:
    of, raw = common(builder, x, least=FLOATING, most=FLOATING)
    if of.width > 1:
        raise TypingError("math.ldexp takes scalars")
    bounded = builder.invoke(max, builder.invoke(min, exponent, constant(1 << 16)), constant(-1 << 16))
    power = coerce(builder, bounded, number(dtypes.int32)).ir
    return Value(of, builder.external("ldexpf" if of.dtype is dtypes.float32 else "ldexp", of.llvm, raw, power))


for _words, _emitter in (
    ((operator.add,), add),
    ((operator.sub,), subtract),
    ((operator.pos,), lambda builder, x: Value(*common(builder, x, least=INTEGER))),
    ((operator.floordiv,), _flooring(0, library.float_floor_divide)),
    ((operator.mod,), _flooring(1, library.float_remainder)),
    (("divide_truncating",), lambda builder, a, b: _integer_division(builder, a, b, floors=False)[0]),
    (("divide_unsigned",), _unsigned_division("udiv")),
    (("remainder_unsigned",), _unsigned_division("urem")),
    ((operator.and_,), _bitwise("and_")),
    ((operator.or_,), _bitwise("or_")),
    ((operator.xor,), _bitwise("xor")),
    ((operator.lshift,), _shift("shl")),
    ((operator.rshift,), _shift("ashr")),
    (("shift_right_logical",), _shift("lshr")),
    (("count_ones",), _bit_count("ctpop")),
    (("leading_zeros",), _bit_count("ctlz", I1(0))),
    (("trailing_zeros",), _bit_count("cttz", I1(0))),
    ((operator.eq,), functools.partial(compare, "==")),
    ((operator.ne,), functools.partial(compare, "!=")),
    ((operator.lt,), functools.partial(compare, "<")),
    ((operator.le,), functools.partial(compare, "<=")),
    ((operator.gt,), functools.partial(compare, ">")),
    ((operator.ge,), functools.partial(compare, ">=")),
    (("minimum", min), _extremum("<", keeps_nan=True)),
    (("maximum", max), _extremum(">", keeps_nan=True)),
    (("fast_min",), _extremum("<", keeps_nan=False)),
    (("fast_max",), _extremum(">", keeps_nan=False)),
    (("sqrt", math.sqrt), _float_intrinsic("sqrt")),
    (("copysign", math.copysign), _float_intrinsic("copysign")),
    (("isnan", math.isnan), _classifier(">", True, "or_")),
    (("isinf", math.isinf), _classifier("==", False, "or_")),
    (("isfinite", math.isfinite), _classifier("<", False, "and_")),
    ((round,), _rounding_to_int("rint")),
):
    implements(*_words)(_emitter)
PRIMITIVES.update({name: _rounding(name) for name in ("floor", "ceil", "trunc", "rint")})
PRIMITIVES.update({getattr(math, name): _rounding_to_int(name) for name in ("floor", "ceil", "trunc")})
PRIMITIVES.update({getattr(math, name): _library_call(symbol) for name, symbol in LIBM.items()})
