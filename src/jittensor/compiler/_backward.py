"""The node of a replayed call. Its backward pass is a copy of the traced tape, which is itself traced and replayed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jittensor.autograd import engine
from jittensor.autograd.nodes import Edges, Gradients, Node, freed_error, modified_error
from jittensor.compiler._program import Frame, Program
from jittensor.compiler._recorder import Recorder, is_recording
from jittensor.compiler._recording import block_of
from jittensor.compiler._replay import Replay
from jittensor.compiler._tape import Tape
from jittensor.core.state import thread
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import Tensor, detached, on_storage
from jittensor.dispatch.plan import Buffer

# Of one trace, for different patterns of gradients. Past this a backward pass runs eagerly.
MAX_BACKWARD_TRACES = 8


class Saved(NamedTuple):
    storages: list[UntypedStorage]
    offsets: list[int]
    # The saved inputs and results, which others can write to, with their versions and their places in `storages`.
    watched: list[tuple[Tensor, int, int]]


class _ShiftedCounter:
    """The copied nodes hold the versions that the trace saw."""

    def __init__(self, counter: Any, shift: int) -> None:
        self.counter, self.shift = counter, shift

    @property
    def version(self) -> int:
        return self.counter.version + self.shift

    @property
    def writer(self) -> str:
        return self.counter.writer


class CompiledInputBackward(Node):
    """Where a copied tape ends, so that its walk does not go on from one input to another."""

    __slots__ = ()

    def apply(self, gradient: Any, edges: Edges) -> Sequence[Any]:
        return (gradient,)


class CompiledFunctionBackward(Node):
    __slots__ = ("backward",)
    holds_tensors = True
    backward: Backward

    def count_results(self, gradient: Any) -> int:
        return len(self.backward.tape.outputs)

    def apply(self, gradient: Gradients, edges: Edges) -> Sequence[Any]:
        if self.saved is None:
            raise freed_error(self)
        for tensor, version, _ in self.saved.watched:
            if tensor._counter.version != version:
                raise modified_error(self.name(), tensor, version)
        return self.backward.run(self, gradient, edges)


class Backward:
    """`visible` has a buffer for each input and result of the call, or None."""

    def __init__(self, tape: Tape, program: Program, visible: Sequence[Buffer | None]) -> None:
        self.tape, self.program = tape, program
        self.slots = sorted({program.place(each).slot for each in tape.buffers})
        self.position_of = {slot: position for position, slot in enumerate(self.slots)}
        blocks = set(map(block_of, tape.buffers))
        self.watched = [
            (at, self.position_of[program.place(each).slot])
            for at, each in enumerate(visible)
            if each is not None and block_of(each) in blocks
        ]
        self.replays: dict[Any, tuple[Replay, list[Callable[[Frame], Tensor] | None]] | None] = {}

    def node(self, frame: Frame, edges: Edges, visible: Sequence[Tensor]) -> Node:
        watched = [(detached(visible[at]), visible[at]._counter.version, place) for at, place in self.watched]
        saved = Saved([frame.storages[x] for x in self.slots], [frame.offsets[x] for x in self.slots], watched)
        node = CompiledFunctionBackward(edges, None, saved)
        node.backward = self
        return node

    def run(self, node: Node, gradients: Gradients, edges: Edges) -> Sequence[Any]:
        given = [gradients[position] for position in sorted(gradients)]
        storages = node.saved.storages + [each._storage for each in given]
        is_special = thread.grad_enabled or thread.modes or thread.detects_anomalies or is_recording()
        if is_special or self.tape.calls_users_code or len(set(storages)) < len(storages):
            return self._walk(node, gradients, edges)
        offsets = node.saved.offsets + [each._offset for each in given]
        key = *sorted(gradients), *[each._spec for each in given], *[edge is None for edge in edges]
        if found := self.replays.get(key):
            frame = found[0].run(storages, offsets)
            return [make and make(frame) for make in found[1]]
        if key in self.replays or len(self.replays) >= MAX_BACKWARD_TRACES or any(x._spec.prefix for x in given):
            return self._walk(node, gradients, edges)
        with Recorder() as recorder:
            results = self._walk(node, gradients, edges)
        self.replays[key] = _replay_of(recorder, storages, offsets, results)
        return results

    def _walk(self, node: Node, gradients: Gradients, edges: Edges) -> list[Any]:
        saved = node.saved
        counters = {place: (tensor._counter, version) for tensor, version, place in saved.watched}

        def tensor(buffer: Buffer, traced_version: int) -> Tensor:
            slot, offset = self.program.place(buffer)
            place = self.position_of[slot]
            made = on_storage(buffer.spec, saved.storages[place], saved.offsets[place] + offset)
            counter, version = counters.get(place, (made._counter, made._counter.version))
            made._counter = _ShiftedCounter(counter, traced_version - version)  # type: ignore[assignment]
            return made

        ends: list[Node] = [CompiledInputBackward((edge,), None if edge is None else edge.spec) for edge in node.edges]
        outputs = self.tape.copy(ends, tensor)
        pending = {outputs[position]: gradient for position, gradient in gradients.items()}
        captured = dict.fromkeys([end for end, edge in zip(ends, edges, strict=True) if edge is not None])
        engine._walk(pending, engine._live_edges(pending, list(captured)), captured, thread.grad_enabled)
        return list(map(captured.get, ends))


def _replay_of(recorder: Recorder, storages: list[UntypedStorage], offsets: list[int], results: list[Any]) -> Any:
    """None if the pass cannot be replayed."""
    recording = recorder.recording
    buffers = [None if each is None else recorder.place(each) for each in results]
    recording.inputs = list(map(recorder.block, storages))
    recording.outputs = {block_of(each) for each in buffers if each is not None}
    if recorder.reason is not None or recorder.older.keys() != set(recording.inputs):
        return None
    replay = Replay(recording, offsets)
    return replay, [each and replay.main.maker(each) for each in buffers]
