from __future__ import annotations

from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.kernels.index.meta import INDEX_TYPES


def _count_runs(offsets: Spec) -> int:
    if offsets.ndim != 1 or offsets.dtype not in INDEX_TYPES or not offsets.numel:
        raise RuntimeError("the offsets must be a vector of one or more int64 or int32")
    return offsets.numel - 1


def pad_runs(rows: Spec, offsets: Spec, length: int, padding: Scalar) -> Spec:
    if not rows.ndim:
        raise RuntimeError("the values must have a dimension")
    return rows.new((_count_runs(offsets), length, *rows.shape[1:]))


def unpad_runs(padded: Spec, offsets: Spec, rows: int) -> Spec:
    if padded.ndim < 2 or padded.shape[0] != _count_runs(offsets):
        raise RuntimeError("the padded tensor must be [batch, length, ...], and have one more offset than components")
    return padded.new((rows, *padded.shape[2:]))
