"""Planners for the CPU."""

from __future__ import annotations

from functools import partial
from typing import Any

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.target import lanes
from jittensor.core import dtypes
from jittensor.dispatch import Plan
from jittensor.kernels.attention import planners
from jittensor.kernels.attention.blocks import KEY_BLOCK, Tools, attend, pull_back
from jittensor.kernels.attention.cpu_sequences import (
    add_up_costs,
    attend_rows_of_sequences,
    attend_sequences,
    pull_back_sequences,
)
from jittensor.kernels.attention.problem import Gradients, Method, Options, Problem, Work, widest_window
from jittensor.kernels.attention.rows import attend_rows
from jittensor.kernels.matmul.matrices import in_dtype, with_adjacent_columns
from jittensor.kernels.matmul.tile import VECTOR_NANOSECONDS, block_routine, pack_routine, panel_width, whole_vectors
from jittensor.runtime.threads import get_num_threads

_SHARE_NANOSECONDS = 30_000


def _total_cost(problem: Problem, work: Work) -> float:
    vectors = (problem.features + problem.value_features + 16) / lanes(problem.statistics[0].dtype)
    sequences = work.sequences
    queries = work.planes // (sequences.total if sequences and sequences.is_packed else 1) * work.query_rows
    return queries * (widest_window(problem, work) + 8) * vectors * VECTOR_NANOSECONDS


def _panels(dtype: dtypes.dtype, *rows: int) -> tuple[Scratch, ...]:
    return tuple([Scratch(dtype, whole_vectors(count, dtype) * panel_width(dtype)) for count in rows])


def _launch_sequences(
    plan: Plan, kernel: Any, items: int, cost: float, problem: Problem, work: Work, planes: int, *rest: Any
) -> None:
    """`cost` is that of all the items."""
    sequences, count = work.sequences, work.sequences.total
    bounds = plan.empty((count + 1,), dtypes.float64)
    plan.launch(add_up_costs, 1, count, bounds, sequences.table, count, widest_window(problem, work))
    plan.launch(kernel, items, cost / max(items, 1), problem, sequences, (bounds, items), planes // count, *rest)


def _launch_rows(plan: Plan, problem: Problem, work: Work) -> None:
    dtype, items, cost = problem.statistics[0].dtype, work.planes * problem.queries, 3 * _total_cost(problem, work)
    counts = (widest_window(problem, work) + lanes(dtype), problem.value_features)
    memory = [Scratch(dtype, whole_vectors(count, dtype)) for count in counts]
    if work.sequences is None:
        plan.launch(attend_rows, items, cost / items, problem, *memory)
    else:
        _launch_sequences(plan, attend_rows_of_sequences, items, cost, problem, work, work.planes, *memory)


def _launch_panels(plan: Plan, problem: Problem, work: Work) -> None:
    dtype, value_features, cost = problem.query[0].dtype, problem.value_features, _total_cost(problem, work)
    blocks, tools = -(-problem.queries // panel_width(dtype)), Tools(block_routine(dtype), pack_routine(dtype))
    items, panels = work.planes * blocks, _panels(dtype, problem.features, KEY_BLOCK, *[value_features] * 2, 1, 1)
    if work.sequences is None:
        plan.launch(attend, items, cost / items, problem, blocks, tools, panels)
    else:
        _launch_sequences(plan, attend_sequences, items, cost, problem, work, work.planes, tools, panels)


def _launch_backward(plan: Plan, problem: Problem, work: Work, grads: Gradients) -> None:
    dtype, features, value_features = problem.query[0].dtype, problem.features, problem.value_features
    rows = (features, features, value_features, value_features, max(features, value_features), KEY_BLOCK, KEY_BLOCK, 1)
    tools, cost = Tools(block_routine(dtype), pack_routine(dtype)), 2.5 * _total_cost(problem, work)
    # A head in shares computes its scores twice, so it is cut only for threads that would have nothing to do.
    shares = max(1, min(get_num_threads(), int(cost / _SHARE_NANOSECONDS)) // work.key_planes)
    items = work.key_planes * shares
    rest = (grads, work.planes // work.key_planes, shares, tools, _panels(dtype, *rows))
    if work.sequences is None:
        plan.launch(pull_back, items, cost / items, problem, *rest)
    else:
        _launch_sequences(
            plan, pull_back_sequences, max(items, work.planes), cost, problem, work, work.key_planes, *rest
        )


def _forward(plan: Plan, dtype: dtypes.dtype, queries: int, options: Options) -> Method:
    computed = dtypes.compute_type(dtype)
    if options.seed is None and queries <= max(1, lanes(computed) // 4):
        return Method(dtype, with_adjacent_columns, _launch_rows, needs_adjacent_mask=True)
    return Method(computed, in_dtype, _launch_panels)


def _backward(plan: Plan, dtype: dtypes.dtype) -> Method:
    return Method(dtypes.compute_type(dtype), in_dtype, _launch_backward)


attention = partial(planners.dense, _forward)
attention_backward = partial(planners.dense_backward, _backward)
sequence_attention = partial(planners.of_sequences, _forward)
sequence_attention_backward = partial(planners.of_sequences_backward, _backward)
