"""Computes a pointwise value where it is used, so that it never goes to memory."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from jittensor.compiler._formulas import formula, substituted, terms_of
from jittensor.compiler._graph import Graph, Step
from jittensor.compiler._pruning import fills_block
from jittensor.compiler._recording import Callback, block_of, view_key
from jittensor.core import devices, dtypes
from jittensor.core.shapes import broadcast_strides
from jittensor.core.spec import Spec
from jittensor.dispatch.plan import Buffer
from jittensor.kernels.copy.portable import same
from jittensor.kernels.pointwise.engine import Map
from jittensor.kernels.pointwise.layout import distinct, merged_layout
from jittensor.kernels.reduce.planners import Reduce
from jittensor.kernels.reduce.sources import Source

MOST_TERMS = 64
MOST_BUFFERS = 12
# Kernels hold these as other types, which a value in a register would not be told from.
_UNFUSED = {dtypes.uint64, *dtypes.LIMITED}


def _digits(position: int, strides: list[int]) -> list[int]:
    digits = []
    for stride in strides:
        digit, position = divmod(position, stride)
        digits.append(digit)
    return digits


def seen_through(work: Map, view: Buffer) -> Map | None:
    """The same function for the elements of `view`, which lies in the dense result. None if strides cannot say it."""
    sources = work.reads()
    sizes, (dense, *strides) = merged_layout(work.out, *sources)
    first = _digits((view.offset - work.out.offset) // view.dtype.itemsize, dense)
    moves = [_digits(stride if size > 1 else 0, dense) for size, stride in zip(view.shape, view.strides, strict=True)]
    for dim, size in enumerate(sizes):
        if first[dim] + sum([move[dim] * (count - 1) for move, count in zip(moves, view.shape, strict=True)]) >= size:
            return None

    def moved(source: Buffer, steps: list[int]) -> Buffer:
        distances = [sum([a * b for a, b in zip(digits, steps, strict=True)]) for digits in (first, *moves)]
        return source.as_strided(view.shape, distances[1:], distances[0])

    fresh = iter(map(moved, sources, strides))
    operands = [next(fresh) if isinstance(each, Buffer) else each for each in work.operands]
    return work._replace(out=view, operands=tuple(operands))


def _as_dtype(work: Map, dtype: dtypes.dtype) -> Map | None:
    """A copy moves bits, so it can as well be of another dtype of that size."""
    buffers = [work.out, *work.reads()]
    if work.function is not same or len(buffers) != 2 or buffers[0].dtype is not buffers[1].dtype:
        return None
    if dtype.itemsize != work.out.dtype.itemsize or dtype in _UNFUSED:
        return None
    out, source = [Buffer(Spec.of(x.shape, dtype, x.spec.device, x.strides), x.origin, x.offset) for x in buffers]
    return work._replace(out=out, operands=(source,), vectorised=not dtype.is_complex)


def _strided_count(work: Map) -> int:
    """How many operands the CPU would copy first."""
    return sum([steps[-1] > 1 for steps in merged_layout(work.out, *work.reads())[1][1:]])


def _expanded(buffer: Buffer, shape: tuple[int, ...]) -> Buffer:
    return buffer.as_strided(shape, broadcast_strides(buffer.shape, buffer.strides, shape))


def fused_maps(inner: Map, outer: Map) -> Map | None:
    """One map that gives the result of `outer`, which reads that of `inner`; None if there is none, or it is slower."""
    block = block_of(inner.out)
    places = [at for at, each in enumerate(outer.operands) if isinstance(each, Buffer) and block_of(each) == block]
    kinds = {outer.operands[at].dtype for at in places}
    if kinds != {inner.out.dtype}:
        if retyped := len(kinds) == 1 and _as_dtype(inner, *kinds):
            inner = retyped
        elif retyped := _as_dtype(outer, inner.out.dtype):
            outer = retyped
        else:
            return None
    views = {at: _expanded(outer.operands[at], outer.out.shape) for at in places}
    by_view = {view_key(view): seen_through(inner, view) for view in views.values()}
    is_free = inner.function is same
    if None in by_view.values() or (len(by_view) * outer.out.numel > inner.out.numel and not is_free):
        return None
    if len(by_view) * len(terms_of(inner)) + len(terms_of(outer)) > MOST_TERMS:
        return None
    computed: dict[int, Any] = {at: by_view[view_key(view)] for at, view in views.items()}
    merged = substituted(outer, computed)
    merged = merged._replace(operands=tuple([distinct(x) if isinstance(x, Buffer) else x for x in merged.operands]))
    if len(merged.reads()) > MOST_BUFFERS or _strided_count(merged) > _strided_count(inner) + _strided_count(outer):
        return None
    return merged


def is_fusible(step: Step) -> bool:
    if not isinstance(step.work, Map) or step.can_fail or step.is_random:
        return False
    return _UNFUSED.isdisjoint([each.dtype for each in step.reads + step.writes])


class Order:
    """Says whether reads can be put off until a later step."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.position = {step: position for position, step in enumerate(graph.steps)}
        self.writes: dict[int | None, list[int]] = {}
        for position, step in enumerate(graph.steps):
            for key in self.keys(step.writes) | ({None} if isinstance(step.work, Callback) else set()):
                self.writes.setdefault(key, []).append(position)

    def _key(self, buffer: Buffer) -> int | None:
        return None if block_of(buffer) in self.graph.inputs else block_of(buffer)  # two inputs may be one NumPy array

    def keys(self, buffers: list[Buffer]) -> set[int | None]:
        return set(map(self._key, buffers))

    def is_unchanged(self, buffers: list[Buffer], earlier: Step, later: Step) -> bool:
        """Whether no step between the two writes to these."""
        for key in self.keys(buffers):
            writes = self.writes.get(key, [])
            following = bisect_right(writes, self.position[earlier])
            if following < len(writes) and writes[following] < self.position[later]:
                return False
        return True

    def overwrites_operand(self, work: Map, before: Map) -> bool:
        """Whether it would write to elements that it has yet to read, where `before` did not."""
        safe = {view_key(work.out), *[view_key(distinct(each)) for each in before.reads()]}
        return any(self._key(each) == self._key(work.out) and view_key(each) not in safe for each in work.reads())


