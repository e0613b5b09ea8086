"""Parts of a sparse tensor. One along a batch or dense dimension is a view for `select`; all others are copies."""

from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.parts import parts_of
from jittensor.core.shapes import wrap_dim
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.composed.values import values_of, viewing, with_values
from jittensor.kernels.index.meta import INDEX_TYPES
from jittensor.kernels.sparse.entries import Entries
from jittensor.kernels.sparse.patterns import Coordinates, Ranges
from jittensor.kernels.sparse.structure import entries_of, on_pattern
from jittensor.kernels.sparse_ops.groups import grouping_of, part_of
from jittensor.kernels.sparse_ops.operands import (
    INT32_LIMIT,
    bounds_of,
    distinct,
    is_line,
    is_sparse,
    last_of,
    positions,
    stored_like,
)


def _axis(self: Tensor, dim: int) -> tuple[int, int | None]:
    """The dimension, and if it is dense, that of the values."""
    if not self.ndim:
        raise IndexError("it cannot be applied to a 0-dim tensor")
    dim = wrap_dim(dim, self.ndim)
    return dim, dim - self.ndim if dim >= self.ndim - self.dense_dim() else None


def _ranges(firsts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of some ranges laid end to end: their bounds, and for each place its range and its number."""
    bounds = bounds_of(lengths)
    count = last_of(bounds)
    owners = private.expand_indices(bounds, count, dtypes.int64)
    return bounds, owners, (firsts - bounds[:-1]).index_select(0, owners).add_(aten.arange(count, device=owners.device))


def _lines(self: Tensor, index: Tensor) -> Tensor:
    pattern = parts_of(self).pattern
    firsts = pattern.compressed.index_select(0, index)
    bounds, _, sources = _ranges(firsts, pattern.compressed.index_select(0, index + 1) - firsts)
    dtype = pattern.plain.dtype if len(sources) < INT32_LIMIT else dtypes.int64
    chosen = Ranges(bounds.to(dtype), pattern.plain.index_select(0, sources).to(dtype), pattern.size)
    return on_pattern(chosen, values_of(self).index_select(0, sources), self.layout)


def _chosen(self: Tensor, dim: int, index: Tensor) -> Entries:
    """Along a sparse dimension, for indices that are in range."""
    pattern, values = entries_of(self)
    groups = None if pattern.is_coalesced and dim == 0 else grouping_of(self)((dim,))
    ascending = (groups.pattern if groups else pattern).indices[0]
    firsts, ends = [aten.searchsorted(ascending, index, right=right) for right in (False, True)]
    firsts, ends = (groups.starts[firsts], groups.starts[ends]) if groups else (firsts, ends)
    _, owners, places = _ranges(firsts, ends - firsts)
    sources = groups.order.index_select(0, places) if groups else places
    indices = pattern.indices.index_select(1, sources)
    indices[dim] = owners
    shape = (*pattern.shape[:dim], len(index), *pattern.shape[dim + 1 :])
    is_coalesced = pattern.is_coalesced and (dim == 0 or len(index) == 1)
    return Entries(Coordinates(indices, shape, is_coalesced), values.index_select(0, sources))


def index_select(self: Tensor, dim: int, index: Tensor) -> Tensor:
    """As in PyTorch, an index into a sparse dimension may count from the end."""
    if is_sparse(index) or index.ndim != 1 or index.dtype not in INDEX_TYPES:
        raise IndexError("the index must be a dense vector of int64 or int32")
    dim, dense_dim = _axis(self, dim)
    if dense_dim is not None:
        return with_values(self, values_of(self).index_select(dense_dim, index))
    size, index = self.shape[dim], index.long()
    for extreme in map(int, index.aminmax()) if len(index) and not index.is_meta else ():
        if not -size <= extreme < size:
            raise IndexError(f"index {extreme} is out of range for dimension {dim}, of size {size}")
    index = aten.where(index < 0, index + size, index)
    return _lines(self, index) if is_line(self, dim) else stored_like(self, _chosen(self, dim, index))


def embedding(weight: Tensor, indices: Tensor, padding_idx: int, scale_grad_by_freq: bool, sparse: bool) -> Tensor:
    if weight.ndim != 2:
        raise RuntimeError("the weight must be a matrix")
    if weight.requires_grad and (padding_idx >= 0 or scale_grad_by_freq):
        raise NotImplementedError("padding_idx and scale_grad_by_freq need a dense weight")
    return index_select(weight, 0, indices)


def select(self: Tensor, dim: int, index: int) -> Tensor:
    (dim, dense_dim), parts = _axis(self, dim), parts_of(self)
    if not -self.shape[dim] <= index < self.shape[dim]:
        raise IndexError(f"index {index} is out of range for dimension {dim}, of size {self.shape[dim]}")
    if dense_dim is not None:
        return viewing(self, with_values(self, values_of(self).select(dense_dim, index)))
    if not self.is_sparse and dim < len(parts.batch):
        matrices = Ranges(parts.compressed.select(dim, index), parts.plain.select(dim, index), parts.pattern.size)
        return viewing(self, on_pattern(matrices, values_of(self).select(dim, index), self.layout))
    index %= self.shape[dim]
    if is_line(self, dim):
        line = slice(0) if self.is_meta else slice(*parts.compressed[index : index + 2].tolist())
        places = Coordinates(parts.plain[None, line].long(), (parts.pattern.size,), True)
        return on_pattern(places, values_of(self)[line].clone())
    wanted = aten.full((1,), index, dtype=dtypes.int64, device=self.device)
    pattern, values = _chosen(self, dim, wanted)
    if len(pattern.shape) == 1:
        return values.sum(0, dtype=values.dtype)
    others = tuple([each for each in range(len(pattern.shape)) if each != dim])
    result = on_pattern(part_of(pattern, others, pattern.is_coalesced), values)
    return result if self.is_sparse else distinct(result)


def select_copy(self: Tensor, dim: int, index: int) -> Tensor:
    return select(self, dim, index).clone()


def unbind(self: Tensor, dim: int) -> tuple[Tensor, ...]:
    return tuple([select(self, dim, index) for index in range(self.size(dim))])


def narrow_copy(self: Tensor, dim: int, start: int, length: int) -> Tensor:
    dim, dense_dim = _axis(self, dim)
    size = self.shape[dim]
    first = start + size * (start < 0)
    if min(first, length) < 0 or first + length > size:
        raise RuntimeError(f"{length} slices from {start} on do not lie in a dimension of size {size}")
    if dense_dim is not None:
        return with_values(self, values_of(self).narrow_copy(dense_dim, first, length))
    if is_line(self, dim):
        return _lines(self, aten.arange(first, first + length, device=self.device))
    pattern, values = entries_of(self)
    kept = positions((pattern.indices[dim] >= first) & (pattern.indices[dim] < first + length))
    indices = pattern.indices.index_select(1, kept)
    indices[dim].sub_(first)
    narrowed = Coordinates(indices, (*pattern.shape[:dim], length, *pattern.shape[dim + 1 :]), pattern.is_coalesced)
    return stored_like(self, Entries(narrowed, values.index_select(0, kept)))
