"""Removes work that is repeated or never used, and gives each value that overwrites another a block of its own."""

from __future__ import annotations

import dataclasses
from collections import Counter
from typing import Any

from jittensor.compiler._graph import Graph, Plans, call_key, in_block, mapped
from jittensor.compiler._recording import Callback, Recording, block_of, length_of
from jittensor.dispatch.plan import Buffer
from jittensor.dispatch.planning import leaves
from jittensor.kernels.pointwise.engine import Map


def without_repeats(recording: Recording, plans: Plans) -> Recording:
    """A call that is the same as an earlier one, on values that have not changed, gives way to that one's results."""
    overwritten = {block_of(buffer) for call in recording.calls for buffer in plans.written_by(call)}
    fixed, inputs = overwritten | recording.outputs | recording.saved, set(recording.inputs)
    versions: Counter[int | None] = Counter()
    earlier: dict[Any, tuple[Buffer, ...]] = {}
    twins: dict[int, int] = {}
    calls = []

    def redirect(item: Any) -> Any:
        return in_block(twins[block_of(item)], item) if isinstance(item, Buffer) and block_of(item) in twins else item

    def version_key(buffer: Buffer) -> int | None:
        return None if block_of(buffer) in inputs else block_of(buffer)  # two inputs may be one NumPy array

    for call in recording.calls:
        buffers = (
            call.buffers
            if isinstance(call, Callback)
            else leaves([call.arguments[at] for at in call.operator.tensor_positions])
        )
        if not twins.keys().isdisjoint(map(block_of, buffers)):
            call = mapped(call, redirect)
        if isinstance(call, Callback):
            earlier.clear()
        else:
            operands = leaves([call.arguments[position] for position in call.operator.tensor_positions])
            if written := plans.written_by(call):
                versions.update(map(version_key, written))
            elif not plans.of(call).draws and overwritten.isdisjoint(map(block_of, call.results)):
                key = call.operator, call_key(call.arguments), tuple([versions[version_key(x)] for x in operands])
                first = earlier.setdefault(key, call.results)
                if first is not call.results and fixed.isdisjoint(map(block_of, call.results)):
                    twins.update(zip(map(block_of, call.results), map(block_of, first), strict=True))
                    continue
        calls.append(call)
    return dataclasses.replace(recording, calls=calls)


def fills_block(graph: Graph, buffer: Buffer) -> bool:
    length = length_of(graph.blocks[block_of(buffer)])
    return buffer.spec.is_dense and not buffer.offset and length_of(buffer.spec) == length


def separate_values(graph: Graph) -> None:
    """After this, `x.relu_()` on a temporary is like `x.relu()`, so it can be fused."""
    shared = {block_of(each) for step in graph.steps if isinstance(step.work, Callback) for each in step.reads}
    _, writers = graph.users()
    former: dict[int, int] = {}

    def renamed(buffer: Buffer) -> Buffer:
        return in_block(former[block_of(buffer)], buffer) if block_of(buffer) in former else buffer

    for step in reversed(graph.steps):
        if isinstance(step.work, Map):
            out, block = renamed(step.work.out), block_of(step.work.out)
            is_own = block not in graph.inputs and block not in shared
            if is_own and step is not writers[block][0] and fills_block(graph, out):
                former[block] = graph.new_block(graph.blocks[block])
                step.move(renamed)
                step.replace(step.work._replace(out=out))
                continue
        if any(block_of(each) in former for each in step.reads + step.writes):
            step.move(renamed)


def remove_dead_work(graph: Graph) -> None:
    needed = graph.inputs | graph.outputs | graph.saved
    kept = []
    for step in reversed(graph.steps):
        if not needed.isdisjoint(map(block_of, step.writes)) or step.has_effects:
            needed.update(map(block_of, step.reads))
            kept.append(step)
    graph.steps = kept[::-1]
