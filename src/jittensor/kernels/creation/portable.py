from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import Out
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan, Scalar


def leave_empty(plan: Plan, out: Buffer, *arguments: Any) -> None:
    """Allocation is all the work."""


def full(plan: Plan, out: Buffer, size: Shape, fill_value: Scalar, *options: Any) -> None:
    plan.fill(out, fill_value)


def _arange(index: int, out: Out, start: Any, step: Any) -> None:
    out[index] = start + step * index


def arange(plan: Plan, out: Buffer, start: Scalar, end: Scalar, step: Scalar, *options: Any) -> None:
    wide = dtypes.float64 if out.dtype.is_floating_point else dtypes.int64
    plan.for_each(_arange, out.numel, 0.3, out, start.to(wide), step.to(wide))


def _linspace(index: int, out: Out, start: Any, end: Any, last: int) -> None:
    # Each half is counted from its own end, so that both ends are exact.
    step = (end - start) / max(last, 1)
    out[index] = start + step * index if 2 * index < last or index == 0 else end - step * (last - index)


def linspace(plan: Plan, out: Buffer, start: Scalar, end: Scalar, steps: int, *options: Any) -> None:
    wide = dtypes.complex128 if out.dtype.is_complex else dtypes.float64
    if out.dtype.category < dtypes.FLOATING:
        start, end = start.fit(out.dtype), end.fit(out.dtype)
    plan.for_each(_linspace, steps, 1.0, out, start.to(wide), end.to(wide), steps - 1)
