"""The entries of a pattern, grouped by their coordinates in some dimensions."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from jittensor.core import dtypes
from jittensor.core.parts import parts_of
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.sparse.meta import position_dtype
from jittensor.kernels.sparse.patterns import Coordinates, Ranges
from jittensor.kernels.sparse_ops.operands import is_line, last_of, positions

# Longer groups are summed in blocks, which keeps float32 accurate.
_LONGEST_RUNNING_SUM = 512


class Groups:
    """Group `g` has the coordinates `pattern.indices[:, g]`, and the entries `order[starts[g] : starts[g + 1]]`."""

    def __init__(self, pattern: Coordinates, starts: Tensor, order: Tensor, are_runs: bool) -> None:
        """If the groups `are_runs` of neighbouring entries, `order` just counts."""
        self.pattern, self.starts, self.order, self._are_runs = pattern, starts, order, are_runs

    @staticmethod
    def of(entries: Coordinates, dims: Shape) -> Groups:
        part = part_of(entries, dims)
        if (
            entries.is_coalesced
            and dims == tuple(range(len(dims)))
            and part.indices.numel()
            and not part.indices.is_meta
        ):
            counted = private.count_runs(keys := part.keys())
            indices, starts = private.list_runs(keys, counted, part.shape, last_of(counted))
            return Groups._of_runs(Coordinates(indices, part.shape, True), starts, entries.nnz)
        merging = part.merging()
        return Groups(merging.pattern, merging.starts, merging.order, False)

    @staticmethod
    def of_lines(matrix: Ranges) -> Groups:
        lines = positions(matrix.compressed.diff())
        starts = aten.constant_pad_nd(matrix.compressed.index_select(0, lines), (0, 1), matrix.nnz)
        return Groups._of_runs(Coordinates(lines.unsqueeze(0), (matrix.lines,), True), starts, matrix.nnz)

    @staticmethod
    def _of_runs(pattern: Coordinates, starts: Tensor, count: int) -> Groups:
        order = aten.arange(count, dtype=position_dtype(count), device=starts.device)
        return Groups(pattern, starts.to(order.dtype), order, True)

    @cached_property
    def owners(self) -> Tensor:
        """The group of each entry."""
        in_order = private.expand_indices(self.starts, len(self.order), self.order.dtype)
        return in_order if self._are_runs else aten.empty_like(in_order).index_copy_(0, self.order.long(), in_order)

    @cached_property
    def _has_long_group(self) -> bool:
        may_have = len(self.order) > _LONGEST_RUNNING_SUM and not self.starts.is_meta
        return may_have and int(self.starts.diff().max()) > _LONGEST_RUNNING_SUM

    def reduce(self, values: Tensor, name: str) -> Tensor:
        """`name` is sum, prod, amax or amin."""
        if name == "sum":
            if values.dtype.category < dtypes.FLOATING or not self._has_long_group:
                return private.sum_runs(values, self.order, self.starts)
            if values.is_complex():
                return aten.view_as_complex(self.reduce(aten.view_as_real(values.resolve_conj()), name))
            return private.reduce_segments(values.index_select(0, self.order), self.starts, name, None, False)
        results = values.new_zeros(self.pattern.nnz, *values.shape[1:])
        return results.index_reduce(0, self.owners, values, name, include_self=False)

    def spread(self, results: Tensor) -> Tensor:
        """For each entry, the result of its group."""
        return results.index_select(0, self.owners)


Grouping = Callable[[Shape], Groups]


def part_of(pattern: Coordinates, dims: Shape, is_coalesced: bool = False) -> Coordinates:
    """The coordinates in some dimensions only."""
    indices = aten.stack([pattern.indices[dim] for dim in dims]) if dims else pattern.indices[:0]
    return Coordinates(indices, tuple([pattern.shape[dim] for dim in dims]), is_coalesced)


def with_unit_dims(pattern: Coordinates, dims: Shape) -> Coordinates:
    """With new dimensions of size 1, at some ascending positions of the result."""
    rows, shape = list(pattern.indices.unbind()), list(pattern.shape)
    for dim in dims:
        rows.insert(dim, aten.zeros(pattern.nnz, dtype=dtypes.int64, device=pattern.indices.device))
        shape.insert(dim, 1)
    return Coordinates(aten.stack(rows), tuple(shape), pattern.is_coalesced) if dims else pattern


def grouping_of(tensor: Tensor) -> Grouping:
    """Groups are kept with the tensor's pattern, so a loop over one graph sorts it once."""
    parts = parts_of(tensor)

    def group(dims: Shape) -> Groups:
        if len(dims) == 1 and is_line(tensor, dims[0]) and not tensor.is_meta:
            return Groups.of_lines(parts.pattern)
        return Groups.of(parts.coordinates(), dims)

    return lambda dims: parts.cached(("groups", dims), lambda: group(dims))
