from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.shapes import wrap_dim
from jittensor.core.spec import Spec
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.pointwise.engine import INEXACT, ORDERED, require
from jittensor.kernels.reduce.meta import total_type


def cumulative(self: Spec, dim: int, dtype: dtypes.dtype | None) -> Spec:
    wrap_dim(dim, self.ndim)
    if dtype is dtypes.bool:
        raise NotImplementedError("not implemented for a result of bool")
    return self.new(dtype=total_type(self.dtype, dtype))


def running(self: Spec, dim: int, reverse: bool) -> Spec:
    return cumulative(self, dim, self.dtype)


def recurrence(factors: Spec, terms: Spec, dim: int, reverse: bool) -> Spec:
    if factors.shape != terms.shape:
        raise RuntimeError("the factors and the terms must have the same shape")
    return running(terms, dim, reverse)


@keeps_dtype
def running_extreme(self: Spec, dim: int) -> tuple[Spec, Spec]:
    wrap_dim(dim, self.ndim)
    return self.new(dtype=require(self.dtype, ORDERED)), self.new(dtype=dtypes.int64)


@keeps_dtype
def logcumsumexp(self: Spec, dim: int) -> Spec:
    return cumulative(self, dim, require(self.dtype, INEXACT))
