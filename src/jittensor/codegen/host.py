"""The CPU's implementation of the words in system.py."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from jittensor.codegen import bounds, target, values
from jittensor.codegen.conversions import as_index, coerce
from jittensor.codegen.memory import accessed, address_of
from jittensor.codegen.regions import READ, WRITE
from jittensor.codegen.values import BYTES, I32, I64, INT64, Builder, Pointer, Value, implements, known
from jittensor.core import dtypes

_VOID = ir.VoidType()
_DEFAULT_MXCSR = 0x1F80


@implements("atomic_load")
def _atomic_load(builder: Builder, pointer: Value, index: Value) -> Value:
    return Value(INT64, builder.load_atomic(accessed(builder, pointer, index, READ), "seq_cst", 8))


def _read_modify_write(operation: str) -> Any:
    def emit(builder: Builder, pointer: Value, index: Value, value: Value) -> Value:
        address = accessed(builder, pointer, index, WRITE)
        return Value(INT64, builder.atomic_rmw(operation, address, as_index(builder, value), "seq_cst"))

    return emit


values.PRIMITIVES.update(atomic_exchange=_read_modify_write("xchg"), atomic_add=_read_modify_write("add"))


@implements("compare_exchange")
def _compare_exchange(builder: Builder, pointer: Value, index: Value, expected: Value, value: Value) -> Value:
    address = accessed(builder, pointer, index, WRITE)
    outcome = builder.cmpxchg(address, as_index(builder, expected), as_index(builder, value), "seq_cst", "seq_cst")
    return Value(values.BOOL, builder.extract_value(outcome, 1))


@implements("pause")
def _pause(builder: Builder) -> None:
    if target.IS_X86:
        builder.external("llvm.x86.sse2.pause", _VOID)
    else:
        builder.external("llvm.aarch64.hint", _VOID, I32(1))


@implements("reset_float_mode")
def _reset_float_mode(builder: Builder) -> None:
    if target.IS_X86:
        mode = builder.stack_slot(I32)
        builder.store(I32(_DEFAULT_MXCSR), mode)
        builder.external("llvm.x86.sse.ldmxcsr", _VOID, builder.bitcast(mode, BYTES))
    else:
        builder.external("llvm.aarch64.set.fpcr", _VOID, I64(0))


@implements("real_address")
def _real_address(builder: Builder, place: Value) -> Value:
    address = address_of(builder, place) if isinstance(place.type, Pointer) else place
    return Value(INT64, bounds.real_address(builder, as_index(builder, address)))


def _c_arguments(builder: Builder, arguments: tuple[Value, ...]) -> list[Any]:
    numbers = [_real_address(builder, each) if isinstance(each.type, Pointer) else each for each in arguments]
    return [coerce(builder, each, values.as_number(each.type)).ir for each in numbers]


@implements("call_c")
def _call_c(builder: Builder, name: Value, returns: Value, *arguments: Value) -> Value | None:
    dtype = known(returns, "the result's dtype", dtypes.dtype | None)
    result = _VOID if dtype is None else values.stored_type(dtype)
    raw = builder.external(known(name, "the function's name", str), result, *_c_arguments(builder, arguments))
    if dtype is None:
        return None
    return coerce(builder, Value(values.number(dtype), raw), values.number(dtypes.compute_type(dtype)))


@implements("call_address")
def _call_address(builder: Builder, address: Value, *arguments: Value) -> None:
    raw = _c_arguments(builder, arguments)
    prototype = ir.FunctionType(_VOID, [each.type for each in raw])
    builder.call(builder.inttoptr(as_index(builder, address), prototype.as_pointer()), raw)
