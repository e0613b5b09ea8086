"""A driver without a GPU: `JITTENSOR_CUDA=emulate`. It runs the real kernels on the CPU, within a device's limits."""

from __future__ import annotations

import bisect
import ctypes
import functools
import itertools
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from jittensor.codegen import loader
from jittensor.codegen.arguments import Scratch, Status, Word
from jittensor.codegen.cuda import abi
from jittensor.codegen.loader import Unit
from jittensor.core import dtypes
from jittensor.core.memory import LIBC
from jittensor.runtime import checked
from jittensor.runtime.cuda import scheduler
from jittensor.runtime.cuda.interface import AcceleratorError, Properties
from jittensor.runtime.launch import Launch, bind

# Those of compute capability 8.6, which has the least shared memory of its generation.
MAX_BLOCKS, MAX_THREADS, MAX_PARAMETER_BYTES = (1 << 31) - 1, 1024, 32764
DEFAULT_SHARED_BYTES, MAX_SHARED_BYTES = 48 << 10, 99 << 10
ALIGNMENT = 256
_POISONED_BYTES = 32 << 20
_LARGEST_FRAME = 1 << 20
_FAULTS = {
    abi.FOREIGN_ADDRESS: "was given an address that is not on its device",
    abi.MISALIGNED: "made a misaligned access",
    abi.DIVERGED: "reached a word that involves the warp without all 32 lanes",
    abi.SHARED_OVERRUN: "wrote outside its shared memory",
}


class _Kernel:
    def __init__(self, unit: Unit, device: int) -> None:
        self.unit, self.device, self.shared_limit = unit, device, DEFAULT_SHARED_BYTES
        self.step, self.parameter_words = loader.address(unit), abi.parameter_words(unit)
        frame = ctypes.create_string_buffer(_LARGEST_FRAME)
        thread = (ctypes.c_int64 * abi.THREAD_WORDS)()
        thread[abi.STATE], thread[abi.FRAME] = abi.MEASURING, ctypes.addressof(frame) + 63 & -64
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.step)(thread)
        self.frame_bytes = thread[abi.FRAME_BYTES] + 63 & -64


@functools.lru_cache(maxsize=4096)
def _bound(kernel: _Kernel, blocks: int, threads: int, shared_bytes: int) -> Callable[..., int | None]:
    sizes = (kernel.step, blocks, threads, shared_bytes, kernel.frame_bytes)
    memory = (
        Scratch(dtypes.int64, threads * abi.THREAD_WORDS),
        Scratch(dtypes.uint8, threads * kernel.frame_bytes),
        Scratch(dtypes.uint8, shared_bytes + 2 * scheduler.MARGIN),
    )
    arguments = (Status(), *sizes, Word(dtypes.int64), _tag(kernel.device), *memory)
    launch = Launch(scheduler.run_blocks, blocks, 20.0 * threads, arguments)
    if kernel.unit.checked:
        return checked.bind(launch, f"the CUDA kernel {checked.name_of(kernel.unit.function)}")[0]
    return bind(launch)[0]


def _tag(device: int) -> int:
    return device + 1 << abi.TAG_SHIFT


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise AcceleratorError(f"CUDA error in the emulator: {problem}")


@dataclass
class _Graph:
    device: int
    thread: int  # that captured it
    nodes: dict[int, Callable[[], None]] = field(default_factory=dict)
    is_spoilt: bool = False
    source: int = 0  # of an executable


