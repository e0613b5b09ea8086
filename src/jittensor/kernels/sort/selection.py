"""Operators that pick an element of each row: by its rank in the sorted row, or by how often it occurs."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from jittensor.codegen.vocabulary import In, Out, remainder_unsigned, report, where
from jittensor.core import dtypes
from jittensor.core.shapes import wrap_dim
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pointwise.engine import map_elements
from jittensor.kernels.reduce.definitions import COUNT_NOT_NAN
from jittensor.kernels.reduce.planners import reduce_elements
from jittensor.kernels.sort import cpu_selection

Located = tuple[Buffer, Buffer]
# A sort takes about as long as so many selections.
_MOST_SELECTIONS = 6


def positions_of_ranks(plan: Plan, out: Buffer, self: Buffer, ranks: Buffer) -> None:
    most = _MOST_SELECTIONS if self.shape[-1] > cpu_selection.FEW else 1
    if plan.device.type == "cpu" and ranks.shape[-1] <= most:
        cpu_selection.launch_selection(plan, out, self, ranks)
    else:
        plan.run("gather", plan.run("sort.stable", self, True, -1, False)[1], -1, ranks, out=out)


def _rows(plan: Plan, x: Buffer, dim: int) -> Buffer:
    """A contiguous matrix with a row for each result."""
    dim = wrap_dim(dim, x.ndim)
    moved = x.permute([*range(dim), *range(dim + 1, x.ndim), dim]) if x.ndim else x.expand((1,))
    return plan.reshape(plan.contiguous(moved), (x.numel // moved.shape[-1], moved.shape[-1]))


def _columns(out: Located) -> list[Buffer]:
    return [each.as_strided((each.numel, 1), (1, 1)) for each in out]


def _select(plan: Plan, out: Located, rows: Buffer, ranks: Buffer) -> None:
    values, indices = _columns(out)
    positions_of_ranks(plan, indices, rows, ranks)
    plan.run("gather", rows, 1, indices, out=values)


def kthvalue(plan: Plan, out: Located, self: Buffer, k: int, dim: int, keepdim: bool) -> None:
    _select(plan, out, _rows(plan, self, dim), plan.fill(plan.empty((out[0].numel, 1), dtypes.int64), k - 1))


def _middle_of_numbers(numbers: Any, length: int) -> Any:
    return max(0, numbers - 1) >> 1


def _middle_or_first_nan(numbers: Any, length: int) -> Any:
    return where(numbers < length, numbers, numbers - 1 >> 1)


def _median(rank_of: Callable[[Any, int], Any]) -> tuple[Callable[..., None], Callable[..., None]]:
    """The planners along a dimension and over all elements."""

    def along(plan: Plan, out: Located, self: Buffer, dim: int, keepdim: bool) -> None:
        rows, ranks = _rows(plan, self, dim), plan.empty((out[0].numel, 1), dtypes.int64)
        if self.dtype.is_floating_point:
            reduce_elements(plan, COUNT_NOT_NAN, ranks, rows, 1)
            map_elements(plan, rank_of, ranks, ranks, rows.shape[1])
        else:
            plan.fill(ranks, (rows.shape[1] - 1) // 2)
        _select(plan, out, rows, ranks)

    def whole(plan: Plan, out: Buffer, self: Buffer) -> None:
        if self.numel:
            flat = self.as_strided((self.numel,), (1,)) if self.spec.is_dense else plan.reshape(self, (self.numel,))
            along(plan, (out, plan.empty((), dtypes.int64)), flat, 0, False)
        else:
            plan.fill(out, math.nan if out.dtype.is_floating_point else dtypes.integer_range(out.dtype)[0])

    return along, whole


median, whole_median = _median(_middle_or_first_nan)
nanmedian, whole_nanmedian = _median(_middle_of_numbers)


def _run_length(index: int, lengths: Out, ordered: In, length: int) -> None:
    """At the end of a run of equal elements in a sorted row, its length; elsewhere 0."""
    place, last, found = remainder_unsigned(index, length), ordered + index, 0
    if place + 1 == length or last[1] != last[0]:
        found = step = 1
        while found + step - 1 <= place and last[1 - found - step] == last[0]:
            found, step = found + step, 2 * step
        while step > 1:
            step >>= 1
            if found + step - 1 <= place and last[1 - found - step] == last[0]:
                found += step
    lengths[index] = found


def mode(plan: Plan, out: Located, self: Buffer, dim: int, keepdim: bool) -> None:
    rows, (values, indices) = _rows(plan, self, dim), _columns(out)
    ordered, order = plan.run("sort.stable", rows, True, 1, False)
    lengths = plan.empty(rows.shape, dtypes.int32)
    plan.for_each(_run_length, rows.numel, 3.0, lengths, ordered, rows.shape[1])
    plan.run("gather", order, 1, plan.run("argmax", lengths, 1, True), out=indices)
    plan.run("gather", rows, 1, indices, out=values)


def _check_fraction(index: int, out: Out, q: In, status: Any) -> None:
    if not 0 <= q[index] <= 1:
        report(status, index)
    out[index] = q[index]


def checked_fractions(plan: Plan, out: Buffer, q: Buffer) -> None:
    failure = plan.failure(lambda index: RuntimeError(f"q must be from 0 to 1, but its element {index} is not"))
    plan.for_each(_check_fraction, q.numel, 1.0, out, plan.contiguous(q), failure)
