"""The sum of an elementwise loss over operands that lie alike in memory, without storing its terms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.codegen.vocabulary import In, Out, cast, each, is_pointer, rolled, vsum
from jittensor.core import devices
from jittensor.core.dtypes import float64
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.sweeps import SUM_STEPS, filled, read, span, sweep, within


def _value_at(operand: Any, at: int, left: Any) -> Any:
    # The unused lanes hold 1, which no loss takes for an error.
    return read(operand, at, left, 1) if is_pointer(operand) else operand


def _add_terms(total: Any, at: int, left: Any, function: Any, operands: Any) -> Any:
    return total + within(function(*each(_value_at, operands, at, left)), left)


def _sum_blocks(start: int, stop: int, sums: Out, function: Any, count: int, *operands: Any) -> None:
    x = operands[0]
    size = SUM_STEPS * span(x)
    for block in range(start, stop):
        end = min(count, (block + 1) * size)
        sums[block] = vsum(sweep(_add_terms, filled(0, x), x, block * size, end, function, operands))


def _finish(index: int, out: Out, sums: In, blocks: int, divisor: int) -> None:
    total = cast(0, float64)
    for block in rolled(blocks):
        total += sums[block]
    out[0] = total / divisor


def can_sum(specs: list[Spec]) -> bool:
    first = specs[0]
    alike = all(x.shape == first.shape and (x.strides == first.strides or x.numel == 1) for x in specs)
    return alike and first.is_dense and first.device is devices.CPU


def plan_sum(
    plan: Plan, function: Callable[..., Any], cost: float, out: Buffer, is_mean: bool, operands: list[Any]
) -> None:
    count, size = operands[0].numel, SUM_STEPS * span(operands[0].dtype)
    sums = plan.empty((-(-count // size),), float64)
    plan.launch(_sum_blocks, sums.numel, cost * min(count, size), sums, function, count, *operands)
    plan.for_each(_finish, 1, 1.0 + sums.numel, out, sums, sums.numel, count if is_mean else 1)
