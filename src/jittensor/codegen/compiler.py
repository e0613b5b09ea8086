"""Drives Numba's bytecode reader, type inference and lowering over a function and everything that it calls.

Types and primitives are our own (see values.py), so no code depends on Numba's run-time library. Inference visits
only the branches that compile-time constants leave reachable, so a branch may be ill-typed where it is not taken.
"""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
from collections.abc import Callable, Sequence
from types import FunctionType, SimpleNamespace
from typing import Any

from llvmlite import ir
from numba.core import base, compiler, funcdesc, lowering, ssa, targetconfig, typeinfer, typing
from numba.core import ir as numba_ir
from numba.core.errors import TypingError

from jittensor.codegen import expressions, values
from jittensor.codegen.conversions import coerce
from jittensor.codegen.values import Builder, Constant, Value, is_static, llvm_type, placeholder

_RESULT = "$result"
_MAX_CALL_DEPTH = 40
_PREFIX_BYTES = 2
_LOOP_HINTS = {
    "unroll": [["llvm.loop.unroll.full"]],
    "rolled": [["llvm.loop.unroll.disable"], ["llvm.loop.isvectorized", values.I32(1)]],
}
_serial_numbers = itertools.count()
_being_typed: list[tuple[Any, ...]] = []
_bind = functools.lru_cache(maxsize=4096)(inspect.signature)


class _TypingContext(typing.BaseContext):
    def unify_pairs(self, first: Any, second: Any) -> Any:
        return values.unify(first, second)


class _TargetContext(base.BaseContext):
    def get_value_type(self, of: Any) -> Any:
        return llvm_type(of)

    def codegen(self) -> None:
        """There is none: Numba neither optimises nor loads anything here."""


_TYPING = _TypingContext()
_TARGET = _TargetContext(_TYPING, "cpu")


@functools.lru_cache(maxsize=4096)
def _parse(function: FunctionType) -> Any:
    return ssa.reconstruct_ssa(compiler.run_frontend(function))


def _is_phi(statement: Any) -> bool:
    return isinstance(statement, numba_ir.Assign) and getattr(statement.value, "op", None) == "phi"


class _Statement:
    """The constraint that one statement puts on types: it is evaluated again whenever its inputs widen."""

    def __init__(self, statement: Any, label: int) -> None:
        self.statement, self.label, self.loc = statement, label, statement.loc
        assigns = isinstance(statement, numba_ir.Assign)
        self.expression = statement.value if assigns else statement
        self.target = statement.target.name if assigns else None
        if isinstance(self.expression, numba_ir.Var):
            self.inputs = [self.expression.name]
        else:
            self.inputs = [variable.name for variable in getattr(self.expression, "list_vars", list)()]
        self.seen: list[Any] | None = None
        self.error: TypingError | None = None

    def __call__(self, inferer: _Inferer) -> bool:
        """Whether there was anything new to learn."""
        found = [inferer.typevars[name].type for name in self.inputs]
        if found == self.seen or None in found:
            return False
        self.seen, self.error = found, None
        try:
            self._apply(inferer, dict(zip(self.inputs, found, strict=True)))
        except TypingError as error:
            self.error = error
        return True

    def _apply(self, inferer: _Inferer, found: dict[str, Any]) -> None:
        statement = self.statement
        if isinstance(statement, numba_ir.Jump):
            inferer.follow(self.label, statement.target)
        elif isinstance(statement, numba_ir.Branch):
            condition = found[statement.cond.name]
            for label, outcome in ((statement.truebr, True), (statement.falsebr, False)):
                if not isinstance(condition, Constant) or bool(condition.value) is outcome:
                    inferer.follow(self.label, label)
        elif isinstance(statement, numba_ir.Return):
            inferer.widen(_RESULT, found[statement.value.name])
        elif isinstance(self.expression, numba_ir.Arg):
            inferer.widen(statement.target.name, inferer.argument_types[self.expression.index])
        else:
            value = expressions.evaluate(inferer.rehearsal, self.expression, lambda v: placeholder(found[v.name]))
            if self.target is not None:
                inferer.widen(self.target, value.type)


