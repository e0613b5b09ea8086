"""A block walks a sequence, with a thread on each state and a barrier after each frame."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.cuda.vocabulary import block_index, block_size, sync_block, thread_index
from jittensor.dispatch import Plan
from jittensor.kernels.loss.ctc import Crew, Trellis, plan_backward, plan_forward

_FEW_THREADS, _MANY_THREADS = 64, 256


def _walk_sequence(walk: Any, trellis: Trellis, *arguments: Any) -> None:
    walk(Crew(thread_index(), block_size(), 1, sync_block), block_index(), trellis, *arguments)


def _plan_walk(plan: Plan, walk: Any, trellis: Trellis, *arguments: Any) -> None:
    threads = _FEW_THREADS if trellis.pitch <= _FEW_THREADS else _MANY_THREADS
    plan.launch_blocks(_walk_sequence, trellis.sizes.shape[0], threads, walk, trellis, *arguments)


def forward(*arguments: Any) -> None:
    plan_forward(_plan_walk, *arguments)


def backward(*arguments: Any) -> None:
    plan_backward(_plan_walk, *arguments)
