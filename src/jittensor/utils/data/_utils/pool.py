"""The main process's side of the workers: starting them, giving out tasks, collecting answers and stopping them."""

from __future__ import annotations

import math
import os
import signal
import socket
import time
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.util import Finalize
from typing import Any

from jittensor.utils.data._utils.transport import Luggage, Message, Parcel, receive, send
from jittensor.utils.data._utils.worker import GRACE_SECONDS, serve

_POLL_SECONDS = 0.5
# A worker learns of this process's end from its sockets closing, so no forked child may keep a copy of them.
_our_ends: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _close_our_ends() -> None:
    for end in list(_our_ends):
        end.close()


os.register_at_fork(after_in_child=_close_our_ends)


@dataclass(eq=False)
class Worker:
    process: Any
    channel: socket.socket
    lifeline: socket.socket
    unwanted: int = 0  # answers still to come from an epoch that was abandoned

    def death(self) -> RuntimeError:
        self.process.join(GRACE_SECONDS)
        code = self.process.exitcode
        cause = f"killed by signal {-code} ({signal.strsignal(-code)})" if code and code < 0 else f"exit code {code}"
        return RuntimeError(f"DataLoader worker (pid {self.process.pid}) exited unexpectedly: {cause}")


def _stop(workers: list[Worker]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    try:
        for worker in workers:
            with suppress(OSError):
                worker.channel.shutdown(socket.SHUT_RDWR)
        for worker in workers:
            worker.process.join(max(0, deadline - time.monotonic()))
    finally:
        for worker in workers:
            worker.process.kill()
        for worker in workers:
            worker.process.join()
            worker.channel.close()
            worker.lifeline.close()
        workers.clear()


class Pool:
    """Each worker has a socket of its own and answers in order, so they share no lock that a dead one could hold."""

    def __init__(self, context: Any, count: int, job: Any, base_seed: int, timeout: float) -> None:
        self.workers: list[Worker] = []
        self.owing: deque[Worker] = deque()  # the worker of each unanswered task, oldest first
        self.timeout, self.epoch = timeout, 0
        self.indices: Iterator[Any] = iter(())
        # It also runs when this is collected, and at exit, but never in a forked child.
        self.stop = Finalize(self, _stop, (self.workers,), exitpriority=0)
        try:
            for worker_id in range(count):
                self._start(context, Luggage(job), worker_id, count, base_seed)
        except BaseException:
            self.stop()
            raise

    def _start(self, context: Any, job: Luggage, *identity: int) -> None:
        (channel, far_channel), (lifeline, far_lifeline) = socket.socketpair(), socket.socketpair()
        _our_ends.update((channel, lifeline))
        channel.settimeout(self.timeout or None)
        process = context.Process(target=serve, args=(far_channel, far_lifeline, job, *identity), daemon=True)
        with far_channel, far_lifeline:
            process.start()
        self.workers.append(Worker(process, channel, lifeline))
        job.parcel.close()

    def start_epoch(self, indices: Iterator[Any], prefetch_factor: int) -> None:
        while self.owing:
            self.owing.pop().unwanted += 1
        self.indices, self.epoch = indices, self.epoch + 1
        for worker in self.workers * prefetch_factor:
            self.assign(worker)

    def assign(self, worker: Worker) -> None:
        """Give a worker the next task, if there is one."""
        for index in self.indices:
            parcel = Parcel()
            # A death is reported when the answer is due.
            with suppress(ConnectionError):
                send(worker.channel, parcel.pickled((self.epoch, index)), parcel)
            self.owing.append(worker)
            return

    def collect(self, in_order: bool) -> tuple[Worker, Message]:
        """The answer to the oldest task, or else the first to arrive."""
        deadline = time.monotonic() + (self.timeout or math.inf)
        awaited = {worker.channel: worker for worker in ([self.owing[0]] if in_order else self.owing)}
        while True:
            ready = wait(list(awaited), min(_POLL_SECONDS, deadline - time.monotonic()))
            if not ready:
                self._check(deadline)
                continue
            worker = next(worker for channel, worker in awaited.items() if channel in ready)
            try:
                message = receive(worker.channel)
            except (EOFError, ConnectionError):
                raise worker.death() from None
            if not worker.unwanted:
                self.owing.remove(worker)
                return worker, message
            worker.unwanted -= 1
            message.close()

    def _check(self, deadline: float) -> None:
        for worker in self.workers:
            if not worker.process.is_alive():
                raise worker.death()
        if time.monotonic() >= deadline:
            raise RuntimeError(f"DataLoader timed out after {self.timeout} seconds")
