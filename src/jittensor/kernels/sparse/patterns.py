"""Where the entries of a sparse tensor lie. A pattern is valid, never changes, and is shared by many tensors."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from math import prod
from typing import Any, NamedTuple, TypeVar

from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten, private
from jittensor.kernels.sparse.meta import position_dtype
from jittensor.kernels.sparse.portable import BAD_ENDS, DECREASING, OUT_OF_RANGE, SOUND, UNORDERED

_T = TypeVar("_T")
INDEX_DTYPES = (dtypes.int32, dtypes.int64)


def own_copy(indices: Tensor, dtype: dtypes.dtype | None = None) -> Tensor:
    return indices.to(dtype or indices.dtype, copy=True, memory_format=devices.contiguous_format)


class Pattern:
    __slots__ = ("_cache",)

    def __init__(self) -> None:
        self._cache: dict[Hashable, Any] = {}

    def cached(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """Something that depends on the indices alone. It lives as long as they do, and must not refer to them."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]


class Merging(NamedTuple):
    """Entry `j` of `pattern` stands for the entries `order[starts[j] : starts[j + 1]]`, which keep their order."""

    pattern: Coordinates
    order: Tensor
    starts: Tensor

    def sum(self, values: Tensor) -> Tensor:
        return private.sum_runs(values, self.order, self.starts)

    def first(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.order.index_select(0, self.starts[:-1]))


class Coordinates(Pattern):
    """`indices` is int64 [len(shape), nnz] and contiguous. `shape` has the sparse dimensions only."""

    __slots__ = ("indices", "is_coalesced", "shape")

    def __init__(self, indices: Tensor, shape: Shape, is_coalesced: bool) -> None:
        super().__init__()
        self.indices, self.shape = detached(indices.contiguous()), tuple(shape)
        self.is_coalesced = is_coalesced or indices.shape[1] < 2

    @staticmethod
    def checked(indices: Tensor, shape: Shape, claims_order: bool) -> Coordinates:
        """From a copy of a user's indices."""
        if indices.layout is not devices.strided or indices.ndim != 2 or len(indices) != len(shape):
            raise RuntimeError(f"the indices must be a strided matrix of {len(shape)} rows, but are {indices._spec}")
        if indices.dtype is not dtypes.int64:
            raise RuntimeError(f"the indices must be int64, but are {indices.dtype.name}")
        pattern = Coordinates(own_copy(indices), shape, claims_order)
        fault = pattern.fault()
        for dim, size in enumerate(shape) if fault == OUT_OF_RANGE else ():
            least, greatest = [each.item() for each in pattern.indices[dim].aminmax()]
            if least < 0:
                raise RuntimeError(f"found negative index {least} for dim {dim}")
            if greatest >= size:
                raise RuntimeError(f"size is inconsistent with indices: dim {dim} has size {size}, index {greatest}")
        if fault and claims_order:
            raise RuntimeError("cannot set is_coalesced to true: the indices are not sorted and distinct")
        return pattern

    @property
    def nnz(self) -> int:
        return self.indices.shape[1]

    def fault(self) -> int:
        if self.indices.is_meta or not self.indices.numel():
            return UNORDERED if self.nnz > 1 and not self.shape else SOUND
        return self.cached("fault", lambda: private.coordinate_fault(self.indices, self.shape).item())

    def to(self, device: devices.device) -> Coordinates:
        is_there = device is self.indices.device
        return self if is_there else Coordinates(self.indices.to(device), self.shape, self.is_coalesced)

    def keys(self) -> Tensor:
        """The place of each entry in a contiguous dense tensor of `shape`."""
        return self.indices[0] if len(self.shape) == 1 else private.linear_keys(self.indices, self.shape)

    def permuted(self, dims: Shape) -> Coordinates:
        """The same entries, in the same order, of a tensor whose dimensions are permuted."""
        if list(dims) == list(range(len(dims))):
            return self
        indices = aten.stack([self.indices[dim] for dim in dims])
        return Coordinates(indices, tuple([self.shape[dim] for dim in dims]), False)

    def merging(self) -> Merging:
        """How to coalesce."""
        return self.cached("merging", self._merge)

    def _merge(self) -> Merging:
        if self.indices.is_meta or self.is_coalesced or self.fault() == SOUND:
            places = aten.arange(self.nnz + 1, dtype=position_dtype(self.nnz), device=self.indices.device)
            return Merging(Coordinates(self.indices, self.shape, True), places[:-1], places)
        keys, order = private.sort_entries(self.indices, self.shape)
        counted = private.count_runs(keys)
        indices, starts = private.list_runs(keys, counted, self.shape, counted[-1].item())
        return Merging(Coordinates(indices, self.shape, True), order, starts)


_RANGE_FAULTS = {
    BAD_ENDS: "`{compressed}[..., 0] == 0` and `{compressed}[..., -1] == nnz` are not satisfied",
    DECREASING: "`{compressed}[..., :-1] <= {compressed}[..., 1:]` is not satisfied",
    OUT_OF_RANGE: "`0 <= {plain} < {size}` is not satisfied",
    UNORDERED: "the {plain} between neighbouring {compressed} must be sorted and distinct",
}


