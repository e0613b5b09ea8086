"""Kernels raise only the cause of an error. Here it gains the operator's name and its operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.schema.signature import FunctionSchema, SchemaError

USER_ERRORS: tuple[type[Exception], ...] = (RuntimeError, IndexError, ValueError, TypeError, OverflowError)
_MAX_LISTED = 8


def name_operator(error: BaseException, schema: FunctionSchema, arguments: tuple[Any, ...]) -> None:
    if len(error.args) != 1 or not isinstance(error.args[0], str) or isinstance(error, SchemaError):
        return
    if error.__dict__.get("is_deferred"):  # it may come from an earlier call than this one
        return
    # An outer operator replaces an inner one, so that the message speaks of the call that the user made.
    cause = error.__dict__.setdefault("cause", error.args[0])
    operands = [
        f"{argument.name}: {_describe(value)}"
        for argument, value in zip(schema.arguments, arguments, strict=True)
        if argument.type.base == "Tensor" and value is not None
    ]
    error.args = (f"{schema.name}: {cause}" + (f" ({', '.join(operands)})" if operands else ""),)


def deferred(make_error: Callable[[int], Exception], schema: FunctionSchema) -> Callable[[int], Exception]:
    """For a kernel that the host does not wait for: the error keeps this operator's name wherever it is raised."""

    def make_named(value: int) -> Exception:
        error = make_error(value)
        error.args, error.__dict__["is_deferred"] = (f"{schema.name}: {error}",), True
        return error

    return make_named


def _describe(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "[" + ", ".join([*map(_describe, value[:_MAX_LISTED])] + ["..."] * (len(value) > _MAX_LISTED)) + "]"
    return repr(value._spec) if isinstance(value, Tensor) else repr(value) if isinstance(value, Spec) else "None"
