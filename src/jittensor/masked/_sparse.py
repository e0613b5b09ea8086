"""Reductions of sparse inputs. An element that the mask keeps and the input does not store is a zero."""

from __future__ import annotations

from functools import cache, partial
from math import inf

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.reduce.meta import reduced_dims, total_type
from jittensor.kernels.sparse.entries import Entries
from jittensor.kernels.sparse.patterns import Coordinates
from jittensor.kernels.sparse.structure import entries_of
from jittensor.kernels.sparse_ops.groups import Groups
from jittensor.kernels.sparse_ops.joins import broadcast_entries
from jittensor.kernels.sparse_ops.operands import distinct, is_sparse, positions, read, stored_like
from jittensor.kernels.sparse_ops.reductions import reduce_entries
from jittensor.masked._masking import Dims, DType, check_mask, dims_of, nearest

_NEUTRAL = {"sum": 0, "mean": 0, "prod": 1, "amax": -inf, "amin": inf}


def _kept(input: Tensor, mask: Tensor) -> Entries:
    """The truths of the mask, in each entry that has a true one."""
    sparse_dim = input.ndim - input.dense_dim()
    mask = distinct(mask if is_sparse(mask) else mask.to_sparse()).to(dtypes.bool)
    pattern, truths = broadcast_entries(entries_of(mask), input.shape).with_sparse_dim(sparse_dim).coalesced()
    places = positions(truths.unsqueeze(-1).flatten(1).any(1))
    return Entries(Coordinates(pattern.indices[:, places], pattern.shape, True), truths[places])


def reduce(name: str, input: Tensor, dim: Dims, keepdim: bool, dtype: DType, mask: Tensor | None) -> Tensor:
    dtype = total_type(input.dtype, dtype) if name in ("sum", "prod") else dtype or input.dtype
    if name == "mean" and dtype.category < dtypes.FLOATING:
        raise ValueError(f"masked.mean: the dtype must be floating or complex, but it is {dtype.name}")
    if mask is not None:
        check_mask(name, input, mask)
    elif name != "sum":
        raise ValueError(f"masked.{name}: a sparse input needs an explicit mask")
    pattern, values = entries = entries_of(distinct(input))
    if mask is None:
        truths = None
    elif name == "sum" and not is_sparse(mask):
        truths = read(mask.to(dtypes.bool), pattern, input.ndim)
    else:
        pattern, truths = _kept(input, mask)
        values = entries.at(pattern)
    values = values.to(dtype)
    if truths is not None:
        values = aten.where(truths, values, nearest(_NEUTRAL[name], dtype))
    dims = tuple(sorted(reduced_dims(dims_of(input, dim), input.ndim)))
    options = len(pattern.shape), cache(partial(Groups.of, pattern)), dims, keepdim
    if name == "mean":
        counts = reduce_entries(truths.long(), *options, "sum").values  # type: ignore[union-attr]
        reduced, totals = reduce_entries(values.to(dtypes.compute_type(dtype)), *options, "sum")
        result = Entries(reduced, (totals / counts).to(dtype))
    else:
        result = reduce_entries(values, *options, name)
    if not result.pattern.shape:
        result = result.with_sparse_dim(result.values.ndim - 1)
    return stored_like(input, result)
