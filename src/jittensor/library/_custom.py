"""Operators with a schema. Those of `custom_op` and `define` have opaque Python as their kernels."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import keys
from jittensor.dispatch.conversions import number_class
from jittensor.dispatch.layouts import takes_any_layout
from jittensor.dispatch.modes import Transform
from jittensor.dispatch.planning import leaves
from jittensor.dispatch.tracing import TRACERS, tracer
from jittensor.library import _backward, _schemas
from jittensor.library._backward import as_given
from jittensor.library._registry import (
    Binder,
    Packet,
    Signature,
    UserOperator,
    packet_named,
    publish,
    replays_depend_on,
    split_name,
)
from jittensor.schema.signature import FunctionSchema, Type

Function = Callable[..., Any]
DeviceTypes = str | Sequence[str] | None
# The key of the kernel for any device with data. Under `keys.EXPLICIT`, one serves the meta device too.
_ANY_DEVICE = "default"
_KEYS = {key.lower(): key for key in (*keys.DENSE, keys.IMPLICIT, keys.EXPLICIT)} | {"default": keys.EXPLICIT}
# Devices that a program written for PyTorch may register kernels for. No tensor is ever on one here.
_ABSENT_DEVICES = ("mps", "xpu", "hpu", "xla", "mtia")


def keys_of(name: str, device_types: DeviceTypes) -> list[str]:
    if device_types is None:
        return [_ANY_DEVICE]
    given = [device_types] if isinstance(device_types, str) else list(device_types)
    if unknown := [each for each in given if str(each).lower() not in (*_KEYS, *_ABSENT_DEVICES)]:
        known = ", ".join(dict.fromkeys(_KEYS.values()))
        raise NotImplementedError(f"{name}: the dispatch key {unknown[0]!r} is not supported, only {known}")
    return [_KEYS.get(each.lower(), each.upper()) for each in given]


def checked(function: Any, name: str) -> Function:
    if not callable(function):
        raise TypeError(f"{name}: expected a function, but got {type(function).__name__}")
    return function


@contextlib.contextmanager
def unseen() -> Iterator[None]:
    """Hide from the tape and the modes what runs meanwhile."""
    before = thread.grad_enabled, thread.modes
    thread.grad_enabled, thread.modes = False, []
    try:
        yield
    finally:
        thread.grad_enabled, thread.modes = before


def _fits(of: Type, value: Any) -> bool:
    if value is None:
        return of.optional or (of.base == "Tensor" and not of.is_list)
    if of.element is not None:
        return isinstance(value, list | tuple) and all(_fits(of.element, item) for item in value)
    if of.base in ("int", "SymInt", "float", "bool", "SymBool", "Scalar"):
        return number_class(type(value)) is not None
    return isinstance(value, Tensor) == (of.base == "Tensor")


def results_of(schema: FunctionSchema, returned: Any) -> tuple[Any, ...]:
    """One value for each of the schema's results."""
    results = (returned,) if len(schema.returns) == 1 else () if returned is None else returned
    is_right = isinstance(results, list | tuple) and len(results) == len(schema.returns)
    if not (is_right and all(_fits(each.type, value) for each, value in zip(schema.returns, results, strict=True))):
        expected = str(schema).rpartition("-> ")[2]
        raise RuntimeError(f"it must return {expected}, but its function returned a {type(returned).__name__}")
    return tuple(results)


