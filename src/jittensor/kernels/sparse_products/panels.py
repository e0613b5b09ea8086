"""The columns of a dense operand are taken in panels, whose sums stay in registers while a sparse row is read."""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import In, Out, lanes, like, local, splat, unroll, where
from jittensor.core import devices
from jittensor.dispatch import Buffer, Plan


class Panels(NamedTuple):
    """A panel is `vectors` vectors of `width` columns. The last vector, or panel, overlaps the one before it."""

    number: int
    columns: int
    last_vector: int
    vectors: Any
    width: Any


def widest(plan: Plan, dense: Buffer) -> int:
    """The most lanes that a row of `dense` fills. On a GPU, neighbouring threads take neighbouring columns."""
    fitting = 1 << max(dense.shape[1], 1).bit_length() - 1
    return min(lanes(dense.dtype), fitting) if plan.device is devices.CPU else 1


def with_adjacent_columns(plan: Plan, dense: Buffer) -> Buffer:
    return dense if dense.strides[1] == 1 or dense.shape[1] == 1 else plan.contiguous(dense)


def panels_of(plan: Plan, dense: Buffer, most_vectors: int) -> Panels:
    columns, width = dense.shape[1], widest(plan, dense)
    most = most_vectors if plan.device is devices.CPU else 1
    needed = -(-columns // width)
    number = -(-needed // most)
    vectors = -(-needed // number)
    return Panels(number, columns, min(columns, vectors * width) - width, Const(vectors), Const(width))


def first_column(panel: int, panels: Panels) -> int:
    span = panels.last_vector + panels.width
    return min(panel * span, panels.columns - span)


def place_of(vector: int, panels: Panels) -> int:
    return where(vector == panels.vectors - 1, panels.last_vector, vector * panels.width)


def zero_sums(dense: In, width: int, count: int) -> Out:
    zero = splat(like(0, dense), width)
    totals = local(zero, count)
    for each in unroll(count):
        totals[each] = zero
    return totals
