"""The caching allocator. The driver's own calls are slow and wait for the device, so a repeated step makes none.

A freed block waits in the bin of its exact size and stream, where no later work can overtake its use. Bins are filled
from heaps, which cut blocks out of large segments. When shapes vary, idle blocks go back to their heap and merge.
Freeing never calls the driver, so it is safe in the garbage collector, at exit and in a forked child.
"""

from __future__ import annotations

import bisect
import threading
from collections.abc import Hashable

from jittensor.core import devices
from jittensor.core.memory import Bin, OutOfMemoryError

BLOCK_STEP = 512
# The driver maps memory in pages of this size.
SEGMENT_STEP = 2 << 20
# Small blocks have segments of their own, so that one that lives long does not hold a large segment.
LARGEST_SMALL_BLOCK = 1 << 20
SHARED_SEGMENT = 20 << 20
# Beyond these multiples of the peak use, plus the slack, a cache merges idle blocks, or gives up idle segments,
# before it grows.
MERGE_RATIO, RELEASE_RATIO, SLACK_BYTES = 1.5, 3, 64 << 20
MAX_BINS = 4096


def _rounded(size: int, step: int) -> int:
    return max(1, -(-size // step)) * step


def block_size(nbytes: int) -> int:
    return _rounded(nbytes, BLOCK_STEP)


class CachedBin(Bin):
    __slots__ = ("cache", "heap")
    # Takes a block back without counting it.
    put = list.append

    def __init__(self, cache: Cache, heap: Heap, size: int) -> None:
        super().__init__(cache.device, size)
        self.cache, self.heap = cache, heap

    def take(self) -> int:
        cache = self.cache
        try:
            address = self.pop()
        except IndexError:
            address = 0
        address = address or cache.find_block(self)
        cache.allocated_bytes = allocated = cache.allocated_bytes + self.size
        if allocated > cache.peak_allocated_bytes:
            cache.peak_allocated_bytes = allocated
        return address

    def append(self, address: int) -> None:
        self.cache.allocated_bytes -= self.size
        self.put(address)


class Heap:
    """Segments, cut into blocks that belong to bins and gaps that do not."""

    def __init__(self) -> None:
        self.segments: dict[int, int] = {}
        self.owners: dict[int, CachedBin] = {}
        # The gaps: as sorted sizes and starts, by start, and by end.
        self._gaps: list[tuple[int, int]] = []
        self._size_from: dict[int, int] = {}
        self._start_before: dict[int, int] = {}

    def add_segment(self, start: int, size: int) -> None:
        self.segments[start] = size
        self._add_gap(start, size)

    def cut(self, bin: CachedBin) -> int:
        """A block from the smallest gap that fits; 0 if none does."""
        position = bisect.bisect_left(self._gaps, (bin.size, 0))
        if position == len(self._gaps):
            return 0
        start = self._gaps[position][1]
        if rest := self._remove_gap(start) - bin.size:
            self._add_gap(start + bin.size, rest)
        self.owners[start] = bin
        return start

    def merge_idle_blocks(self) -> None:
        for bin in list(self.owners.values()):
            while bin:
                try:
                    start = bin.pop()
                except IndexError:  # another thread took it
                    break
                del self.owners[start]
                end = start + bin.size
                # Segments may be neighbours, but no block can span two.
                if end in self._size_from and end not in self.segments:
                    end += self._remove_gap(end)
                if start in self._start_before and start not in self.segments:
                    start -= self._remove_gap(self._start_before[start])
                self._add_gap(start, end - start)

    def remove_idle_segments(self) -> dict[int, int]:
        self.merge_idle_blocks()
        idle = {start: size for start, size in self.segments.items() if self._size_from.get(start) == size}
        for start in idle:
            self._remove_gap(start)
            del self.segments[start]
        return idle

    def _add_gap(self, start: int, size: int) -> None:
        self._size_from[start], self._start_before[start + size] = size, start
        bisect.insort(self._gaps, (size, start))

    def _remove_gap(self, start: int) -> int:
        size = self._size_from.pop(start)
        del self._start_before[start + size], self._gaps[bisect.bisect_left(self._gaps, (size, start))]
        return size


class Arena(dict[int, CachedBin]):
    """One stream's bins, by `block_size`."""

    def __init__(self, cache: Cache) -> None:
        self.cache, self.heaps = cache, (Heap(), Heap())

    def __missing__(self, size: int) -> CachedBin:
        if len(self) >= MAX_BINS:
            self.clear()  # the heaps still know the bins that have blocks
        return self.setdefault(size, CachedBin(self.cache, self.heaps[size > LARGEST_SMALL_BLOCK], size))


class Cache(dict[Hashable, Arena]):
    """All the memory of one device: an arena for each stream."""

    def __init__(self, device: devices.device) -> None:
        self.device = device
        self.allocated_bytes = self.peak_allocated_bytes = self.reserved_bytes = self.peak_reserved_bytes = 0
        self.retries = self.refusals = self.segments_made = self.segments_freed = 0
        self.limit_bytes = 1 << 62
        self._earlier_peak_bytes = 0
        self._lock = threading.RLock()

    def __missing__(self, stream: Hashable) -> Arena:
        return self.setdefault(stream, Arena(self))

    def from_system(self, size: int) -> int:
        """A new segment; 0 if there is no room."""
        raise NotImplementedError

    def to_system(self, addresses: list[int]) -> None:
        raise NotImplementedError

    def reclaim(self, wait: bool) -> None:
        """Return to their bins the freed blocks that other streams have finished with."""
        raise NotImplementedError

    def heaps(self) -> list[Heap]:
        return [heap for arena in list(self.values()) for heap in arena.heaps]

    def reset_peaks(self) -> None:
        self._earlier_peak_bytes = max(self._earlier_peak_bytes, self.peak_allocated_bytes)
        self.peak_allocated_bytes, self.peak_reserved_bytes = self.allocated_bytes, self.reserved_bytes

    def find_block(self, bin: CachedBin) -> int:
        """A block for a bin that is empty."""
        self.reclaim(wait=False)
        try:
            return bin.pop()
        except IndexError:
            pass
        with self._lock:
            if address := bin.heap.cut(bin) or self._grow_within_budget(bin) or self._retry(bin):
                return address
            self.refusals += 1
        raise OutOfMemoryError(
            f"{'pinned memory' if self.device is devices.CPU else 'CUDA'} out of memory on {self.device}: cannot "
            f"allocate {bin.size:,} bytes beside the {self.allocated_bytes:,} in use ({self.reserved_bytes:,} reserved)"
        )

    def empty(self) -> None:
        """Give back every segment that holds no tensor."""
        self.reclaim(wait=True)
        with self._lock:
            idle = {start: size for heap in self.heaps() for start, size in heap.remove_idle_segments().items()}
            self.reserved_bytes -= sum(idle.values())
            self.segments_freed += len(idle)
            if idle:
                self.to_system(list(idle))

    def _grow_within_budget(self, bin: CachedBin) -> int:
        peak = max(self._earlier_peak_bytes, self.peak_allocated_bytes, self.allocated_bytes + bin.size)
        wanted = self.reserved_bytes + bin.size - SLACK_BYTES
        if wanted > MERGE_RATIO * peak:
            bin.heap.merge_idle_blocks()
            if address := bin.heap.cut(bin):
                return address
        if wanted > RELEASE_RATIO * peak and bin.size > LARGEST_SMALL_BLOCK:
            self.empty()
        return self._grow(bin, SHARED_SEGMENT if LARGEST_SMALL_BLOCK < bin.size <= SHARED_SEGMENT // 2 else bin.size)

    def _retry(self, bin: CachedBin) -> int:
        bin.heap.merge_idle_blocks()
        if address := bin.heap.cut(bin):
            return address
        self.retries += 1
        self.empty()
        return bin.heap.cut(bin) or self._grow(bin, bin.size)

    def _grow(self, bin: CachedBin, size: int) -> int:
        size = _rounded(size, SEGMENT_STEP)
        if self.reserved_bytes + size > self.limit_bytes or not (start := self.from_system(size)):
            return 0
        self.segments_made += 1
        self.reserved_bytes += size
        self.peak_reserved_bytes = max(self.peak_reserved_bytes, self.reserved_bytes)
        bin.heap.add_segment(start, size)
        return bin.heap.cut(bin)