class _Inferer(typeinfer.TypeInferer):
    def __init__(self, func_ir: Any, argument_types: Sequence[Any]) -> None:
        super().__init__(_TYPING, func_ir, warnings=None)
        self.argument_types = argument_types
        self.statements: list[_Statement] = []
        # For each reachable block: its statements, and for each edge that leaves it, the copies that replace phis.
        self.bodies: dict[int, list[Any]] = {}
        self.edges: dict[int, dict[int, list[Any]]] = {}
        scrap = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "rehearsal")
        self.rehearsal = Builder(scrap.append_basic_block(), _rehearse_call)
        self._reach(min(func_ir.blocks))

    def _reach(self, label: int) -> None:
        body = self.func_ir.blocks[label].body
        self.edges[label] = {}
        self.bodies[label] = [
            each for each in body if not _is_phi(each) and getattr(getattr(each, "value", None), "op", None) != "undef"
        ]
        self.statements += [_Statement(statement, label) for statement in self.bodies[label]]

    def follow(self, source: int, label: int) -> None:
        if label in self.edges[source]:
            return
        self.edges[source][label] = copies = [
            numba_ir.Assign(incoming, phi.target, phi.loc)
            for phi in filter(_is_phi, self.func_ir.blocks[label].body)
            for block, incoming in zip(phi.value.incoming_blocks, phi.value.incoming_values, strict=True)
            if block == source and incoming is not numba_ir.UNDEFINED
        ]
        self.statements += [_Statement(assignment, source) for assignment in copies]
        if label not in self.bodies:
            self._reach(label)

    def widen(self, name: str, of: Any) -> None:
        before = self.typevars[name].type
        if before is not None and values.unify(before, of) is None:
            holder = "the result" if name == _RESULT else repr(name.partition(".")[0])
            raise TypingError(f"{holder} cannot be both {before} and {of}")
        self.add_type(name, of, loc=self.func_ir.loc)

    def solve(self) -> dict[str, Any]:
        progressing = True
        while progressing:
            progressing = False
            for statement in self.statements:  # grows as more blocks prove reachable
                progressing |= statement(self)
        for statement in self.statements:
            if statement.error is not None:
                raise TypingError(f"{statement.error}\n{_describe(statement.loc)}", highlighting=False)
        typemap = {name: variable.type for name, variable in self.typevars.items() if variable.type is not None}
        written = {id(statement) for body in self.bodies.values() for statement in body}
        for statement in self.statements:
            if statement.seen is None and id(statement.statement) in written:
                name = next(name for name in statement.inputs if name not in typemap).partition(".")[0]
                raise TypingError(f"{name!r} has no value here\n{_describe(statement.loc)}", highlighting=False)
        return typemap

    def live_blocks(self, typemap: dict[str, Any]) -> dict[int, Any]:
        blocks = {}
        for label, (*body, end) in self.bodies.items():
            edges = self.edges[label]
            copies = [each for edge in edges.values() for each in edge if each.value.name in typemap]
            blocks[label] = block = copy.copy(self.func_ir.blocks[label])
            block.body = [*body, *copies, numba_ir.Jump(*edges, end.loc) if len(edges) == 1 else end]
        return blocks


def _describe(location: Any) -> str:
    lines = location.get_lines()
    source = f"\n    {lines[location.line - 1].strip()}" if 0 < (location.line or 0) <= len(lines) else ""
    return f'  File "{location.filename}", line {location.line}{source}'


