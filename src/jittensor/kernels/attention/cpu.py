"""Planners for the CPU."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.target import lanes
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.attention.blocks import KEY_BLOCK, Tools, attend, pull_back
from jittensor.kernels.attention.problem import Gradients, Problem, mask_operand, plan_backward, problem_of, result_in
from jittensor.kernels.attention.rows import attend_rows
from jittensor.kernels.matmul.matrices import in_dtype, with_adjacent_columns
from jittensor.kernels.matmul.tile import VECTOR_NANOSECONDS, block_routine, pack_routine, panel_width, whole_vectors


def _query_cost(problem: Problem, dtype: dtypes.dtype) -> float:
    return (problem.keys + 8) * (problem.features + problem.value_features + 16) * VECTOR_NANOSECONDS / lanes(dtype)


def _panels(dtype: dtypes.dtype, *rows: int) -> tuple[Scratch, ...]:
    return tuple([Scratch(dtype, whole_vectors(count, dtype) * panel_width(dtype)) for count in rows])


def attention(
    plan: Plan,
    out: tuple[Buffer, Buffer],
    query: Buffer,
    key: Buffer,
    value: Buffer,
    mask: Buffer | None,
    is_causal: bool,
    scale: Scalar | None,
    enable_gqa: bool,
    seed: Buffer | None,
    dropout_p: Scalar | None,
) -> None:
    (output, statistics), inputs = out, (query, key, value)
    dtype, planes, (queries, value_features) = statistics.dtype, math.prod(output.shape[:-2]), output.shape[-2:]
    added, options = (
        mask_operand(plan, mask, statistics, key.shape[-2]),
        (mask is not None, is_causal, scale, enable_gqa, seed, dropout_p),
    )
    if seed is None and queries <= max(1, lanes(dtype) // 4):
        operands = [with_adjacent_columns(plan, x, x.dtype) for x in (*inputs, added)]
        problem, _ = problem_of(plan, [*operands, output, statistics], *options)
        memory = [Scratch(dtype, whole_vectors(count, dtype)) for count in (problem.keys, value_features)]
        plan.launch(attend_rows, planes * queries, 3 * _query_cost(problem, dtype), problem, *memory)
        return
    result = result_in(plan, output, dtype)
    problem, _ = problem_of(plan, [*[in_dtype(plan, x, dtype) for x in inputs], added, result, statistics], *options)
    blocks, tools = -(-queries // panel_width(dtype)), Tools(block_routine(dtype), pack_routine(dtype))
    panels = _panels(dtype, problem.features, KEY_BLOCK, value_features, value_features, 1, 1)
    plan.launch(attend, planes * blocks, _query_cost(problem, dtype) * queries / blocks, problem, blocks, tools, panels)
    if result is not output:
        plan.copy(output, result)


def _launch_backward(plan: Plan, problem: Problem, grads: Gradients, heads: int, shared_heads: int) -> None:
    dtype, features, value_features = problem.query[0].dtype, problem.features, problem.value_features
    group, tools = heads // shared_heads, Tools(block_routine(dtype), pack_routine(dtype))
    rows = (features, features, value_features, value_features, max(features, value_features), KEY_BLOCK, KEY_BLOCK, 1)
    cost = 2.5 * _query_cost(problem, dtype) * problem.queries * group
    plan.launch(pull_back, shared_heads, cost, problem, grads, group, tools, _panels(dtype, *rows))


def attention_backward(plan: Plan, out: tuple[Buffer, ...], *arguments: Any) -> None:
    plan_backward(plan, out, arguments, dtypes.compute_type(out[0].dtype), in_dtype, _launch_backward)
