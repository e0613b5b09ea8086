"""Whether the state and the tensors of a call are like those of a trace. A tensor may give way to another like it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, repeat
from operator import attrgetter, call, is_, itemgetter
from typing import Any, NamedTuple

from jittensor.autograd.nodes import AccumulateGrad
from jittensor.autograd.views import node_of
from jittensor.compiler._errors import UntraceableError
from jittensor.compiler._state import MAX_ITEMS, MISSING, Seen, bytes_of, joined
from jittensor.compiler._trees import are_alike
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import Tensor

_spec_of, _storage_of, _offset_of = map(attrgetter, ("_spec", "_storage", "_offset"))
_END = (MISSING,)


def picker(positions: Sequence[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def _shown(value: Any) -> str:
    if isinstance(value, Tensor):
        return repr(value._spec)
    return repr(value)[:40] if value is MISSING or isinstance(value, int | float | str | None) else type(value).__name__


class StateGuard:
    """Reads every watched place into one list. All but its tensors must be as they were."""

    def __init__(self, reached: list[tuple[str, Seen]]) -> None:
        slots = [(joined(name, label), slot) for name, seen in reached for label, slot in seen.slots.items()]
        contents = [(name, part) for name, seen in reached for part in seen.contents or ()]
        self.getters, self.keys = [slot.get for _, slot in slots], [slot.key for _, slot in slots]
        self.empties = [
            (name, seen.contents[0].view) for name, seen in reached if seen.contents and not seen.contents[0].items
        ]
        self.empty_views = [view for _, view in self.empties]
        # A tensor that is reached through nothing that can change stands in a tuple of its own.
        placed = {id(slot.value) for _, slot in slots} | {id(item) for _, part in contents for item in part.items}
        fixed = [(name, seen.value) for name, seen in reached if seen.tensor and id(seen.value) not in placed]
        parts = [(name, part.view, part.items) for name, part in contents if part.items] + [
            (name, (x,), [x]) for name, x in fixed
        ]
        self.views = [each for _, view, _ in parts for each in (view, _END)]
        values = [slot.value for _, slot in slots] + [each for _, _, items in parts for each in (*items, MISSING)]
        self.names = [name for name, _ in slots] + [name for name, _, items in parts for _ in (*items, MISSING)]
        if len(values) > MAX_ITEMS:
            raise UntraceableError(f"it can read more than {MAX_ITEMS:,} variables, attributes and items")
        self.objects = [seen.value for _, seen in reached if seen.slots and not seen.tensor]
        self.classes = [seen.cls for _, seen in reached if seen.slots and not seen.tensor]
        self.arrays = [(name, seen.value, seen.data) for name, seen in reached if seen.data is not None]
        has_attributes = {id(seen.value) for _, seen in reached if seen.slots}
        self.tensor_places = [at for at, each in enumerate(values) if isinstance(each, Tensor)]
        self.other_places = [at for at, x in enumerate(values) if not isinstance(x, Tensor) or id(x) in has_attributes]
        self.pick_tensors, self.pick_others = picker(self.tensor_places), picker(self.other_places)
        self.expected = list(self.pick_others(values))
        # The guard does not keep them, so that a replaced tensor is freed.
        self.first_tensors = list(self.pick_tensors(values))
        homes = [(slot.put, slot.key) for _, slot in slots]
        for _, part in contents:
            homes += [*zip(repeat(part.put), part.keys[: len(part.items)]), (None, None)] if part.items else []
        homes += [(None, None)] * (2 * len(fixed))
        # For each of those tensors, how to put another in its place, if that can be done.
        self.putters = [put and partial(put, key) for put, key in self.pick_tensors(homes)]

    def _values(self) -> list[Any]:
        return [*map(call, self.getters, self.keys, repeat(MISSING)), *chain.from_iterable(self.views)]

    def tensors(self) -> Sequence[Any] | None:
        """What is now in the places that held tensors; None if anything else has changed."""
        values = self._values()
        if len(values) != len(self.names) or any(self.empty_views) or list(map(type, self.objects)) != self.classes:
            return None
        others = self.pick_others(values)
        if not all(map(is_, others, self.expected)):
            if not all(map(are_alike, others, self.expected)):
                return None
            self.expected = list(others)
        if self.arrays and any(bytes_of(array) != data for _, array, data in self.arrays):
            return None
        return self.pick_tensors(values)

    def difference(self) -> str:
        values = self._values()
        for at, expected in zip(self.other_places, self.expected, strict=True):
            if at < len(values) and not are_alike(values[at], expected):
                if at >= len(self.keys):
                    return f"the contents of {self.names[at]} changed"
                return f"{self.names[at]} changed from {_shown(expected)} to {_shown(values[at])}"
        changed = [name for name, view in self.empties if view]
        changed += [name for name, array, data in self.arrays if bytes_of(array) != data]
        return f"the contents of {changed[0]} changed" if changed else "an object's class changed"


class Inputs(NamedTuple):
    """The distinct tensors of a call, with their nodes; and their distinct storages, with one offset for each."""

    tensors: list[Tensor]
    nodes: list[Any]
    storages: list[UntypedStorage]
    offsets: list[int]


def _firsts(keys: Sequence[Any]) -> tuple[list[int], list[tuple[int, int]]]:
    """The position of each key's first occurrence, and each later position with that one."""
    first: dict[int, int] = {}
    pairs = [(at, first.setdefault(id(key), at)) for at, key in enumerate(keys)]
    return list(first.values()), [pair for pair in pairs if pair[0] != pair[1]]


