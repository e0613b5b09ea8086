from __future__ import annotations

from math import prod
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    Out,
    divide_unsigned,
    isnan,
    like,
    report,
    rolled,
    splat,
    vload,
    vstore,
    vsum,
    where,
)
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.arrange.portable import first_above
from jittensor.kernels.index.meta import REDUCTIONS
from jittensor.kernels.index.selections import is_inside
from jittensor.kernels.segments.folding import Terms, chunk_width, fetch_ahead, fold_runs, is_listed, run_of
from jittensor.kernels.segments.meta import MAX, MEAN

# With its row numbers, a wider chunk would not fit in registers.
_WIDEST_WITH_INDICES = 16


def _measure_segment(
    item: int, divisors: Out, bounds: In, runs: int, length: int, covers: int, least: int, status: Any
) -> None:
    plane = divide_unsigned(item, runs)
    first, end = bounds[item + plane], bounds[item + plane + 1]
    is_short = (covers != 0) & (item - plane * runs == runs - 1) & (end < length)
    if (first < 0) | (end < first) | (end > length) | is_short:
        report(status, 0)
    divisors[item] = max(end - first, least)


def reduce_segments(
    plan: Plan, out: Buffer, data: Buffer, offsets: Buffer, reduce: str, initial: Scalar | None, covers: bool
) -> None:
    axis = offsets.ndim - 1
    planes, runs, length = prod(data.shape[:axis]), out.shape[axis], data.shape[axis]
    columns, bounds = prod(data.shape[axis + 1 :]), plan.contiguous(offsets, dtypes.int64)
    problem = f"the segments must lie in order within, and unless they are offsets or unsafe, cover all {length} rows"
    divisors, failure = plan.empty((planes, runs), dtypes.int64), plan.failure(lambda _: RuntimeError(problem))
    # An empty segment's mean is `initial`, or else 0 / 0.
    arguments = (divisors, bounds, runs, length, int(covers), int(initial is not None), failure)
    plan.for_each(_measure_segment, planes * runs, 3.0, *arguments)
    table = plan.reshape(data, (planes, length, columns))
    ending = (None if initial is None else initial.fit(out.dtype), divisors if reduce == "mean" else None)
    terms = Terms(length, length, table.strides[1])
    fold_runs(plan, plan.reshape(out, (planes, runs, columns)), table, bounds, terms, REDUCTIONS[reduce], *ending)


def _number_row(item: int, out: Out, bounds: In, runs: int, length: int) -> None:
    plane = divide_unsigned(item, length)
    row, own = item - plane * length, bounds + plane * (runs + 1)
    out[item] = first_above(own + 1, runs, row) if (own[0] <= row) & (row < own[runs]) else runs


def number_rows(plan: Plan, out: Buffer, offsets: Buffer, length: int) -> None:
    runs = offsets.shape[-1] - 1
    arguments = (out, plan.contiguous(offsets, dtypes.int64), runs, length)
    plan.for_each(_number_row, out.numel, 4.0 + 2 * runs.bit_length(), *arguments)


def _bound_bag(bag: int, bounds: Out, offsets: In, given: int, count: int, status: Any) -> None:
    bound = count if bag else 0
    if bag < given:
        bound = offsets[bag]
        if (bound < offsets[bag - 1]) | (bound > count) if bag else bound != 0:
            report(status, bound)
    bounds[bag] = bound


def _measure_bag(
    bag: int, owners: Out, sizes: Out, divisors: Out, bounds: In, terms: Terms, bags: int, status: Any
) -> None:
    """One more item than there are bags takes the indices that follow the last of them."""
    first, end = run_of(bounds + bag, terms.length)
    size = 0
    for position in rolled(first, end):
        index = terms.indices[position]
        is_padding = (index == terms.padding) & (index >= 0)
        if not (is_inside(index, terms.size) | is_padding | (bag == bags)):
            report(status, index)
        owners[position] = bag
        size += not is_padding
    if bag < bags:
        sizes[bag], divisors[bag] = size, max(size, 1)


