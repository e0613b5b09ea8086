"""A thread takes a range of units, which may run through several tensors."""

from __future__ import annotations

import sys
from typing import Any

from jittensor.codegen.target import VECTOR_BYTES
from jittensor.codegen.vocabulary import (
    In,
    Out,
    Vec,
    cast,
    divide_unsigned,
    even_lanes,
    first_lanes,
    lane,
    odd_lanes,
    rolled,
    splat,
    vload,
    vload_first,
    vstore,
    vstore_first,
    where,
)
from jittensor.core import dtypes
from jittensor.dispatch import Plan
from jittensor.kernels.foreach.lists import Tensors, entry, is_skipped

UNIT, MOST_TENSORS = 256, sys.maxsize
PARTIALS_PER_UNIT = 1


def width_for(dtype: dtypes.dtype) -> int:
    """Two registers at a time, which take a long chain of steps side by side."""
    return 2 * VECTOR_BYTES // max(dtype.itemsize, 4)


def _read(pointer: In, at: int, part: Any) -> Vec:
    if len(part) == 1:
        return vload(pointer, at, part[0])
    # The unused lanes hold 1, which no function takes for an error or a slow case.
    return vload_first(pointer, at, part[1], 1, part[0])


def _write(pointer: Out, at: int, part: Any, value: Any) -> None:
    if len(part) == 1:
        vstore(pointer, at, splat(value, part[0]))
    else:
        vstore_first(pointer, at, splat(value, part[0]), part[1])


def _walk(step: Any, pointers: Any, width: int, first: int, end: int, *arguments: Any) -> None:
    whole = end & -width
    for at in rolled(first, whole, width):
        step(_read, _write, at, (width,), pointers, *arguments)
    if whole < end:
        step(_read, _write, whole, (width, end - whole), pointers, *arguments)


def _pieces(start: int, stop: int, piece: Any, found_inf: In | None, tensors: Tensors, *arguments: Any) -> None:
    if is_skipped(found_inf):
        return
    for tensor in rolled(tensors.rows):
        offset = tensors.first_units[tensor]
        first, end = max(0, start - offset) * tensors.unit, min(tensors.sizes[tensor], (stop - offset) * tensors.unit)
        if first < end:
            piece(_walk, tensor, first, end, tensors, *arguments)


def launch_pieces(plan: Plan, piece: Any, cost: float, found_inf: Any, tensors: Tensors, *arguments: Any) -> None:
    """`cost` is that of one element."""
    if units := tensors.first_units[-1]:
        plan.launch(_pieces, units, cost * sum(tensors.sizes) / units, piece, found_inf, tensors, *arguments)


def reduce_piece(
    walk: Any, tensor: int, first: int, end: int, tensors: Tensors, dtype: Any, reduction: Any, given: Any, out: Out
) -> None:
    """The state of each unit, in the type of `out`."""
    x, width = entry(tensors, tensor, 0, dtype), tensors.width
    zero = splat(cast(0, out), width)
    for start in rolled(first, end, tensors.unit):
        stop = min(end, start + tensors.unit)
        whole, state = stop & -width, reduction.initial(zero, zero)
        for at in rolled(start, whole, width):
            state = reduction.take(state, cast(vload(x, at, width), out), zero, given)
        last = reduction.take(state, cast(vload_first(x, whole, stop - whole, 1, width), out), zero, given)
        totals = where(first_lanes(stop - whole, width), last[0], state[0])
        out[tensors.first_units[tensor] + divide_unsigned(start, tensors.unit)] = _of_lanes(reduction, totals, width)


def _of_lanes(reduction: Any, totals: Vec, width: int) -> Any:
    if width == 1:
        return lane(totals, 0)
    pairs = reduction.combine((even_lanes(totals, totals),), (odd_lanes(totals, totals),))
    return _of_lanes(reduction, pairs[0], width // 2)
