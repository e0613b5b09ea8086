"""Arithmetic on shapes and strides."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from operator import index
from typing import Any

from jittensor.core import devices

Shape = tuple[int, ...]
MAX_DIMS = 128


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    def __new__(cls, sizes: Iterable[int] = ()) -> Size:
        return tuple.__new__(cls, map(index, sizes))

    def numel(self) -> int:
        return prod(self)

    def __getitem__(self, position: Any) -> Any:
        found = tuple.__getitem__(self, position)
        return tuple.__new__(Size, found) if position.__class__ is slice else found

    def __add__(self, other: tuple[Any, ...]) -> Any:
        return _size_if_integers(tuple.__add__(self, other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: tuple[Any, ...]) -> Any:
        return _size_if_integers(tuple.__add__(other, self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count: Any) -> Size:
        return Size(tuple.__mul__(self, count))

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


def _size_if_integers(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return Size(items) if all(item.__class__ is int for item in items) else items


def wrap_dim(dim: int, ndim: int) -> int:
    """`dim` counted from the front. A 0-d tensor is taken to have one dimension."""
    ndim = ndim or 1
    if not -ndim <= dim < ndim:
        raise IndexError(f"Dimension out of range (expected to be in range of [{-ndim}, {ndim - 1}], but got {dim})")
    return dim % ndim


def wrap_dims(dims: Iterable[int], ndim: int) -> Shape:
    """Each of `dims` counted from the front; none may be repeated."""
    wrapped = tuple([wrap_dim(dim, ndim) for dim in dims])
    if len(set(wrapped)) != len(wrapped):
        raise RuntimeError(f"a dimension appears more than once in {list(wrapped)}")
    return wrapped


def broadcast_shapes(*shapes: Sequence[int]) -> Shape:
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for dim, size in enumerate(shape, len(result) - len(shape)):
            if result[dim] == 1:
                result[dim] = size
            elif size not in (1, result[dim]):
                raise RuntimeError(f"size {result[dim]} must match size {size} at non-singleton dimension {dim}")
    return tuple(result)


def broadcast_strides(shape: Shape, strides: Shape, target: Shape) -> Shape:
    """The strides that read a tensor as if it had the shape `target`."""
    added = len(target) - len(shape)
    if added < 0 or any(size not in (1, wanted) for size, wanted in zip(shape, target[added:], strict=True)):
        raise RuntimeError(f"shape {list(shape)} cannot be broadcast to {list(target)}")
    kept = zip(shape, strides, target[added:], strict=True)
    return (0,) * added + tuple([stride if size == wanted else 0 for size, stride, wanted in kept])


def check_rank(shape: Shape) -> None:
    if len(shape) > MAX_DIMS:
        raise RuntimeError(f"a tensor can have at most {MAX_DIMS} dimensions, got {len(shape)}")


def dense_strides(shape: Shape, order: Iterable[int] | None = None) -> Shape:
    """Strides without gaps. `order` lists the dimensions from outermost to innermost."""
    check_rank(shape)  # the products of very many sizes would fill the memory
    strides, step = [0] * len(shape), 1
    for dim in reversed(range(len(shape)) if order is None else tuple(order)):
        strides[dim] = step
        step *= shape[dim] or 1
    return tuple(strides)


def format_order(memory_format: devices.memory_format, ndim: int) -> Shape:
    """The dimensions from outermost to innermost in a memory format."""
    if memory_format is devices.contiguous_format:
        return tuple(range(ndim))
    if memory_format is devices.preserve_format:
        raise RuntimeError("preserve_format is not supported here")
    rank = 4 if memory_format is devices.channels_last else 5
    if ndim != rank:
        raise RuntimeError(f"{memory_format.name} needs a tensor of rank {rank}, got rank {ndim}")
    return (0, *range(2, ndim), 1)


def is_dense_in_order(shape: Shape, strides: Shape, order: Sequence[int]) -> bool:
    step = 1
    for dim in reversed(order):
        if shape[dim] != 1 and strides[dim] != step:
            return False
        step *= shape[dim]
    return True


def memory_order(shape: Shape, *operand_strides: Shape) -> Shape:
    """The dimensions from outermost to innermost, as operands of one shape lie in memory.

    Earlier operands decide first. A broadcast dimension has no say, and where none has, the order is kept.
    """

    def is_outside(a: int, b: int) -> bool | None:
        for strides in operand_strides:
            if strides[a] and strides[b]:
                if strides[a] != strides[b]:
                    return strides[a] > strides[b]
                if shape[a] > shape[b]:
                    return True
        return None

    inner_first = list(reversed(range(len(shape))))
    for start in range(1, len(shape)):
        moving = start
        for other in reversed(range(start)):
            verdict = is_outside(inner_first[other], inner_first[moving])
            if verdict:
                inner_first[other], inner_first[moving] = inner_first[moving], inner_first[other]
                moving = other
            elif verdict is not None:
                break
    return tuple(reversed(inner_first))


def merge_dims(shape: Shape, *operand_strides: Shape) -> tuple[list[int], list[list[int]]]:
    """The fewest dimensions (at least one) that walk each operand in the same order, with the strides of each."""
    sizes: list[int] = []
    merged: list[list[int]] = [[] for _ in operand_strides]
    pairs = list(zip(merged, operand_strides, strict=True))
    for dim, size in enumerate(shape):
        if size == 1:
            continue
        if sizes and all(kept[-1] == strides[dim] * size for kept, strides in pairs):
            sizes[-1] *= size
            for kept, strides in pairs:
                kept[-1] = strides[dim]
        else:
            sizes.append(size)
            for kept, strides in pairs:
                kept.append(strides[dim])
    return (sizes, merged) if sizes else ([1], [[1] for _ in operand_strides])


def reshaped_strides(shape: Shape, strides: Shape, target: Shape) -> Shape | None:
    """Strides that give the same elements, in order, the shape `target`; None if that takes a copy."""
    if shape == target:
        return strides
    if 0 in shape:
        return dense_strides(target)
    sizes, (steps,) = merge_dims(shape, strides)
    result = []
    left, step = sizes.pop(), steps.pop()
    for size in reversed(target):
        if left == 1 and size != 1:
            left, step = sizes.pop(), steps.pop()
        if left % size:
            return None
        result.append(step)
        left, step = left // size, step * size
    return tuple(reversed(result))


def infer_shape(requested: Shape, numel: int) -> Shape:
    """`requested` with its -1, if any, replaced so that it holds `numel` elements."""
    if requested.count(-1) > 1:
        raise RuntimeError("only one dimension can be inferred")
    if any(size < -1 for size in requested):
        raise RuntimeError(f"invalid shape {list(requested)}")
    known = abs(prod(requested))
    if -1 not in requested and known == numel:
        return requested
    if -1 in requested and known == numel == 0:
        raise RuntimeError(f"the size -1 in {list(requested)} is ambiguous for a tensor of 0 elements")
    if -1 not in requested or known == 0 or numel % known:
        raise RuntimeError(f"shape '{list(requested)}' is invalid for input of size {numel}")
    return tuple([numel // known if size == -1 else size for size in requested])
