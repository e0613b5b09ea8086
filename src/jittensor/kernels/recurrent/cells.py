"""What each kind of cell computes, in plain operators. These serve complex numbers, higher orders and forward mode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


class Cell(NamedTuple):
    gates: int
    # The values that a step keeps of each hidden unit for the backward pass, beside the previous hidden state.
    kept: int
    # From the input's and the state's shares of the gates, and the states, to the next states.
    formula: Callable[..., list[Tensor]]


def _lstm(gates: Tensor, hidden: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
    admit, forget, candidate, emit = (gates + hidden).chunk(4, 1)
    c = forget.sigmoid() * c + admit.sigmoid() * candidate.tanh()
    return [emit.sigmoid() * c.tanh(), c]


def _gru(gates: Tensor, hidden: Tensor, h: Tensor) -> list[Tensor]:
    given, recalled = gates.chunk(3, 1), hidden.chunk(3, 1)
    reset, update = (given[0] + recalled[0]).sigmoid(), (given[1] + recalled[1]).sigmoid()
    candidate = (given[2] + reset * recalled[2]).tanh()
    return [(h - candidate) * update + candidate]


CELLS = {
    "lstm": Cell(4, 6, _lstm),
    "gru": Cell(3, 4, _gru),
    "rnn_tanh": Cell(1, 1, lambda gates, hidden, h: [(gates + hidden).tanh()]),
    "rnn_relu": Cell(1, 1, lambda gates, hidden, h: [(gates + hidden).relu()]),
}


def unrolled(
    cell: str,
    batch_sizes: Sequence[int],
    reverse: bool,
    gates: Tensor,
    h: Tensor,
    c: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    projection: Tensor | None,
) -> tuple[Any, ...]:
    """The output and the last states of `recur`."""
    states, outputs, order = [h] if c is None else [h, c], [], -1 if reverse else 1
    for step in gates.split_with_sizes(batch_sizes)[::order]:
        rows = step.shape[0]
        live = [state[:rows] for state in states]
        live = CELLS[cell].formula(step, aten.linear(live[0], weight, bias), *live)
        if projection is not None:
            live[0] = aten.linear(live[0], projection)
        outputs.append(live[0])
        states = [aten.cat([new, old[rows:]]) for new, old in zip(live, states, strict=True)]
    return aten.cat(outputs[::order]), *states
