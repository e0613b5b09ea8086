"""Sets apart the steps that depend on weights and constants alone, such as packing, to run them once."""

from __future__ import annotations

from jittensor.compiler._graph import Graph, Step
from jittensor.compiler._recording import block_of, length_of

# What is kept may be this many times as large as what it is made from, or have this many bytes.
MOST_GROWTH = 5
ALWAYS_KEPT_BYTES = 1 << 16


def _varying_blocks(graph: Graph) -> set[int]:
    readers, writers = graph.users()
    position = {step: at for at, step in enumerate(graph.steps)}
    pending = [
        *graph.outputs,
        *graph.saved,
        *[each for each in graph.inputs if each in writers or each not in graph.weights],
    ]
    for step in graph.steps:
        if step.has_effects or step.is_random:
            pending += map(block_of, step.writes)
    for block, steps in writers.items():
        sources = {block_of(each) for step in steps for each in step.reads if steps is not writers.get(block_of(each))}
        size = sum([length_of(graph.blocks[each]) for each in sources])
        # A reader that is not one of its writers must see its last value.
        is_read_early = any(
            position[each] < position[steps[-1]] and each not in steps for each in readers.get(block, ())
        )
        if is_read_early or length_of(graph.blocks[block]) > max(ALWAYS_KEPT_BYTES, MOST_GROWTH * size):
            pending.append(block)
    varying: set[int] = set()
    while pending:
        if (block := pending.pop()) not in varying:
            varying.add(block)
            for step in readers.get(block, []) + writers.get(block, []):
                pending += map(block_of, step.writes)
    return varying


def take_constant_steps(graph: Graph) -> list[Step]:
    """Remove them from the graph."""
    varying = _varying_blocks(graph)
    constant = [step for step in graph.steps if step.writes and varying.isdisjoint(map(block_of, step.writes))]
    taken = set(constant)
    graph.steps = [step for step in graph.steps if step not in taken]
    return constant
