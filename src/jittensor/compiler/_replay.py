"""From a recording to programs: one for what depends on weights alone, and one for the rest."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from jittensor.compiler._epilogues import fuse_epilogues
from jittensor.compiler._fusion import fuse_into_reductions, fuse_maps
from jittensor.compiler._graph import Graph, Plans, Step
from jittensor.compiler._hoisting import take_constant_steps
from jittensor.compiler._program import Frame, Program
from jittensor.compiler._pruning import remove_dead_work, separate_values, without_repeats
from jittensor.compiler._recorder import current_streams
from jittensor.compiler._recording import Recording, block_of
from jittensor.core.memory import HOST_POOL
from jittensor.core.storage import EVER_SHARED, SharedBlock, UntypedStorage, lazy_copy, unshare
from jittensor.core.tensor import Tensor

# How many replays of one function keep their packed weights.
MOST_PREPARED = 4
_LARGE_ARENA_BYTES = 4 << 20
# Each is told of every recording that becomes a replay.
observers: list[Callable[[Replay], None]] = []

_bin_of = attrgetter("bin")


def optimised(recording: Recording) -> tuple[Graph, list[Step]]:
    """The graph, and the constant steps that were taken from it."""
    plans = Plans(recording)
    graph = Graph(without_repeats(recording, plans), plans)
    separate_values(graph)
    remove_dead_work(graph)
    constant = take_constant_steps(graph)
    fuse_maps(graph)
    fuse_into_reductions(graph)
    fuse_epilogues(graph)
    return graph, constant


def _blocks(steps: list[Step], role: str) -> set[int]:
    return {block_of(each) for step in steps for each in getattr(step, role)}


def _seal(storage: UntypedStorage) -> object:
    """What `storage.bin` is until anything may have written to it, even through `.data` or NumPy."""
    if storage.resizable() and not isinstance(storage.bin, SharedBlock):
        lazy_copy(storage)
    return storage.bin if isinstance(storage.bin, SharedBlock) else None


class Prepared(NamedTuple):
    seals: list[int]
    places: list[object]
    storages: list[UntypedStorage]
    held: list[object]  # so that no other object takes a seal's identity


class Replay:
    """`offsets` has, for each of the recording's inputs, the offset that its first tensor had."""

    def __init__(self, recording: Recording, offsets: Sequence[int], recent: deque[Replay] | None = None) -> None:
        self.recording, self.recent = recording, deque() if recent is None else recent
        graph, constant = optimised(recording)
        written, read = _blocks(graph.steps, "writes"), _blocks(constant, "reads")
        self.written = [slot for slot, block in enumerate(recording.inputs) if block in written]
        self.weights = [slot for slot, block in enumerate(recording.inputs) if block in read]
        self.constants = list(graph.constants.values())
        given = dict(zip(recording.inputs, offsets, strict=True)) | dict.fromkeys(graph.constants, 0)
        kept = sorted(_blocks(constant, "writes") & _blocks(graph.steps, "reads"))
        self.prelude = Program(graph, constant, given, set(kept), set())
        self.kept_slots = [self.prelude.places[block].slot for block in kept]
        self.main = Program(graph, graph.steps, given | dict.fromkeys(kept, 0), graph.outputs, graph.saved)
        self.prepared: Prepared | None = None
        self._is_first_run = True
        self._zeros = [0] * (len(self.constants) + len(kept))
        for observer in observers:
            observer(self)

    def run(self, storages: list[UntypedStorage], offsets: list[int], tensors: Sequence[Tensor] = ()) -> Frame:
        if self._is_first_run:
            # The traced call left its temporaries in the pool, and the arena takes their place.
            self._is_first_run = False
            if self.main.arena_bytes >= _LARGE_ARENA_BYTES:
                HOST_POOL.empty()
        if EVER_SHARED:
            for slot in self.written:
                unshare(storages[slot])
        storages = storages + self.constants
        if self.kept_slots:
            storages += self._prepared(storages, offsets)
        return self.main.run(storages, offsets + self._zeros, tensors)

    def _prepared(self, storages: list[UntypedStorage], offsets: list[int]) -> list[UntypedStorage]:
        prepared, weights = self.prepared, [storages[slot] for slot in self.weights]
        # What one CUDA stream prepared may not be ready for another.
        places = [current_streams(), *[offsets[slot] for slot in self.weights]]
        if prepared and prepared.seals == list(map(id, map(_bin_of, weights))) and prepared.places == places:
            return prepared.storages
        self.prepared = prepared = None
        seals = list(map(_seal, weights))
        frame = self.prelude.run(storages, offsets + [0] * len(self.constants))
        self.prepared = prepared = Prepared(
            list(map(id, seals)), places, [frame.storages[x] for x in self.kept_slots], seals
        )
        if self.weights and self not in self.recent:
            self.recent.append(self)
            if len(self.recent) > MOST_PREPARED:
                self.recent.popleft().prepared = None
        return prepared.storages
