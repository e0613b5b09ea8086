"""Batching rules for operators that take indices."""

from __future__ import annotations

from typing import Any

from jittensor.autograd.batching.dims import flat, shifted_dims
from jittensor.autograd.batching.rules import Batch, rule
from jittensor.core import dtypes
from jittensor.core.shapes import wrap_dim
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

Indices = tuple[Tensor | None, ...]
_MASKS = (dtypes.bool, dtypes.uint8)


class _Picked:
    """Where the dimensions that `indices` give lie in a sample's result, and in that of the batch."""

    def __init__(self, b: Batch, self_: Tensor, indices: Indices) -> None:
        self.b, self.indices = b, indices
        places = [place for place, index in enumerate(indices) if index is not None]
        given = [index for index in indices if index is not None]
        self.ndim = max([1 if index.dtype in _MASKS else index.ndim for index in given], default=0)
        kept = self_.ndim - sum([index.ndim if index.dtype in _MASKS else 1 for index in given])
        self.result_ndim = kept + self.ndim
        self.is_apart = bool(places) and places[-1] - places[0] >= len(places)
        self.start = 0 if self.is_apart or not places else places[0]
        self.is_batched = b.has(*given)
        has_odd_mask = any(index.dtype in _MASKS and (b.has(index) or not index.ndim) for index in given)
        self.has_rule = bool(given) and not has_odd_mask and kept >= len(indices) - len(given)

    def aligned(self) -> Indices:
        return tuple([self.b.aligned(index, self.ndim) for index in self.indices])

    def for_batch(self, self_: Tensor) -> tuple[Indices, list[int]]:
        """Indices into the whole batch, and the order that takes their result to the batch followed by a sample's."""
        picked, end = self.ndim, self.result_ndim + 1
        if self.is_batched:
            samples = aten.arange(self.b.size, device=self_.device).view(self.b.size, *[1] * picked)
            before = range(picked + 1, picked + 1 + self.start)
            return (samples, *self.aligned()), [0, *before, *range(1, picked + 1), *range(before.stop, end)]
        order = [picked, *range(picked), *range(picked + 1, end)] if self.is_apart else list(range(end))
        return (None, *self.indices), order


def _in_order(tensor: Tensor, order: list[int]) -> Tensor:
    return tensor if order == sorted(order) else tensor.permute(order).contiguous()


@rule("index.Tensor", unchecked=True)
def _index(b: Batch, self: Tensor, indices: Indices) -> Any:
    picked = _Picked(b, self, indices)
    if not picked.has_rule:
        return NotImplemented
    if not b.has(self):
        return aten.index(self, picked.aligned()).movedim(picked.start, 0).contiguous()
    indices, order = picked.for_batch(self)
    return _in_order(aten.index(b.of(self), indices), order)


@rule("index_put", unchecked=True, writes=True)
def _index_put(b: Batch, self: Tensor, indices: Indices, values: Tensor, accumulate: bool) -> Any:
    picked, (*skipped, mask) = _Picked(b, self, indices), indices or (None,)
    is_one_mask = mask is not None and mask.dtype in _MASKS and all(each is None for each in skipped)
    if is_one_mask and b.has(mask) and not (accumulate or values.ndim) and values.dtype is self.dtype:
        return _fill_masked(b, self, len(skipped), mask, values)
    if not picked.has_rule or values.ndim > picked.result_ndim:
        return NotImplemented
    indices, order = picked.for_batch(self)
    values = b.of(values, picked.result_ndim).permute([order.index(dim) for dim in range(len(order))])
    return b.operator.call(_target(b, self), indices, values.to(self.device), accumulate)


def _target(b: Batch, self: Tensor) -> Tensor:
    """The functional forms copy `self` in its own layout, so one that is expanded must not put the batch last."""
    return b.of(self) if b.has(self) else b.of(self).contiguous()


def _fill_masked(b: Batch, self: Tensor, dim: int, mask: Any, value: Tensor) -> Any:
    if mask.shape != self.shape[dim : dim + mask.ndim]:
        return NotImplemented
    mask = b.of(mask).bool().view(b.size, *[1] * dim, *mask.shape, *[1] * (self.ndim - dim - mask.ndim))
    result = aten.where(mask, b.aligned(value, self.ndim).to(self.device), b.of(self))
    return b.of(self).copy_(result) if b.operator.schema.is_inplace else result


