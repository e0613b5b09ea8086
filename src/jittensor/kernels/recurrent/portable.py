"""One time step, forward and backward, for every device: a matrix product, and one kernel for all the gates.

An item is a Vec of one row's hidden units on the CPU, and one unit on CUDA. A row of gates, or of kept values, is a
series of slots with an element for each unit. The previous hidden state follows the kept values.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    divide_unsigned,
    first_lanes,
    fma,
    lanes,
    maximum,
    vload_masked,
    vstore_masked,
    where,
)
from jittensor.core import devices
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pointwise.elementary import sigmoid, tanh
from jittensor.kernels.recurrent.cells import CELLS
from jittensor.kernels.sweeps import moved


class Layout(NamedTuple):
    # The hidden units and the items of a row.
    size: int
    items: int
    # The elements in a row of the gates, and in one of the kept values.
    gates_pitch: int
    kept_pitch: int


def _read(pointer: Any, at: int, mask: Any) -> Any:
    if mask is None:
        return pointer[at]
    return vload_masked(pointer, at, mask, 0)


def _write(pointer: Any, at: int, mask: Any, value: Any) -> None:
    if pointer is None:
        return
    if mask is None:
        pointer[at] = value
    else:
        vstore_masked(pointer, at, value, mask)


def _write_slots(pointer: Any, size: int, mask: Any, values: Any) -> None:
    at = 0
    for value in values:
        _write(pointer, at, mask, value)
        at += size


def _gate(gates: Any, hidden: Any, at: int, mask: Any) -> Any:
    return _read(gates, at, mask) + _read(hidden, at, mask)


def _lstm(gates: Any, hidden: Any, h: Any, c: Any, kept: Any, size: int, mask: Any) -> Any:
    admit, forget = sigmoid(_gate(gates, hidden, 0, mask)), sigmoid(_gate(gates, hidden, size, mask))
    candidate, emit = tanh(_gate(gates, hidden, 2 * size, mask)), sigmoid(_gate(gates, hidden, 3 * size, mask))
    before = _read(c, 0, mask)
    after = fma(forget, before, admit * candidate)
    squashed = tanh(after)
    _write(c, 0, mask, after)
    _write_slots(kept, size, mask, (admit, forget, candidate, emit, squashed, before))
    return emit * squashed


def _gru(gates: Any, hidden: Any, h: Any, c: Any, kept: Any, size: int, mask: Any) -> Any:
    reset, update = sigmoid(_gate(gates, hidden, 0, mask)), sigmoid(_gate(gates, hidden, size, mask))
    recalled = _read(hidden, 2 * size, mask)
    candidate = tanh(fma(reset, recalled, _read(gates, 2 * size, mask)))
    _write_slots(kept, size, mask, (reset, update, candidate, recalled))
    return fma(_read(h, 0, mask) - candidate, update, candidate)


def _rnn_tanh(gates: Any, hidden: Any, h: Any, c: Any, kept: Any, size: int, mask: Any) -> Any:
    result = tanh(_gate(gates, hidden, 0, mask))
    _write(kept, 0, mask, result)
    return result


def _rnn_relu(gates: Any, hidden: Any, h: Any, c: Any, kept: Any, size: int, mask: Any) -> Any:
    result = maximum(_gate(gates, hidden, 0, mask), 0.0)
    _write(kept, 0, mask, result)
    return result


def _through_sigmoid(grad: Any, result: Any) -> Any:
    return grad * ((1.0 - result) * result)


def _through_tanh(grad: Any, result: Any) -> Any:
    return grad * fma(-result, result, 1.0)


def _lstm_backward(grad: Any, kept: Any, gates: Any, hidden: Any, carried: Any, size: int, mask: Any) -> None:
    """`carried` is the gradient of the cell state."""
    admit, forget, candidate = _read(kept, 0, mask), _read(kept, size, mask), _read(kept, 2 * size, mask)
    emit, squashed, before = _read(kept, 3 * size, mask), _read(kept, 4 * size, mask), _read(kept, 5 * size, mask)
    of_state = _read(carried, 0, mask) + _through_tanh(grad * emit, squashed)
    of_admit, of_forget = _through_sigmoid(of_state * candidate, admit), _through_sigmoid(of_state * before, forget)
    of_candidate, of_emit = _through_tanh(of_state * admit, candidate), _through_sigmoid(grad * squashed, emit)
    _write_slots(gates, size, mask, (of_admit, of_forget, of_candidate, of_emit))
    _write(carried, 0, mask, of_state * forget)


def _gru_backward(grad: Any, kept: Any, gates: Any, hidden: Any, carried: Any, size: int, mask: Any) -> None:
    """`carried` takes the share of the previous state's gradient that passes by the weights."""
    reset, update, candidate = _read(kept, 0, mask), _read(kept, size, mask), _read(kept, 2 * size, mask)
    recalled, before = _read(kept, 3 * size, mask), _read(kept, 4 * size, mask)
    of_candidate = _through_tanh(grad * (1.0 - update), candidate)
    of_reset = _through_sigmoid(of_candidate * recalled, reset)
    of_update = _through_sigmoid(grad * (before - candidate), update)
    _write_slots(gates, size, mask, (of_reset, of_update, of_candidate))
    _write_slots(hidden, size, mask, (of_reset, of_update, of_candidate * reset))
    _write(carried, 0, mask, grad * update)


