"""Reductions over `dim`, by default over all dimensions. The input is first converted to `dtype`, if that is given."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from math import inf, nan
from typing import Any, TypeVar, cast

from jittensor.core import dtypes
from jittensor.core.promotion import floating_type
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.masked._masking import Dims, DType, checked, dims_of, filled, nearest

# Up to these, every whole number is exact.
_LARGEST_WHOLE = {dtypes.bfloat16: 1 << 8, dtypes.float16: 1 << 11, dtypes.float32: 1 << 24, dtypes.complex64: 1 << 24}

_Reduction = TypeVar("_Reduction", bound=Callable[..., Tensor])


def _also_sparse(dense: _Reduction) -> _Reduction:
    @functools.wraps(dense)
    def reduction(
        input: Tensor,
        dim: Dims = None,
        *,
        keepdim: bool | None = False,
        dtype: DType = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        if isinstance(input, Tensor) and input._spec.prefix.startswith("Sparse"):
            from jittensor.masked._sparse import reduce

            return reduce(dense.__name__, input, dim, bool(keepdim), dtype, mask)
        return dense(input, dim, keepdim=keepdim, dtype=dtype, mask=mask)

    return cast("_Reduction", reduction)


@_also_sparse
def sum(
    input: Tensor, dim: Dims = None, *, keepdim: bool | None = False, dtype: DType = None, mask: Tensor | None = None
) -> Tensor:
    """The sum of the elements where `mask` is true; 0 if there are none."""
    return filled("sum", input, mask, 0).sum(dims_of(input, dim), bool(keepdim), dtype=dtype)


@_also_sparse
def prod(
    input: Tensor, dim: Dims = None, *, keepdim: bool | None = False, dtype: DType = None, mask: Tensor | None = None
) -> Tensor:
    """The product of the elements where `mask` is true; 1 if there are none."""
    values, dims = filled("prod", input, mask, 1, dtype), dims_of(input, dim)
    of = dtype or (dtypes.int64 if values.dtype.category < dtypes.FLOATING else values.dtype)
    if len({each % max(1, input.ndim) for each in dims}) < len(dims):
        raise RuntimeError(f"masked.prod: a dimension appears more than once in {list(dims)}")
    # `prod` takes one dimension at a time, so halves stay in float32 meanwhile.
    for each in dims:
        values = values.prod(each, True, dtype=dtypes.compute_type(of) if len(dims) > 1 else of)
    return (values if keepdim or not dims else values.squeeze(dims)).to(of)


@_also_sparse
def amax(
    input: Tensor, dim: Dims = None, *, keepdim: bool | None = False, dtype: DType = None, mask: Tensor | None = None
) -> Tensor:
    """The greatest of the elements where `mask` is true; the dtype's lowest value if there are none."""
    return filled("amax", input, mask, -inf, dtype).amax(dims_of(input, dim), bool(keepdim))


@_also_sparse
def amin(
    input: Tensor, dim: Dims = None, *, keepdim: bool | None = False, dtype: DType = None, mask: Tensor | None = None
) -> Tensor:
    """The least of the elements where `mask` is true; the dtype's highest value if there are none."""
    return filled("amin", input, mask, inf, dtype).amin(dims_of(input, dim), bool(keepdim))


def _as_positions(name: str, positions: Any, input: Tensor, dtype: DType) -> Tensor:
    of, last = dtype or input.dtype, input.numel() // max(1, positions.numel()) - 1
    if last > _LARGEST_WHOLE.get(of, nearest(inf, of)):
        raise RuntimeError(f"masked.{name}: {of.name} can't hold positions up to {last}; pass dtype=int64")
    return positions.to(of)


