"""The parts of sparse tensors: a shared pattern, and values.

Kernels only ever see a pattern's own indices. A user who asks for them is shown a copy, and `pattern` checks and
adopts that copy if it has been written to.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from jittensor.core import devices
from jittensor.core.parts import Parts, composed, parts_of
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten
from jittensor.kernels.composed.values import values_of, with_values
from jittensor.kernels.sparse.entries import Entries
from jittensor.kernels.sparse.patterns import Coordinates, Ranges, own_copy

_T = TypeVar("_T")
_Pattern = TypeVar("_Pattern", Coordinates, Ranges)
BY_ROWS = (devices.sparse_csr, devices.sparse_bsr)
BLOCKED = (devices.sparse_bsr, devices.sparse_bsc)
# Each compressed layout, and the one that compresses the other dimension.
FLIPPED = {
    devices.sparse_csr: devices.sparse_csc,
    devices.sparse_csc: devices.sparse_csr,
    devices.sparse_bsr: devices.sparse_bsc,
    devices.sparse_bsc: devices.sparse_bsr,
}


def index_names(layout: devices.layout) -> tuple[str, str]:
    return ("crow_indices", "col_indices") if layout in BY_ROWS else ("ccol_indices", "row_indices")


class Sparse(Parts, Generic[_Pattern]):
    __slots__ = ("_pattern", "_shown", "_shown_versions", "_was_rewritten", "layout")
    kind = "sparse"
    _pattern: _Pattern
    _shown: tuple[Tensor, ...]
    _shown_versions: list[int]

    def __init__(self, pattern: _Pattern, values: Tensor, layout: devices.layout = devices.sparse_coo) -> None:
        self._pattern, self.values, self.layout = pattern, detached(values), layout
        self._shown, self._was_rewritten = (), False

    @property
    def pattern(self) -> _Pattern:
        if self._shown and (versions := [each._version for each in self._shown]) != self._shown_versions:
            self._pattern, self._shown_versions, self._was_rewritten = self._adopt(*self._shown), versions, True
        return self._pattern

    def shown(self, position: int) -> Tensor:
        """One of the index tensors, for a user."""
        if not self._shown:
            self._shown = tuple(map(own_copy, self.index_tensors()))
            self._shown_versions = [each._version for each in self._shown]
        return detached(self._shown[position])

    def cached(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """Something that depends on the indices, the layout and the size of a block, but not on the values."""
        return self.pattern.cached((key, self.layout, self.block), compute)

    @property
    def nnz(self) -> int:
        return self._pattern.nnz

    @property
    def block(self) -> Shape:
        """Empty unless the layout is blocked."""
        return ()

    @property
    def sparse_shape(self) -> Shape:
        """With the batch dimensions."""
        raise NotImplementedError

    @property
    def dense_shape(self) -> Shape:
        raise NotImplementedError

    def coordinates(self) -> Coordinates:
        """Of each element of each block, in the order of the values."""
        raise NotImplementedError

    def index_tensors(self) -> tuple[Tensor, ...]:
        raise NotImplementedError

    def _adopt(self, *indices: Tensor) -> _Pattern:
        raise NotImplementedError

    def tensor(self) -> Tensor:
        """The tensor that has these parts, off the tape."""
        shape, values = self.sparse_shape + self.dense_shape, self.values._spec
        return composed(Spec.of(shape, values.dtype, values.device, (0,) * len(shape), self.layout), self)

    def with_values(self, spec: Spec, values: Tensor) -> Tensor:
        """The values may differ in dtype and in their dense dimensions."""
        return type(self)(self.pattern.to(values.device), values, self.layout).tensor()

    def has_structure_of(self, other: Any) -> bool:
        is_alike = isinstance(other, Sparse) and self.layout is other.layout and self.block == other.block
        return is_alike and self.pattern is other.pattern

    def for_tape(self, owner: Tensor) -> Tensor:
        parts = type(self)(self.pattern, self.values, self.layout)
        if self._was_rewritten and thread.grad_enabled and not owner.is_leaf:
            raise RuntimeError("the indices of a sparse tensor on the tape have been written to")
        return composed(owner._spec, parts).data

    def pick(self, gradient: Tensor, owner: Tensor) -> Tensor:
        if not gradient._spec.prefix:
            picked = Entries.of_dense(gradient, self.coordinates().to(gradient.device)).values
        elif self.has_structure_of(parts_of(gradient)) and getattr(self.pattern, "is_coalesced", True):
            return values_of(gradient)
        else:
            picked = entries_of(gradient).at(self.coordinates().to(gradient.device))
        return picked.reshape(self.values.shape[: self.values.ndim - len(self.dense_shape)] + picked.shape[1:])

    def restored(self, spec: Spec) -> Tensor:
        return self.tensor()

    def __reduce__(self) -> tuple[Any, ...]:
        shape = self.sparse_shape + self.dense_shape
        return restore, (self.layout, self.index_tensors(), self.values, shape, getattr(self, "is_coalesced", None))


def restore(
    layout: devices.layout, indices: tuple[Tensor, ...], values: Tensor, shape: Shape, is_coalesced: bool | None
) -> Parts:
    """Pickles refer to this function by name, so its name and parameters must stay."""
    if layout is devices.sparse_coo:
        return parts_of(aten.sparse_coo_tensor(*indices, values, shape, is_coalesced=is_coalesced))
    return parts_of(aten.sparse_compressed_tensor(*indices, values, shape, layout=layout))


class Coo(Sparse[Coordinates]):
    """`values` is [nnz, *dense_shape]. Entries with equal indices add up."""

    __slots__ = ()

    @property
    def indices(self) -> Tensor:
        return self.pattern.indices

    @property
    def is_coalesced(self) -> bool:
        return self.pattern.is_coalesced

    @property
    def sparse_shape(self) -> Shape:
        return self._pattern.shape

    @property
    def dense_shape(self) -> Shape:
        return self.values._spec.shape[1:]

    def coordinates(self) -> Coordinates:
        return self.pattern

    def mark(self, is_coalesced: bool) -> None:
        pattern = self.pattern
        if is_coalesced and pattern.fault():
            raise RuntimeError("cannot set is_coalesced to true: the indices are not sorted and distinct")
        if is_coalesced != pattern.is_coalesced:
            self._pattern = Coordinates(pattern.indices, pattern.shape, is_coalesced)
            self._pattern.is_coalesced = is_coalesced

    def index_tensors(self) -> tuple[Tensor, ...]:
        return (self.indices,)

    def _adopt(self, *indices: Tensor) -> Coordinates:
        pattern = Coordinates.checked(indices[0], self._pattern.shape, False)
        pattern.is_coalesced = self._pattern.is_coalesced and not pattern.fault()
        return pattern

    def without_duplicates(self, gradient: Tensor, owner: Tensor) -> tuple[Tensor, Tensor]:
        """Duplicates have equal gradients, and in a sparse gradient they would add up."""
        if self.is_coalesced:
            return owner, gradient
        merging = self.pattern.merging()
        gradient = merging.first(gradient)
        return Coo(merging.pattern.to(gradient.device), gradient).tensor(), gradient


class Compressed(Sparse[Ranges]):
    """`values` is [*batch, nnz, *block, *dense_shape]."""

    __slots__ = ()

    @property
    def compressed(self) -> Tensor:
        return self.pattern.compressed

    @property
    def plain(self) -> Tensor:
        return self.pattern.plain

    @property
    def batch(self) -> Shape:
        return self._pattern.batch

    @property
    def block(self) -> Shape:
        start = self._pattern.plain.ndim
        return self.values._spec.shape[start : start + 2] if self.layout in BLOCKED else ()

    @property
    def sparse_shape(self) -> Shape:
        pattern, (height, width) = self._pattern, self.block or (1, 1)
        rows, columns = (pattern.lines, pattern.size) if self.layout in BY_ROWS else (pattern.size, pattern.lines)
        return (*pattern.batch, rows * height, columns * width)

    @property
    def dense_shape(self) -> Shape:
        return self.values._spec.shape[self._pattern.plain.ndim + 2 * (self.layout in BLOCKED) :]

    def coordinates(self) -> Coordinates:
        blocks = self.pattern.coordinates(self.layout not in BY_ROWS)
        if not self.block:
            return blocks
        indices = own_copy(blocks.indices[:, :, None, None].expand(-1, -1, *self.block))
        height, width = self.block
        indices[-2].mul_(height).add_(aten.arange(height, device=indices.device).unsqueeze(1))
        indices[-1].mul_(width).add_(aten.arange(width, device=indices.device))
        return Coordinates(indices.flatten(1), self.sparse_shape, False)

    def index_tensors(self) -> tuple[Tensor, ...]:
        return self.compressed, self.plain

    def _adopt(self, *indices: Tensor) -> Ranges:
        return Ranges.checked(indices[0], indices[1], self._pattern.size, index_names(self.layout))


def on_pattern(pattern: Coordinates | Ranges, values: Tensor, layout: devices.layout = devices.sparse_coo) -> Tensor:
    """A tensor that shares a pattern and holds `values`, uncopied. It is differentiable in them."""
    parts = Coo(pattern, values) if isinstance(pattern, Coordinates) else Compressed(pattern, values, layout)
    return with_values(parts.tensor(), values) if values.requires_grad or thread.modes else parts.tensor()


def coo(indices: Tensor, values: Tensor, shape: Shape, is_coalesced: bool) -> Tensor:
    """Neither checked nor copied: the indices must be valid, and out of the user's reach."""
    return on_pattern(Coordinates(indices, tuple(shape)[: len(indices)], is_coalesced), values)


def compressed(compressed: Tensor, plain: Tensor, values: Tensor, shape: Shape, layout: devices.layout) -> Tensor:
    """Neither checked nor copied: the indices must be valid, sorted in each line, and out of the user's reach."""
    dim = plain.ndim - (layout not in BY_ROWS)
    size = shape[dim] // values.shape[dim + 1] if layout in BLOCKED else shape[dim]
    return on_pattern(Ranges(compressed, plain, size), values, layout)


def entries_of(tensor: Tensor) -> Entries:
    """A tensor of any sparse layout as coordinates and values, which are on the tape and may share its memory."""
    parts, values = parts_of(tensor), values_of(tensor)
    return Entries(parts.coordinates(), values.flatten(0, values.ndim - len(parts.dense_shape) - 1))
