"""Puts a user's operator on the tape, with the `backward` and `setup_context` that `register_autograd` takes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

from jittensor.autograd.function import Function
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import leaves
from jittensor.schema.signature import FunctionSchema

# The length of each list of tensors among some values, and None for any other value.
Lengths = list[int | None]


class Formula(NamedTuple):
    backward: Callable[..., Any]
    setup_context: Callable[..., Any] | None


def as_given(schema: FunctionSchema, arguments: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """Arguments as users' functions take them: lists as lists, and the keyword-only ones by name."""
    positional, keywords = [], {}
    for argument, value in zip(schema.arguments, arguments, strict=True):
        value = list(value) if value.__class__ is tuple else value
        if argument.keyword_only:
            keywords[argument.name] = value
        else:
            positional.append(value)
    return positional, keywords


def _lengths(declared: Sequence[Any], values: Sequence[Any]) -> Lengths:
    pairs = zip(declared, values, strict=True)
    return [
        len(value) if each.type.base == "Tensor" and isinstance(value, list | tuple) else None for each, value in pairs
    ]


def _flat(lengths: Lengths, values: Sequence[Any]) -> list[Any]:
    pairs = zip(lengths, values, strict=True)
    return [item for length, value in pairs for item in ([value] if length is None else value)]


def _nested(lengths: Lengths, flat: Sequence[Any], kind: Any = list) -> list[Any]:
    items = iter(flat)
    return [next(items) if length is None else kind([next(items) for _ in range(length)]) for length in lengths]


class _Call:
    """What the function needs to know of one call, since it takes and gives tensors only one by one."""

    def __init__(self, function: type[_UserFunction], inputs: Lengths, outputs: Lengths) -> None:
        self.function, self.inputs, self.outputs = function, inputs, outputs
        self.operator, self.schema, self.formula = function.operator, function.operator.schema, function.formula
        self.positional = sum([not each.keyword_only for each in self.schema.arguments])

    def result(self, flat: Sequence[Any]) -> Any:
        results = _nested(self.outputs, flat)
        return results[0] if len(results) == 1 else tuple(results) or None

    @contextlib.contextmanager
    def showing(self, ctx: Any) -> Iterator[None]:
        """Meanwhile `needs_input_grad` has an item for each positional argument."""
        flat = ctx.needs_input_grad
        ctx.needs_input_grad = tuple(_nested(self.inputs, flat[1:])[: self.positional])
        try:
            yield
        finally:
            ctx.needs_input_grad = flat

    def gradients(self, returned: Any) -> list[Any]:
        given = list(returned) if isinstance(returned, tuple) else [returned]
        forgotten = self.schema.arguments[len(given) : self.positional]
        if len(given) > len(self.inputs) or any(
            each.type.base == "Tensor" and each.default is None for each in forgotten
        ):
            raise RuntimeError(
                f"{self.schema.name}: backward returned {len(given)} gradients for {self.positional} inputs"
            )
        given += [None] * (len(self.inputs) - len(given))
        for position, length in enumerate(self.inputs):
            if length is not None and given[position] is None:
                given[position] = [None] * length
            elif length is not None and (isinstance(given[position], Tensor) or len(given[position]) != length):
                name = self.schema.arguments[position].name
                raise RuntimeError(f"{self.schema.name}: backward must return a list of {length} gradients for {name}")
        return _flat(self.inputs, given)


class _UserFunction(Function):
    operator: ClassVar[Operator]
    formula: ClassVar[Formula | None]

    @staticmethod
    def forward(call: _Call, *flat: Any) -> Any:
        result = call.operator.call(*_nested(call.inputs, flat, tuple))
        returns = call.schema.returns
        results = (result,) if len(returns) == 1 else result or ()
        call.outputs = _lengths(returns, results)
        return tuple(_flat(call.outputs, results))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
        call = inputs[0]
        ctx._call = call.function, call.inputs, call.outputs  # plain values, which `compile` can copy
        if call.formula is not None and call.formula.setup_context is not None:
            positional, keywords = as_given(call.schema, _nested(call.inputs, inputs[1:]))
            extras = {"keyword_only_inputs": keywords} if keywords else {}
            with call.showing(ctx):
                call.formula.setup_context(ctx=ctx, inputs=tuple(positional), output=call.result(output), **extras)

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        call = _Call(*ctx._call)
        if call.formula is None:
            raise RuntimeError(f"{call.schema.name}: no autograd formula was registered; use register_autograd")
        with call.showing(ctx):
            returned = call.formula.backward(ctx, *_nested(call.outputs, grad_outputs))
        return None, *call.gradients(returned)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise NotImplementedError(f"{_Call(*ctx._call).schema.name}: it has no forward-mode derivative")


def _batched(rule: Callable[..., Any], info: Any, in_dims: Sequence[Any], call: _Call, *flat: Any) -> Any:
    positional, keywords = as_given(call.schema, _nested(call.inputs, flat))
    result, dims = rule(info, tuple(_nested(call.inputs, in_dims[1:])[: call.positional]), *positional, **keywords)
    count = len(call.schema.returns)
    results = (result,) if count == 1 else result or ()
    call.outputs = _lengths(call.schema.returns, results)
    dims = (dims,) * count if count == 1 or not isinstance(dims, list | tuple) else dims
    pairs = zip(call.outputs, dims, strict=True)
    dims = [dim if length is None or isinstance(dim, list | tuple) else [dim] * length for length, dim in pairs]
    return tuple(_flat(call.outputs, results)), tuple(_flat(call.outputs, dims))


def recorder_for(
    operator: Operator, formula: Formula | None, vmap_rule: Callable[..., Any] | None
) -> Callable[..., Any]:
    """The function that runs an operator and puts it on the tape."""
    batching = {"vmap": staticmethod(partial(_batched, vmap_rule))} if vmap_rule else {"generate_vmap_rule": True}
    schema = operator.schema
    function: Any = type(schema.name, (_UserFunction,), {"operator": operator, "formula": formula, **batching})

    def record(*arguments: Any) -> Any:
        written = leaves([arguments[position] for position in operator.written_positions])
        if thread.grad_enabled and any(each.grad_fn is not None for each in written):
            raise RuntimeError(f"{schema.name}: it cannot write to a tensor whose history is being recorded")
        call = _Call(function, _lengths(schema.arguments, arguments), [])
        return call.result(function.apply(call, *_flat(call.inputs, arguments)))

    return record
