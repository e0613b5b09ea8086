"""Views made from other views."""

from __future__ import annotations

from math import prod

from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape, broadcast_shapes, broadcast_strides, infer_shape, wrap_dim, wrap_dims
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator, private
from jittensor.kernels.views import geometry

_view, _permute = operator("view"), operator("permute")


def view_as(self: Tensor, other: Tensor) -> Tensor:
    return self.view(other.shape)


def reshape(self: Tensor, shape: Shape) -> Tensor:
    if geometry.reshaped(self._spec, shape) is None:
        self = self.clone(memory_format=devices.contiguous_format)
    return _view.call(self, shape)


def reshape_as(self: Tensor, other: Tensor) -> Tensor:
    return reshape(self, other._spec.shape)


def flatten(self: Tensor, start_dim: int, end_dim: int) -> Tensor:
    shape = self._spec.shape
    start, end = wrap_dim(start_dim, len(shape)), wrap_dim(end_dim, len(shape))
    if start > end:
        raise RuntimeError("start_dim cannot come after end_dim")
    if start == end and shape:
        return self
    return reshape(self, (*shape[:start], prod(shape[start : end + 1]), *shape[end + 1 :]))


def unflatten(self: Tensor, dim: int, sizes: Shape) -> Tensor:
    shape = self._spec.shape
    dim, size, _ = geometry.axis(self._spec, dim)
    if not sizes:
        raise RuntimeError("sizes must be non-empty")
    return self.view((*shape[:dim], *infer_shape(sizes, size), *shape[dim + 1 :]))


def ravel(self: Tensor) -> Tensor:
    return self.contiguous().view(-1)


def view_copy(self: Tensor, size: Shape) -> Tensor:
    return self.reshape(size).clone(memory_format=devices.contiguous_format)


def at_least_1d(self: Tensor) -> Tensor:
    return self if self.ndim else self.unsqueeze(0)


def at_least_2d(self: Tensor) -> Tensor:
    return self if self.ndim > 1 else at_least_1d(self).unsqueeze(0)


def at_least_3d(self: Tensor) -> Tensor:
    return self if self.ndim > 2 else at_least_2d(self).unsqueeze(-1)


def is_same_size(self: Tensor, other: Tensor) -> bool:
    return self.shape == other.shape


def is_set_to(self: Tensor, tensor: Tensor) -> bool:
    places = [(id(each._storage), each.storage_offset(), each.shape, each.stride()) for each in (self, tensor)]
    return places[0] == places[1]


def expand_as(self: Tensor, other: Tensor) -> Tensor:
    return self.expand(other.shape)


def broadcast_to(self: Tensor, size: Shape) -> Tensor:
    return self.expand(size)


def broadcast_tensors(tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    shape = broadcast_shapes(*[tensor.shape for tensor in tensors])
    return tuple([tensor if tensor.shape == shape else tensor.expand(shape) for tensor in tensors])


@geometry.cached
def _broadcast_dims(size: Shape, shape: Shape) -> Shape:
    broadcast_strides(size, size, shape)
    added = len(shape) - len(size)
    return tuple([dim for dim in range(len(shape)) if dim < added or size[dim - added] != shape[dim]])


def sum_to_size(self: Tensor, size: Shape) -> Tensor:
    if not size:
        return self.sum()
    dims = _broadcast_dims(size, self._spec.shape)
    if not dims:
        return self
    # Leading dimensions alone need no view afterwards, which keeps the result free to become a leaf's gradient.
    summed = self.sum(dims)
    return summed if summed._spec.shape == size else summed.view(size)


def swapaxes(self: Tensor, axis0: int, axis1: int) -> Tensor:
    return self.transpose(axis0, axis1)


def reverse_dims(self: Tensor) -> Tensor:
    return self.permute(tuple(reversed(range(self.ndim))))


def conjugate_transpose(self: Tensor) -> Tensor:
    if self.ndim not in (0, 2):
        raise RuntimeError(f"it is only supported on matrices, got a {self.ndim}-D tensor")
    return adjoint(self)


def transpose_matrices(self: Tensor) -> Tensor:
    if self.ndim == 1:
        raise RuntimeError("it is only supported on matrices or batches of matrices, got a 1-D tensor")
    return self.transpose(-2, -1) if self.ndim else self


def adjoint(self: Tensor) -> Tensor:
    return transpose_matrices(self).conj()


@geometry.cached
def _order_after_move(ndim: int, source: Shape, destination: Shape) -> Shape:
    if len(source) != len(destination):
        raise RuntimeError(f"source {list(source)} and destination {list(destination)} differ in length")
    moved = dict(zip(wrap_dims(destination, ndim), wrap_dims(source, ndim), strict=True))
    others = (dim for dim in range(ndim) if dim not in moved.values())
    return tuple([moved[dim] if dim in moved else next(others) for dim in range(ndim)])


def move_dims(self: Tensor, source: Shape, destination: Shape) -> Tensor:
    return _permute.call(self, _order_after_move(self._spec.ndim, source, destination))


def move_dim(self: Tensor, source: int, destination: int) -> Tensor:
    return move_dims(self, (source,), (destination,))


def narrow(self: Tensor, dim: int, start: int, length: int) -> Tensor:
    if not self.ndim or length < 0:
        raise RuntimeError("the length must be non-negative" if self.ndim else "it cannot be applied to a 0-dim tensor")
    size = self.size(dim)
    if not -size <= start <= size:
        raise IndexError(f"start out of range (expected to be in range of [{-size}, {size}], but got {start})")
    start += size * (start < 0)
    if start + length > size:
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size})")
    return aten.slice(self, dim, start, start + length)


def narrow_from_tensor(self: Tensor, dim: int, start: Tensor, length: int) -> Tensor:
    if start.ndim or start.dtype.category != dtypes.INTEGER:
        raise RuntimeError("start must be a 0-dim integer tensor")
    return narrow(self, dim, start.item(), length)


def as_strided(self: Tensor, size: Shape, stride: Shape, storage_offset: int | None) -> Tensor:
    return private.restride(self, size, stride, 0 if storage_offset is None else storage_offset - self.storage_offset())


def _length(self: Tensor, dim: int) -> int:
    if not self.ndim:
        raise RuntimeError("expected at least a 1-dimensional tensor")
    return self.size(dim)


def split(self: Tensor, split_size: int, dim: int) -> tuple[Tensor, ...]:
    size = _length(self, dim)
    if split_size < 0 or (size and not split_size):
        raise RuntimeError(f"a dimension of size {size} cannot be split into parts of size {split_size}")
    count = geometry.part_count(-(-size // split_size)) if size else 1
    sizes = [split_size] * (count - 1) + [size - split_size * (count - 1)]
    return self.split_with_sizes(sizes, dim)


def split_sizes(self: Tensor, split_size: Shape, dim: int) -> tuple[Tensor, ...]:
    return self.split_with_sizes(split_size, dim)


def chunk(self: Tensor, chunks: int, dim: int) -> tuple[Tensor, ...]:
    size = _length(self, dim)
    if chunks <= 0:
        raise RuntimeError(f"chunks must be greater than 0, got {chunks}")
    return (
        split(self, -(-size // chunks), dim) if size else self.split_with_sizes((0,) * geometry.part_count(chunks), dim)
    )


def resize_as_(self: Tensor, the_template: Tensor, memory_format: devices.memory_format | None) -> Tensor:
    if memory_format is not devices.preserve_format:
        return self.resize_(the_template.shape, memory_format=memory_format)
    return self.resize_(the_template.shape).as_strided_(the_template.shape, the_template._spec.like().strides)
