"""The CPU's entry points: the code that turns a launch record into a kernel's arguments.

A kernel's entry is `void(int64* words, int64* frame, int64 start, int64 stop, int8* scratch)`. `words` is the static
part of the record. `frame` holds the status in two words, and then two words for each Address and Word.
A routine's entry is a C function of its run-time parameters.
"""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from jittensor.codegen import bounds, signature, values
from jittensor.codegen.compiler import Calls, Specialization
from jittensor.codegen.conversions import coerce, make_complex
from jittensor.codegen.loader import Unit
from jittensor.codegen.signature import Node, Signature
from jittensor.codegen.values import BYTES, F64, I64, INT64, Builder, Opaque, Pointer, Value, number
from jittensor.core import dtypes

_WORDS = I64.as_pointer()
_STATUS = Opaque("status", _WORDS)
_KERNEL = ir.FunctionType(ir.VoidType(), [_WORDS, _WORDS, I64, I64, BYTES])


def _each_item(start: int, stop: int, kernel: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    for index in range(start, stop):
        kernel(index, *arguments)


def _in_two_ranges(start: int, stop: int, kernel: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    """A checked launch has one thread, so it is cut as two threads would cut it."""
    half = (stop - start + 1) // 2
    while start < stop:
        kernel(start, min(start + half, stop), *arguments)
        start += half


def leaf_type(node: Node, region: str = "any") -> Any:
    match node:
        case ("int",):
            return INT64
        case ("float",):
            return values.WEAK_FLOAT
        case ("word", dtype):
            return number(dtype)
        case ("address", dtype):
            return Pointer(dtype, region, None)
        case ("scratch", dtype):
            return Pointer(dtype, "scratch", None)
        case ("table",):
            return Pointer(dtypes.int64, "in", None)
        case ("routine", parameters, returns):
            return Opaque("routine", BYTES, (tuple(map(leaf_type, parameters)), returns and number(returns)))
    return _STATUS


def _assemble(builder: Builder, node: Node, region: str, leaf: Callable[[Node, Any], Any], status: Any) -> Value:
    if node[0] == "constant":
        return values.constant(node[1])
    if node[0] == "tuple":
        _, record, members = node
        declared = signature.regions(record)
        regions = [declared.get(name, region) for name in getattr(record, "_fields", [""] * len(members))]
        assembled = [_assemble(builder, *member, leaf, status) for member in zip(members, regions, strict=True)]
        return values.pack(builder, assembled, record)
    of = status if node[0] == "status" else leaf_type(node, region)
    return Value(of, leaf(node, of))


def arguments(
    builder: Builder, unit: Unit, skipped: int, leaf: Callable[[Node, Any], Any], status: Any = _STATUS
) -> list[Value]:
    """The unit's arguments, whose pointers take their regions from the function's annotations."""
    declared = signature.regions(unit.function)
    regions: list[str] = []
    for name, parameter in inspect.signature(unit.function).parameters.items():
        repeats = len(unit.signature) + skipped if parameter.kind is parameter.VAR_POSITIONAL else 1
        regions += [declared.get(name, "any")] * repeats
    padded = itertools.chain(regions[skipped:], itertools.repeat("any"))
    return [_assemble(builder, *pair, leaf, status) for pair in zip(unit.signature, padded, strict=False)]


def _kernel_entry(module: Any, symbol: str, unit: Unit, calls: Calls) -> None:
    function = ir.Function(module, _KERNEL, symbol)
    builder = Builder(function.append_basic_block(), calls)
    words, frame, start, stop, scratch = function.args
    bounds.end_at_fault(builder)
    word_positions, frame_positions = itertools.count(), itertools.count(2, 2)

    def read(base: Any, position: int) -> Any:
        return builder.load(builder.gep(base, [I64(position)]))

    def leaf(node: Node, of: Any) -> Any:
        kind = node[0]
        if kind == "status":
            return frame
        position = next(frame_positions if kind in ("address", "word") else word_positions)
        word = read(frame if kind in ("address", "word") else words, position)
        if kind in ("address", "routine") or (unit.checked and kind in ("table", "scratch")):
            return builder.inttoptr(word, BYTES)
        if kind in ("table", "scratch"):
            return builder.bitcast(builder.gep(words if kind == "table" else scratch, [word]), BYTES)
        if of.dtype.category <= dtypes.INTEGER:
            return coerce(builder, Value(INT64, word), of).ir
        wide = Value(number(dtypes.float64), builder.bitcast(word, F64))
        if of.dtype.is_complex:
            imaginary = builder.bitcast(read(frame, position + 1), F64)
            wide = make_complex(builder, number(dtypes.complex128), wide.ir, imaginary)
        return coerce(builder, wide, of).ir

    items = Value(INT64, start), Value(INT64, stop)
    if unit.form == "item":
        packed = values.pack(builder, arguments(builder, unit, 1, leaf))
        builder.invoke(_each_item, *items, values.constant(unit.function), packed)
    elif unit.checked:
        packed = values.pack(builder, arguments(builder, unit, 2, leaf))
        builder.invoke(_in_two_ranges, *items, values.constant(unit.function), packed)
    else:
        builder.invoke(unit.function, *items, *arguments(builder, unit, 2, leaf))
    builder.ret_void()


def _routine_entry(module: Any, symbol: str, unit: Unit, calls: Calls) -> None:
    parameters: Signature = signature.run_time_parameters(unit.signature)
    result = ir.VoidType() if unit.returns is None else number(unit.returns).llvm
    function = ir.Function(module, ir.FunctionType(result, [leaf_type(node).llvm for node in parameters]), symbol)
    builder, passed = Builder(function.append_basic_block(), calls), iter(function.args)
    returned = builder.invoke(unit.function, *arguments(builder, unit, 0, lambda node, of: next(passed)))
    if unit.returns is None:
        builder.ret_void()
    else:
        builder.ret(coerce(builder, returned, number(unit.returns)).ir)


def modules(unit: Unit, symbol: str) -> list[str]:
    """LLVM modules, as text: the unit's entry point, and then every function that it reaches."""
    module, calls = ir.Module(), Calls()
    (_routine_entry if unit.form == "routine" else _kernel_entry)(module, symbol, unit, calls)
    module.get_global(symbol).attributes.add("nounwind")
    return [str(module), *callees(calls)]


def callees(calls: Calls) -> list[str]:
    """The module of each function that these calls reach."""
    texts: dict[Specialization, str] = {}
    for callee in calls.callees:  # grows as the walk goes on
        if callee not in texts:
            texts[callee], more = callee.lowered
            calls.callees += more
    return list(texts.values())