def _greatest_in_bag(
    item: int, out: Out, winners: Out, table: In, bounds: In, terms: Terms, columns: int, column_stride: int, width: int
) -> None:
    """The first of equal values wins, and so does a NaN. An empty bag gives 0."""
    chunks = divide_unsigned(columns + width - 1, width)
    bag = divide_unsigned(item, chunks)
    column = min((item - bag * chunks) * width, columns - width)
    rows, is_empty = table + column * column_stride, True
    best, winner = splat(like(0, table), width), splat(like(0, winners), width)
    first, end = run_of(bounds + bag, terms.length)
    for position in rolled(first, end):
        fetch_ahead(rows, terms, position, width)
        index = terms.indices[position]
        if is_listed(index, terms):
            row = vload(rows, index * terms.stride, width)
            wins = (row > best) | isnan(row) | is_empty
            best, winner, is_empty = where(wins, row, best), where(wins, index, winner), False
    vstore(out, bag * columns + column, best)
    vstore(winners, bag * columns + column, winner)


def embedding_bag(
    plan: Plan,
    results: tuple[Buffer, Buffer, Buffer, Buffer],
    weight: Buffer,
    indices: Buffer,
    offsets: Buffer,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Buffer | None,
    include_last_offset: bool,
    padding_idx: int,
) -> None:
    out, owners, sizes, winners = results
    (bags, columns), count, size = out.shape, indices.numel, weight.shape[0]
    weights = None if per_sample_weights is None else plan.contiguous(per_sample_weights)
    terms = Terms(count, size, weight.strides[0], plan.contiguous(indices, dtypes.int64), weights, padding_idx)
    bounds, divisors = plan.empty((bags + 2,), dtypes.int64), plan.empty((bags,), dtypes.int64)
    problem = f"the offsets must start at 0, never decrease, and not exceed the {count} indices, but one is"
    failure = plan.failure(lambda bad: RuntimeError(f"{problem} {bad}"))
    plan.for_each(
        _bound_bag, bags + 2, 1.0, bounds, plan.contiguous(offsets, dtypes.int64), offsets.numel, count, failure
    )
    failure = plan.failure(lambda bad: RuntimeError(f"index {bad} is out of bounds for the {size} rows of the weight"))
    cost = 3.0 + count / (bags + 1)
    plan.for_each(
        _measure_bag, bags + 1, cost, owners, sizes, divisors, bounds, terms._replace(weights=None), bags, failure
    )
    if mode == MAX:
        width = chunk_width(plan, weight, _WIDEST_WITH_INDICES)
        arguments = (out, winners, weight, bounds, terms, columns, weight.strides[1], Const(width))
        plan.for_each(_greatest_in_bag, bags * -(-columns // width), 5 * cost, *arguments)
    else:
        plan.copy(winners, sizes)
        target, table = out.expand((1, *out.shape)), weight.expand((1, *weight.shape))
        fold_runs(plan, target, table, bounds, terms, "sum", None, divisors if mode == MEAN else None)


def _row_dot(item: int, out: Out, left: In, lefts: Terms, right: In, rights: Terms, columns: int, width: int) -> None:
    totals, rest = splat(like(0, left), width), like(0, left)
    left_row, right_row = lefts.indices[item], rights.indices[item]
    if is_listed(left_row, lefts) & is_listed(right_row, rights):
        a, b, whole = left + left_row * lefts.stride, right + right_row * rights.stride, columns & -width
        for column in rolled(0, whole, width):
            fetch_ahead(right + column, rights, item, width)
            totals += vload(a, column, width) * vload(b, column, width)
        for column in rolled(whole, columns):
            rest += a[column] * b[column]
    out[item] = vsum(totals) + rest


def row_dots(plan: Plan, out: Buffer, left: Buffer, left_rows: Buffer, right: Buffer, right_rows: Buffer) -> None:
    operands: list[Any] = []
    for table, rows in ((left, left_rows), (right, right_rows)):
        table = table if table.strides[1] == 1 else plan.contiguous(table)
        operands += [table, Terms(out.numel, table.shape[0], table.strides[0], plan.contiguous(rows, dtypes.int64))]
    columns, width = left.shape[1], chunk_width(plan, operands[0], _WIDEST_WITH_INDICES)
    plan.for_each(_row_dot, out.numel, 5.0 + 0.2 * columns, out, *operands, columns, Const(width))
