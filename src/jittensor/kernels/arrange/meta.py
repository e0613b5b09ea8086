from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import comb

from jittensor.core import devices, dtypes
from jittensor.core.promotion import promote_types
from jittensor.core.shapes import MAX_DIMS, Shape, wrap_dim, wrap_dims
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.dispatch.planning import keeps_dtype


def _stacked_shape(tensors: Sequence[Spec], dim: int) -> Shape:
    shape = tensors[0].shape
    dim = wrap_dim(dim, len(shape) + 1)
    for position, each in enumerate(tensors):
        if each.shape != shape:
            raise RuntimeError(
                f"expected equal sizes, but got {list(shape)} and, at entry {position}, {list(each.shape)}"
            )
    return (*shape[:dim], len(tensors), *shape[dim:])


def _concatenated_shape(tensors: Sequence[Spec], dim: int) -> Shape:
    if any(not each.ndim for each in tensors):
        raise RuntimeError("a zero-dimensional tensor cannot be concatenated")
    # A tensor of shape [0] goes with any other.
    shapes = [each.shape for each in tensors if each.shape != (0,)]
    if not shapes:
        return (0,)
    first = shapes[0]
    dim = wrap_dim(dim, len(first))
    before, after = first[:dim], first[dim + 1 :]
    for shape in set(shapes):
        if len(shape) != len(first) or shape[:dim] != before or shape[dim + 1 :] != after:
            raise RuntimeError(f"sizes must match except in dimension {dim}, but got {list(first)} and {list(shape)}")
    return (*before, sum([shape[dim] for shape in shapes]), *after)


def join(tensors: Sequence[Spec], dim: int, stacks: bool) -> Spec:
    if not tensors:
        raise (RuntimeError if stacks else ValueError)("expected a non-empty list of tensors")
    shape = _stacked_shape(tensors, dim) if stacks else _concatenated_shape(tensors, dim)
    distinct = dict.fromkeys(tensors)
    result = tensors[0].new(shape, reduce(promote_types, [each.dtype for each in distinct]))
    memory_format = devices.contiguous_format if stacks else tensors[0].suggested_format
    if memory_format is not devices.contiguous_format and all(x.suggested_format is memory_format for x in distinct):
        return result.like(memory_format=memory_format)
    return result


def join_table(self: Spec, table: Spec, rows: int) -> None:
    """`composite.cat` has checked the parts, and made the table."""


def flip(self: Spec, dims: Shape) -> Spec:
    wrap_dims(dims, self.ndim)
    return self.like()


def repeat(self: Spec, repeats: Shape) -> Spec:
    if len(repeats) < self.ndim:
        raise RuntimeError(f"expected at least {self.ndim} repeats, one for each dimension, but got {list(repeats)}")
    if any(count < 0 for count in repeats):
        raise RuntimeError(f"repeats cannot be negative, got {list(repeats)}")
    shape = (1,) * (len(repeats) - self.ndim) + self.shape
    return self.new([size * count for size, count in zip(shape, repeats, strict=True)])


def repeat_positions(repeats: Spec, total: int) -> Spec:
    if repeats.ndim != 1:
        raise RuntimeError("repeats must be a vector")
    if repeats.dtype not in (dtypes.int64, dtypes.int32):
        raise NotImplementedError("repeats must be int64 or int32")
    return repeats.new((total,))


@keeps_dtype
def triangle(self: Spec, diagonal: int) -> Spec:
    if self.ndim < 2:
        raise RuntimeError("the input must have at least 2 dimensions")
    return self.new()


def margins(pad: Shape, ndim: int) -> list[tuple[int, int]]:
    """What `pad`, which lists the last dimension first, adds before and after each dimension."""
    if len(pad) % 2 or len(pad) > 2 * ndim:
        raise RuntimeError(f"expected pairs of paddings for at most {ndim} dimensions, but got {list(pad)}")
    return [(0, 0)] * (ndim - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2], strict=True))


def constant_pad_nd(self: Spec, pad: Shape, value: Scalar) -> Spec:
    shape = []
    for size, (before, after) in zip(self.shape, margins(pad, self.ndim), strict=True):
        if size + min(before, 0) + min(after, 0) < 0:
            raise RuntimeError(f"the padding ({before}, {after}) removes more than a dimension of size {size} has")
        shape.append(size + before + after)
    return self.new(shape).like(memory_format=self.suggested_format)


def list_combinations(self: Spec, r: int, with_replacement: bool) -> Spec:
    if self.ndim != 1:
        raise RuntimeError("expected a vector")
    if not 0 <= r <= MAX_DIMS:
        raise RuntimeError(f"r must be from 0 to {MAX_DIMS}, got {r}")
    return self.new((comb(self.numel + (r - 1) * with_replacement, r), r) if r else (0,), dtypes.int64)
