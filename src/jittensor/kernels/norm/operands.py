"""What the planners of every device do to their operands."""

from __future__ import annotations

import math
from typing import Any

from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan


def beside(plan: Plan, parameter: Buffer | None, x: Buffer) -> Buffer | None:
    """Contiguous, and with the compute type of `x`."""
    if parameter is None:
        return None
    compute = dtypes.compute_type(x.dtype)
    return plan.contiguous(parameter, None if dtypes.compute_type(parameter.dtype) is compute else compute)


def fill_empty_statistics(plan: Plan, means: Buffer | None, rstds: Buffer) -> None:
    """Those of rows without elements."""
    if means is not None:
        plan.fill(means, 0)
    plan.fill(rstds, math.nan)


def fill_zeros(plan: Plan, gradients: tuple[Buffer | None, ...]) -> None:
    for each in gradients:
        if each is not None:
            plan.fill(each, 0)


def batch_sizes(layout: Spec) -> tuple[int, int, int]:
    """A dense batch as (rows, channels, plane). Channels-last memory has planes of one element."""
    channels = layout.shape[1]
    plane = math.prod(layout.shape[2:]) if layout.is_contiguous else 1
    return layout.numel // max(1, channels * plane), channels, plane


def laid_out(plan: Plan, x: Buffer, layout: Spec) -> Buffer:
    if x.strides == layout.strides or (x.is_contiguous and layout.is_contiguous):
        return x
    return plan.copy(plan.allocate(layout), x)


def running_statistics(plan: Plan, mean: Any, variance: Any) -> Any:
    """Each with its stride, for `move_towards`; or None."""
    plan.written_unannounced += [each for each in (mean, variance) if each and each.origin.is_argument]
    return mean and tuple([(each, each.strides[0] if each.ndim == 1 else 1) for each in (mean, variance)])


def move_towards(running: Any, channel: int, value: Any, momentum: Any) -> None:
    pointer, stride = running
    pointer[channel * stride] = momentum * value + (1.0 - momentum) * pointer[channel * stride]
