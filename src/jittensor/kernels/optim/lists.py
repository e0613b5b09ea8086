"""One launch over the elements of many tensors.

The tensors' addresses are first written to a table, a batch at a time, so that neither their number nor the limit on
a launch's arguments matters to the kernel. Its items are units of elements, counted through all the tensors.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, Out, address_of, each, pointer_at, unroll
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan

# A launch costs a GPU far more than an argument does.
_BATCHES = {"cpu": 32, "cuda": 128}


class Tensors(NamedTuple):
    """A row of `addresses` for each tensor; its number of elements; and its first unit, then the total of units."""

    addresses: Any
    sizes: Any
    first_units: Any
    rows: int


def _note_addresses(index: int, table: Out, *pointers: In) -> None:
    addresses = each(address_of, pointers)
    for position in unroll(len(pointers)):
        table[position] = addresses[position]


def _table_of(plan: Plan, buffers: Sequence[Buffer]) -> Buffer:
    batch = _BATCHES[plan.device.type]
    untyped = [Buffer(Spec.of((), dtypes.uint8, plan.device), each.origin, each.offset) for each in buffers]
    untyped += untyped[:1] * (-len(untyped) % batch)
    table = plan.empty((len(untyped),), dtypes.int64)
    for first in range(0, len(untyped), batch):
        plan.for_each(_note_addresses, 1, 10, table.narrow(0, first, batch), *untyped[first : first + batch])
    return table


def _matching(plan: Plan, buffer: Buffer, spec: Spec) -> Buffer:
    is_same_order = buffer.strides == spec.strides or (buffer.is_contiguous and spec.is_contiguous)
    is_same_kind = buffer.dtype is spec.dtype and buffer.spec.device is spec.device
    return buffer if is_same_order and is_same_kind else plan.copy(plan.allocate(spec), buffer)


@contextmanager
def tensor_table(
    plan: Plan,
    unit: int,
    rows: Sequence[Sequence[Buffer]],
    written: Sequence[bool],
    last_dtype: dtypes.dtype | None = None,
) -> Iterator[Tensors]:
    """The table of `rows`, for the launches inside the block.

    Each buffer gets the plan's device, and the dtype and memory order of the first in its row. That may take a copy,
    which is copied back if its column is `written`. With `last_dtype`, the last column holds single numbers of that
    type instead.
    """
    staged = []
    for row in rows:
        specs = [row[0].spec.like(device=plan.device)] * len(row)
        if last_dtype is not None:
            specs[-1] = Spec.of(row[-1].shape, last_dtype, plan.device)
        staged.append([_matching(plan, buffer, spec) for buffer, spec in zip(row, specs, strict=True)])
    sizes = [row[0].numel for row in rows]
    first_units = [0, *itertools.accumulate([-(-size // unit) for size in sizes])]
    yield Tensors(_table_of(plan, [*itertools.chain(*staged)]), sizes, first_units, len(rows))
    for row, copies in zip(rows, staged, strict=True):
        for buffer, copy, is_written in zip(row, copies, written, strict=True):
            if is_written and copy is not buffer:
                plan.copy(buffer, copy)


def entry(tensors: Tensors, columns: int, tensor: int, column: int, dtype: dtypes.dtype) -> Out:
    return pointer_at(tensors.addresses[tensor * columns + column], dtype)


def is_skipped(found_inf: Any) -> bool:
    return False if found_inf is None else found_inf[0] == 1
