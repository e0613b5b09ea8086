"""The Numba types of the kernel language, and typed LLVM values."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import types
from numba.core.errors import TypingError

from jittensor.codegen.signature import Gpu, constant_identity
from jittensor.core import dtypes

I1, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))


class _BFloatType(ir.Type):
    """llvmlite has no class for it."""

    def _to_string(self) -> str:
        return "bfloat"


BF16, F32, F64 = _BFloatType(), ir.FloatType(), ir.DoubleType()
BYTES = I8.as_pointer()
_NOTHING = ir.Constant(I1, 0)
_CONSTANTS = (int, float, complex, str, type(None), dtypes.dtype, FunctionType, BuiltinFunctionType, ModuleType, type)


class Compiling:
    """The target of the compile in progress; None for the CPU. Numba's lock allows one compile at a time."""

    gpu: Gpu | None = None
    checked = False


class KernelType(types.Type):
    """A type that knows its own LLVM form."""

    def __init__(self, name: str, llvm: Any, *identity: Any) -> None:
        self.llvm = llvm
        self._identity = identity
        super().__init__(name)

    @property
    def key(self) -> tuple[Any, ...]:
        return self._identity


class Constant(KernelType):
    """A value known to the compiler; nothing of it exists at run time."""

    def __init__(self, value: Any) -> None:
        self.value = value
        super().__init__(f"constant {getattr(value, '__name__', None) or repr(value)}", I1, constant_identity(value))


class Number(KernelType):
    """A scalar, or a Vec of `width` lanes. A weak one is a Python float or complex, which yields to float32."""

    def __init__(self, dtype: dtypes.dtype, width: int, weak: bool) -> None:
        self.dtype, self.width, self.weak = dtype, width, weak
        name = f"weak {dtype.name}" if weak else dtype.name
        if width > 1 and dtype.is_complex:
            raise TypingError("a Vec cannot hold complex numbers")
        self.element = I1 if dtype is dtypes.bool else stored_type(dtype)
        super().__init__(name if width == 1 else f"Vec[{name} x {width}]", widen(self.element, width), name, width)


class Pointer(KernelType):
    """Accesses in different regions ("in", "out", "scratch") never overlap; "any" may overlap all.

    A local array holds values in their `register` form, and other memory holds elements of `dtype`.
    """

    def __init__(self, dtype: dtypes.dtype, region: str, register: Number | None) -> None:
        self.dtype, self.region, self.register = dtype, region, register
        self.element = stored_type(dtype) if register is None else register.llvm
        super().__init__(f"pointer[{register or dtype.name}, {region}]", BYTES, dtype, region, register)


class Opaque(KernelType):
    """A status, a routine, a range or an iterator; `details` depend on the kind."""

    def __init__(self, kind: str, llvm: Any, details: Any = None) -> None:
        self.kind, self.details = kind, details
        super().__init__(kind, llvm, kind, details)


class Value(NamedTuple):
    type: Any
    ir: Any


class Builder(ir.IRBuilder):
    """Primitives emit code through this. To find a result's type, they emit into one that is thrown away."""

    def __init__(self, block: Any, call_function: Callable[..., Value]) -> None:
        super().__init__(block)
        self._call_function = call_function

    def invoke(self, function: Callable[..., Any], *arguments: Value, **keywords: Value) -> Value:
        """Call a primitive or a Python function."""
        return self._call_function(self, function, arguments, keywords)

    def external(self, name: str, result: Any, *arguments: Any) -> Any:
        """Call a C function or an LLVM intrinsic by its full name."""
        function = self.module.globals.get(name)
        if function is None:
            function = ir.Function(self.module, ir.FunctionType(result, [each.type for each in arguments]), name)
        return self.call(function, arguments)

    def intrinsic(self, name: str, *arguments: Any) -> Any:
        """Call an LLVM intrinsic that is overloaded on its first argument's type, and returns that type."""
        return self.external(f"llvm.{name}.{suffix(arguments[0].type)}", arguments[0].type, *arguments)

    def stack_slot(self, llvm: Any, count: int = 1) -> Any:
        entry = self.function.entry_basic_block
        builder = ir.IRBuilder(entry)
        builder.position_at_start(entry)
        slot = builder.alloca(llvm if count == 1 else ir.ArrayType(llvm, count))
        if self.block is entry:
            self.position_at_end(entry)
        return slot


# Implementations, by a vocabulary word's name or by the builtin, operator or `math` function itself.
PRIMITIVES: dict[Any, Callable[..., Value | None]] = {}


def implements(*words: Any) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        PRIMITIVES.update(dict.fromkeys(words, function))
        return function

    return register


@functools.cache
def stored_type(dtype: dtypes.dtype) -> Any:
    if dtype.is_complex:
        return ir.LiteralStructType([stored_type(dtype.to_real())] * 2)
    return F32 if dtype is dtypes.float32 else F64 if dtype is dtypes.float64 else ir.IntType(8 * dtype.itemsize)


@functools.cache
def number(dtype: dtypes.dtype, width: int = 1, weak: bool = False) -> Number:
    return Number(dtype, width, weak)


def widen(element: Any, width: int) -> Any:
    return element if width == 1 else ir.VectorType(element, width)


def suffix(llvm: Any) -> str:
    return f"v{llvm.count}{suffix(llvm.element)}" if isinstance(llvm, ir.VectorType) else llvm.intrinsic_name


