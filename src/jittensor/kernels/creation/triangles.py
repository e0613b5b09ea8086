"""The coordinates of a triangle of a matrix. Each element works out its own place in the list."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import Out
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange.walk import visit


def _staircase(height: int, columns: int) -> int:
    """The elements in rows of length 1, 2, ... `height`, which are cut off at `columns`."""
    rising = max(0, min(height, columns))
    return ((rising + 1) >> 1) * (rising | 1) + max(0, height - columns) * columns


def count_below(rows: int, columns: int, diagonal: int) -> int:
    """How many elements lie on or below a diagonal."""
    return _staircase(rows + diagonal, columns) - _staircase(diagonal, columns)


def _list_element(at: Any, out: Out, count: int, columns: int, lowest: int, highest: int, top: int, left: int) -> None:
    row, column = at
    above = count_below(row, columns, highest) - count_below(row, columns, lowest - 1)
    place = above + column - max(0, row + lowest)
    if (column - row >= lowest) & (column - row <= highest):
        out[place], out[count + place] = top + row, left + column


def _list_band(plan: Plan, out: Buffer, rows: int, columns: int, lowest: int, highest: int) -> None:
    """Only the rectangle round the band is visited, and the band fills at least half of that."""
    top, left = max(0, -highest), max(0, lowest)
    rows, columns = min(rows, columns - lowest) - top, min(columns, rows + highest) - left
    band = (max(-rows, lowest + top - left), min(columns, highest + top - left))
    visit(
        plan,
        _list_element,
        (rows, columns),
        ((1, 0), (0, 1)),
        (0, 1),
        0.5,
        out,
        out.shape[1],
        columns,
        *band,
        top,
        left,
    )


def tril_indices(plan: Plan, out: Buffer, row: int, col: int, offset: int, *options: Any) -> None:
    _list_band(plan, out, row, col, -row, offset)


def triu_indices(plan: Plan, out: Buffer, row: int, col: int, offset: int, *options: Any) -> None:
    _list_band(plan, out, row, col, offset, col)
