"""The distinct elements or slices of a tensor. A NaN differs from everything, so each one is kept."""

from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.shapes import wrap_dim
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.reduce.meta import require_order

# The values, the index among them of each element, and their counts. What is not asked for is empty.
Distinct = tuple[Tensor, Tensor, Tensor]
# Integers are counted instead of sorted if there are at least so many, and more than their range has values.
_FEWEST_COUNTED = 1024


def _check(self: Tensor) -> None:
    require_order(self.dtype)
    if self.is_meta:
        raise NotImplementedError("the size of its result depends on data, which a meta tensor lacks")


def _nothing(like: Tensor) -> Tensor:
    return like.new_empty(0, dtype=dtypes.int64)


def _runs(items: Tensor, return_inverse: bool, return_counts: bool) -> Distinct:
    """Of equal neighbours along the first dimension."""
    count = len(items)
    if not count:
        return items.clone(), _nothing(items), _nothing(items)
    is_boundary = private.run_boundaries(items)
    is_first = is_boundary.narrow(0, 0, count)
    inverse = is_first.cumsum(0).sub_(1) if return_inverse else _nothing(items)
    if not return_counts:
        return aten.index(items, (is_first,)), inverse, _nothing(items)
    boundaries = is_boundary.nonzero().view(-1)
    return items.index_select(0, boundaries[:-1]), inverse, boundaries.diff()


def _sorted_runs(items: Tensor, order: Tensor, return_inverse: bool, return_counts: bool) -> Distinct:
    values, inverse, counts = _runs(items, return_inverse, return_counts)
    return values, aten.empty_like(inverse).scatter_(0, order, inverse) if return_inverse else inverse, counts


def _counted(flat: Tensor, return_inverse: bool, return_counts: bool) -> Distinct | None:
    """For integers in a narrow range, such as labels; otherwise None."""
    if flat.dtype.is_floating_point or flat.dtype is dtypes.uint64 or len(flat) < _FEWEST_COUNTED:
        return None
    least, greatest = [int(each.item()) for each in flat.aminmax()]
    if greatest - least >= len(flat):
        return None
    bins = flat.long() - least if least else flat
    tallies = private.tally(bins, None, greatest - least + 1)
    present = tallies.nonzero().view(-1)
    inverse = (tallies > 0).cumsum(0).sub_(1).index_select(0, bins.long()) if return_inverse else _nothing(flat)
    counts = tallies.index_select(0, present) if return_counts else _nothing(flat)
    return (present + least).to(flat.dtype), inverse, counts


def unique(self: Tensor, sorted: bool, return_inverse: bool, return_counts: bool) -> Distinct:
    _check(self)
    flat, wanted = self.reshape(-1), (return_inverse, return_counts)
    values, inverse, counts = _counted(flat, *wanted) or _sorted_runs(*flat.sort(), *wanted)
    return values, inverse.view(self.shape).detach() if return_inverse else inverse, counts


def unique_without_counts(self: Tensor, sorted: bool, return_inverse: bool) -> tuple[Tensor, Tensor]:
    return unique(self, sorted, return_inverse, False)[:2]


def _slices(self: Tensor, dim: int) -> Tensor:
    _check(self)
    if not self.ndim:
        raise IndexError(f"dimension {dim} was named, but the tensor has none")
    slices = self.movedim(wrap_dim(dim, self.ndim), 0)
    if 0 in slices.shape[1:]:
        raise RuntimeError("only the named dimension may have size 0")
    return slices.contiguous()


def _along(dim: int, values: Tensor, inverse: Tensor, counts: Tensor) -> Distinct:
    return values.movedim(0, dim).detach(), inverse, counts


def unique_dim(self: Tensor, dim: int, sorted: bool, return_inverse: bool, return_counts: bool) -> Distinct:
    slices = _slices(self, dim)
    order = private.order_of_rows(slices.unsqueeze(-1).flatten(1))
    return _along(dim, *_sorted_runs(slices.index_select(0, order), order, return_inverse, return_counts))


def unique_dim_consecutive(self: Tensor, dim: int, return_inverse: bool, return_counts: bool) -> Distinct:
    return _along(dim, *_runs(_slices(self, dim), return_inverse, return_counts))


def unique_consecutive(self: Tensor, return_inverse: bool, return_counts: bool, dim: int | None) -> Distinct:
    if dim is not None:
        return unique_dim_consecutive(self, dim, return_inverse, return_counts)
    _check(self)
    values, inverse, counts = _runs(self.reshape(-1), return_inverse, return_counts)
    return values, inverse.view(self.shape).detach() if return_inverse else inverse, counts
