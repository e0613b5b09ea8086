"""The `_foreach_` overloads that follow from a pointwise operator's own.

Every tensor becomes a list of tensors, and the overload's name says how the last operand is given:

| Overload | The last operand is |
| --- | --- |
| none | the only one |
| `List` | a list of tensors too; this keeps the options that follow it, such as `alpha` |
| `Tensor` | one tensor for the whole list, with those options; or, where it can only be a number, a vector of them |
| `Scalar` | one number for the whole list |
| `ScalarList` | a list of numbers |
| `ScalarAndTensor` | a list of tensors, after one number |
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from jittensor.schema.signature import Argument, FunctionSchema, Return, SchemaError, Type
from jittensor.schema.variants import derive

_TENSOR, _SCALAR = Type("Tensor"), Type("Scalar")
_TENSORS, _SCALARS = Type("Tensor", ("[]",)), Type("Scalar", ("[]",))
_LAST_TYPES = {"List": _TENSORS, "Tensor": _TENSOR, "Scalar": _SCALAR, "ScalarList": _SCALARS}


def foreach_forms(
    overloads: Sequence[FunctionSchema], overload: str, names: Sequence[str]
) -> list[tuple[FunctionSchema, FunctionSchema | None]]:
    """The functional, in-place and out forms of one overload, each with the one of `overloads` that it applies, if any.

    `overloads` are those of the pointwise operator, and `names` replace the names of its last operands.
    """
    source, arguments = _arguments([each for each in overloads if not each.is_out], overload, names)
    functional = FunctionSchema(None, f"_foreach_{source.name}", overload, arguments, (Return(None, _TENSORS),))
    if arguments[0].type != _TENSORS:
        return [(functional, source)]
    inplace = derive(functional, f"{functional.name}_.{overload}".rstrip("."))
    out = derive(functional, f"{functional.name}.{overload}_out" if overload else f"{functional.name}.out")
    return [(functional, source), (inplace, source), (out, None)]


def _tensors_in(schema: FunctionSchema) -> int:
    return sum([each.type == _TENSOR for each in schema.arguments])


def _listed(arguments: Sequence[Argument]) -> list[Argument]:
    return [replace(each, type=_TENSORS) if each.type == _TENSOR else each for each in arguments]


def _arguments(
    overloads: Sequence[FunctionSchema], overload: str, names: Sequence[str]
) -> tuple[FunctionSchema, tuple[Argument, ...]]:
    first_type = _SCALAR if overload == "ScalarAndTensor" else _TENSOR
    candidates = [each for each in overloads if each.arguments[0].type == first_type]
    if not candidates or overload not in ("", "ScalarAndTensor", *_LAST_TYPES):
        raise SchemaError(f"cannot derive an overload {overload!r}")
    with_tensor, with_number = max(candidates, key=_tensors_in), min(candidates, key=_tensors_in)
    if overload not in _LAST_TYPES:
        return with_tensor, tuple(_listed(with_tensor.arguments))
    takes_tensor = overload in ("List", "Tensor") and with_tensor is not with_number
    source = with_tensor if takes_tensor else with_number
    place = _tensors_in(source) - takes_tensor
    if place >= len(source.arguments):
        raise SchemaError(f"{source.full_name} has no operand for an overload {overload!r}")
    last = source.arguments[place]
    operands = _listed(source.arguments[:place])
    operands.append(Argument(last.name, _LAST_TYPES[overload], default=last.default if overload == "Scalar" else None))
    operands[-len(names) :] = [
        replace(each, name=name) for each, name in zip(operands[-len(names) :], names, strict=True)
    ]
    return source, (*operands, *(source.arguments[place + 1 :] if takes_tensor else ()))
