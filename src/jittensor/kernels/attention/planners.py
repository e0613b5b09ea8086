"""The planners of every device. Each takes first a function that chooses the device's method."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.attention.meta import limits_for
from jittensor.kernels.attention.problem import Method, Options, plan_backward, plan_forward
from jittensor.kernels.attention.sequences import KEYS, QUERIES, clear_unused, sequences_of
from jittensor.kernels.matmul.matrices import transposed

Chooser = Callable[..., Method]


def dense(choose: Chooser, plan: Plan, out: tuple[Buffer, ...], *arguments: Any) -> None:
    options = Options(*arguments[4:])
    plan_forward(plan, out, arguments[:4], options, choose(plan, out[0].dtype, out[0].shape[-2], options))


def dense_backward(choose: Chooser, plan: Plan, out: tuple[Buffer, ...], *arguments: Any) -> None:
    plan_backward(plan, out, arguments[:7], Options(*arguments[7:]), choose(plan, out[0].dtype))


def _batched(x: Buffer) -> Buffer:
    return x if x.ndim == 4 else x.expand((1, *x.shape))


def _by_head(x: Buffer) -> Buffer:
    """[batch or 1, heads, rows, features]."""
    return _batched(x).permute((0, 2, 1, 3))


def _sequence_options(plan: Plan, query: Buffer, key: Buffer, settings: tuple[Any, ...]) -> Any:
    slopes, *given, limits, scale, seed, dropout_p = settings
    sequences = sequences_of(plan, query, key, slopes, given, limits_for(query.shape, key.shape, given[-1], limits))
    return Options(False, scale, True, seed, dropout_p, sequences)


def of_sequences(choose: Chooser, plan: Plan, out: tuple[Buffer, ...], *arguments: Any) -> None:
    query, key, value, bias = arguments[:4]
    options = _sequence_options(plan, query, key, arguments[4:])
    output, statistics, sequences = _by_head(out[0]), _batched(out[1]), options.sequences
    if sequences.total:
        # Only the methods for a few queries depend on the batch.
        queries = sys.maxsize if sequences.limits.is_batch_invariant else sequences.limits.most_queries
        method = choose(plan, query.dtype, queries, options)
        plan_forward(plan, (output, statistics), (*map(_by_head, (query, key, value)), bias), options, method)
    if sequences.is_packed:
        clear_unused(plan, output, sequences, QUERIES)
        clear_unused(plan, transposed(statistics), sequences, QUERIES)


def of_sequences_backward(choose: Chooser, plan: Plan, out: tuple[Buffer, ...], *arguments: Any) -> None:
    grad, output, statistics, query, key, value, bias = arguments[:7]
    options, grads = _sequence_options(plan, query, key, arguments[7:]), tuple(map(_by_head, out))
    inputs = (_by_head(grad), _by_head(output), _batched(statistics), *map(_by_head, (query, key, value)), bias)
    plan_backward(plan, grads, inputs, options, choose(plan, query.dtype))
    for target, side in zip(grads, (QUERIES, KEYS, KEYS), strict=True):
        clear_unused(plan, target, options.sequences, side)
