"""`jt_body`, which turns a kernel's block of parameters into its arguments. Each target wraps it in its own way."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from jittensor.codegen import entry, values
from jittensor.codegen.compiler import Calls
from jittensor.codegen.conversions import coerce, make_complex
from jittensor.codegen.cuda import abi, primitives  # noqa: F401 (registers the primitives)
from jittensor.codegen.cuda.abi import FAILURE_ID, FIRST, GUARD, MAILBOX, OWN
from jittensor.codegen.cuda.vocabulary import block_index, block_size, device_pointer, is_emulated, ptx, thread_index
from jittensor.codegen.loader import Unit
from jittensor.codegen.signature import Node
from jittensor.codegen.values import BYTES, I64, INT64, Builder, Opaque, Pointer, Value
from jittensor.codegen.vocabulary import In, pointer_at
from jittensor.core.dtypes import INTEGER, int64


def _report(header: In, value: int) -> None:
    guard = device_pointer(header[GUARD], int64)
    if guard[0] != header[OWN]:
        guard[0] = header[OWN]
        mailbox = pointer_at(header[MAILBOX], int64)
        if mailbox[0] == 0:
            mailbox[1] = value
            if not is_emulated():
                ptx("membar.sys;", None)
            mailbox[0] = header[FAILURE_ID]


def _is_stopped(header: In) -> bool:
    return header[OWN] > header[FIRST] and header[FIRST] <= device_pointer(header[GUARD], int64)[0] < header[OWN]


def _run_block(header: In, kernel: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    if not _is_stopped(header):
        kernel(*arguments)


def _run_item(header: In, kernel: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    index = block_index() * block_size() + thread_index()
    if index < arguments[0] and not _is_stopped(header):
        kernel(index, *arguments[1:])


def _body(module: Any, unit: Unit, calls: Calls) -> None:
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [BYTES]), "jt_body")
    function.attributes.add("alwaysinline")
    builder, (parameters,) = Builder(function.append_basic_block(), calls), function.args
    words = builder.bitcast(parameters, I64.as_pointer())
    first_static = abi.HEADER_WORDS + abi.dynamic_words(unit.signature)
    dynamic, static = itertools.count(abi.HEADER_WORDS), itertools.count(first_static)

    def read(position: int, of: Any = I64) -> Any:
        return builder.load(builder.bitcast(builder.gep(words, [I64(position)]), of.as_pointer()))

    def leaf(node: Node, of: Any) -> Any:
        match node[0]:
            case "status":
                return parameters
            case "address":
                return builder.external("jt_device_pointer", BYTES, read(next(dynamic)))
            case "table":
                return builder.bitcast(builder.gep(words, [read(next(static))]), BYTES)
            case "scratch":
                return builder.gep(builder.external("jt_shared_memory", BYTES), [read(next(static))])
            case "word" if of.dtype.is_complex:
                part = values.stored_type(of.dtype.to_real())
                return make_complex(builder, of, read(next(dynamic), part), read(next(dynamic), part)).ir
            case "word" if of.dtype.category <= INTEGER:
                return coerce(builder, Value(INT64, read(next(dynamic))), of).ir
        return read(next(dynamic if node[0] == "word" else static), of.llvm)

    # A kernel of one item takes its index where the launch has the number of items.
    arguments = entry.arguments(builder, unit, 0, leaf, status=Opaque("status", BYTES, _report))
    header = Value(Pointer(int64, "in", None), parameters)
    run = _run_item if unit.form == "item" else _run_block
    builder.invoke(run, header, values.constant(unit.function), values.pack(builder, arguments))
    builder.ret_void()


def modules(unit: Unit) -> list[str]:
    """LLVM modules, as text: `jt_body`, and then every function that it reaches."""
    module, calls = ir.Module(), Calls()
    _body(module, unit, calls)
    return [str(module), *entry.callees(calls)]
