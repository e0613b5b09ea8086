"""From one layout to another. Only `to_dense` takes memory for the dense size."""

from __future__ import annotations

from collections.abc import Callable

from jittensor.core import devices, dtypes
from jittensor.core.parts import parts_of
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten, private
from jittensor.kernels.composed.values import in_layout_of, values_of, with_values
from jittensor.kernels.sparse.entries import Entries
from jittensor.kernels.sparse.patterns import INDEX_DTYPES, Coordinates, Ranges
from jittensor.kernels.sparse.structure import BLOCKED, BY_ROWS, FLIPPED, entries_of, on_pattern

_LAYOUTS = (devices.sparse_coo, *FLIPPED)


def coalesce(self: Tensor) -> Tensor:
    return self if self.is_coalesced() else on_pattern(*entries_of(self).coalesced())


def to_dense(self: Tensor, dtype: dtypes.dtype | None, masked_grad: bool | None) -> Tensor:
    if self.layout in _LAYOUTS:
        return sparse_to_dense(self, dtype, masked_grad)
    if self.layout is not devices.strided:
        raise RuntimeError(f"the layout {self.layout} is not supported")
    return self if dtype is None else self.to(dtype)


def sparse_to_dense(self: Tensor, dtype: dtypes.dtype | None, masked_grad: bool | None) -> Tensor:
    if dtype is not None:
        raise RuntimeError("the dtype argument is not supported for sparse tensors")
    if masked_grad is False:
        return private.converted(self, self.detach().to_dense(), parts_of(self).for_tape(self))
    dense = entries_of(self).to_dense()
    return dense if dense.requires_grad else detached(dense)


def first_element(self: Tensor) -> complex:
    if self.numel() != 1:
        raise RuntimeError(f"a sparse tensor with {self.numel()} elements cannot be converted to a number")
    return self.to_dense().item()


def to_dense_backward(grad: Tensor, input: Tensor, masked_grad: bool | None) -> Tensor:
    if input.layout is devices.strided:
        return grad.to(input.dtype)
    if masked_grad is False:
        return in_layout_of(input, grad)
    return grad.sparse_mask(input.coalesce() if input.is_sparse else input)


def sparse_mask(self: Tensor, mask: Tensor) -> Tensor:
    if mask.layout not in _LAYOUTS or self.shape != mask.shape:
        raise RuntimeError(f"the mask must be a sparse tensor of shape {list(self.shape)}, but is {mask._spec}")
    picked = parts_of(mask).pick(self, mask)
    return with_values(mask, picked.clone() if self._spec.prefix else picked)


def _stored_as(entries: Entries, layout: devices.layout, index_dtype: dtypes.dtype) -> Tensor:
    """From coalesced entries, each a block, whose coordinates end with the line and the place in it."""
    pattern = Ranges.of(entries.pattern, index_dtype)
    return on_pattern(pattern, entries.values.reshape(pattern.plain.shape + entries.values.shape[1:]), layout)


def _swapping(dims: int, layout: devices.layout) -> Shape:
    """The order of batch and matrix dimensions in which a layout sorts its entries."""
    return tuple(range(dims)) if layout in BY_ROWS else (*range(dims - 2), dims - 1, dims - 2)


