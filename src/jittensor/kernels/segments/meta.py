from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.kernels.index.meta import INDEX_TYPES, REDUCTIONS
from jittensor.kernels.pointwise.engine import FLOATS, require

# The modes of `embedding_bag`.
SUM, MEAN, MAX = range(3)


def reduce_segments(data: Spec, offsets: Spec, reduce: str, initial: Scalar | None, covers: bool) -> Spec:
    axis = offsets.ndim - 1
    if reduce not in REDUCTIONS:
        raise RuntimeError(f"reduce must be one of sum, prod, mean, max, min, not {reduce!r}")
    require(data.dtype, FLOATS)
    if offsets.dtype not in INDEX_TYPES:
        raise NotImplementedError(f"the lengths or offsets must be int64 or int32, not {offsets.dtype.name}")
    if not 0 <= axis < data.ndim or offsets.shape[:axis] != data.shape[:axis]:
        raise RuntimeError("the lengths or offsets must have the sizes of the data before the axis")
    if not offsets.shape[axis]:
        raise RuntimeError("expected at least one offset")
    return data.new((*data.shape[:axis], offsets.shape[axis] - 1, *data.shape[axis + 1 :]))


def number_rows(offsets: Spec, length: int) -> Spec:
    if offsets.dtype not in INDEX_TYPES or not offsets.ndim or not offsets.shape[-1]:
        raise RuntimeError("expected at least one int64 or int32 offset")
    return offsets.new((*offsets.shape[:-1], length), dtypes.int64)


def embedding_bag(
    weight: Spec,
    indices: Spec,
    offsets: Spec,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Spec | None,
    include_last_offset: bool,
    padding_idx: int,
) -> tuple[Spec, Spec, Spec, Spec]:
    if weight.ndim != 2 or not weight.dtype.is_floating_point:
        raise RuntimeError("the weight must be a matrix of a floating type")
    if any(each.ndim != 1 or each.dtype not in INDEX_TYPES for each in (indices, offsets)):
        raise RuntimeError("the indices and the offsets must be vectors of int64 or int32")
    if mode not in (SUM, MEAN, MAX):
        raise RuntimeError(f"mode must be 0 for the sum, 1 for the mean or 2 for the maximum, not {mode}")
    if per_sample_weights is not None:
        if mode != SUM:
            raise RuntimeError("per_sample_weights are only supported for the sum")
        if (per_sample_weights.shape, per_sample_weights.dtype) != (indices.shape, weight.dtype):
            raise RuntimeError("per_sample_weights must have the shape of the indices and the dtype of the weight")
    if (bags := offsets.numel - include_last_offset) < 0:
        raise RuntimeError("include_last_offset needs at least one offset")
    result, sizes = weight.new((bags, weight.shape[1])), weight.new((bags,), dtypes.int64)
    return result, sizes.new(indices.shape), sizes, sizes.new(result.shape) if mode == MAX else sizes


def row_dots(left: Spec, left_rows: Spec, right: Spec, right_rows: Spec) -> Spec:
    if left.ndim != 2 or (left.shape[1:], left.dtype) != (right.shape[1:], right.dtype):
        raise RuntimeError("expected matrices with rows of one length and dtype")
    if left_rows.ndim != 1 or left_rows.shape != right_rows.shape:
        raise RuntimeError("expected vectors of row numbers of one length")
    return left.new(left_rows.shape, require(left.dtype, FLOATS))
