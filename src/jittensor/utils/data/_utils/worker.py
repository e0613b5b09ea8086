"""What runs in a worker process."""

from __future__ import annotations

import fcntl
import os
import queue
import random
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from jittensor.api.functions import manual_seed, set_num_threads
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, on_storage
from jittensor.utils.data._utils.collate import collate, collate_tensor_fn, default_collate_fn_map
from jittensor.utils.data._utils.failures import Failure
from jittensor.utils.data._utils.fetch import Fetcher
from jittensor.utils.data._utils.transport import MAPPED_BYTES, Message, Parcel, receive, send

# How long a worker may take to finish its batch once it is no longer wanted.
GRACE_SECONDS = 1.0


@dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    dataset: Any


class EndOfStream:
    """A worker's answer when its copy of an iterable dataset has run out."""


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a worker, its `id`, `num_workers`, `seed` and copy of the `dataset`. Elsewhere, None."""
    return _info


def _stack_into(parcel: Parcel, batch: Any, *, collate_fn_map: Any = None) -> Tensor:
    """Build a large batch where the main process will read it."""
    first, spec = batch[0], batch[0]._spec
    is_plain = first.is_cpu and not (spec.prefix or spec.flips) and spec.is_contiguous
    is_large = is_plain and first.nbytes * len(batch) >= MAPPED_BYTES
    if is_large and all(type(each) is Tensor and each._spec is spec and not each.requires_grad for each in batch):
        return on_storage(Spec.of((len(batch), *spec.shape), spec.dtype), parcel.joined(batch))
    return collate_tensor_fn(batch)


def _fetch(fetcher: Fetcher, index: Any, parcel: Parcel) -> Any:
    collate_fn = fetcher.collate_fn
    if fetcher.stacks_plainly():
        collate_fn = partial(collate, collate_fn_map={**default_collate_fn_map, Tensor: partial(_stack_into, parcel)})
    try:
        return fetcher.fetch(index, collate_fn)
    except StopIteration:
        if fetcher.stream is None:
            raise
        fetcher.stream = iter(())  # some iterators start again when they are asked once more
        return EndOfStream()


def _die_with_parent(lifeline: socket.socket) -> None:
    """Have the system send a fatal signal when the other end closes. That ends even a call that holds the GIL."""
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _listen(channel: socket.socket, tasks: queue.SimpleQueue[Message | None]) -> None:
    """Take tasks off the socket as they come, so that the main process never waits to send one."""
    try:
        with suppress(EOFError, OSError):
            while True:
                tasks.put(receive(channel))
    finally:
        tasks.put(None)
        time.sleep(GRACE_SECONDS)
        os._exit(0)


def _prepare(job: Callable[[], Any], worker_id: int, num_workers: int, base_seed: int) -> Fetcher:
    global _info
    set_num_threads(1)
    fetcher, worker_init_fn = job()
    _info = WorkerInfo(worker_id, num_workers, base_seed + worker_id, fetcher.dataset)
    manual_seed(_info.seed)
    random.seed(_info.seed)
    # NumPy and `random` have the same algorithm, so the same seed could give them the same numbers.
    np.random.seed(np.random.SeedSequence([worker_id, base_seed]).generate_state(4))
    if worker_init_fn is not None:
        worker_init_fn(worker_id)
    return fetcher


def serve(
    channel: socket.socket, lifeline: socket.socket, job: Callable[[], Any], worker_id: int, count: int, base_seed: int
) -> None:
    """Answer each task, in order, with a batch, a `Failure` or an `EndOfStream`, until the channel closes."""
    # Ctrl-C reaches the whole process group, and what follows is for the main process to decide.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)
    _die_with_parent(lifeline)
    channel.settimeout(None)
    tasks: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(channel, tasks), daemon=True).start()
    broken, current_epoch = None, None
    try:
        fetcher = _prepare(job, worker_id, count, base_seed)
    except Exception as error:
        broken = Failure(error, worker_id)
    while (task := tasks.get()) is not None:
        parcel = Parcel()
        try:
            epoch, index = task.open()
            if broken is None and epoch != current_epoch:
                fetcher.start_epoch()
                current_epoch = epoch
            answer = parcel.pickled(broken or _fetch(fetcher, index, parcel))
        except Exception as error:
            answer = parcel.pickled(Failure(error, worker_id))
        try:
            send(channel, answer, parcel)
        except ConnectionError:
            return
