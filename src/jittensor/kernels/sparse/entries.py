"""Coordinates with their values: the form through which all layouts meet. Everything here is differentiable."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.sparse.patterns import Coordinates


class Entries(NamedTuple):
    pattern: Coordinates
    values: Tensor  # [nnz, *dense dimensions]

    @staticmethod
    def of_dense(dense: Tensor, pattern: Coordinates) -> Entries:
        """A copy of the elements at some coordinates. An expanded tensor is read as it is."""
        if not pattern.shape:
            return Entries(pattern, dense.expand(pattern.nnz, *dense.shape).clone())
        return Entries(pattern, aten.index(dense, pattern.indices.unbind()))

    def to_dense(self) -> Tensor:
        pattern, values = self
        flat = values.new_zeros(prod(pattern.shape), *values.shape[1:])
        flat = (flat.index_copy_ if pattern.is_coalesced else flat.index_add_)(0, pattern.keys(), values)
        return flat.view(pattern.shape + values.shape[1:])

    def coalesced(self) -> Entries:
        if self.pattern.is_coalesced:
            return self
        merging = self.pattern.merging()
        return Entries(merging.pattern, merging.sum(self.values))

    def with_sparse_dim(self, sparse_dim: int) -> Entries:
        """Dense dimensions become sparse with all their elements, and sparse ones dense with zeros between."""
        pattern, values = self
        change = sparse_dim - len(pattern.shape)
        if change > 0:
            return Entries(_refined(pattern, values.shape[1 : change + 1]), values.flatten(0, change))
        if change < 0:
            outer = Coordinates(pattern.indices[:sparse_dim], pattern.shape[:sparse_dim], False).merging().pattern
            slots = aten.searchsorted(outer.keys(), pattern.keys() // max(prod(pattern.shape[sparse_dim:]), 1))
            indices = aten.cat([slots.unsqueeze(0), pattern.indices[sparse_dim:]])
            inner = Coordinates(indices, (outer.nnz, *pattern.shape[sparse_dim:]), pattern.is_coalesced)
            return Entries(outer, Entries(inner, values).to_dense())
        return self

    def at(self, wanted: Coordinates) -> Tensor:
        """The values at other coordinates, with zeros where there is no entry."""
        pattern, values = self.coalesced()
        shared = len(pattern.shape)
        if pattern is wanted:
            return values
        if shared > len(wanted.shape):
            inner = pattern.shape[len(wanted.shape) :]
            return Entries(pattern, values).at(_refined(wanted, inner)).unflatten(0, (wanted.nnz, *inner))
        padded = aten.cat([values, values.new_zeros(1, *values.shape[1:])])
        keys, sought = pattern.keys(), Coordinates(wanted.indices[:shared], pattern.shape, False).keys()
        places = aten.searchsorted(keys, sought)
        if pattern.nnz:
            places = aten.where(keys.index_select(0, places.clamp(max=pattern.nnz - 1)) == sought, places, pattern.nnz)
        return aten.index(padded, (places, *wanted.indices[shared:].unbind()))


def _refined(pattern: Coordinates, inner: tuple[int, ...]) -> Coordinates:
    """Each entry becomes all those of some further dimensions."""
    indices, dims = pattern.indices, len(pattern.shape)
    rows = [indices.view(dims, pattern.nnz, *[1] * len(inner)).expand(dims, pattern.nnz, *inner)]
    for dim, size in enumerate(inner):
        counted = aten.arange(size, device=indices.device).view(size, *[1] * (len(inner) - dim - 1))
        rows.append(counted.expand(1, pattern.nnz, *inner))
    return Coordinates(aten.cat(rows).flatten(1), pattern.shape + tuple(inner), pattern.is_coalesced)
