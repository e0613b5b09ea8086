"""Makes a replay's results: new tensors, inputs, or views of inputs, on the tape if they were in the trace."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from jittensor.autograd.nodes import AccumulateGrad, Port, SealedPort
from jittensor.autograd.views import node_of
from jittensor.compiler._backward import Backward
from jittensor.compiler._errors import UntraceableError
from jittensor.compiler._guards import Inputs, picker
from jittensor.compiler._program import Frame, Program
from jittensor.compiler._recorder import Recorder
from jittensor.compiler._recording import block_of
from jittensor.compiler._tape import Tape
from jittensor.compiler._trees import Origins, builder
from jittensor.core.tensor import Tensor, make_view


def _alias_maker(make: Callable[[Frame], Tensor], source: int, is_view: bool) -> Callable[[Frame], Tensor]:
    def make_alias(frame: Frame) -> Tensor:
        made, base = make(frame), frame.tensors[source]
        made._counter = base._counter
        return make_view(base, made._spec, made._offset) if is_view else made

    return make_alias


def _is_plain(tensor: Tensor) -> bool:
    return type(tensor) is Tensor and not vars(tensor) and not isinstance(node_of(tensor), AccumulateGrad)


class Results:
    """It adds its blocks to the recording. `start` is an order on the tape from before the call."""

    def __init__(self, result: Any, inputs: Inputs, recorder: Recorder, start: int, origins: Origins) -> None:
        numbered: dict[int, tuple[int, Tensor]] = {}
        self.build = builder(result, numbered, origins)
        tensors = [each for _, each in numbered.values()]
        given = {id(each): position for position, each in enumerate(inputs.tensors)}
        on_storage = {each._storage: position for position, each in reversed(list(enumerate(inputs.tensors)))}
        self.passed = [given.get(id(each)) for each in tensors]
        made = [None if at is not None else each for each, at in zip(tensors, self.passed, strict=True)]
        for each in made:
            if each is not None and not _is_plain(each):
                raise UntraceableError(
                    "it returns a new leaf that requires grad, or a tensor with a class or attributes"
                )
        self.buffers = [None if each is None else recorder.place(each) for each in made]
        self.sources = [None if each is None else on_storage.get(each._storage) for each in made]
        self.are_views = [each._base is not None for each in tensors]
        recorder.recording.outputs |= {block_of(each) for each in self.buffers if each is not None}
        taped = [at for at, each in enumerate(made) if each is not None and node_of(each) is not None]
        uses = Counter([tensors[at]._storage for at in taped])
        # The tape cannot follow a write from one of these to the tensors that share its memory.
        self.ports = [
            (at, SealedPort if self.sources[at] is not None or uses[tensors[at]._storage] > 1 else Port) for at in taped
        ]
        self.tape: Tape | None = None
        if taped:
            edges = [at for at, node in enumerate(inputs.nodes) if node is not None]
            outputs: list[Any] = [node_of(tensors[at]) for at in taped]
            # An edge to an unused input would keep its history alive, and so that of each earlier call.
            while self.tape is None or self.tape.unused_inputs:
                edges = [x for at, x in enumerate(edges) if self.tape is None or at not in self.tape.unused_inputs]
                self.pick_edges = picker(edges)
                self.tape = Tape(outputs, self.pick_edges(inputs.nodes), start, recorder.place, origins.older)
            recorder.recording.saved |= set(map(block_of, self.tape.buffers))
            held = set(recorder.older.values())
            self.visible = [recorder.place(x) if x._storage in held else None for x in inputs.tensors] + self.buffers

    def bind(self, program: Program) -> None:
        self.makers: list[Callable[[Frame], Tensor]] = []
        for passed, buffer, source, is_view in zip(
            self.passed, self.buffers, self.sources, self.are_views, strict=True
        ):
            if buffer is None:
                self.makers.append(lambda frame, at=passed: frame.tensors[at])  # type: ignore[misc]
            else:
                make = program.maker(buffer)
                self.makers.append(make if source is None else _alias_maker(make, source, is_view))
        self.backward = None if self.tape is None else Backward(self.tape, program, self.visible)

    def make(self, frame: Frame, nodes: list[Any]) -> Any:
        tensors = [make(frame) for make in self.makers]
        if self.backward is not None:
            node = self.backward.node(frame, tuple(self.pick_edges(nodes)), [*frame.tensors, *tensors])
            for position, (at, port) in enumerate(self.ports):
                tensors[at]._node = port(node, position, tensors[at]._spec)
        return self.build(tensors)
