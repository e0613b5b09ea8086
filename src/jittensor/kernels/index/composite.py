from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from math import prod

from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape, broadcast_shapes, wrap_dim
from jittensor.core.tensor import Tensor, allocate, on_storage
from jittensor.dispatch import aten, operator
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.index.meta import INDEX_TYPES, embedding

Indices = Sequence[Tensor | None]
_MASKS = (dtypes.bool, dtypes.uint8)
_take_at, _put_at = operator("jittensor::take_at"), operator("jittensor::put_at_")
_count_blocks, _list_nonzero = operator("jittensor::count_blocks"), operator("jittensor::list_nonzero_")
_select_set, _select = operator("jittensor::select_set_"), operator("select.int")


def _counted(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The mask as contiguous bools, and how many are set before each block."""
    if mask._spec.dtype is not dtypes.bool or not mask._spec.is_contiguous:
        mask = mask.to(dtypes.bool).contiguous()
    return mask, _count_blocks.call(mask)


def _fill_rows(result: Tensor, step: Operator, mask: Tensor, starts: Tensor, *sources: Tensor) -> Tensor:
    spec = result._spec
    if spec.numel:
        step.call(on_storage(spec.new(()), result._storage), mask, starts, spec.shape[0], *sources)
        result._storage.version = 0
    return result


def _from_mask(step: Operator, mask: Tensor, row: Shape, dtype: dtypes.dtype, *sources: Tensor) -> Tensor:
    """A result with a row for each element that is set, which `step` fills."""
    if mask.is_meta:
        raise NotImplementedError("the size of its result depends on data, which a meta tensor lacks")
    mask, starts = _counted(mask)
    result = allocate(mask._spec.new((_select.call(starts, 0, -1).item(), *row), dtype))
    return _fill_rows(result, step, mask, starts, *sources)


@keeps_dtype
def nonzero(self: Tensor) -> Tensor:
    return _from_mask(_list_nonzero, self, (self._spec.ndim,), dtypes.int64)


@keeps_dtype
def nonzero_static(self: Tensor, size: int, fill_value: int) -> Tensor:
    if size < 0:
        raise RuntimeError(f"size must be non-negative, got {size}")
    result = self.new_full((size, self.ndim), fill_value, dtype=dtypes.int64)
    return _fill_rows(result, _list_nonzero, *_counted(self))


def coordinates(condition: Tensor) -> tuple[Tensor, ...]:
    return operator("nonzero").call(condition if condition.ndim else condition.unsqueeze(0)).unbind(1)


def _check_mask(self: Tensor, dim: int, mask: Tensor) -> None:
    if mask.shape != self.shape[dim : dim + mask.ndim]:
        raise IndexError(f"the mask of shape {list(mask.shape)} does not match the tensor from dimension {dim} on")


def _without_masks(self: Tensor, indices: Indices) -> tuple[Tensor, tuple[Tensor | None, ...]]:
    """A view of `self` and integer indices that pick the same elements."""
    found: list[Tensor | None] = []
    for index in indices:
        if index is None or index._spec.dtype not in _MASKS:
            found.append(index)
            continue
        dim = len(found)
        _check_mask(self, dim, index)
        if index.ndim > 1 and self._spec.is_contiguous:
            self, index = self.flatten(dim, dim + index.ndim - 1), index.flatten()
        found += nonzero(index).unbind(1)
    if self._spec.device is not devices.CPU:
        found = [index.to(self.device) if index is not None and index.is_cpu else index for index in found]
    return self, tuple(found)


@keeps_dtype
def index(self: Tensor, indices: Indices) -> Tensor:
    if len(indices) == 1 and (only := indices[0]) is not None:
        spec, given = self._spec, only._spec
        if given.device is spec.device and given.dtype not in _MASKS:
            return _take_at.call(self, indices)
        if given.device is spec.device and given.ndim and given.shape == spec.shape:
            return _from_mask(_select_set, only, (), spec.dtype, self)
    return _take_at.call(*_without_masks(self, indices))


def index_put_(self: Tensor, indices: Indices, values: Tensor, accumulate: bool) -> Tensor:
    if self.is_meta and any(each is not None and each.dtype in _MASKS for each in indices):
        return self
    *skipped, mask = indices or (None,)
    is_one_mask = mask is not None and mask.dtype in _MASKS and all(each is None for each in skipped)
    if mask is not None and is_one_mask and not (accumulate or values.ndim):
        _check_mask(self, len(skipped), mask)
        aligned = mask.view((*mask.shape, *(1,) * (self.ndim - len(skipped) - mask.ndim))).to(self.device, dtypes.bool)
        return self.masked_fill_(aligned, values.clone() if values._storage is self._storage else values)
    _put_at.call(*_without_masks(self, indices), values, accumulate)
    return self


def _clamped(self: Tensor, mask: Tensor, indices: Indices) -> Indices:
    """Indices that are in bounds, if any can be. A negative one still counts from the end."""
    if mask.dtype is not dtypes.bool or any(x is not None and x.dtype not in INDEX_TYPES for x in indices):
        raise RuntimeError("the mask must be bool, and the indices int64 or int32")
    if len(indices) > self.ndim:
        raise IndexError(f"too many indices for a tensor of dimension {self.ndim}")
    pairs = zip(indices, self.shape, strict=False)
    return [None if index is None else index.long().clamp(-size, size - 1) for index, size in pairs]


def masked_index(self: Tensor, mask: Tensor, indices: Indices, fill: complex) -> Tensor:
    indices = _clamped(self, mask, indices)
    if not self.numel():
        sizes = zip_longest(indices, self.shape)
        self = self.new_zeros([size if index is None else max(size, 1) for index, size in sizes])
    return aten.index(self, indices).masked_fill(~mask, fill)


def masked_index_add(self: Tensor, mask: Tensor, indices: Indices, values: Tensor) -> Tensor:
    indices = _clamped(self, mask, indices)
    return self.index_put(indices, values.masked_fill(~mask, 0), True) if self.numel() else self.clone()


@keeps_dtype
def take_along_dim(self: Tensor, indices: Tensor, dim: int | None) -> Tensor:
    if indices.dtype is not dtypes.int64:
        raise RuntimeError(f"indices must be int64, not {indices.dtype.name}")
    if dim is None:
        return self.reshape(-1).gather(0, indices.reshape(-1))
    if self.ndim != indices.ndim:
        raise RuntimeError("the input and the indices must have the same number of dimensions")
    dim = wrap_dim(dim, self.ndim)
    if not self.ndim:
        return self.gather(0, indices)
    before = broadcast_shapes(self.shape[:dim], indices.shape[:dim])
    after = broadcast_shapes(self.shape[dim + 1 :], indices.shape[dim + 1 :])
    indices = aten.where(indices < 0, indices + self.shape[dim], indices)
    return self.expand((*before, -1, *after)).gather(dim, indices.expand((*before, -1, *after)))


def _check_is_bool(mask: Tensor) -> None:
    if mask.dtype is not dtypes.bool:
        raise RuntimeError(f"the mask must be bool, not {mask.dtype.name}")


@keeps_dtype
def masked_select(self: Tensor, mask: Tensor) -> Tensor:
    _check_is_bool(mask)
    shape = broadcast_shapes(self.shape, mask.shape, (1,))
    return aten.index(self.expand(shape), (mask.expand(shape),))


def masked_scatter_(self: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    _check_is_bool(mask)
    if source.dtype is not self.dtype:
        raise RuntimeError(f"the source is {source.dtype.name}, but the destination is {self.dtype.name}")
    target, mask = self.view(self.shape or (1,)), mask.expand(self.shape).view(self.shape or (1,))
    if not self.is_meta:
        target, indices = _without_masks(target, (mask,))
        count = len(indices[0])  # type: ignore[arg-type]
        if count > source.numel():
            raise RuntimeError(f"the source has {source.numel()} elements, but the mask picks {count}")
        _put_at.call(target, indices, source.reshape(-1)[:count], False)
    return self


def masked_scatter(self: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    whole = self.expand(broadcast_shapes(self.shape, mask.shape))
    return masked_scatter_(whole.clone(memory_format=devices.contiguous_format), mask, source)


def masked_scatter_backward(grad_output: Tensor, mask: Tensor, sizes: Shape) -> Tensor:
    picked = grad_output.masked_select(mask)
    return aten.constant_pad_nd(picked, (0, prod(sizes) - len(picked))).view(sizes)


def embedding_renorm_(self: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    embedding(self._spec, indices._spec, -1, False, False)
    rows = aten.index(self, (indices,))
    norms = aten.linalg_vector_norm(rows, norm_type, -1, True)
    return self.index_put_((indices,), aten.where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows))


def one_hot(self: Tensor, num_classes: int) -> Tensor:
    if self.dtype is not dtypes.int64:
        raise RuntimeError(f"the classes must be int64, not {self.dtype.name}")
    if not self.numel() and num_classes <= 0:
        raise RuntimeError("the number of classes cannot be inferred from an empty tensor")
    if num_classes == -1:
        num_classes = max(self.max().item() + 1, 1)
    return self.new_zeros((*self.shape, num_classes)).scatter_(-1, self.unsqueeze(-1), 1)
