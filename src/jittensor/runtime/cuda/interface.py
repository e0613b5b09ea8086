"""What the rest of the runtime asks of a driver. Handles and addresses are opaque, and 0 is the default stream."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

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


class Driver(Protocol):
    """Unless it takes an index, a call concerns the device that this thread activated last."""

    is_emulated: bool

    def device_count(self) -> int: ...
    def properties(self, index: int) -> Properties: ...
    def activate(self, index: int) -> None: ...
    def synchronize(self) -> None: ...

    def allocate(self, size: int) -> int:
        """0 if the device has no room."""

    def free(self, address: int) -> None: ...
    def allocate_pinned(self, size: int) -> int:
        """Host memory that every device can reach at the same address; 0 if there is no room."""

    def free_pinned(self, address: int) -> None: ...
    def memory_info(self) -> tuple[int, int]:
        """The free and total bytes."""

    def copy(self, target: int, source: int, size: int, stream: int) -> None:
        """Queue a copy between any two of host and device memory. A pageable source may be reused at once."""

    def load(self, unit: Unit) -> Any: ...
    def allow_shared_memory(self, kernel: Any, size: int) -> None: ...
    def launch(self, kernel: Any, blocks: int, threads: int, shared_bytes: int, stream: int, parameters: int) -> None:
        """`parameters` is the address of a pointer to the kernel's block of parameters, which is copied at once."""

    def create_stream(self, priority: int) -> int: ...
    def stream_is_done(self, stream: int) -> bool: ...
    def synchronize_stream(self, stream: int) -> None: ...
    def wait_for_event(self, stream: int, event: int) -> None:
        """Make the stream's later work wait for the event. The host does not wait."""

    def create_event(self, is_timed: bool, blocks_host: bool) -> int: ...
    def record_event(self, event: int, stream: int) -> None: ...
    def event_is_done(self, event: int) -> bool: ...
    def synchronize_event(self, event: int) -> None: ...
    def elapsed_milliseconds(self, start: int, end: int) -> float: ...
    def destroy_event(self, event: int) -> None: ...
