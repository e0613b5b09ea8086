"""CUDA graphs: work that is captured once, and then queued by one call of the driver."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Callable
from typing import Any

from jittensor.core import devices
from jittensor.runtime.cuda import session
from jittensor.runtime.cuda.interface import AcceleratorError
from jittensor.runtime.cuda.launch import Kernel
from jittensor.runtime.cuda.session import Context

# The garbage collector may run inside a capture, which destroying a graph could spoil. Such a graph waits here.
_doomed: list[tuple[Callable[[Any], None], Any]] = []
_capturing: set[devices.device] = set()
os.register_at_fork(after_in_child=_doomed.clear)
os.register_at_fork(after_in_child=_capturing.clear)


def are_wanted() -> bool:
    return os.environ.get("JITTENSOR_CUDA_GRAPHS") != "0" and os.environ.get("CUDA_LAUNCH_BLOCKING") != "1"


@session.once
def _capture_stream(device: devices.device) -> session.Stream:
    """The default stream cannot capture, and another thread's work must not stray into a graph."""
    return session.stream_of(device, session.driver().create_stream(0))


def _destroy_doomed() -> None:
    while _doomed and not _capturing:
        # Another thread took the last one, or the device is lost and the next launch will say so.
        with contextlib.suppress(IndexError, AcceleratorError):
            destroy, handle = _doomed.pop(0)
            destroy(handle)


def _release(process: int, destroy: Callable[[Any], None], handle: Any) -> None:
    if process == os.getpid():
        _doomed.append((destroy, handle))
        _destroy_doomed()


class Graph:
    """It holds addresses, but no memory. One thread at a time may update and launch it."""

    def __init__(self) -> None:
        self._driver = session.driver()
        self._executable: Any = None

    def capture(self, device: devices.device, queue: Callable[[], None]) -> bool:
        """Take in what `queue` puts on the device's current stream, none of which runs. False if the device is busy."""
        context, lock, driver = session.enter(device), session.capture_lock(device), self._driver
        stream, previous = _capture_stream(device), context.stream
        if not lock.acquire(blocking=False):
            return False
        try:
            _capturing.add(device)
            driver.begin_capture(stream.handle)
            try:
                context.stream = stream
                queue()
            finally:
                context.stream = previous
                # An update names a node of this, so it must last as long as the executable.
                captured = self._own(driver.destroy_graph, driver.end_capture(stream.handle))
        finally:
            _capturing.discard(device)
            lock.release()
            _destroy_doomed()
        self._executable = self._own(driver.destroy_executable, driver.instantiate(captured))
        return True

    def _own(self, destroy: Callable[[Any], None], handle: Any) -> Any:
        weakref.finalize(self, _release, os.getpid(), destroy, handle).atexit = False
        return handle

    def add(self, context: Context, kernel: Kernel, values: list[Any]) -> Any:
        """Inside `capture`, launch a kernel, and return its node."""
        kernel.queue(context, values)
        return self._driver.last_captured(context.stream.handle)

    def update(self, context: Context, node: Any, kernel: Kernel, values: list[Any]) -> None:
        """Launches that are queued already keep their values."""
        kernel.pack(context, values)
        self._driver.update_kernel(self._executable, node, kernel.handle, *kernel.sizes, context.parameters)

    def launch(self, context: Context) -> None:
        self._driver.launch_graph(self._executable, context.stream.handle)
