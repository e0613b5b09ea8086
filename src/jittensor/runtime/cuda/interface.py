"""What the rest of the runtime asks of a driver. Handles and addresses are opaque, and 0 is the default stream."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from collections.abc import Callable

    from jittensor.codegen.loader import Unit


class AcceleratorError(RuntimeError):
    """The CUDA driver reported an error."""


class Properties(NamedTuple):
    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int
    shared_memory_per_block_optin: int
    shared_memory_per_multiprocessor: int
    max_threads_per_multi_processor: int
    regs_per_multiprocessor: int
    L2_cache_size: int
    shared_memory_per_block: int = 48 << 10
    max_threads_per_block: int = 1024
    warp_size: int = 32


class Driver(Protocol):
    """Unless it takes an index, a call concerns the device that this thread activated last."""

    is_emulated: bool

    @property
    def launch(self) -> Callable[..., tuple[int]]:
        """`cuLaunchKernel`, unwrapped for speed. It returns its status, which is 0 for success, in a tuple.

        It takes a kernel, three sizes of the grid and three of a block, bytes of shared memory, a stream (None for the
        default), the address of a pointer to the block of parameters, which is copied at once, and 0.
        """

    def device_count(self) -> int: ...
    def properties(self, index: int) -> Properties: ...
    def activate(self, index: int) -> None: ...
    def synchronize(self) -> None: ...
    def can_reach(self, index: int, peer: int) -> bool: ...
    def connect(self, index: int, peer: int) -> None:
        """Let the active device, `index`, copy straight to another, if it can."""

    def allocate(self, size: int) -> int:
        """0 if the device has no room."""

    def free(self, address: int) -> None: ...
    def allocate_pinned(self, size: int) -> int:
        """Host memory that every device can reach at the same address; 0 if there is no room."""

    def free_pinned(self, address: int) -> None: ...
    def is_pinned(self, address: int) -> bool:
        """Whether a copy at this host address may outlast the call that queues it."""

    def device_at(self, address: int) -> int | None:
        """The index of the device that an address belongs to; None for pageable memory."""

    def memory_info(self) -> tuple[int, int]:
        """The free and total bytes."""

    def copy(self, target: int, source: int, size: int, stream: int) -> None:
        """Queue a copy between any two of host and device memory. A pageable source may be reused at once."""

    def load(self, unit: Unit) -> Any: ...
    def allow_shared_memory(self, kernel: Any, size: int) -> None: ...

    def create_stream(self, priority: int) -> int: ...
    def stream_is_done(self, stream: int) -> bool: ...
    def synchronize_stream(self, stream: int) -> None: ...
    def wait_for_event(self, stream: int, event: int) -> None:
        """Make the stream's later work wait for the event. The host does not wait."""

    def begin_capture(self, stream: int) -> None:
        """Until `end_capture`, what is put on the stream joins a graph and does not run. This thread must not wait."""

    def last_captured(self, stream: int) -> Any:
        """The node of the kernel that was just launched on a capturing stream."""

    def end_capture(self, stream: int) -> Any:
        """The graph. If the capture broke a rule this raises, and the stream is usable again."""

    def instantiate(self, graph: Any) -> Any: ...
    def update_kernel(
        self, executable: Any, node: Any, kernel: Any, blocks: int, threads: int, shared_bytes: int, parameters: int
    ) -> None:
        """For later launches only. The node's graph must still exist. `parameters` is as for `launch`."""

    def launch_graph(self, executable: Any, stream: int) -> None: ...
    def destroy_graph(self, graph: Any) -> None: ...
    def destroy_executable(self, executable: Any) -> None:
        """Its launches that are queued still run."""

    def create_event(self, is_timed: bool, blocks_host: bool) -> int: ...
    def record_event(self, event: int, stream: int) -> None: ...
    def event_is_done(self, event: int) -> bool: ...
    def synchronize_event(self, event: int) -> None: ...
    def elapsed_milliseconds(self, start: int, end: int) -> float: ...
    def destroy_event(self, event: int) -> None: ...
