"""The functional, in-place and out forms of an operator, and how one follows from another."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from string import ascii_lowercase

from jittensor.schema.signature import Alias, Argument, FunctionSchema, Return, SchemaError, Type, functional_name

TENSOR_OPTIONS = ("dtype", "layout", "device", "pin_memory")

_TENSOR = Type("Tensor")
_TENSOR_LIST = Type("Tensor", ("[]",))


def derive(schema: FunctionSchema, full_name: str) -> FunctionSchema:
    """The signature that `autogen: full_name` stands for in the declaration of `schema`.

    An in-place name (`add_.Tensor`, `__iand__.Tensor`) gives the in-place form, and `NAME_functional` the form that
    returns its results instead of writing to arguments. The plain name gives the out form, under any overload;
    but from an in-place schema it gives the functional form, unless the overload has the word `out` in it.
    """
    name, dot, overload = full_name.partition(".")
    try:
        if dot and not (overload.isascii() and overload.isidentifier()):
            raise SchemaError("expected NAME or NAME.OVERLOAD")
        if full_name == schema.full_name or base_name(name) != base_name(schema.name):
            raise SchemaError("that is not the name of another form of the operator")
        if schema.is_out:
            raise SchemaError("nothing is derived from an out form")
        if functional_name(name) != name:
            arguments, returns = _inplace_form(schema)
        elif name.endswith("_functional") or (schema.is_inplace and not _names_out_form(overload)):
            arguments, returns = _functional_form(schema)
        else:
            arguments, returns = _out_form(schema, overload)
        if len({argument.name for argument in arguments}) != len(arguments):
            raise SchemaError("an out argument would have the name of another argument")
    except SchemaError as error:
        raise SchemaError(f"cannot derive {full_name!r} from {schema.full_name}: {error}") from None
    return FunctionSchema(schema.namespace, name, overload, arguments, returns)


def base_name(name: str) -> str:
    """The name that all forms of an operator share: `normal` for `normal_` and `normal_functional`."""
    return functional_name(name).removesuffix("_functional")


def same_inputs(a: FunctionSchema, b: FunctionSchema) -> bool:
    """Whether two schemas are forms of one operator.

    They are if their base names and their arguments' names and types agree, leaving aside out arguments and the
    tensor options of factories. A lone `dtype`, as in `sum`, is an input like any other.
    """
    return base_name(a.name) == base_name(b.name) and _inputs(a) == _inputs(b)


def _inputs(schema: FunctionSchema) -> list[tuple[str, Type]]:
    return [(argument.name, argument.type) for argument in _without_options(schema) if not argument.is_out]


def _without_options(schema: FunctionSchema) -> tuple[Argument, ...]:
    options = [argument for argument in schema.arguments if argument.keyword_only and argument.name in TENSOR_OPTIONS]
    if len(options) < len(TENSOR_OPTIONS):
        return schema.arguments
    return tuple(argument for argument in schema.arguments if argument not in options)


def _names_out_form(overload: str) -> bool:
    return "out" in overload.split("_") or overload.endswith("grad_input")


def _unused_write_aliases(arguments: tuple[Argument, ...]) -> Iterator[Alias]:
    used = {name for argument in arguments if argument.alias for name in argument.alias.before}
    names = (letter * length for length in count(1) for letter in ascii_lowercase)
    return (Alias((name,), is_write=True) for name in names if name not in used)


_Form = tuple[tuple[Argument, ...], tuple[Return, ...]]


def _inplace_form(schema: FunctionSchema) -> _Form:
    if schema.is_inplace:
        raise SchemaError("it is in-place already")
    if not schema.arguments or schema.arguments[0].type not in (_TENSOR, _TENSOR_LIST):
        raise SchemaError("the first argument must be a Tensor or Tensor[]")
    first, others = schema.arguments[0], schema.arguments[1:]
    if first.keyword_only or [result.type for result in schema.returns] != [first.type]:
        raise SchemaError("it must have one return, of the type of its first positional argument")
    alias = next(_unused_write_aliases(others))
    returns = (Return(None, _TENSOR, alias),) if first.type == _TENSOR else ()
    return (replace(first, alias=alias), *others), returns


def _functional_form(schema: FunctionSchema) -> _Form:
    written = [argument for argument in schema.arguments if argument.is_write]
    if not written:
        raise SchemaError("it is functional already")
    returned = {result.alias for result in schema.returns}
    returns = [replace(result, alias=None) for result in schema.returns]
    returns += [Return(f"{argument.name}_out", argument.type) for argument in written if argument.alias not in returned]
    return tuple(replace(argument, alias=None) for argument in schema.arguments), tuple(returns)


def _out_form(schema: FunctionSchema, overload: str) -> _Form:
    if not overload:
        raise SchemaError("an out form needs an overload name")
    if schema.is_view:
        raise SchemaError("a view has no out form")
    inputs = _without_options(schema)
    results = schema.returns
    if schema.is_inplace:
        results = (Return(None, inputs[0].type),)
        inputs = (replace(inputs[0], alias=None), *inputs[1:])
    if not any(result.type.base == "Tensor" for result in results):
        raise SchemaError("it returns no tensor")

    # ATen's generated `*out` overloads number their outs, even where the returns have names.
    keeps_names = len(results) > 1 and not overload.endswith("out") and all(result.name for result in results)
    lone_name = "grad_input" if overload.endswith("grad_input") else "out"
    returns_outs = all(result.type == _TENSOR for result in results)
    aliases = _unused_write_aliases(inputs)
    outs, returns = [], []
    for index, result in enumerate(results):
        if result.type.base != "Tensor":
            returns.append(result)
            continue
        name = result.name if keeps_names else None
        fallback = lone_name if len(results) == 1 else f"out{index}"
        outs.append(Argument(name or fallback, result.type, next(aliases), keyword_only=True))
        if returns_outs:
            returns.append(Return(name, result.type, outs[-1].alias))
    return (*inputs, *outs), tuple(returns)
