"""Operations in flight, and waiting for them."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from jittensor.autograd.grad_mode import no_grad
from jittensor.core.tensor import Tensor
from jittensor.distributed._constants import DistBackendError

if TYPE_CHECKING:
    from jittensor.distributed._groups import ProcessGroup

# MPI moves data only while it is called. A wait calls it without pause at first, and then spares the core.
_EAGER_SECONDS = 0.02
_EAGER_BYTES_PER_SECOND = 1e8
_NAP_SECONDS = 2e-4
_BUSY_POLL_SECONDS = 5e-5  # a poll that took this long has moved data
_PATIENCE_SECONDS = 0.25  # between looks for ranks that have exited


def seconds_of(name: str, timeout: timedelta) -> float:
    if not isinstance(timeout, timedelta):
        raise TypeError(f"{name}: timeout must be a datetime.timedelta, not {type(timeout).__name__}")
    if timeout <= timedelta(0):
        raise ValueError(f"{name}: timeout must be positive, got {timeout}")
    return timeout.total_seconds()


def name_ranks(ranks: Iterable[int]) -> str:
    ranks = sorted(set(ranks))
    return "rank" + "s" * (len(ranks) > 1) + " " + ", ".join(map(str, ranks[:16])) + ", ..." * (len(ranks) > 16)


class Work:
    """An operation that has been started. Its tensors must be left alone until `wait` returns."""

    def __init__(self, name: str, group: ProcessGroup) -> None:
        self._name, self._group, self._seconds = name, group, group._seconds
        self._requests: list[tuple[Any, int | None, int | None]] = []  # with the peer, and the bytes to receive
        self._held: list[Tensor] = []  # memory that MPI is using
        self._bytes = 0
        self._last_steps: list[Callable[[], object]] = []  # run in reverse, once the data has arrived
        self._outputs: list[Tensor] = []
        self._source: int | None = None
        self._is_done = False
        self._error: DistBackendError | None = None

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Block until the results are in place. It raises after `timeout`, by default that of the group."""
        limit = seconds_of("wait", timeout) if timeout else self._seconds
        start = before = checked = time.monotonic()
        eager_until = start + _EAGER_SECONDS + self._bytes / _EAGER_BYTES_PER_SECOND
        while not self._poll():
            now = time.monotonic()
            if now - start > limit:
                peers = [peer for request, peer, _ in self._requests if peer is not None and not request.Get_status()]
                awaited = name_ranks([self._group._ranks[peer] for peer in peers]) if peers else "the other ranks"
                raise DistBackendError(f"{self._name}: timed out after {limit:g} s of waiting for {awaited}")
            if now - checked > _PATIENCE_SECONDS:
                checked = now
                if (gone := self._deserters(self._group._world.departed())) and not self._poll():
                    self._error = DistBackendError(f"{self._name}: {name_ranks(gone)} exited without taking part")
                    break
            if now < eager_until or now - before > _BUSY_POLL_SECONDS:
                os.sched_yield()
            else:
                time.sleep(_NAP_SECONDS)
            before = time.monotonic()
        if self._error is not None:
            raise self._error
        return True

    def is_completed(self) -> bool:
        """Whether it has ended, well or badly. This also lets MPI move data."""
        return self._poll()

    def is_success(self) -> bool:
        return self._error is None

    def exception(self) -> BaseException | None:
        return self._error

    def result(self) -> list[Tensor]:
        """Wait, and return the tensors that were written."""
        self.wait()
        return list(self._outputs)

    def get_future(self) -> Future:
        return Future(self.result, self._poll)

    def source_rank(self) -> int:
        """The rank in the group from which a message came."""
        if self._source is None:
            raise RuntimeError("source_rank: only a finished irecv has a source")
        return self._source

    def _add(self, request: Any, peer: int | None = None, expected_bytes: int | None = None) -> None:
        self._requests.append((request, peer, expected_bytes))
        self._group._world.pending[self] = None

    def _start(self, async_op: bool = True) -> Any:
        """What the call returns, once it has made all its requests."""
        pending = self._group._world.pending
        # This frees what was started and never waited for. Another group may be another thread's.
        while (oldest := next(iter(pending), None)) and oldest._group is self._group:
            if not (oldest._poll() and oldest._is_done):
                break
        if async_op:
            self._poll()
            return self
        self.wait()
        return None

    def _poll(self) -> bool:
        """Whether it has ended. One that failed stays pending, since MPI may still use its memory."""
        if self._is_done or self._error is not None:
            return True
        world = self._group._world
        for receive in world.unmatched[:]:
            receive._match()
        try:
            if not self._has_arrived():
                return False
        except DistBackendError as error:
            self._error = error
        except world.mpi.Exception as error:
            is_long = error.Get_error_class() == world.mpi.ERR_TRUNCATE
            problem = "the message is longer than the tensor" if is_long else error
            self._error = DistBackendError(f"{self._name}: {problem}")
        else:
            self._is_done = True
            world.pending.pop(self, None)
            with no_grad():
                while self._last_steps:
                    self._last_steps.pop()()
            self._held.clear()
        return True

    def _has_arrived(self) -> bool:
        mpi, unfinished = self._group._world.mpi, []
        for entry in self._requests:
            request, _, expected = entry
            status = None if expected is None else mpi.Status()
            if not request.Test(status):
                unfinished.append(entry)
            elif status is not None:
                self._source = status.Get_source()
                if (got := status.Get_elements(mpi.BYTE)) != expected:
                    sender = name_ranks([self._group._ranks[self._source]])
                    raise DistBackendError(f"{self._name}: {sender} sent {got} bytes for a tensor of {expected}")
        self._requests = unfinished
        return not unfinished

    def _deserters(self, departed: dict[int, Any]) -> list[int]:
        """Of the ranks that have exited, those without which this cannot end."""
        raise NotImplementedError

    def _withdraw(self) -> None:
        """At exit, give up what no other rank is counting on."""


class Future:
    """A value that `wait` computes, in the caller's thread."""

    def __init__(self, compute: Callable[[], Any], is_ready: Callable[[], bool]) -> None:
        self._compute: Callable[[], Any] | None = compute
        self._is_ready = is_ready

    def wait(self) -> Any:
        if self._compute is not None:
            self._value, self._compute = self._compute(), None
        return self._value

    value = wait

    def done(self) -> bool:
        if is_ready := self._is_ready():
            self.wait()
        return is_ready

    def then(self, callback: Callable[[Future], Any]) -> Future:
        """The future of `callback(self)`."""

        def compute() -> Any:
            self.wait()
            return callback(self)

        return Future(compute, self._is_ready)
