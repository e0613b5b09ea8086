"""A thread takes a range of units, which may run through several tensors."""

from __future__ import annotations

import sys
from typing import Any

from jittensor.codegen.vocabulary import In
from jittensor.dispatch import Plan
from jittensor.kernels.optim.lists import Tensors, is_skipped
from jittensor.kernels.sweeps import read, sweep, write

UNIT, MOST_TENSORS = 256, sys.maxsize


def _step(state: None, at: int, left: Any, step: Any, *arguments: Any) -> None:
    step(read, write, at, left, *arguments)


def _walk(step: Any, pointers: Any, first: int, end: int, *arguments: Any) -> None:
    sweep(_step, None, pointers[0], first, end, step, pointers, *arguments)


def _pieces(start: int, stop: int, piece: Any, found_inf: In | None, tensors: Tensors, *arguments: Any) -> None:
    if is_skipped(found_inf):
        return
    for tensor in range(tensors.rows):
        offset = tensors.first_units[tensor]
        first, end = max(0, start - offset) * UNIT, min(tensors.sizes[tensor], (stop - offset) * UNIT)
        if first < end:
            piece(_walk, tensor, first, end, tensors, *arguments)


def launch_pieces(plan: Plan, piece: Any, cost: float, found_inf: Any, tensors: Tensors, *arguments: Any) -> None:
    """`cost` is that of one element."""
    plan.launch(_pieces, tensors.first_units[-1], cost * UNIT, piece, found_inf, tensors, *arguments)
