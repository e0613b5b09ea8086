"""A thread walks a whole sequence, a Vec of states at a time."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import lanes, rolled
from jittensor.dispatch import Plan
from jittensor.kernels.loss.ctc import Crew, Trellis, plan_backward, plan_forward


def _walk_sequences(start: int, stop: int, walk: Any, trellis: Trellis, *arguments: Any) -> None:
    width = lanes(trellis.log_probs)
    for sequence in rolled(start, stop):
        walk(Crew(0, width, width, None), sequence, trellis, *arguments)


def _plan_walk(plan: Plan, walk: Any, trellis: Trellis, *arguments: Any) -> None:
    cost = trellis.frames * (30.0 + trellis.pitch)
    plan.launch(_walk_sequences, trellis.sizes.shape[0], cost, walk, trellis, *arguments)


def forward(*arguments: Any) -> None:
    plan_forward(_plan_walk, *arguments)


def backward(*arguments: Any) -> None:
    plan_backward(_plan_walk, *arguments)
