"""One launch over the elements of many tensors.

The tensors' addresses are first written to a table, a batch at a time, so that neither their number nor the limit on
a launch's arguments matters to the kernel. Its items are units of elements, counted through all the tensors.

A piece is a run of one tensor's elements. A backend's `launch_pieces` calls `piece(walk, tensor, first, end, tensors,
*arguments)` on each. `walk(step, pointers, width, first, end, *arguments)` then calls `step(read, write, at, part,
pointers, *arguments)` on all its elements, for `read(pointer, at, part)` and `write(pointer, at, part, value)`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import In, Out, address_of, each, pointer_at, unroll
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar

_Row = TypeVar("_Row")
# A launch costs a GPU far more than an argument does.
_BATCHES = {"cpu": 32, "cuda": 128}


class Tensors(NamedTuple):
    """A row of `addresses` for each tensor; its number of elements; and its first unit, then the total of units."""

    addresses: Any
    sizes: Any
    first_units: Any
    rows: int
    columns: int
    unit: int
    # The lanes that a walk takes at once: a constant.
    width: Any


def backend_of(plan: Plan) -> Any:
    if plan.device.type == "cuda":
        from jittensor.kernels.foreach import cuda

        return cuda
    from jittensor.kernels.foreach import cpu

    return cpu


def for_launches(plan: Plan, rows: list[_Row]) -> list[list[_Row]]:
    """The rows, cut into as many as one launch can take."""
    most = backend_of(plan).MOST_TENSORS
    return [rows[at : at + most] for at in range(0, len(rows), most)]


def _note_numbers(index: int, table: Out, *numbers: Any) -> None:
    for position in unroll(len(numbers)):
        table[position] = numbers[position]


def _note_addresses(index: int, table: Out, *pointers: In) -> None:
    _note_numbers(index, table, *each(address_of, pointers))


def _batches(plan: Plan, values: list[Any], dtype: dtypes.dtype) -> tuple[Buffer, list[tuple[Any, ...]]]:
    """A table, and the arguments of each launch that fills it. They are padded, so that one kernel serves all."""
    size = _BATCHES[plan.device.type]
    values = values + values[:1] * (-len(values) % size)
    table = plan.empty((len(values),), dtype)
    return table, [(table.narrow(0, at, size), *values[at : at + size]) for at in range(0, len(values), size)]


def number_table(plan: Plan, numbers: list[Scalar]) -> Buffer:
    """Scalars of one dtype, as they are at each call."""
    table, batches = _batches(plan, numbers, numbers[0].dtype)
    for batch in batches:
        plan.for_each(_note_numbers, 1, 10, *batch)
    return table


def address_table(
    plan: Plan, rows: Sequence[Sequence[Buffer]], walked: Iterable[dtypes.dtype], unit: int | None = None
) -> Tensors:
    """The table of dense buffers. The first of a row gives its size, and `walked` are the dtypes that a walk meets."""
    backend, byte = backend_of(plan), Spec.of((), dtypes.uint8, plan.device)
    unit = unit or backend.UNIT
    sizes = [row[0].numel for row in rows]
    first_units = [0, *itertools.accumulate([-(-size // unit) for size in sizes])]
    untyped = [Buffer(byte, buffer.origin, buffer.offset) for row in rows for buffer in row]
    addresses, batches = _batches(plan, untyped, dtypes.int64)
    for batch in batches:
        plan.for_each(_note_addresses, 1, 10, *batch)
    width = min(map(backend.width_for, walked))
    return Tensors(addresses, sizes, first_units, len(rows), len(rows[0]), unit, Const(width))


def has_order_of(buffer: Buffer, spec: Spec) -> bool:
    return buffer.strides == spec.strides or (buffer.is_contiguous and spec.is_contiguous)


def _matching(plan: Plan, buffer: Buffer, spec: Spec) -> Buffer:
    is_same_kind = buffer.dtype is spec.dtype and buffer.spec.device is spec.device
    return buffer if has_order_of(buffer, spec) and is_same_kind else plan.copy(plan.allocate(spec), buffer)


@contextmanager
def staged_table(
    plan: Plan, rows: Sequence[Sequence[Buffer]], written: Sequence[bool], last_dtype: dtypes.dtype | None = None
) -> Iterator[Tensors]:
    """The table of any buffers, for the launches inside the block.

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
    yield address_table(plan, staged, [rows[0][0].dtype])
    for row, copies in zip(rows, staged, strict=True):
        for buffer, copy, is_written in zip(row, copies, written, strict=True):
            if is_written and copy is not buffer:
                plan.copy(buffer, copy)


def rows_by_dtype(plan: Plan, *columns: Sequence[Buffer]) -> list[tuple[dtypes.dtype, list[tuple[Buffer, ...]]]]:
    """The rows of each launch, whose first buffers have one dtype."""
    groups: dict[dtypes.dtype, list[tuple[Buffer, ...]]] = {}
    for row in zip(*columns, strict=True):
        groups.setdefault(row[0].dtype, []).append(row)
    return [(dtype, some) for dtype, rows in groups.items() for some in for_launches(plan, rows)]


def entry(tensors: Tensors, tensor: int, column: int, dtype: dtypes.dtype) -> Out:
    return pointer_at(tensors.addresses[tensor * tensors.columns + column], dtype)


def is_skipped(found_inf: Any) -> bool:
    return False if found_inf is None else found_inf[0] == 1
