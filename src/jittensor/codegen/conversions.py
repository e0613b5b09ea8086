"""Conversions between number types, as PyTorch's casts do them, and questions about types."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core.errors import TypingError

from jittensor.codegen import float8, target, values
from jittensor.codegen.values import (
    F32,
    I16,
    I32,
    Builder,
    Constant,
    Number,
    Pointer,
    Value,
    as_number,
    constant,
    implements,
    known,
    literal,
    number,
    undefined,
    widen,
)
from jittensor.core import dtypes

# The inexact types that are computed in a wider one.
_NARROW = (dtypes.float16, dtypes.bfloat16, *dtypes.LIMITED)


def _converts_float16() -> bool:
    gpu = values.Compiling.gpu
    return (gpu is not None and not gpu.emulated) or target.has("f16c") or not target.IS_X86


def broadcast(builder: Builder, scalar: Any, width: int) -> Any:
    vector = ir.VectorType(scalar.type, width)
    first = builder.insert_element(undefined(vector), scalar, I32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(I32, width), None))


def make_complex(builder: Builder, of: Number, real: Any, imaginary: Any) -> Value:
    return Value(of, builder.insert_value(builder.insert_value(undefined(of.llvm), real, 0), imaginary, 1))


def parts(builder: Builder, value: Value) -> tuple[Value, Value]:
    """The real and imaginary parts of a complex value."""
    real = number(value.type.dtype.to_real(), 1, value.type.weak)
    return Value(real, builder.extract_value(value.ir, 0)), Value(real, builder.extract_value(value.ir, 1))


def _from_constant(builder: Builder, value: Any, to: Number) -> Value:
    if to.dtype is dtypes.bool:
        return Value(to, literal(to.llvm, int(value != 0)))
    if to.dtype.is_complex:
        real = values.stored_type(to.dtype.to_real())
        return make_complex(builder, to, literal(real, float(value.real)), literal(real, float(value.imag)))
    if to.dtype.is_floating_point:
        return Value(to, literal(to.llvm, float(value.real)))
    if isinstance(value, int):
        return Value(to, literal(to.llvm, value % (1 << 8 * to.dtype.itemsize)))
    return coerce(builder, _from_constant(builder, value, values.WEAK_FLOAT), to)


def _float_to_integer(builder: Builder, value: Value, to: Number) -> Any:
    """Out of range and NaN give the least int32 or int64, cut to size, as x86 processors do."""
    bits = 32 if to.dtype.itemsize <= 4 and to.dtype.is_signed else 64
    wide = widen(ir.IntType(bits), to.width)
    fits = builder.fcmp_ordered("<", builder.intrinsic("fabs", value.ir), literal(value.ir.type, 2.0 ** (bits - 1)))
    beyond = literal(wide, -(1 << bits - 1))
    if to.dtype is dtypes.uint64:
        beyond = builder.external(
            f"llvm.fptoui.sat.{values.suffix(wide)}.{values.suffix(value.ir.type)}", wide, value.ir
        )
    result = builder.select(fits, builder.fptosi(value.ir, wide), beyond)
    return builder.trunc(result, to.llvm)


def _convert_lanes(builder: Builder, value: Value, to: Number) -> Any:
    source, result, raw = value.type.dtype, to.dtype, value.ir
    if source is result:
        return raw
    if source.is_complex:
        real, imaginary = parts(builder, value)
        if result is dtypes.bool:
            return builder.or_(coerce(builder, real, to).ir, coerce(builder, imaginary, to).ir)
        if not result.is_complex:
            return coerce(builder, real, to).ir
        part = number(result.to_real())
        return make_complex(builder, to, coerce(builder, real, part).ir, coerce(builder, imaginary, part).ir).ir
    if result.is_complex:
        part = number(result.to_real())
        return make_complex(builder, to, coerce(builder, value, part).ir, literal(part.llvm, 0.0)).ir
    if result is dtypes.bool:
        compare = builder.fcmp_unordered if source.is_floating_point else builder.icmp_signed
        return compare("!=", raw, ir.Constant(raw.type, None))
    if source.is_floating_point:
        if not result.is_floating_point:
            return _float_to_integer(builder, value, to)
        return (builder.fpext if result.itemsize > source.itemsize else builder.fptrunc)(raw, to.llvm)
    if result.is_floating_point:
        return (builder.sitofp if source.is_signed else builder.uitofp)(raw, to.llvm)
    if result.itemsize < source.itemsize:
        return builder.trunc(raw, to.llvm)
    return (builder.sext if source.is_signed else builder.zext)(raw, to.llvm)


def coerce(builder: Builder, value: Value, to: Any) -> Value:
    """The value as another type: any number as any other, a scalar as a Vec, and tuples member by member."""
    of = value.type
    if of == to:
        return value
    if isinstance(to, Number):
        width = as_number(of).width
        if isinstance(of, Constant):
            return _from_constant(builder, of.value, to)
        if width in (1, to.width):
            raw = _convert_lanes(builder, value, number(to.dtype, width))
            return Value(to, raw if width == to.width else broadcast(builder, raw, to.width))
    elif isinstance(to, Pointer) and isinstance(of, Pointer):
        return Value(to, value.ir)
    elif values.is_tuple(to) and values.is_tuple(of) and len(to) == len(of):
        members = [coerce(builder, *pair) for pair in zip(values.unpack(builder, value), to, strict=True)]
        return values.pack(builder, members, values.record_of(to))
    raise TypingError(f"cannot convert {of} to {to}")


def as_index(builder: Builder, value: Value) -> Any:
    of = as_number(value.type)
    if of.dtype.category > dtypes.INTEGER or of.width > 1:
        raise TypingError(f"expected an integer, but got {value.type}")
    return coerce(builder, value, values.INT64).ir


def _float16_bits(builder: Builder, single: Any, width: int) -> Any:
    words, floats = widen(I32, width), widen(F32, width)
    if _converts_float16():
        return builder.bitcast(builder.fptrunc(single, widen(ir.HalfType(), width)), widen(I16, width))
    bits = builder.bitcast(single, words)
    size = builder.and_(bits, literal(words, 0x7FFFFFFF))
    # Adding 0.5 leaves a subnormal half's bits, rounded, at the bottom of the sum.
    small = builder.bitcast(builder.fadd(builder.bitcast(size, floats), literal(floats, 0.5)), words)
    result = float8.round_off(builder, builder.sub(size, literal(words, 112 << 23)), 13)
    for comparison, bound, special in (
        ("<", 113 << 23, builder.and_(small, literal(words, 0xFFFF))),
        (">=", 143 << 23, literal(words, 0x7C00)),
        (">", 255 << 23, literal(words, 0x7E00)),
    ):
        result = builder.select(builder.icmp_unsigned(comparison, size, literal(words, bound)), special, result)
    sign = builder.and_(builder.lshr(bits, literal(words, 16)), literal(words, 0x8000))
    return builder.trunc(builder.or_(result, sign), widen(I16, width))


def _from_float16_bits(builder: Builder, raw: Any, width: int) -> Any:
    words, floats = widen(I32, width), widen(F32, width)
    if _converts_float16():
        return builder.fpext(builder.bitcast(raw, widen(ir.HalfType(), width)), floats)
    bits = builder.sext(raw, words)
    size = builder.shl(builder.and_(bits, literal(words, 0x7FFF)), literal(words, 13))
    finite = builder.bitcast(builder.fmul(builder.bitcast(size, floats), literal(floats, 2.0**112)), words)
    special = builder.icmp_unsigned(">=", size, literal(words, 31 << 23))
    result = builder.select(special, builder.or_(size, literal(words, 255 << 23)), finite)
    return builder.bitcast(builder.or_(result, builder.and_(bits, literal(words, 1 << 31))), floats)


def to_stored(builder: Builder, value: Value, dtype: dtypes.dtype) -> Any:
    """Any number, in the form in which memory holds `dtype`."""
    width = as_number(value.type).width
    raw = coerce(builder, value, number(dtypes.compute_type(dtype) if dtype in _NARROW else dtype, width)).ir
    if dtype is dtypes.complex32:
        halves = [_float16_bits(builder, builder.extract_value(raw, part), 1) for part in (0, 1)]
        return builder.insert_value(
            builder.insert_value(undefined(values.stored_type(dtype)), halves[0], 0), halves[1], 1
        )
    if dtype in dtypes.FLOAT8:
        return float8.encode(builder, raw, dtype, width)
    if dtype is dtypes.float16:
        return _float16_bits(builder, raw, width)
    if dtype is dtypes.bfloat16:
        rounded = float8.round_off(builder, builder.bitcast(raw, widen(I32, width)), 16)
        rounded = builder.select(builder.fcmp_unordered("uno", raw, raw), literal(rounded.type, 0x7FC0), rounded)
        return builder.trunc(rounded, widen(I16, width))
    return builder.zext(raw, widen(values.I8, width)) if dtype is dtypes.bool else raw


def from_stored(builder: Builder, raw: Any, dtype: dtypes.dtype, width: int) -> Value:
    """Elements from memory, in their compute type."""
    result = number(dtypes.compute_type(dtype), width)
    if dtype is dtypes.complex32:
        singles = [_from_float16_bits(builder, builder.extract_value(raw, part), 1) for part in (0, 1)]
        return make_complex(builder, result, *singles)
    if dtype in dtypes.FLOAT8:
        return Value(result, float8.decode(builder, raw, dtype, width))
    if dtype is dtypes.float16:
        return Value(result, _from_float16_bits(builder, raw, width))
    if dtype is dtypes.bfloat16:
        words = widen(I32, width)
        return Value(result, builder.bitcast(builder.shl(builder.zext(raw, words), literal(words, 16)), result.llvm))
    return coerce(builder, Value(number(dtypes.uint8 if dtype is dtypes.bool else dtype, width), raw), result)


def stored_dtype(example: Value) -> dtypes.dtype:
    of = example.type
    if isinstance(of, Constant) and isinstance(of.value, dtypes.dtype):
        return of.value
    return of.dtype if isinstance(of, Pointer) else as_number(of).dtype


def example_type(example: Value) -> Number:
    """A number's own type; for a pointer or a dtype, the type that a load gives."""
    of = example.type
    if values.is_numeric(of):
        return as_number(of)
    if isinstance(of, Pointer) and of.register is not None:
        return of.register
    return number(dtypes.compute_type(stored_dtype(example)))


