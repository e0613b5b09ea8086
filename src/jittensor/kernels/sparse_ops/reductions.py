"""Sums, products, norms and softmax of the stored values."""

from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.parts import parts_of
from jittensor.core.shapes import Shape, broadcast_strides, wrap_dim, wrap_dims
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.layouts import takes_operator
from jittensor.dispatch.operators import Operator
from jittensor.kernels.composed.values import values_of, with_values
from jittensor.kernels.reduce.meta import reduced_dims, total_type
from jittensor.kernels.sparse.construction import Dtype
from jittensor.kernels.sparse.entries import Entries
from jittensor.kernels.sparse.patterns import Coordinates
from jittensor.kernels.sparse.structure import FLIPPED
from jittensor.kernels.sparse_ops.groups import Grouping, grouping_of, with_unit_dims
from jittensor.kernels.sparse_ops.operands import additive, distinct, require_sparse, stored_like


def _flat_values(self: Tensor) -> Tensor:
    """Those of `entries_of`, without the work of finding coordinates."""
    values = values_of(self)
    return values.flatten(0, values.ndim - self.dense_dim() - 1)


def _along(values: Tensor, dims: list[int], keepdim: bool, name: str) -> Tensor:
    if name != "prod":
        return getattr(values, name)(dims, keepdim).to(values.dtype) if dims else values
    for dim in reversed(dims):
        values = values.prod(dim, keepdim, dtype=values.dtype)
    return values


def reduce_entries(
    values: Tensor, sparse_dim: int, grouping: Grouping, dims: Shape, keepdim: bool, name: str
) -> Entries:
    """One entry for each group that has any, with its sum, prod, amax or amin over ascending `dims`."""
    dtype = values.dtype
    values = values.to(dtypes.compute_type(dtype)) if dtype.is_floating_point else values
    values = _along(values, [dim - sparse_dim + 1 for dim in dims if dim >= sparse_dim], keepdim, name)
    if kept := tuple([dim for dim in range(sparse_dim) if dim not in dims]):
        groups = grouping(kept)
        pattern, values = groups.pattern, groups.reduce(values, name)
    else:
        values = _along(values, [0], True, name) if len(values) else values
        pattern = Coordinates(values.new_empty(0, len(values), dtype=dtypes.int64), (), True)
    units = tuple([dim for dim in dims if dim < sparse_dim and keepdim])
    return Entries(with_unit_dims(pattern, units), values.to(dtype))


def _total(self: Tensor, dims: Shape, keepdim: bool, dtype: dtypes.dtype, name: str = "sum") -> Tensor:
    """Dense if no sparse dimension is left, unless a compressed tensor keeps them."""
    self = additive(self) if dtype is self.dtype else distinct(self)
    sparse_dim = self.ndim - self.dense_dim()
    dims = tuple(sorted(wrap_dims(dims, self.ndim))) if self.ndim else ()
    reduced = reduce_entries(_flat_values(self).to(dtype), sparse_dim, grouping_of(self), dims, keepdim, name)
    if set(dims) >= set(range(sparse_dim)) and (self.is_sparse or not keepdim):
        return reduced.to_dense()
    return stored_like(self, reduced)


def whole_sum(self: Tensor, dtype: Dtype = None) -> Tensor:
    require_sparse(self)
    return values_of(additive(self) if dtype in (None, self.dtype) else distinct(self)).sum(dtype=dtype)


def sum(self: Tensor, dim: Shape | None, keepdim: bool, dtype: Dtype) -> Tensor:
    """As in PyTorch, a COO tensor takes an empty list for no dimensions, and a compressed one for all."""
    dims = dim if dim is not None and self.is_sparse and self.ndim else reduced_dims(dim, self.ndim)
    return _total(self, dims, keepdim, total_type(self.dtype, dtype))


def sparse_sum(self: Tensor, dim: Shape, dtype: Dtype = None) -> Tensor:
    """As in PyTorch, integers are not widened by a sum over only some of the sparse dimensions."""
    require_sparse(self)
    keeps_dtype = set(wrap_dims(dim, self.ndim)) < set(range(self.ndim - self.dense_dim()))
    return sum(self, dim, False, dtype or (self.dtype if keeps_dtype else None))


