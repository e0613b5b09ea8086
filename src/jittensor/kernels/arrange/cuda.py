"""Joining parts in one launch. In memory, each row of the result is one row of each part in turn."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.cuda.vocabulary import device_pointer
from jittensor.codegen.vocabulary import In, Out, divide_unsigned, dtype_of, is_tuple, report, rolled
from jittensor.core import dtypes
from jittensor.core.shapes import format_order
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange import portable
from jittensor.kernels.arrange.blocks import CHUNK_BYTES, move_chunk
from jittensor.kernels.arrange.portable import first_above

# A launch takes this many parts, some of them perhaps unused, so that a new count compiles nothing.
_SLOTS = (4, 32)
# Parts of fewer chunks than this are moved by elements, unless they are whole chunks.
_FEWEST_RAGGED_CHUNKS = 64


class Parts(NamedTuple):
    """Part k fills the columns from `bounds[k]` up to `bounds[k + 1]`.

    `starts` is a tuple of pointers, to rows that are `pitches` apart, or a table of the addresses of dense parts.
    """

    length: int
    bounds: Any
    starts: Any
    pitches: Any


def _pick(pointers: Any, position: int) -> Any:
    """Indexing the tuple would copy it to memory."""
    half = len(pointers) // 2
    if half == 0:
        return pointers[0]
    return _pick(pointers[:half], position) if position < half else _pick(pointers[half:], position - half)


def _find(out: Out, position: int, columns: int, parts: Parts) -> Any:
    """Where an element of the result comes from, and how many elements are left in that row of its part."""
    row = divide_unsigned(position, columns)
    column = position - row * columns
    part = first_above(parts.bounds + 1, parts.length, column)
    first, end = parts.bounds[part], parts.bounds[part + 1]
    if is_tuple(parts.starts):
        return _pick(parts.starts, part) + (row * parts.pitches[part] + column - first), end - column
    return device_pointer(parts.starts[part], dtype_of(out)) + (row * (end - first) + column - first), end - column


def _copy_chunk(chunk: int, out: Out, size: int, columns: int, width: int, parts: Parts) -> None:
    first = chunk * width
    source, left = _find(out, first, columns, parts)
    if width == 1 or left >= width:
        move_chunk(out + first, source, width)
    else:
        for position in rolled(first, min(first + width, size)):
            out[position] = _find(out, position, columns, parts)[0][0]


def _launch(plan: Plan, out: Buffer, columns: int, parts: Parts, are_whole_chunks: bool) -> None:
    width = CHUNK_BYTES // out.dtype.itemsize
    if not are_whole_chunks and columns < parts.length * width * _FEWEST_RAGGED_CHUNKS:
        width = 1
    plan.for_each(_copy_chunk, -(-out.numel // width), 0.0, out.as_bits(), out.numel, columns, Const(width), parts)


def join(plan: Plan, out: Buffer, tensors: Sequence[Buffer], dim: int, stacks: bool) -> None:
    dim %= out.ndim
    parts = portable.parts_of(tensors, dim, stacks)
    order = range(out.ndim) if out.is_contiguous else format_order(out.spec.suggested_format, out.ndim)
    bounds = list(accumulate([part.shape[dim] * out.strides[dim] for part in parts], initial=0))
    rows = out.numel // bounds[-1]
    views = [part.permute(order).view((rows, part.numel // rows)) for part in parts if part.dtype is out.dtype]
    matrices = [x.as_bits() for x in views if x is not None and (x.shape[1] == 1 or x.strides[1] == 1)]
    if not len(matrices) == len(parts) <= _SLOTS[-1]:
        portable.join(plan, out, tensors, dim, stacks)
        return
    slots = next(count for count in _SLOTS if count >= len(parts))
    starts = (*matrices, *matrices[:1] * (slots - len(parts)))
    are_whole_chunks = not any(bound * out.dtype.itemsize % CHUNK_BYTES for bound in bounds)
    _launch(
        plan, out, bounds[-1], Parts(len(parts), bounds, starts, [x.strides[0] for x in matrices]), are_whole_chunks
    )


def join_table(plan: Plan, self: Buffer, table: Buffer, rows: int) -> None:
    count = table.numel // 2
    _launch(plan, self, self.numel // rows, Parts(count, table.narrow(0, count, count + 1), table, None), False)


def _check_run(position: int, repeats: In, ends: In, count: int, total: int, status: Any) -> None:
    """A sum that overflows is caught where it first passes the total."""
    is_last = position >= count - 1
    length, end = (repeats[position], ends[position]) if count else (0, 0)
    if (length < 0) | (end < length) | (end > total) | (is_last & (end != total)):
        report(status, 0)


def repeat_positions(plan: Plan, out: Buffer, repeats: Buffer, total: int) -> None:
    repeats = plan.contiguous(repeats)
    ends = plan.run("cumsum", repeats, 0, dtype=dtypes.int64)
    failure = portable.bad_repeats(plan, total)
    plan.for_each(_check_run, max(1, ends.numel), 0.0, repeats, ends, ends.numel, total, failure)
    portable.list_runs(plan, out, ends)
