"""Where the components of a nested tensor lie along one axis of its values."""

from __future__ import annotations

import ctypes
import weakref
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import prod
from operator import add, sub
from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.ragged import RaggedSize
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, allocate
from jittensor.dispatch import aten, private
from jittensor.kernels.index.meta import INDEX_TYPES

# By the `id` of each living tensor of lengths, or else of offsets: what it held, and the ragged size that it gave.
_given: dict[int, tuple[Any, tuple[Any, ...]]] = {}


@dataclass(frozen=True)
class Irregular:
    """The size of a dimension in which the components of a strided nested tensor differ."""

    sizes: Shape

    def __repr__(self) -> str:
        return "*"


def integers(items: Sequence[int], device: devices.device = devices.CPU) -> Tensor:
    tensor = allocate(Spec.of((len(items),), dtypes.int64))
    words = array("q", items).tobytes()
    ctypes.memmove(tensor.data_ptr(), words, len(words))
    return tensor.to(device)


class Runs:
    """Component `i` has the `lengths[i]` rows from `offsets[i]`, out of `rows`. The numbers are checked, and private.

    In the jagged layout, a run is the ragged dimension. In the strided one, it is `rank` neighbouring dimensions,
    flattened, whose sizes are `blocks[i]`. `bounds` has the offsets and the lengths, and is None on the meta device.
    """

    def __init__(
        self, count: int, rows: int, bounds: tuple[Shape, Shape] | None, blocks: Sequence[Shape] | None = None
    ) -> None:
        self.count, self.rows, self.bounds, self.blocks = count, rows, bounds, blocks
        self.layout = devices.jagged if blocks is None else devices.strided
        self.sizes: tuple[Any, ...] = (RaggedSize(),) if blocks is None else sizes_of(blocks)
        self.rank = len(self.sizes)
        self.has_lengths = False
        # What the maker of a jagged tensor said of its shortest and longest components.
        self.extremes: tuple[int | None, int | None] = (None, None)
        self.index_type = dtypes.int64
        self.specs: dict[tuple[Spec, int], Spec] = {}
        self._private: dict[tuple[str, devices.device], Tensor] = {}
        self._public: dict[tuple[str, devices.device], tuple[Tensor, int]] = {}

    @staticmethod
    def adjacent(lengths: Sequence[int], blocks: Sequence[Shape] | None = None) -> Runs:
        offsets = tuple(accumulate(lengths, initial=0))
        runs = Runs(len(lengths), offsets[-1], (offsets, tuple(lengths)), blocks)
        runs.extremes = (runs.shortest, runs.longest)
        return runs

    @staticmethod
    def of_blocks(blocks: Sequence[Shape]) -> Runs:
        return Runs.adjacent([prod(block) for block in blocks], blocks)

    @staticmethod
    def scattered(rows: int, starts: Sequence[int], lengths: Sequence[int], blocks: Sequence[Shape] | None) -> Runs:
        offsets = (*starts, starts[-1] + lengths[-1] if starts else 0)
        runs = Runs(len(lengths), rows, (offsets, tuple(lengths)), blocks)
        runs.has_lengths = _differences(offsets) != runs.lengths
        runs.extremes = (runs.shortest, runs.longest)
        return runs

    @property
    def offsets(self) -> Shape:
        return self._known_bounds()[0]

    @property
    def lengths(self) -> Shape:
        return self._known_bounds()[1]

    def _known_bounds(self) -> tuple[Shape, Shape]:
        if self.bounds is None:
            raise RuntimeError("it needs the components' lengths, but the offsets were on the meta device")
        return self.bounds

    @cached_property
    def shortest(self) -> int:
        return min(self.lengths, default=0) if self.bounds else self.extremes[0] or 0

    @cached_property
    def longest(self) -> int:
        return max(self.lengths, default=0) if self.bounds else self.extremes[1] or self.rows

    @cached_property
    def has_holes(self) -> bool:
        """Whether the runs may fail to cover the rows in order."""
        return self.has_lengths or (self.bounds is not None and (self.offsets[0], self.offsets[-1]) != (0, self.rows))

    @cached_property
    def covered(self) -> int:
        return sum(self.lengths) if self.has_holes and self.bounds else self.rows

    @cached_property
    def without_holes(self) -> Runs:
        return Runs.adjacent(self.lengths, self.blocks)

    def matches(self, other: Runs) -> bool:
        """Whether values that follow these runs follow the others too."""
        if self is other or self.blocks is None:
            return self.sizes == other.sizes
        return self.blocks == other.blocks and self.rows == other.rows and self.offsets == other.offsets

    def on(self, device: devices.device, name: str = "offsets") -> Tensor:
        """The `offsets` or `lengths`, the `owners` of the rows, or the `positions` of the rows that runs cover."""
        found = self._private.get((name, device))
        if found is None:
            found = self._private[name, device] = self._compute(name, device)
        return found

    def _compute(self, name: str, device: devices.device) -> Tensor:
        if name == "owners":
            return private.number_rows(self.on(device), self.rows)
        if name == "positions":
            packed = self.without_holes
            shifts = (self.on(device) - packed.on(device)).index_select(0, packed.on(device, "owners"))
            return shifts.add_(aten.arange(packed.rows, device=device))
        if self.bounds is None:
            return allocate(Spec.of((self.count + (name == "offsets"),), dtypes.int64, devices.META))
        return integers(getattr(self, name), device)

    def public(self, device: devices.device, name: str) -> Tensor:
        """The `offsets` or `lengths` for a program, which may write to them, or get this ragged size from them."""
        tensor, version = self._public.get((name, device), (None, 0))
        if tensor is None or tensor._version != version:
            tensor = self.on(device, name).to(self.index_type, copy=True)
            self.publish(name, tensor)
        return tensor

    def publish(self, name: str, tensor: Tensor) -> None:
        self._public[name, tensor.device] = tensor, tensor._version
        if self.has_lengths == (name == "lengths"):
            if id(tensor) not in _given:
                weakref.finalize(tensor, _given.pop, id(tensor), None)
            _given[id(tensor)] = self.identity, self.sizes

    @property
    def identity(self) -> tuple[Any, ...]:
        return self.count, self.rows, self.bounds, self.has_lengths

    def __reduce__(self) -> tuple[Any, ...]:
        traits = (self.has_lengths, self.extremes, self.index_type)
        return restore_runs, (self.count, self.rows, self.bounds, self.blocks, *traits)