def _from_dense(self: Tensor, layout: devices.layout, block: Shape, dims: int) -> Tensor:
    if block:
        self = self.unflatten(dims - 1, (self.shape[dims - 1] // block[1], block[1]))
        self = self.unflatten(dims - 2, (self.shape[dims - 2] // block[0], block[0])).transpose(dims - 1, dims)
    if layout in FLIPPED and layout not in BY_ROWS:
        self = self.transpose(dims - 2, dims - 1)
    if self.is_meta:
        indices = self.new_empty(dims, 0, dtype=dtypes.int64)
    else:
        indices = (self.any(tuple(range(dims, self.ndim))) if dims < self.ndim else self).nonzero().t()
    entries = Entries.of_dense(self, Coordinates(indices, self.shape[:dims], True))
    return _stored_as(entries, layout, dtypes.int64) if layout in FLIPPED else on_pattern(*entries)


def _in_blocks(entries: Entries, block: Shape, layout: devices.layout) -> Entries:
    (*batch, rows, columns), indices = entries.pattern.shape, entries.pattern.indices
    sizes = aten.stack([indices.new_full((1,), size) for size in block])
    outer = aten.cat([indices[:-2], indices[-2:] // sizes]).unbind()
    shape, dims = (*batch, rows // block[0], columns // block[1]), _swapping(len(outer), layout)
    indices = aten.stack([*[outer[dim] for dim in dims], *(indices[-2:] % sizes).unbind()])
    split = Coordinates(indices, (*[shape[dim] for dim in dims], *block), False)
    return Entries(split, entries.values).with_sparse_dim(len(outer))


def _convert(self: Tensor, layout: devices.layout, block: Shape, dense_dim: int) -> Tensor:
    dims = self.ndim - dense_dim
    if layout in FLIPPED and dims < 2:
        raise RuntimeError(f"{layout} needs at least 2 dimensions that are not dense, but there are {dims}")
    if block and (min(block) < 1 or self.shape[dims - 2] % block[0] or self.shape[dims - 1] % block[1]):
        matrix = list(self.shape[dims - 2 : dims])
        raise RuntimeError(f"the sparse size {matrix} must be divisible by a positive blocksize {list(block)}")
    if self.layout is devices.strided:
        return private.converted(self, _from_dense(self.detach(), layout, block, dims), None)
    parts = parts_of(self)
    if (block, dense_dim) == (parts.block, len(parts.dense_shape)):
        if layout is self.layout:
            return self
        if layout is FLIPPED.get(self.layout):
            pattern, order = parts.pattern.recompressed()
            values = values_of(self).flatten(0, len(parts.batch)).index_select(0, order)
            return on_pattern(pattern, values.reshape(parts.values.shape), layout)
    entries = entries_of(self).with_sparse_dim(dims)
    if layout in FLIPPED:
        if block:
            entries = _in_blocks(entries, block, layout)
        else:
            entries = Entries(entries.pattern.permuted(_swapping(dims, layout)), entries.values).coalesced()
    if entries.values._storage is parts.values._storage:
        entries = Entries(entries.pattern, entries.values.clone())
    if layout in FLIPPED:
        return _stored_as(entries, layout, dtypes.int64 if self.is_sparse else parts.plain.dtype)
    return on_pattern(*entries)


def to_sparse(self: Tensor, layout: devices.layout | None, blocksize: Shape | None, dense_dim: int | None) -> Tensor:
    layout, is_dense = layout or devices.sparse_coo, self.layout is devices.strided
    if layout is devices.strided:
        return self.to_dense()
    if layout not in _LAYOUTS or not (is_dense or self.layout in _LAYOUTS):
        raise RuntimeError(f"conversion from {self.layout} to {layout} is not supported")
    if blocksize is None and layout in BLOCKED and self.layout in BLOCKED:
        blocksize = parts_of(self).block
    if len(blocksize or ()) != 2 * (layout in BLOCKED):
        raise RuntimeError(f"{layout} needs {'a blocksize of two numbers' if layout in BLOCKED else 'no blocksize'}")
    if dense_dim is None:
        dense_dim = 0 if is_dense else self.dense_dim()
    if not 0 <= dense_dim <= self.ndim:
        raise RuntimeError(f"dense_dim must be in [0, {self.ndim}], but is {dense_dim}")
    return _convert(self, layout, tuple(blocksize or ()), dense_dim)


def to_sparse_dims(self: Tensor, sparse_dim: int) -> Tensor:
    if not min(self.ndim, 1) <= sparse_dim <= self.ndim:
        raise RuntimeError(f"sparse_dim must be in [{min(self.ndim, 1)}, {self.ndim}], but is {sparse_dim}")
    return to_sparse(self, None, None, self.ndim - sparse_dim)


def _to_elements(layout: devices.layout) -> Callable[..., Tensor]:
    return lambda self, dense_dim: to_sparse(self, layout, None, dense_dim)


def _to_blocks(layout: devices.layout) -> Callable[..., Tensor]:
    return lambda self, blocksize, dense_dim: to_sparse(self, layout, blocksize, dense_dim)


to_csr, to_csc = _to_elements(devices.sparse_csr), _to_elements(devices.sparse_csc)
to_bsr, to_bsc = _to_blocks(devices.sparse_bsr), _to_blocks(devices.sparse_bsc)


def _check_integers(*indices: Tensor) -> None:
    if any(each.dtype.category != dtypes.int64.category or each._spec.prefix for each in indices):
        raise RuntimeError("the indices must be strided tensors of integers")


def indices_to_csr(self: Tensor, size: int, out_int32: bool) -> Tensor:
    _check_integers(self)
    if self.ndim > 1 or size < 0:
        raise RuntimeError("the indices must be a vector, and the size cannot be negative")
    rows = self.reshape(-1)
    if len(rows) and not rows.is_meta and (rows[0] < 0 or int(rows[-1]) >= size or (rows[1:] < rows[:-1]).any()):
        raise RuntimeError(f"the indices must be sorted and in [0, {size})")
    return private.compress_indices(rows, size, INDEX_DTYPES[not out_int32])


def indices_to_coo(crow_indices: Tensor, col_indices: Tensor, out_int32: bool, transpose: bool) -> Tensor:
    _check_integers(crow_indices, col_indices)
    if not col_indices.ndim:
        raise RuntimeError("the indices must have at least one dimension")
    places = aten.arange(nnz := col_indices.shape[-1], device=col_indices.device).expand(col_indices.shape)
    starts = Ranges.checked(crow_indices.long(), places, nnz, ("crow_indices", "col_indices")).compressed
    return Ranges(starts, col_indices, nnz).coordinates(transpose).indices.to(INDEX_DTYPES[not out_int32])
