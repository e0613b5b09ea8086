"""Steps as launches, with a place for every block, ready to run again and again."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import add, attrgetter
from types import MethodType
from typing import Any, NamedTuple

from jittensor.compiler._arena import Arena
from jittensor.compiler._graph import Draw, Graph, Step, is_drawn, members
from jittensor.compiler._native import Series, Term, words_of
from jittensor.compiler._pruning import fills_block
from jittensor.compiler._recording import Callback, block_of, length_of, view_key
from jittensor.core import devices
from jittensor.core.memory import bin_for
from jittensor.core.storage import HostStorage, UntypedStorage
from jittensor.core.tensor import Tensor, on_storage
from jittensor.dispatch.errors import deferred
from jittensor.dispatch.plan import Buffer, Call, Failure, Scalar, StorageOf
from jittensor.kernels.pointwise.engine import Map
from jittensor.runtime.launch import Launch, is_checked

_address_of = attrgetter("address")


class Frame(NamedTuple):
    """The memory of one replay. Each slot has a storage, and the offset of its first tensor or else zero."""

    storages: list[UntypedStorage]
    offsets: list[int]
    tensors: Sequence[Tensor]  # the call's inputs, for its callbacks


class Place(NamedTuple):
    slot: int
    offset: int


class Lowered(NamedTuple):
    step: Step
    actions: list[Any]  # each a Launch, Call, Draw or Callback
    temporaries: range


def lowered(graph: Graph, steps: Iterable[Step]) -> list[Lowered]:
    plan, found = graph.plan, []
    for step in steps:
        first, plan.steps = len(graph.blocks), []
        if step.is_deferred:
            with plan.on(step.device):
                step.work.lower(plan)
        found.append(
            Lowered(step, list(plan.steps) if step.is_deferred else [step.work], range(first, len(graph.blocks)))
        )
    return found


def _can_overwrite(graph: Graph, work: Any, block: int) -> bool:
    """Whether a map reads each element of the block only to write the same element of its result."""
    if not (isinstance(work, Map) and fills_block(graph, work.out)):
        return False
    own = [each for each in work.reads() if block_of(each) == block]
    return all(view_key(each)[1:] == view_key(work.out)[1:] for each in own) and fills_block(graph, own[0])


def _planned_arena(graph: Graph, steps: list[Lowered], is_temporary: Callable[[int], bool]) -> Arena:
    arena = Arena()
    used = [dict.fromkeys(filter(is_temporary, map(block_of, each.step.reads + each.step.writes))) for each in steps]
    last = {block: position for position, blocks in enumerate(used) for block in blocks}
    for position, (step, _, temporaries) in enumerate(steps):
        dying = [block for block in used[position] if last[block] == position]
        spare = [each for each in dying if each in arena.places and _can_overwrite(graph, step.work, each)]
        for block in (*used[position], *temporaries):
            if block in arena.places:
                continue
            if spare and block == block_of(step.work.out):
                arena.inherit(block, spare.pop())
            else:
                arena.take(block, length_of(graph.blocks[block]), graph.blocks[block].device)
        for block in (*dying, *temporaries):
            arena.free(block)
    return arena


def _allocator(length: int, device: devices.device) -> Callable[[], UntypedStorage]:
    if device is not devices.CPU:
        return partial(UntypedStorage, length, device=device)
    bin = bin_for(device, length)

    def allocate() -> UntypedStorage:
        address, storage = bin.take(), object.__new__(HostStorage)
        storage.__del__ = MethodType(bin.append, address)  # type: ignore[method-assign]
        storage.address, storage.bin, storage.length, storage.version = address, bin, length, 0
        return storage

    return allocate


def error_of(step: Step, launch: Launch) -> Callable[[int], Exception] | None:
    failure = next((each for each in members(launch.arguments) if isinstance(each, Failure)), None)
    return None if failure is None or step.call is None else deferred(failure.error, step.call.operator.schema)


class Segment:
    """What lies between two callbacks. Its values are a zero, each slot's address, and the words of its draws."""

    def __init__(self, program: Program) -> None:
        # A cycle would keep the program, with its CUDA graphs, until the next collection.
        self.program = weakref.proxy(program)
        self.drawn: list[Scalar] = []
        self.words: list[Scalar] = []
        self.parts: list[Callable[[Frame, list[int], dict[Any, Any]], None]] = []
        self.open: Any = None
        # For each operator call, how many of its CUDA launches so far can fail.
        self.fallible: dict[int, int] = {}

    def add(self, step: Step, action: Launch | Call | Draw) -> None:
        if isinstance(action, Launch) and action.device is devices.CPU and is_checked():
            from jittensor.compiler._checked import checked_part

            self.open = None
            self.parts.append(checked_part(self, action, error_of(step, action)))
            return
        if isinstance(action, Draw):
            self.drawn += action.scalars
        elif action.device is not devices.CPU and self._add_on_device(step, action):
            return
        elif isinstance(action, Call):
            self.open = None
            self.parts.append(partial(_call, action.function, list(map(self.reader, action.arguments))))
        else:
            if not isinstance(self.open, Series):
                self.open = series = Series()
                self.parts.append(lambda frame, values, draws: series(values))
            self.open.add(action, self.terms_of, error_of(step, action))

    def _add_on_device(self, step: Step, action: Launch | Call) -> bool:
        """False for a call that has no place in a CUDA graph."""
        from jittensor.compiler._cuda import Queue, is_product

        if isinstance(action, Call) and not is_product(action):
            return False
        if not (isinstance(self.open, Queue) and self.open.device is action.device):
            self.open = Queue(action.device)
            self.parts.append(self.open)
        if isinstance(action, Call):
            self.open.add_product(self, action)
        else:
            error, earlier = error_of(step, action), self.fallible.get(id(step.call), 0)
            self.open.add_launch(self, action, error, earlier)
            self.fallible[id(step.call)] = earlier + (error is not None)
        return True

    def terms_of(self, placeholder: Any) -> tuple[Term, Term]:
        if isinstance(placeholder, Buffer):
            slot, offset = self.program.place(placeholder)
            return (1 + slot, offset), (0, 0)
        if not is_drawn(placeholder):
            real, imaginary = words_of(placeholder.evaluate(()), placeholder.dtype)
            return (0, real), (0, imaginary)
        self.words.append(placeholder)
        first = self.program.slots + 2 * len(self.words) - 1
        return (first, 0), (first + 1, 0)

    def reader(self, argument: Any) -> Callable[[Frame, list[int], dict[Any, Any]], Any]:
        """How Python gets an argument's value in a replay."""
        if isinstance(argument, StorageOf):
            slot = self.program.place(argument.buffer).slot
            return lambda frame, values, draws: frame.storages[slot]
        if isinstance(argument, Buffer):
            slot, offset = self.program.place(argument)
            return lambda frame, values, draws: values[1 + slot] + offset
        if isinstance(argument, Scalar) and is_drawn(argument):
            return lambda frame, values, draws: _drawn(argument, draws)
        value = argument.evaluate(()) if isinstance(argument, Scalar) else argument
        return lambda frame, values, draws: value

    def __call__(self, frame: Frame) -> None:
        values = [0, *map(add, map(_address_of, frame.storages), frame.offsets)]
        draws: dict[Any, Any] = {}
        for scalar in self.drawn:
            _drawn(scalar, draws)
        for scalar in self.words:
            values += words_of(_drawn(scalar, draws), scalar.dtype)
        for part in self.parts:
            part(frame, values, draws)


