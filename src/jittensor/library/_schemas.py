"""Schemas of users' operators: inferred from annotations, or parsed and checked."""

from __future__ import annotations

import collections.abc
import dataclasses
import inspect
import types
import typing
from collections.abc import Callable
from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch.conversions import default_of
from jittensor.library._registry import split_name
from jittensor.schema.signature import Argument, FunctionSchema, Return, SchemaError, Type

_BASES: dict[Any, str] = {
    Tensor: "Tensor", int: "SymInt", float: "float", bool: "bool", str: "str", dtypes.dtype: "ScalarType",
    devices.device: "Device",
}  # fmt: skip
_LISTED = ("Tensor", "int", "SymInt", "float", "bool", "Scalar")
_KNOWN = (*_LISTED, "SymBool", "str", "ScalarType", "Device", "Layout", "MemoryFormat", "Generator")


def _type_of(annotation: Any) -> str | None:
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        kinds = set(members) - {types.NoneType}
        inner = "Scalar" if kinds >= {int, float} and kinds <= {int, float, bool} else None
        inner = _type_of(*kinds) if len(kinds) == 1 else inner
        return inner and inner + "?" * (types.NoneType in members)
    if origin in (list, collections.abc.Sequence) and members:
        inner = _type_of(members[0])
        return f"{inner}[]" if inner in (*_LISTED, "Tensor?") else None
    return _BASES.get(annotation) if isinstance(annotation, type) else None


def _literal(value: Any) -> str | None:
    if isinstance(value, str | devices.device):
        return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'
    if isinstance(value, dtypes.dtype):
        return value.name
    return repr(value) if value is None or type(value) in (int, float, bool) else None


def infer_schema(
    prototype_function: Callable[..., Any], /, *, mutates_args: Any, op_name: str | None = None, tags: Any = ()
) -> str:
    """The schema that a function's annotations give. `mutates_args` names what it writes to, or is "unknown"."""
    signature = inspect.signature(prototype_function)

    def error(problem: str) -> ValueError:
        return ValueError(f"infer_schema: {getattr(prototype_function, '__name__', 'the function')}: {problem}")

    try:
        hints = typing.get_type_hints(prototype_function)
    except NameError as problem:
        raise error(f"an annotation cannot be evaluated: {problem}") from None
    if isinstance(mutates_args, str) and mutates_args != "unknown":
        raise error(f"mutates_args must be a sequence of names or 'unknown', but got {mutates_args!r}")
    written = set() if mutates_args == "unknown" else set(mutates_args)
    if unknown := written - set(signature.parameters):
        raise error(f"mutates_args names {sorted(unknown)}, which are not its parameters")
    items: list[str] = []
    for position, (name, parameter) in enumerate(signature.parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise error("*args and **kwargs are not supported")
        if name not in hints:
            raise error(f"the parameter {name} must have a type annotation")
        if (text := _type_of(hints[name])) is None:
            raise error(f"the parameter {name} has the unsupported type {hints[name]}")
        if name in written and not text.startswith("Tensor"):
            raise error(f"the parameter {name} is in mutates_args, but only tensors can be written to")
        if name in written or mutates_args == "unknown":
            text = text.replace("Tensor", f"Tensor(a{position}!)")
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in items:
            items.append("*")
        if parameter.default is not parameter.empty and _literal(parameter.default) is None:
            raise error(f"the parameter {name} has the unsupported default {parameter.default!r}")
        items.append(
            f"{text} {name}" + ("" if parameter.default is parameter.empty else f"={_literal(parameter.default)}")
        )
    if "return" not in hints:
        raise error("it must have a return annotation")
    returned = hints["return"]
    is_tuple = typing.get_origin(returned) is tuple
    members = typing.get_args(returned) if is_tuple else () if returned is types.NoneType else (returned,)
    results = [_type_of(each) or "" for each in members]
    if not set(results) <= {"Tensor", "Tensor[]", "SymInt", "float", "bool", "Scalar"}:
        raise error(f"it has the unsupported return type {returned}")
    returns = results[0] if len(results) == 1 and not is_tuple else f"({', '.join(results)})"
    return f"{op_name or ''}({', '.join(items)}) -> {returns}"


def _is_supported(of: Type) -> bool:
    if of.element is None:
        return of.base in _KNOWN
    return of.base in _LISTED and not of.element.is_list and (of.base == "Tensor" or not of.element.optional)


def parse(text: str) -> FunctionSchema:
    """`namespace::name(...) -> ...`, if the dispatcher can serve it."""
    if not isinstance(text, str):
        raise TypeError(f"expected a schema as a str, but got {type(text).__name__}")
    schema = FunctionSchema.parse(text)
    _, _, overload = split_name(f"{schema.namespace}::{schema.full_name}" if schema.namespace else schema.full_name)
    declared: list[Argument | Return] = [*schema.arguments, *schema.returns]
    for each in declared:
        if not _is_supported(each.type):
            raise SchemaError(f"{schema.name}: the type {each.type} is not supported")
        if each.alias is not None and not (each.alias.is_write and each.type.base == "Tensor"):
            raise SchemaError(f"{schema.name}: only a tensor that is written to may have an alias, as in Tensor(a!)")
    aliases = [each.alias for each in schema.arguments]
    if any(each.alias is not None and each.alias not in aliases for each in schema.returns):
        raise SchemaError(f"{schema.name}: a result has an alias that no argument has")
    for argument in schema.arguments:
        try:
            default_of(argument)
        except AttributeError:
            raise SchemaError(f"{schema.name}: {argument.name} has the unknown default {argument.default}") from None
    return dataclasses.replace(schema, overload=overload)


def named(qualified: str, signature: str) -> FunctionSchema:
    """From a name, and a schema that has none."""
    split_name(qualified)
    if not (isinstance(signature, str) and signature.lstrip().startswith("(")):
        raise ValueError(f"{qualified}: expected a schema without a name, as '(Tensor x) -> Tensor', got {signature!r}")
    return parse(qualified + signature.lstrip())
