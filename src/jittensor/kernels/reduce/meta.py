from __future__ import annotations

import math

from jittensor.core import dtypes
from jittensor.core.dtypes import FLOATING, dtype
from jittensor.core.promotion import floating_type, promote_types
from jittensor.core.shapes import Shape, wrap_dims
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.dispatch.planning import gives_truths, keeps_dtype

Dims = Shape | int | None
# As in PyTorch.
MAX_RANK = 64


def reduced_dims(dim: Dims, ndim: int) -> Shape:
    """The dimensions that an argument names, from the front. To name none is to name all."""
    named = wrap_dims((dim,) if isinstance(dim, int) else dim or (), ndim)
    return named if named and ndim else tuple(range(ndim))


def kept_shape(shape: Shape, dims: Shape) -> Shape:
    return tuple([1 if dim in dims else size for dim, size in enumerate(shape)])


def reduced_count(shape: Shape, dim: Dims) -> int:
    """How many elements go into each output."""
    return math.prod([shape[each] for each in reduced_dims(dim, len(shape))])


def _result(self: Spec, dim: Dims, keepdim: bool, of: dtype) -> Spec:
    if self.ndim > MAX_RANK:
        raise RuntimeError(f"a reduction takes at most {MAX_RANK} dimensions, but got {self.ndim}")
    dims = reduced_dims(dim, self.ndim)
    remaining = [size for each, size in enumerate(self.shape) if each not in dims]
    return self.new(kept_shape(self.shape, dims) if keepdim else remaining, of)


def _require_inexact(of: dtype) -> None:
    if of.category < FLOATING:
        raise RuntimeError(f"expected a floating point or complex dtype, but got {of.name}")


def require_order(of: dtype) -> None:
    if of.is_complex:
        raise RuntimeError(f"{of.name} is not supported, since complex numbers have no order")


def total_type(of: dtype, requested: dtype | None) -> dtype:
    """The type of a sum or product."""
    return requested or (of if of.category >= FLOATING else dtypes.int64)


def total(self: Spec, dim: Dims, keepdim: bool, dtype: dtype | None) -> Spec:
    return _result(self, dim, keepdim, total_type(self.dtype, dtype))


def whole_total(self: Spec, dtype: dtype | None) -> Spec:
    return total(self, None, False, dtype)


def mean(self: Spec, dim: Dims, keepdim: bool, dtype: dtype | None) -> Spec:
    _require_inexact(dtype or self.dtype)
    return total(self, dim, keepdim, dtype)


def whole_mean(self: Spec, dtype: dtype | None) -> Spec:
    return mean(self, None, False, dtype)


def nanmean(self: Spec, dim: Dims, keepdim: bool, dtype: dtype | None) -> Spec:
    _require_inexact(self.dtype)
    return mean(self, dim, keepdim, dtype)


def _require_elements(self: Spec, dim: Dims) -> None:
    if not reduced_count(self.shape, dim):
        if dim in (None, ()):
            raise RuntimeError("the tensor is empty: name a dimension of non-zero size to reduce")
        raise IndexError("expected each reduced dimension to have non-zero size")


@keeps_dtype
def hash_tensor(self: Spec, dim: Dims, keepdim: bool, mode: int) -> Spec:
    _require_elements(self, dim)
    if mode:
        raise RuntimeError(f"the only mode is 0, but got {mode}")
    if self.dtype.is_complex:
        raise NotImplementedError(f"not implemented for {self.dtype.name}")
    return _result(self, dim, keepdim, dtypes.uint64)


@keeps_dtype
def extreme(self: Spec, dim: Dims = None, keepdim: bool = False) -> Spec:
    result = _result(self, dim, keepdim, self.dtype)
    _require_elements(self, dim)
    require_order(self.dtype)
    if self.dtype is dtypes.uint64:
        raise NotImplementedError("not implemented for uint64")
    return result


def whole_extreme(self: Spec) -> Spec:
    return extreme(self)


@keeps_dtype
def aminmax(self: Spec, dim: Dims, keepdim: bool) -> tuple[Spec, Spec]:
    return (extreme(self, dim, keepdim),) * 2


@keeps_dtype
def located_extreme(self: Spec, dim: int, keepdim: bool) -> tuple[Spec, Spec]:
    values = extreme(self, dim, keepdim)
    return values, values.new(dtype=dtypes.int64)


@keeps_dtype
def position(self: Spec, dim: int | None, keepdim: bool) -> Spec:
    if dim is None and not self.numel:
        raise IndexError("an empty tensor has no extreme: name a dimension of non-zero size to reduce")
    if self.dtype is dtypes.bool:
        raise RuntimeError("bool is not supported")
    return extreme(self, dim, keepdim).new(dtype=dtypes.int64)


@gives_truths
def truth(self: Spec, dim: Dims = None, keepdim: bool = False) -> Spec:
    of = dtypes.uint8 if self.dtype is dtypes.uint8 else dtypes.bool
    return self.new(dtype=of) if dim == () else _result(self, dim, keepdim, of)


def count_nonzero(self: Spec, dim: Dims) -> Spec:
    return _result(self, dim, False, dtypes.int64)


def spread(self: Spec, dim: Dims, correction: Scalar | None, keepdim: bool) -> Spec:
    _require_inexact(self.dtype)
    if correction is not None and correction.dtype.is_complex:
        raise RuntimeError("the correction must be a real number")
    return _result(self, dim, keepdim, self.dtype.to_real())


def spread_and_mean(self: Spec, dim: Dims, correction: Scalar | None, keepdim: bool) -> tuple[Spec, Spec]:
    result = spread(self, dim, correction, keepdim)
    return result, result.new(dtype=self.dtype)


def logsumexp(self: Spec, dim: Dims, keepdim: bool) -> Spec:
    return _result(self, dim, keepdim, floating_type(self.dtype))


@keeps_dtype
def norm_dtype(given: dtype, asked: dtype | None) -> dtype:
    of = asked or given
    _require_inexact(given)
    _require_inexact(of)
    if of.is_complex != given.is_complex or promote_types(of, given) is not of:
        raise RuntimeError(f"dtype must be of the same kind as {given.name} and no narrower, but is {of.name}")
    return of.to_real()


def vector_norm(self: Spec, ord: Scalar, dim: Dims, keepdim: bool, dtype: dtype | None) -> Spec:
    result = norm_dtype(self.dtype, dtype)
    if ord.dtype.is_complex:
        raise RuntimeError("the order must be a real number")
    if not reduced_count(self.shape, dim):
        ord.check(lambda order: not (order < 0 or order == math.inf), "no elements have no norm of order {}")
    return _result(self, dim, keepdim, result)
