"""Sums and products of two sparse tensors, which all layouts compute as rows of ascending keys."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import NamedTuple

from jittensor.core import dtypes
from jittensor.core.parts import parts_of
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator, private
from jittensor.kernels.composed.values import values_of
from jittensor.kernels.sparse.conversions import in_layout_of
from jittensor.kernels.sparse.patterns import Coordinates, Ranges
from jittensor.kernels.sparse.structure import entries_of, on_pattern
from jittensor.kernels.sparse_ops.operands import INT32_LIMIT, bounds_of, last_of, positions

Combine = Callable[[Tensor, Tensor], Tensor]
_measure, _union_sum = operator("jittensor::measure_union"), operator("jittensor::union_sum")


class Rows(NamedTuple):
    """A COO tensor is one row of linear keys, and a compressed one has the lines of all its matrices."""

    bounds: Tensor
    keys: Tensor
    values: Tensor


def _alike(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """Without duplicates, in the layout of `left`, and with the fewer of their dense dimensions."""
    if not left.is_sparse:
        dense_dim, block = min(left.dense_dim(), right.dense_dim()), parts_of(left).block
        left = left.to_sparse(layout=left.layout, blocksize=block or None, dense_dim=dense_dim)
        return left, in_layout_of(left, right)
    sparse_dim = left.ndim - min(left.dense_dim(), right.dense_dim())
    first, second = [on_pattern(*entries_of(each).coalesced().with_sparse_dim(sparse_dim)) for each in (left, right)]
    return first, second


def _rows_of(tensor: Tensor, index_dtype: dtypes.dtype) -> Rows:
    pattern, values = parts_of(tensor).pattern, values_of(tensor)
    if tensor.is_sparse:
        return Rows(aten.arange(2, device=values.device).mul_(pattern.nnz), pattern.keys(), values)
    bounds, keys = pattern.compressed, pattern.plain
    if pattern.batch:
        bounds, keys, values = bounds_of(bounds.diff().view(-1)), keys.view(-1), values.flatten(0, keys.ndim - 1)
    return Rows(bounds.to(index_dtype), keys.to(index_dtype), values)


def _as_rows(left: Tensor, right: Tensor) -> tuple[Tensor, Rows, Rows]:
    """The first result has the form that the rows are to be given again."""
    if (
        left.is_sparse
        or left.layout is not right.layout
        or left.dense_dim()
        or right.dense_dim()
        or parts_of(left).block
    ):
        left, right = _alike(left, right)
    index_dtype = dtypes.int64
    if not left.is_sparse:
        first, second = parts_of(left).plain, parts_of(right).plain
        if first.dtype is second.dtype and first.numel() + second.numel() < INT32_LIMIT:
            index_dtype = first.dtype
    return left, _rows_of(left, index_dtype), _rows_of(right, index_dtype)


def _with_equal_counts(rows: Rows, lines: int, size: int) -> Rows:
    """All matrices of a batch must store equally many entries, so some get zeros in their first free places."""
    firsts = rows.bounds[::lines].long()
    counts = firsts.diff()
    lacking = counts.max() - counts
    if not lacking.any():
        return rows
    line = private.expand_indices(rows.bounds, len(rows.keys), dtypes.int64)
    matrix = line // lines
    earlier_entries = aten.arange(len(line), device=line.device) - firsts[matrix]
    free_before = line % lines * size + rows.keys - earlier_entries
    covered = lacking.index_add(0, matrix, (free_before < lacking[matrix]).long())
    bounds = bounds_of((covered.unsqueeze(1) - aten.arange(lines, device=line.device) * size).clamp_(0, size).view(-1))
    count = last_of(bounds)
    keys = aten.arange(count, device=line.device) - bounds[private.expand_indices(bounds, count, dtypes.int64)]
    zeros = rows.values.new_zeros(count, *rows.values.shape[1:])
    return _union(rows, Rows(bounds.to(rows.keys.dtype), keys.to(rows.keys.dtype), zeros), aten.add)


def _tensor_of(model: Tensor, rows: Rows) -> Tensor:
    pattern = parts_of(model).pattern
    if model.is_sparse:
        keys, sizes = rows.keys, pattern.shape
        indices = keys.view(1, -1) if len(sizes) == 1 else keys.new_empty(len(sizes), len(keys))
        if len(sizes) > 1 and len(keys):
            indices = private.list_runs(keys, private.count_runs(keys), sizes, len(keys))[0]
        return on_pattern(Coordinates(indices, sizes, True), rows.values)
    if not pattern.batch:
        return on_pattern(Ranges(rows.bounds, rows.keys, pattern.size), rows.values, model.layout)
    if len(rows.keys) and not model.is_meta:
        rows = _with_equal_counts(rows, pattern.lines, pattern.size)
    shape = (*pattern.batch, len(rows.keys) // max(prod(pattern.batch), 1))
    compressed = aten.constant_pad_nd(rows.bounds.diff().view(*pattern.batch, pattern.lines).cumsum(-1), (1, 0))
    pattern = Ranges(compressed.to(rows.keys.dtype), rows.keys.view(shape), pattern.size)
    return on_pattern(pattern, rows.values.unflatten(0, shape), model.layout)


def _measured(left: Rows, right: Rows) -> tuple[tuple[Tensor, ...], Tensor, Tensor, int]:
    """The first arguments of the steps that fill a union. On the meta device, no keys are equal."""
    pieces = tuple(_measure.call(*left[:2], *right[:2]))
    return pieces, left.keys, right.keys, len(pieces[3]) if left.keys.is_meta else last_of(pieces[1])


def _union(left: Rows, right: Rows, combine: Combine) -> Rows:
    if not len(left.keys):
        # The sum of no values is a zero that is on the tape.
        return right._replace(values=combine(left.values.sum(0, True, dtype=left.values.dtype), right.values))
    if not len(right.keys):
        return _union(right, left, lambda second, first: combine(first, second))
    bounds, keys, *sources = private.union_sources(*_measured(left, right))
    padded = [aten.cat([side.values, side.values.new_zeros(1, *side.values.shape[1:])]) for side in (left, right)]
    return Rows(bounds, keys, combine(*[each.index_select(0, own) for each, own in zip(padded, sources, strict=True)]))


def _can_fuse(left: Tensor, right: Tensor, alpha: complex) -> bool:
    is_watched = left.requires_grad or right.requires_grad or thread.modes
    are_numbers = left.ndim == 1 and left.dtype is right.dtype and left.dtype.is_floating_point
    return bool(are_numbers and not is_watched and alpha.__class__ in (int, float) and len(left) and len(right))


def add(left: Tensor, right: Tensor, combine: Combine, alpha: complex) -> Tensor:
    """`combine` adds `alpha` times its second argument to its first."""
    model, first, second = _as_rows(left, right)
    if _can_fuse(first.values, second.values, alpha):
        return _tensor_of(model, Rows(*_union_sum.call(*_measured(first, second), first.values, second.values, alpha)))
    return _tensor_of(model, _union(first, second, combine))


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """Only what both store is stored, so an infinity beside no entry makes no NaN."""
    model, first, second = _as_rows(left, right)
    if not (len(first.keys) and len(second.keys)):
        nothing = Rows(aten.zeros_like(first.bounds), first.keys[:0], first.values[:0] * second.values[:0])
        return _tensor_of(model, nothing)
    bounds, keys, own, others = private.union_sources(*_measured(first, second))
    kept = positions((own < len(first.keys)) & (others < len(second.keys)))
    values = first.values.index_select(0, own[kept]) * second.values.index_select(0, others[kept])
    return _tensor_of(model, Rows(aten.searchsorted(kept, bounds.long()).to(keys.dtype), keys[kept], values))
