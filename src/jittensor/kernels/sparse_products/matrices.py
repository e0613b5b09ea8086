"""Every sparse layout as one matrix of rows. A batch is a block-diagonal matrix.

What is worked out here stays with the pattern, so only the first product pays for it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from math import prod
from typing import Any, NamedTuple

from jittensor.core import devices, dtypes
from jittensor.core.parts import parts_of
from jittensor.core.shapes import Shape, broadcast_shapes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import private
from jittensor.kernels.composed.values import values_of
from jittensor.kernels.sparse.meta import position_dtype
from jittensor.kernels.sparse.structure import BY_ROWS, Compressed

ROWS, COLUMNS = 0, 1


class Matrix(NamedTuple):
    """A sparse operand: a tensor off the tape for its pattern, and its values, flat and on the tape."""

    structure: Tensor
    transposed: bool
    values: Tensor

    @staticmethod
    def of(tensor: Tensor, transposed: bool = False) -> Matrix:
        parts = parts_of(tensor)
        if parts.dense_shape:
            raise RuntimeError("a sparse matrix must have single numbers as its values, but it has dense dimensions")
        values = values_of(tensor)
        return Matrix(parts.for_tape(tensor), transposed, values if values.ndim == 1 else values.reshape(-1))

    def t(self) -> Matrix:
        return Matrix(self.structure, not self.transposed, self.values)

    def conj(self) -> Matrix:
        return Matrix(self.structure, self.transposed, self.values.conj()) if self.values.is_complex() else self


class Lines(NamedTuple):
    """Line i has the `places` from `offsets[i]` up to `offsets[i + 1]`. They ascend if the tensor is coalesced."""

    offsets: Tensor
    places: Tensor
    order: Tensor | None  # which of the values each entry has, unless they are in this order
    longest: int

    def holding(self, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.offsets, self.places, values if self.order is None else values.index_select(0, self.order)


def extent_of(structure: Tensor, axis: int) -> int:
    """The rows or the columns of all the matrices."""
    shape = structure._spec.shape
    return prod(shape[:-2]) * shape[axis - 2]


def _key(name: str, parts: Any, axis: int) -> Hashable:
    """A CSR tensor and its transpose have one pattern."""
    if parts.layout is devices.sparse_csc:
        return name, 1 - axis
    return (name, axis, parts.layout, block) if (block := parts.block) else (name, axis)


def _is_compressed_along(parts: Any, axis: int) -> bool:
    return isinstance(parts, Compressed) and not parts.block and (parts.layout in BY_ROWS) == (axis == ROWS)


def _find_places(structure: Tensor, axis: int) -> Tensor:
    parts, shape, dtype = parts_of(structure), structure._spec.shape, position_dtype(extent_of(structure, axis))
    if len(shape) == 2 and _is_compressed_along(parts, axis):
        return parts.pattern.expanded(dtype)
    if len(shape) == 2 and _is_compressed_along(parts, 1 - axis):
        return parts.plain.to(dtype)
    indices = parts.coordinates().indices
    if len(shape) == 2:
        return indices[axis].to(dtype)
    return indices[axis - 2].add(private.linear_keys(indices[:-2], shape[:-2]), alpha=shape[axis - 2]).to(dtype)


def places_of(structure: Tensor, axis: int) -> Tensor:
    """The row or the column of each value."""
    parts = parts_of(structure)
    return parts.pattern.cached(_key("places", parts, axis), lambda: _find_places(structure, axis))


def _find_lines(structure: Tensor, axis: int) -> Lines:
    parts, count = parts_of(structure), extent_of(structure, axis)
    places, order = places_of(structure, 1 - axis), None
    if structure.ndim == 2 and _is_compressed_along(parts, axis):
        offsets = parts.compressed.long()
    else:
        owners = places_of(structure, axis)
        if not (_is_compressed_along(parts, axis) or (axis == ROWS and getattr(parts, "is_coalesced", False))):
            owners, order = owners.sort(stable=True)
            order = order.to(position_dtype(len(order)))
            places = places.index_select(0, order)
        offsets = private.compress_indices(owners, count, dtypes.int64)
    longest = int(offsets.diff().max()) if count and not offsets.is_meta else 0
    return Lines(offsets, places, order, longest)


def lines_of(structure: Tensor, transposed: bool) -> Lines:
    """The rows of the matrix, or of its transpose."""
    parts, axis = parts_of(structure), int(transposed)
    return parts.pattern.cached(_key("lines", parts, axis), lambda: _find_lines(structure, axis))


def block_lines_of(structure: Tensor, transposed: bool) -> Lines:
    """Like `lines_of`, with a whole block as an entry."""
    parts = parts_of(structure)

    def find() -> Lines:
        layout = devices.sparse_csr if parts.layout in BY_ROWS else devices.sparse_csc
        return lines_of(Compressed(parts.pattern, parts.values[..., 0, 0], layout).tensor(), transposed)

    return parts.cached(("block lines", transposed), find)


def over_batches(function: Callable[[Tensor], Tensor], matrix: Matrix, dense: Tensor) -> Tensor:
    """Apply a map of the block-diagonal matrix to a batch. Where one matrix serves several, they stand side by side."""
    shape = matrix.structure._spec.shape
    if len(shape) == 2 == dense.ndim:
        return function(dense)
    batch = broadcast_shapes(shape[:-2], dense.shape[:-2])
    rank, own_batch = len(batch), (1,) * (len(batch) + 2 - len(shape)) + shape[:-2]
    own = [dim for dim in range(rank) if own_batch[dim] != 1]
    order = [*own, rank, *[dim for dim in range(rank) if dim not in own], rank + 1]
    arranged, cut = dense.expand(*batch, *dense.shape[-2:]).permute(order), len(own) + 1
    sizes: Shape = arranged._spec.shape
    result = function(arranged.reshape(prod(sizes[:cut]), prod(sizes[cut:])))
    result = result.view(*sizes[: cut - 1], shape[matrix.transposed - 2], *sizes[cut:])
    return result.permute([order.index(dim) for dim in range(rank + 2)])
