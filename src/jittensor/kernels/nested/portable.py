"""Padding and its inverse. An item is a row of the result on the CPU, and one element of it on a GPU."""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.codegen.vocabulary import In, Out, divide_unsigned, on_gpu
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.arrange.portable import first_above
from jittensor.kernels.segments.folding import run_of


def _row_of(item: int, columns: int) -> int:
    return divide_unsigned(item, columns) if on_gpu() else item


def _copy_or_fill(item: int, out: Out, source: In, shift: int, columns: int, exists: bool, filler: Any) -> None:
    """The source's row is `shift` rows after that of the result."""
    if on_gpu():
        out[item] = source[item + shift * columns] if exists else filler
    elif exists:
        for column in range(columns):
            out[item * columns + column] = source[(item + shift) * columns + column]
    else:
        for column in range(columns):
            out[item * columns + column] = filler


def _pad(item: int, out: Out, rows: In, bounds: In, count: int, length: int, columns: int, padding: Any) -> None:
    row = _row_of(item, columns)
    run = divide_unsigned(row, length)
    first, end = run_of(bounds + run, count)
    shift = first - run * length
    _copy_or_fill(item, out, rows, shift, columns, row + shift < end, padding)


def _unpad(item: int, out: Out, padded: In, bounds: In, runs: int, length: int, columns: int, zero: Any) -> None:
    row = _row_of(item, columns)
    run = first_above(bounds + 1, runs, row)
    position = row - bounds[run]
    exists = (position >= 0) & (position < length) & (row < bounds[runs])
    _copy_or_fill(item, out, padded, run * length - bounds[run], columns, exists, zero)


def _items(plan: Plan, out: Buffer, columns: int) -> tuple[int, float]:
    return (out.numel, 4.0) if plan.device.type == "cuda" else (out.numel // columns, 6.0 + 0.15 * columns)


def pad_runs(plan: Plan, out: Buffer, rows: Buffer, offsets: Buffer, length: int, padding: Scalar) -> None:
    columns, operands = prod(rows.shape[1:]), (plan.contiguous(rows), plan.contiguous(offsets, dtypes.int64))
    plan.for_each(
        _pad, *_items(plan, out, columns), out, *operands, rows.shape[0], length, columns, padding.fit(out.dtype)
    )


def unpad_runs(plan: Plan, out: Buffer, padded: Buffer, offsets: Buffer, rows: int) -> None:
    columns, operands = prod(out.shape[1:]), (plan.contiguous(padded), plan.contiguous(offsets, dtypes.int64))
    zero = plan.constant(0).fit(out.dtype)
    plan.for_each(_unpad, *_items(plan, out, columns), out, *operands, *padded.shape[:2], columns, zero)
