"""The steps that work on indices. Their operands come from checked patterns, or are what they check."""

from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec


def coordinate_fault(indices: Spec, sizes: Shape) -> Spec:
    return indices.new((), dtypes.uint8)


def range_fault(compressed: Spec, plain: Spec, size: int) -> Spec:
    return plain.new((), dtypes.uint8)


def linear_keys(indices: Spec, sizes: Shape) -> Spec:
    return indices.new(indices.shape[1:], dtypes.int64)


def compress_indices(indices: Spec, size: int, dtype: dtypes.dtype) -> Spec:
    return indices.new((*indices.shape[:-1], size + 1), dtype)


def expand_indices(compressed: Spec, count: int, dtype: dtypes.dtype) -> Spec:
    return compressed.new((*compressed.shape[:-1], count), dtype)


def sum_runs(values: Spec, order: Spec, starts: Spec) -> Spec:
    return values.new((starts.numel - 1, *values.shape[1:]))
