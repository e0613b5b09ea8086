"""`library.kernel`: an operator whose planner launches kernels that the user writes.

Planners see small stand-ins for plans and buffers, so that what they may rely on is little and can stay as it is.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, allocate
from jittensor.dispatch import Buffer, Plan, Scalar, keys
from jittensor.dispatch.conversions import number_class
from jittensor.dispatch.planning import leaves
from jittensor.library import _schemas
from jittensor.library._backward import as_given
from jittensor.library._custom import CustomOpDef, DeviceTypes, Function, keys_of, results_of, unseen
from jittensor.library._pointwise import note_change
from jittensor.library._registry import UserOperator, publish
from jittensor.library._snapshot import Copyable, Snapshot, Watcher
from jittensor.schema.signature import FunctionSchema, SchemaError

_BACKENDS = ("CPU", "CUDA")


class Array:
    """A contiguous tensor as a planner sees it, without data. A kernel gets a pointer to its first element."""

    def __init__(self, buffer: Buffer) -> None:
        self._buffer = buffer
        self.shape, self.ndim, self.dtype = buffer.spec.size, buffer.ndim, buffer.dtype

    def numel(self) -> int:
        return self._buffer.numel

    def __repr__(self) -> str:
        return f"Array({self._buffer.spec})"


class UserPlan:
    """The work of one call. Its steps run in order."""

    def __init__(self, plan: Plan, snapshot: Snapshot) -> None:
        self._plan, self._snapshot = plan, snapshot

    def for_each(self, kernel: Function, items: int, *arguments: Any, cost: float = 10.0) -> None:
        """Run `kernel(index, *arguments)` for each index in `range(items)`. One takes about `cost` nanoseconds."""
        self._plan.for_each(*self._launch(kernel, items, cost, arguments))

    def for_ranges(self, kernel: Function, items: int, *arguments: Any, cost: float = 10.0) -> None:
        """Run `kernel(start, stop, *arguments)` on ranges that together are `range(items)`. For the CPU only."""
        if self._plan.device is not devices.CPU:
            raise RuntimeError("for_ranges runs on the CPU only; use for_each")
        self._plan.launch(*self._launch(kernel, items, cost, arguments))

    def empty(self, shape: Iterable[int], dtype: dtypes.dtype) -> Array:
        """Uninitialised memory for the length of the call."""
        return Array(self._plan.empty(map(operator.index, shape), dtype))

    def fill(self, array: Array, value: complex) -> None:
        self._plan.fill(array._buffer, value)

    def failure(self, error: Callable[[int], Exception]) -> Any:
        """An argument for a kernel. If that calls `report(argument, value)`, the call raises `error(value)`."""
        return self._plan.failure(error)

    def _launch(self, kernel: Function, items: int, cost: float, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        if not isinstance(kernel, FunctionType):
            raise TypeError(f"a kernel must be a Python function, but got {kernel!r}")
        if operator.index(items) < 0 or not 0 < cost < 1e18:
            raise ValueError(f"a launch needs a count of items and a positive cost, but got {items} and {cost}")
        return self._snapshot.function(kernel), operator.index(items), cost, *self._passed(arguments)

    def _passed(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(map(self._passed, value))
        if isinstance(value, FunctionType | Copyable):
            return self._snapshot.value(value, "an argument")
        if isinstance(value, Tensor):
            raise TypeError("a kernel can take only the tensors that are arguments of its operator")
        number = number_class(type(value))
        return value._buffer if isinstance(value, Array) else number(value) if number else value


def _replaced(value: Any, function: Callable[[Any], Any]) -> Any:
    """With `function` applied to each spec or buffer, and the value in place of each scalar."""
    if isinstance(value, list | tuple):
        return [_replaced(item, function) for item in value]
    return function(value) if isinstance(value, Spec | Buffer) else value.value if isinstance(value, Scalar) else value


def _check_and_shape(schema: FunctionSchema, meta: Function, *arguments: Any) -> Any:
    """A meta function as the dispatcher calls it, from one over tensors on the meta device."""
    device = keys.common_device([each for each in leaves(arguments) if isinstance(each, Spec)])
    with unseen():
        given = _replaced(arguments, lambda spec: allocate(Spec.of(spec.shape, spec.dtype, devices.META)))
        positional, keywords = as_given(schema, given)
        results = results_of(schema, meta(*positional, **keywords))
    if any(each is None for each in results):
        raise RuntimeError("its meta function must return a tensor for each result, but returned None")
    specs = tuple([Spec.of(each.shape, each.dtype, device) for each in results])
    return specs[0] if len(specs) == 1 else specs or None


def _plan(signature: Any, planner: Function, snapshot: Snapshot, plan: Plan, *arguments: Any) -> None:
    schema = signature.schema
    outs, arguments = (arguments[:1], arguments[1:]) if schema.returns else ((), arguments)
    copies: dict[Buffer, Buffer] = {}
    given = _replaced(arguments, lambda buffer: Array(copies.setdefault(buffer, plan.contiguous(buffer))))
    positional, keywords = as_given(schema, given)
    with unseen():
        planner(UserPlan(plan, snapshot), *_replaced(outs, Array), *positional, **keywords)
    for buffer in leaves([arguments[position] for position in signature.written_positions]):
        if copies[buffer] is not buffer:
            plan.copy(buffer, copies[buffer])


class KernelOpDef(CustomOpDef):
    """Its kernels are planners, and its fake function is its meta function."""

    _changes = 0
    _snapshot: Snapshot

    def register_kernel(self, device_types: DeviceTypes, fn: Function | None = None, /) -> Function:
        """Give the planner for "CPU" or "CUDA", or with None, for both."""
        chosen = keys_of(self._qualname, _BACKENDS if device_types is None else device_types)
        if not chosen or not set(chosen) <= set(keys.DENSE):
            raise ValueError(f"{self._qualname}: a planner serves CPU or CUDA, but got {device_types!r}")
        return super().register_kernel(chosen, fn)

    def set_kernel_enabled(self, device_type: str, enabled: bool = True) -> Any:
        raise NotImplementedError(f"{self._qualname}: set_kernel_enabled is for the operators of custom_op")

    def _is_stale(self) -> bool:
        return not self._snapshot.is_current()

    def _current(self) -> UserOperator:
        if self._operator is not None and self._is_stale():
            self._changes += 1
            note_change(self._qualname, self._changes)
            self._retire()
        return super()._current()

    def _declare(self) -> UserOperator:
        watcher, snapshot = Watcher(), Snapshot()
        snapshot.watched = watcher.watched
        kernels: dict[str, Function] = {}
        for key, function in self._kernels.items():
            if isinstance(function, FunctionType):
                watcher.function(function)
            if key == keys.META:
                kernels[key] = functools.partial(_check_and_shape, self._schema, function)
            else:
                kernels[key] = functools.partial(_plan, self._signature, function, snapshot)
        self._snapshot = snapshot
        return UserOperator(self._schema, kernels)


def kernel(schema: str, meta: Function, backends: str | Sequence[str]) -> Callable[[Function], KernelOpDef]:
    """Decorates a planner, `planner(plan, out, *arguments)`, and makes it an operator for "CPU", "CUDA" or both.

    `schema` is as "namespace::name(Tensor x, int n) -> Tensor". `meta` takes the arguments, with tensors on the meta
    device, checks them, and returns empty tensors like the results.
    """
    parsed = _schemas.parse(schema)
    if any(str(each.type) != "Tensor" or each.alias for each in parsed.returns):
        raise SchemaError(f"{parsed.name}: a kernel's results must be new tensors")
    if not any(str(each.type) in ("Tensor", "Tensor[]") for each in parsed.arguments):
        raise SchemaError(f"{parsed.name}: a kernel must take a tensor, which gives it its device")
    if any(each.type.base == "Generator" for each in parsed.arguments):
        raise SchemaError(f"{parsed.name}: a kernel cannot take a Generator")

    def declare(planner: Function) -> KernelOpDef:
        definition = KernelOpDef(parsed)
        definition.register_fake(meta)
        definition.register_kernel(backends, planner)
        functools.update_wrapper(definition, planner, updated=())
        publish(definition._qualname, definition)
        return definition

    return declare
