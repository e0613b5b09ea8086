"""What the planners share: column-major buffers, the way through the host, and failures that name a matrix."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

from jittensor.codegen.vocabulary import In, Out, isfinite, report, rolled
from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch.planning import leaves
from jittensor.kernels.linalg import LinAlgError, portable
from jittensor.kernels.matmul.matrices import transposed

Planner = Callable[..., None]
# Up to this many rows and columns, our own kernels factor and solve.
SMALL = 16


def empty_matrices(plan: Plan, shape: Shape, dtype: dtypes.dtype) -> Buffer:
    return transposed(plan.empty((*shape[:-2], shape[-1], shape[-2]), dtype))


def working_copy(plan: Plan, x: Buffer) -> Buffer:
    """A column-major copy, which a routine may overwrite."""
    return plan.copy(empty_matrices(plan, x.shape, x.dtype), x)


def is_column_major(x: Buffer) -> bool:
    """Whether BLAS can take the matrices where they are."""
    (rows, columns), (down, across) = x.shape[-2:], x.strides[-2:]
    return (down == 1 or rows == 1) and (across >= rows or columns == 1)


def count_of(matrices: Buffer) -> int:
    return prod(matrices.shape[:-2])


def block(x: Buffer, top: int, bottom: int, left: int, right: int) -> Buffer:
    return x.narrow(-2, top, bottom - top).narrow(-1, left, right - left)


def as_column(vectors: Buffer) -> Buffer:
    return vectors.as_strided((*vectors.shape, 1), (*vectors.strides, 1))


def diagonal_of(x: Buffer) -> Buffer:
    return x.as_strided((*x.shape[:-2], min(x.shape[-2:])), (*x.strides[:-2], sum(x.strides[-2:])))


def set_identity(plan: Plan, x: Buffer) -> Buffer:
    plan.fill(x, 0)
    plan.fill(diagonal_of(x), 1)
    return x


def _clear_triangles(start: int, stop: int, x: Out, rows: int, columns: int, keeps_upper: int) -> None:
    for plane in rolled(start, stop):
        for column in rolled(columns):
            line = x + (plane * columns + column) * rows
            for row in range(column + 1 if keeps_upper else 0, rows if keeps_upper else min(column, rows)):
                line[row] = 0


def keep_triangle(plan: Plan, x: Buffer, upper: bool) -> None:
    """Zero the rest of dense column-major matrices on the host."""
    rows, columns = x.shape[-2:]
    plan.launch(_clear_triangles, count_of(x), 1 + columns * (2 + 0.1 * rows), x, rows, columns, int(upper))


def find_breakdowns(plan: Plan, info: Buffer, factors: Buffer, needs_positive: bool = False) -> Buffer:
    """From the diagonals of dense column-major matrices."""
    rows, columns = factors.shape[-2:]
    cost = 2.0 + min(rows, columns)
    plan.for_each(portable.find_breakdown, info.numel, cost, info, factors, rows, columns, int(needs_positive))
    return info


def on_host(planner: Planner) -> Planner:
    """On another device, the operands are fetched, and the results sent back."""

    def through_host(plan: Plan, out: Any, *arguments: Any) -> None:
        if plan.device is devices.CPU:
            planner(plan, out, *arguments)
            return
        with plan.on(devices.CPU):
            results = [plan.allocate(each.spec.like(device=plan.device)) for each in leaves(out)]
            fetched = [plan.fetch(each) if isinstance(each, Buffer) else each for each in arguments]
            planner(plan, results[0] if isinstance(out, Buffer) else tuple(results), *fetched)
        for target, result in zip(leaves(out), results, strict=True):
            if target.numel:
                plan.transfer(target, result)

    return through_host


def on_host_unless_small(planner: Planner) -> Planner:
    """By the size of the first operand's matrices."""

    def choose(plan: Plan, out: Any, matrices: Buffer, *arguments: Any) -> None:
        (planner if max(matrices.shape[-2:]) <= SMALL else on_host(planner))(plan, out, matrices, *arguments)

    return choose


def _report_first(start: int, stop: int, info: In, count: int, span: int, status: Any) -> None:
    for index in rolled(count):
        if info[index] != 0:
            report(status, index * span + min(abs(info[index]), span - 1))
            return


def check_info(plan: Plan, info: Buffer, problem: str, size: int = 0) -> None:
    """Raise for the first matrix whose `info` is not 0. A value of up to `size` fills the `{}` in `problem`.

    The host checks it, so that the call itself raises on any device.
    """
    is_batch = info.ndim > 0

    def error(status: int) -> Exception:
        index, code = divmod(status, size + 1)
        return LinAlgError(f"(Batch element {index}): " * is_batch + problem.format(code))

    with plan.on(devices.CPU):
        plan.launch(_report_first, 1, 1 + 0.3 * info.numel, plan.fetch(info), info.numel, size + 1, plan.failure(error))


def _mark_non_finite(start: int, stop: int, info: Out, x: In, rows: int, columns: int, lower: int, upper: int) -> None:
    for plane in rolled(start, stop):
        faults = 0
        for column in rolled(columns):
            line = x + (plane * columns + column) * rows
            for row in range(column if lower else 0, column + 1 if upper else rows):
                faults |= int(not isfinite(line[row]))
        info[plane] = faults


def check_finite(plan: Plan, x: Buffer, triangle: str = "") -> None:
    """Of dense column-major matrices, or their triangles "L" or "U". On others, LAPACK may print or never return."""
    (rows, columns), info = x.shape[-2:], plan.empty(x.shape[:-2], dtypes.int32)
    sides = int(triangle == "L"), int(triangle == "U")
    plan.launch(_mark_non_finite, info.numel, 1 + columns * (2 + 0.2 * rows), info, x, rows, columns, *sides)
    check_info(plan, info, "the input contains non-finite values (infs or NaNs)")