class Ranges(Pattern):
    """Matrices whose line `i` has the entries `plain[compressed[i] : compressed[i + 1]]`, ascending and below `size`.

    Both are contiguous, with batch dimensions first. Lines are rows or columns, so a transpose has the same pattern.
    """

    __slots__ = ("compressed", "plain", "size")

    def __init__(self, compressed: Tensor, plain: Tensor, size: int) -> None:
        super().__init__()
        self.compressed, self.plain, self.size = detached(compressed.contiguous()), detached(plain.contiguous()), size

    @staticmethod
    def checked(compressed: Tensor, plain: Tensor, size: int, names: tuple[str, str]) -> Ranges:
        """From copies of a user's indices."""
        both = f"{names[0]} and {names[1]}"
        if compressed.layout is not devices.strided or plain.layout is not devices.strided:
            raise RuntimeError(f"{both} must be strided")
        if compressed.dtype not in INDEX_DTYPES or plain.dtype is not compressed.dtype:
            raise RuntimeError(f"{both} must be both int32 or both int64, not {compressed.dtype} and {plain.dtype}")
        if not (compressed.ndim and plain.ndim and compressed.shape[-1]) or compressed.shape[:-1] != plain.shape[:-1]:
            raise RuntimeError(f"{both} must be vectors in one batch, not {compressed._spec} and {plain._spec}")
        pattern = Ranges(own_copy(compressed), own_copy(plain), size)
        has_data = compressed.numel() and not compressed.is_meta
        if has_data and (fault := private.range_fault(pattern.compressed, pattern.plain, size).item()):
            raise RuntimeError(_RANGE_FAULTS[fault].format(compressed=names[0], plain=names[1], size=size))
        return pattern

    @staticmethod
    def of(entries: Coordinates, dtype: dtypes.dtype) -> Ranges:
        """From coalesced coordinates: batch dimensions, then the line, then the place in it."""
        *batch, lines, size = entries.shape
        matrices = prod(batch)
        count = entries.nnz // max(matrices, 1)
        if matrices > 1 and entries.nnz and not entries.indices.is_meta:
            owners = private.linear_keys(entries.indices[:-2], batch)
            if not count or (private.compress_indices(owners, matrices, dtypes.int64).diff() != count).any():
                raise RuntimeError("expect the same number of specified elements per batch")
        if dtype is dtypes.int32 and max(count, size - 1) >= 1 << 31:
            raise RuntimeError("the indices of the result do not fit in int32")
        line, place = [entries.indices[dim].view(*batch, count) for dim in (-2, -1)]
        return Ranges(private.compress_indices(line, lines, dtype), own_copy(place, dtype), size)

    @property
    def nnz(self) -> int:
        """Of each matrix."""
        return self.plain.shape[-1]

    @property
    def batch(self) -> Shape:
        return self.plain._spec.shape[:-1]

    @property
    def lines(self) -> int:
        return self.compressed.shape[-1] - 1

    def to(self, device: devices.device) -> Ranges:
        is_there = device is self.plain.device
        return self if is_there else Ranges(self.compressed.to(device), self.plain.to(device), self.size)

    def expanded(self, dtype: dtypes.dtype = dtypes.int64) -> Tensor:
        """The line of each entry, in the shape of `plain`."""
        return private.expand_indices(self.compressed, self.nnz, dtype)

    def coordinates(self, is_transposed: bool = False) -> Coordinates:
        """Batch dimensions, then the line and the place in it, or those two swapped."""
        rows, batch = [self.expanded(), self.plain.long()], self.batch
        sizes = (self.lines, self.size)
        for dim, size in reversed(list(enumerate(batch))):
            counted = aten.arange(size, device=self.plain.device)
            rows.insert(0, counted.view(size, *[1] * (len(batch) - dim)).expand(self.plain.shape))
        if is_transposed:
            rows[-2:], sizes = rows[:-3:-1], (self.size, self.lines)
        return Coordinates(aten.stack(rows).flatten(1), (*batch, *sizes), not is_transposed)

    def recompressed(self) -> tuple[Ranges, Tensor]:
        """The pattern along the other dimension, and for each of its entries which of these it is, over all batches."""
        return self.cached("recompressed", self._recompress)

    def _recompress(self) -> tuple[Ranges, Tensor]:
        """The entries are in order of their lines already, so a stable sort by their places is enough."""
        plain, matrices = self.plain, prod(self.batch)
        if plain.dtype is dtypes.int32 and self.lines > 1 << 31:
            raise RuntimeError("the indices of the result do not fit in int32")
        skipped = aten.arange(matrices, device=plain.device).view(*self.batch, 1) * self.size
        keys, order = private.sort_entries(
            (plain + skipped if self.batch else plain).view(1, -1), (matrices * self.size,)
        )
        places = keys.view(plain.shape).sub_(skipped) if self.batch else keys
        lines = self.expanded(plain.dtype).view(-1).index_select(0, order).view(plain.shape)
        return Ranges(private.compress_indices(places, self.size, plain.dtype), lines, self.lines), order
