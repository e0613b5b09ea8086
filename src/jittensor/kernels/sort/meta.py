from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.shapes import wrap_dim
from jittensor.core.spec import Spec
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.reduce.meta import kept_shape, require_order

# Kernels keep a position in 32 bits.
LONGEST_ROW = (1 << 31) - 1


def _length(self: Spec, dim: int) -> int:
    dim = wrap_dim(dim, self.ndim)
    require_order(self.dtype)
    length = self.shape[dim] if self.ndim else 1
    if length > LONGEST_ROW:
        raise RuntimeError(f"the dimension can have at most {LONGEST_ROW} elements, but has {length}")
    return length


@keeps_dtype
def sort(self: Spec, stable: bool | None, dim: int, descending: bool) -> tuple[Spec, Spec]:
    _length(self, dim)
    return self.like(), self.like(dtypes.int64)


@keeps_dtype
def topk(self: Spec, k: int, dim: int, largest: bool, sorted: bool) -> tuple[Spec, Spec]:
    length, dim = _length(self, dim), wrap_dim(dim, self.ndim)
    if not 0 <= k <= length:
        raise RuntimeError(f"k must be from 0 to the dimension's size, {length}, but is {k}")
    if self.dtype is dtypes.bool:
        raise RuntimeError("bool is not supported")
    shape = [k if each == dim else size for each, size in enumerate(self.shape)]
    return self.new(shape), self.new(shape, dtypes.int64)


@keeps_dtype
def mode(self: Spec, dim: int, keepdim: bool) -> tuple[Spec, Spec]:
    if not _length(self, dim):
        raise IndexError("expected the reduced dimension to have non-zero size")
    dim = wrap_dim(dim, self.ndim)
    shape = kept_shape(self.shape, (dim,)) if keepdim else self.shape[:dim] + self.shape[dim + 1 :]
    return self.new(shape), self.new(shape, dtypes.int64)


@keeps_dtype
def median(self: Spec, dim: int, keepdim: bool) -> tuple[Spec, Spec]:
    if self.dtype is dtypes.bool:
        raise NotImplementedError("not implemented for bool")
    return mode(self, dim, keepdim)


def whole_median(self: Spec) -> Spec:
    return median(self.new((max(1, self.numel),)), 0, False)[0]


@keeps_dtype
def kthvalue(self: Spec, k: int, dim: int, keepdim: bool) -> tuple[Spec, Spec]:
    results, length = median(self, dim, keepdim), _length(self, dim)
    if not 1 <= k <= length:
        raise RuntimeError(f"k must be from 1 to the dimension's size, {length}, but is {k}")
    return results


def positions_of_ranks(self: Spec, ranks: Spec) -> Spec:
    if not (self.ndim and ranks.ndim and _length(self, -1)) or self.shape[:-1] != ranks.shape[:-1]:
        raise RuntimeError("expected some ranks for each row, and no empty row")
    return ranks.new(dtype=dtypes.int64)


def checked_fractions(q: Spec) -> Spec:
    return q.new()
