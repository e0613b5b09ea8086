"""Device memory and pinned host memory, and copies to and from them.

A freed block goes back to the bin of the stream that it was allocated on, where no later work can overtake its use.
"""

from __future__ import annotations

import functools

from jittensor.core import devices
from jittensor.core.memory import Bin, Pool, size_class
from jittensor.core.storage import UntypedStorage
from jittensor.runtime.cuda import failures, session
from jittensor.runtime.cuda.session import Stream, enter, resolve

__all__ = ["bin_for", "resolve", "transfer"]

SMALLEST_BLOCK = 512


class DeviceBin(Bin):
    """It counts what is taken and returned."""

    __slots__ = ()
    pool: DevicePool

    def take(self) -> int:
        address, pool = super().take(), self.pool
        pool.allocated_bytes += self.size
        pool.allocations += 1
        if pool.allocated_bytes > pool.peak_allocated_bytes:
            pool.peak_allocated_bytes = pool.allocated_bytes
        return address

    def append(self, address: int) -> None:
        self.pool.allocated_bytes -= self.size
        list.append(self, address)


class DevicePool(Pool):
    def __init__(self, device: devices.device) -> None:
        super().__init__(device)
        self.allocated_bytes = self.peak_allocated_bytes = self.allocations = 0

    def bin(self, nbytes: int, stream: Stream) -> Bin:
        size = size_class(nbytes, SMALLEST_BLOCK)
        found = self.bins.get((size, stream))
        return self.bins.setdefault((size, stream), DeviceBin(self.device, size, self)) if found is None else found

    def from_system(self, size: int) -> int:
        failures.mailbox(self.device)  # made first, so that reporting an error never needs memory
        enter(self.device)
        return session.driver().allocate(size)

    def to_system(self, address: int, size: int) -> None:
        enter(self.device)
        session.driver().synchronize()
        session.driver().free(address)


class PinnedPool(Pool):
    """Host memory that a device can copy while the host goes on."""

    def bin(self, nbytes: int) -> Bin:
        size = size_class(nbytes, SMALLEST_BLOCK)
        _release_finished()
        return self.bins.setdefault(size, Bin(devices.CPU, size, self))

    def from_system(self, size: int) -> int:
        enter(resolve(devices.device("cuda")))
        return session.driver().allocate_pinned(size)

    def to_system(self, address: int, size: int) -> None:
        enter(resolve(devices.device("cuda")))
        session.driver().free_pinned(address)


pool_of = functools.cache(DevicePool)
PINNED_POOL = PinnedPool(devices.CPU)
# Events, each with what must stay alive until it has happened.
_in_flight: dict[int, object] = {}


def bin_for(device: devices.device, nbytes: int) -> Bin:
    return pool_of(device).bin(nbytes, enter(device).stream)


def is_pinned(storage: UntypedStorage) -> bool:
    return storage.bin.pool is PINNED_POOL


def mark(stream: Stream) -> int:
    """A new event after the work that is in a stream now."""
    enter(stream.device)
    event = session.driver().create_event(is_timed=False, blocks_host=False)
    session.driver().record_event(event, stream.handle)
    return event


def order_after(later: Stream, earlier: Stream) -> None:
    """Make what is queued on one stream from now on wait for what is in another now."""
    event = mark(earlier)
    enter(later.device)
    session.driver().wait_for_event(later.handle, event)
    session.driver().destroy_event(event)


def keep_alive(value: object, stream: Stream) -> None:
    """Hold `value` until the work that is in a stream now is done."""
    _in_flight[mark(stream)] = value
    _release_finished()


def _release_finished() -> None:
    for event in list(_in_flight):
        if session.driver().event_is_done(event) and _in_flight.pop(event, None) is not None:
            session.driver().destroy_event(event)


def transfer(
    target: UntypedStorage,
    target_address: int,
    source: UntypedStorage,
    source_address: int,
    size: int,
    non_blocking: bool,
) -> None:
    """Copy bytes, at least one end of which is on a CUDA device."""
    streams = [enter(end.device).stream for end in (source, target) if end.device is not devices.CPU]
    stream, other = streams[0], streams[-1]
    if other is not stream:
        order_after(stream, other)
    enter(stream.device)
    session.driver().copy(target_address, source_address, size, stream.handle)
    if other is not stream:
        order_after(other, stream)
    elif len(streams) == 1:
        host = target if target.device is devices.CPU else source
        if is_pinned(host) and non_blocking:
            keep_alive(host, stream)
        elif is_pinned(host) or host is target:
            failures.synchronize(stream)
