"""One launch over the elements of many tensors.

The tensors' addresses are first written to a table, a batch at a time, so that neither their number nor the limit on
a launch's arguments matters to the kernel. Its items are units of elements, counted through all the tensors.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, Out, address_of, each, pointer_at, unroll
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan

UNIT = 256
_BATCH = 32


class Tensors(NamedTuple):
    """A row of `addresses` for each tensor; its number of elements; and its first unit, then the total of units."""

    addresses: Any
    sizes: Any
    first_units: Any
    rows: int


def _note_addresses(index: int, table: Out, *pointers: In) -> None:
    addresses = each(address_of, pointers)
    for position in unroll(_BATCH):
        table[position] = addresses[position]


def _table_of(plan: Plan, buffers: Sequence[Buffer]) -> Buffer:
    untyped = [Buffer(Spec.of((), dtypes.uint8, plan.device), each.origin, each.offset) for each in buffers]
    untyped += untyped[:1] * (-len(untyped) % _BATCH)
    table = plan.empty((len(untyped),), dtypes.int64)
    for first in range(0, len(untyped), _BATCH):
        plan.for_each(_note_addresses, 1, 10, table.narrow(0, first, _BATCH), *untyped[first : first + _BATCH])
    return table


def _matching(plan: Plan, buffer: Buffer, spec: Spec) -> Buffer:
    is_same_order = buffer.strides == spec.strides or (buffer.is_contiguous and spec.is_contiguous)
    return buffer if is_same_order and buffer.dtype is spec.dtype else plan.copy(plan.allocate(spec), buffer)


@contextmanager
def tensor_table(
    plan: Plan, rows: Sequence[Sequence[Buffer]], written: Sequence[bool], last_dtype: dtypes.dtype | None = None
) -> Iterator[Tensors]:
    """The table of `rows`, for the launches inside the block.

    Each buffer gets the dtype and memory order of the first in its row, through a copy if need be, which is copied
    back if its column is `written`. With `last_dtype`, the last column holds single numbers of that type instead.
    """
    staged = []
    for row in rows:
        specs = [row[0].spec.like()] * len(row)
        if last_dtype is not None:
            specs[-1] = row[-1].spec.new(dtype=last_dtype)
        staged.append([_matching(plan, buffer, spec) for buffer, spec in zip(row, specs, strict=True)])
    sizes = [row[0].numel for row in rows]
    first_units = [0, *itertools.accumulate([-(-size // UNIT) for size in sizes])]
    yield Tensors(_table_of(plan, [*itertools.chain(*staged)]), sizes, first_units, len(rows))
    for row, copies in zip(rows, staged, strict=True):
        for buffer, copy, is_written in zip(row, copies, written, strict=True):
            if is_written and copy is not buffer:
                plan.copy(buffer, copy)


def entry(tensors: Tensors, columns: int, tensor: int, column: int, dtype: dtypes.dtype) -> Out:
    return pointer_at(tensors.addresses[tensor * columns + column], dtype)


def for_pieces(function: Callable[..., None], start: int, stop: int, tensors: Tensors, *arguments: Any) -> None:
    """Call `function(tensor, first element, end, tensors, *arguments)` on each tensor's part of a range of units."""
    for tensor in range(tensors.rows):
        offset = tensors.first_units[tensor]
        first, end = max(0, start - offset) * UNIT, min(tensors.sizes[tensor], (stop - offset) * UNIT)
        if first < end:
            function(tensor, first, end, tensors, *arguments)
