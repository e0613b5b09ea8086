"""Norms that are made of `linalg_vector_norm` and of singular values."""

from __future__ import annotations

from math import inf

from jittensor.core import dtypes
from jittensor.core.promotion import promote_types
from jittensor.core.shapes import Shape, wrap_dim, wrap_dims
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.dispatch.planning import keeps_dtype

_vector_norm = operator("linalg_vector_norm")
_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, inf, -inf)
# Keeps a rescaled norm under its bound in spite of rounding.
_RENORM_MARGIN = 1e-7


def _singular_values(self: Tensor, dims: Shape, dtype: dtypes.dtype | None) -> Tensor:
    """They take the place of `dims[0]`, and `dims[1]` is left with one position."""
    if dtype and (dtype.is_complex != self.is_complex() or promote_types(dtype, self.dtype) is not dtype):
        raise RuntimeError(f"dtype must be of the same kind as {self.dtype.name} and no narrower, but is {dtype.name}")
    values = aten.linalg_svdvals(self.to(dtype or self.dtype).movedim(dims, (-2, -1)))
    return values.unsqueeze(-1).movedim((-2, -1), dims)


@keeps_dtype
def matrix_norm(self: Tensor, ord: float | str, dim: Shape, keepdim: bool, dtype: dtypes.dtype | None) -> Tensor:
    if self.ndim < 2 or len(dim) != 2:
        raise RuntimeError(f"a matrix norm needs two dimensions of a tensor of at least two, but got {list(dim)}")
    if self.dtype.category < dtypes.FLOATING:
        raise RuntimeError(f"expected a floating point or complex dtype, but got {self.dtype.name}")
    if isinstance(ord, complex) or ord not in _MATRIX_ORDERS:
        raise RuntimeError(f"the order of a matrix norm must be one of {_MATRIX_ORDERS}, but is {ord!r}")
    dims = wrap_dims(dim, self.ndim)
    if ord == "fro":
        return _vector_norm.call(self, 2, dims, keepdim, dtype)
    if ord in ("nuc", 2, -2):
        sizes = _singular_values(self, dims, dtype)
    else:
        sizes = _vector_norm.call(self, 1, dims[:1] if ord in (1, -1) else dims[1:], True, dtype)
    # The greatest of no sizes is 0, as their sum is.
    if isinstance(ord, str) or (ord > 0 and not sizes.numel()):
        return sizes.sum(dims, keepdim)
    return sizes.amax(dims, keepdim) if ord > 0 else sizes.amin(dims, keepdim)


@keeps_dtype
def linalg_norm(
    self: Tensor, ord: float | str | None, dim: Shape | None, keepdim: bool, dtype: dtypes.dtype | None
) -> Tensor:
    if ord is None and dim is None:
        return _vector_norm.call(self, 2, None, keepdim, dtype)
    dims = tuple(range(self.ndim)) if dim is None else dim
    if len(dims) not in (1, 2):
        raise RuntimeError(f"a norm of a vector or matrix takes 1 or 2 dimensions, but got {list(dims)}")
    if isinstance(ord, str) or (ord is not None and len(dims) == 2):
        return matrix_norm(self, ord, dims, keepdim, dtype)
    return _vector_norm.call(self, 2 if ord is None else ord, dims, keepdim, dtype)


def norm(
    self: Tensor, p: float | None, dim: Shape = (), keepdim: bool = False, dtype: dtypes.dtype | None = None
) -> Tensor:
    return _vector_norm.call(self, 2 if p is None else p, dim, keepdim, dtype)


def whole_norm(self: Tensor, p: float | None, dtype: dtypes.dtype) -> Tensor:
    return norm(self, p, dtype=dtype)


def frobenius_norm(self: Tensor, dim: Shape, keepdim: bool) -> Tensor:
    if len(dim) > 2:
        raise RuntimeError(f"expected at most 2 dimensions, but got {list(dim)}")
    return norm(self, 2, dim, keepdim)


@keeps_dtype
def nuclear_norm(self: Tensor, keepdim: bool) -> Tensor:
    return matrix_norm(self, "nuc", (-2, -1), keepdim, None)


@keeps_dtype
def nuclear_norm_over(self: Tensor, dim: Shape, keepdim: bool) -> Tensor:
    return matrix_norm(self, "nuc", dim, keepdim, None)


def _norms_of_slices(self: Tensor, p: float, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    kept = wrap_dim(dim, self.ndim)
    others = tuple([each for each in range(self.ndim) if each != kept])
    return norm(self, p, others, True, dtype) if others else norm(self.unsqueeze(-1), p, (-1,), False, dtype)


def norm_except_dim(v: Tensor, pow: int, dim: int) -> Tensor:
    return norm(v, pow) if dim == -1 else _norms_of_slices(v, pow, dim)


@keeps_dtype
def renorm(self: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    if isinstance(p, complex) or not p > 0:
        raise RuntimeError(f"p must be real and positive, but is {p}")
    if isinstance(maxnorm, complex) or not maxnorm >= 0:
        raise RuntimeError(f"maxnorm must be real and non-negative, but is {maxnorm}")
    if self.ndim < 2:
        raise RuntimeError(f"the input needs at least 2 dimensions, got {self.ndim} dimensions")
    norms = _norms_of_slices(self, p, dim, dtypes.compute_type(self.dtype))
    is_over = norms > maxnorm
    # The inner choice keeps NaN out of the gradient when `maxnorm` is infinite.
    factors = aten.where(is_over, maxnorm / aten.where(is_over, norms + _RENORM_MARGIN, 1.0), 1.0)
    return (self * factors).to(self.dtype)
