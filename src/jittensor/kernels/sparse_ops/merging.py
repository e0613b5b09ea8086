"""The union of two lists of rows, where each row holds ascending, distinct keys.

Rows and entries together are cut into pieces of one length, so that neither a long row nor many empty ones make an item
slow. The first step notes from which side each entry of the union comes. The second moves data and compares nothing.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, Out, like, rolled, where
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.index.meta import INDEX_TYPES

_PIECE_LENGTHS = {"cpu": 2048, "cuda": 32, "meta": 2048}
# The bits of a choice. An entry that both sides have has both.
_LEFT, _RIGHT = 1, 2


class Rows(NamedTuple):
    bounds: In
    keys: In


class Pieces(NamedTuple):
    """What the first step leaves. `ends` counts from the start of the piece in which each row ends."""

    cuts: In  # the row, and the position on each side, at which each piece starts
    starts: In  # in the union
    ends: In
    choices: In


def measure_meta(left_bounds: Spec, left_keys: Spec, right_bounds: Spec, right_keys: Spec) -> tuple[Spec, ...]:
    specs = (left_bounds, left_keys, right_bounds, right_keys)
    if any(each.ndim != 1 or each.dtype not in INDEX_TYPES for each in specs):
        raise RuntimeError("expected vectors of int64 or int32")
    if left_bounds.shape != right_bounds.shape or not left_bounds.numel:
        raise RuntimeError("expected the bounds of equally many rows")
    rows, entries = left_bounds.numel - 1, left_keys.numel + right_keys.numel
    cuts = -(-(rows + entries) // _PIECE_LENGTHS[left_keys.device.type]) + 1
    return *[left_keys.new(shape, dtypes.int64) for shape in ((cuts, 3), (cuts,), (rows,))], left_keys.new(
        (entries,), dtypes.uint8
    )


def _cut(item: int, cuts: Out, left: Rows, right: Rows, rows: int, length: int) -> None:
    row, last = 0, rows
    while row < last:
        middle = row + last + 1 >> 1
        is_before = left.bounds[middle] + right.bounds[middle] + middle <= item * length
        row, last = where(is_before, middle, row), where(is_before, last, middle - 1)
    first, after = left.bounds[row], min(row + 1, rows)
    i, j, j_end = first, right.bounds[row], right.bounds[after]
    if row < rows:
        both = item * length - row
        i, last = max(i, both - j_end), min(left.bounds[after], both - j)
        while i < last:
            middle = i + last >> 1
            is_before = left.keys[middle] <= right.keys[both - middle - 1]
            i, last = where(is_before, middle + 1, i), where(is_before, last, middle)
        j = both - i
        if i > first and j < j_end:
            j += left.keys[i - 1] == right.keys[j]  # equal keys stay in one piece
    cuts[3 * item], cuts[3 * item + 1], cuts[3 * item + 2] = row, i, j


def _choose(item: int, counts: Out, ends: Out, choices: Out, cuts: In, left: Rows, right: Rows, rows: int) -> None:
    cut = cuts + 3 * item
    i, j, count = cut[1], cut[2], 0
    own = choices + (i + j)
    for row in rolled(cut[0], min(cut[3] + 1, rows)):
        i_end, j_end = min(left.bounds[row + 1], cut[4]), min(right.bounds[row + 1], cut[5])
        while (i < i_end) & (j < j_end):
            takes_left, takes_right = left.keys[i] <= right.keys[j], right.keys[j] <= left.keys[i]
            own[count] = takes_left * _LEFT + takes_right * _RIGHT
            i, j, count = i + takes_left, j + takes_right, count + 1
        rest, side = max(i_end - i, 0) + max(j_end - j, 0), where(i < i_end, _LEFT, _RIGHT)
        for step in rolled(count, count + rest):
            own[step] = side
        i, j, count = max(i, i_end), max(j, j_end), count + rest
        if row < cut[3]:
            ends[row] = count
    counts[item + 1] = count


def measure(plan: Plan, results: tuple[Buffer, ...], *operands: Buffer) -> None:
    cuts, starts, ends, choices = results
    left, right = [Rows._make(map(plan.contiguous, side)) for side in (operands[:2], operands[2:])]
    length, counts = _PIECE_LENGTHS[plan.device.type], plan.empty(starts.shape, dtypes.int64)
    plan.for_each(_cut, starts.numel, 200.0, cuts, left, right, ends.numel, length)
    plan.fill(counts.narrow(0, 0, 1), 0)
    plan.for_each(_choose, starts.numel - 1, 3.0 * length, counts, ends, choices, cuts, left, right, ends.numel)
    plan.run("cumsum", counts, 0, out=starts)


def _structure_meta(pieces: tuple[Spec, ...], left_keys: Spec, right_keys: Spec, count: int) -> tuple[Spec, Spec]:
    if not (left_keys.numel and right_keys.numel) or pieces[3].numel != left_keys.numel + right_keys.numel:
        raise RuntimeError("expected the keys that were measured, with at least one on each side")
    return left_keys.new((pieces[2].numel + 1,)), left_keys.new((count,))


def sum_meta(
    pieces: tuple[Spec, ...], left_keys: Spec, right_keys: Spec, count: int, left: Spec, right: Spec, alpha: Scalar
) -> tuple[Spec, ...]:
    if (left.shape, right.shape, left.dtype) != (left_keys.shape, right_keys.shape, right.dtype):
        raise RuntimeError("expected a value for each key, all of one dtype")
    return *_structure_meta(pieces, left_keys, right_keys, count), left.new((count,))


def sources_meta(pieces: tuple[Spec, ...], left_keys: Spec, right_keys: Spec, count: int) -> tuple[Spec, ...]:
    bounds, keys = _structure_meta(pieces, left_keys, right_keys, count)
    return bounds, keys, keys, keys


def _write_sum(place: int, i: int, j: int, choice: int, values: Out, left: In, right: In, alpha: Any) -> None:
    nothing = like(0, left)
    values[place] = where(choice != _RIGHT, left[i], nothing) + where(choice != _LEFT, right[j] * alpha, nothing)


def _write_sources(place: int, i: int, j: int, choice: int, left: Out, right: Out, absent: Any) -> None:
    left[place], right[place] = where(choice != _RIGHT, i, absent[0]), where(choice != _LEFT, j, absent[1])


def _fill(
    item: int, bounds: Out, keys: Out, pieces: Pieces, left: In, right: In, lasts: Any, write: Any, *operands: Any
) -> None:
    cut, start = pieces.cuts + 3 * item, pieces.starts[item]
    i, j = cut[1], cut[2]
    own = pieces.choices + (i + j - start)
    for place in rolled(start, pieces.starts[item + 1]):
        # Both sides are read, so that there is no branch to mispredict.
        choice, at_left, at_right = own[place], min(i, lasts[0]), min(j, lasts[1])
        keys[place] = left[at_left] & -(choice & _LEFT) | right[at_right] & -(choice >> 1)
        write(place, at_left, at_right, choice, *operands)
        i, j = i + (choice & _LEFT), j + (choice >> 1)
    for row in rolled(cut[0], cut[3]):
        bounds[row + 1] = start + pieces.ends[row]
    if item == 0:
        bounds[0] = 0


def _plan_fill(
    plan: Plan, results: tuple[Buffer, ...], pieces: tuple[Buffer, ...], left: Buffer, right: Buffer, *writing: Any
) -> None:
    sides = plan.contiguous(left), plan.contiguous(right), (left.numel - 1, right.numel - 1)
    cost = 1.5 * _PIECE_LENGTHS[plan.device.type]
    plan.for_each(_fill, pieces[1].numel - 1, cost, *results[:2], Pieces._make(pieces), *sides, *writing)


def merged_sum(
    plan: Plan,
    results: tuple[Buffer, ...],
    pieces: tuple[Buffer, ...],
    left_keys: Buffer,
    right_keys: Buffer,
    count: int,
    left: Buffer,
    right: Buffer,
    alpha: Scalar,
) -> None:
    values = results[2], plan.contiguous(left), plan.contiguous(right), alpha.to(left.dtype)
    _plan_fill(plan, results, pieces, left_keys, right_keys, _write_sum, *values)


def merged_sources(
    plan: Plan,
    results: tuple[Buffer, ...],
    pieces: tuple[Buffer, ...],
    left_keys: Buffer,
    right_keys: Buffer,
    count: int,
) -> None:
    _plan_fill(
        plan, results, pieces, left_keys, right_keys, _write_sources, *results[2:], (left_keys.numel, right_keys.numel)
    )
