"""Kernels of one output index."""

from __future__ import annotations

import math

from jittensor.codegen.vocabulary import In, Out, divide_unsigned, where
from jittensor.codegen.vocabulary import Scalar as Number
from jittensor.dispatch import Buffer, Plan, Scalar


def _logsumexp(index: int, out: Out, statistics: In, queries: int, unseeing: Number) -> None:
    at = index + divide_unsigned(index, queries) * queries
    factor = statistics[at + queries]
    out[index] = where(factor == 0, unseeing, statistics[at] - math.log(factor))


def logsumexp(plan: Plan, out: Buffer, statistics: Buffer, unseeing: Scalar) -> None:
    plan.for_each(_logsumexp, out.numel, 6, out, plan.contiguous(statistics), out.shape[-1], unseeing.to(out.dtype))
