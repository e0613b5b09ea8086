"""Device memory and pinned host memory, and copies to and from them."""

from __future__ import annotations

import ctypes
import threading

from jittensor.core import devices
from jittensor.core.memory import FOREIGN, Bin
from jittensor.core.storage import SharedBlock, UntypedStorage, in_bin
from jittensor.runtime.cuda import failures, session
from jittensor.runtime.cuda.allocator import Cache, CachedBin, block_size
from jittensor.runtime.cuda.session import Stream, enter, mark, order_after, resolve

__all__ = ["bin_for", "resolve", "transfer"]

_LARGEST_ELEMENT = 16


class _SharedBin(Bin):
    """Stands in for the bin of one storage that other streams use. Its block goes back once they have finished."""

    __slots__ = ("address", "events", "home", "streams")

    def __init__(self, home: CachedBin) -> None:
        super().__init__(home.device, home.size)
        self.home, self.address = home, 0
        self.streams: set[Stream] = set()
        self.events: list[int] = []

    def append(self, address: int) -> None:
        cache, self.address = self.home.cache, address
        cache.allocated_bytes -= self.size
        cache.freed.append(self)  # type: ignore[attr-defined]


class _DriverCache(Cache):
    def __init__(self, device: devices.device) -> None:
        super().__init__(device)
        self.freed: list[_SharedBin] = []
        self._reclaiming = threading.RLock()

    def enter(self) -> None:
        enter(self.device)

    def reclaim(self, wait: bool) -> None:
        if not self.freed:
            return
        driver = session.driver()
        with self._reclaiming:
            batch = self.freed[:]
            for block in batch:
                block.events += [mark(stream) for stream in block.streams]
                block.streams.clear()
            self.enter()
            # Later events seldom happen before earlier ones, so the first that is pending ends the search.
            for block in batch:
                for event in block.events if wait else ():
                    driver.synchronize_event(event)
                if not all(map(driver.event_is_done, block.events)):
                    return
                del self.freed[0]
                block.home.put(block.address)
                for event in block.events:
                    driver.destroy_event(event)


class DeviceCache(_DriverCache):
    def from_system(self, size: int) -> int:
        failures.mailbox(self.device)  # made first, so that reporting an error never needs memory
        self.enter()
        return session.driver().allocate(size)

    def to_system(self, addresses: list[int]) -> None:
        session.synchronize(self.device)
        for address in addresses:
            session.driver().free(address)


class PinnedCache(_DriverCache):
    """Host memory that a device can copy while the host goes on."""

    def enter(self) -> None:
        enter(session.current_device())

    def from_system(self, size: int) -> int:
        self.enter()
        return session.driver().allocate_pinned(size)

    def to_system(self, addresses: list[int]) -> None:
        self.enter()
        for address in addresses:
            session.driver().free_pinned(address)


cache_of = session.once(DeviceCache)
PINNED_CACHE = PinnedCache(devices.CPU)


def bin_for(device: devices.device, nbytes: int) -> Bin:
    return cache_of(device)[enter(device).stream][block_size(nbytes)]


def pinned_storage(nbytes: int) -> UntypedStorage:
    PINNED_CACHE.enter()
    return in_bin(PINNED_CACHE[None][block_size(nbytes)], nbytes)


def is_pinned(storage: UntypedStorage) -> bool:
    if storage.bin is FOREIGN and session.is_initialized():
        PINNED_CACHE.enter()
        return session.driver().is_pinned(storage.address)
    return storage.device is devices.CPU and isinstance(storage.bin, CachedBin | _SharedBin)


def record_stream(storage: UntypedStorage, stream: Stream) -> bool:
    """Once the storage is freed, keep its memory until the stream has caught up. False if the memory is not ours."""
    if isinstance(storage.bin, SharedBlock):
        storage = storage.bin.block
    if isinstance(storage.bin, CachedBin):
        storage.bin = _SharedBin(storage.bin)
    if not isinstance(storage.bin, _SharedBin):
        return False
    storage.bin.streams.add(stream)
    return True


@session.once
def _connect(source: devices.device, target: devices.device) -> None:
    enter(source)
    session.driver().connect(source.index or 0, target.index or 0)


def transfer(
    target: UntypedStorage,
    target_address: int,
    source: UntypedStorage,
    source_address: int,
    size: int,
    non_blocking: bool,
) -> None:
    """Copy bytes, at least one end of which is on a CUDA device."""
    if devices.CPU not in (target.device, source.device):
        _copy_on_devices(target.device, target_address, source.device, source_address, size)
        return
    host, device = (target, source.device) if target.device is devices.CPU else (source, target.device)
    if not non_blocking:
        waits = True
    elif host is source and size <= _LARGEST_ELEMENT:
        # A 0-d operand counts with its value at the call, even if it is pinned.
        snapshot = (ctypes.c_char * size).from_buffer_copy(ctypes.string_at(source_address, size))
        source_address, waits = ctypes.addressof(snapshot), False
    elif is_pinned(host):
        waits = not record_stream(host, enter(device).stream)
    else:
        waits = host is target
    stream = enter(device).stream
    session.driver().copy(target_address, source_address, size, stream.handle)
    if waits:
        failures.synchronize(stream)


def _copy_on_devices(
    target: devices.device, target_address: int, source: devices.device, source_address: int, size: int
) -> None:
    writer, reader = enter(target).stream, enter(source).stream
    if target is not source:
        _connect(source, target)
    order_after(reader, writer)
    session.driver().copy(target_address, source_address, size, reader.handle)
    order_after(writer, reader)
