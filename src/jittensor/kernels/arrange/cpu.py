"""Joining dense parts in one launch. In memory, each row of the result is one row of each part in turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    Out,
    address_of,
    divide_unsigned,
    dtype_of,
    each,
    local,
    memcpy,
    pointer_at,
    rolled,
    store,
)
from jittensor.core import dtypes
from jittensor.core.shapes import format_order
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange import portable
from jittensor.kernels.arrange.portable import first_above

# A launch takes this many parts, some of them perhaps unused, so that a new count compiles nothing.
_SLOTS = (4, 32)
_SHORTEST_MEMCPY = 8
_WIDEST_NARROW = 4
_BAND = 128


def _copy_parts(start: int, stop: int, out: Out, addresses: In, bounds: In, count: int) -> None:
    """Part k fills the columns from `bounds[k]` up to `bounds[k + 1]`."""
    columns = bounds[count]
    row = divide_unsigned(start, columns)
    column = start - row * columns
    part = first_above(bounds + 1, count, column)
    while start < stop:
        first, end = bounds[part], bounds[part + 1]
        source = pointer_at(addresses[part], dtype_of(out)) + (row * (end - first) + column - first)
        length = min(end - column, stop - start)
        if length >= _SHORTEST_MEMCPY:
            memcpy(out + start, source, length)
        else:
            for position in rolled(length):
                out[start + position] = source[position]
        start, column, part = start + length, end, part + 1
        if part == count:
            row, column, part = row + 1, 0, 0


def _copy_columns(start: int, stop: int, out: Out, addresses: In, bounds: In, count: int) -> None:
    """Like `_copy_parts`, for narrow parts: an item is a row, and a band of rows is copied column by column."""
    columns = bounds[count]
    for top in rolled(start, stop, _BAND):
        for part in rolled(count):
            source, width = pointer_at(addresses[part], dtype_of(out)), bounds[part + 1] - bounds[part]
            for column in rolled(width):
                target = out + (bounds[part] + column)
                for row in rolled(top, min(top + _BAND, stop)):
                    target[row * columns] = source[row * width + column]


def _copy_listed(start: int, stop: int, is_narrow: int, out: Out, addresses: In, bounds: In, count: int) -> None:
    if is_narrow:
        _copy_columns(start, stop, out, addresses, bounds, count)
    else:
        _copy_parts(start, stop, out, addresses, bounds, count)


def _copy_arguments(
    start: int, stop: int, is_narrow: int, out: Out, parts: tuple[In, ...], slots: Any, bounds: In, count: int
) -> None:
    addresses = local(dtypes.int64, len(parts))
    each(store, addresses, slots, each(address_of, parts))
    _copy_listed(start, stop, is_narrow, out, addresses, bounds, count)


def _launch(plan: Plan, kernel: Callable[..., None], out: Buffer, rows: int, count: int, *sources: Any) -> None:
    is_narrow = out.numel <= rows * count * _WIDEST_NARROW and rows >= _BAND
    items = rows if is_narrow else out.numel
    nanoseconds = 0.5 * out.numel if is_narrow else 0.03 * out.dtype.itemsize * out.numel + 3.0 * rows * count
    plan.launch(kernel, items, nanoseconds / items, int(is_narrow), out.as_bits(), *sources, count)


def join(plan: Plan, out: Buffer, tensors: Sequence[Buffer], dim: int, stacks: bool) -> None:
    dim %= out.ndim
    parts = portable.parts_of(tensors, dim, stacks)
    order = range(out.ndim) if out.is_contiguous else format_order(out.spec.suggested_format, out.ndim)
    if len(parts) > _SLOTS[-1] or not all(x.dtype is out.dtype and x.permute(order).is_contiguous for x in parts):
        portable.join(plan, out, tensors, dim, stacks)
        return
    bounds = list(accumulate([part.shape[dim] * out.strides[dim] for part in parts], initial=0))
    slots = next(count for count in _SLOTS if count >= len(parts))
    sources = tuple([part.as_bits() for part in parts]) + (parts[0].as_bits(),) * (slots - len(parts))
    _launch(
        plan, _copy_arguments, out, out.numel // bounds[-1], len(parts), sources, Const(tuple(range(slots))), bounds
    )


def join_table(plan: Plan, self: Buffer, table: Buffer, rows: int) -> None:
    count = table.numel // 2
    _launch(plan, _copy_listed, self, rows, count, table, table.narrow(0, count, count + 1))
