"""Places temporary blocks in a few slabs, where those that are not needed at the same time share memory."""

from __future__ import annotations

from bisect import insort
from dataclasses import dataclass, field

from jittensor.core import devices
from jittensor.core.memory import MAX_POOLED_BYTES

# What CUDA's allocator promises, and a multiple of what the CPU's does.
_ALIGNMENT = 256
_PAGE = 4096


@dataclass(eq=False)
class Slab:
    device: devices.device
    length: int = 0
    # The start and end of each block that is in use, in order.
    taken: list[tuple[int, int]] = field(default_factory=list)

    def first_gap(self, size: int) -> int:
        start = 0
        for begin, end in self.taken:
            if begin - start >= size:
                break
            start = end
        return start


class Arena:
    """A slab is no larger than the memory pool keeps, unless one block is."""

    def __init__(self) -> None:
        self.slabs: list[Slab] = []
        self.places: dict[int, tuple[Slab, int]] = {}
        self._spans: dict[int, tuple[int, int]] = {}

    def take(self, block: int, length: int, device: devices.device) -> None:
        size = -(-max(length, 1) // _ALIGNMENT) * _ALIGNMENT
        # Blocks that start at one offset in a page would compete for the same cache sets.
        size += 3 * _ALIGNMENT * (size % _PAGE == 0)
        for slab in self.slabs:
            if slab.device is device and (start := slab.first_gap(size)) + size <= max(slab.length, MAX_POOLED_BYTES):
                break
        else:
            slab, start = Slab(device), 0
            self.slabs.append(slab)
        slab.length = max(slab.length, start + size)
        insort(slab.taken, (start, start + size))
        self.places[block], self._spans[block] = (slab, start), (start, start + size)

    def free(self, block: int) -> None:
        if block in self._spans:
            self.places[block][0].taken.remove(self._spans.pop(block))

    def inherit(self, block: int, dying: int) -> None:
        """`block` takes the very place of one that its step reads for the last time."""
        self.places[block], self._spans[block] = self.places[dying], self._spans.pop(dying)
