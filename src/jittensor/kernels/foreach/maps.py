"""A scalar function over the elements of many rows: what `pointwise.engine.map_elements` is for one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import each, is_tuple
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.foreach.calls import FEWEST_JOINED
from jittensor.kernels.foreach.lists import (
    Tensors,
    address_table,
    backend_of,
    entry,
    for_launches,
    has_order_of,
    number_table,
)


class Map(NamedTuple):
    """`out[i] = function(*operands[i])`. An operand is a buffer that `lines_up`, `Numbers`, a scalar or a constant."""

    function: Callable[..., Any]
    cost: float
    out: Buffer
    operands: Sequence[Any]


class Numbers(NamedTuple):
    """An operand that is `pointer[row * step]` throughout a row."""

    pointer: Any
    step: int


class _Column(NamedTuple):
    place: int
    dtype: dtypes.dtype


def lines_up(out: Buffer, *sources: Buffer) -> bool:
    """Whether the buffers are runs of real numbers, in the same order."""
    return out.spec.is_dense and all(
        each.shape == out.shape
        and has_order_of(each, out.spec)
        and each.dtype.name in dtypes.ORDINARY
        and not each.dtype.is_complex
        for each in (out, *sources)
    )


def _pointer(column: Any, tensors: Any, tensor: int) -> Any:
    return None if column is None else entry(tensors, tensor, column.place, column.dtype)


def _value(operand: Any, tensor: int) -> Any:
    return operand.pointer[tensor * operand.step] if is_tuple(operand) else operand


def _element(pointer: Any, value: Any, read: Any, at: int, part: Any) -> Any:
    return value if pointer is None else read(pointer, at, part)


def _step(read: Any, write: Any, at: int, part: Any, pointers: Any, function: Any, values: Any) -> None:
    write(pointers[0], at, part, function(*each(_element, pointers[1:], values, read, at, (part,) * len(values))))


def _piece(
    walk: Any, tensor: int, first: int, end: int, tensors: Tensors, function: Any, columns: Any, operands: Any
) -> None:
    pointers = each(_pointer, columns, (tensors,) * len(columns), tensor)
    walk(_step, pointers, tensors.width, first, end, function, each(_value, operands, tensor))


def _kind(operand: Any, out: Buffer) -> Any:
    """What the rows of a launch must have in common."""
    if isinstance(operand, Buffer):
        return operand.dtype, operand is out
    return operand.dtype if isinstance(operand, Scalar) else operand


def plan_maps(plan: Plan, rows: Sequence[tuple[Map | None, Callable[[], Any]]]) -> None:
    """Each row is a map, if it can be one, and a function that plans it on its own."""
    groups: dict[Any, list[tuple[Map, Callable[[], Any]]]] = {}
    for row, alone in rows:
        if row is None:
            alone()
        else:
            kinds = row.function, row.out.dtype, *[_kind(operand, row.out) for operand in row.operands]
            groups.setdefault(kinds, []).append((row, alone))
    for group in groups.values():
        if len(group) < FEWEST_JOINED:
            for _, alone in group:
                alone()
        else:
            for some in for_launches(plan, [row for row, _ in group]):
                _launch(plan, some)


def _launch(plan: Plan, rows: list[Map]) -> None:
    function, cost, out, _ = rows[0]
    table: list[Sequence[Buffer]] = [[row.out for row in rows]]
    # Each operand is either a column of the table, or a value. The first column is the result.
    columns: list[_Column | None] = [_Column(0, out.dtype)]
    values: list[Any] = []
    for operands in zip(*[row.operands for row in rows], strict=True):
        first = operands[0]
        if isinstance(first, Buffer):
            columns.append(_Column(0 if first is out else len(table), first.dtype))
            values.append(None)
            if first is not out:
                table.append(operands)
        else:
            varies = isinstance(first, Scalar) and any(operand is not first for operand in operands)
            columns.append(None)
            values.append(Numbers(number_table(plan, list(operands)), 1) if varies else first)
    tensors = address_table(plan, list(zip(*table, strict=True)), [buffers[0].dtype for buffers in table])
    backend_of(plan).launch_pieces(plan, _piece, cost, None, tensors, function, tuple(columns), tuple(values))
