"""The driver in use, and each thread's current device and streams."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from jittensor.core import devices
from jittensor.runtime.cuda.interface import Driver

OLDEST_ARCHITECTURE = 75
# The most bytes of parameters that a kernel can take.
PARAMETER_BYTES = 32760
# For each device and priority. They are handed out in turn.
POOLED_STREAMS = 32
HIGHEST_PRIORITY = -3
# The driver's other name for the default stream.
LEGACY_STREAM = 1

_T = TypeVar("_T")
_lock = threading.RLock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
_is_lost_in_fork = False


def once(function: Callable[..., _T]) -> Callable[..., _T]:
    """Like `functools.cache`, but threads that race get the same result."""
    cached = functools.cache(function)

    @functools.cache
    def locked(*arguments: Any) -> _T:
        with _lock:
            return cached(*arguments)

    return locked


@once
def _find_driver() -> Driver | str:
    """The driver, or why there is none."""
    choice = os.environ.get("JITTENSOR_CUDA", "")
    if choice == "emulate":
        from jittensor.runtime.cuda.emulator import EmulatedDriver

        return EmulatedDriver()
    if choice:
        return f"JITTENSOR_CUDA must be 'emulate' or empty, but it is {choice!r}"
    try:
        ctypes.CDLL("libcuda.so.1")  # first, which spares a machine without a GPU the slow import
        from jittensor.runtime.cuda.driver import NvidiaDriver

        os.register_at_fork(after_in_child=_lose_driver)
        return NvidiaDriver()
    except ImportError:
        return "its libraries are not installed: pip install 'jittensor[cuda]'"
    except (OSError, RuntimeError) as error:
        return f"there is no usable NVIDIA driver and GPU ({error})"


def _lose_driver() -> None:
    global _is_lost_in_fork
    _is_lost_in_fork = True
    thread.ready.clear()
    thread.contexts.clear()
    used_devices.clear()


def is_available() -> bool:
    return not isinstance(_find_driver(), str)


def is_initialized() -> bool:
    return bool(used_devices)


def driver() -> Driver:
    if isinstance(found := _find_driver(), str):
        raise RuntimeError(f"cuda is not available: {found}")
    if _is_lost_in_fork:
        raise RuntimeError(
            "Cannot re-initialize CUDA in forked subprocess: the driver does not survive a fork, "
            "so start processes with the 'spawn' method"
        )
    return found


class Stream:
    """A queue of work on one device. Streams last as long as the process, since freed memory waits on them."""

    __slots__ = ("device", "handle", "handle_or_none", "priority")

    def __init__(self, device: devices.device, handle: int, priority: int = 0) -> None:
        self.device, self.handle, self.priority = device, handle, priority
        self.handle_or_none = handle or None  # which the driver's bindings convert faster than 0


_streams: dict[tuple[devices.device, int], Stream] = {}


def stream_of(device: devices.device, handle: int, priority: int = 0) -> Stream:
    """The one object for a handle, which another library may own."""
    handle = 0 if handle == LEGACY_STREAM else handle
    return _streams.setdefault((device, handle), Stream(device, handle, priority))


def default_stream(device: devices.device) -> Stream:
    return stream_of(device, 0)


@once
def _turns(device: devices.device, priority: int) -> Iterator[int]:
    return itertools.cycle(range(POOLED_STREAMS))


@once
def _pooled_stream(device: devices.device, priority: int, turn: int) -> Stream:
    enter(device)
    return stream_of(device, driver().create_stream(priority), priority)


def side_stream(device: devices.device, priority: int) -> Stream:
    priority = max(HIGHEST_PRIORITY, min(0, priority))
    return _pooled_stream(device, priority, next(_turns(device, priority)))


class Context:
    """One thread's use of one device."""

    __slots__ = ("activate", "buffer", "first_serial", "parameters", "pointer", "stream")

    def __init__(self, device: devices.device) -> None:
        self.stream, self.activate = default_stream(device), driver().activate
        self.first_serial = 0
        # A launch's parameters are packed into `buffer`; the driver takes the address of a pointer to it.
        self.buffer = (ctypes.c_int64 * (PARAMETER_BYTES // 8))()
        self.pointer = ctypes.c_void_p(ctypes.addressof(self.buffer))
        self.parameters = ctypes.addressof(self.pointer)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.current_index = 0
        self.contexts: dict[devices.device, Context] = {}
        # Those that need no activating. With one device, no other library can have made another one current.
        self.ready: dict[devices.device, Context] = {}
        self.stream_contexts: list[Any] = []
        self.assumed_architecture: int | None = None


thread = _Thread()
# The devices that this process has used.
used_devices: set[devices.device] = set()


@functools.cache
def device_count() -> int:
    return driver().device_count()


def resolve(requested: devices.device) -> devices.device:
    """`cuda` as the current device, with its index."""
    index = thread.current_index if requested.index is None else requested.index
    if thread.assumed_architecture is None and index >= device_count():
        raise RuntimeError(f"there is no device cuda:{index}: the number of CUDA devices is {device_count()}")
    return _indexed(index)


@functools.cache
def _indexed(index: int) -> devices.device:
    return devices.device("cuda", index)


def current_device() -> devices.device:
    return resolve(_indexed(thread.current_index))


def enter(device: devices.device) -> Context:
    """Direct this thread's calls of the driver at a device."""
    return thread.ready.get(device) or _activate(device)


def _activate(device: devices.device) -> Context:
    context = thread.contexts.get(device)
    if context is not None:
        context.activate(device.index or 0)
        return context
    driver().activate(device.index or 0)
    used_devices.add(device)
    context = thread.contexts[device] = Context(device)
    if device_count() == 1:
        thread.ready[device] = context
    return context


_capture_locks: dict[devices.device, Any] = {}
os.register_at_fork(after_in_child=_capture_locks.clear)


def capture_lock(device: devices.device) -> Any:
    """Held while a graph is captured: waiting for the whole device is then an error, from any thread."""
    return _capture_locks.get(device) or _capture_locks.setdefault(device, threading.RLock())


def synchronize(device: devices.device) -> None:
    enter(device)
    with capture_lock(device):
        driver().synchronize()


def mark(stream: Stream) -> int:
    """A new event after the work that is in a stream now."""
    enter(stream.device)
    event = driver().create_event(is_timed=False, blocks_host=False)
    driver().record_event(event, stream.handle)
    return event


def order_after(later: Stream, earlier: Stream) -> None:
    """Make what is queued on one stream from now on wait for what is in another now."""
    if later is not earlier:
        event = mark(earlier)
        enter(later.device)
        driver().wait_for_event(later.handle, event)
        driver().destroy_event(event)


def architecture(device: devices.device) -> int:
    """The compute capability that kernels are compiled for, such as 90. Plans may depend on it."""
    return thread.assumed_architecture or _real_architecture(device)


@functools.cache
def _real_architecture(device: devices.device) -> int:
    found = driver().properties(device.index or 0)
    if (capability := 10 * found.major + found.minor) < OLDEST_ARCHITECTURE:
        raise RuntimeError(f"{found.name} has compute capability {capability / 10}, but CUDA 13 needs 7.5 or more")
    return capability


def is_emulated() -> bool:
    return thread.assumed_architecture is None and driver().is_emulated


@contextlib.contextmanager
def assuming(architecture: int) -> Iterator[None]:
    """Make and compile plans as for a real device of this architecture. It needs no driver, and nothing may run."""
    previous, thread.assumed_architecture = thread.assumed_architecture, architecture
    try:
        yield
    finally:
        thread.assumed_architecture = previous
