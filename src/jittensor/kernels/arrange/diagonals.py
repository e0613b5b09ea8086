"""Matrices made from their diagonals, and the reverse."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

from jittensor.core import devices
from jittensor.core.promotion import promote_types
from jittensor.core.shapes import Shape, wrap_dims
from jittensor.core.spec import Spec
from jittensor.core.state import get_default_dtype
from jittensor.core.tensor import Tensor, allocate
from jittensor.dispatch import keys


def diag_embed(self: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    if not self.ndim:
        raise IndexError("it cannot be applied to a 0-dim tensor")
    *shape, length = self.shape
    for dim in sorted(wrap_dims((dim1, dim2), self.ndim + 1)):
        shape.insert(dim, length + abs(offset))
    result = self.new_zeros(shape)
    result.diagonal(offset, dim1, dim2).copy_(self)
    return result


def diag(self: Tensor, diagonal: int) -> Tensor:
    if self.ndim not in (1, 2):
        raise RuntimeError(f"expected a vector or a matrix, got {self.ndim} dimensions")
    if self.ndim == 1:
        return self.diag_embed(diagonal)
    return self.diagonal(diagonal).clone(memory_format=devices.contiguous_format)


def diagflat(self: Tensor, offset: int) -> Tensor:
    return self.reshape(-1).diag_embed(offset)


def trace(self: Tensor) -> Tensor:
    if self.ndim != 2:
        raise RuntimeError(f"expected a matrix, got {self.ndim} dimensions")
    return self.diagonal().sum()


def fill_diagonal_(self: Tensor, fill_value: complex, wrap: bool) -> Tensor:
    if self.ndim < 2:
        raise RuntimeError("expected at least 2 dimensions")
    if self.ndim > 2 and len(set(self.shape)) > 1:
        raise RuntimeError("with more than 2 dimensions, all must have one size")
    rest = self
    period = self.shape[1] + 1
    if wrap and self.ndim == 2 and (periods := self.shape[0] // period):
        self[: periods * period].unflatten(0, (periods, period)).diagonal(0, 1, 2).fill_(fill_value)
        rest = self[periods * period :]
    while rest.ndim > 1:
        rest = rest.diagonal()
    rest.fill_(fill_value)
    return self


def _as_matrix(shape: Shape) -> Shape:
    return (1,) * (2 - len(shape)) + shape


def blocks_of(matrix: Tensor, shapes: Sequence[Shape]) -> Iterator[Tensor]:
    """Views of these shapes, each of which starts at the far corner of the one before."""
    top = left = 0
    for shape in shapes:
        rows, columns = _as_matrix(shape)
        block = matrix[top : top + rows, left : left + columns]
        yield block if len(shape) == 2 else block.view(shape)
        top, left = top + rows, left + columns


def block_diag(tensors: Sequence[Tensor]) -> Tensor:
    if not tensors:
        return allocate(Spec.of((1, 0), get_default_dtype(), devices.placement(None)))
    specs = [each._spec for each in tensors]
    for position, spec in enumerate(specs):
        if spec.ndim > 2:
            raise RuntimeError(f"expected at most 2 dimensions, but tensor {position} has {spec.ndim}")
    shapes = [spec.shape for spec in specs]
    size = [sum(sizes) for sizes in zip(*map(_as_matrix, shapes), strict=True)]
    dtype = reduce(promote_types, [spec.dtype for spec in specs])
    result = tensors[0].new_zeros(size, dtype=dtype, device=keys.common_device(specs))
    for block, tensor in zip(blocks_of(result, shapes), tensors, strict=True):
        block.copy_(tensor)
    return result
