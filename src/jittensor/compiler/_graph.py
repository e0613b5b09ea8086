"""A recording as steps: launches, and work that can still be merged, each with the buffers that it reads and writes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from jittensor.compiler._recording import Callback, OperatorCall, Recording, block_of, buffer_in, view_key
from jittensor.core import devices
from jittensor.core.spec import Spec
from jittensor.dispatch.plan import Buffer, Call, Deferred, Failure, Origin, Plan, Scalar
from jittensor.dispatch.planning import leaves, make_plan, map_leaves

_INERT = frozenset((int, float, bool, list, type(None)))


class Drawing(NamedTuple):
    """As the function of a `Scalar`, it says that the value differs at each replay."""

    function: Callable[[Any], Any]

    def __call__(self, generator: Any) -> Any:
        return self.function(generator)


class Draw(NamedTuple):
    """Takes an operator's share of a generator's stream. It stays even if the numbers are never used."""

    scalars: tuple[Scalar, ...]


@dataclass(eq=False)
class Step:
    name: str
    work: Any  # a Launch, Call, Draw or Callback, or some `Work`
    device: devices.device
    reads: list[Buffer]
    writes: list[Buffer]
    call: OperatorCall | None = None
    can_fail: bool = False
    is_random: bool = False

    @property
    def is_deferred(self) -> bool:
        return hasattr(self.work, "lower")

    @property
    def has_effects(self) -> bool:
        """Besides its writes."""
        return isinstance(self.work, Call | Callback | Draw) or self.can_fail

    def replace(self, work: Any) -> None:
        """Become other deferred work."""
        self.work, self.reads, self.writes = work, work.reads(), work.writes()

    def move(self, replace: Callable[[Buffer], Buffer]) -> None:
        self.work = mapped(self.work, lambda each: replace(each) if isinstance(each, Buffer) else each)
        self.reads, self.writes = list(map(replace, self.reads)), list(map(replace, self.writes))


def members(value: Any) -> Iterator[Any]:
    """The items of nested tuples."""
    if isinstance(value, tuple):
        for item in value:
            yield from members(item)
    else:
        yield value


def mapped(value: Any, replace: Callable[[Any], Any]) -> Any:
    """Nested tuples of the same classes, with other items."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [item if type(item) in _INERT else mapped(item, replace) for item in value])
    return replace(value)


def is_drawn(scalar: Scalar) -> bool:
    return isinstance(scalar.function, Drawing) or any(map(is_drawn, scalar.inputs))


def in_block(block: int, buffer: Buffer) -> Buffer:
    return buffer_in(block, buffer.spec, buffer.offset)


class Plans:
    """A model repeats its layers, so most calls share a plan with an earlier one."""

    def __init__(self, recording: Recording) -> None:
        self._known: dict[Any, Plan] = {}
        self._of_call: dict[int, tuple[Plan, OperatorCall]] = {}
        # The weights, and what is computed from them alone.
        calls = [each for each in recording.calls if isinstance(each, OperatorCall)]
        written = {
            block_of(x)
            for call in calls
            for x in leaves([call.arguments[at] for at in call.operator.written_positions])
        }
        self._steady = recording.weights - written
        for call in calls if self._steady else ():
            if (operands := _operands(call)) and self._steady.issuperset(map(block_of, operands.values())):
                self._steady |= set(map(block_of, call.results)) - written - recording.outputs

    def of(self, call: OperatorCall) -> Plan:
        if id(call) not in self._of_call:
            self._of_call[id(call)] = self._find(call), call
        return self._of_call[id(call)][0]

    def _find(self, call: OperatorCall) -> Plan:
        arguments = list(call.arguments)
        for position in call.operator.tensor_positions:
            arguments[position] = map_leaves(lambda buffer: buffer.spec, arguments[position])
        weights = frozenset([origin for origin, each in _operands(call).items() if block_of(each) in self._steady])
        key = call.operator, call_key(tuple(arguments)), weights
        if key not in self._known:
            self._known[key] = make_plan(call.operator, tuple(arguments), weights)
        return self._known[key]

    def written_by(self, call: OperatorCall | Callback) -> list[Buffer]:
        if isinstance(call, Callback):
            return list(call.buffers)
        plan = self.of(call)
        return [argument_of(call, each.origin) for each in plan.written + plan.written_unannounced]


def _operands(call: OperatorCall) -> dict[Origin, Buffer]:
    found = {}
    for position in call.operator.tensor_positions:
        value = call.arguments[position]
        for item, each in enumerate(value) if isinstance(value, tuple) else [(None, value)]:
            if each is not None:
                found[Origin(True, position, item)] = each
    return found


def argument_of(call: OperatorCall, origin: Origin) -> Any:
    value = call.arguments[origin.position]
    return value if origin.item is None else value[origin.item]


