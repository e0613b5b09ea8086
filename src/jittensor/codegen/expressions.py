"""Calls, tuples, attributes and loops: the meaning of each expression in Numba's IR."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Sequence
from types import BuiltinFunctionType, ModuleType
from typing import Any

from llvmlite import ir
from numba.core import ir as numba_ir
from numba.core.errors import TypingError

from jittensor.codegen import arithmetic, memory, values
from jittensor.codegen.conversions import as_index, coerce, parts
from jittensor.codegen.values import (
    BOOL,
    I64,
    INT64,
    PRIMITIVES,
    Builder,
    Constant,
    Opaque,
    Pointer,
    Value,
    constant,
    implements,
    is_static,
    is_tuple,
    known,
    pack,
    unpack,
)
from jittensor.codegen.vectors import NONE
from jittensor.core import dtypes

_ONE = constant(1)
_RANGE = ir.LiteralStructType([I64] * 3)
_UNFOLDED = (range, slice, operator.setitem)


def fold(function: Any, arguments: Sequence[Value]) -> Value | None:
    """The result of a builtin on constants, found by running it; None if that must be left to run time."""
    if function in _UNFOLDED or not all(is_static(argument.type) for argument in arguments):
        return None
    if function is operator.invert and arguments[0].type in (Constant(True), Constant(False)):
        function = operator.not_
    if isinstance(function, BuiltinFunctionType | type):
        with contextlib.suppress(ArithmeticError, ValueError, TypeError, LookupError):
            result = function(*[values.static_value(argument.type) for argument in arguments])
            # Python's (-1.0) ** 0.5 is complex, where a kernel's is NaN.
            if not (isinstance(result, complex) and function in (pow, operator.pow)):
                return constant(result)
    return None


def call(builder: Builder, callee: Value, arguments: Sequence[Value], keywords: dict[str, Value]) -> Value:
    if isinstance(callee.type, Constant) and callable(callee.type.value):
        return builder.invoke(callee.type.value, *arguments, **keywords)
    if getattr(callee.type, "kind", None) != "routine" or keywords:
        raise TypingError(f"cannot call a value of type {callee.type}")
    parameters, result = callee.type.details
    passed = _leaves(builder, arguments)
    if len(passed) != len(parameters):
        raise TypingError(f"this routine takes {len(parameters)} run-time values, but got {len(passed)}")
    raw = [coerce(builder, *pair).ir for pair in zip(passed, parameters, strict=True)]
    prototype = ir.FunctionType(ir.VoidType() if result is None else result.llvm, [each.type for each in raw])
    returned = builder.call(builder.bitcast(callee.ir, prototype.as_pointer()), raw)
    return NONE if result is None else Value(result, returned)


def _leaves(builder: Builder, arguments: Sequence[Value]) -> list[Value]:
    found = []
    for argument in arguments:
        if is_tuple(argument.type):
            found += _leaves(builder, unpack(builder, argument))
        elif values.is_numeric(argument.type) or not isinstance(argument.type, Constant):
            found.append(argument)
    return found


@implements("each")
def _each(builder: Builder, function: Value, *arguments: Value) -> Value:
    lengths = {len(argument.type) for argument in arguments if is_tuple(argument.type)}
    if len(lengths) != 1:
        raise TypingError(f"each: expected tuples of one length, but got lengths {sorted(lengths)}")
    rows = [
        [values.member(builder, each, position) if is_tuple(each.type) else each for each in arguments]
        for position in range(lengths.pop())
    ]
    return pack(builder, [call(builder, function, row, {}) for row in rows])


@implements(operator.add)
def _add(builder: Builder, a: Value, b: Value) -> Value:
    if is_tuple(a.type):
        return pack(builder, unpack(builder, a) + unpack(builder, b))
    if isinstance(b.type, Pointer):
        a, b = b, a
    return memory.advance(builder, a, b) if isinstance(a.type, Pointer) else arithmetic.add(builder, a, b)


@implements(operator.sub)
def _subtract(builder: Builder, a: Value, b: Value) -> Value:
    if isinstance(a.type, Pointer):
        return memory.advance(builder, a, Value(INT64, builder.neg(as_index(builder, b))))
    return arithmetic.subtract(builder, a, b)


@implements(operator.mul)
def _multiply(builder: Builder, a: Value, b: Value) -> Value:
    if is_tuple(a.type):
        return pack(builder, unpack(builder, a) * known(b, "a tuple's multiplier"))
    return arithmetic.multiply(builder, a, b)


@implements(bool, operator.truth)
def truth(builder: Builder, x: Value) -> Value:
    if is_tuple(x.type):
        return constant(len(x.type) > 0)
    if values.as_number(x.type).width > 1:
        raise TypingError("a Vec is neither true nor false; use where, vany or vall")
    return coerce(builder, x, BOOL)


@implements(operator.not_)
def _not(builder: Builder, x: Value) -> Value:
    answer = builder.invoke(bool, x)
    return constant(not answer.type.value) if is_static(answer.type) else Value(BOOL, builder.not_(answer.ir))


@implements(operator.is_)
def _is(builder: Builder, a: Value, b: Value) -> Value:
    if not any(isinstance(each.type, Constant) and not values.is_numeric(each.type) for each in (a, b)):
        raise TypingError("`is` compares with None, a dtype or a function; use == for numbers")
    return constant(False)  # two constants were folded already


@implements(operator.is_not)
def _is_not(builder: Builder, a: Value, b: Value) -> Value:
    return _not(builder, _is(builder, a, b))


@implements(operator.contains)
def _contains(builder: Builder, members: Value, x: Value) -> Value:
    matches = [builder.invoke(operator.eq, x, member) for member in unpack(builder, members)]
    return functools.reduce(functools.partial(builder.invoke, operator.or_), matches, constant(False))


@implements(len)
def _length(builder: Builder, members: Value) -> Value:
    return constant(len(unpack(builder, members)))


@implements(tuple)
def _tuple(builder: Builder, members: Value) -> Value:
    return pack(builder, unpack(builder, members))


@implements(sum)
def _sum(builder: Builder, members: Value) -> Value:
    first, *rest = unpack(builder, members) or [constant(0)]
    return functools.reduce(functools.partial(arithmetic.add, builder), rest, first)


@implements(slice)
def _slice(builder: Builder, *bounds: Value) -> Value:
    details = tuple(known(bound, "a slice's bound", int | None) for bound in bounds)
    return values.placeholder(Opaque("slice", values.I1, details))


@implements(operator.getitem)
def _item(builder: Builder, container: Value, index: Value) -> Value:
    if not is_tuple(container.type):
        return memory.load(builder, container, index)
    length = len(container.type)
    if getattr(index.type, "kind", None) == "slice":
        return pack(builder, unpack(builder, container)[slice(*index.type.details)])
    if isinstance(index.type, Constant) or not length:
        if not -length <= (position := known(index, "a tuple's index")) < length:
            raise TypingError(f"index {position} is outside a tuple of length {length}")
        return values.member(builder, container, int(position) % length)
    *others, result = unpack(builder, container)
    for position, other in enumerate(others):
        result = arithmetic.where(builder, arithmetic.compare("==", builder, index, constant(position)), other, result)
    return result


PRIMITIVES[operator.setitem] = memory.store


def _attribute(builder: Builder, owner: Value, name: str) -> Value:
    of = owner.type
    if name in getattr(of, "fields", ()):
        return values.member(builder, owner, of.fields.index(name))
    if name in ("real", "imag") and values.is_numeric(of):
        owner = coerce(builder, owner, values.as_number(of))
        if owner.type.dtype.is_complex:
            return parts(builder, owner)[name == "imag"]
        return owner if name == "real" else coerce(builder, constant(0), owner.type)
    if isinstance(of, Constant) and isinstance(of.value, ModuleType | dtypes.dtype) and hasattr(of.value, name):
        return constant(getattr(of.value, name))
    raise TypingError(f"{of} has no attribute {name!r} in a kernel")


def _range(hint: str | None) -> Callable[..., Value]:
    def emit(builder: Builder, start: Value, stop: Value = NONE, step: Value = _ONE) -> Value:
        bounds = values.undefined(_RANGE)
        for position, bound in enumerate((constant(0), start, step) if values.is_none(stop) else (start, stop, step)):
            bounds = builder.insert_value(bounds, as_index(builder, bound), position)
        return Value(Opaque("range", _RANGE, hint), bounds)

    return emit


PRIMITIVES.update({range: _range(None), "unroll": _range("unroll"), "rolled": _range("rolled")})


def _iterator(builder: Builder, source: Value) -> Value:
    """An iterator holds what it runs over, and points to its position. Loops over tuples are unrolled."""
    if is_tuple(source.type):
        start, hint = I64(0), "unroll"
    elif getattr(source.type, "kind", None) == "range":
        start, hint = builder.extract_value(source.ir, 0), source.type.details
    else:
        raise TypingError(f"a kernel loops over ranges and tuples, not over {source.type}")
    position = builder.stack_slot(I64)
    builder.store(start, position)
    layout = ir.LiteralStructType([source.ir.type, position.type])
    state = builder.insert_value(builder.insert_value(values.undefined(layout), source.ir, 0), position, 1)
    return Value(Opaque("iterator", layout, (source.type, hint)), state)


def _next(builder: Builder, iterator: Value) -> Value:
    """The next item, and whether there is one."""
    source = Value(iterator.type.details[0], builder.extract_value(iterator.ir, 0))
    position = builder.extract_value(iterator.ir, 1)
    item = Value(INT64, index := builder.load(position))
    if is_tuple(source.type):
        if len(source.type) == 0:
            return pack(builder, [NONE, constant(False)])
        step, valid = I64(1), builder.icmp_signed("<", index, I64(len(source.type)))
        item = _item(builder, source, item)
    else:
        stop, step = builder.extract_value(source.ir, 1), builder.extract_value(source.ir, 2)
        falling = builder.and_(builder.icmp_signed("<", step, I64(0)), builder.icmp_signed(">", index, stop))
        valid = builder.select(builder.icmp_signed(">", step, I64(0)), builder.icmp_signed("<", index, stop), falling)
    builder.store(builder.add(index, step, flags=["nsw"]), position)
    return pack(builder, [item, Value(BOOL, valid)])


def evaluate(builder: Builder, expression: Any, read: Callable[[Any], Value]) -> Value:
    """The value of the right side of an assignment, or of a store, given a way to read variables."""
    if isinstance(expression, numba_ir.Var):
        return read(expression)
    if isinstance(expression, numba_ir.Const | numba_ir.Global | numba_ir.FreeVar):
        if expression.value is numba_ir.UNDEFINED:
            raise TypingError(f"name {expression.name!r} is not defined")
        return constant(expression.value)
    if isinstance(expression, numba_ir.SetItem):
        return builder.invoke(operator.setitem, *map(read, (expression.target, expression.index, expression.value)))
    match getattr(expression, "op", None):
        case "binop":
            return builder.invoke(expression.fn, read(expression.lhs), read(expression.rhs))
        case "inplace_binop":
            return builder.invoke(expression.immutable_fn, read(expression.lhs), read(expression.rhs))
        case "unary":
            return builder.invoke(expression.fn, read(expression.value))
        case "call":
            arguments = [read(argument) for argument in expression.args]
            if expression.vararg is not None:
                arguments += unpack(builder, read(expression.vararg))
            return call(builder, read(expression.func), arguments, {name: read(v) for name, v in expression.kws})
        case "getitem":
            return _item(builder, read(expression.value), read(expression.index))
        case "static_getitem":
            return _item(builder, read(expression.value), constant(expression.index))
        case "getattr":
            return _attribute(builder, read(expression.value), expression.attr)
        case "build_tuple":
            return pack(builder, [read(item) for item in expression.items])
        case "cast":
            return read(expression.value)
        case "exhaust_iter":
            members = read(expression.value)
            if not is_tuple(members.type) or len(members.type) != expression.count:
                raise TypingError(f"cannot unpack {members.type} into {expression.count} names")
            return members
        case "getiter":
            return _iterator(builder, read(expression.value))
        case "iternext":
            return _next(builder, read(expression.value))
        case "pair_first" | "pair_second":
            return values.member(builder, read(expression.value), int(expression.op == "pair_second"))
    kind = getattr(expression, "op", type(expression).__name__.lower())
    raise TypingError(f"the kernel language has no {kind} (nor lists, lambdas, inner functions or exceptions)")
