"""The driver in use, and each thread's current device and streams."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Iterator

from jittensor.core import devices
from jittensor.runtime.cuda.interface import Driver

OLDEST_ARCHITECTURE = 75
# The most bytes of parameters that a kernel can take.
PARAMETER_BYTES = 32760


@functools.cache
def _find_driver() -> Driver | str:
    """The driver, or why there is none."""
    choice = os.environ.get("JITTENSOR_CUDA", "")
    if choice == "emulate":
        from jittensor.runtime.cuda.emulator import EmulatedDriver

        return EmulatedDriver()
    if choice:
        raise ValueError(f"JITTENSOR_CUDA: expected 'emulate' or nothing, but got {choice!r}")
    try:
        from jittensor.runtime.cuda.driver import NvidiaDriver

        return NvidiaDriver()
    except ImportError:
        return "its libraries are not installed: pip install 'jittensor[cuda]'"
    except RuntimeError as error:
        return f"there is no usable NVIDIA driver and GPU ({error})"


def is_available() -> bool:
    return not isinstance(_find_driver(), str)


def driver() -> Driver:
    if isinstance(found := _find_driver(), str):
        raise RuntimeError(f"cuda is not available: {found}")
    return found


class Stream:
    """A queue of work on one device. Streams last as long as the process, since freed memory waits on them."""

    __slots__ = ("device", "handle", "priority")

    def __init__(self, device: devices.device, handle: int, priority: int = 0) -> None:
        self.device, self.handle, self.priority = device, handle, priority


@functools.cache
def default_stream(device: devices.device) -> Stream:
    return Stream(device, 0)


class Context:
    """One thread's use of one device."""

    __slots__ = ("buffer", "first_serial", "parameters", "pointer", "stream")

    def __init__(self, device: devices.device) -> None:
        self.stream = default_stream(device)
        self.first_serial = 0
        # A launch's parameters are packed into `buffer`; the driver takes the address of a pointer to it.
        self.buffer = (ctypes.c_int64 * (PARAMETER_BYTES // 8))()
        self.pointer = ctypes.c_void_p(ctypes.addressof(self.buffer))
        self.parameters = ctypes.addressof(self.pointer)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.current_index = 0
        self.contexts: dict[devices.device, Context] = {}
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


def enter(device: devices.device) -> Context:
    """Direct this thread's calls of the driver at a device."""
    context = thread.contexts.get(device)
    # With one device, no other library can have made another one's context current.
    if context is None or device_count() > 1:
        driver().activate(device.index or 0)
        used_devices.add(device)
        if context is None:
            context = thread.contexts[device] = Context(device)
    return context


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
