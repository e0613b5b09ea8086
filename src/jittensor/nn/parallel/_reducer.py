"""Averaging gradients among ranks, a bucket at a time, while the backward pass goes on."""

from __future__ import annotations

import math
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from jittensor.api.construction import frombuffer
from jittensor.autograd import engine
from jittensor.autograd.grad_mode import no_grad
from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.distributed._buckets import GradBucket
from jittensor.distributed._constants import ReduceOp
from jittensor.distributed._groups import ProcessGroup
from jittensor.distributed._objects import share
from jittensor.distributed._reductions import sparse_sum, start_reduce
from jittensor.distributed._work import Future

NAME = "DistributedDataParallel"


class _Passes(threading.local):
    def __init__(self) -> None:
        # For each running pass, the exception that was being handled at its start. A checkpoint nests them.
        self.running: list[BaseException | None] = []
        self.reducers: list[Reducer] = []  # those that the outermost has given a gradient


_passes = _Passes()


def _fence(is_start: bool) -> None:
    if is_start:
        _passes.running.append(sys.exception())
        return
    has_failed = bool(_passes.running) and _passes.running.pop() is not sys.exception()
    if _passes.running or not _passes.reducers:
        return
    reducers, _passes.reducers = _passes.reducers, []
    try:
        for reducer in () if has_failed else reducers:
            reducer.finish()
    finally:
        for reducer in reducers:
            reducer.reset()


def _notify(reference: weakref.ref[Reducer], index: int, parameter: Tensor) -> None:
    if (reducer := reference()) is not None:
        reducer.take(index)


