"""Functions that combine tensors or indices, and take them as separate arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.binding import bind_function

segment_reduce = _segment_reduce = bind_function("segment_reduce", "function")


def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix with the given matrices one after another along its diagonal. A vector counts as one row."""
    return aten.block_diag(tensors)


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to choose one element from each vector."""
    return aten.cartesian_prod(tensors)


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """For each vector, a view that repeats it over the grid that they all span. The vectors may come as one list.

    With `indexing="xy"` instead of "ij", the first two dimensions of the grid are swapped.
    """
    vectors = tensors[0] if len(tensors) == 1 and isinstance(tensors[0], list | tuple) else tensors
    return aten.meshgrid(vectors, indexing="ij" if indexing is None else indexing)


def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """For each dimension of a shape, the coordinates of some positions in row-major order. Positions wrap around."""
    sizes = shape if isinstance(shape, Sequence) else (shape,)
    if not isinstance(indices, Tensor) or indices.dtype.category != dtypes.INTEGER:
        raise TypeError("unravel_index: indices must be a tensor of integers")
    if not all(isinstance(size, int) for size in sizes):
        raise TypeError(f"unravel_index: shape must be an int or a sequence of ints, not {shape!r}")
    if any(size < 0 for size in sizes):
        raise ValueError(f"unravel_index: shape cannot have negative sizes, got {shape!r}")
    if 0 in sizes and indices.numel():
        raise RuntimeError(f"unravel_index: the shape {shape!r} has no positions")
    rest, coordinates = indices.long(), []
    for size in reversed(sizes):
        outer = rest // max(size, 1)
        coordinates.append(rest.sub(outer, alpha=size))
        rest = outer
    return tuple(reversed(coordinates))
