"""Each operator as a reduction from `definitions`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from jittensor.core import dtypes
from jittensor.core.dtypes import dtype
from jittensor.core.shapes import dense_strides
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.reduce import cpu, definitions
from jittensor.kernels.reduce.definitions import Reduction
from jittensor.kernels.reduce.meta import Dims, kept_shape, reduced_count, reduced_dims
from jittensor.kernels.reduce.sources import Source

Planner = Callable[..., None]
# The nanoseconds that an element takes in a reduction as simple as a sum.
CHEAP = 0.05


class Reduce(NamedTuple):
    """`x` gives the layout of `source`, which `compile` may replace."""

    reduction: Reduction
    results: tuple[Buffer, ...]
    x: Spec
    dims: tuple[int, ...]
    element: dtype
    centres: tuple[Buffer, ...]
    scalars: tuple[Scalar, ...]
    cost: float
    source: Source

    def reads(self) -> list[Buffer]:
        return [each for each in (*self.source.operands, *self.centres) if isinstance(each, Buffer)]

    def writes(self) -> list[Buffer]:
        return list(self.results)

    def lower(self, plan: Plan) -> None:
        if plan.device.type == "cuda":
            from jittensor.kernels.reduce import cuda

            cuda.launch_reduction(plan, *self[:-2], self.source)
        else:
            cpu.launch_reduction(plan, *self)


def _launch(plan: Plan, reduction: Reduction, results: tuple[Buffer, ...], x: Buffer, *options: Any) -> None:
    plan.add(Reduce._make((reduction, results, x.spec, *options, Source.of(x))))


def reduce_elements(
    plan: Plan,
    reduction: Reduction,
    out: Buffer | tuple[Buffer, ...],
    x: Buffer,
    dim: Dims,
    *scalars: Scalar,
    element: dtype | None = None,
    centre: Buffer | None = None,
    cost: float = CHEAP,
) -> None:
    """Plan a reduction of `x` into one or several contiguous results, which may or may not keep the dimensions.

    Elements are first converted to `element`. `centre` has a value for each output, and keeps the dimensions.
    A reduction that uses positions takes one dimension.
    """
    dims = reduced_dims(dim, x.ndim)
    shape = kept_shape(x.shape, dims)
    outs = out if isinstance(out, tuple) else (out,)
    results = tuple([each.as_strided(shape, dense_strides(shape)) for each in outs])
    centres = () if centre is None else (centre,)
    _launch(plan, reduction, results, x, dims, element or x.dtype, centres, scalars, cost)


def _reduced(plan: Plan, reduction: Reduction, x: Buffer, dim: Dims, of: dtype) -> Buffer:
    """A temporary result, laid out like `x`, for use as a centre."""
    dims = reduced_dims(dim, x.ndim)
    order = sorted(range(x.ndim), key=x.strides.__getitem__, reverse=True)
    shape = kept_shape(x.shape, dims)
    result = plan.allocate(x.spec.new(shape, of).restrided(shape, dense_strides(shape, order)))
    _launch(plan, reduction, (result,), x, dims, of, (), (), CHEAP)
    return result


def _total(reduction: Reduction, of_bools: Reduction | None = None) -> Planner:
    def planner(plan: Plan, out: Buffer, self: Buffer, dim: Dims, *options: Any) -> None:
        chosen = of_bools if of_bools and out.dtype is dtypes.bool else reduction
        reduce_elements(plan, chosen, out, self, dim, element=out.dtype)

    return planner


def _whole(planner: Planner) -> Planner:
    return lambda plan, out, self, *options: planner(plan, out, self, None)


def _plain(reduction: Reduction, cost: float = CHEAP) -> Planner:
    def planner(plan: Plan, out: Any, self: Buffer, dim: Dims = None, keepdim: bool = False) -> None:
        reduce_elements(plan, reduction, out, self, dim, cost=cost)

    return planner


def _position(reduction: Reduction) -> Planner:
    def planner(plan: Plan, out: Buffer, self: Buffer, dim: int | None, keepdim: bool) -> None:
        x = plan.reshape(self, (self.numel,)) if dim is None else self
        reduce_elements(plan, reduction, out, x, dim, cost=2 * CHEAP)

    return planner


def _truth(reduction: Reduction) -> Planner:
    def planner(plan: Plan, out: Buffer, self: Buffer, dim: Dims = None, keepdim: bool = False) -> None:
        if dim == ():
            plan.copy(out, plan.converted(self, dtypes.bool))
        else:
            reduce_elements(plan, reduction, out, self, dim)

    return planner


def _degrees_of_freedom(count: int, correction: float) -> float:
    if count <= correction:
        warnings.warn(f"the variance of {count} elements has no degrees of freedom left", UserWarning, stacklevel=4)
    return float(max(0, count - correction))


def _spread(in_float64: Reduction, in_own_type: Reduction) -> Planner:
    def planner(plan: Plan, out: Any, self: Buffer, dim: Dims, correction: Scalar | None, keepdim: bool) -> None:
        count, is_cuda = reduced_count(self.shape, dim), plan.device.type == "cuda"
        if count and (is_cuda or self.dtype.to_real() is not dtypes.float64):
            # Any element will do: at worst, the sums in double precision lose a factor of `count`.
            centre = self.as_strided(kept_shape(self.shape, reduced_dims(dim, self.ndim)), self.strides)
        else:
            centre = _reduced(plan, definitions.MEAN, self, dim, self.dtype)
        correction = plan.constant(1) if correction is None else correction
        divisor = correction.map(partial(_degrees_of_freedom, count), dtype=dtypes.float64)
        if not is_cuda:
            reduce_elements(plan, in_float64, out, self, dim, divisor, centre=centre, cost=3 * CHEAP)
            return
        if isinstance(out, tuple):
            # A mean that is measured from an outlier would lose its digits.
            out, means = out
            reduce_elements(plan, definitions.MEAN, means, self, dim)
        reduce_elements(plan, in_own_type, out, self, dim, divisor.to(out.dtype), centre=centre)

    return planner


def logsumexp(plan: Plan, out: Buffer, self: Buffer, dim: Dims, keepdim: bool) -> None:
    greatest = _reduced(plan, definitions.MAX, self, dim, out.dtype.to_real())
    reduce_elements(plan, definitions.LOGSUMEXP, out, self, dim, element=out.dtype, centre=greatest, cost=6 * CHEAP)


def vector_norm(
    plan: Plan, out: Buffer, self: Buffer, ord: Scalar, dim: Dims, keepdim: bool, dtype: dtype | None
) -> None:
    special = ord.map(lambda order: order if order in definitions.NORMS else None).value
    if special is None and reduced_count(self.shape, dim) != 1:
        reduce_elements(plan, definitions.OTHER_NORM, out, self, dim, ord.to(out.dtype), element=dtype, cost=10)
    else:
        # Every norm of one element is its size, whose powers may overflow.
        is_size = special != 0 and reduced_count(self.shape, dim) == 1
        reduce_elements(plan, definitions.NORMS[1 if is_size else special], out, self, dim, element=dtype)


def hash_tensor(plan: Plan, out: Buffer, self: Buffer, dim: Dims, keepdim: bool, mode: int) -> None:
    element = dtypes.float64 if self.dtype.is_floating_point else dtypes.int64
    reduce_elements(plan, definitions.HASH, out, self, dim, element=element)


sum = _total(definitions.SUM, definitions.ANY)
nansum = _total(definitions.NANSUM, definitions.ANY)
prod = _total(definitions.PRODUCT, definitions.ALL)
mean, nanmean = _total(definitions.MEAN), _total(definitions.NANMEAN)
whole_sum, whole_prod, whole_mean = _whole(sum), _whole(prod), _whole(mean)
amax, amin, aminmax = _plain(definitions.MAX), _plain(definitions.MIN), _plain(definitions.MIN_AND_MAX)
located_max, located_min = (
    _plain(definitions.MAX_AND_POSITION, 2 * CHEAP),
    _plain(definitions.MIN_AND_POSITION, 2 * CHEAP),
)
argmax, argmin = _position(definitions.ARGMAX), _position(definitions.ARGMIN)
any, all, count_nonzero = _truth(definitions.ANY), _truth(definitions.ALL), _plain(definitions.COUNT_NONZERO)
variance = _spread(definitions.VARIANCE_AND_MEAN, definitions.VARIANCE)
deviation = _spread(definitions.DEVIATION_AND_MEAN, definitions.DEVIATION)
