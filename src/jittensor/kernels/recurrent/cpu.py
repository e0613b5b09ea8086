"""All the steps in one launch. Sequences do not depend on each other, so a thread takes a few from start to end.

The weight is packed once, and no sum is split, so the bits do not depend on how the sequences are shared out.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, lanes, like, rolled
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.matmul.tile import (
    EDGE_ROWS,
    VECTOR_NANOSECONDS,
    block_routine,
    pack_routine,
    panel_width,
)
from jittensor.kernels.recurrent import portable
from jittensor.kernels.recurrent.cells import CELLS
from jittensor.kernels.recurrent.portable import Layout, advance, retreat
from jittensor.kernels.sweeps import moved
from jittensor.runtime import threads


class Schedule(NamedTuple):
    batch: int
    # The sequences of one item.
    band: int
    steps: int
    reverse: int


def _pack_panel(index: int, panels: Any, matrix: In, shape: Any, strides: Any, pack: Any) -> None:
    (depth, columns), pitch = shape, panel_width(panels)
    left = index * pitch
    pack(depth, min(pitch, columns - left), panels + left * depth, pitch, matrix + left * strides[1], strides)


def _product(multiply: Any, shape: Any, out: Any, a: Any, panels: Any, addend: Any, addend_row: int) -> None:
    """`out = a @ panels + addend`, for contiguous matrices. The addend may be absent."""
    (rows, depth, columns), pitch = shape, panel_width(out)
    for left in rolled(0, columns, pitch):
        scaling = like(1, out), like(0 if addend is None else 1, out), (out if addend is None else addend) + left
        operands = a, depth, 1, panels + left * depth, pitch
        multiply(rows, min(pitch, columns - left), depth, out + left, columns, operands, scaling, addend_row)


def _first_row(schedule: Schedule, turn: int) -> int:
    return (schedule.steps - 1 - turn if schedule.reverse else turn) * schedule.batch


def _advance_band(
    band: int, cell: Any, operands: Any, previous: int, schedule: Schedule, layout: Layout, multiply: Any
) -> None:
    gates, panels, bias, hidden, h, c, output, kept = operands
    top, size, pitch = band * schedule.band, layout.size, layout.gates_pitch
    rows = min(schedule.band, schedule.batch - top)
    for turn in rolled(schedule.steps):
        first = _first_row(schedule, turn)
        _product(multiply, (rows, size, pitch), hidden + top * pitch, h + top * size, panels, bias, 0)
        written = output + first * size, moved(kept, first * layout.kept_pitch)
        for index in rolled(top * layout.items, (top + rows) * layout.items):
            advance(index, cell, gates + first * pitch, hidden, h, c, *written, previous, layout, lanes(h))


def _retreat_band(band: int, cell: Any, operands: Any, schedule: Schedule, layout: Layout, multiply: Any) -> None:
    grad_output, kept, panels, grad_h, carried, grad_gates, grad_hidden = operands
    top, size, pitch = band * schedule.band, layout.size, layout.gates_pitch
    rows = min(schedule.band, schedule.batch - top)
    for turn in rolled(schedule.steps):
        first = _first_row(schedule, turn)
        read = grad_output + first * size, grad_h, kept + first * layout.kept_pitch
        gates, hidden = grad_gates + first * pitch, moved(grad_hidden, first * pitch)
        for index in rolled(top * layout.items, (top + rows) * layout.items):
            retreat(index, cell, *read, gates, hidden, carried, layout, lanes(grad_h))
        source, bypass = (gates if hidden is None else hidden), (None if hidden is None else carried + top * size)
        _product(multiply, (rows, pitch, size), grad_h + top * size, source + top * pitch, panels, bypass, size)


def _packed(plan: Plan, matrix: Buffer) -> Buffer:
    (depth, columns), pitch = matrix.shape, panel_width(matrix.dtype)
    panels = plan.empty((-(-columns // pitch), depth, pitch), matrix.dtype)
    arguments = panels, matrix, (depth, columns), tuple(matrix.strides), pack_routine(matrix.dtype)
    plan.for_each(_pack_panel, panels.shape[0], 0.2 * depth * pitch, *arguments)
    return panels


def _launch(plan: Plan, kernel: Any, state: Buffer, total: int, reverse: bool, layout: Layout, *arguments: Any) -> None:
    batch = state.shape[0]
    band = -(-batch // (threads.get_num_threads() * EDGE_ROWS)) * EDGE_ROWS
    schedule = Schedule(batch, band, total // batch, int(reverse))
    cost = VECTOR_NANOSECONDS * schedule.steps * band * layout.items * layout.gates_pitch
    plan.for_each(kernel, -(-batch // band), cost, *arguments, schedule, layout, block_routine(state.dtype))


def steps(plan: Plan, cell: str, reverse: bool, *operands: Any) -> None:
    gates, weight, bias, _, h, c, output, kept = operands
    if gates.shape[0] == h.shape[0]:
        portable.step(plan, cell, reverse, *operands)
        return
    layout, hidden = portable.layout_of(plan, cell, gates, kept), plan.empty((h.shape[0], gates.shape[1]), h.dtype)
    pointers = gates, _packed(plan, weight.permute((1, 0))), bias and plan.contiguous(bias), hidden, h, c, output, kept
    arguments = portable.FORWARD[cell], pointers, CELLS[cell].kept * layout.size
    _launch(plan, _advance_band, h, gates.shape[0], reverse, layout, *arguments)


def steps_backward(plan: Plan, cell: str, reverse: bool, *operands: Any) -> None:
    grad_output, kept, weight, _, grad_h, grad_c, grad_gates, grad_hidden, _ = operands
    if kept.shape[0] == grad_h.shape[0]:
        portable.step_backward(plan, cell, reverse, *operands)
        return
    carried = grad_c if grad_hidden is None else plan.empty(grad_h.shape, grad_h.dtype)
    pointers = grad_output, kept, _packed(plan, weight), grad_h, carried, grad_gates, grad_hidden
    layout = portable.layout_of(plan, cell, grad_gates, kept)
    _launch(plan, _retreat_band, grad_h, kept.shape[0], reverse, layout, portable.BACKWARD[cell], pointers)