def literal(llvm: Any, value: float) -> Any:
    """An LLVM constant, repeated in every lane of a vector type."""
    if isinstance(llvm, ir.VectorType):
        return ir.Constant(llvm, [literal(llvm.element, value)] * llvm.count)
    if llvm == F32 and abs(value) >= 2.0**128 - 2.0**103:
        value *= float("inf")
    return ir.Constant(llvm, value)


def undefined(llvm: Any) -> Any:
    return ir.Constant(llvm, ir.Undefined)


BOOL, INT64 = number(dtypes.bool), number(dtypes.int64)
WEAK_FLOAT = number(dtypes.float64, 1, True)


def is_tuple(of: Any) -> bool:
    return isinstance(of, types.BaseTuple)  # type: ignore[attr-defined]


def tuple_type(members: Sequence[Any], record: Any = tuple) -> Any:
    return types.Tuple(members) if record is tuple else types.NamedTuple(members, record)  # type: ignore[attr-defined]


def record_of(of: Any) -> Any:
    return getattr(of, "instance_class", tuple)


def llvm_type(of: Any) -> Any:
    return ir.LiteralStructType([llvm_type(member) for member in of]) if is_tuple(of) else of.llvm


def is_static(of: Any) -> bool:
    """Whether the type alone says what the value is."""
    return isinstance(of, Constant) or (is_tuple(of) and all(map(is_static, of)))


def static_value(of: Any) -> Any:
    if isinstance(of, Constant):
        return of.value
    members = [static_value(member) for member in of]
    return tuple(members) if record_of(of) is tuple else record_of(of)(*members)


def placeholder(of: Any) -> Value:
    return Value(of, _NOTHING if isinstance(of, Constant) else undefined(llvm_type(of)))


def constant(value: Any) -> Value:
    if isinstance(value, tuple):
        record = type(value) if hasattr(value, "_fields") else tuple
        return placeholder(tuple_type([constant(member).type for member in value], record))
    if not isinstance(value, _CONSTANTS):
        raise TypingError(f"a kernel cannot use a {type(value).__name__}; constants are numbers, tuples and functions")
    return Value(Constant(value), _NOTHING)


def known(value: Value, what: str, kind: Any = int) -> Any:
    """The Python value of something that must be a compile-time constant."""
    if not (is_static(value.type) and isinstance(found := static_value(value.type), kind)):
        raise TypingError(f"{what} must be a compile-time constant of the right kind, but it is {value.type}")
    return found


def is_none(value: Value) -> bool:
    return isinstance(value.type, Constant) and value.type.value is None


def pack(builder: Builder, members: Sequence[Value], record: Any = tuple) -> Value:
    of, aggregate = placeholder(tuple_type([member.type for member in members], record))
    for position, member in enumerate(members):
        if not is_static(member.type):
            aggregate = builder.insert_value(aggregate, member.ir, position)
    return Value(of, aggregate)


def member(builder: Builder, value: Value, position: int) -> Value:
    of = value.type[position]
    return placeholder(of) if is_static(of) else Value(of, builder.extract_value(value.ir, position))


def unpack(builder: Builder, value: Value) -> list[Value]:
    if not is_tuple(value.type):
        raise TypingError(f"expected a tuple, but got {value.type}")
    return [member(builder, value, position) for position in range(len(value.type))]


def is_numeric(of: Any) -> bool:
    return isinstance(of, Number) or (isinstance(of, Constant) and isinstance(of.value, int | float | complex))


def as_number(of: Any) -> Number:
    """The run-time type of a number or of a numeric constant."""
    if isinstance(of, Number):
        return of
    if not is_numeric(of):
        raise TypingError(f"expected a number, but got {of}")
    if isinstance(of.value, int):
        return BOOL if isinstance(of.value, bool) else INT64
    return WEAK_FLOAT if isinstance(of.value, float) else number(dtypes.complex128, 1, True)


def promote(*operands: Any, at_least: int = dtypes.BOOLEAN) -> Number:
    """The type of arithmetic on these: the highest category, in the widest type that is not weak or a constant."""
    numbers = [as_number(operand) for operand in operands]
    widths = {each.width for each in numbers} - {1} or {1}
    if len(widths) > 1:
        raise TypingError(f"Vecs of different widths cannot mix: {', '.join(map(str, numbers))}")
    width = widths.pop()
    category = max(at_least, *[each.dtype.category for each in numbers])
    firm = [each.dtype for each in operands if isinstance(each, Number) and not each.weak]
    if category == dtypes.BOOLEAN:
        return number(dtypes.bool, width)
    if category == dtypes.INTEGER:
        integers = [dtype for dtype in firm if dtype.category == category]
        return number(max(integers, key=lambda of: (of.itemsize, not of.is_signed), default=dtypes.int64), width)
    reals = [dtype.to_real() for dtype in firm if dtype.category >= dtypes.FLOATING]
    real = max(reals, key=lambda of: of.itemsize, default=dtypes.float64)
    return number(real.to_complex() if category == dtypes.COMPLEX else real, width, not reals)


def unify(first: Any, second: Any) -> Any:
    """The type of a variable that may hold either, or None."""
    if first == second:
        return first
    if is_numeric(first) and is_numeric(second):
        return promote(first, second)
    if isinstance(first, Pointer) and isinstance(second, Pointer):
        alike = first.dtype is second.dtype and first.register == second.register
        return Pointer(first.dtype, "any", first.register) if alike else None
    if is_tuple(first) and is_tuple(second) and len(first) == len(second) and record_of(first) is record_of(second):
        members = [unify(one, other) for one, other in zip(first, second, strict=True)]
        return None if None in members else tuple_type(members, record_of(first))
    return None