@implements("cast")
def _cast(builder: Builder, x: Value, dtype: Value) -> Value:
    stored = stored_dtype(dtype)
    return from_stored(builder, to_stored(builder, x, stored), stored, as_number(x.type).width)


@implements("convert")
def _convert(builder: Builder, x: Value, dtype: Value) -> Value:
    if stored_dtype(dtype) in _NARROW:
        return _cast(builder, x, dtype)
    return coerce(builder, x, number(stored_dtype(dtype), as_number(x.type).width))


@implements("like")
def _like(builder: Builder, value: Value, example: Value) -> Value:
    of = example_type(example)
    return coerce(builder, value, number(of.dtype, max(of.width, as_number(value.type).width), of.weak))


def _extreme(side: int) -> Callable[..., Value]:
    def emit(builder: Builder, example: Value) -> Value:
        dtype = stored_dtype(example)
        bounds = dtypes.integer_range(dtype) if dtype.category <= dtypes.INTEGER else (-float("inf"), float("inf"))
        return _like(builder, constant(bounds[side]), example)

    return emit


@implements("bitcast")
def _bitcast(builder: Builder, x: Value, dtype: Value) -> Value:
    source, result = as_number(x.type), known(dtype, "bitcast's dtype", dtypes.dtype)
    if source.dtype.itemsize != result.itemsize or {source.dtype.category, result.category} - {1, 2}:
        raise TypingError(f"cannot take the bits of {source} as {result.name}")
    raw = builder.bitcast(coerce(builder, x, source).ir, widen(values.stored_type(result), source.width))
    if result in _NARROW:
        return from_stored(builder, raw, result, source.width)
    return Value(number(result, source.width), raw)


