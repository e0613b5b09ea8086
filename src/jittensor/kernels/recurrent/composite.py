"""ATen's recurrent operators: their checks, and the stacking of layers and directions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.recurrent.cells import CELLS, unrolled
from jittensor.kernels.recurrent.packing import read_batch_sizes

_RECUR = operator("jittensor::recur")


class Weights(NamedTuple):
    w_ih: Tensor
    w_hh: Tensor
    b_ih: Tensor | None
    b_hh: Tensor | None
    w_hr: Tensor | None


def _states(cell: str, hx: Any, ndim: int) -> Sequence[Tensor]:
    states: Sequence[Tensor] = hx if cell == "lstm" else (hx,)
    if cell == "lstm" and len(states) != 2:
        raise RuntimeError(f"it expects two hidden states, but got {len(states)}")
    if any(state.ndim != ndim for state in states):
        raise RuntimeError(f"a hidden state must have {ndim} dimensions")
    return states


def _check(cell: str, input: Tensor, states: Sequence[Tensor], weights: Weights, batch: int) -> None:
    """The kernels rely on these shapes."""
    if weights.w_ih.ndim != 2 or weights.w_hh.ndim != 2:
        raise RuntimeError("the weights must be matrices")
    if input.shape[1] != weights.w_ih.shape[1]:
        raise RuntimeError(f"input has inconsistent input_size: got {input.shape[1]} expected {weights.w_ih.shape[1]}")
    width = weights.w_hh.shape[1]
    size = width if weights.w_hr is None else states[1].shape[1]
    for position, (state, expected) in enumerate(zip(states, (width, size), strict=False)):
        rows, columns = state.shape
        if rows != batch:
            raise RuntimeError(f"Input batch size {batch} doesn't match hidden{position} batch size {rows}")
        if columns != expected:
            raise RuntimeError(f"hidden{position} has inconsistent hidden_size: got {columns}, expected {expected}")
    gates = CELLS[cell].gates * size
    shapes = (gates, input.shape[1]), (gates, width), (gates,), (gates,), (width, size)
    for name, weight, shape in zip(weights._fields, weights, shapes, strict=True):
        if weight is not None and weight.shape != shape:
            raise RuntimeError(f"{name} must have the shape {list(shape)}, but has {list(weight.shape)}")


def _direction(
    cell: str, input: Tensor, sizes: tuple[int, ...], states: Sequence[Tensor], weights: Weights, reverse: bool
) -> Sequence[Tensor]:
    """The output and the last states of one direction of one layer, for the rows of all its steps."""
    _check(cell, input, states, weights, sizes[0])
    gates = aten.linear(input, weights.w_ih, weights.b_ih)
    operands = [states[0], states[1] if cell == "lstm" else None, weights.w_hh, weights.b_hh, weights.w_hr]
    dtype = gates.dtype
    if dtype is not weights.w_ih.dtype or dtype is not input.dtype:  # autocast chose it
        operands = [None if x is None else x.to(dtype) for x in operands]
    present = [x for x in (gates, *operands) if x is not None]
    if others := [x.dtype for x in present if x.dtype is not dtype]:
        raise RuntimeError(f"the input, states and weights must have one dtype, but got {dtype} and {others[0]}")
    if dtype.is_complex:
        return unrolled(cell, sizes, reverse, gates, *operands)  # type: ignore[arg-type]
    keeps = thread.grad_enabled and any(x.requires_grad for x in present)
    results: Sequence[Tensor] = _RECUR.call(cell, sizes, reverse, gates, *operands, keeps)
    return results[: 1 + len(states)]


def _grouped(cell: str, params: Sequence[Tensor], has_biases: bool, count: int) -> list[Weights]:
    """The weights of each of `count` layers and directions. An LSTM's may end with a projection."""
    usual = 4 if has_biases else 2
    has_projection = cell == "lstm" and len(params) == count * (usual + 1)
    length = usual + has_projection
    if len(params) != count * length:
        raise RuntimeError(f"got an incorrect number of RNN parameters: {len(params)} instead of {count * length}")
    groups = [params[start : start + length] for start in range(0, len(params), length)]
    return [
        Weights(
            x[0], x[1], x[2] if has_biases else None, x[3] if has_biases else None, x[-1] if has_projection else None
        )
        for x in groups
    ]


def _layers(
    cell: str,
    rows: Tensor,
    sizes: tuple[int, ...],
    hx: Any,
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> tuple[Tensor, ...]:
    states, directions = _states(cell, hx, 3), 2 if bidirectional else 1
    count = num_layers * directions
    if count <= 0 or any(state.shape[0] != count for state in states):
        raise RuntimeError(
            f"it needs a layer or more, and a hidden state for each of the {count} layers and directions"
        )
    weights = _grouped(cell, params, has_biases, count)
    initial, final = list(zip(*[state.unbind(0) for state in states], strict=True)), []
    for first in range(0, count, directions):
        if first and train and dropout:
            rows = aten.dropout(rows, dropout, True)
        outputs = []
        for at in range(first, first + directions):
            output, *last = _direction(cell, rows, sizes, initial[at], weights[at], reverse=at > first)
            outputs.append(output)
            final.append(last)
        rows = aten.cat(outputs, 1) if bidirectional else outputs[0]
    return rows, *[aten.stack(each) for each in zip(*final, strict=True)]


def _padded(cell: str, input: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    *arguments_of_layers, batch_first = arguments
    if input.ndim != 3:
        raise RuntimeError(f"input must have 3 dimensions, got {input.ndim}")
    input = input.transpose(0, 1) if batch_first else input
    steps, batch, _ = input.shape
    if not steps:
        raise RuntimeError("Expected sequence length to be larger than 0 in RNN")
    rows, *states = _layers(cell, input.flatten(0, 1), (batch,) * steps, *arguments_of_layers)
    output = rows.view(steps, batch, rows.shape[1])
    return output.transpose(0, 1) if batch_first else output, *states


def _packed(cell: str, data: Tensor, batch_sizes: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    if data.ndim != 2:
        raise RuntimeError(f"input must have 2 dimensions, got {data.ndim}")
    return _layers(cell, data, read_batch_sizes(batch_sizes, data), *arguments)


def _cell(
    cell: str, input: Tensor, hx: Any, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None, b_hh: Tensor | None
) -> Any:
    if input.ndim != 2:
        raise RuntimeError(f"input must have 2 dimensions, got {input.ndim}")
    weights = Weights(w_ih, w_hh, b_ih, b_hh, None)
    output, _, *rest = _direction(cell, input, (input.shape[0],), _states(cell, hx, 2), weights, False)
    return (output, *rest) if rest else output


_FORMS = _padded, _packed, _cell
lstm, lstm_packed, lstm_cell = [partial(form, "lstm") for form in _FORMS]
gru, gru_packed, gru_cell = [partial(form, "gru") for form in _FORMS]
rnn_tanh, rnn_tanh_packed, rnn_tanh_cell = [partial(form, "rnn_tanh") for form in _FORMS]
rnn_relu, rnn_relu_packed, rnn_relu_cell = [partial(form, "rnn_relu") for form in _FORMS]
