"""Planners: they give every operand the same batch dimensions, and choose the kernel."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.target import lanes
from jittensor.codegen.vocabulary import In, Out, where
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.attention.blocks import KEY_BLOCK, Gradients, Problem, Tools, attend, pull_back
from jittensor.kernels.attention.composite import scale_for
from jittensor.kernels.attention.rows import attend_rows
from jittensor.kernels.matmul.matrices import describe, in_dtype, stored, with_adjacent_columns
from jittensor.kernels.matmul.tile import VECTOR_NANOSECONDS, block_routine, pack_routine, panel_width, whole_vectors


def _hide(index: int, out: Out, is_seen: In) -> None:
    out[index] = where(is_seen[index], 0.0, -math.inf)


def _additive(plan: Plan, mask: Buffer, dtype: dtypes.dtype) -> Buffer:
    """The mask as numbers to add. A broadcast mask is converted at its own size."""
    if mask.dtype is not dtypes.bool:
        return in_dtype(plan, mask, dtype)
    is_seen = plan.contiguous(stored(mask))
    numbers = plan.empty(is_seen.shape, dtype)
    plan.for_each(_hide, numbers.numel, 0.1, numbers, is_seen)
    return numbers.expand(mask.shape)


def _grouped(x: Buffer, batch: Shape, shared_heads: int | None) -> Buffer:
    """`x` over the whole batch. With shared heads, that dimension becomes (shared head, query head in its group)."""
    if shared_heads is None:
        return x.expand((*batch, *x.shape[-2:]))
    group, step = batch[-1] // shared_heads, x.strides[-3]
    x = x.expand((*batch[:-1], *x.shape[-3:]))
    steps = (step, 0) if x.shape[-3] == shared_heads else (step * group, step)
    return x.as_strided((*batch[:-1], shared_heads, group, *x.shape[-2:]), (*x.strides[:-3], *steps, *x.strides[-2:]))


def _problem(
    plan: Plan, operands: list[Buffer], is_masked: bool, is_causal: bool, scale: Scalar | None, enable_gqa: bool
) -> tuple[Problem, list[Any]]:
    """`operands` are those of a Problem, and then any others, which are returned described in the same way."""
    query, key, value, _, output, *_ = operands
    shared_heads = key.shape[-3] if enable_gqa else None
    planes, described = describe([_grouped(x, output.shape[:-2], shared_heads) for x in operands])
    factor = plan.constant(scale_for(query.shape[-1], None)) if scale is None else scale
    sizes = (query.shape[-2], key.shape[-2], query.shape[-1], value.shape[-1])
    settings = (int(is_masked), int(is_causal), factor.to(query.dtype))
    return Problem._make((*described[:6], planes, *sizes, *settings)), described[6:]


def _mask_operand(plan: Plan, mask: Buffer | None, statistics: Buffer, keys: int) -> Buffer:
    shape = (*statistics.shape[:-2], statistics.shape[-1], keys)
    return statistics if mask is None else _additive(plan, mask.expand(shape), statistics.dtype)


def _query_cost(problem: Problem, dtype: dtypes.dtype) -> float:
    return (problem.keys + 8) * (problem.features + problem.value_features + 16) * VECTOR_NANOSECONDS / lanes(dtype)


def _panels(dtype: dtypes.dtype, *rows: int) -> tuple[Scratch, ...]:
    return tuple([Scratch(dtype, whole_vectors(count, dtype) * panel_width(dtype)) for count in rows])


def _result_in(plan: Plan, result: Buffer, dtype: dtypes.dtype) -> Buffer:
    return result if result.dtype is dtype else plan.allocate(result.spec.like(dtype))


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
) -> None:
    (output, statistics), inputs = out, (query, key, value)
    dtype, planes, (queries, value_features) = statistics.dtype, math.prod(output.shape[:-2]), output.shape[-2:]
    added, options = (
        _mask_operand(plan, mask, statistics, key.shape[-2]),
        (mask is not None, is_causal, scale, enable_gqa),
    )
    if queries <= max(1, lanes(dtype) // 4):
        operands = [with_adjacent_columns(plan, x, x.dtype) for x in (*inputs, added)]
        problem, _ = _problem(plan, [*operands, output, statistics], *options)
        memory = [Scratch(dtype, whole_vectors(count, dtype)) for count in (problem.keys, value_features)]
        plan.launch(attend_rows, planes * queries, 3 * _query_cost(problem, dtype), problem, *memory)
        return
    result = _result_in(plan, output, dtype)
    problem, _ = _problem(plan, [*[in_dtype(plan, x, dtype) for x in inputs], added, result, statistics], *options)
    blocks, tools = -(-queries // panel_width(dtype)), Tools(block_routine(dtype), pack_routine(dtype))
    panels = _panels(dtype, problem.features, KEY_BLOCK, value_features, value_features, 1, 1)
    plan.launch(attend, planes * blocks, _query_cost(problem, dtype) * queries / blocks, problem, blocks, tools, panels)
    if result is not output:
        plan.copy(output, result)


def attention_backward(
    plan: Plan,
    out: tuple[Buffer, Buffer, Buffer],
    grad: Buffer,
    output: Buffer,
    statistics: Buffer,
    query: Buffer,
    key: Buffer,
    value: Buffer,
    mask: Buffer | None,
    is_causal: bool,
    scale: Scalar | None,
    enable_gqa: bool,
) -> None:
    if not grad.numel:
        for each in out:
            plan.fill(each, 0)
        return
    dtype = dtypes.compute_type(query.dtype)
    statistics, results = plan.contiguous(statistics, dtype), [_result_in(plan, x, dtype) for x in out]
    query, key, value, output, grad = [in_dtype(plan, x, dtype) for x in (query, key, value, output, grad)]
    operands = [query, key, value, _mask_operand(plan, mask, statistics, key.shape[-2]), output, statistics, grad]
    problem, grads = _problem(plan, operands + results, mask is not None, is_causal, scale, enable_gqa)
    features, value_features, items = problem.features, problem.value_features, math.prod(out[1].shape[:-2])
    group, tools = math.prod(grad.shape[:-2]) // items, Tools(block_routine(dtype), pack_routine(dtype))
    rows = (features, features, value_features, value_features, max(features, value_features), KEY_BLOCK, KEY_BLOCK, 1)
    cost = 2.5 * _query_cost(problem, dtype) * problem.queries * group
    plan.launch(pull_back, items, cost, problem, Gradients(*grads), group, tools, _panels(dtype, *rows))
    for target, result in zip(out, results, strict=True):
        if result is not target:
            plan.copy(target, result)