def _kinds(nodes: list[Any]) -> list[Any]:
    """None for a tensor off the tape, True for a leaf without hooks, and otherwise False."""
    return [node and node.__class__ is AccumulateGrad and node.hooks is None for node in nodes]


class TensorGuard:
    """`seen` gives what is known of a tensor from the start of the trace."""

    def __init__(
        self,
        given: list[Tensor],
        names: list[str],
        seen: Callable[[Tensor], Any],
        takes_grads: bool,
        pinned: set[int],
    ) -> None:
        firsts, twins = _firsts(given)
        self.pick_distinct, self.has_twins = picker(firsts), bool(twins)
        self.pick_twins, self.pick_their_firsts = picker([a for a, _ in twins]), picker([b for _, b in twins])
        tensors, self.names = list(self.pick_distinct(given)), list(self.pick_distinct(names))
        self.owners = len(tensors) if takes_grads else 0
        self.lacks_grad = [seen(each).tensor.grad is None for each in tensors[: self.owners]]
        for tensor, name in zip(tensors[: self.owners], self.names, strict=False):
            if (grad := seen(tensor).tensor.grad) is not None:
                tensors.append(grad)
                self.names.append(f"{name}.grad")
        states = [seen(each).tensor for each in tensors]
        self.lacks = [(at, seen(each).lacks) for at, each in enumerate(tensors) if seen(each).lacks]
        self.classes, self.specs = list(map(type, tensors)), [each.spec for each in states]
        self.kinds = _kinds([each.node for each in states])
        self.holders, sharers = _firsts([each.storage for each in states])
        self.pick_holders = picker(self.holders)
        self.sharers = [(a, b, states[a].offset - states[b].offset) for a, b in sharers]
        self.pins = [(at, x.offset, x.storage.length) for at, x in enumerate(states) if id(x.storage) in pinned]
        held = self.pick_holders(states)
        self.traced = Inputs(tensors, [x.node for x in states], [x.storage for x in held], [x.offset for x in held])

    def take_traced(self) -> Inputs:
        traced, self.traced = self.traced, Inputs([], [], [], [])
        return traced

    def _distinct(self, given: list[Any]) -> list[Any] | None:
        if self.has_twins and not all(map(is_, self.pick_twins(given), self.pick_their_firsts(given))):
            return None
        tensors = list(self.pick_distinct(given) if self.has_twins else given)
        if self.owners:
            grads = [getattr(each, "_grad", None) for each in tensors]
            if list(map(is_, grads, repeat(None))) != self.lacks_grad:
                return None
            tensors += [each for each in grads if each is not None]
        return tensors

    def inputs(self, given: list[Any]) -> Inputs | None:
        tensors = self._distinct(given)
        if tensors is None or list(map(type, tensors)) != self.classes or list(map(_spec_of, tensors)) != self.specs:
            return None
        nodes = [each._node if each._base is None else node_of(each) for each in tensors]
        holders = self.pick_holders(tensors) if self.sharers else tensors
        storages = list(map(_storage_of, holders))
        if _kinds(nodes) != self.kinds or len(set(storages)) != len(storages):
            return None
        for a, b, distance in self.sharers:
            if tensors[a]._storage is not tensors[b]._storage or tensors[a]._offset - tensors[b]._offset != distance:
                return None
        for at, offset, length in self.pins:
            if tensors[at]._offset != offset or tensors[at]._storage.length < length:
                return None
        for at, names in self.lacks:
            if not names.isdisjoint(vars(tensors[at])):
                return None
        return Inputs(tensors, nodes, storages, list(map(_offset_of, holders)))

    def difference(self, given: list[Any]) -> str:
        for name, tensor, lacked in zip(self.names, self.pick_distinct(given), self.lacks_grad, strict=False):
            if (getattr(tensor, "_grad", None) is None) != lacked:
                return f"{name}.grad is {'no longer ' * lacked}None"
        for name, tensor, spec, kind in zip(
            self.names, self._distinct(given) or (), self.specs, self.kinds, strict=False
        ):
            if not isinstance(tensor, Tensor) or tensor._spec is not spec:
                return f"{name} changed from {spec} to {_shown(tensor)}" + " with other strides" * (
                    _shown(tensor) == repr(spec)
                )
            if _kinds([node_of(tensor)]) != [kind]:
                return f"{name} changed in whether it requires grad, is a leaf or has hooks"
        return "its tensors share memory, lie in their storages or have attributes in another way"
