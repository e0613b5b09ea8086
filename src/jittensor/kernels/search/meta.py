from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.promotion import result_type
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.pointwise.engine import REALS, require
from jittensor.kernels.sort.meta import sort

_SIDES = (None, "left", "right")


@keeps_dtype
def searchsorted(
    sequence: Spec, self: Spec | Scalar, out_int32: bool, right: bool, side: str | None, sorter: Spec | None
) -> Spec:
    shape = self.shape if isinstance(self, Spec) else ()
    if side not in _SIDES:
        raise RuntimeError(f"side must be 'left' or 'right', but is {side!r}")
    if right and side == "left":
        raise RuntimeError("side is 'left', but right is True")
    if not sequence.ndim:
        raise RuntimeError("the sorted sequence must have a dimension")
    if sequence.ndim > 1 and sequence.shape[:-1] != shape[:-1]:
        raise RuntimeError("the sorted sequence must have one dimension, or the values' sizes in all but its last")
    if sorter is not None and (sorter.dtype is not dtypes.int64 or sorter.shape != sequence.shape):
        raise RuntimeError("the sorter must be int64, and have the shape of the sorted sequence")
    if out_int32 and sequence.shape[-1] >= (1 << 31) - 1:
        raise RuntimeError("the sorted sequence is too long for positions in int32")
    require(result_type(sequence, self), REALS)
    return sequence.new(shape, dtypes.int32 if out_int32 else dtypes.int64)


@keeps_dtype
def bucketize(self: Spec | Scalar, boundaries: Spec, out_int32: bool, right: bool) -> Spec:
    if boundaries.ndim != 1:
        raise RuntimeError(f"the boundaries must have one dimension, but have {boundaries.ndim}")
    return searchsorted(boundaries, self, out_int32, right, None, None)


@keeps_dtype
def isin(elements: Spec | Scalar, tests: Spec | Scalar, assume_unique: bool, invert: bool) -> Spec:
    for each in (elements, tests):
        if each.dtype is dtypes.bool or each.dtype.is_complex:
            raise RuntimeError(f"{each.dtype.name} is not supported")
    if isinstance(elements, Spec):
        return elements.new(dtype=dtypes.bool)
    assert isinstance(tests, Spec)
    return tests.new((), dtypes.bool)


def run_boundaries(self: Spec) -> Spec:
    if not (self.ndim and self.numel):
        raise RuntimeError("expected a dimension and some elements")
    return self.new((self.shape[0] + 1,), dtypes.bool)


def order_of_rows(self: Spec) -> Spec:
    if self.ndim != 2:
        raise RuntimeError("expected a matrix")
    return sort(self, True, 0, False)[1].new(self.shape[:1])
