"""Pools of memory. A freed block waits in the bin of its size, so a repeated step never calls the system allocator."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import mmap
import sys
from collections.abc import Hashable
from operator import attrgetter

from jittensor.core import devices
from jittensor.core.interrupts import started_surely

ALIGNMENT = 64
HUGE_PAGE = 2 << 20
# Larger blocks of host memory go back to the system at once.
MAX_POOLED_BYTES = 256 << 20
# From this size on, a free block of host memory also serves sizes down to a quarter of its own.
LENDING_BYTES = 2 * HUGE_PAGE
# A pool holds at most twice the most that was ever in use, plus this.
SLACK_BYTES = 64 << 20

LIBC = ctypes.CDLL(None)
LIBC.posix_memalign.argtypes = (ctypes.POINTER(ctypes.c_void_p), ctypes.c_size_t, ctypes.c_size_t)
LIBC.free.argtypes, LIBC.free.restype = (ctypes.c_void_p,), None
LIBC.madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


class OutOfMemoryError(RuntimeError):
    """A device has no room for a tensor."""


class Bin(list[int]):
    """The addresses of free blocks of one size. Get one with `take`, and return it with `append`."""

    __slots__ = ("device", "pool", "size")
    # `bin << address` is `append` for a finaliser, which would lose an interrupt: Python sees none after an operator.
    __lshift__ = list.append

    def __init_subclass__(cls) -> None:
        cls.__lshift__ = cls.append  # type: ignore[assignment]

    def __init__(self, device: devices.device, size: int = 0, pool: Pool | None = None) -> None:
        self.device, self.size, self.pool = device, size, pool

    def grow(self) -> int:
        return self.pool.allocate(self.size) if self.pool else 0

    def take(self) -> int:
        try:
            return self.pop()
        except IndexError:
            pass
        return self.grow()


class Unpooled(Bin):
    """It keeps nothing. Without a pool, it is for memory that something else owns."""

    __slots__ = ()

    @started_surely
    def append(self, address: int) -> None:
        if self.pool:
            self.pool.release(address, self.size)


def size_class(nbytes: int, smallest: int) -> int:
    """Four sizes to each doubling waste a fifth at most."""
    step = max(smallest, 1 << max(0, nbytes.bit_length() - 3))
    return max(1, -(-nbytes // step)) * step


class Pool:
    def __init__(self, device: devices.device) -> None:
        self.device = device
        self.bins: dict[Hashable, Bin] = {}
        self.reserved_bytes = self.peak_reserved_bytes = self.peak_bytes = self.retries = 0

    def from_system(self, size: int) -> int:
        """A new block; 0 if there is no room."""
        raise NotImplementedError

    def to_system(self, address: int, size: int) -> None:
        raise NotImplementedError

    def allocate(self, size: int) -> int:
        if size >= 1 << 16:
            self._trim(size)
        address = self.from_system(size)
        if not address:
            self.retries += 1
            self.empty()
            address = self.from_system(size)
        if not address:
            problem = f"cannot allocate {size:,} bytes beside the {self.reserved_bytes:,} in use"
            raise OutOfMemoryError(f"{self.device} is out of memory: {problem}")
        self.reserved_bytes += size
        self.peak_reserved_bytes = max(self.peak_reserved_bytes, self.reserved_bytes)
        return address

    def release(self, address: int, size: int) -> None:
        self.reserved_bytes -= size
        self.to_system(address, size)

    def empty(self, keep_bytes: int = 0) -> None:
        """Give free blocks back to the system, largest first, until the pool holds no more than `keep_bytes`."""
        for bin in sorted(self.bins.values(), key=attrgetter("size"), reverse=True):
            while self.reserved_bytes > keep_bytes:
                try:
                    address = bin.pop()
                except IndexError:
                    break
                self.release(address, bin.size)

    def used_bytes(self) -> int:
        return self.reserved_bytes - sum([len(bin) * bin.size for bin in list(self.bins.values())])

    def _trim(self, wanted: int) -> None:
        used = self.used_bytes()
        limit = 2 * max(self.peak_bytes, used + wanted) + SLACK_BYTES - wanted
        self.peak_bytes = max(self.peak_bytes, used + min(wanted, MAX_POOLED_BYTES))
        if self.reserved_bytes > limit:
            self.empty(limit)


class HostPool(Pool):
    def __init__(self) -> None:
        super().__init__(devices.CPU)
        self.colours = itertools.cycle(range(0, 4096, 9 * ALIGNMENT))
        # The true size of each large block, which may be in the bin of a smaller size.
        self.capacities: dict[int, int] = {}
        # Held here, since tensors are freed at exit, after this module's globals.
        self.free, self.huge_page = LIBC.free, HUGE_PAGE

    def bin(self, nbytes: int) -> Bin:
        size = size_class(nbytes, ALIGNMENT)
        if size not in self.bins:
            self.bins.setdefault(size, (Bin if size <= MAX_POOLED_BYTES else Unpooled)(devices.CPU, size, self))
        return self.bins[size]

    def allocate(self, size: int) -> int:
        if not LENDING_BYTES <= size <= MAX_POOLED_BYTES:
            return super().allocate(size)
        # A network's layers halve in size, and without this each would keep spare blocks of its own.
        for capacity, address, bin in sorted(self._free_large_blocks()):
            if size <= capacity <= 4 * size:
                with contextlib.suppress(ValueError):  # another thread took it
                    bin.remove(address)
                    if self.capacities[address] == capacity:
                        return address
                    bin.append(address)  # another thread released it, and this is a new block in its place
        address = super().allocate(size)
        self.capacities[address] = size
        return address

    def _free_large_blocks(self) -> list[tuple[int, int, Bin]]:
        bins = [bin for bin in list(self.bins.values()) if bin.size >= LENDING_BYTES]
        return [(self.capacities.get(address, 0), address, bin) for bin in bins for address in list(bin)]

    def used_bytes(self) -> int:
        return super().used_bytes() - sum(
            [max(0, capacity - bin.size) for capacity, _, bin in self._free_large_blocks()]
        )

    def release(self, address: int, size: int) -> None:
        super().release(address, self.capacities.pop(address, size))

    def from_system(self, size: int) -> int:
        if size > sys.maxsize:  # ctypes would pass only its low bits
            return 0
        block = ctypes.c_void_p()
        if size < HUGE_PAGE:
            return 0 if LIBC.posix_memalign(block, ALIGNMENT, size) else block.value or 0
        if LIBC.posix_memalign(block, HUGE_PAGE, size + 4096) or not block.value:
            return 0
        if hasattr(mmap, "MADV_HUGEPAGE"):
            LIBC.madvise(block, size, mmap.MADV_HUGEPAGE)
        # Blocks that start at one offset in a page would compete for the same cache sets.
        return block.value + next(self.colours)

    def to_system(self, address: int, size: int) -> None:
        self.free(address - address % self.huge_page if size >= self.huge_page else address)


HOST_POOL = HostPool()
FOREIGN = Unpooled(devices.CPU)
_NOWHERE = Unpooled(devices.META)


def bin_for(device: devices.device, nbytes: int) -> Bin:
    if device is devices.CPU:
        return HOST_POOL.bin(nbytes)
    return _NOWHERE if device is devices.META else devices.backend(device.type).bin_for(device, nbytes)
