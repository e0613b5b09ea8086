"""One traced call: when it holds, and how to do again all that it did."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from operator import is_
from typing import Any

from jittensor.amp._state import clear_autocast_cache
from jittensor.autograd.nodes import AccumulateGrad, next_order
from jittensor.autograd.views import node_of
from jittensor.compiler._errors import StateChangedError, UntraceableError
from jittensor.compiler._gradients import Gradients
from jittensor.compiler._guards import Inputs, StateGuard, TensorGuard, picker
from jittensor.compiler._recorder import Recorder
from jittensor.compiler._replay import Replay
from jittensor.compiler._results import Results
from jittensor.compiler._state import MISSING, Before, Seen, attributes_of
from jittensor.compiler._trees import Origins
from jittensor.compiler._watch import Watch
from jittensor.core.tensor import Tensor
from jittensor.nn.parameter import Parameter

STALE: Any = object()


class Attempt:
    """Calls a function for real, and keeps all that a `Trace` is made from."""

    def __init__(self, function: Callable[..., Any], name: str, tensors: list[Tensor], others: list[Any]) -> None:
        self.function, self.arguments = function, tensors
        self.recorder, self.start = Recorder(), next_order()
        self.watch = Watch(self.recorder, self.start)
        self.state = self.watch.state
        self.gradients = Gradients(self.recorder, self.state, self.start, tensors)
        self.state.add_root(name, function)
        for each in others:
            self.state.add_root(f"its {type(each).__name__} argument", each)
        for each in tensors:
            self.state.see(each)

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        clear_autocast_cache()
        try:
            with self.recorder:
                self.result = self.watch.call(self.function, args, kwargs)
        finally:
            clear_autocast_cache()
        return self.result

    def close(self) -> None:
        """Its parts refer to one another, and would keep the call's tensors until the next collection."""
        for each in (self.recorder, self.watch, self.state, self.gradients):
            vars(each).clear()

    def before(self, tensor: Tensor) -> Before:
        found = self.state.seen[id(tensor)].tensor
        assert found is not None
        return found


def _has_idle_hooks(tensor: Tensor) -> bool:
    return getattr(vars(tensor).get("_idle_node"), "hooks", None) is not None


def _check_callbacks(attempt: Attempt, reached: list[tuple[str, Seen]]) -> None:
    """The step of an optimizer or a scheduler changes its attributes, or the rates, after the guard has seen them."""
    stepped = attempt.recorder.called_back
    optimizers = [getattr(each, "optimizer", None) for each in stepped]
    groups = {id(group) for each in optimizers for group in getattr(each, "param_groups", ())}
    owners = set(map(id, stepped))
    for name, seen in reached:
        read = [name] if id(seen.value) in groups and seen.contents is not None else []
        if id(seen.value) in owners:
            keys = [slot.key for slot in seen.slots.values() if slot.value is not MISSING]
            read += [f"{name}.{key}" for key in keys if key not in ("optimizer", "param_groups", "defaults", "step")]
        if read:
            raise UntraceableError(f"it reads {read[0]}, which a step inside the call may change")


