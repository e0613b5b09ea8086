"""Primitives that make Vecs, and that move values between their lanes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba.core.errors import TypingError

from jittensor.codegen import target, values, vocabulary
from jittensor.codegen.arithmetic import common, compare, where
from jittensor.codegen.conversions import as_index, coerce, example_type
from jittensor.codegen.values import I32, I64, Builder, Constant, Value, as_number, constant, implements, known, number
from jittensor.core import dtypes

NONE, ZERO, TRUE = constant(None), constant(0), constant(True)
_MAX_WIDTH = 256
_GPU_VECTOR_BYTES = 16


def lane_count(width: Value) -> int:
    """A width that was given as a constant or by an example."""
    if isinstance(width.type, Constant) and type(width.type.value) is int:
        count = width.type.value
        if not 0 < count <= _MAX_WIDTH or count & count - 1:
            raise TypingError(f"a Vec's width must be a power of two up to {_MAX_WIDTH}, not {count}")
        return count
    of = example_type(width)
    if of.width > 1 or of.dtype.category in (dtypes.BOOLEAN, dtypes.COMPLEX):
        return of.width
    return (_GPU_VECTOR_BYTES if values.Compiling.gpu else target.VECTOR_BYTES) // of.dtype.itemsize


@implements("lanes")
def _lanes(builder: Builder, example: Value) -> Value:
    return constant(lane_count(example))


@implements("splat")
def _splat(builder: Builder, x: Value, width: Value = NONE) -> Value:
    of = as_number(x.type)
    if values.is_none(width) and (of.weak or isinstance(x.type, Constant)):
        raise TypingError("splat: a constant or weak number has no width of its own; use splat(like(x, pointer))")
    return coerce(builder, x, number(of.dtype, lane_count(x if values.is_none(width) else width), of.weak))


def _indices(indices: Iterable[int]) -> Any:
    members = [I32(index) for index in indices]
    return ir.Constant(ir.VectorType(I32, len(members)), members) if len(members) > 1 else members[0]


_INT32, _INT64 = constant(dtypes.int32), constant(dtypes.int64)


@implements("iota")
def _iota(builder: Builder, width: Value, dtype: Value = _INT64) -> Value:
    count = lane_count(width)
    return builder.invoke(vocabulary.convert, Value(number(dtypes.int32, count), _indices(range(count))), dtype)


@implements("first_lanes")
def first_lanes(builder: Builder, count: Value, width: Value) -> Value:
    bounded = builder.intrinsic("smax", builder.intrinsic("smin", as_index(builder, count), I64(_MAX_WIDTH)), I64(0))
    return compare(
        "<", builder, _iota(builder, width, _INT32), Value(number(dtypes.int32), builder.trunc(bounded, I32))
    )


def pick(builder: Builder, a: Value, b: Value, indices: Iterable[int]) -> Value:
    of, x, y = common(builder, a, b)
    chosen = list(indices)
    if not chosen or not all(isinstance(index, int) and 0 <= index < 2 * of.width for index in chosen):
        raise TypingError(f"shuffle: {chosen} are not lanes of two values of type {of}")
    result = number(of.dtype, lane_count(constant(len(chosen))), of.weak)
    if len(chosen) == 1:
        source = x if chosen[0] < of.width else y
        return Value(result, source if of.width == 1 else builder.extract_element(source, I32(chosen[0] % of.width)))
    if of.width == 1:
        pair = number(of.dtype, 2, of.weak)
        return pick(builder, coerce(builder, a, pair), coerce(builder, b, pair), [2 * index for index in chosen])
    return Value(result, builder.shuffle_vector(x, y, _indices(chosen)))


def _width(*operands: Value) -> int:
    return values.promote(*[operand.type for operand in operands]).width


@implements("shuffle")
def _shuffle(builder: Builder, a: Value, b: Value, indices: Value) -> Value:
    chosen, width = known(indices, "shuffle's indices", tuple | FunctionType), _width(a, b)
    return pick(builder, a, b, chosen if isinstance(chosen, tuple) else [chosen(k, width) for k in range(width)])


@implements("shift_lanes")
def _shift_lanes(builder: Builder, x: Value, count: Value, fill: Value = ZERO) -> Value:
    width = _width(x)
    by = max(-width, min(width, known(count, "shift_lanes' count")))
    fill = builder.invoke(vocabulary.like, fill, x)
    return pick(builder, x, fill, [(k - by) % (2 * width) for k in range(width)])


@implements("even_lanes")
def _even_lanes(builder: Builder, a: Value, b: Value) -> Value:
    return pick(builder, a, b, range(0, 2 * _width(a, b), 2))


@implements("odd_lanes")
def _odd_lanes(builder: Builder, a: Value, b: Value) -> Value:
    return pick(builder, a, b, range(1, 2 * _width(a, b), 2))


@implements("interleave")
def _interleave(builder: Builder, a: Value, b: Value) -> Value:
    width = _width(a, b)
    order = [k // 2 + k % 2 * width for k in range(2 * width)]
    return values.pack(builder, [pick(builder, a, b, order[:width]), pick(builder, a, b, order[width:])])


@implements("transpose")
def _transpose(builder: Builder, rows: Value) -> None:
    if getattr(rows.type, "register", None) is None:
        raise TypingError(f"transpose: expected a local array of Vecs, but got {rows.type}")
    width = rows.type.register.width
    tile = [builder.invoke(vocabulary.load, rows, constant(row)) for row in range(width)]
    # Each round exchanges one bit of the row's number with the same bit of the column's.
    for bit in (1 << shift for shift in range(width.bit_length() - 1)):
        for row in (row for row in range(width) if not row & bit):
            low, high = tile[row], tile[row + bit]
            tile[row] = pick(builder, low, high, [width + k - bit if k & bit else k for k in range(width)])
            tile[row + bit] = pick(builder, low, high, [width + k if k & bit else k + bit for k in range(width)])
    for row, value in enumerate(tile):
        builder.invoke(vocabulary.store, rows, constant(row), value)


def _has_byte_dots(bits: int) -> bool:
    is_narrow = bits in (128, 256) and (target.has("avxvnni") or target.has("avx512vnni"))
    return not values.Compiling.gpu and (is_narrow or (bits == 512 and target.has("avx512vnni")))


@implements("dot_bytes")
def _dot_bytes(builder: Builder, sums: Value, unsigned: Value, signed: Value) -> Value:
    width = _width(sums, unsigned, signed)
    of = number(dtypes.int32, width)
    total, a, b = [coerce(builder, each, of).ir for each in (sums, unsigned, signed)]
    if _has_byte_dots(32 * width):
        return Value(of, builder.external(f"llvm.x86.avx512.vpdpbusd.{32 * width}", of.llvm, total, a, b))
    # The low bytes of 16-bit lanes, then the high ones: in this form LLVM finds the instructions that multiply pairs.
    halves, wide = ir.VectorType(values.I16, 2 * width), number(dtypes.int32, 2 * width)
    a, b, eight = builder.bitcast(a, halves), builder.bitcast(b, halves), values.literal(halves, 8)
    for x, y in ((builder.shl(a, eight), builder.shl(b, eight)), (a, b)):
        x, y = builder.lshr(x, eight), builder.ashr(y, eight)
        products = Value(wide, builder.mul(builder.sext(x, wide.llvm), builder.sext(y, wide.llvm)))
        even, odd = [pick(builder, products, products, range(first, 2 * width, 2)).ir for first in (0, 1)]
        total = builder.add(total, builder.add(even, odd))
    return Value(of, total)


@implements("dot_pairs")
def _dot_pairs(builder: Builder, a: Value, b: Value, sums: Value) -> Value:
    width = _width(a, b, sums)
    of, words = number(dtypes.float32, width), number(dtypes.int32, width).llvm
    x, y, total = [coerce(builder, each, of).ir for each in (a, b, sums)]
    if width in (4, 8, 16) and target.has("avx512bf16") and not values.Compiling.gpu:
        x, y = [builder.bitcast(each, ir.VectorType(values.BF16, 2 * width)) for each in (x, y)]
        return Value(of, builder.external(f"llvm.x86.avx512bf16.dpbf16ps.{32 * width}", of.llvm, total, x, y))
    x, y = builder.bitcast(x, words), builder.bitcast(y, words)
    for half, operand in ((builder.and_, -1 << 16), (builder.shl, 16)):
        factors = [builder.bitcast(half(each, values.literal(words, operand)), of.llvm) for each in (x, y)]
        total = builder.fadd(total, builder.fmul(*factors))
    return Value(of, total)


def _horizontal(combine: Callable[..., Any]) -> Callable[..., Value]:
    def emit(builder: Builder, x: Value) -> Value:
        while (width := _width(x)) > 1:
            low, high = pick(builder, x, x, range(width // 2)), pick(builder, x, x, range(width // 2, width))
            x = builder.invoke(combine, low, high)
        return x

    return emit


def _packed(builder: Builder, mask: Value) -> Any:
    width = _width(mask)
    return builder.bitcast(coerce(builder, mask, number(dtypes.bool, width)).ir, ir.IntType(width))


@implements("vany")
def _any(builder: Builder, mask: Value) -> Value:
    bits = _packed(builder, mask)
    return Value(values.BOOL, builder.icmp_signed("!=", bits, bits.type(0)))


@implements("vall")
def _all(builder: Builder, mask: Value) -> Value:
    bits = _packed(builder, mask)
    return Value(values.BOOL, builder.icmp_signed("==", bits, bits.type(-1)))


@implements("mask_bits")
def _mask_bits(builder: Builder, mask: Value) -> Value:
    if _width(mask) > 64:
        raise TypingError("mask_bits: a mask of more than 64 lanes does not fit an integer")
    return Value(values.INT64, builder.zext(_packed(builder, mask), I64))


@implements("lane")
def _lane(builder: Builder, x: Value, index: Value) -> Value:
    if (width := _width(x)) == 1:
        return x
    position = builder.and_(as_index(builder, index), I64(width - 1))
    return Value(number(x.type.dtype, 1, x.type.weak), builder.extract_element(x.ir, position))


@implements("with_lane")
def _with_lane(builder: Builder, x: Value, index: Value, value: Value) -> Value:
    width = _width(x)
    position = Value(number(dtypes.int32), builder.trunc(builder.and_(as_index(builder, index), I64(width - 1)), I32))
    chosen = compare("==", builder, _iota(builder, constant(width), _INT32), position)
    return where(builder, chosen, builder.invoke(vocabulary.like, value, x), x)


values.PRIMITIVES.update(
    vsum=_horizontal(operator.add), vmax=_horizontal(vocabulary.maximum), vmin=_horizontal(vocabulary.minimum)
)
