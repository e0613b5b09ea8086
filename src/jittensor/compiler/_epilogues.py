"""Has a matrix product or convolution apply the map that follows it to each part of its result, while that is hot."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from jittensor.compiler._fusion import Order, is_fusible
from jittensor.compiler._graph import Graph, Step, in_block
from jittensor.compiler._pruning import fills_block
from jittensor.compiler._recording import block_of, view_key
from jittensor.core import devices
from jittensor.dispatch.plan import Buffer, Plan
from jittensor.kernels.pointwise.cpu import map_rows, row_arguments
from jittensor.kernels.pointwise.engine import Map
from jittensor.kernels.pointwise.layout import merged_layout
from jittensor.runtime.launch import Launch


class Finished(NamedTuple):
    launch: Launch
    epilogue: Map
    sources: tuple[Buffer, ...]
    targets: tuple[Buffer, ...]

    def reads(self) -> list[Buffer]:
        return [*self.sources, *self.epilogue.reads()]

    def writes(self) -> list[Buffer]:
        return [*self.targets, self.epilogue.out]

    def lower(self, plan: Plan) -> None:
        launch, work = self.launch, self.epilogue
        cost, *arguments = row_arguments(*work, *merged_layout(work.out, *work.reads()))
        epilogue = Launch(map_rows, work.out.numel, cost, tuple(arguments))
        plan.steps.append(launch._replace(epilogue=epilogue, cost=launch.cost + cost * work.out.numel / launch.items))


def _result_of(step: Step) -> Buffer | None:
    result = step.work.finishes if isinstance(step.work, Launch) else None
    return result if isinstance(result, Buffer) else None


def _producers(graph: Graph, work: Map, block: int, writers: list[Step]) -> list[Step]:
    """The last launches that give the whole block, if the map reads it in the order of its own result."""
    result = _result_of(writers[-1])
    if result is None or block_of(result) != block or not fills_block(graph, result) or result.dtype.is_complex:
        return []
    own = [each for each in work.reads() if block_of(each) == block]
    if any(
        x.dtype is not result.dtype or x.numel != result.numel or view_key(x)[3:] != view_key(work.out)[3:] for x in own
    ):
        return []
    # A convolution has a second launch, which starts afresh if the first met an infinity.
    return [
        each for each in writers if each.call is writers[-1].call and (x := _result_of(each)) and block_of(x) == block
    ]


def _moved(old: int, new: int, buffer: Buffer) -> Buffer:
    return in_block(new, buffer) if block_of(buffer) == old else buffer


def fuse_epilogues(graph: Graph) -> None:
    """The producer's last steps move down to the map, whose other operands may not be ready before."""
    order, (readers, writers) = Order(graph), graph.users()
    moved: dict[Step, list[Step]] = {}
    taken: set[Step] = set()
    for step in graph.steps:
        if not (is_fusible(step) and step.device is devices.CPU):
            continue
        work, out = step.work, block_of(step.work.out)
        is_new = out not in graph.inputs and writers[out] == [step] and out not in map(block_of, step.reads)
        strides = merged_layout(work.out, *work.reads())[1]
        if not (is_new and fills_block(graph, work.out)) or any(each[-1] > 1 for each in strides):
            continue
        blocks = [
            each for each in dict.fromkeys(map(block_of, step.reads)) if each in writers and each not in graph.inputs
        ]
        found = [
            (each, x) for each in blocks if (x := _producers(graph, work, each, writers[each])) and x[0] not in taken
        ]
        if not found:
            continue
        block, producers = max(found, key=lambda pair: order.position[pair[1][0]])
        first, last, here = (order.position[each] for each in (producers[0], producers[-1], step))
        run = graph.steps[first : last + 1]
        written = {block_of(each) for part in run for each in part.writes}
        is_read_between = any(last < order.position[each] < here for x in written for each in readers.get(x, ()))
        used = [each for part in run for each in part.reads + part.writes]
        if last > here or is_read_between or not order.is_unchanged(used, run[-1], step):
            continue
        for each in producers:
            each.replace(Finished(each.work, work, tuple(each.reads), tuple(each.writes)))
            each.name = f"{each.name}, {step.name}"
        own = {step, *writers[block]}
        is_private = graph.is_temporary(block) and all(
            x is step or x.call is run[0].call for x in own.union(readers[block])
        )
        if is_private and work.out.dtype is producers[0].work.launch.finishes.dtype:
            for each in own.union(readers[block]):
                each.move(partial(_moved, block, out))
        moved[step] = run
        taken.update(run)
    graph.steps = [each for step in graph.steps if step not in taken for each in moved.get(step, [step])]
