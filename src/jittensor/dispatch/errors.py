"""Kernels raise only the cause of an error. Here it gains the operator's name and its operands."""

from __future__ import annotations

from typing import Any

from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.schema.signature import FunctionSchema, SchemaError

USER_ERRORS: tuple[type[Exception], ...] = (RuntimeError, IndexError, ValueError, TypeError, OverflowError)
_MAX_LISTED = 8


def name_operator(error: BaseException, schema: FunctionSchema, arguments: tuple[Any, ...]) -> None:
    if len(error.args) != 1 or not isinstance(error.args[0], str) or isinstance(error, SchemaError):
        return
    # An outer operator replaces an inner one, so that the message speaks of the call that the user made.
    cause = error.__dict__.setdefault("cause", error.args[0])
    operands = [
        f"{argument.name}: {_describe(value)}"
        for argument, value in zip(schema.arguments, arguments, strict=True)
        if argument.type.base == "Tensor" and value is not None
    ]
    error.args = (f"{schema.name}: {cause}" + (f" ({', '.join(operands)})" if operands else ""),)


def _describe(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "[" + ", ".join([*map(_describe, value[:_MAX_LISTED])] + ["..."] * (len(value) > _MAX_LISTED)) + "]"
    return repr(value._spec) if isinstance(value, Tensor) else repr(value) if isinstance(value, Spec) else "None"
