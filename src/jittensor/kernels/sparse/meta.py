"""The steps that work on indices. Their operands come from checked patterns, or are what they check."""

from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec

# The entries in one item of work.
CHUNK = {"cpu": 1024, "cuda": 1, "meta": 1}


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


def position_dtype(count: int) -> dtypes.dtype:
    return dtypes.int32 if count < 1 << 31 else dtypes.int64


def sort_entries(indices: Spec, sizes: Shape) -> tuple[Spec, Spec]:
    keys = linear_keys(indices, sizes)
    return keys, keys.new(dtype=position_dtype(keys.numel))


def count_runs(keys: Spec) -> Spec:
    return keys.new((-(-keys.numel // CHUNK[keys.device.type]),))


def list_runs(keys: Spec, counted: Spec, sizes: Shape, runs: int) -> tuple[Spec, Spec]:
    return keys.new((len(sizes), runs)), keys.new((runs + 1,), position_dtype(keys.numel))
