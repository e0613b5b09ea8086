"""The implementation of the words in this package's vocabulary. Each target defines the `jt_*` functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core.errors import TypingError

from jittensor.codegen import memory, values
from jittensor.codegen.conversions import as_index, coerce
from jittensor.codegen.regions import WRITE
from jittensor.codegen.signature import Gpu
from jittensor.codegen.values import BYTES, I64, INT64, Builder, Pointer, Value, constant, implements, known, number
from jittensor.codegen.vectors import lane_count
from jittensor.core import dtypes

_VOID = ir.VoidType()
_WIDEST_ACCESS = 16
_REGISTER_LETTERS = {"i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}


def _gpu() -> Gpu:
    if values.Compiling.gpu is None:
        raise TypingError("this word can only be used in a CUDA kernel")
    return values.Compiling.gpu


def _special_register(name: str) -> Callable[[Builder], Value]:
    return lambda builder: Value(INT64, _gpu() and builder.external(f"jt_{name}", I64))


values.PRIMITIVES.update(
    {name: _special_register(name) for name in ("thread_index", "block_index", "block_count")},
    block_size=lambda builder: constant(_gpu().threads),
    architecture=lambda builder: constant(_gpu().architecture),
    is_emulated=lambda builder: constant(_gpu().emulated),
    emulated_thread=lambda builder: Value(Pointer(dtypes.int64, "any", None), builder.external("jt_thread", BYTES)),
)


@implements("suspend")
def _suspend(builder: Builder) -> None:
    builder.external("jt_suspend", _VOID)


@implements("device_pointer")
def _device_pointer(builder: Builder, address: Value, dtype: Value) -> Value:
    of = Pointer(known(dtype, "the dtype", dtypes.dtype), "any", None)
    return Value(of, builder.external("jt_device_pointer", BYTES, as_index(builder, address)))


@implements("expect_aligned")
def _expect_aligned(builder: Builder, pointer: Value, size: Value) -> None:
    if _gpu().emulated:
        builder.external("jt_expect_aligned", _VOID, pointer.ir, as_index(builder, size))


def _wide_alignment(builder: Builder, pointer: Value, index: Value, width: int) -> int:
    first = memory.advance(builder, pointer, index)
    size = width * pointer.type.dtype.itemsize
    if size > _WIDEST_ACCESS:
        raise TypingError(f"a wide access takes at most {_WIDEST_ACCESS} bytes, not {size}")
    _expect_aligned(builder, first, constant(size))
    return size


@implements("load_wide")
def _load_wide(builder: Builder, pointer: Value, index: Value, width: Value) -> Value:
    count = lane_count(width)
    return memory.read(builder, pointer, index, count, _wide_alignment(builder, pointer, index, count))


@implements("store_wide")
def _store_wide(builder: Builder, pointer: Value, index: Value, value: Value) -> None:
    alignment = _wide_alignment(builder, pointer, index, values.as_number(value.type).width)
    memory.write(builder, pointer, index, value).align = alignment


def _atomic(operation: str) -> Callable[..., Value]:
    def emit(builder: Builder, pointer: Value, index: Value, value: Value) -> Value:
        address = memory.accessed(builder, pointer, index, WRITE)
        if pointer.type.dtype not in (dtypes.int32, dtypes.int64):
            raise TypingError(f"atomics take int32 or int64, not {pointer.type}")
        of = number(pointer.type.dtype)
        before = builder.atomic_rmw(operation, address, coerce(builder, value, of).ir, "monotonic")
        return coerce(builder, Value(of, before), INT64)

    return emit


values.PRIMITIVES.update({f"{operation}_atomically": _atomic(operation) for operation in ("add", "min", "max")})


def _register(builder: Builder, operand: Value) -> Any:
    if isinstance(operand.type, Pointer):
        return builder.ptrtoint(operand.ir, I64)
    return coerce(builder, operand, values.as_number(operand.type)).ir


@implements("ptx")
def _ptx(builder: Builder, template: Value, results: Value, *operands: Value) -> Value | None:
    if _gpu().emulated:
        raise TypingError("the emulator cannot run PTX: give it another branch under `is_emulated()`")
    declared = known(results, "the results", dtypes.dtype | tuple | None)
    kinds = [number(each) for each in (declared if isinstance(declared, tuple) else [declared] if declared else [])]
    inputs = [_register(builder, operand) for operand in operands]
    try:
        letters = [f"={_REGISTER_LETTERS[str(each.llvm)]}" for each in kinds]
        letters += [_REGISTER_LETTERS[str(each.type)] for each in inputs]
    except KeyError as error:
        raise TypingError(f"PTX has no register for {error}") from None
    outputs = [each.llvm for each in kinds]
    returned = ir.LiteralStructType(outputs) if len(outputs) > 1 else outputs[0] if outputs else _VOID
    prototype = ir.FunctionType(returned, [each.type for each in inputs])
    text = known(template, "the template", str)
    call = builder.asm(prototype, text, ",".join([*letters, "~{memory}"]), inputs, side_effect=True)
    call.attributes.add("convergent")
    if len(kinds) < 2:
        return Value(kinds[0], call) if kinds else None
    return values.pack(builder, [Value(of, builder.extract_value(call, i)) for i, of in enumerate(kinds)])