@implements("to_bits")
def _to_bits(builder: Builder, x: Value) -> Value:
    return _bitcast(builder, x, constant(dtypes.BITS_OF_SIZE[as_number(x.type).dtype.itemsize]))


@implements("from_bits")
def _from_bits(builder: Builder, bits: Value, example: Value) -> Value:
    dtype = example_type(example).dtype
    return _bitcast(builder, _convert(builder, bits, constant(dtypes.BITS_OF_SIZE[dtype.itemsize])), constant(dtype))


def _question(answer: Callable[[Value], Any]) -> Callable[..., Value]:
    return lambda builder, example: constant(answer(example))


values.PRIMITIVES.update(
    on_gpu=lambda builder: constant(values.Compiling.gpu is not None),
    lowest=_extreme(0),
    highest=_extreme(1),
    dtype_of=_question(stored_dtype),
    compute_dtype=_question(lambda x: dtypes.compute_type(stored_dtype(x))),
    width_of=_question(lambda x: example_type(x).width),
    is_bool=_question(lambda x: stored_dtype(x) is dtypes.bool),
    is_integer=_question(lambda x: stored_dtype(x).category == dtypes.INTEGER),
    is_float=_question(lambda x: stored_dtype(x).is_floating_point),
    is_float32=_question(lambda x: example_type(x).dtype is dtypes.float32),
    is_float64=_question(lambda x: example_type(x).dtype is dtypes.float64),
    is_complex=_question(lambda x: stored_dtype(x).is_complex),
    is_vector=_question(lambda x: isinstance(x.type, Number) and x.type.width > 1),
    is_pointer=_question(lambda x: isinstance(x.type, Pointer)),
    is_tuple=_question(lambda x: values.is_tuple(x.type)),
)
