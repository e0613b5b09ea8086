"""Vector loops over contiguous elements, for kernels that pass over a row several times.

A step is `step(state, at, left, *arguments)` and returns the new state. It handles the `span` elements from `at` on.
`left` is None, but in a last, partial step it counts the elements that remain: `read` and `write` take care of that.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.codegen.vocabulary import (
    Vec,
    cast,
    each,
    first_lanes,
    lanes,
    like,
    splat,
    vload,
    vload_first,
    vstore,
    vstore_first,
    vsum,
    where,
    width_of,
)
from jittensor.core.dtypes import float64

# A sum moves on to float64 after this many steps, so its error does not grow with the row.
SUM_STEPS = 128


def span(pointer: Any) -> int:
    """Two registers at a time hide the latency of an accumulator."""
    return 2 * lanes(pointer)


def filled(value: Any, pointer: Any) -> Vec:
    return splat(like(value, pointer), span(pointer))


def read(pointer: Any, at: int, left: Any, fill: Any = 0) -> Vec:
    if left is None:
        return vload(pointer, at, span(pointer))
    return vload_first(pointer, at, left, fill, span(pointer))


def write(pointer: Any, at: int, left: Any, value: Vec) -> None:
    if left is None:
        vstore(pointer, at, value)
    else:
        vstore_first(pointer, at, value, left)


def within(value: Vec, left: Any) -> Vec:
    """Zero in the lanes past the end."""
    if left is None:
        return value
    return where(first_lanes(left, width_of(value)), value, 0.0)


def moved(pointer: Any, elements: int) -> Any:
    """`pointer + elements`, for a pointer that may be absent."""
    if pointer is None:
        return None
    return pointer + elements


def sweep(step: Callable[..., Any], state: Any, example: Any, start: int, stop: int, *arguments: Any) -> Any:
    """Take the steps from `start` to `stop`, each of `span(example)` elements."""
    width = span(example)
    whole = stop - ((stop - start) & (width - 1))
    for at in range(start, whole, width):
        state = step(state, at, None, *arguments)
    if whole < stop:
        state = step(state, whole, stop - whole, *arguments)
    return state


def _wide_zero(part: Vec) -> Any:
    return cast(0, float64)


def _add_lanes(total: Any, part: Vec) -> Any:
    return total + vsum(part)


def sweep_sums(step: Callable[..., Any], zeros: Any, example: Any, count: int, *arguments: Any) -> Any:
    """For a step whose state is a tuple of running sums: their totals over `count` elements, as float64."""
    totals, block = each(_wide_zero, zeros), SUM_STEPS * span(example)
    for start in range(0, count, block):
        totals = each(_add_lanes, totals, sweep(step, zeros, example, start, min(count, start + block), *arguments))
    return totals
