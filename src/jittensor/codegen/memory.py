"""Primitives that read and write through pointers."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core.errors import TypingError

from jittensor.codegen import bounds, values
from jittensor.codegen.conversions import as_index, coerce, from_stored, to_stored
from jittensor.codegen.regions import READ, WRITE
from jittensor.codegen.values import (
    BYTES,
    I1,
    I8,
    I32,
    I64,
    Builder,
    Pointer,
    Value,
    as_number,
    constant,
    implements,
    known,
    number,
    suffix,
    widen,
)
from jittensor.codegen.vectors import NONE, TRUE, ZERO, first_lanes, lane_count
from jittensor.core import dtypes

_VOID = ir.VoidType()
_MAX_LOCAL_BYTES = 64 << 10
_NEAREST_CACHE = constant(1)


def _pointer(value: Value, writing: bool = False, elements: bool = False) -> Pointer:
    of = value.type
    if not isinstance(of, Pointer):
        raise TypingError(f"expected a pointer, but got {of}")
    if writing and of.region == "in":
        raise TypingError("cannot write through a pointer that the kernel declares as In, nor to a table")
    if elements and of.register is not None and of.element != values.stored_type(of.dtype):
        raise TypingError(f"{of} does not point to plain elements; reinterpret it first")
    return of


def element_address(builder: Builder, pointer: Value, index: Value, inbounds: bool = True) -> Any:
    typed = builder.bitcast(pointer.ir, _pointer(pointer).element.as_pointer())
    return builder.gep(typed, [as_index(builder, index)], inbounds=inbounds)


def accessed(builder: Builder, pointer: Value, index: Value, purpose: int) -> Any:
    """The address of an element that is about to be read or written."""
    _pointer(pointer)
    return element_address(builder, bounds.for_elements(builder, pointer, index, 1, purpose), index)


def advance(builder: Builder, pointer: Value, count: Value) -> Value:
    # Not "inbounds": a kernel may step outside a buffer (before the padding of an image, say) and back in.
    moved = builder.bitcast(element_address(builder, pointer, count, inbounds=False), BYTES)
    return Value(pointer.type, bounds.in_same_region(builder, pointer.ir, moved))


def _in_region(builder: Builder, access: Any, of: Pointer) -> Any:
    """Tell LLVM that regions do not overlap. Type-based tags, unlike alias scopes, survive inlining."""
    if of.region != "any":
        module = builder.module
        region = module.add_metadata([of.region, module.add_metadata(["jittensor"]), I64(0)])
        access.set_metadata("tbaa", module.add_metadata([region, region, I64(0)]))
    return access


def _alignment(of: Pointer) -> int:
    return of.dtype.to_real().itemsize


def _lanes_address(builder: Builder, pointer: Value, index: Value, width: int, inbounds: bool = True) -> Any:
    address = element_address(builder, pointer, index, inbounds)
    return builder.bitcast(address, widen(pointer.type.element, width).as_pointer())


def read(builder: Builder, pointer: Value, index: Value, width: int, alignment: int = 0) -> Value:
    of = _pointer(pointer, elements=True)
    pointer = bounds.for_elements(builder, pointer, index, width, READ)
    raw = builder.load(_lanes_address(builder, pointer, index, width), align=alignment or _alignment(of))
    return from_stored(builder, _in_region(builder, raw, of), of.dtype, width)


@implements("load")
def load(builder: Builder, pointer: Value, index: Value = ZERO) -> Value:
    of = _pointer(pointer)
    if of.register is None:
        return read(builder, pointer, index, 1)
    return Value(of.register, builder.load(accessed(builder, pointer, index, READ)))


@implements("store")
def store(builder: Builder, pointer: Value, index: Value, value: Value) -> None:
    of = _pointer(pointer, writing=True)
    if of.register is not None:
        builder.store(coerce(builder, value, of.register).ir, accessed(builder, pointer, index, WRITE))
    elif as_number(value.type).width > 1:
        raise TypingError(f"one element cannot hold a {value.type}; use vstore")
    else:
        write(builder, pointer, index, value)


def write(builder: Builder, pointer: Value, index: Value, value: Value) -> Any:
    of = _pointer(pointer, writing=True, elements=True)
    width = as_number(value.type).width
    address = _lanes_address(builder, bounds.for_elements(builder, pointer, index, width, WRITE), index, width)
    return _in_region(builder, builder.store(to_stored(builder, value, of.dtype), address, align=_alignment(of)), of)


@implements("vload")
def _vload(builder: Builder, pointer: Value, index: Value = ZERO, width: Value = NONE) -> Value:
    return read(builder, pointer, index, lane_count(pointer if values.is_none(width) else width))


@implements("vstore")
def _vstore(builder: Builder, pointer: Value, index: Value, value: Value) -> None:
    write(builder, pointer, index, value)


@implements("vstore_stream")
def _vstore_stream(builder: Builder, pointer: Value, index: Value, value: Value) -> None:
    access = write(builder, pointer, index, value)
    if (width := as_number(value.type).width) > 1:
        access.align = min(64, width * pointer.type.dtype.itemsize)
        access.set_metadata("nontemporal", builder.module.add_metadata([I32(1)]))


def _mask(builder: Builder, mask: Value, width: int) -> Any:
    return coerce(builder, mask, number(dtypes.bool, width)).ir


def _read_some(builder: Builder, pointer: Value, index: Value, mask: Value, fill: Value, width: int) -> Value:
    """A masked read of consecutive elements, or with a Vec of indices a gather."""
    of = _pointer(pointer, elements=True)
    result, chosen = number(dtypes.compute_type(of.dtype), width), _mask(builder, mask, width)
    otherwise = coerce(builder, fill, result).ir
    if width == 1:
        slot = builder.stack_slot(result.llvm)
        builder.store(otherwise, slot)
        with builder.if_then(chosen):
            builder.store(read(builder, pointer, index, 1).ir, slot)
        return Value(result, builder.load(slot))
    lanes = widen(of.element, width)
    pointer = bounds.for_lanes(builder, pointer, index, chosen, READ)
    name, address = _addresses(builder, pointer, index, width, "load", "gather")
    raw = builder.external(name, lanes, address, I32(_alignment(of)), chosen, ir.Constant(lanes, None))
    loaded = from_stored(builder, _in_region(builder, raw, of), of.dtype, width)
    return Value(result, builder.select(chosen, loaded.ir, otherwise))


def _write_some(builder: Builder, pointer: Value, index: Value, value: Value, mask: Value, width: int) -> None:
    of, chosen = _pointer(pointer, writing=True, elements=True), _mask(builder, mask, width)
    if width == 1:
        with builder.if_then(chosen):
            write(builder, pointer, index, value)
        return
    raw = to_stored(builder, coerce(builder, value, number(as_number(value.type).dtype, width)), of.dtype)
    pointer = bounds.for_lanes(builder, pointer, index, chosen, WRITE)
    name, address = _addresses(builder, pointer, index, width, "store", "scatter")
    _in_region(builder, builder.external(name, _VOID, raw, address, I32(_alignment(of)), chosen), of)


class _VectorAddress(ir.Instruction):
    """A getelementptr with a vector of indices, which llvmlite cannot spell."""

    def __init__(self, block: Any, base: Any, indices: Any) -> None:
        super().__init__(block, ir.VectorType(base.type, indices.type.count), "getelementptr", [base, indices])

    def descr(self, buffer: list[str]) -> None:
        operands = ", ".join(f"{each.type} {each.get_reference()}" for each in self.operands)
        buffer.append(f"getelementptr {self.operands[0].type.pointee}, {operands}\n")


def _addresses(
    builder: Builder, pointer: Value, index: Value, width: int, consecutive: str, scattered: str
) -> tuple[str, Any]:
    """The masked intrinsic for this kind of index, and its address operand."""
    lanes = suffix(widen(pointer.type.element, width))
    if as_number(index.type).width == 1:
        return f"llvm.masked.{consecutive}.{lanes}.p0", _lanes_address(builder, pointer, index, width, inbounds=False)
    if index.type.dtype.category != dtypes.INTEGER:
        raise TypingError(f"indices must be integers, but they are {index.type}")
    indices = coerce(builder, index, number(dtypes.int64, width)).ir
    address = _VectorAddress(builder.block, element_address(builder, pointer, ZERO), indices)
    builder._insert(address)
    return f"llvm.masked.{scattered}.{lanes}.v{width}p0", address


@implements("vload_masked")
def _vload_masked(builder: Builder, pointer: Value, index: Value, mask: Value, fill: Value = ZERO) -> Value:
    return _read_some(builder, pointer, index, mask, fill, as_number(mask.type).width)


@implements("vload_first")
def _vload_first(
    builder: Builder, pointer: Value, index: Value, count: Value, fill: Value = ZERO, width: Value = NONE
) -> Value:
    mask = first_lanes(builder, count, pointer if values.is_none(width) else width)
    return _vload_masked(builder, pointer, index, mask, fill)


@implements("gather")
def _gather(builder: Builder, pointer: Value, indices: Value, mask: Value = TRUE, fill: Value = ZERO) -> Value:
    return _read_some(builder, pointer, indices, mask, fill, as_number(indices.type).width)


@implements("vstore_masked")
def _vstore_masked(builder: Builder, pointer: Value, index: Value, value: Value, mask: Value) -> None:
    _write_some(builder, pointer, index, value, mask, values.promote(value.type, mask.type).width)


@implements("vstore_first")
def _vstore_first(builder: Builder, pointer: Value, index: Value, value: Value, count: Value) -> None:
    _vstore_masked(builder, pointer, index, value, first_lanes(builder, count, constant(as_number(value.type).width)))


@implements("scatter")
def _scatter(builder: Builder, pointer: Value, indices: Value, value: Value, mask: Value = TRUE) -> None:
    _write_some(builder, pointer, indices, value, mask, as_number(indices.type).width)


@implements("fence")
def _fence(builder: Builder) -> None:
    builder.fence("seq_cst")


@implements("local")
def _local(builder: Builder, example: Value, count: Value) -> Value:
    length = known(count, "a local array's length")
    if values.is_numeric(example.type):
        register = as_number(example.type)
        of, width = Pointer(register.dtype, "any", number(register.dtype, register.width)), register.width
    elif isinstance(example.type, Pointer):
        return _local(builder, load(builder, example), count)
    else:
        of, width = Pointer(known(example, "a local array's dtype", dtypes.dtype), "any", None), 1
    if not 0 <= length * width * of.dtype.itemsize <= _MAX_LOCAL_BYTES:
        raise TypingError(f"a local array takes at most {_MAX_LOCAL_BYTES} bytes; use Scratch")
    return Value(of, bounds.local_region(builder, builder.stack_slot(of.element, max(length, 1)), of.element, length))


@implements("reinterpret")
def _reinterpret(builder: Builder, pointer: Value, dtype: Value) -> Value:
    return Value(Pointer(known(dtype, "the dtype", dtypes.dtype), _pointer(pointer).region, None), pointer.ir)


@implements("address_of")
def address_of(builder: Builder, pointer: Value) -> Value:
    _pointer(pointer)
    return Value(values.INT64, builder.ptrtoint(pointer.ir, I64))


@implements("pointer_at")
def _pointer_at(builder: Builder, address: Value, dtype: Value) -> Value:
    of = Pointer(known(dtype, "the dtype", dtypes.dtype), "any", None)
    return Value(of, builder.inttoptr(as_index(builder, address), BYTES))


def _byte_count(builder: Builder, destination: Value, count: Value) -> Any:
    size = _pointer(destination, writing=True, elements=True).dtype.itemsize
    return builder.mul(builder.intrinsic("smax", as_index(builder, count), I64(0)), I64(size))


@implements("memcpy")
def _memcpy(builder: Builder, destination: Value, source: Value, count: Value) -> None:
    _pointer(source)
    size = _byte_count(builder, destination, count)
    source, destination = (
        bounds.for_bytes(builder, source, size, READ),
        bounds.for_bytes(builder, destination, size, WRITE),
    )
    builder.external("llvm.memcpy.p0.p0.i64", _VOID, destination.ir, source.ir, size, I1(0))


@implements("memset")
def _memset(builder: Builder, destination: Value, byte: Value, count: Value) -> None:
    pattern = builder.trunc(as_index(builder, byte), I8)
    size = _byte_count(builder, destination, count)
    destination = bounds.for_bytes(builder, destination, size, WRITE)
    builder.external("llvm.memset.p0.i64", _VOID, destination.ir, pattern, size, I1(0))


@implements("prefetch")
def _prefetch(builder: Builder, pointer: Value, index: Value = ZERO, level: Value = _NEAREST_CACHE) -> None:
    locality = min(3, max(0, 4 - known(level, "the cache level")))
    builder.external("llvm.prefetch.p0", _VOID, advance(builder, pointer, index).ir, I32(0), I32(locality), I32(1))


@implements("report")
def _report(builder: Builder, status: Value, value: Value) -> None:
    if getattr(status.type, "kind", None) != "status":
        raise TypingError(f"report: expected a Status, but got {status.type}")
    if (device_report := status.type.details) is not None:
        builder.invoke(device_report, Value(Pointer(dtypes.int64, "in", None), status.ir), value)
        return
    for position, word in enumerate((I64(1), as_index(builder, value))):
        builder.store_atomic(word, builder.gep(status.ir, [I64(position)]), "monotonic", 8)