def argmax(
    input: Tensor,
    dim: int | None = None,
    *,
    keepdim: bool | None = False,
    dtype: DType = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The position of the greatest element where `mask` is true, as `dtype`: by default the input's own."""
    return _as_positions("argmax", filled("argmax", input, mask, -inf).argmax(dim, bool(keepdim)), input, dtype)


def argmin(
    input: Tensor,
    dim: int | None = None,
    *,
    keepdim: bool | None = False,
    dtype: DType = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The position of the least element where `mask` is true, as `dtype`: by default the input's own."""
    return _as_positions("argmin", filled("argmin", input, mask, inf).argmin(dim, bool(keepdim)), input, dtype)


@_also_sparse
def mean(
    input: Tensor, dim: Dims = None, *, keepdim: bool | None = False, dtype: DType = None, mask: Tensor | None = None
) -> Tensor:
    """The mean of the elements where `mask` is true; NaN if there are none."""
    values, dims = filled("mean", input, mask, 0, dtype), dims_of(input, dim)
    if values.dtype.category < dtypes.FLOATING:
        raise ValueError(f"masked.mean: the dtype must be floating or complex, but it is {values.dtype.name}")
    if mask is None:
        return values.mean(dims, bool(keepdim))
    total = values.sum(dims, bool(keepdim), dtype=dtypes.compute_type(values.dtype))
    return (total / checked("mean", input, mask).sum(dims, bool(keepdim))).to(values.dtype)


def median(
    input: Tensor, dim: int = -1, *, keepdim: bool = False, dtype: DType = None, mask: Tensor | None = None
) -> Tensor:
    """The lower median of the elements where `mask` is true, NaNs aside.

    If there are none, it is NaN, or for integers an error.
    """
    values = filled("median", input, None, 0, dtype)
    if values.is_floating_point() or mask is None:
        return filled("median", values, mask, nan).nanmedian(dim, keepdim).values
    kept = checked("median", input, mask)
    count = kept.sum(dim, True)
    if not values.is_meta and not count.all():
        raise ValueError(f"masked.median: a row is masked out entirely, and {values.dtype.name} has no NaN")
    # Just so many of the gaps go below every value that the middle stays where it is.
    below = (math.prod(input.shape[dim:][:1]) - 1) // 2 - (count - 1) // 2
    low, high = filled("median", values, mask, -inf), filled("median", values, mask, inf)
    return aten.where((~kept).cumsum(dim) <= below, low, high).median(dim, keepdim).values


def norm(
    input: Tensor,
    ord: float | None = 2.0,
    dim: Dims = None,
    *,
    keepdim: bool | None = False,
    dtype: DType = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The vector norm of order `ord` of the elements where `mask` is true."""
    order = 2.0 if ord is None else ord
    values = filled("norm", input, mask, inf if order < 0 else 0)
    return aten.linalg_vector_norm(values, order, dims_of(input, dim), bool(keepdim), dtype=dtype)


def _variance(
    name: str,
    input: Tensor,
    dim: Dims,
    unbiased: bool | None,
    correction: float | None,
    keepdim: bool,
    dtype: DType,
    mask: Tensor | None,
) -> Any:
    """In the type that it is computed in."""
    if unbiased is not None and correction is not None:
        raise AssertionError(f"masked.{name}: only one of unbiased and correction may be given")
    correction = int(unbiased is None or unbiased) if correction is None else correction
    values = filled(name, input, mask, 0)
    values, dims = values.to(dtypes.compute_type(floating_type(dtype or input.dtype))), dims_of(input, dim)
    if mask is None:
        return values.var(dims, correction=correction, keepdim=keepdim)
    kept = checked(name, input, mask)
    count = kept.sum(dims, True).to(values.dtype.to_real())
    deviations = aten.where(kept, values - values.sum(dims, True) / count, 0)
    squares = (deviations * deviations.conj()).real if values.is_complex() else deviations.square()
    total = squares.sum(dims, keepdim)
    return total / (count.reshape(total.shape) - correction).clamp_min(0)


def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool | None = False,
    dtype: DType = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The variance of the elements where `mask` is true: their squared deviations over count - `correction`."""
    variance = _variance("var", input, dim, unbiased, correction, bool(keepdim), dtype, mask)
    return variance.to(dtype or floating_type(input.dtype))


def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool | None = False,
    dtype: DType = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The standard deviation of the elements where `mask` is true, the square root of `var`."""
    variance = _variance("std", input, dim, unbiased, correction, bool(keepdim), dtype, mask)
    return variance.sqrt().to(floating_type(dtype or input.dtype))


def logsumexp(
    input: Tensor, dim: Dims = None, *, keepdim: bool = False, dtype: DType = None, mask: Tensor | None = None
) -> Tensor:
    """The logarithm of the sum of the exponentials of the elements where `mask` is true; -inf if there are none."""
    values = filled("logsumexp", input, mask, -inf, floating_type(dtype or input.dtype))
    return values.logsumexp(dims_of(input, dim), keepdim).to(dtype or input.dtype)