class Reducer:
    """Every rank starts the buckets in one order: each as soon as it is full, and the rest when the pass ends."""

    def __init__(
        self,
        parameters: dict[str, Tensor],
        sparse: Sequence[Tensor],
        group: ProcessGroup,
        capacities: Sequence[int],
        keeps_views: bool,
        is_static: bool,
    ) -> None:
        self.names, self.parameters = list(parameters), list(parameters.values())
        self.group, self.capacities, self.keeps_views, self.is_static = group, capacities, keeps_views, is_static
        self.sparse = [index for index, each in enumerate(self.parameters) if any(each is other for other in sparse)]
        self.hook: Callable[[GradBucket], Any] | None = None
        self.divisor = group.size()
        self.is_armed = self.is_settled = False
        self.used = bytearray(len(parameters))  # since the last reduction
        # How often a pass adds to each gradient. A static graph learns it, for reentrant checkpoints may add again.
        self.expected = [math.inf if is_static else 1] * len(parameters)
        self.in_flight: list[Any] = []
        self.arrange(range(len(parameters) - 1, -1, -1))
        self.reset()
        for index, parameter in enumerate(self.parameters):
            handle = parameter.register_post_accumulate_grad_hook(partial(_notify, weakref.ref(self), index))
            weakref.finalize(self, handle.remove).atexit = False
        if _fence not in engine.fences:
            engine.fences.insert(0, _fence)

    def arrange(self, order: Sequence[int]) -> None:
        """Fill buckets with the parameters, in the order in which their gradients are expected."""
        self.members: list[list[int]] = []
        filling: dict[object, tuple[list[int], int]] = {}
        for index in [index for index in order if index not in self.sparse]:
            parameter = self.parameters[index]
            members, size = filling.pop(kind := (parameter.dtype, parameter.device), ([], 0))
            members.append(index)
            if size + parameter.nbytes < self.capacities[min(len(self.members), len(self.capacities) - 1)]:
                filling[kind] = members, size + parameter.nbytes
            else:
                self.members.append(members)
        self.members += [members for members, _ in filling.values()]
        self.buckets = [
            GradBucket(position, [self.parameters[index] for index in members], members is self.members[-1])
            for position, members in enumerate(self.members)
        ]
        self.bucket_of = {index: position for position, members in enumerate(self.members) for index in members}

    def reset(self) -> None:
        if self.in_flight:  # a pass has failed, and MPI may still write to the buffers
            self.arrange([index for members in self.members for index in members])
        self.in_flight, self.finished = [], 0
        self.arrivals: dict[int, int] = {}  # how many of each gradient, in the order of the latest
        self.missing = [sum([self.expected[index] > 0 for index in members]) for members in self.members]

    def take(self, index: int) -> None:
        """Note that a parameter has a new gradient."""
        self.used[index] = 1
        if not self.is_armed:
            return
        if not self.arrivals:
            _passes.reducers.append(self)
        self.arrivals[index] = count = self.arrivals.pop(index, 0) + 1
        if (position := self.bucket_of.get(index)) is None:
            return
        if count > self.expected[index]:
            advice = (
                "the graph has changed, though static_graph is True"
                if self.is_static
                else "if reentrant checkpoints share it, pass use_reentrant=False to them, or static_graph=True here"
            )
            raise RuntimeError(f"{NAME}: {self.names[index]} got a gradient more often than expected: {advice}")
        self.missing[position] -= count == self.expected[index]
        while len(self.in_flight) < len(self.buckets) and not self.missing[len(self.in_flight)]:
            self.start_next()
        # MPI moves data only while it is called.
        while self.finished < len(self.in_flight) and self.in_flight[self.finished].done():
            self.finished += 1

    @no_grad()
    def start_next(self, is_shadow: bool = False) -> None:
        position = len(self.in_flight)
        bucket, targets, sources = self.buckets[position], [], []
        for index, part in zip(self.members[position], bucket._gradients, strict=True):
            if is_shadow or (gradient := self.parameters[index]._grad) is None:
                part.zero_()
            elif gradient is not part:
                self.check(index, gradient, part)
                targets.append(part)
                sources.append(gradient)
        if targets:
            aten._foreach_copy_(targets, sources)
        if self.hook is not None:
            if not isinstance(future := self.hook(bucket), Future):
                raise TypeError(f"{NAME}: a hook must return a Work's future, not {type(future).__name__}")
        else:
            future = start_reduce(f"{NAME}.backward", self.group, bucket._buffer, ReduceOp.AVG)._start().get_future()
        self.in_flight.append(future)

    def check(self, index: int, gradient: Tensor, part: Tensor) -> None:
        spec, wanted = gradient._spec, part._spec
        if spec.prefix:
            raise NotImplementedError(
                f"{NAME}: {self.names[index]} has a sparse gradient, which is supported only for the weight of an "
                "Embedding or EmbeddingBag that is made with sparse=True"
            )
        if spec is not wanted and (spec.shape, spec.dtype, spec.device) != (wanted.shape, wanted.dtype, wanted.device):
            raise RuntimeError(f"{NAME}: {self.names[index]} was {wanted} when the module was wrapped, but is {spec}")

    @no_grad()
    def finish(self, is_shadow: bool = False) -> None:
        """Complete the reduction. A rank that shadows the others gives zeros, and keeps its own gradients."""
        while len(self.in_flight) < len(self.buckets):
            self.start_next(is_shadow)
        used, self.used, self.is_armed = self.used, bytearray(len(self.used)), False
        usage = start_reduce(f"{NAME}.backward", self.group, frombuffer(used, dtype=dtypes.uint8), ReduceOp.BOR)
        for bucket, future in zip(self.buckets, self.in_flight, strict=True):
            result = future.wait()
            bucket.set_buffer(result[0] if isinstance(result, list) else result)
            if self.hook is None and self.divisor != self.group.size():
                bucket._buffer.mul_(self.group.size() / self.divisor)
        usage.wait()
        self.in_flight = []
        for members, bucket in () if is_shadow else zip(self.members, self.buckets, strict=True):
            self.hand_out([pair for pair in zip(members, bucket._gradients, strict=True) if used[pair[0]]])
        for index in [index for index in self.sparse if used[index]]:
            parameter = self.parameters[index]
            total = sparse_sum(f"{NAME}.backward", self.group, None if is_shadow else parameter._grad)
            if total is not None and not is_shadow:
                parameter._grad = (total / self.divisor).to(parameter.device)
        if not self.is_settled:
            self.settle()

    def hand_out(self, averages: list[tuple[int, Tensor]]) -> None:
        targets, sources = [], []
        for index, average in averages:
            parameter = self.parameters[index]
            if self.keeps_views:
                parameter._grad = average
            elif parameter._grad is None:
                parameter._grad = average.clone()
            else:
                targets.append(parameter._grad)
                sources.append(average)
        if targets:
            aten._foreach_copy_(targets, sources)

    def settle(self) -> None:
        """After the first pass, every rank takes the order in which the gradients came on the first rank."""
        everything = range(len(self.parameters))
        order = [*self.arrivals, *[index for index in reversed(everything) if index not in self.arrivals]]
        if self.is_static:
            self.expected = [self.arrivals.get(index, 0) for index in everything]
        self.arrange(share(NAME, self.group, order, 0))
        self.is_settled = True