class Graph:
    """Its blocks are the allocations of `plan`, so work that is lowered later adds its temporaries to them."""

    def __init__(self, recording: Recording, plans: Plans) -> None:
        self.plan = Plan(())
        self.blocks: list[Spec] = self.plan.allocations
        self.blocks += recording.blocks
        self.inputs, self.weights = set(recording.inputs), recording.weights
        self.constants = dict(recording.constants)
        self.saved = recording.saved - self.inputs
        self.outputs = recording.outputs - self.inputs
        self.steps: list[Step] = []
        self._plans = plans
        for call in recording.calls:
            if isinstance(call, Callback):
                self.outputs |= set(map(block_of, call.buffers)) - self.inputs
                self.steps.append(Step(call.name, call, devices.CPU, list(call.buffers), list(call.buffers)))
            else:
                self._add(call)
        self.saved -= self.outputs

    def is_temporary(self, block: int) -> bool:
        return not (block in self.inputs or block in self.outputs or block in self.saved or block in self.constants)

    def new_block(self, spec: Spec) -> int:
        return block_of(self.plan.allocate(spec))

    def users(self) -> tuple[dict[int, list[Step]], dict[int, list[Step]]]:
        """The steps that read each block, and those that write it, in order."""
        readers: dict[int, list[Step]] = {}
        writers: dict[int, list[Step]] = {}
        for step in self.steps:
            for found, buffers in ((readers, step.reads), (writers, step.writes)):
                for block in set(map(block_of, buffers)):
                    found.setdefault(block, []).append(step)
        return readers, writers

    def _add(self, call: OperatorCall) -> None:
        plan = self._plans.of(call)
        placing = _Placing(self, call, plan)
        works = list(map(placing.place, plan.steps))
        # A launch may reach any of these through a table, so it is taken to use them all.
        own = placing.allocations
        writes = [each for position, each in own.items() if position not in plan.prepared] + self._plans.written_by(
            call
        )
        reads = [*own.values(), *map(placing.replace, plan.written + plan.inputs)]
        name = call.operator.name
        if placing.drawn:
            self.steps.append(Step(name, Draw(tuple(placing.drawn)), devices.CPU, [], []))
        for each, *traits in works:
            if isinstance(each, Deferred):
                step = Step(name, each.work, each.device, each.work.reads(), each.work.writes(), call, *traits)
            else:
                step = Step(name, each, each.device, reads, writes, call, *traits)
            self.steps.append(step)


def call_key(value: Any) -> Any:
    """Equal for arguments that give the same results. By `repr`, 1 is not 1.0, nor -0.0 zero."""
    if isinstance(value, tuple | list):
        return tuple(map(call_key, value))
    if isinstance(value, Buffer):
        return view_key(value)
    return (repr(value),) if isinstance(value, int | float | complex) else value


class _Placing:
    """Moves the buffers and scalars of one call's plan into the graph."""

    def __init__(self, graph: Graph, call: OperatorCall, plan: Plan) -> None:
        self.graph, self.call = graph, call
        self.drawn: list[Scalar] = []
        self._can_fail = self._is_random = False
        self.drawings: dict[Any, Any] = {each: Drawing(each) for each in plan.draws}
        self.scalars: dict[int, Scalar] = {}
        results = zip(leaves(plan.results), call.results, strict=True)
        self.allocations = {block_of(own): given for own, given in results if not own.origin.is_argument}
        for position, spec in enumerate(plan.allocations):
            if position not in self.allocations:
                self.allocations[position] = graph.plan.allocate(spec)

    def place(self, step: Any) -> tuple[Any, bool, bool]:
        """The step, whether it can fail, and whether it takes random numbers."""
        self._can_fail = self._is_random = False
        return mapped(step, self.replace), self._can_fail, self._is_random

    def replace(self, item: Any) -> Any:
        if isinstance(item, Buffer):
            whole = argument_of(self.call, item.origin) if item.origin.is_argument else self.allocations[block_of(item)]
            return Buffer(item.spec, whole.origin, whole.offset + item.offset)
        if isinstance(item, Scalar):
            if id(item) not in self.scalars:
                self.scalars[id(item)] = self._scalar(item)
            self._is_random |= self.scalars[id(item)] in self.drawn
            return self.scalars[id(item)]
        self._can_fail |= isinstance(item, Failure)
        return item

    def _scalar(self, scalar: Scalar) -> Scalar:
        plan, function = self.graph.plan, self.drawings.get(scalar.function, scalar.function)
        inputs = tuple(map(self.replace, scalar.inputs))
        if isinstance(function, Drawing) or any(map(is_drawn, inputs)):
            self.drawn.append(Scalar(plan, scalar.dtype, None, function, inputs))
            return self.drawn[-1]
        value = scalar.evaluate(self.call.arguments)
        return Scalar(plan, scalar.dtype, function=lambda: value)