class EmulatedDriver:
    """Work is done as soon as it is queued, so streams and events only check that they are used as they may be."""

    is_emulated = True

    def __init__(self) -> None:
        self._count = int(os.environ.get("JITTENSOR_EMULATED_DEVICES", "1"))
        self.total_bytes = int(os.environ.get("JITTENSOR_EMULATED_MEMORY", 8 << 30))
        self._used_bytes = [0] * self._count
        self._thread = threading.local()
        self._lock = threading.RLock()
        self._sizes: dict[int, int] = {}
        self._starts: list[int] = []
        self._pinned: dict[int, int] = {}
        self._handles = itertools.count(0x1000)
        self._stream_devices: dict[int, int] = {}
        # For each event: its device, whether it is timed, and when it was recorded.
        self._events: dict[int, tuple[int, bool, float | None]] = {}
        self._captures: dict[int, _Graph] = {}
        self.graphs: dict[int, _Graph] = {}
        self.executables: dict[int, _Graph] = {}

    @property
    def _device(self) -> int:
        _require(hasattr(self._thread, "device"), "this thread has no context")
        return self._thread.device

    def device_count(self) -> int:
        return self._count

    def properties(self, index: int) -> Properties:
        multiprocessor = (MAX_SHARED_BYTES + 1024, 1536, 1 << 16)
        return Properties("jittensor emulator", 8, 0, self.total_bytes, 2, MAX_SHARED_BYTES, *multiprocessor, 4 << 20)

    def can_reach(self, index: int, peer: int) -> bool:
        return index != peer

    def connect(self, index: int, peer: int) -> None:
        _require(index == self._device != peer, "a device can connect only itself, to another")

    def activate(self, index: int) -> None:
        _require(0 <= index < self._count, f"there is no device {index}")
        self._thread.device = index

    def synchronize(self) -> None:
        device = self._device
        self._forbid_in_captures(lambda graph: graph.device == device)

    def allocate(self, size: int) -> int:
        _require(size > 0, "an allocation cannot be empty")
        self._forbid_in_captures()
        block = ctypes.c_void_p()
        with self._lock:
            if size > self.memory_info()[0] or LIBC.posix_memalign(block, ALIGNMENT, size) or not block.value:
                return 0
            ctypes.memset(block, scheduler.POISON, min(size, _POISONED_BYTES))
            address = block.value | _tag(self._device)
            self._used_bytes[self._device] += size
            self._sizes[address] = size
            bisect.insort(self._starts, address)
        return address

    def free(self, address: int) -> None:
        self._forbid_in_captures()
        with self._lock:
            _require(address in self._sizes, "that address was not allocated")
            LIBC.free(self.host_address(address, 0))
            self._used_bytes[(address >> abi.TAG_SHIFT) - 1] -= self._sizes.pop(address)
            self._starts.remove(address)

    def allocate_pinned(self, size: int) -> int:
        self._check_idle(0)
        block = ctypes.c_void_p()
        if LIBC.posix_memalign(block, ALIGNMENT, size) or not block.value:
            return 0
        self._pinned[block.value] = size
        return block.value

    def free_pinned(self, address: int) -> None:
        _require(self._pinned.pop(address, None) is not None, "that address was not pinned")
        LIBC.free(address)

    def is_pinned(self, address: int) -> bool:
        return any(start <= address < start + size for start, size in list(self._pinned.items()))

    def device_at(self, address: int) -> int | None:
        return (address >> abi.TAG_SHIFT) - 1 if address >> abi.TAG_SHIFT else None

    def memory_info(self) -> tuple[int, int]:
        return self.total_bytes - self._used_bytes[self._device], self.total_bytes

    def host_address(self, address: int, size: int) -> int:
        """Where `size` bytes at a host or device address really are."""
        if address >> abi.TAG_SHIFT:
            with self._lock:
                start = self._starts[bisect.bisect(self._starts, address) - 1] if self._starts else 0
                _require(start <= address <= start + self._sizes.get(start, 0) - size, "a copy is out of bounds")
        return address & (1 << abi.TAG_SHIFT) - 1

    def copy(self, target: int, source: int, size: int, stream: int) -> None:
        self._check_stream(stream)
        self._forbid_in_captures(lambda graph: graph is self._captures.get(stream))
        ctypes.memmove(self.host_address(target, size), self.host_address(source, size), size)

    def load(self, unit: Unit) -> _Kernel:
        self._forbid_in_captures()
        _require(8 * abi.parameter_words(unit) <= MAX_PARAMETER_BYTES, "a kernel has too many parameters")
        return _Kernel(unit, self._device)

    def allow_shared_memory(self, kernel: Any, size: int) -> None:
        _require(size <= MAX_SHARED_BYTES, f"a block cannot have {size} bytes of shared memory")
        kernel.shared_limit = size

    def launch(self, kernel: Any, *configuration: Any) -> tuple[int]:
        blocks, _, _, threads, _, _, shared_bytes, stream, parameters, _ = configuration
        self.enqueue(stream, self._work(kernel, blocks, threads, shared_bytes, parameters))
        return (0,)

    def enqueue(self, stream: int, work: Callable[[], None]) -> None:
        """Do the work now, unless the stream is capturing."""
        self._check_stream(stream)
        if graph := self._captures.get(stream):
            _require(not graph.is_spoilt, "the capture was spoilt by an earlier error")
            graph.nodes[next(self._handles)] = work
        else:
            work()

    def _work(self, kernel: Any, blocks: int, threads: int, shared_bytes: int, parameters: int) -> Callable[[], None]:
        name = kernel.unit.function.__name__
        _require(kernel.device == self._device, f"{name} was loaded on another device")
        _require(0 < blocks <= MAX_BLOCKS, f"{name} cannot have {blocks} blocks")
        _require(
            0 < threads <= MAX_THREADS and threads == kernel.unit.gpu.threads, f"{name} cannot have {threads} threads"
        )
        _require(shared_bytes <= kernel.shared_limit, f"{name} cannot have {shared_bytes} bytes of shared memory")
        words = ctypes.c_int64 * kernel.parameter_words
        copied = words.from_buffer_copy(words.from_address(ctypes.c_int64.from_address(parameters).value))

        def work() -> None:
            fault = _bound(kernel, blocks, threads, shared_bytes)(ctypes.addressof(copied))
            _require(fault is None, f"{name} {_FAULTS.get(fault or 0)}")

        return work

    def _check_stream(self, stream: int) -> None:
        device = self._device
        _require(not stream or self._stream_devices.get(stream) == device, "the stream is not of this device")

    def _forbid_in_captures(
        self, concerns: Callable[[_Graph], bool] = lambda graph: graph.thread == threading.get_ident()
    ) -> None:
        """By default, only in this thread's."""
        spoilt = list(filter(concerns, list(self._captures.values())))
        for graph in spoilt:
            graph.is_spoilt = True
        _require(not spoilt, "that is not permitted while a stream is capturing")

    def _check_idle(self, stream: int) -> None:
        self._check_stream(stream)
        self._forbid_in_captures(
            lambda graph: graph.thread == threading.get_ident() or graph is self._captures.get(stream)
        )

    def begin_capture(self, stream: int) -> None:
        self._check_stream(stream)
        _require(bool(stream) and stream not in self._captures, "the stream is the default one, or is capturing")
        self._captures[stream] = _Graph(self._device, threading.get_ident())

    def last_captured(self, stream: int) -> int:
        _require(stream in self._captures and not self._captures[stream].is_spoilt, "the stream is not capturing")
        return next(reversed(self._captures[stream].nodes))

    def end_capture(self, stream: int) -> int:
        _require(stream in self._captures, "the stream is not capturing")
        graph = self._captures.pop(stream)
        _require(graph.thread == threading.get_ident(), "another thread began the capture")
        _require(not graph.is_spoilt, "the capture was spoilt by an earlier error")
        self.graphs[handle := next(self._handles)] = graph
        return handle

    def instantiate(self, graph: int) -> int:
        _require(graph in self.graphs, "the graph does not exist")
        source, handle = self.graphs[graph], next(self._handles)
        self.executables[handle] = _Graph(source.device, source.thread, dict(source.nodes), source=graph)
        return handle

    def _executable(self, handle: int) -> _Graph:
        _require(handle in self.executables, "the executable graph does not exist")
        _require(self.executables[handle].device == self._device, "the graph is not of this device")
        return self.executables[handle]

    def update_kernel(
        self, executable: int, node: int, kernel: Any, blocks: int, threads: int, shared_bytes: int, parameters: int
    ) -> None:
        graph = self._executable(executable)
        _require(graph.source in self.graphs and node in graph.nodes, "the node is not in the executable's graph")
        graph.nodes[node] = self._work(kernel, blocks, threads, shared_bytes, parameters)

    def launch_graph(self, executable: int, stream: int) -> None:
        self._check_idle(stream)
        for work in self._executable(executable).nodes.values():
            work()

    def destroy_graph(self, graph: int) -> None:
        self._forbid_in_captures()
        _require(self.graphs.pop(graph, None) is not None, "the graph does not exist")

    def destroy_executable(self, executable: int) -> None:
        self._forbid_in_captures()
        _require(self.executables.pop(executable, None) is not None, "the executable graph does not exist")

    def create_stream(self, priority: int) -> int:
        self._stream_devices[stream := next(self._handles)] = self._device
        return stream

    def stream_is_done(self, stream: int) -> bool:
        self._check_idle(stream)
        return True

    def synchronize_stream(self, stream: int) -> None:
        self._check_idle(stream)

    def wait_for_event(self, stream: int, event: int) -> None:
        self._check_stream(stream)
        self.synchronize_event(event)

    def create_event(self, is_timed: bool, blocks_host: bool) -> int:
        self._events[event := next(self._handles)] = self._device, is_timed, None
        return event

    def record_event(self, event: int, stream: int) -> None:
        self.wait_for_event(stream, event)
        device, is_timed, _ = self._events[event]
        _require(device == self._device, "the event and the stream are of different devices")
        self._events[event] = device, is_timed, time.perf_counter()

    def event_is_done(self, event: int) -> bool:
        self.synchronize_event(event)
        return True

    def synchronize_event(self, event: int) -> None:
        _require(event in self._events, "the event does not exist")

    def elapsed_milliseconds(self, start: int, end: int) -> float:
        times = [when for _, is_timed, when in (self._events[start], self._events[end]) if is_timed and when]
        _require(len(times) == 2, "both events must be timed and recorded")
        return (times[1] - times[0]) * 1000

    def destroy_event(self, event: int) -> None:
        self.synchronize_event(event)
        del self._events[event]
