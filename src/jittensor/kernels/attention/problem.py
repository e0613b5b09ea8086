"""What the kernels of every device are given: operands that all have the same batch dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, Out, where
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.attention.composite import scale_for
from jittensor.kernels.attention.dropout import dropout_operands
from jittensor.kernels.matmul.matrices import Planes, describe, in_dtype, stored


class Problem(NamedTuple):
    """Operands are (pointer, strides). An absent mask is any operand, with `is_masked` 0. `dropout` may be None."""

    query: Any
    key: Any
    value: Any
    mask: Any
    output: Any
    statistics: Any
    planes: Planes
    queries: int
    keys: int
    features: int
    value_features: int
    is_masked: int
    is_causal: int
    scale: Any
    dropout: Any


class Gradients(NamedTuple):
    output: Any
    query: Any
    key: Any
    value: Any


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


def problem_of(
    plan: Plan,
    operands: list[Buffer],
    is_masked: bool,
    is_causal: bool,
    scale: Scalar | None,
    enable_gqa: bool,
    seed: Any = None,
    dropout_p: Any = None,
) -> tuple[Problem, list[Any]]:
    """`operands` are those of a Problem, and then any others, which are returned described in the same way."""
    query, key, value, _, output, *_ = operands
    shared_heads = key.shape[-3] if enable_gqa else None
    planes, described = describe([_grouped(x, output.shape[:-2], shared_heads) for x in operands])
    factor = plan.constant(scale_for(query.shape[-1], None)) if scale is None else scale
    sizes = (query.shape[-2], key.shape[-2], query.shape[-1], value.shape[-1])
    settings = (
        int(is_masked),
        int(is_causal),
        factor.to(query.dtype),
        seed and dropout_operands(seed, dropout_p, query.dtype),
    )
    return Problem._make((*described[:6], planes, *sizes, *settings)), described[6:]


def mask_operand(plan: Plan, mask: Buffer | None, statistics: Buffer, keys: int) -> Buffer:
    shape = (*statistics.shape[:-2], statistics.shape[-1], keys)
    return statistics if mask is None else _additive(plan, mask.expand(shape), statistics.dtype)


def result_in(plan: Plan, result: Buffer, dtype: dtypes.dtype) -> Buffer:
    return result if result.dtype is dtype else plan.allocate(result.spec.like(dtype))


def plan_backward(
    plan: Plan,
    out: tuple[Buffer, ...],
    arguments: tuple[Any, ...],
    dtype: dtypes.dtype,
    arrange: Callable[..., Buffer],
    launch: Callable[..., None],
) -> None:
    """`attention_backward` in `dtype`, by `launch(plan, problem, gradients, heads of queries, heads of keys)`.

    `arrange(plan, matrices, dtype)` gives an operand the layout that its kernels need.
    """
    grad, output, statistics, query, key, value, mask, *options = arguments
    if not grad.numel:
        for each in out:
            plan.fill(each, 0)
        return
    statistics = plan.contiguous(statistics, dtypes.compute_type(dtype))
    results = [result_in(plan, x, dtype) for x in out]
    query, key, value, output, grad = [arrange(plan, x, dtype) for x in (query, key, value, output, grad)]
    operands = [query, key, value, mask_operand(plan, mask, statistics, key.shape[-2]), output, statistics, grad]
    problem, grads = problem_of(plan, operands + results, mask is not None, *options)
    launch(plan, problem, Gradients(*grads), math.prod(grad.shape[:-2]), math.prod(out[1].shape[:-2]))
    for target, result in zip(out, results, strict=True):
        if result is not target:
            plan.copy(target, result)
