"""Copying, emptying and resizing. `options` are dtype, layout, device and pin_memory."""

from __future__ import annotations

from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.parts import parts_of
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.composed.values import values_of, with_values
from jittensor.kernels.sparse.construction import Device, Dtype, Layout, compressed_of_dims, coo_of_dims
from jittensor.kernels.sparse.patterns import Coordinates
from jittensor.kernels.sparse.structure import BLOCKED, FLIPPED, on_pattern

MemoryFormat = devices.memory_format | None


def _check_format(memory_format: MemoryFormat) -> None:
    if memory_format not in (None, devices.preserve_format):
        raise RuntimeError(f"unsupported memory format option {memory_format}")


def clone(self: Tensor, memory_format: MemoryFormat) -> Tensor:
    _check_format(memory_format)
    return with_values(self, values_of(self).clone(memory_format=devices.contiguous_format))


def to_copy(
    self: Tensor,
    dtype: Dtype,
    layout: Layout,
    device: Device,
    pin_memory: bool | None,
    non_blocking: bool,
    memory_format: MemoryFormat,
) -> Tensor:
    _check_format(memory_format)
    if layout not in (None, self.layout) or pin_memory:
        raise RuntimeError("it can neither pin a sparse tensor nor change a layout; use to_sparse or to_dense")
    values = values_of(self).to(device, dtype, non_blocking, True)
    return on_pattern(parts_of(self).pattern.to(values.device), values, self.layout)


def copy_(self: Tensor, src: Tensor, non_blocking: bool) -> Tensor:
    if self.layout is not src.layout:
        raise RuntimeError(f"a tensor of layout {src.layout} cannot be copied to one of layout {self.layout}")
    if not self.is_sparse and (self.shape, parts_of(self).block) != (src.shape, parts_of(src).block):
        raise RuntimeError("compressed tensors must have the same shape and block size")
    return self if self is src else private.assign_(self, src.to(self.device, self.dtype, non_blocking, True))


def _without_entries(like: Tensor, size: Shape, *options: Any) -> Tensor:
    """With the dense dimensions, block and index dtype of `like`, if it is sparse."""
    parts = parts_of(like) if like._spec.prefix else None
    dense_dim = len(parts.dense_shape) if parts else 0
    if options[1] is devices.sparse_coo:
        return coo_of_dims(len(size) - dense_dim, dense_dim, size, *options)
    block = (parts and parts.block) or (1, 1) if options[1] in BLOCKED else ()
    index_dtype = parts.plain.dtype if parts and like.layout in FLIPPED else dtypes.int64
    return compressed_of_dims(0, dense_dim, size, block, index_dtype, *options)


def zeros(size: Shape, dtype: Dtype, layout: Layout, *options: Any) -> Tensor:
    if layout is devices.strided:
        return aten.zeros(size, dtype=dtype, device=options[0], pin_memory=options[1])
    if layout is devices.sparse_coo:
        return coo_of_dims(len(size), 0, size, dtype, layout, *options)
    if layout in BLOCKED:
        raise RuntimeError(f"{layout} needs a block size; use zeros_like, or to_sparse with a blocksize")
    return compressed_of_dims(0, 0, size, (), dtypes.int64, dtype, layout, *options)


def empty(size: Shape, *options: Any) -> Tensor:
    return zeros(size, *options[:-1])


def _inherited(self: Tensor, dtype: Dtype, layout: Layout, device: Device, pin_memory: bool | None) -> tuple[Any, ...]:
    return dtype or self.dtype, layout or self.layout, device or self.device, pin_memory


def new_zeros(self: Tensor, size: Shape, *options: Any) -> Tensor:
    return zeros(size, *_inherited(self, *options))


def zeros_like(self: Tensor, *options: Any) -> Tensor:
    options = _inherited(self, *options[:-1])
    if options[1] is devices.strided:
        return zeros(self._spec.shape, *options)
    return _without_entries(self, self._spec.shape, *options)


def empty_like(self: Tensor, *options: Any) -> Tensor:
    """As in PyTorch, a compressed tensor keeps its entries' places."""
    dtype, layout, device, _ = _inherited(self, *options[:-1])
    if layout is not self.layout or self.is_sparse:
        return zeros_like(self, *options)
    values = aten.empty(parts_of(self).values.shape, dtype=dtype, device=device)
    return on_pattern(parts_of(self).pattern.to(values.device), values, layout)


def zero_(self: Tensor) -> Tensor:
    nothing = values_of(self).narrow(0 if self.is_sparse else len(parts_of(self).batch), 0, 0).clone()
    return private.assign_(self, with_values(aten.zeros_like(self), nothing))


def _resized_to(self: Tensor, result: Tensor) -> Tensor:
    if self.requires_grad:
        raise RuntimeError("cannot resize variables that require grad")
    return private.assign_(self, result)


def resize_and_clear_(self: Tensor, size: Shape, sparse_dim: int, dense_dim: int) -> Tensor:
    return _resized_to(self, coo_of_dims(sparse_dim, dense_dim, size, self.dtype, None, self.device, None))


def sparse_resize_(self: Tensor, size: Shape, sparse_dim: int, dense_dim: int) -> Tensor:
    parts = parts_of(self)
    if not parts.nnz or sparse_dim + dense_dim != len(size):
        return resize_and_clear_(self, size, sparse_dim, dense_dim)
    if (sparse_dim, dense_dim) != (self.sparse_dim(), self.dense_dim()):
        raise RuntimeError("changing the number of sparse or dense dimensions of a non-empty tensor is not supported")
    if any(new < old for new, old in zip(size, self.shape, strict=True)):
        raise RuntimeError(f"shrinking a non-empty sparse tensor from {list(self.shape)} is not supported")
    values = parts.values
    if size[sparse_dim:] != parts.dense_shape:
        values = values.new_zeros(parts.nnz, *size[sparse_dim:])
        values.as_strided(parts.values.shape, values.stride()).copy_(parts.values)
    return _resized_to(self, on_pattern(Coordinates(parts.indices, size[:sparse_dim], parts.is_coalesced), values))


def resize_as_(self: Tensor, the_template: Tensor, memory_format: MemoryFormat = None) -> Tensor:
    if self.layout is not the_template.layout:
        raise RuntimeError(f"the template must have the layout {self.layout}, but has {the_template.layout}")
    if self.is_sparse:
        return sparse_resize_(self, the_template._spec.shape, the_template.sparse_dim(), the_template.dense_dim())
    return _resized_to(self, aten.empty_like(the_template, dtype=self.dtype, device=self.device))
