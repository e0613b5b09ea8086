"""Each product as a device's plain or grouped product in float32, and one pass that scales and converts it."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, Out, divide_unsigned
from jittensor.core import dtypes
from jittensor.core.dtypes import float32
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.matmul.matrices import transposed
from jittensor.kernels.pointwise.engine import map_elements
from jittensor.kernels.scaled import recipes
from jittensor.kernels.scaled.groups import checked_ends, group_at
from jittensor.kernels.scaled.recipes import Blocks


class Kernels(NamedTuple):
    """A device's planners, which take `plan, out, a, b` first."""

    multiply: Callable[..., None]
    # For a float32 `a`. It also takes the scales of `b`, a row for each block of lines, and their `Blocks`.
    multiply_scaled: Callable[..., None]
    # For a matrix `a`. It also takes the groups' ends.
    multiply_groups: Callable[..., None]


def _finished(total: Any, scale_a: Any, scale_b: Any, bias: Any, divisor: Any) -> Any:
    if scale_a is not None:
        total = total * scale_a * scale_b
    if bias is not None:
        total += bias
    return total if divisor is None else total / divisor


def _times(x: Any, scale: Any) -> Any:
    return x * scale


def _runs(size: int, block: int) -> list[tuple[int, int, int]]:
    """The whole blocks and the partial one: the index of the first, how many, and how long."""
    whole, rest = divmod(size, block)
    return [run for run in ((0, whole, block), (whole, 1, rest)) if run[1] and run[2]]


def decoded(plan: Plan, x: Buffer, scales: Buffer, blocks: Blocks) -> Buffer:
    """A matrix of lines, times the scales of its blocks."""
    result = plan.allocate(x.spec.like(float32))
    for (top, down, height), (left, across, span) in product(*map(_runs, x.shape, blocks[:2])):
        views = []
        for each, tall, wide in ((result, *blocks[:2]), (x, *blocks[:2]), (scales, 1, 1)):
            row, column = each.strides
            shape = (down, min(height, tall), across, min(span, wide))
            skip = top * tall * row + left * wide * column
            views.append(each.as_strided(shape, (tall * row, row, wide * column, column), skip))
        map_elements(plan, _times, *views)
    return result


def _sums_for(plan: Plan, out: Buffer) -> Buffer:
    return out if out.dtype is float32 else plan.empty(out.shape, float32)


def _scaled(
    kernels: Kernels,
    plan: Plan,
    out: Buffer,
    operands: tuple[Buffer, Buffer, Buffer, Buffer],
    blocks: tuple[Blocks, Blocks],
    bias: Buffer | None,
    divisor: Buffer | None = None,
) -> None:
    a, b, *scales = operands
    total = _sums_for(plan, out)
    factors: list[Buffer | None] = [None, None]
    if blocks[0].depth:
        pairs = zip(scales, blocks, strict=True)
        of_a, of_b = [plan.converted(transposed(x) if each.is_transposed else x, float32) for x, each in pairs]
        kernels.multiply_scaled(plan, total, decoded(plan, a, of_a, blocks[0]), b, of_b, blocks[1])
    else:
        kernels.multiply(plan, total, a, b)
        factors = [plan.reshape(scales[0], (scales[0].numel, 1)), plan.reshape(scales[1], (scales[1].numel,))]
    bias = bias and plan.converted(plan.reshape(bias, (bias.numel,)), float32)
    divisor = divisor.as_strided((), ()) if divisor and out.dtype in dtypes.FLOAT8 else None
    if total is not out or factors[0] or bias:
        map_elements(plan, _finished, out, total, *factors, bias, divisor)


def scaled_mm(kernels: Kernels, plan: Plan, out: Buffer, *arguments: Any) -> None:
    _scaled(kernels, plan, out, arguments[:4], recipes.inferred(*arguments[:4]), *arguments[4:6])


def scaled_mm_v2(kernels: Kernels, plan: Plan, out: Buffer, a: Buffer, b: Buffer, *options: Any) -> None:
    of_a, of_b, bias = options[:3], options[3:6], options[6]
    _scaled(kernels, plan, out, (a, b, of_a[0][0], of_b[0][0]), recipes.named(a, b, of_a, of_b), bias)


def _multiply_groups(kernels: Kernels, plan: Plan, out: Buffer, a: Buffer, b: Buffer, offs: Buffer | None) -> None:
    if offs is None:
        kernels.multiply(plan, out, a, b)
    elif a.ndim == 3:
        _multiply_groups(kernels, plan, transposed(out), transposed(b), transposed(a), offs)
    elif offs.numel:
        kernels.multiply_groups(plan, out, a, b, checked_ends(plan, offs, a.shape[1 if b.ndim == 2 else 0]))
    else:
        plan.fill(out, 0)


def grouped_mm(kernels: Kernels, plan: Plan, out: Buffer, a: Buffer, b: Buffer, offs: Any, *options: Any) -> None:
    _multiply_groups(kernels, plan, out, a, b, offs)


def _scale_run(
    item: int, out: Out, total: In, of_rows: In, of_columns: In, ends: In, count: int, columns: int, run: int
) -> None:
    """Each row takes the columns' scales of its group. A run is a row or an element."""
    row = divide_unsigned(item * run, columns)
    group = group_at(row, ends, count, 1, 0)
    factor, factors = of_rows[row], of_columns + (group - row) * columns
    for at in range(item * run, (item + 1) * run):
        out[at] = total[at] * factor * factors[at] if group < count else 0.0


def scaled_grouped_mm(
    kernels: Kernels, plan: Plan, out: Buffer, a: Buffer, b: Buffer, scale_a: Buffer, scale_b: Buffer, *options: Any
) -> None:
    offs, (rows, columns) = options[0], out.shape[-2:]
    if (a.ndim, b.ndim) == (3, 2):
        flipped = plan.empty((columns, rows), out.dtype)
        scaled_grouped_mm(kernels, plan, flipped, transposed(b), transposed(a), scale_b, scale_a, offs)
        plan.copy(out, transposed(flipped))
        return
    total = _sums_for(plan, out)
    _multiply_groups(kernels, plan, total, a, b, offs)
    if out.ndim == 3:
        factors = plan.reshape(scale_a, (out.shape[0], rows, 1)), plan.reshape(scale_b, (out.shape[0], 1, columns))
        map_elements(plan, _finished, out, total, *factors, None, None)
    else:
        run, vectors = 1 if plan.device.type == "cuda" else columns, map(plan.contiguous, (scale_a, scale_b, offs))
        plan.for_each(_scale_run, out.numel // run, 10 + 0.1 * run, out, total, *vectors, offs.numel, columns, run)


def scaled_grouped_mm_v2(kernels: Kernels, plan: Plan, out: Buffer, a: Buffer, b: Buffer, *options: Any) -> None:
    scaled_grouped_mm(kernels, plan, out, a, b, options[0][0], options[3][0], options[6])
