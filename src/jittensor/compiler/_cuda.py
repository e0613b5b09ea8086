"""Queues a series of kernels and matrix products on a CUDA device, as one graph where that pays.

A graph holds the values of its arguments. The addresses that cuBLAS or many kernels use choose among a few graphs.
A kernel whose other values differ from the last replay's is updated, so no launch ever has an earlier replay's value.
"""

from __future__ import annotations

import threading
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from jittensor.compiler._graph import is_drawn
from jittensor.core import devices
from jittensor.core.memory import OutOfMemoryError
from jittensor.dispatch.plan import Buffer, Call, Scalar
from jittensor.runtime.cuda import cublas, failures, graphs, memory, session
from jittensor.runtime.cuda.interface import AcceleratorError
from jittensor.runtime.cuda.launch import Kernel
from jittensor.runtime.cuda.session import Context
from jittensor.runtime.launch import Launch

if TYPE_CHECKING:
    from jittensor.compiler._program import Frame, Segment

FEWEST_ACTIONS = 4
# A slot that more kernels than this use is worth a graph for each of its addresses.
MOST_UPDATES = 8
MOST_GRAPHS = 8
MOST_SIGHTINGS = 64
# A capture costs many launches. Past the first few, each must be earned by this many replays.
REPLAYS_PER_CAPTURE = 64

Values = tuple["Frame", list[int], dict[Any, Any]]


class Action(NamedTuple):
    work: Any  # a Kernel, or a method of a product
    readers: list[Callable[..., Any]]
    places: set[int]  # of its addresses among a replay's values
    # It takes random counters, or the serial number that tells one replay's failure from another's.
    always_differs: bool

    def arguments(self, replay: Values) -> list[Any]:
        return [read(*replay) for read in self.readers]


def _has_draws(arguments: Sequence[Any]) -> bool:
    return any(isinstance(each, Scalar) and is_drawn(each) for each in arguments)


def is_product(call: Call) -> bool:
    """Any other call, such as a transfer, may wait for the device or read the host's memory, and cannot be captured."""
    owner = getattr(call.function, "__self__", None)
    return isinstance(owner, cublas.Gemm | cublas.BiasedGemm) and not _has_draws(call.arguments)


class _Layout:
    """Which of a replay's values choose a graph, and which kernels the others belong to."""

    def __init__(self, actions: list[Action]) -> None:
        uses = Counter([place for each in actions for place in each.places])
        fixed = {place for place, count in uses.items() if count > MOST_UPDATES}
        fixed.update(*[each.places for each in actions if not isinstance(each.work, Kernel)])
        self.fixed, self.loose = sorted(fixed), sorted(uses.keys() - fixed)
        self.always = [at for at, each in enumerate(actions) if each.always_differs]
        self.users: dict[int, list[int]] = {place: [] for place in self.loose}
        for at, each in enumerate(actions):
            for place in each.places - fixed:
                self.users[place].append(at)
        self.can_fail = any(isinstance(each.work, Kernel) and each.work.guard for each in actions)
        self.pays = len(actions) >= max(FEWEST_ACTIONS, 2 * len(self.always))

    def stale(self, held: list[int], wanted: list[int]) -> list[int]:
        """The actions to update. They are in order, since a call's first fallible launch numbers the others."""
        if held == wanted:
            return self.always
        moved = [place for place, old, new in zip(self.loose, held, wanted, strict=True) if old != new]
        return sorted(set(self.always).union(*[self.users[place] for place in moved]))


class _Captured(graphs.Graph):
    nodes: dict[int, Any]
    loose: list[int]