class Trace:
    """It raises `UntraceableError` if a replay might not do what the call did."""

    def __init__(self, attempt: Attempt, recent: deque[Replay]) -> None:
        recorder, state = attempt.recorder, attempt.state
        for each in attempt.arguments:
            if state.seen[id(each)].slots:  # it has attributes, which another tensor would not
                state.add_root("an argument", each)
        reached = list(state.reachable())
        self.state = StateGuard(reached)
        now = self.state.tensors()
        problems = [f"{name} {seen.problem}" for name, seen in reached if seen.problem]
        if reason := recorder.reason or next(iter(problems), None):
            # A first call may do what later ones do not, such as set a scale from its data.
            raise (StateChangedError if now is None else UntraceableError)(reason)
        if now is None:
            raise StateChangedError(f"{self.state.difference()} during the call, which a replay would not repeat")
        _check_callbacks(attempt, reached)
        stored = self._find_stores(now)
        inputs = self._guard_tensors(attempt)
        origins = Origins({id(seen.value) for _, seen in reached}, attempt.watch.made)
        result = (attempt.result, *stored) if stored else attempt.result
        try:
            self.results = Results(result, inputs, recorder, attempt.start, origins)
        except UntraceableError as error:
            raise (StateChangedError if stored else UntraceableError)(str(error)) from None
        attempt.gradients.finish()
        positions = {id(each): at for at, each in enumerate(inputs.tensors[: self.tensors.owners])}
        for assignment in attempt.gradients.assignments:
            assignment.resolve(positions)
        if recorder.reason is not None:
            raise UntraceableError(recorder.reason)
        self._make_replay(attempt, inputs, recent)
        self.results.bind(self.replay.main)

    def _find_stores(self, now: Any) -> list[Any]:
        """What the call put in the place of a tensor, as in `self.hidden = h`. A replay does so too, at its end."""
        state = self.state
        changed = [at for at, each in enumerate(state.first_tensors) if each is not now[at]]
        self.stores: list[Any] = [state.putters[at] for at in changed]
        state.putters = []
        if None in self.stores:
            name = state.names[state.tensor_places[changed[self.stores.index(None)]]]
            raise StateChangedError(f"it assigns to {name}, which a replay would not")
        return [now[at] for at in changed]

    def _guard_tensors(self, attempt: Attempt) -> Inputs:
        held, self.state.first_tensors = self.state.first_tensors, []
        names = [f"tensor argument {at}" for at in range(len(attempt.arguments))]
        names += [self.state.names[at] for at in self.state.tensor_places]
        watch, seen = attempt.watch, attempt.state.seen
        given = attempt.arguments + held
        if unseen := [name for name, each in zip(names, given, strict=True) if id(each) not in seen]:
            raise StateChangedError(f"it assigns to {unseen[0]}, which a replay would not")
        self.tensors = TensorGuard(given, names, lambda each: seen[id(each)], watch.reads_grads, watch.pinned)
        inputs = self.tensors.take_traced()
        # The leaves that began or ceased to require grad.
        self.switched: list[tuple[int, bool]] = []
        for at, (name, tensor) in enumerate(zip(self.tensors.names, inputs.tensors, strict=True)):
            before, node = attempt.before(tensor), node_of(tensor)
            is_thawed = before.node is None and isinstance(node, AccumulateGrad) and node.hooks is None
            if is_thawed or (node is None and before.node and vars(tensor).get("_idle_node") is before.node):
                self.switched.append((at, is_thawed))
                inputs.nodes[at], node = node or before.node, before.node
            same = map(is_, before[:2] + before[3:4], (tensor._spec, tensor._storage, node))
            if not all(same) or before.offset != tensor._offset:
                raise StateChangedError(f"it changes the shape, storage or history of {name}, which a replay would not")
            if before.attributes != attributes_of(tensor):
                raise StateChangedError(f"it sets an attribute of {name}, which a replay would not")
            if tensor._spec.prefix or tensor.is_meta:
                raise UntraceableError(f"{name} is a sparse, nested, quantized or meta tensor")
            if self.tensors.kinds[at] is False and before.node in watch.walked:
                raise UntraceableError(f"its backward pass comes to {name}, which has hooks or a history of its own")
        known = set(map(id, inputs.tensors))
        for node in watch.walked:
            is_known_leaf = isinstance(node, AccumulateGrad) and node.hooks is None and id(node.variable) in known
            if node.order > attempt.start and not is_known_leaf:
                raise UntraceableError("its backward pass comes to hooks, or to a history from before the call")
        return inputs

    def _make_replay(self, attempt: Attempt, inputs: Inputs, recent: deque[Replay]) -> None:
        recorder, recording = attempt.recorder, attempt.recorder.recording
        blocks = {storage: block for block, storage in recorder.older.items()}
        if not blocks.keys() <= set(inputs.storages):
            raise StateChangedError("it uses a tensor that no argument, variable or attribute leads to")
        used = [at for at, storage in enumerate(inputs.storages) if storage in blocks]
        self.pick_used = picker(used)
        recording.inputs = [blocks[inputs.storages[at]] for at in used]
        assignments = attempt.gradients.assignments
        if not (attempt.watch.walked or recording.saved or assignments):
            parameters = {each._storage for each in inputs.tensors if isinstance(each, Parameter)}
            recording.weights = {blocks[each] for each in parameters & blocks.keys() if each.resizable()}
        self.replay = Replay(recording, self.pick_used(inputs.offsets), recent)
        written = {inputs.storages[used[slot]] for slot in self.replay.written}
        self.counted = [
            at
            for at, each in enumerate(inputs.tensors)
            if each._storage in written and each._counter.version != attempt.before(each).version
        ]
        # Gradients that are replaced unread go first, as with `zero_grad`, so that the new ones can take their memory.
        place_of = {id(each): at for at, each in enumerate(inputs.tensors)}
        owners = [] if not assignments else assignments[0].given + assignments[0].cleared
        grads = [(at, attempt.before(inputs.tensors[at]).grad) for at in owners]
        self.dropped = [
            (at, place_of[id(grad)])
            for at, grad in grads
            if grad is not None and grad._storage not in blocks and place_of[id(grad)] not in self.results.passed
        ]

    def run(self, arguments: list[Tensor]) -> Any:
        """The result, or STALE if the trace does not hold for this call."""
        held = self.state.tensors()
        inputs = None if held is None else self.tensors.inputs([*arguments, *held])
        if inputs is None:
            return STALE
        tensors: list[Any] = inputs.tensors
        if self.switched and any(_has_idle_hooks(tensors[at]) for at, _ in self.switched):
            return STALE
        nodes, storages, offsets = inputs.nodes, [*self.pick_used(inputs.storages)], [*self.pick_used(inputs.offsets)]
        del inputs
        for at, requires_grad in self.switched:
            nodes[at] = tensors[at].requires_grad_(requires_grad)._node or nodes[at]
        for owner, grad in self.dropped:
            tensors[owner]._grad = tensors[grad] = None
        for at in self.counted:
            counter = tensors[at]._counter
            counter.version += 1
            counter.writer = "a compiled function"
        if self.replay.written:
            clear_autocast_cache()
        result = self.results.make(self.replay.run(storages, offsets, tensors), nodes)
        if not self.stores:
            return result
        for put, value in zip(self.stores, result[1:], strict=True):
            put(value)
        return result[0]

    def why_stale(self, arguments: list[Tensor]) -> str:
        held = self.state.tensors()
        return self.state.difference() if held is None else self.tensors.difference([*arguments, *held])