def restore_runs(count: int, rows: int, bounds: Any, blocks: Any, *traits: Any) -> Runs:
    """Pickles refer to this function by name, so its name and parameters must stay."""
    runs = Runs(count, rows, bounds, blocks)
    runs.has_lengths, runs.extremes, runs.index_type = traits
    return runs


def sizes_of(shapes: Sequence[Shape]) -> tuple[int | Irregular, ...]:
    return tuple([sizes[0] if len(set(sizes)) == 1 else Irregular(sizes) for sizes in zip(*shapes, strict=True)])


def _differences(offsets: Shape) -> Shape:
    return tuple(map(sub, offsets[1:], offsets))


def read_bounds(offsets: Tensor, lengths: Tensor | None, rows: int | None) -> tuple[Shape, Shape] | None:
    """The offsets and lengths on the host, once they are known to lie within `rows`. None on the meta device."""
    for name, each in (("offsets", offsets), ("lengths", lengths)):
        if each is not None and (each._spec.prefix or each.ndim != 1 or each.dtype not in INDEX_TYPES):
            raise RuntimeError(f"the {name} must be a vector of int64 or int32, not {each._spec}")
    if not len(offsets) or (lengths is not None and len(lengths) != len(offsets) - 1):
        raise RuntimeError("expected one more offset than there are components and lengths")
    if offsets.is_meta:
        return None
    starts = tuple(offsets.tolist())
    counts = _differences(starts) if lengths is None else tuple(lengths.tolist())
    if min(starts) < 0 or min(counts, default=0) < 0:
        raise RuntimeError("no offset and no length of a component may be negative")
    end = starts[-1] if lengths is None else max(map(add, starts, counts), default=0)
    if rows is not None and end > rows:
        raise RuntimeError(f"a component ends at {end}, but the values have {rows} rows")
    return starts, counts


def runs_for(offsets: Tensor, lengths: Tensor | None, rows: int, extremes: tuple[int | None, int | None]) -> Runs:
    """Tensors that were given before, and still hold the same numbers, give the same ragged size."""
    runs = Runs(offsets._spec.numel - 1, rows, read_bounds(offsets, lengths, rows))
    runs.has_lengths, runs.extremes, runs.index_type = lengths is not None, extremes, offsets.dtype
    least, most = extremes
    if (least or 0) > runs.shortest or (most is not None and runs.bounds and most < runs.longest):
        raise RuntimeError(f"the lengths are from {runs.shortest} to {runs.longest}, beyond min_seqlen or max_seqlen")
    earlier = _given.get(id(offsets if lengths is None else lengths))
    if earlier is not None and earlier[0] == runs.identity:
        runs.sizes = earlier[1]
    runs.publish("offsets", offsets)
    if lengths is not None:
        runs.publish("lengths", lengths)
    return runs