def _per_element(b: Batch, index: Tensor, dim: int, shape: Any) -> Tensor:
    """For `gather` and `scatter`, from a vector of indices along `dim`."""
    sizes = [index.numel() if each == dim else 1 for each in range(len(shape))]
    wanted = [index.numel() if each == dim else size for each, size in enumerate(shape)]
    return b.of(index).long().reshape(b.size, *sizes).expand(b.size, *wanted)


@rule("index_select")
def _index_select(b: Batch, self: Tensor, dim: int, index: Tensor) -> Any:
    dim = wrap_dim(dim, self.ndim)
    if not b.has(index):
        return b.of(self, 1).index_select(dim + 1, index)
    if b.has(self) or not self.ndim:
        return b.of(self, 1).gather(dim + 1, _per_element(b, index, dim, self.shape or (1,)))
    rows = self.index_select(dim, b.of(index).reshape(-1))
    return rows.unflatten(dim, (b.size, index.numel())).movedim(dim, 0).contiguous()


@rule("index_add index_copy index_reduce", writes=True)
def _write_slices(b: Batch, self: Tensor, dim: int, index: Tensor, source: Tensor, *others: Any) -> Any:
    if not self.ndim or self.ndim != source.ndim:
        return NotImplemented
    if not b.has(index):
        return b.call(b.of, self=_target(b, self), index=index, **shifted_dims(b))
    name, dim = b.operator.schema.name, dim % self.ndim
    scatter = getattr(_target(b, self), name.replace("index", "scatter").replace("_copy", ""))
    index, source = _per_element(b, index, dim, source.shape), b.of(source)
    if name.startswith("index_reduce"):
        return scatter(dim + 1, index, source, others[0], include_self=others[1])
    if others and others[0] != 1:
        return scatter(dim + 1, index, source * others[0]) if source.is_floating_point() else NotImplemented
    return scatter(dim + 1, index, source)


@rule("index_fill.int_Scalar index_fill.int_Tensor", writes=True)
def _index_fill(b: Batch, self: Tensor, dim: int, index: Tensor, value: Any) -> Any:
    if b.has(index) or (isinstance(value, Tensor) and b.has(value)):
        return NotImplemented
    return b.operator.call(b.of(self, 1), wrap_dim(dim, self.ndim) + 1, index, value)


@rule("take", per_sample=True)
def _take(b: Batch, self: Tensor, index: Tensor) -> Any:
    return aten.index(self.reshape(self.numel()), (index,)) if self.numel() else NotImplemented


@rule("put", per_sample=True)
def _put(b: Batch, self: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Any:
    return (
        self.reshape(-1).index_put((index.reshape(-1),), source.reshape(-1), accumulate)
        if index.numel()
        else NotImplemented
    )


def _rows_in_batch(b: Batch, indices: Tensor, count: int) -> Tensor:
    """Indices into the samples' tables joined. One that is out of bounds stays so."""
    rows = flat(b, indices).long()
    starts = aten.arange(b.size, device=rows.device).unsqueeze(1) * count
    return aten.where((rows >= 0) & (rows < count), rows + starts, -1)


@rule("embedding")
def _embedding(b: Batch, weight: Tensor, indices: Tensor, padding_idx: int, by_frequency: bool, sparse: bool) -> Any:
    if (by_frequency and not b.has(weight) and weight.requires_grad) or sparse:  # each sample counts for itself
        return NotImplemented
    if not b.has(weight):
        return aten.embedding(weight, b.of(indices), padding_idx)
    rows = aten.embedding(b.folded(weight), _rows_in_batch(b, indices, len(weight)), -1, by_frequency)
    if padding_idx < 0:
        return rows
    return aten.where((flat(b, indices) == padding_idx).unsqueeze(2), rows.detach(), rows)


@rule("embedding_dense_backward")
def _embedding_backward(
    b: Batch, grad: Tensor, indices: Tensor, count: int, padding_idx: int, by_frequency: bool
) -> Any:
    rows = b.of(grad).reshape(b.size, indices.numel(), grad.shape[-1])
    if padding_idx >= 0:
        rows = rows.masked_fill((flat(b, indices) == padding_idx).unsqueeze(2), 0)
    return aten.embedding_dense_backward(rows, _rows_in_batch(b, indices, count), b.size * count, -1, by_frequency)
