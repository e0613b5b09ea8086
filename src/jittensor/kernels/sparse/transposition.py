"""Permuting dimensions, and seeing complex values as real ones."""

from __future__ import annotations

from jittensor.core.parts import parts_of
from jittensor.core.shapes import Shape, wrap_dim
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.composed.values import values_of, viewing, with_values
from jittensor.kernels.sparse.patterns import Ranges
from jittensor.kernels.sparse.structure import FLIPPED, on_pattern


def permute(self: Tensor, dims: Shape) -> Tensor:
    """A copy of a COO tensor, as in PyTorch, and a view of a compressed one."""
    dims = tuple([wrap_dim(dim, self.ndim) for dim in dims])
    if sorted(dims) != list(range(self.ndim)):
        raise RuntimeError(f"{list(dims)} is not a permutation of {self.ndim} dimensions")
    parts = parts_of(self)
    pattern, sparse = parts.pattern, len(parts.sparse_shape)
    batch = 0 if self.is_sparse else sparse - 2
    if any(max(dims[:stop], default=-1) >= stop for stop in (batch, sparse)):
        raise RuntimeError("batch, sparse and dense dimensions can only be permuted among their own kind")
    kept = parts.values.ndim - len(parts.dense_shape)
    dense = [dim - sparse + kept for dim in dims[sparse:]]
    if self.is_sparse:
        if dims[:sparse] != tuple(range(sparse)):
            pattern = pattern.cached(dims[:sparse], lambda: parts.pattern.permuted(dims[:sparse]))
        return on_pattern(pattern, values_of(self).permute(0, *dense).clone())
    if dims[:batch] != tuple(range(batch)):
        indices = [each.permute(*dims[:batch], batch) for each in (pattern.compressed, pattern.plain)]
        pattern = Ranges(indices[0], indices[1], pattern.size)
    block = [dim + 1 for dim in dims[batch:sparse]] if parts.block else []
    values = values_of(self).permute(*dims[:batch], batch, *block, *dense)
    return viewing(self, on_pattern(pattern, values, self.layout if dims[batch] == batch else FLIPPED[self.layout]))


def transpose(self: Tensor, dim0: int, dim1: int) -> Tensor:
    dims, first, second = list(range(self.ndim)), wrap_dim(dim0, self.ndim), wrap_dim(dim1, self.ndim)
    if dims:
        dims[first], dims[second] = second, first
    return permute(self, tuple(dims))


def t(self: Tensor) -> Tensor:
    if self.ndim > 2:
        raise RuntimeError(f"expects a tensor with <= 2 dimensions, but self is {self.ndim}D")
    return transpose(self, 0, -1)


def transpose_(self: Tensor, dim0: int, dim1: int) -> Tensor:
    if not self.is_sparse:
        raise RuntimeError(f"in-place transposition is not supported for {self.layout}")
    return private.assign_(self, transpose(self, dim0, dim1))


def t_(self: Tensor) -> Tensor:
    return transpose_(self, 0, -1) if self.ndim <= 2 else t(self)


def alias(self: Tensor) -> Tensor:
    return viewing(self, with_values(self, values_of(self)))


def view_as_real(self: Tensor) -> Tensor:
    return viewing(self, with_values(self, aten.view_as_real(values_of(self))))


def view_as_complex(self: Tensor) -> Tensor:
    if not self.dense_dim():
        raise RuntimeError("the last dimension must be dense, and of size 2")
    return viewing(self, with_values(self, aten.view_as_complex(values_of(self))))