class CustomOpDef:
    """An operator with a schema. Call it, or register more of its behaviour."""

    def __init__(self, schema: FunctionSchema) -> None:
        self._schema = schema
        self._qualname = f"{schema.namespace}::{schema.full_name}"
        self._signature = Signature(schema, self._call)
        self._binder = Binder([self._signature])
        self._kernels: dict[str, Function] = {}
        self._disabled: set[str] = set()
        self._formula: _backward.Formula | None = None
        self._vmap_rule: Function | None = None
        self._operator: UserOperator | None = None

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._binder.call(arguments, keywords)

    def register_kernel(self, device_types: DeviceTypes, fn: Function | None = None, /) -> Function:
        """Give the function for some types of device, or with None, for all that have no other."""
        chosen = keys_of(self._qualname, device_types)

        def register(function: Function) -> Function:
            self._kernels |= dict.fromkeys(chosen, checked(function, self._qualname))
            self._retire()
            return function

        return register if fn is None else register(fn)

    def register_fake(self, fn: Function, /) -> Function:
        """Give the function for the meta device: it returns empty tensors like the results."""
        return self.register_kernel(keys.META, fn)

    def register_autograd(self, backward: Function, /, *, setup_context: Function | None = None) -> None:
        """`backward(ctx, *grads)` returns a gradient for each input; `setup_context(ctx, inputs, output)` saves."""
        if self._signature.written_positions:
            raise RuntimeError(f"{self._qualname}: an operator that writes to its arguments cannot have a derivative")
        if any(each.keyword_only and each.type.base == "Tensor" for each in self._schema.arguments):
            raise NotImplementedError(f"{self._qualname}: keyword-only tensors cannot have derivatives")
        self._formula = _backward.Formula(checked(backward, self._qualname), setup_context)
        self._retire()

    def register_vmap(self, func: Function | None = None) -> Function:
        """`func(info, in_dims, *args, **kwargs)` returns the batched results and their batch dimensions."""
        if func is None:
            return self.register_vmap
        self._vmap_rule = checked(func, self._qualname)
        self._retire()
        return func

    @contextlib.contextmanager
    def set_kernel_enabled(self, device_type: str, enabled: bool = True) -> Iterator[None]:
        """For a while, pass over the kernel of one type of device, or use it again."""
        before, chosen = self._disabled, set(keys_of(self._qualname, device_type))
        self._disabled = before - chosen if enabled else before | chosen
        try:
            yield
        finally:
            self._disabled = before

    def _retire(self) -> None:
        self._operator = None

    def _is_stale(self) -> bool:
        return False

    def _current(self) -> UserOperator:
        return self._operator or self._install()

    def _install(self) -> UserOperator:
        self._operator = operator = self._declare()
        operator.__dict__["record"] = _backward.recorder_for(operator, self._formula, self._vmap_rule)
        return operator

    def _declare(self) -> UserOperator:
        @takes_any_layout
        def kernel(*arguments: Any) -> Any:
            found = tracer()
            return found.call_opaque(operator, self._run, arguments) if found else self._run(*arguments)

        operator = UserOperator(self._schema, {keys.EXPLICIT: kernel}, ("opaque",))
        return operator

    def _tensors(self, arguments: Sequence[Any], positions: Iterable[int]) -> list[Tensor]:
        return leaves([arguments[position] for position in positions])

    def _call(self, *arguments: Any) -> Any:
        operator = self._current()
        if TRACERS:
            replays_depend_on(self._qualname, lambda: self._operator is operator and not self._is_stale())
        if keys.IMPLICIT in self._kernels and self._formula is None and self._key(arguments) not in self._kernels:
            positional, keywords = as_given(self._schema, arguments)
            return self._kernels[keys.IMPLICIT](*positional, **keywords)
        # The derivative and the batching rule are those of an `autograd.Function`, which lies above the modes.
        if self._formula or self._vmap_rule:
            is_taped = any(each.requires_grad for each in self._tensors(arguments, operator.tensor_positions))
            if (is_taped and thread.grad_enabled) or any(isinstance(each, Transform) for each in thread.modes):
                return operator.record(*arguments)
        return operator.call(*arguments)

    def _key(self, arguments: Sequence[Any]) -> str:
        if tensors := self._tensors(arguments, self._signature.tensor_positions):
            # As in PyTorch, the function may take tensors of several devices, and the CPU's have the least say.
            found = {keys.device_key(each.device) for each in tensors}
        else:
            pairs = zip(self._schema.arguments, arguments, strict=True)
            places = [value for each, value in pairs if each.type.base == "Device" and value is not None]
            found = {
                str(place).partition(":")[0].replace("cuda", "CUDA").replace("meta", keys.META) for place in places
            }
        return next((key for key in (keys.META, "CUDA") if key in found), "CPU")

    def _kernel(self, key: str) -> Function:
        for candidate in (key, key if key == keys.META else _ANY_DEVICE, keys.EXPLICIT, keys.IMPLICIT):
            if candidate in self._kernels and candidate not in self._disabled:
                return self._kernels[candidate]
        if key != keys.META:
            raise NotImplementedError(f"it has no kernel for {key}; use register_kernel")
        if self._schema.returns:
            raise NotImplementedError("it has no fake impl for the meta device; use register_fake")
        return lambda *_, **__: None

    def _run(self, *arguments: Any) -> Any:
        schema, written = self._schema, self._tensors(arguments, self._signature.written_positions)
        kernel = self._kernel(self._key(arguments))
        positional, keywords = as_given(schema, arguments)
        for tensor in written:  # the function may write through NumPy, which counts no version
            tensor._counter.version += 1
            tensor._counter.writer = schema.name
        with unseen():
            results = list(results_of(schema, kernel(*positional, **keywords)))
        seen = {
            id(each._storage) for each in self._tensors(arguments, self._signature.tensor_positions) if _is_dense(each)
        }

        def fresh(result: Any) -> Any:
            if isinstance(result, list | tuple):
                return list(map(fresh, result))
            if not (isinstance(result, Tensor) and _is_dense(result)):
                return result
            if id(result._storage) in seen:
                raise RuntimeError("a result may not share memory with an input or another result; clone() it")
            seen.add(id(result._storage))
            return detached(result)

        results = [value if each.alias else fresh(value) for each, value in zip(schema.returns, results, strict=True)]
        return results[0] if len(results) == 1 else tuple(results) or None

    def __reduce__(self) -> tuple[Any, ...]:
        return definition_of, (self._qualname,)

    def __deepcopy__(self, memo: Any) -> CustomOpDef:
        return self

    def __repr__(self) -> str:
        return f"<CustomOpDef({self._qualname})>"


