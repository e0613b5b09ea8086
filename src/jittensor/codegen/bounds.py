"""The code that the checked mode adds to a kernel. Outside that mode, each function here emits nothing."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from jittensor.codegen import regions
from jittensor.codegen.conversions import as_index, coerce
from jittensor.codegen.values import BYTES, I32, I64, Builder, Compiling, Value, as_number, literal, number, suffix
from jittensor.core import dtypes

_LARGEST = (1 << 63) - 1


def _table(builder: Builder) -> Any:
    module = builder.module
    return module.globals.get(regions.TABLE_SYMBOL) or ir.GlobalVariable(module, I64, regions.TABLE_SYMBOL)


def _size_of(builder: Builder, element: Any) -> Any:
    return builder.ptrtoint(builder.gep(ir.Constant(element.as_pointer(), None), [I64(1)]), I64)


def _check(builder: Builder, address: Any, first: Any, last: Any, size: Any, purpose: int) -> Any:
    purpose |= regions.MAY_BE_REAL * (Compiling.gpu is not None)
    return builder.external(regions.CHECK_SYMBOL, I64, _table(builder), address, first, last, size, I64(purpose))


def _spanning(builder: Builder, pointer: Value, first: Any, last: Any, size: Any, purpose: int) -> Value:
    real = _check(builder, builder.ptrtoint(pointer.ir, I64), first, last, size, purpose)
    return Value(pointer.type, builder.inttoptr(real, BYTES))


def for_elements(builder: Builder, pointer: Value, index: Value, width: int, purpose: int) -> Value:
    """The real pointer, once `width` elements from `index` on are known to be in its region."""
    if not Compiling.checked:
        return pointer
    first = as_index(builder, index)
    last = builder.add(builder.intrinsic("smin", first, I64(_LARGEST - width)), I64(width - 1))
    first = builder.intrinsic("smin", first, last)
    return _spanning(builder, pointer, first, last, _size_of(builder, pointer.type.element), purpose)


def for_lanes(builder: Builder, pointer: Value, index: Value, chosen: Any, purpose: int) -> Value:
    """The same for the lanes of a mask. `index` is that of the first lane, or a Vec with each lane's."""
    if not Compiling.checked:
        return pointer
    of = number(dtypes.int64, chosen.type.count)
    indices = coerce(builder, index, of).ir
    if as_number(index.type).width == 1:
        indices = builder.add(indices, ir.Constant(of.llvm, [I64(lane) for lane in range(of.width)]))
    first, last = [
        builder.external(
            f"llvm.vector.reduce.{extreme}.{suffix(of.llvm)}",
            I64,
            builder.select(chosen, indices, literal(of.llvm, other)),
        )
        for extreme, other in (("smin", _LARGEST), ("smax", -_LARGEST - 1))
    ]
    return _spanning(builder, pointer, first, last, _size_of(builder, pointer.type.element), purpose)


def for_bytes(builder: Builder, pointer: Value, count: Any, purpose: int) -> Value:
    if not Compiling.checked:
        return pointer
    last = builder.select(builder.icmp_signed("<", count, I64(0)), I64(_LARGEST), builder.sub(count, I64(1)))
    return _spanning(builder, pointer, I64(0), last, I64(1), purpose)


def real_address(builder: Builder, address: Any) -> Any:
    """For code that knows nothing of tags."""
    return _check(builder, address, I64(0), I64(-1), I64(1), regions.READ) if Compiling.checked else address


def in_same_region(builder: Builder, before: Any, after: Any) -> Any:
    """A pointer after a step, which must never carry into its region's number."""
    if not Compiling.checked:
        return after
    changed = builder.xor(builder.ptrtoint(before, I64), builder.ptrtoint(after, I64))
    nowhere = builder.inttoptr(I64((regions.NOWHERE << regions.OFFSET_BITS) + regions.BIAS), BYTES)
    return builder.select(builder.icmp_unsigned("<", changed, I64(1 << regions.OFFSET_BITS)), after, nowhere)


def local_region(builder: Builder, slot: Any, element: Any, length: int) -> Any:
    """A pointer to a local array. Those of an emulated thread are not on the stack, and stay as they are."""
    if not Compiling.checked or Compiling.gpu is not None:
        return builder.bitcast(slot, BYTES)
    slot.align = max(regions.LOCAL_ALIGNMENT, 8 * getattr(element, "count", 1))
    start = builder.ptrtoint(slot, I64)
    place = builder.urem(builder.udiv(start, I64(regions.LOCAL_ALIGNMENT)), I64(regions.LOCALS))
    own = builder.add(place, I64(regions.FIRST_LOCAL))
    entry = builder.gep(_table(builder), [builder.mul(own, I64(2))])
    builder.store(start, entry)
    builder.store(builder.mul(_size_of(builder, element), I64(length)), builder.gep(entry, [I64(1)]))
    offset = builder.add(builder.urem(start, I64(regions.PAGE)), I64(regions.BIAS))
    return builder.inttoptr(builder.add(builder.shl(own, I64(regions.OFFSET_BITS)), offset), BYTES)


def end_at_fault(builder: Builder) -> None:
    """At the start of a kernel's entry: the place to which a failed check jumps back, to return at once."""
    if not Compiling.checked:
        return
    mark = builder.external("_setjmp", I32, builder.gep(_table(builder), [I64(regions.JUMP_BUFFER)]))
    mark.callee.attributes.add("returns_twice")
    with builder.if_then(builder.icmp_signed("!=", mark, I32(0))):
        builder.ret_void()
