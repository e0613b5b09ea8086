"""A readable account of how a function is compiled."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from jittensor.compiler._function import MAX_ATTEMPTS, Compiled
from jittensor.compiler._graph import Step, members
from jittensor.compiler._program import Program
from jittensor.compiler._recording import Callback, OperatorCall, Recording, block_of
from jittensor.dispatch.plan import Buffer
from jittensor.runtime.launch import Launch


@dataclass(repr=False)
class Explanation:
    """Print it. Its text is for people, and may change."""

    name: str
    reasons: list[str]
    graph: list[str] = field(default_factory=list)
    fusions: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    backward_steps: list[str] = field(default_factory=list)
    launch_count: int = 0
    arena_bytes: int = 0

    @property
    def graph_count(self) -> int:
        return int(bool(self.graph))

    @property
    def op_count(self) -> int:
        return len(self.graph)

    @property
    def break_reasons(self) -> list[str]:
        return [each for each in self.reasons if each.startswith("runs eagerly")]

    @property
    def graph_break_count(self) -> int:
        return len(self.break_reasons)

    def __repr__(self) -> str:
        counts = f"{self.op_count} operators, {self.launch_count} launches, an arena of {self.arena_bytes:,} bytes"
        sections = {
            "Traces": self.reasons, "Graph": self.graph, "Replay": self.steps,
            "Replay of the backward pass": self.backward_steps, "Fusions": self.fusions,
            "Generated source": self.sources,
        }  # fmt: skip
        lines = [f"{self.name}: {counts if self.graph else 'no graph'}"]
        for title, entries in sections.items():
            lines += ["", title, *[f"  {line}" for each in entries for line in each.splitlines()]] if entries else []
        return "\n".join(lines)


def _shown(value: Any, recording: Recording) -> str:
    if isinstance(value, Buffer):
        block = block_of(value)
        return f"input{recording.inputs.index(block)}" if block in recording.inputs else f"t{block}"
    if isinstance(value, tuple | list):
        return f"[{', '.join([_shown(each, recording) for each in value])}]"
    return repr(value)


def _line(call: OperatorCall | Callback, recording: Recording) -> str:
    if isinstance(call, Callback):
        return f"{call.name}({_shown(call.buffers, recording)[1:-1]})  # in Python"
    results = ", ".join([f"{_shown(each, recording)}: {each.spec}" for each in call.results])
    return f"{results}{' = ' * bool(results)}{call.operator.name}({_shown(call.arguments, recording)[1:-1]})"


def _sources(step: Step) -> Iterator[str]:
    return (each.source for each in members(step.work) if hasattr(each, "terms"))


def _add_program(explanation: Explanation, program: Program, lines: list[str], note: str = "") -> int:
    """It returns the number of launches."""
    count = 0
    for step, actions, _ in program.steps:
        kernels = [each.kernel.__name__ for each in actions if isinstance(each, Launch)]
        lines.append(f"{step.name}: {', '.join(kernels) or 'Python'}{note}")
        count += len(kernels)
        if ", " in step.name:
            explanation.fusions.append(step.name)
        explanation.sources += [each for each in _sources(step) if each not in explanation.sources]
    return count


def explained(compiled: Compiled, call: Callable[[], Any]) -> Explanation:
    """It makes the call until that is traced or refused."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "compile: ")
        for _ in range(MAX_ATTEMPTS):
            call()
            if compiled.last_trace or any(each.refusal for each in compiled.signatures.values()):
                break
    explanation = Explanation(compiled.name, list(compiled.reasons))
    if compiled.last_trace is not None:
        replay = compiled.last_trace.replay
        explanation.graph = [_line(each, replay.recording) for each in replay.recording.calls]
        _add_program(explanation, replay.prelude, explanation.steps, "  # only when a weight has changed")
        explanation.arena_bytes = replay.main.arena_bytes
        explanation.launch_count = _add_program(explanation, replay.main, explanation.steps)
        backward = compiled.last_trace.results.backward
        if passes := [each for each in backward.replays.values() if each] if backward else []:
            _add_program(explanation, passes[-1][0].main, explanation.backward_steps)
    return explanation