class Specialization:
    """A function, typed for some arguments. It is lowered only if a call to it survives inference."""

    def __init__(self, function: FunctionType, argument_types: tuple[Any, ...]) -> None:
        self.function, self.argument_types = function, argument_types
        self.name = f"{function.__name__}.{next(_serial_numbers)}"
        inferer = _Inferer(_parse(function), argument_types)
        self.typemap = inferer.solve()
        self.result = self.typemap.get(_RESULT, Constant(None))
        self.func_ir = copy.copy(inferer.func_ir)
        self.func_ir.blocks = inferer.live_blocks(self.typemap)
        self.prototype = ir.FunctionType(llvm_type(self.result), map(llvm_type, argument_types))

    @functools.cached_property
    def lowered(self) -> tuple[str, list[Specialization]]:
        """Its LLVM module, as text, and the functions that it calls."""
        descriptor = funcdesc.PythonFunctionDescriptor(
            native=True,
            modname=None,
            qualname=self.name,
            unique_name=self.name,
            doc="",
            typemap=self.typemap,
            restype=self.result,
            calltypes={},
            args=self.func_ir.arg_names,
            kws=(),
            mangler=lambda *_, **__: self.name,
            argtypes=self.argument_types,
            global_dict={"__name__": self.name},
        )
        with targetconfig.ConfigStack().enter(compiler.Flags()):
            lower = _Lower(_TARGET, SimpleNamespace(create_ir_module=ir.Module), descriptor, self.func_ir)
            lower.prototype, lower.calls = self.prototype, Calls()
            lower.lower_normal_function(descriptor)
        return str(lower.module), lower.calls.callees


@functools.lru_cache(maxsize=8192)
def _specialize(function: FunctionType, argument_types: tuple[Any, ...], *target: Any) -> Specialization:
    if (function, argument_types) in _being_typed or len(_being_typed) >= _MAX_CALL_DEPTH:
        raise TypingError(f"{function.__name__}: recursion must end at compile time, within {_MAX_CALL_DEPTH} calls")
    depth = len(_being_typed)
    try:
        _being_typed.append((function, argument_types))
        return Specialization(function, argument_types)
    finally:
        del _being_typed[depth:]


def _fold_arguments(
    builder: Builder, function: Any, arguments: Sequence[Value], keywords: dict[str, Value]
) -> list[Value]:
    """One value for each of the function's parameters."""
    try:
        given = _bind(function).bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise TypingError(f"{function.__name__}: {error}") from None
    return [
        values.pack(builder, given.get(name, ()))
        if parameter.kind is parameter.VAR_POSITIONAL
        else given.get(name) or values.constant(parameter.default)
        for name, parameter in _bind(function).parameters.items()
    ]


def _call(
    builder: Builder, function: Any, arguments: Sequence[Value], keywords: dict[str, Value], link: Callable[..., Value]
) -> Value:
    if isinstance(function, type) and hasattr(function, "_fields"):
        return values.pack(builder, _fold_arguments(builder, function, arguments, keywords), function)
    word = function.__dict__.get("primitive") if isinstance(function, FunctionType) else function
    if word is None:
        folded = _fold_arguments(builder, function, arguments, keywords)
        target = values.Compiling.gpu, values.Compiling.checked
        return link(_specialize(function, tuple(each.type for each in folded), *target), folded)
    if (emit := values.PRIMITIVES.get(word)) is None:
        raise TypingError(f"{function.__name__} cannot be called in a kernel")
    if not keywords and (result := expressions.fold(function, arguments)) is not None:
        return result
    try:
        return emit(builder, *arguments, **keywords) or values.constant(None)
    except TypeError as error:
        raise TypingError(f"{function.__name__}: {error}") from error


def _rehearse_call(builder: Builder, function: Any, arguments: Sequence[Value], keywords: dict[str, Value]) -> Value:
    return _call(builder, function, arguments, keywords, lambda callee, _: placeholder(callee.result))


class Calls:
    """Emits the calls of one LLVM module, and remembers which functions must be linked to it."""

    def __init__(self) -> None:
        self.callees: list[Specialization] = []

    def __call__(
        self, builder: Builder, function: Any, arguments: Sequence[Value], keywords: dict[str, Value]
    ) -> Value:
        def link(callee: Specialization, passed: list[Value]) -> Value:
            self.callees.append(callee)
            result = builder.external(callee.name, callee.prototype.return_type, *[each.ir for each in passed])
            return Value(callee.result, result)

        return _call(builder, function, arguments, keywords, link)


