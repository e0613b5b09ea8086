"""One direction of one layer, as a loop of fused steps that runs off the tape.

The rows of all the steps lie one after another, as in a packed sequence. A step updates the first rows of the running
states, so a sequence that has ended, or not yet begun, keeps its own. A step's plan depends on its number of rows
alone, so a new length of sequence needs no new plan for it. The CPU may take all the steps as one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from jittensor.codegen.target import L2_BYTES
from jittensor.core import devices, dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.recurrent.cells import CELLS

_STEPS, _STEPS_BACKWARD = operator("jittensor::recurrent_steps"), operator("jittensor::recurrent_steps_backward")
# From this many steps and rows on, rearranging the weight once is cheaper than leaving it to every product.
_MANY_STEPS, _MANY_ROWS = 4, 3
# Fewer sequences than this gain more from sharing out a weight that does not fit in one core's cache.
_FEWEST_TO_STREAM = 8


def _takes_all_steps(batch_sizes: Sequence[int], weight: Tensor, projection: Tensor | None) -> bool:
    """Whether cpu.py runs the layer in one launch. The thread count has no say: the two ways round differently."""
    return (
        weight.device is devices.CPU
        and weight.dtype in (dtypes.float32, dtypes.float64)
        and projection is None
        and len(batch_sizes) >= _MANY_STEPS
        and batch_sizes[0] == batch_sizes[-1]
        and (weight.nbytes <= L2_BYTES or batch_sizes[0] >= _FEWEST_TO_STREAM)
    )


def _steps(
    batch_sizes: Sequence[int], reverse: bool, states: Sequence[Tensor | None], series: Sequence[Tensor | None]
) -> Iterator[tuple[Any, ...]]:
    """For each step, the live rows of the `states`, and then its own rows of each of the `series`."""
    count, order = len(batch_sizes), -1 if reverse else 1
    if count == 1:
        return iter([(states, *series)])
    live = {rows: [None if state is None else state[:rows] for state in states] for rows in set(batch_sizes)}
    parts = [[None] * count if each is None else each.split_with_sizes(batch_sizes)[::order] for each in series]
    return zip([live[rows] for rows in batch_sizes[::order]], *parts, strict=True)


def _copy(state: Tensor) -> Tensor:
    return state.new_empty(state.shape).copy_(state)


def recur(
    cell: str,
    batch_sizes: Sequence[int],
    reverse: bool,
    gates: Tensor,
    h: Tensor,
    c: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    projection: Tensor | None,
    keeps: bool,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
    total, size = gates.shape[0], gates.shape[1] // CELLS[cell].gates
    output = gates.new_empty((total, h.shape[1]))
    kept = gates.new_empty((total, CELLS[cell].kept * size + h.shape[1])) if keeps else None
    h, c = _copy(h), None if c is None else _copy(c)
    if _takes_all_steps(batch_sizes, weight, projection):
        batch_sizes = (total,)
    elif len(batch_sizes) >= _MANY_STEPS and batch_sizes[0] >= _MANY_ROWS:
        weight = weight.t().contiguous().t()
    for states, given, *written in _steps(batch_sizes, reverse, (h, c), (gates.contiguous(), output, kept)):
        _STEPS.call(cell, reverse, given, weight, bias, projection, *states, *written)
    return output, h, c, kept


def recur_backward(
    cell: str,
    batch_sizes: Sequence[int],
    reverse: bool,
    grads: Sequence[Tensor | None],
    kept: Tensor,
    weight: Tensor,
    projection: Tensor | None,
    needs: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    """The gradients of the tensors that `recur` takes. Each weight's is one product over all the steps."""
    total, batch, width, size = kept.shape[0], batch_sizes[0], weight.shape[1], weight.shape[0] // CELLS[cell].gates
    grad_output = kept.new_zeros((total, width)) if grads[0] is None else grads[0].contiguous()
    grad_h = kept.new_zeros((batch, width)) if grads[1] is None else _copy(grads[1])
    grad_c = None if cell != "lstm" else kept.new_zeros((batch, size)) if grads[2] is None else _copy(grads[2])
    grad_gates = kept.new_empty((total, weight.shape[0]))
    # Only a GRU treats the state's share of a gate otherwise than the input's.
    grad_hidden = aten.empty_like(grad_gates) if cell == "gru" else None
    grad_projected = None if projection is None else kept.new_empty((total, width))
    if _takes_all_steps(batch_sizes, weight, projection):
        batch_sizes = (total,)
    series = grad_output, kept.contiguous(), grad_gates, grad_hidden, grad_projected
    for states, incoming, values, *written in _steps(batch_sizes, not reverse, (grad_h, grad_c), series):
        _STEPS_BACKWARD.call(cell, not reverse, incoming, values, weight, projection, *states, *written)
    grad_hidden = grad_gates if grad_hidden is None else grad_hidden
    grad_weight = grad_hidden.t().mm(kept[:, CELLS[cell].kept * size :]) if needs[3] else None
    grad_projection = None
    if grad_projected is not None and needs[5]:
        emit, squashed = kept[:, 3 * size : 5 * size].chunk(2, 1)
        grad_projection = grad_projected.t().mm(emit * squashed)
    return grad_gates, grad_h, grad_c, grad_weight, grad_hidden.sum(0) if needs[4] else None, grad_projection
