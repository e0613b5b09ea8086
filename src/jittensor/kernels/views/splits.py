"""More ways to cut a tensor into views."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.views import geometry

Parts = tuple[Tensor, ...]


def _length(self: Tensor, dim: int, least_rank: int = 1) -> int:
    if self.ndim < least_rank:
        raise RuntimeError(f"expected at least a {least_rank}-dimensional tensor")
    return self.size(dim)


def into_sections(self: Tensor, sections: int, dim: int) -> Parts:
    length = _length(self, dim)
    if sections <= 0:
        raise RuntimeError(f"the number of sections must be greater than 0, got {sections}")
    size, longer = divmod(length, geometry.part_count(sections))
    return self.split_with_sizes((size + 1,) * longer + (size,) * (sections - longer), dim)


def at_positions(self: Tensor, indices: Shape, dim: int) -> Parts:
    length = _length(self, dim)
    bounds = list(pairwise((0, *indices, length)))
    if all(start <= end for start, end in bounds):
        # Parts that do not overlap share one step of the backward pass.
        return self.split_with_sizes([end - start for start, end in bounds], dim)
    return tuple([aten.slice(self, dim, start, end) for start, end in bounds])


def by_tensor(self: Tensor, tensor_indices_or_sections: Tensor, dim: int) -> Parts:
    cuts = tensor_indices_or_sections
    if cuts.dtype is not dtypes.int64 or cuts.ndim > 1:
        raise RuntimeError("the positions or the number of sections must be an int64 vector or scalar")
    return at_positions(self, cuts.tolist(), dim) if cuts.ndim else into_sections(self, cuts.item(), dim)


def _evenly_or_at(self: Tensor, cuts: int | Shape, dim: int, least_rank: int) -> Parts:
    length = _length(self, dim, least_rank)
    if not isinstance(cuts, int):
        return at_positions(self, cuts, dim)
    if not cuts or length % cuts:
        raise RuntimeError(f"dimension {dim}, of size {length}, is not divisible into {cuts} sections")
    return into_sections(self, cuts, dim)


def hsplit(self: Tensor, cuts: int | Shape) -> Parts:
    return _evenly_or_at(self, cuts, int(self.ndim > 1), 1)


def vsplit(self: Tensor, cuts: int | Shape) -> Parts:
    return _evenly_or_at(self, cuts, 0, 2)


def dsplit(self: Tensor, cuts: int | Shape) -> Parts:
    return _evenly_or_at(self, cuts, 2, 3)


def slice_inverse(self: Tensor, src: Tensor, *slicing: Any) -> Tensor:
    return self.as_strided(src.shape, src.stride(), src.storage_offset())