def _drawn(scalar: Scalar, draws: dict[Any, Any]) -> Any:
    """`Scalar.to` makes twins, which share their function and their inputs, and must share one draw."""
    function: Any = scalar.function
    key = id(function), *map(id, scalar.inputs)
    if key not in draws:
        draws[key] = function(*[_drawn(x, draws) for x in scalar.inputs])
    return draws[key]


def _call(function: Callable[..., None], readers: list[Callable[..., Any]], *replay: Any) -> None:
    function(*[read(*replay) for read in readers])


class Program:
    """`given` has the blocks that the caller supplies, each with the offset that its first tensor had in the trace."""

    def __init__(
        self, graph: Graph, steps: list[Step], given: dict[int, int], outputs: set[int], saved: set[int]
    ) -> None:
        self.steps = lowered(graph, steps)
        self.places = {block: Place(slot, -offset) for slot, (block, offset) in enumerate(given.items())}
        self.allocations: list[Callable[[], UntypedStorage]] = []
        self.slots = len(given)
        kept = Arena()
        for block in sorted(saved):
            kept.take(block, length_of(graph.blocks[block]), graph.blocks[block].device)
        self._add_arena(kept)
        for block in sorted(outputs):
            self.places[block] = Place(self._add_slot(length_of(graph.blocks[block]), graph.blocks[block].device), 0)
        arena = _planned_arena(graph, self.steps, lambda block: block not in self.places)
        self._add_arena(arena)
        self.arena_bytes = sum([slab.length for slab in arena.slabs])
        self.lengths = {block: length_of(graph.blocks[block]) for block in self.places if block not in given}
        self._zeros = [0] * len(self.allocations)
        self.parts = self._parts()

    def _add_slot(self, length: int, device: devices.device) -> int:
        self.allocations.append(_allocator(length, device))
        self.slots += 1
        return self.slots - 1

    def _add_arena(self, arena: Arena) -> None:
        slots = {slab: self._add_slot(slab.length, slab.device) for slab in arena.slabs}
        self.places |= {block: Place(slots[slab], start) for block, (slab, start) in arena.places.items()}

    def _parts(self) -> list[Callable[[Frame], None]]:
        parts: list[Callable[[Frame], None]] = []
        for step, actions, _ in self.steps:
            for action in actions:
                if isinstance(action, Callback):
                    parts.append(partial(_call_back, action.function, list(map(self.maker, action.buffers))))
                    continue
                if not (parts and isinstance(segment := parts[-1], Segment)):
                    parts.append(segment := Segment(self))
                segment.add(step, action)
        return parts

    def place(self, buffer: Buffer) -> Place:
        slot, offset = self.places[block_of(buffer)]
        return Place(slot, offset + buffer.offset)

    def maker(self, buffer: Buffer) -> Callable[[Frame], Tensor]:
        spec, (slot, offset) = buffer.spec, self.place(buffer)
        return lambda frame: on_storage(spec, frame.storages[slot], frame.offsets[slot] + offset)

    def run(self, storages: Sequence[UntypedStorage], offsets: Sequence[int], tensors: Sequence[Tensor] = ()) -> Frame:
        frame = Frame([*storages, *[allocate() for allocate in self.allocations]], [*offsets, *self._zeros], tensors)
        for part in self.parts:
            part(frame)
        return frame


def _call_back(function: Callable[..., None], makers: list[Callable[[Frame], Tensor]], frame: Frame) -> None:
    function(frame.tensors, [make(frame) for make in makers])