def _fused_reduction(inner: Map, outer: Reduce) -> Reduce | None:
    """None unless the reduction walks every operand of the map as it would have walked the map's result."""
    x, *others = outer.source.operands
    if others or outer.source.function or block_of(x) != block_of(inner.out) or x.dtype is not inner.out.dtype:
        return None
    is_real = not any(each.dtype.is_complex for each in (x, *inner.reads()))
    if not (inner.vectorised and is_real and x.numel <= inner.out.numel and (seen := seen_through(inner, x))):
        return None
    # A thread of a GPU reads at most 16 bytes of an operand at once.
    is_narrow = x.spec.device is devices.CPU or all(each.dtype.itemsize == x.dtype.itemsize for each in seen.reads())
    if not is_narrow or any(view_key(each)[3:] != view_key(x)[3:] for each in seen.reads()):
        return None
    function = formula(terms_of(seen))
    return outer._replace(source=Source(function, seen.operands), cost=outer.cost + inner.cost)


def _fuse(graph: Graph, merge: Callable[[Order, Step, Step], Any]) -> None:
    """From the last step back, so that a value with several readers is taken in once they have become one."""
    order, (readers, writers) = Order(graph), graph.users()
    gone = set()
    for step in reversed(graph.steps):
        if not is_fusible(step):
            continue
        block = block_of(step.work.out)
        if not (graph.is_temporary(block) and writers[block] == [step] and fills_block(graph, step.work.out)):
            continue
        users = readers.get(block, [])
        if len(users) != 1 or order.position[user := users[0]] <= order.position[step]:
            continue
        if user.device is not step.device or not order.is_unchanged(step.reads, step, user):
            continue
        merged = merge(order, step, user)
        if merged is None or block in map(block_of, merged.reads()):
            continue
        for source in set(map(block_of, step.reads)):
            readers[source] = [each for each in readers[source] if each not in (step, user)] + [user]
        user.replace(merged)
        user.name = f"{step.name}, {user.name}"
        gone.add(step)
    graph.steps = [step for step in graph.steps if step not in gone]


def fuse_maps(graph: Graph) -> None:
    def merge(order: Order, step: Step, user: Step) -> Map | None:
        merged = fused_maps(step.work, user.work) if is_fusible(user) else None
        return None if merged is None or order.overwrites_operand(merged, user.work) else merged

    _fuse(graph, merge)


def fuse_into_reductions(graph: Graph) -> None:
    def merge(order: Order, step: Step, user: Step) -> Reduce | None:
        is_apart = order.keys(user.writes).isdisjoint(order.keys(step.reads))
        return _fused_reduction(step.work, user.work) if isinstance(user.work, Reduce) and is_apart else None

    _fuse(graph, merge)
