"""The mode that times each operator, and the blocks that users name."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from contextlib import ContextDecorator
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any, Self

from jittensor.autograd.nodes import Port
from jittensor.codegen.cache import counters
from jittensor.core.state import thread
from jittensor.dispatch.modes import Mode
from jittensor.dispatch.operators import Operator
from jittensor.profiler import _costs
from jittensor.profiler._events import FunctionEvent, Interval

_HOOK_KEY = -1  # users' hooks count up from 0


class _Running(threading.local):
    def __init__(self) -> None:
        self.recorders: list[Recorder] = []
        self.nodes: list[list[tuple[Recorder, FunctionEvent]]] = []


_running = _Running()


@dataclass(frozen=True)
class Options:
    cuda: bool
    shapes: bool
    memory: bool
    stacks: bool
    flops: bool


class Recorder(Mode):
    """Lies under the other modes, so that it times what really runs."""

    def __init__(self, options: Options) -> None:
        self.options, self.thread = options, threading.get_native_id()
        self.events: list[FunctionEvent] = []
        self.compiles: list[Interval] = []
        self.open: list[FunctionEvent] = []
        self.is_paused = False
        self.last_time, self.last_compile_seconds = perf_counter() * 1e6, counters.compile_seconds

    def __enter__(self) -> Self:
        super().__enter__()
        thread.modes.insert(0, thread.modes.pop())
        _running.recorders.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        if self not in _running.recorders:
            raise RuntimeError("profile: it must stop on the thread that started it")
        _running.recorders.remove(self)
        super().__exit__()
        if self.open:
            self.end(self.open[0])
        self.tick()

    def tick(self) -> float:
        """Give the time since the last tick to the innermost event. A call compiles before it runs."""
        start, self.last_time = self.last_time, perf_counter() * 1e6
        compiling = min((counters.compile_seconds - self.last_compile_seconds) * 1e6, self.last_time - start)
        self.last_compile_seconds = counters.compile_seconds
        if compiling:
            self.compiles.append(Interval(start, start + compiling))
        if self.open:
            self.open[-1].self_compile_time_total += compiling
            self.open[-1].self_cpu_time_total += self.last_time - start - compiling
        return self.last_time

    def begin(self, name: str, **details: Any) -> FunctionEvent:
        event = FunctionEvent(name, id=len(self.events), thread=self.thread, **details)
        if self.options.stacks:
            event.stack = _callers()
        if self.open:
            event.cpu_parent = self.open[-1]
            event.cpu_parent.cpu_children.append(event)
        self.events.append(event)
        now = self.tick()
        event.time_range = Interval(now, now)
        self.open.append(event)
        return event

    def end(self, event: FunctionEvent) -> None:
        """Also end the events that are still open inside it."""
        now = self.tick()
        while event in self.open:
            last = self.open.pop()
            last.time_range = Interval(last.time_range.start, now)
            last.cpu_time_total += last.self_cpu_time_total
            last.compile_time_total += last.self_compile_time_total
            if parent := last.cpu_parent:
                parent.cpu_time_total += last.cpu_time_total
                parent.compile_time_total += last.compile_time_total

    def takes_whole(self, operator: Operator) -> bool:
        return True

    def handle(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        if self.is_paused:
            return operator.call(*arguments)
        # A `_foreach_` operator joins its launches only when no mode watches.
        is_opened = operator.is_implicit and not operator.entry.name.startswith("_foreach_")
        is_on_device = self.options.cuda and not is_opened
        if is_on_device:
            _synchronize(arguments)
        name = operator.entry.name
        shapes = [_costs.shape_of(each) for each in arguments] if self.options.shapes else []
        event = self.begin(
            name if "::" in name else f"aten::{name}", overload_name=operator.entry.overload, input_shapes=shapes
        )
        try:
            if is_opened:
                return self._watch_inside(operator, arguments)
            result = operator.call(*arguments)
            is_on_device = is_on_device and _synchronize((arguments, result))
        finally:
            self.end(event)
        if is_on_device:
            _add(event, "device_time_total", event.cpu_time_total)
        if self.options.memory:
            _add(event, "cpu_memory_usage", _costs.new_bytes(arguments, result, "cpu"))
            _add(event, "device_memory_usage", _costs.new_bytes(arguments, result, "cuda"))
        if self.options.flops:
            event.flops = _costs.flops(name, arguments, result)
        if thread.grad_enabled:
            _watch_nodes(result)
        return result

    def _watch_inside(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        thread.modes.append(self)
        try:
            return operator.below_tape(*arguments)
        finally:
            thread.modes.remove(self)


def _add(event: FunctionEvent, figure: str, amount: float) -> None:
    """To the event's own figure, and to the totals of it and of the events around it."""
    setattr(event, f"self_{figure}", amount)
    around: FunctionEvent | None = event
    while around is not None and amount:
        setattr(around, figure, getattr(around, figure) + amount)
        around = around.cpu_parent


def _synchronize(values: Any) -> bool:
    """Wait for the CUDA devices of these tensors, if they have any."""
    devices = {each.device for each in _costs.tensors_in(values) if each.is_cuda}
    for device in devices:
        from jittensor.runtime.cuda.failures import synchronize_device

        synchronize_device(device)
    return bool(devices)


def _callers() -> list[str]:
    """The user's lines, innermost first. Generated functions have no module."""
    return [
        f"{frame.f_code.co_filename}({line}): {frame.f_code.co_name}"
        for frame, line in traceback.walk_stack(sys._getframe())
        if frame.f_globals.get("__name__", "jittensor").partition(".")[0] != "jittensor"
    ]


def _begin_block(name: str, **details: Any) -> list[tuple[Recorder, FunctionEvent]]:
    return [(each, each.begin(name, **details)) for each in _running.recorders if not each.is_paused]


def _end_block(block: list[tuple[Recorder, FunctionEvent]]) -> None:
    for recorder, event in block:
        if event in recorder.open:
            recorder.end(event)


def _watch_nodes(result: Any) -> None:
    """Have the nodes of an operator's results report their parts of the backward pass."""
    for tensor in _costs.tensors_in(result):
        node = tensor._node.edges[0] if isinstance(tensor._node, Port) else tensor._node
        if node is not None and node.edges:
            hooks = node.ensure_hooks()
            hooks.before[_HOOK_KEY], hooks.after[_HOOK_KEY] = partial(_begin_node, node.name()), _end_node


def _begin_node(name: str, gradients: Any) -> None:
    _running.nodes.append(_begin_block(name))


def _end_node(*gradients: Any) -> None:
    _end_block(_running.nodes.pop())


class record_function(ContextDecorator):
    """Gives a `with` block, or a function that it decorates, a row of its own in any running profile."""

    def __init__(self, name: str, args: str | None = None) -> None:
        if not isinstance(name, str):
            raise TypeError(f"record_function: the name must be a str, not {type(name).__name__}")
        self.name, self.args = name, args
        self._blocks: list[list[tuple[Recorder, FunctionEvent]]] = []

    def _recreate_cm(self) -> Self:
        return type(self)(self.name, self.args)

    def __enter__(self) -> Self:
        self._blocks.append(_begin_block(self.name, is_user_annotation=True))
        return self

    def __exit__(self, *exception: object) -> None:
        _end_block(self._blocks.pop())


def _pause_in_child() -> None:
    """A data loader's worker would otherwise gather events that nobody reads."""
    for recorder in _running.recorders:
        recorder.is_paused = True


os.register_at_fork(after_in_child=_pause_in_child)
