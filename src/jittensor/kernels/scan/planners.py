"""Each operator as a scan from `definitions`."""

from __future__ import annotations

from typing import Any

from jittensor.core import dtypes
from jittensor.dispatch.plan import Buffer, Plan
from jittensor.kernels.scan import cpu, definitions


def launch_scan(plan: Plan, *arguments: Any) -> None:
    if plan.device.type == "cuda":
        from jittensor.kernels.scan import cuda

        cuda.launch_scan(plan, *arguments)
    else:
        cpu.launch_scan(plan, *arguments)


def running_sum(plan: Plan, out: Buffer, self: Buffer, dim: int, reverse: bool) -> None:
    launch_scan(plan, definitions.SUM, out, dim, reverse, self)


def running_product(plan: Plan, out: Buffer, self: Buffer, dim: int, reverse: bool) -> None:
    launch_scan(plan, definitions.PRODUCT, out, dim, reverse, self)


def recurrence(plan: Plan, out: Buffer, factors: Buffer, terms: Buffer, dim: int, reverse: bool) -> None:
    launch_scan(plan, definitions.RECURRENCE, out, dim, reverse, factors, terms)


def cumsum(plan: Plan, out: Buffer, self: Buffer, dim: int, dtype: dtypes.dtype | None) -> None:
    running_sum(plan, out, self, dim, False)


def cumprod(plan: Plan, out: Buffer, self: Buffer, dim: int, dtype: dtypes.dtype | None) -> None:
    running_product(plan, out, self, dim, False)
