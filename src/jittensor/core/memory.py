"""Pools of memory. A freed block waits in the bin of its size, so a repeated step never calls the system allocator."""

from __future__ import annotations

import ctypes
import itertools
import mmap

from jittensor.core import devices

ALIGNMENT = 64
HUGE_PAGE = 2 << 20
# Larger blocks go back to the system at once.
MAX_POOLED_BYTES = 256 << 20
# The pool holds at most twice the most that was ever in use, plus this.
SLACK_BYTES = 64 << 20

_libc = ctypes.CDLL(None)
_libc.posix_memalign.argtypes = (ctypes.POINTER(ctypes.c_void_p), ctypes.c_size_t, ctypes.c_size_t)
_libc.free.argtypes, _libc.free.restype = (ctypes.c_void_p,), None
_libc.madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


class OutOfMemoryError(RuntimeError):
    """A device has no room for a tensor."""


class Bin(list[int]):
    """The addresses of free blocks of one size. Take one with `pop`, or else `grow`; return it with `append`."""

    __slots__ = ("device", "pool", "size")

    def __init__(self, device: devices.device, size: int = 0, pool: HostPool | None = None) -> None:
        self.device, self.size, self.pool = device, size, pool

    def grow(self) -> int:
        return self.pool.allocate(self) if self.pool else 0

    def take(self) -> int:
        try:
            return self.pop()
        except IndexError:
            return self.grow()


class _Unpooled(Bin):
    __slots__ = ()

    def append(self, address: int) -> None:
        if self.pool:
            self.pool.release(self, address)


class HostPool:
    def __init__(self) -> None:
        self.bins: dict[int, Bin] = {}
        self.reserved_bytes = 0
        self.peak_bytes = 0
        self.colours = itertools.cycle(range(0, 4096, 9 * ALIGNMENT))
        # Held here, since tensors are freed at exit, after this module's globals.
        self.free = _libc.free
        self.huge_page = HUGE_PAGE

    def bin(self, nbytes: int) -> Bin:
        # Four sizes to each doubling waste a fifth at most.
        step = max(ALIGNMENT, 1 << max(0, nbytes.bit_length() - 3))
        size = max(1, -(-nbytes // step)) * step
        if size not in self.bins:
            self.bins.setdefault(size, (Bin if size <= MAX_POOLED_BYTES else _Unpooled)(devices.CPU, size, self))
        return self.bins[size]

    def allocate(self, bin: Bin) -> int:
        if bin.size >= 1 << 16:
            self._trim(bin.size)
        address = self._from_system(bin.size)
        if not address:
            self.empty()
            address = self._from_system(bin.size)
        if not address:
            raise OutOfMemoryError(f"cannot allocate {bin.size:,} bytes on the CPU")
        self.reserved_bytes += bin.size
        return address

    def release(self, bin: Bin, address: int) -> None:
        self.reserved_bytes -= bin.size
        self.free(address - address % self.huge_page if bin.size >= self.huge_page else address)

    def empty(self, keep_bytes: int = 0) -> None:
        """Give free blocks back to the system, largest first, until the pool holds no more than `keep_bytes`."""
        for _, bin in sorted(self.bins.items(), reverse=True):
            while bin and self.reserved_bytes > keep_bytes:
                self.release(bin, bin.take())

    def used_bytes(self) -> int:
        return self.reserved_bytes - sum([len(bin) * size for size, bin in list(self.bins.items())])

    def _trim(self, wanted: int) -> None:
        self.peak_bytes = max(self.peak_bytes, self.used_bytes() + wanted)
        limit = 2 * self.peak_bytes + SLACK_BYTES - wanted
        if self.reserved_bytes > limit:
            self.empty(limit)

    def _from_system(self, size: int) -> int:
        block = ctypes.c_void_p()
        if size < HUGE_PAGE:
            return 0 if _libc.posix_memalign(block, ALIGNMENT, size) else block.value or 0
        if _libc.posix_memalign(block, HUGE_PAGE, size + 4096) or not block.value:
            return 0
        if hasattr(mmap, "MADV_HUGEPAGE"):
            _libc.madvise(block, size, mmap.MADV_HUGEPAGE)
        # Blocks that start at one offset in a page would compete for the same cache sets.
        return block.value + next(self.colours)


HOST_POOL = HostPool()
# For memory that something else owns, and for none at all.
FOREIGN = _Unpooled(devices.CPU)
_NOWHERE = _Unpooled(devices.META)


def bin_for(device: devices.device, nbytes: int) -> Bin:
    if device is devices.CPU:
        return HOST_POOL.bin(nbytes)
    if device is devices.META:
        return _NOWHERE
    raise RuntimeError(f"the device {device} is not available: tensors can be on cpu or meta")
