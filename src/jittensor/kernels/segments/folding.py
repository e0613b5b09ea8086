"""The kernel that combines each run of rows into one. An item is a run, or a part of one, and a chunk of columns."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    Out,
    divide_unsigned,
    on_gpu,
    prefetch,
    rolled,
    splat,
    unroll,
    vload,
    vstore,
)
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.arrange.walk import grid_of, visit_one
from jittensor.kernels.index.reductions import COMBINERS, identity_of
from jittensor.kernels.index.selections import is_inside

_WIDTHS = (64, 16, 4)
# Terms are combined in blocks of 2^8, and those in blocks again, so that a long float32 sum stays accurate.
_BLOCK_BITS = 8
# Runs are cut into parts of about this many rows if there are too few to occupy a device.
_PART_LENGTH = 1024
_WANTED_ITEMS = 1 << 14
_ROWS_AHEAD = 12
_ELEMENTS_PER_LINE = 16


class Terms(NamedTuple):
    """Term k of `length` is a row of a table: row k, or else row `indices[k]` times `weights[k]`.

    The row `padding` is left out, and so is any beyond the table's `size`.
    """

    length: int
    size: int
    stride: int
    indices: Any = None
    weights: Any = None
    padding: int = -1


def chunk_width(plan: Plan, table: Buffer, widest: int = _WIDTHS[0]) -> int:
    """How many columns an item takes. A last chunk overlaps the one before, and writes the same values there."""
    if plan.device.type == "cuda" or table.strides[-1] != 1:
        return 1
    return next((width for width in _WIDTHS if width <= min(widest, table.shape[-1])), 1)


def run_of(bounds: In, count: int) -> tuple[int, int]:
    """In range whatever the bounds, since a device may go on after they are found wrong."""
    first = max(0, min(bounds[0], count))
    return first, max(first, min(bounds[1], count))


def is_listed(index: int, terms: Terms) -> bool:
    return is_inside(index, terms.size) & (index != terms.padding)


def fetch_ahead(rows: In, terms: Terms, position: int, width: int) -> None:
    if not on_gpu():
        coming = rows + terms.indices[min(position + _ROWS_AHEAD, terms.length - 1)] * terms.stride
        for column in unroll(0, width, _ELEMENTS_PER_LINE):
            prefetch(coming, column)


def _fold(combine: Any, rows: In, terms: Terms, first: int, end: int, identity: Any, width: int, bits: int) -> Any:
    total = splat(identity, width)
    if bits:
        for start in rolled(first, end, 1 << bits):
            stop = min(end, start + (1 << bits))
            total = combine(total, _fold(combine, rows, terms, start, stop, identity, width, bits - _BLOCK_BITS))
    elif terms.indices is None:
        for position in rolled(first, end):
            total = combine(total, vload(rows, position * terms.stride, width))
    else:
        for position in rolled(first, end):
            fetch_ahead(rows, terms, position, width)
            index = terms.indices[position]
            if is_listed(index, terms):
                row = vload(rows, index * terms.stride, width)
                total = combine(total, row if terms.weights is None else row * terms.weights[position])
    return total


def _fold_run(
    at: Any,
    out: Out,
    table: In,
    bounds: In,
    terms: Terms,
    parts: int,
    last_column: int,
    column_stride: int,
    combine: Any,
    identity: Any,
    initial: Any,
    divisors: Any,
    width: int,
) -> None:
    target, source, bound, run, part, column = at
    column = min(column, last_column)
    first, end = run_of(bounds + bound, terms.length)
    if parts > 1:
        share = divide_unsigned(end - first + parts - 1, parts)
        first, end = first + part * share, min(end, first + (part + 1) * share)
    total = _fold(
        combine, table + (source + column * column_stride), terms, first, end, identity, width, 2 * _BLOCK_BITS
    )
    total = combine(splat(initial, width), total)
    vstore(out, target + column, total if divisors is None else total / divisors[run])


def _launch(
    plan: Plan, out: Buffer, table: Buffer, bounds: Buffer, terms: Terms, reduce: str, initial: Any, divisors: Any
) -> None:
    planes, runs, parts, columns = out.shape
    width = chunk_width(plan, table)
    shape = (planes, runs, parts, -(-columns // width))
    strides = [
        (*out.strides[:3], 0),
        (table.strides[0], 0, 0, 0),
        (runs + 1, 1, 0, 0),
        (runs, 1, 0, 0),
        (0, 0, 1, 0),
        (0, 0, 0, width),
    ]
    identity = plan.constant(float(identity_of(reduce, table.dtype))).to(table.dtype)
    cost = 5.0 + terms.length / (runs * parts) * (1.5 + 0.1 * width)
    layout = (bounds, terms, parts, columns - width, table.strides[2])
    ending = (identity if initial is None else initial, divisors, Const(width))
    grid = grid_of(shape, strides)
    plan.for_each(
        visit_one, prod(shape), cost, _fold_run, grid, out, table, *layout, COMBINERS[reduce], identity, *ending
    )


def fold_runs(
    plan: Plan,
    out: Buffer,
    table: Buffer,
    bounds: Buffer,
    terms: Terms,
    reduce: str,
    initial: Scalar | None = None,
    divisors: Buffer | None = None,
) -> None:
    """`out` and `table` are (planes, rows, columns). Each plane has its own bounds, one more than it has runs."""
    if not out.numel:
        return
    planes, runs, columns = out.shape
    parts = min(terms.length // (runs * _PART_LENGTH), _WANTED_ITEMS // (planes * runs))
    if parts > 1:
        partials = plan.empty((planes, runs, parts, columns), dtypes.compute_type(out.dtype))
        _launch(plan, partials, table, bounds, terms, reduce, None, None)
        table, terms = plan.reshape(partials, (planes, runs * parts, columns)), Terms(runs * parts, 0, columns)
        steps = plan.run("arange.start_step", 0, runs * parts + 1, parts)
        bounds = plan.contiguous(steps.expand((planes, runs + 1)))
    _launch(plan, plan.reshape(out, (planes, runs, 1, columns)), table, bounds, terms, reduce, initial, divisors)