class Queue:
    def __init__(self, device: devices.device) -> None:
        self.device, self.actions = device, list[Action]()
        self._workspace_bytes = 0
        self._uses_graphs = graphs.are_wanted()
        # Least recently used first.
        self._graphs: dict[Any, _Captured] = {}
        self._sightings: set[Any] = set()
        self._credit = MOST_GRAPHS * REPLAYS_PER_CAPTURE

    def add_launch(self, segment: Segment, launch: Launch, error: Any, earlier_failures: int) -> None:
        kernel = Kernel(launch, error, earlier_failures)
        self._add(segment, kernel, kernel.placeholders, kernel.guard is not None or _has_draws(kernel.placeholders))

    def add_product(self, segment: Segment, call: Call) -> None:
        self._workspace_bytes = call.function.__self__.workspace_bytes  # type: ignore[attr-defined]
        self._add(segment, call.function, call.arguments, False)

    def _add(self, segment: Segment, work: Any, arguments: Sequence[Any], always_differs: bool) -> None:
        places = {segment.terms_of(each)[0][0] for each in arguments if isinstance(each, Buffer)}
        self.actions.append(Action(work, list(map(segment.reader, arguments)), places, always_differs))

    @cached_property
    def _layout(self) -> _Layout:
        return _Layout(self.actions)

    def __call__(self, *replay: Any) -> None:
        context = session.enter(self.device)
        if self._uses_graphs and self._layout.pays and self._as_graph(context, replay):
            if self._layout.can_fail:
                failures.mailbox(self.device).check()
            return
        for work, readers, _, _ in self.actions:
            if isinstance(work, Kernel):
                work.run(context, *[read(*replay) for read in readers])
            else:
                work(*[read(*replay) for read in readers])

    def _as_graph(self, context: Context, replay: Values) -> bool:
        """False if nothing was queued."""
        if not self._workspace_bytes:
            return self._launch(context, replay, 0)
        bin = memory.cache_of(self.device)[context.stream][self._workspace_bytes]
        workspace = bin.take()
        try:
            return self._launch(context, replay, workspace)
        finally:
            bin.append(workspace)

    def _launch(self, context: Context, replay: Values, workspace: int) -> bool:
        layout, value_at = self._layout, replay[1].__getitem__
        # Launches of one graph run in turn, so each stream has its own. A thread has its own cuBLAS handle.
        key = threading.get_ident(), context.stream, workspace, *map(value_at, layout.fixed)
        loose = list(map(value_at, layout.loose))
        self._credit = min(self._credit + 1, MOST_GRAPHS * REPLAYS_PER_CAPTURE)
        # It is put back only once it is whole, so that an interrupt cannot leave one half updated.
        if graph := self._graphs.pop(key, None):
            for at in layout.stale(graph.loose, loose):
                graph.update(context, graph.nodes[at], self.actions[at].work, self.actions[at].arguments(replay))
        elif not (self._is_worth_capturing(key) and (graph := self._capture(context, replay, workspace))):
            return False
        graph.loose = loose
        graph.launch(context)
        self._graphs[key] = graph
        for oldest in list(self._graphs)[:-MOST_GRAPHS]:
            self._graphs.pop(oldest, None)
        return True

    def _is_worth_capturing(self, key: Any) -> bool:
        """Not at first sight: the addresses may never recur, and cuBLAS must load what it needs outside a capture."""
        if key in self._sightings and self._credit >= REPLAYS_PER_CAPTURE:
            self._credit -= REPLAYS_PER_CAPTURE
            return True
        if len(self._sightings) >= MOST_SIGHTINGS:
            self._sightings.clear()
        self._sightings.add(key)
        return False

    def _capture(self, context: Context, replay: Values, workspace: int) -> _Captured | None:
        graph = _Captured()
        graph.nodes = {}

        def queue() -> None:
            for at, action in enumerate(self.actions):
                if isinstance(action.work, Kernel):
                    graph.nodes[at] = graph.add(context, action.work, action.arguments(replay))
                else:
                    action.work(*action.arguments(replay))

        try:
            with cublas.using_workspace(workspace):
                return graph if graph.capture(self.device, queue) else None
        except (AcceleratorError, OutOfMemoryError) as error:
            self._uses_graphs = False
            warnings.warn(f"compile: kernels are launched one by one, since a CUDA graph failed: {error}", stacklevel=1)
            return None
