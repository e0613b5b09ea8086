"""The views that other operators are not enough for. They touch no data, so they serve every device."""

from __future__ import annotations

from itertools import accumulate

from jittensor.core import devices, dtypes
from jittensor.core.parts import refuse_quantized
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.core.state import thread
from jittensor.core.storage import UntypedStorage, enlarge
from jittensor.core.tensor import Tensor, check_in_storage, detached, make_view, on_storage
from jittensor.kernels.views import geometry


def view(self: Tensor, size: Shape) -> Tensor:
    spec = geometry.reshaped(self._spec, size)
    if spec is None:
        raise RuntimeError(f"size {list(size)} is not compatible with strides {list(self.stride())}; use reshape")
    return make_view(self, spec, self._offset)


def _aligned_offset(self: Tensor, spec: Spec) -> int:
    if self._offset % spec.dtype.itemsize:
        raise RuntimeError(f"the storage offset must be a multiple of {spec.dtype.itemsize} bytes")
    return self._offset


def view_dtype(self: Tensor, dtype: dtypes.dtype) -> Tensor:
    refuse_quantized(dtype)
    # It has no base, since the tape cannot follow a write through it.
    result, spec = detached(self), geometry.reinterpreted(self._spec, dtype)
    result._spec, result._offset = spec, _aligned_offset(self, spec)
    return result


def expand(self: Tensor, size: Shape, implicit: bool) -> Tensor:
    return make_view(self, geometry.expanded(self._spec, size), self._offset)


def permute(self: Tensor, dims: Shape) -> Tensor:
    return make_view(self, geometry.permuted(self._spec, dims), self._offset)


def transpose(self: Tensor, dim0: int, dim1: int) -> Tensor:
    return make_view(self, geometry.transposed(self._spec, dim0, dim1), self._offset)


def t(self: Tensor) -> Tensor:
    return make_view(self, geometry.matrix_transposed(self._spec), self._offset)


def select(self: Tensor, dim: int, index: int) -> Tensor:
    spec, size, step = geometry.selected(self._spec, dim)
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of bounds for dimension {dim} with size {size}")
    return make_view(self, spec, self._offset + index % size * step)


def slice_(self: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    dim, size, stride = geometry.axis(self._spec, dim)
    if step <= 0:
        raise ValueError("the step must be greater than zero")
    kept = range(size)[start:end:step]
    return make_view(self, geometry.sliced(self._spec, dim, len(kept), step), self._offset + kept.start * stride)


def squeeze(self: Tensor) -> Tensor:
    return make_view(self, geometry.squeezed(self._spec, None), self._offset)


def squeeze_dim(self: Tensor, dim: int) -> Tensor:
    return make_view(self, geometry.squeezed(self._spec, (dim,)), self._offset)


def squeeze_dims(self: Tensor, dim: Shape) -> Tensor:
    return make_view(self, geometry.squeezed(self._spec, dim), self._offset)


def unsqueeze(self: Tensor, dim: int) -> Tensor:
    return make_view(self, geometry.unsqueezed(self._spec, dim), self._offset)


def diagonal(self: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    spec, skipped = geometry.diagonal(self._spec, offset, dim1, dim2)
    return make_view(self, spec, self._offset + skipped)


def unfold(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    return make_view(self, geometry.unfolded(self._spec, dimension, size, step), self._offset)


def restride(self: Tensor, size: Shape, stride: Shape, skip: int) -> Tensor:
    spec = self._spec.restrided(size, stride)
    offset = self._offset + skip * spec.dtype.itemsize
    check_in_storage(spec, offset, self._storage)
    return make_view(self, spec, offset)


def unbind(self: Tensor, dim: int) -> tuple[Tensor, ...]:
    spec, size, step = geometry.selected(self._spec, dim)
    return tuple([make_view(self, spec, self._offset + index * step) for index in range(geometry.part_count(size))])


def split_with_sizes(self: Tensor, split_sizes: Shape, dim: int) -> tuple[Tensor, ...]:
    spec = self._spec
    if not spec.ndim:
        raise RuntimeError("expected at least a 1-dimensional tensor")
    dim, size, stride = geometry.axis(spec, dim)
    if sum(split_sizes) != size or min(split_sizes, default=0) < 0:
        raise RuntimeError(f"the sizes {list(split_sizes)} must be non-negative and sum to {size}, at dimension {dim}")
    parts = zip(split_sizes, accumulate(split_sizes, initial=0), strict=False)
    return tuple([make_view(self, geometry.sliced(spec, dim, n, 1), self._offset + at * stride) for n, at in parts])


def alias(self: Tensor) -> Tensor:
    return make_view(self, self._spec, self._offset)


detach = detached


def view_as_real(self: Tensor) -> Tensor:
    return make_view(self, geometry.as_real(self._spec), self._offset)


def view_as_complex(self: Tensor) -> Tensor:
    spec = geometry.as_complex(self._spec)
    return make_view(self, spec, _aligned_offset(self, spec))


def set_(self: Tensor, source: UntypedStorage, storage_offset: int, size: Shape, stride: Shape) -> Tensor:
    if self.requires_grad and thread.grad_enabled:
        raise RuntimeError("it is not differentiable, so call it under no_grad()")
    if source.device is not self.device:
        raise RuntimeError(f"the storage is on {source.device}")
    spec, offset = Spec.of(size, self.dtype, self.device, stride or None), storage_offset * self.dtype.itemsize
    if spec.numel and offset >= 0:
        enlarge(source, offset + spec.extent * spec.dtype.itemsize)
    check_in_storage(spec, offset, source)
    self._counter.version += 1
    self.data = on_storage(spec, source, offset)
    return self


def set_to_storage_(self: Tensor, source: UntypedStorage) -> Tensor:
    return set_(self, source, 0, (source.length // self.dtype.itemsize,), ())


def set_empty_(self: Tensor) -> Tensor:
    return set_to_storage_(self, UntypedStorage(device=self.device))


def set_to_tensor_(self: Tensor, source: Tensor) -> Tensor:
    if source.dtype is not self.dtype:
        raise RuntimeError("the source must have the same dtype")
    if source.requires_grad and thread.grad_enabled:
        raise RuntimeError("it is not differentiable, so call it under no_grad()")
    set_(self, source._storage, source.storage_offset(), source._spec.shape, source._spec.strides)
    self.data = source  # which may be a conjugate view
    return self


def resize_(self: Tensor, size: Shape, memory_format: devices.memory_format | None) -> Tensor:
    if size == self._spec.shape and memory_format is None:
        return self
    if self.requires_grad:
        raise RuntimeError("a tensor that requires grad cannot be resized")
    spec = self._spec.new(size).like(memory_format=memory_format).flipped(self._spec.flips)
    if spec.numel:
        enlarge(self._storage, self._offset + spec.numel * spec.dtype.itemsize)
    self._spec = spec
    self._counter.version += 1
    return self