class _Lower(lowering.Lower):
    """Functions cannot raise, so they take and return plain values; and they are always inlined."""

    prototype: Any
    calls: Calls

    def setup_function(self, descriptor: Any) -> None:
        self.function = ir.Function(self.module, self.prototype, descriptor.unique_name)
        self.function.attributes.add("alwaysinline")
        self.function.attributes.add("nounwind")
        self.entry_block = self.function.append_basic_block("entry")
        self.builder = Builder(self.entry_block, self.calls)
        self.loop_hints: dict[Any, Any] = {}

    def extract_function_arguments(self) -> None:
        self.fnargs = self.function.args

    def pre_block(self, block: Any) -> None:
        self.start_of_block = self.builder.block

    def alloca(self, name: str, of: Any) -> Any:
        return self.builder.stack_slot(llvm_type(of))

    def _read(self, variable: Any) -> Value:
        of = self.typeof(variable.name)
        return placeholder(of) if is_static(of) else Value(of, self.loadvar(variable.name))

    def _jumped(self, jump: Any, *labels: int) -> None:
        # Blocks are lowered in order, so a jump to a loop header that is already known is a back edge.
        for label in labels:
            if (hint := self.loop_hints.get(self.blkmap[label])) is not None:
                jump.set_metadata("llvm.loop", hint)

    def _note_loop(self, hint: str | None) -> None:
        if hint is not None:
            properties = [self.module.add_metadata(each) for each in _LOOP_HINTS[hint]]
            # A loop's node must name itself first, which llvmlite can only be told afterwards.
            node = self.module.add_metadata([self.start_of_block.name, *properties])
            node.operands = (node, *properties)
            self.loop_hints[self.start_of_block] = node
            # A long loop jumps back to the prefix that widens its instruction, which Numba makes a block of its own.
            label = next(label for label, block in self.blkmap.items() if block is self.start_of_block)
            if label - _PREFIX_BYTES in self.blkmap:
                self.loop_hints[self.blkmap[label - _PREFIX_BYTES]] = node

    def lower_block(self, block: Any) -> None:
        self.pre_block(block)
        for statement in block.body:
            self.lower_inst(statement)

    def lower_inst(self, statement: Any) -> None:
        builder = self.builder
        if isinstance(statement, numba_ir.Jump):
            self._jumped(builder.branch(self.blkmap[statement.target]), statement.target)
        elif isinstance(statement, numba_ir.Branch):
            condition = expressions.truth(builder, self._read(statement.cond)).ir
            jump = builder.cbranch(condition, self.blkmap[statement.truebr], self.blkmap[statement.falsebr])
            self._jumped(jump, statement.truebr, statement.falsebr)
        elif isinstance(statement, numba_ir.Return):
            builder.ret(coerce(builder, self._read(statement.value), self.fndesc.restype).ir)
        elif isinstance(statement, numba_ir.Assign):
            self._assign(statement.target.name, statement.value)
        else:
            expressions.evaluate(builder, statement, self._read)

    def _assign(self, name: str, expression: Any) -> None:
        of, operation = self.typeof(name), getattr(expression, "op", None)
        if is_static(of) and operation != "call":
            return
        if isinstance(expression, numba_ir.Arg):
            value = Value(self.fndesc.argtypes[expression.index], self.fnargs[expression.index])
        else:
            value = expressions.evaluate(self.builder, expression, self._read)
        if operation == "iternext":
            self._note_loop(self.typeof(expression.value.name).details[1])
        if not is_static(of):
            raw = coerce(self.builder, value, of).ir
            if name in self._singly_assigned_vars:
                self.storevar(raw, name)
            else:
                self.builder.store(raw, self.getvar(name))
