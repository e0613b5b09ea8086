from __future__ import annotations

import math
import sys
from collections.abc import Sequence

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.statistics.meta import check_bins

Limits = Sequence[float] | None
# The precision and the greatest number of float32 and of float64.
_SINGLE, _DOUBLE = (2.0**-23, (2 - 2.0**-23) * 2.0**127), (sys.float_info.epsilon, sys.float_info.max)


def bincount(self: Tensor, weights: Tensor | None, minlength: int) -> Tensor:
    if self.dtype.category != dtypes.INTEGER:
        raise NotImplementedError(f"not implemented for {self.dtype.name}")
    if minlength < 0:
        raise RuntimeError(f"minlength must not be negative, but is {minlength}")
    if self.ndim != 1:
        raise RuntimeError("the input must have one dimension")
    if self.is_meta:
        raise NotImplementedError("the size of its result depends on data, which a meta tensor lacks")
    if not self.numel():
        return self.new_zeros(minlength, dtype=dtypes.int64)
    least, greatest = [int(each.item()) for each in self.aminmax()]
    if least < 0:
        raise RuntimeError(f"the input must not be negative, but has {least}")
    if weights is not None and weights.dtype is not dtypes.float32:
        weights = weights.double()
    check_bins(size := max(greatest + 1, minlength))
    return private.tally(self, weights, size)


def _extents(points: Tensor) -> list[float]:
    """The least and the greatest of each column, in turn."""
    if points.is_meta or not points.numel():
        return [0.0, 1.0] * points.shape[1]
    return aten.stack(points.aminmax(dim=0), 1).view(-1).tolist()


def _checked_range(low: float, high: float, margin: float, of: dtypes.dtype) -> tuple[float, float]:
    """A range of one value is widened by `margin`, or by enough to make a difference to that value."""
    epsilon, greatest = _SINGLE if dtypes.compute_type(of) is dtypes.float32 else _DOUBLE
    if not (abs(low) <= greatest and abs(high) <= greatest):
        raise RuntimeError(f"the range [{low}, {high}] is not finite in {of.name}")
    if low > high:
        raise RuntimeError(f"the range [{low}, {high}] must not end before it starts")
    margin = max(margin, abs(low) * epsilon) if low == high else 0.0
    return max(low - margin, -greatest), min(high + margin, greatest)


@keeps_dtype
def histc(self: Tensor, bins: int, min: float, max: float) -> Tensor:
    takes_integers = self.dtype.category == dtypes.INTEGER and not self.is_cpu
    if not (self.dtype.is_floating_point or takes_integers):
        raise NotImplementedError(f"not implemented for {self.dtype.name}")
    check_bins(bins)
    limits = _extents(self.reshape(-1, 1)) if min == max else (min, max)
    return private.tally_evenly(self, bins, *_checked_range(limits[0], limits[1], 1.0, self.dtype))


def _points(self: Tensor, dimensions: int) -> Tensor:
    """A matrix with a row for each point."""
    if self.ndim < 2:
        raise RuntimeError("the input must have at least 2 dimensions")
    if self.shape[-1] != dimensions:
        raise RuntimeError(f"the points have {self.shape[-1]} coordinates, but there are bins for {dimensions}")
    if self.dtype not in (dtypes.float32, dtypes.float64):
        raise NotImplementedError(f"not implemented for {self.dtype.name}")
    return self.flatten(0, -2)


def _even_edges(like: Tensor, low: float, high: float, bins: int) -> Tensor:
    if math.isinf(high - low):
        return _even_edges(like, low / 2, high / 2, bins).mul_(2)
    return aten.linspace(low, high, bins + 1, dtype=like.dtype, device=like.device)


def bin_edges(self: Tensor, bins: Shape, range: Limits, weight: Tensor | None, density: bool) -> list[Tensor]:
    points = _points(self, len(bins))
    for count in (*bins, math.prod(bins)):
        check_bins(count)
    limits = _extents(points) if range is None else range
    if len(limits) != 2 * len(bins):
        raise RuntimeError(f"the range must have {2 * len(bins)} numbers, but has {len(limits)}")
    ranges = [_checked_range(low, high, 0.5, self.dtype) for low, high in zip(limits[::2], limits[1::2], strict=True)]
    return [_even_edges(self, *ends, count) for ends, count in zip(ranges, bins, strict=True)]


def from_edges(self: Tensor, bins: Sequence[Tensor], weight: Tensor | None, density: bool) -> Tensor:
    points = _points(self, len(bins))
    for edges in bins:
        if edges.ndim != 1 or edges.dtype is not self.dtype:
            raise RuntimeError("the edges of the bins must have one dimension, and the input's dtype")
        check_bins(len(edges) - 1)
    if weight is not None:
        if weight.dtype is not self.dtype or (weight.shape or (1,)) != self.shape[:-1]:
            raise RuntimeError("the weights must have the input's dtype, and an element for each point")
        weight = weight.reshape(-1)
    if not bins:
        return self.new_zeros(())
    totals = private.tally_points(points, aten.cat(bins), [len(edges) - 1 for edges in bins], weight)
    if density:
        totals = totals / totals.sum()
        for dim, edges in enumerate(bins):
            totals /= edges.diff().view(-1, *[1] * (len(bins) - 1 - dim))
    return totals


def from_counts(self: Tensor, bins: Shape, range: Limits, weight: Tensor | None, density: bool) -> Tensor:
    return from_edges(self, bin_edges(self, bins, range, weight, density), weight, density)


def histogramdd_at_edges(
    self: Tensor, bins: Sequence[Tensor], range: Limits, weight: Tensor | None, density: bool
) -> tuple[Tensor, tuple[Tensor, ...]]:
    return aten._histogramdd_from_bin_tensors(self, bins, weight=weight, density=density), tuple(bins)


def histogramdd(
    self: Tensor, bins: Shape, range: Limits, weight: Tensor | None, density: bool
) -> tuple[Tensor, tuple[Tensor, ...]]:
    return histogramdd_at_edges(self, aten._histogramdd_bin_edges(self, bins, range=range), None, weight, density)


def histogramdd_alike(
    self: Tensor, bins: int, range: Limits, weight: Tensor | None, density: bool
) -> tuple[Tensor, tuple[Tensor, ...]]:
    return histogramdd(self, (bins,) * (self.shape[-1] if self.ndim > 1 else 1), range, weight, density)


@keeps_dtype
def histogram_at_edges(self: Tensor, bins: Tensor, weight: Tensor | None, density: bool) -> tuple[Tensor, Tensor]:
    flat_weight = None if weight is None else weight.reshape(-1)
    return from_edges(self.reshape(-1, 1), (bins,), flat_weight, density), bins.clone()


@keeps_dtype
def histogram(self: Tensor, bins: int, range: Limits, weight: Tensor | None, density: bool) -> tuple[Tensor, Tensor]:
    points = self.reshape(-1, 1)
    return histogram_at_edges(points, bin_edges(points, (bins,), range, weight, density)[0], weight, density)
