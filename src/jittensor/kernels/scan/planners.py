"""Each operator as a scan from `definitions`."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import Out, where
from jittensor.core import dtypes
from jittensor.core.shapes import wrap_dim
from jittensor.dispatch.plan import Buffer, Plan
from jittensor.kernels.pointwise.engine import map_elements
from jittensor.kernels.scan import cpu, cpu_logarithms, definitions
from jittensor.kernels.scan.definitions import Scan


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


def logcumsumexp(plan: Plan, out: Buffer, self: Buffer, dim: int) -> None:
    dim = wrap_dim(dim, self.ndim)
    if plan.device.type == "cpu" and not self.dtype.is_complex and math.prod(self.shape[dim + 1 :]) == 1:
        cpu_logarithms.launch_log_sums(plan, out, self, math.prod(self.shape[dim:]))
    else:
        launch_scan(plan, definitions.LOG_SUM, out, dim, False, self)


def _count_up(index: int, out: Out) -> None:
    out[index] = index


def count_up(plan: Plan, out: Buffer) -> None:
    plan.for_each(_count_up, out.numel, 0.2, out)


def _position_if_extreme(x: Any, extreme: Any, position: Any) -> Any:
    return where((x == extreme) | (x != x), position, 0)


def _running_extreme(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer, dim: int, is_max: bool) -> None:
    """An index is the greatest position so far of an element that was the extreme when it was met."""
    (values, indices), dim, x = out, wrap_dim(dim, self.ndim), self
    if self.dtype is dtypes.bool:
        x, values = x.as_bits(), values.as_bits()
    if plan.device.type == "cpu" and math.prod(x.shape[dim + 1 :]) == 1:
        operands = (values, indices, plan.contiguous(x), length := math.prod(x.shape[dim:]))
        plan.for_each(cpu.extremes_of_row, x.numel // length, 0.7 * length, *operands, is_max)
        return
    least, greatest = (-math.inf, math.inf) if x.dtype.is_floating_point else dtypes.integer_range(x.dtype)
    scan = Scan(least, definitions.later_max, True) if is_max else Scan(greatest, definitions.later_min, True)
    launch_scan(plan, scan, values, dim, False, x)
    positions = plan.empty([size if each == dim else 1 for each, size in enumerate(x.shape)], dtypes.int64)
    count_up(plan, positions)
    map_elements(plan, _position_if_extreme, indices, x, values, positions)
    launch_scan(plan, Scan(0, definitions.later_max, True), indices, dim, False, indices)


def cummax(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer, dim: int) -> None:
    _running_extreme(plan, out, self, dim, True)


def cummin(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer, dim: int) -> None:
    _running_extreme(plan, out, self, dim, False)