def _is_dense(tensor: Tensor) -> bool:
    return not tensor._spec.prefix


def definition_of(op: Any) -> CustomOpDef:
    """From a name, from `ops.NAMESPACE.NAME` or from the definition itself."""
    if isinstance(op, str):
        op = getattr(packet_named(op), split_name(op)[2] or "default", op)
        if isinstance(op, str):
            raise RuntimeError(f"the operator {op} is not defined")
    if isinstance(op, Packet):
        op = op.default
    if not isinstance(op, CustomOpDef):
        raise ValueError(f"expected an operator made by custom_op, define or kernel, or its name, but got {op!r}")
    return op


def custom_op(
    name: str,
    fn: Function | None = None,
    /,
    *,
    mutates_args: str | Iterable[str],
    device_types: DeviceTypes = None,
    schema: str | None = None,
    tags: Any = None,
) -> Any:
    """Decorates a function of tensors, and makes it one operator, `ops.NAMESPACE.NAME`, that nothing looks inside."""
    split_name(name)
    mutated = mutates_args if isinstance(mutates_args, str) else tuple(mutates_args)

    def declare(function: Function) -> CustomOpDef:
        checked(function, name)
        parsed = _schemas.named(
            name, _schemas.infer_schema(function, mutates_args=mutated) if schema is None else schema
        )
        written = {each.name for each in parsed.arguments if each.is_write}
        if mutated != "unknown" and written != set(mutated):
            raise ValueError(f"{name}: the schema writes to {sorted(written)}, but mutates_args is {sorted(mutated)}")
        definition = CustomOpDef(parsed)
        functools.update_wrapper(definition, function, updated=())
        definition.register_kernel(device_types, function)
        publish(name, definition)
        return definition

    return declare if fn is None else declare(fn)
