"""`scatter_reduce` and `index_reduce`, which is the same with one index for a whole slice."""

from __future__ import annotations

from math import inf
from typing import Any

from jittensor.codegen.vocabulary import is_bool, is_integer, maximum, minimum, where
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.index.meta import REDUCTIONS
from jittensor.kernels.index.selections import elements, with_a_dimension
from jittensor.kernels.index.transfer import Combine, add, assign, multiply, put
from jittensor.kernels.pointwise.engine import map_elements


def greater(old: Any, new: Any) -> Any:
    return old | new if is_bool(old) else maximum(old, new)


def lesser(old: Any, new: Any) -> Any:
    return old & new if is_bool(old) else minimum(old, new)


COMBINERS: dict[str, Combine] = {"sum": add, "mean": add, "prod": multiply, "amax": greater, "amin": lesser}


def identity_of(reduce: str, dtype: dtypes.dtype) -> float:
    """The value that changes nothing when it is combined with another."""
    if reduce not in ("amax", "amin"):
        return int(reduce == "prod")
    limits = (-inf, inf) if dtype.is_floating_point else (0, 1) if dtype is dtypes.bool else dtypes.integer_range(dtype)
    return limits[reduce == "amin"]


def _replace_reached(value: Any, count: Any, identity: Any) -> Any:
    return where(count > 0, identity, value)


def _mean(total: Any, count: Any, own: int) -> Any:
    terms = max(count + own, 1)
    return total // terms if is_integer(total) else where(count > 0, total / terms, total)


def _one(plan: Plan, value: float, dtype: dtypes.dtype) -> Buffer:
    return plan.fill(plan.empty((), dtype), value)


def _reduce(
    plan: Plan, self: Buffer, dim: int, index: Buffer, src: Buffer, reduce: str, keeps: bool, error: type[Exception]
) -> None:
    """`src` has the shape of `index`, which is not empty."""
    reach = (*index.shape[:dim], self.shape[dim], *index.shape[dim + 1 :])
    target = totals = self.as_strided(reach, self.strides)
    if self.dtype.is_floating_point and reduce not in ("amax", "amin"):
        totals, src = [plan.converted(x, dtypes.compute_type(self.dtype)) for x in (target, src)]
    selection = elements(plan, totals, dim, index, error)
    # Where an index is repeated along a dimension, one count serves that whole dimension.
    varies = [other == dim or stride != 0 for other, stride in enumerate(index.strides)]
    line, cells = [[size if v else 1 for size, v in zip(x, varies, strict=True)] for x in (index.shape, reach)]
    counted = selection.indices.as_strided(line, selection.indices.strides)
    has_counts = reduce == "mean" or (not keeps and counted.numel + totals.numel < index.numel)
    if has_counts:
        counts = plan.fill(plan.empty(cells, dtypes.int64), 0)
        put(plan, elements(plan, counts, dim, counted, error), _one(plan, 1, dtypes.int64), add)
    if not keeps:
        identity = _one(plan, identity_of(reduce, self.dtype), totals.dtype)
        if has_counts:
            map_elements(plan, _replace_reached, totals, totals, counts, identity)
        else:
            put(plan, selection, identity, assign)
    is_checked = has_counts or not keeps
    put(plan, selection._replace(unchecked=None) if is_checked else selection, src, COMBINERS[reduce])
    if reduce == "mean":
        map_elements(plan, _mean, target, totals, counts, int(keeps), cost=0.5)
    elif totals is not target:
        plan.copy(target, totals)


def scatter_reduce_(
    plan: Plan, self: Buffer, dim: int, index: Buffer, src: Buffer, reduce: str, include_self: bool
) -> None:
    if index.numel:
        self, index, src = map(with_a_dimension, (self, index, src))
        src = src.as_strided(index.shape, src.strides)
        _reduce(plan, self, dim % self.ndim, index, src, REDUCTIONS[reduce], include_self, RuntimeError)


def index_reduce_(
    plan: Plan, self: Buffer, dim: int, index: Buffer, source: Buffer, reduce: str, include_self: bool
) -> None:
    if index.numel:
        self, index, source = map(with_a_dimension, (self, index, source))
        dim %= self.ndim
        index = index.as_strided(source.shape, [index.strides[0] * (other == dim) for other in range(self.ndim)])
        _reduce(plan, self, dim, index, source, REDUCTIONS[reduce], include_self, IndexError)
