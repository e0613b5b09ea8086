from __future__ import annotations

import math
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


def _spaced(index: int, start: Any, end: Any, last: int) -> Any:
    # Each half is counted from its own end, so that both ends are exact.
    step = (end - start) / max(last, 1)
    return start + step * index if 2 * index < last or index == 0 else end - step * (last - index)


def _wide_bounds(start: Scalar, end: Scalar, dtype: dtypes.dtype) -> tuple[Scalar, Scalar]:
    wide = dtypes.complex128 if dtype.is_complex else dtypes.float64
    if dtype.category < dtypes.FLOATING:
        start, end = start.fit(dtype), end.fit(dtype)
    return start.to(wide), end.to(wide)


def _linspace(index: int, out: Out, start: Any, end: Any, last: int) -> None:
    out[index] = _spaced(index, start, end, last)


def linspace(plan: Plan, out: Buffer, start: Scalar, end: Scalar, steps: int, *options: Any) -> None:
    plan.for_each(_linspace, steps, 1.0, out, *_wide_bounds(start, end, out.dtype), steps - 1)


def _logspace(index: int, out: Out, start: Any, end: Any, last: int, base: Any) -> None:
    out[index] = math.pow(base, _spaced(index, start, end, last))


def logspace(plan: Plan, out: Buffer, start: Scalar, end: Scalar, steps: int, base: Scalar, *options: Any) -> None:
    if out.dtype.is_complex:
        plan.copy(out, plan.run("pow.Scalar", base, plan.run("linspace", start, end, steps, dtype=dtypes.complex128)))
    else:
        # An exponent is cut to a whole number for an integer result, but need not be in that type's range.
        bounds = _wide_bounds(start, end, out.dtype if out.dtype.is_floating_point else dtypes.int64)
        plan.for_each(_logspace, steps, 15.0, out, *bounds, steps - 1, base)