def _compressed_total(self: Tensor, dim: Shape, keepdim: bool, dtype: Dtype, name: str) -> Tensor:
    if self.layout not in FLIPPED:
        raise NotImplementedError(f"expected a compressed tensor, but got one of layout {self.layout.name}")
    return _total(self, reduced_dims(dim, self.ndim), keepdim, total_type(self.dtype, dtype), name)


def compressed_sum(self: Tensor, dim: Shape, keepdim: bool, dtype: Dtype) -> Tensor:
    return _compressed_total(self, dim, keepdim, dtype, "sum")


def compressed_prod(self: Tensor, dim: Shape, keepdim: bool, dtype: Dtype) -> Tensor:
    return _compressed_total(self, dim, keepdim, dtype, "prod")


def sum_to_size(self: Tensor, size: Shape) -> Tensor:
    broadcast_strides(size, size, self._spec.shape)
    if added := self.ndim - len(size):
        return self.sum(tuple(range(added))).sum_to_size(size)
    dims = [dim for dim, wanted in enumerate(size) if wanted != self.shape[dim]]
    return self.sum(dims, True) if dims else self


def trapezoid(y: Tensor, dx: float, dim: int) -> Tensor:
    y = y if y.dtype.category >= dtypes.FLOATING else y * 1.0
    total = y.sum(dim)
    return (total.sub(y.select(dim, 0) + y.select(dim, -1), alpha=0.5) if y.size(dim) else total) * dx


@takes_operator
def of_values(operator: Operator, self: Tensor) -> Tensor:
    return operator.call(values_of(distinct(self)))


def vector_norm(self: Tensor, ord: float, dim: Shape | None, keepdim: bool, dtype: Dtype) -> Tensor:
    """As in PyTorch, a negative order too takes the stored values alone."""
    if self.ndim and len(reduced_dims(dim, self.ndim)) < self.ndim:
        raise RuntimeError("only the norm over all dimensions of a sparse tensor is supported")
    values = values_of(distinct(self)).reshape(-1)
    norm = aten.linalg_vector_norm(values if len(values) else values.sum(), ord, dtype=dtype)
    return norm.view([1] * self.ndim) if keepdim else norm


def _softmax(self: Tensor, dim: int, dtype: Dtype, is_log: bool) -> Tensor:
    require_sparse(self)
    self, dtype = distinct(self), dtype or self.dtype
    if not dtype.is_floating_point:
        raise NotImplementedError(f"not implemented for {dtype.name}")
    if not self.ndim:
        raise IndexError(f"dimension {dim} was named, but the tensor has none")
    parts, dim = parts_of(self), wrap_dim(dim, self.ndim)
    sparse_dim, values = len(parts.sparse_shape), _flat_values(self).to(dtype)
    if dim >= sparse_dim:
        values = (values.log_softmax if is_log else values.softmax)(dim - sparse_dim + 1)
    else:
        groups = grouping_of(self)(tuple([each for each in range(sparse_dim) if each != dim]))
        values = values.to(dtypes.compute_type(dtype))
        shifted = values - groups.spread(groups.reduce(values.detach(), "amax"))
        powers = shifted.exp()
        totals = groups.reduce(powers, "sum")
        values = shifted - groups.spread(totals.log()) if is_log else powers / groups.spread(totals)
    return with_values(self, values.to(dtype).reshape(parts.values.shape))


def softmax(self: Tensor, dim: int, dtype: Dtype) -> Tensor:
    return _softmax(self, dim, dtype, False)


def log_softmax(self: Tensor, dim: int, dtype: Dtype) -> Tensor:
    return _softmax(self, dim, dtype, True)


def widening_softmax(self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return softmax(self, dim, dtypes.float32 if half_to_float else None)


def widening_log_softmax(self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return log_softmax(self, dim, dtypes.float32 if half_to_float else None)
