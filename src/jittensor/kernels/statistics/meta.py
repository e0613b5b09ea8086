from __future__ import annotations

import math

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar

# Kernels keep a bin's number in 32 bits.
MOST_BINS = (1 << 31) - 2


def check_bins(count: int) -> None:
    if not 0 < count <= MOST_BINS:
        raise RuntimeError(f"the number of bins must be from 1 to {MOST_BINS}, but is {count}")


def _totals(self: Spec, weights: Spec | None, size: int, otherwise: dtypes.dtype) -> Spec:
    check_bins(size)
    if weights is not None and weights.shape != self.shape[:1]:
        raise RuntimeError("the weights must have one dimension, and an element for each of the input's")
    return self.new((size,), otherwise if weights is None else weights.dtype)


def tally(self: Spec, weights: Spec | None, size: int) -> Spec:
    if self.ndim != 1 or self.dtype.category > dtypes.INTEGER:
        raise RuntimeError("expected integers in one dimension")
    return _totals(self, weights, size, dtypes.int64)


def tally_evenly(self: Spec, bins: int, low: Scalar, high: Scalar) -> Spec:
    return _totals(self, None, bins, self.dtype)


def tally_points(self: Spec, edges: Spec, bins: Shape, weights: Spec | None) -> Spec:
    if self.shape[1:] != (len(bins),) or min(bins, default=0) < 1 or edges.shape != (sum(bins) + len(bins),):
        raise RuntimeError("expected a row for each point, and the edges of each of its dimensions")
    return _totals(self, weights, math.prod(bins), self.dtype).new(bins)
