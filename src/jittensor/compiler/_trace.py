"""One traced call: when it holds, and how to do again all that it did."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from operator import is_
from typing import Any

from jittensor.amp._state import clear_autocast_cache
from jittensor.autograd.nodes import next_order
from jittensor.autograd.views import node_of
from jittensor.compiler._errors import StateChangedError, UntraceableError
from jittensor.compiler._gradients import Gradients
from jittensor.compiler._guards import Inputs, StateGuard, TensorGuard, picker
from jittensor.compiler._recorder import Recorder
from jittensor.compiler._replay import Replay
from jittensor.compiler._results import Results
from jittensor.compiler._state import Before
from jittensor.compiler._watch import Watch
from jittensor.core.tensor import Tensor
from jittensor.nn.parameter import Parameter

STALE: Any = object()


class Attempt:
    """Calls a function for real, and keeps all that a `Trace` is made from."""

    def __init__(self, function: Callable[..., Any], name: str, tensors: list[Tensor], others: list[Any]) -> None:
        self.function, self.arguments = function, tensors
        self.recorder = Recorder()
        self.watch = Watch(self.recorder)
        self.state = self.watch.state
        self.gradients = Gradients(self.recorder, self.state)
        self.state.add_root(name, function)
        for each in others:
            self.state.add_root(f"its {type(each).__name__} argument", each)
        for each in tensors:
            self.state.see(each)

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        clear_autocast_cache()
        self.start = next_order()
        try:
            with self.recorder, self.watch:
                self.result = self.function(*args, **kwargs)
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


class Trace:
    """It raises `UntraceableError` if a replay might not do what the call did."""

    def __init__(self, attempt: Attempt, recent: deque[Replay]) -> None:
        recorder, state = attempt.recorder, attempt.state
        if recorder.reason is not None:
            raise UntraceableError(recorder.reason)
        for each in attempt.arguments:
            if state.seen[id(each)].slots:  # it has attributes, which another tensor would not
                state.add_root("an argument", each)
        reached = list(state.reachable())
        self.state = StateGuard(reached)
        inputs = self._guard_tensors(attempt)
        older = {id(seen.value) for _, seen in reached}
        self.results = Results(attempt.result, inputs, recorder, attempt.start, lambda value: id(value) in older)
        attempt.gradients.finish()
        positions = {id(each): at for at, each in enumerate(inputs.tensors[: self.tensors.owners])}
        for assignment in attempt.gradients.assignments:
            assignment.resolve(positions)
        if recorder.reason is not None:
            raise UntraceableError(recorder.reason)
        self._make_replay(attempt, inputs, recent)
        self.results.bind(self.replay.main)

    def _guard_tensors(self, attempt: Attempt) -> Inputs:
        held, self.state.first_tensors = self.state.first_tensors, []
        if (now := self.state.tensors()) is None:
            raise StateChangedError(f"{self.state.difference()} during the call, which a replay would not repeat")
        names = [self.state.names[at] for at in self.state.tensor_places]
        if replaced := [name for name, a, b in zip(names, held, now, strict=True) if a is not b]:
            raise StateChangedError(f"it assigns to {replaced[0]}, which a replay would not")
        names = [f"tensor argument {at}" for at in range(len(attempt.arguments))] + names
        watch = attempt.watch
        self.tensors = TensorGuard(attempt.arguments + held, names, attempt.before, watch.reads_grads, watch.pinned)
        inputs = self.tensors.take_traced()
        for name, tensor, kind in zip(self.tensors.names, inputs.tensors, self.tensors.kinds, strict=True):
            before = attempt.before(tensor)
            same = map(is_, before[:2] + before[3:4], (tensor._spec, tensor._storage, node_of(tensor)))
            if not all(same) or before.offset != tensor._offset:
                raise StateChangedError(f"it changes the shape, storage or history of {name}, which a replay would not")
            if tensor._spec.prefix or tensor.is_meta:
                raise UntraceableError(f"{name} is a sparse, nested, quantized or meta tensor")
            if kind is False and watch.runs_backward:
                raise UntraceableError(f"it runs a backward pass, and {name} has hooks or a history of its own")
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
        if not (attempt.watch.runs_backward or recording.saved or assignments):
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
        nodes, storages, offsets = inputs.nodes, [*self.pick_used(inputs.storages)], [*self.pick_used(inputs.offsets)]
        del inputs
        for owner, grad in self.dropped:
            tensors[owner]._grad = tensors[grad] = None
        for at in self.counted:
            counter = tensors[at]._counter
            counter.version += 1
            counter.writer = "a compiled function"
        if self.replay.written:
            clear_autocast_cache()
        return self.results.make(self.replay.run(storages, offsets, tensors), nodes)

    def why_stale(self, arguments: list[Tensor]) -> str:
        held = self.state.tensors()
        return self.state.difference() if held is None else self.tensors.difference([*arguments, *held])