def _rnn_tanh_backward(grad: Any, kept: Any, gates: Any, hidden: Any, carried: Any, size: int, mask: Any) -> None:
    _write(gates, 0, mask, _through_tanh(grad, _read(kept, 0, mask)))


def _rnn_relu_backward(grad: Any, kept: Any, gates: Any, hidden: Any, carried: Any, size: int, mask: Any) -> None:
    _write(gates, 0, mask, where(_read(kept, 0, mask) <= 0, 0.0, grad))


FORWARD = {"lstm": _lstm, "gru": _gru, "rnn_tanh": _rnn_tanh, "rnn_relu": _rnn_relu}
BACKWARD = {
    "lstm": _lstm_backward, "gru": _gru_backward, "rnn_tanh": _rnn_tanh_backward, "rnn_relu": _rnn_relu_backward,
}  # fmt: skip


def _place(index: int, layout: Layout, width: int) -> tuple[int, int, int, int]:
    """The units from an item's first to its row's end, and its offsets in a state, the gates and the kept values."""
    size, items, gates_pitch, kept_pitch = layout
    row = divide_unsigned(index, items)
    unit = (index - row * items) * width
    return size - unit, row * size + unit, row * gates_pitch + unit, row * kept_pitch + unit


def advance(
    index: int,
    cell: Any,
    gates: In,
    hidden: In,
    h: Any,
    c: Any,
    output: Any,
    kept: Any,
    previous: int,
    layout: Layout,
    width: int,
) -> None:
    left, at, in_gates, in_kept = _place(index, layout, width)
    mask = None if width == 1 else first_lanes(left, width)
    result = cell(
        gates + in_gates, hidden + in_gates, moved(h, at), moved(c, at), moved(kept, in_kept), layout.size, mask
    )
    if h is not None:
        _write(kept, in_kept + previous, mask, _read(h, at, mask))
        _write(h, at, mask, result)
    _write(output, at, mask, result)


def retreat(
    index: int,
    cell: Any,
    grad_output: In,
    grad_h: Any,
    kept: In,
    gates: Any,
    hidden: Any,
    carried: Any,
    layout: Layout,
    width: int,
) -> None:
    left, at, in_gates, in_kept = _place(index, layout, width)
    mask = None if width == 1 else first_lanes(left, width)
    grad = _read(grad_output, at, mask)
    if grad_h is not None:
        grad += _read(grad_h, at, mask)
    cell(grad, kept + in_kept, gates + in_gates, moved(hidden, in_gates), moved(carried, at), layout.size, mask)


def _width(plan: Plan, gates: Buffer) -> int:
    return lanes(gates.dtype) if plan.device is devices.CPU else 1


def layout_of(plan: Plan, cell: str, gates: Buffer, kept: Buffer | None) -> Layout:
    size = gates.shape[1] // CELLS[cell].gates
    return Layout(size, -(-size // _width(plan, gates)), gates.shape[1], kept.shape[1] if kept else 0)


def _launch(plan: Plan, kernel: Any, cell: str, gates: Buffer, kept: Buffer | None, *arguments: Any) -> None:
    layout, cost = layout_of(plan, cell, gates, kept), 8 * CELLS[cell].gates
    plan.for_each(kernel, gates.shape[0] * layout.items, cost, *arguments, layout, Const(_width(plan, gates)))


def step(
    plan: Plan,
    cell: str,
    reverse: bool,
    gates: Buffer,
    weight: Buffer,
    bias: Buffer | None,
    projection: Buffer | None,
    h: Buffer,
    c: Buffer | None,
    output: Buffer,
    kept: Buffer | None,
) -> None:
    hidden = plan.run("linear", h, weight, bias)
    previous = gates.shape[1] // CELLS[cell].gates * CELLS[cell].kept
    if projection is None:
        _launch(plan, advance, cell, gates, kept, FORWARD[cell], gates, hidden, h, c, output, kept, previous)
        return
    if kept is not None:
        plan.copy(kept.narrow(1, previous, h.shape[1]), h)
    wide = plan.empty((h.shape[0], projection.shape[1]), h.dtype)
    _launch(plan, advance, cell, gates, kept, FORWARD[cell], gates, hidden, None, c, wide, kept, previous)
    plan.copy(h, plan.run("linear", wide, projection, None, out=output))


def step_backward(
    plan: Plan,
    cell: str,
    reverse: bool,
    grad_output: Buffer,
    kept: Buffer,
    weight: Buffer,
    projection: Buffer | None,
    grad_h: Buffer,
    grad_c: Buffer | None,
    grad_gates: Buffer,
    grad_hidden: Buffer | None,
    grad_projected: Buffer | None,
) -> None:
    incoming: tuple[Buffer, Buffer | None] = grad_output, grad_h
    if projection is not None:
        incoming = plan.run("mm", plan.run("add.Tensor", grad_output, grad_h, out=grad_projected), projection), None
    carried = grad_c if grad_hidden is None else plan.empty(grad_h.shape, grad_h.dtype)
    _launch(plan, retreat, cell, grad_gates, kept, BACKWARD[cell], *incoming, kept, grad_gates, grad_hidden, carried)
    if grad_hidden is None:
        plan.run("mm", grad_gates, weight, out=grad_h)
    else:
        plan.run("addmm", carried, grad_hidden, weight, out=grad_h)
