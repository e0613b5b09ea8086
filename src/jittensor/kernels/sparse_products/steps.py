"""The differentiable steps. Each takes a `structure` only for its pattern, and the values beside it."""

from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.parts import parts_of
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator, private
from jittensor.dispatch.layouts import takes_any_layout
from jittensor.kernels.sparse.entries import Entries
from jittensor.kernels.sparse.patterns import Coordinates
from jittensor.kernels.sparse_products.matrices import COLUMNS, ROWS, block_lines_of, extent_of, lines_of, places_of

Tensors = tuple[Tensor, ...]
_sum_rows, _dot_dense_rows = operator("jittensor::sum_rows"), operator("jittensor::dot_dense_rows")
# Rows are merged in arrays as wide as the product, if that is at most this many columns for each term.
_COLUMNS_FOR_TERM = 4


@takes_any_layout
def sparse_times_dense(structure: Tensor, transposed: bool, values: Tensor, dense: Tensor) -> Tensor:
    if block := parts_of(structure).block:
        offsets, columns, blocks = block_lines_of(structure, transposed).holding(values.reshape(-1, *block))
        return private.sum_block_rows(offsets, columns, blocks.mT if transposed else blocks, dense)
    lines = lines_of(structure, transposed)
    return _sum_rows.call(*lines.holding(values), dense, lines.longest)


@takes_any_layout
def sample_product(structure: Tensor, transposed: bool, left: Tensor, right: Tensor) -> Tensor:
    if transposed:
        left, right = right, left
    return _dot_dense_rows.call(left, places_of(structure, ROWS), right, places_of(structure, COLUMNS))


@takes_any_layout
def add_to_entries(self: Tensor, structure: Tensor, addend: Tensor, beta: complex) -> Tensor:
    parts = parts_of(self)
    return parts.with_values(self._spec, addend.add(parts.values, alpha=beta))


@takes_any_layout
def sample_sparse_product(structures: Tensors, transposed: tuple[bool, ...], left: Tensor, right: Tensor) -> Tensor:
    rows, columns = [places_of(structures[0], axis ^ transposed[0]) for axis in (ROWS, COLUMNS)]
    a, b = lines_of(structures[1], transposed[1]), lines_of(structures[2], transposed[2])
    return private.dot_sparse_rows(a.holding(left), rows, b.holding(right), columns)


def _offsets_of(lengths: Tensor) -> Tensor:
    return aten.constant_pad_nd(lengths, (1, 0)).cumsum(0)


@takes_any_layout
def sparse_times_sparse(structures: Tensors, left: Tensor, right: Tensor) -> Tensors:
    height, width = extent_of(structures[0], ROWS), extent_of(structures[1], COLUMNS)
    if left.is_meta or not (left.numel() and right.numel()):
        return left.new_empty(0), left.new_zeros(height + 1, dtype=dtypes.int64), left.new_empty(0, dtype=dtypes.int64)
    if height * width >= 1 << 63:
        raise RuntimeError("the rows of all the matrices times their columns must be fewer than 2 ** 63")
    first, second = lines_of(structures[0], False), lines_of(structures[1], False)
    a, b = first.holding(left), second.holding(right)
    merges = left.is_cpu and width <= _COLUMNS_FOR_TERM * (len(left) + len(right))
    if not merges:
        offsets = _offsets_of(private.measure_product(a, b, width, None))
        merges = left.is_cpu and width <= _COLUMNS_FOR_TERM * int(offsets[-1])
    most = min(first.longest * second.longest, len(right)) if merges else None
    if merges:
        offsets = _offsets_of(private.measure_product(a, b, width, most))
    values, columns = private.fill_product(offsets, a, b, width, most, int(offsets[-1]))
    if not merges:
        indices = aten.stack([private.expand_indices(offsets, len(columns), dtypes.int64), columns])
        pattern, values = Entries(Coordinates(indices, (height, width), False), values).coalesced()
        offsets, columns = private.compress_indices(pattern.indices[0], height, dtypes.int64), pattern.indices[1]
    return values.to(left.dtype), offsets, columns
