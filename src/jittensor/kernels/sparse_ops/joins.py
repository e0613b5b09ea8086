"""Larger sparse tensors from smaller ones."""

from __future__ import annotations

from collections.abc import Sequence

from jittensor.core import devices
from jittensor.core.shapes import Shape, broadcast_strides, wrap_dim
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.composed.values import values_of, viewing, with_values
from jittensor.kernels.sparse.entries import Entries
from jittensor.kernels.sparse.patterns import Coordinates, own_copy
from jittensor.kernels.sparse.structure import entries_of, on_pattern
from jittensor.kernels.sparse_ops.groups import with_unit_dims
from jittensor.kernels.sparse_ops.operands import distinct, is_sparse, require_sparse, stored_like


def unsqueeze(self: Tensor, dim: int) -> Tensor:
    dim = wrap_dim(dim, self.ndim + 1)
    if dim > self.ndim - self.dense_dim():
        return viewing(self, with_values(self, values_of(self).unsqueeze(dim - self.ndim - 1)))
    pattern, values = entries_of(self if self.is_sparse else self.to_sparse())
    result = on_pattern(with_unit_dims(pattern, (dim,)), values)
    return viewing(self, result) if self.is_sparse else result


def broadcast_entries(entries: Entries, size: Shape) -> Entries:
    """New dimensions are sparse."""
    pattern, values = entries
    pattern = with_unit_dims(pattern, tuple(range(len(size) - len(pattern.shape) - values.ndim + 1)))
    sparse_dim, indices = len(pattern.shape), pattern.indices
    grown = [dim for dim in range(sparse_dim) if pattern.shape[dim] != size[dim]]
    copies = [size[dim] for dim in grown]
    indices = own_copy(indices.view(sparse_dim, *[1] * len(grown), pattern.nnz).expand(-1, *copies, -1))
    for position, dim in enumerate(grown):
        indices[dim] = aten.arange(size[dim], device=indices.device).view(size[dim], *[1] * (len(grown) - position))
    values = values.expand(*copies, pattern.nnz, *size[sparse_dim:]).clone(memory_format=devices.contiguous_format)
    is_coalesced = pattern.is_coalesced and all(each == 1 for each in pattern.shape[: max(grown, default=0)])
    return Entries(Coordinates(indices.flatten(1), size[:sparse_dim], is_coalesced), values.flatten(0, len(grown)))


def broadcast_to(self: Tensor, size: Shape) -> Tensor:
    require_sparse(self)
    broadcast_strides(self._spec.shape, self._spec.shape, size)
    if min(size, default=0) < 0:
        raise RuntimeError(f"negative dimension in shape {list(size)}")
    return stored_like(self, broadcast_entries(entries_of(self), size))


def _require_all_sparse(tensors: Sequence[Tensor]) -> None:
    if not all(map(is_sparse, tensors)):
        raise RuntimeError("sparse and dense tensors cannot be joined")


def cat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    _require_all_sparse(tensors)
    first = tensors[0]
    if not first.ndim:
        raise RuntimeError("zero-dimensional tensors cannot be concatenated")
    dim, sparse_dim = wrap_dim(dim, first.ndim), first.ndim - first.dense_dim()
    if len({(each.ndim, each.dense_dim(), each.shape[:dim], each.shape[dim + 1 :]) for each in tensors}) > 1:
        raise RuntimeError(f"the tensors must have the same sparse_dim, dense_dim, and sizes but in dimension {dim}")
    if any(each.dtype is not first.dtype for each in tensors):
        tensors = [distinct(each) for each in tensors]
    parts, length = [entries_of(each) for each in tensors], sum([each.shape[dim] for each in tensors])
    indices, values = aten.cat([part.pattern.indices for part in parts], 1), [part.values for part in parts]
    place = offset = 0
    for position, (tensor, (pattern, _)) in enumerate(zip(tensors, parts, strict=True)):
        if dim < sparse_dim:
            indices[dim, place : place + pattern.nnz].add_(offset)
        else:
            padding = (0, 0) * (first.ndim - 1 - dim) + (offset, length - offset - tensor.shape[dim])
            values[position] = aten.constant_pad_nd(values[position], padding)
        place, offset = place + pattern.nnz, offset + tensor.shape[dim]
    shape = (*first.shape[:dim], length, *first.shape[dim + 1 :])[:sparse_dim]
    is_coalesced = dim == 0 < sparse_dim and all(part.pattern.is_coalesced for part in parts)
    return stored_like(first, Entries(Coordinates(indices, shape, is_coalesced), aten.cat(values)))


def stack(tensors: Sequence[Tensor], dim: int) -> Tensor:
    _require_all_sparse(tensors)
    if any(each.shape != tensors[0].shape for each in tensors):
        raise RuntimeError("the tensors must have one shape")
    return cat([unsqueeze(each, dim) for each in tensors], dim)
