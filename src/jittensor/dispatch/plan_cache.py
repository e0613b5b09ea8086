"""Each operator's runners, by the metadata of the call."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from jittensor.core.interrupts import uninterrupted
from jittensor.dispatch import keys
from jittensor.dispatch.errors import USER_ERRORS, name_operator
from jittensor.dispatch.flips import runner_for_flipped
from jittensor.dispatch.generated import as_tuple
from jittensor.dispatch.plan import Scalar
from jittensor.dispatch.planning import leaves, make_plan, varies
from jittensor.dispatch.runner import make_runner
from jittensor.dispatch.tracing import TRACERS, tracer
from jittensor.schema.signature import Type

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator

Runner = Callable[..., Any]
# For each operator. A full cache starts afresh.
MAX_PLANS = 1024
# Each is told of every call that is planned, with its arguments.
observers: list[Callable[[Operator, tuple[Any, ...]], None]] = []


def key_expression(operator: Operator) -> str:
    pairs = zip(operator.schema.arguments, operator.parameters, strict=True)
    parts = [part for argument, name in pairs if (part := _key_part(argument.type, name))]
    return parts[0] if len(parts) == 1 else as_tuple(parts)


def _key_part(type: Type, name: str) -> str | None:
    if type.base != "Tensor" and not varies(type):
        return name
    if type.base == "Generator" or (type.base == "float" and not type.optional):
        return None
    if type.element is not None:
        part = f"tuple([{_key_part(type.element, 'item')} for item in {name}])"
    elif type.base == "Tensor":
        part = f"{name}._spec"
    else:
        return f"{name}.__class__"
    return f"(None if {name} is None else {part})" if type.optional else part


class PlanCache:
    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.known: dict[Any, Runner] = {}
        # Where calls look. It is empty while any thread is traced, so that each call comes to `add`.
        self.runners: dict[Any, Runner] = {}
        self.count = 0

    def clear(self) -> None:
        self.known.clear()
        self.runners.clear()
        self.count = 0

    def add(self, key: Any, arguments: tuple[Any, ...]) -> Runner:
        """The runner for a call that is not in `runners`."""
        if (found := tracer()) and not self._over_other_operators(arguments):
            return partial(found.record, self.operator, partial(self._run, key))
        runner = self.known.get(key) or self.plan(key, arguments)
        if known := self.known.get(key):
            _IN_USE.add(self)
            if not TRACERS:
                self.runners[key] = known
        return runner

    def _run(self, key: Any, *arguments: Any) -> Any:
        return (self.known.get(key) or self.plan(key, arguments))(*arguments)

    @uninterrupted
    def plan(self, key: Any, arguments: tuple[Any, ...]) -> Runner:
        """Plan a call, and keep its runner for the calls like it."""
        try:
            runner, decisions = self._choose(arguments)
        except USER_ERRORS as error:
            name_operator(error, self.operator.schema, arguments)
            raise
        if self.count >= MAX_PLANS:
            self.clear()
        self.count += 1
        choices, choice = self.known, key
        for scalar, value in decisions:
            branch = choices.setdefault(choice, _Branch(self, key, scalar))
            assert isinstance(branch, _Branch), "a kernel must plan the same call in the same way"
            choices, choice = branch.runners, _branch_key(value)
        choices[choice] = runner
        return runner

    def _over_other_operators(self, arguments: tuple[Any, ...]) -> Runner | None:
        """The runner of a call that has no plan of its own."""
        operator = self.operator
        specs = [tensor._spec for position in operator.tensor_positions for tensor in leaves(arguments[position])]
        if keys.EXPLICIT in operator.backends and keys.device_key(keys.common_device(specs)) not in operator.backends:
            return operator.kernel(keys.EXPLICIT)
        return runner_for_flipped(operator) if any(spec.flips for spec in specs) else None

    def _choose(self, arguments: tuple[Any, ...]) -> tuple[Runner, list[tuple[Scalar, Any]]]:
        operator = self.operator
        if keys.META not in operator.backends and keys.EXPLICIT not in operator.backends:
            raise NotImplementedError(f"it takes no dense tensor, but only {', '.join(operator.backends)}")
        if runner := self._over_other_operators(arguments):
            return runner, []
        plan = make_plan(operator, arguments)
        for observer in observers:
            observer(operator, arguments)
        return make_runner(operator, plan), plan.decisions


_IN_USE: set[PlanCache] = set()


def divert_calls() -> None:
    """Call it once a tracer is in `TRACERS`."""
    while _IN_USE:
        _IN_USE.pop().runners.clear()


def _branch_key(value: Any) -> Any:
    """By `repr`, -0.0 differs from 0.0, and NaN equals itself."""
    return value if value and value == value else repr(value)


class _Branch:
    """Chooses among the plans for one key by a value that their kernel looked at."""

    def __init__(self, cache: PlanCache, key: Any, scalar: Scalar) -> None:
        self.cache, self.key, self.scalar = cache, key, scalar
        self.runners: dict[Any, Runner] = {}

    def __call__(self, *arguments: Any) -> Any:
        try:
            value = self.scalar.evaluate(arguments)
            runner = self.runners.get(_branch_key(value))
        except USER_ERRORS:
            runner = None  # planning raises the proper error
        return (runner or self.cache.plan(self.key, arguments))(*arguments)
