"""The shapes of the private steps. Their operands come from valid patterns, and the public operators check the rest."""

from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.spec import Spec

Specs = tuple[Spec, ...]


def sum_rows(offsets: Spec, columns: Spec, values: Spec, dense: Spec, longest: int) -> Spec:
    return dense.new((offsets.numel - 1, dense.shape[1]))


def sum_block_rows(offsets: Spec, columns: Spec, values: Spec, dense: Spec) -> Spec:
    return dense.new(((offsets.numel - 1) * values.shape[1], dense.shape[1]))


def pick_in_rows(offsets: Spec, columns: Spec, values: Spec, dense: Spec, is_greatest: bool) -> Specs:
    picked = sum_rows(offsets, columns, values, dense, 0)
    return picked, picked.new(dtype=dtypes.int32 if columns.numel < 1 << 31 else dtypes.int64)


def dot_dense_rows(left: Spec, left_rows: Spec, right: Spec, right_rows: Spec) -> Spec:
    return left.new(left_rows.shape)


def dot_sparse_rows(left: Specs, left_rows: Spec, right: Specs, right_rows: Spec) -> Spec:
    return left[-1].new(left_rows.shape)


def measure_product(left: Specs, right: Specs, width: int, most: int | None) -> Spec:
    return left[0].new((left[0].numel - 1,))


def fill_product(offsets: Spec, left: Specs, right: Specs, width: int, most: int | None, total: int) -> Specs:
    return offsets.new((total,), dtypes.compute_type(left[-1].dtype)), offsets.new((total,))


def substitute(matrix: Specs, other: Spec, size: int, upper: bool, unitriangular: bool) -> Spec:
    return other.new()
