from __future__ import annotations

from typing import Any

from jittensor.autograd.rules import derivative, joint, not_differentiable
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.attention.composite import dropped, per_query_head, scale_for, through_softmax, weights, widened
from jittensor.kernels.attention.padded import padded_form

_attention_backward = operator("jittensor::attention_backward")
_sequence_attention_backward = operator("jittensor::sequence_attention_backward")


def _per_shared_head(grad: Tensor, key: Tensor, enable_gqa: bool) -> Tensor:
    heads = key.shape[-3] if enable_gqa else 0
    return grad.unflatten(-3, (heads, grad.shape[-3] // heads)).sum(-3) if heads else grad


def _gradients(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
    seed: Tensor | None,
    dropout_p: float | None,
    output: Tensor,
    statistics: Tensor,
    needs: tuple[bool, ...],
) -> tuple[Tensor | None, ...]:
    if not thread.grad_enabled and not needs[3]:
        operands = (query, key, value, mask, is_causal, scale, enable_gqa, seed, dropout_p)
        return *_attention_backward.call(grad, output, statistics, *operands), None
    *grads, of_scores = _plain_gradients(grad, query, key, value, mask, is_causal, scale, enable_gqa, seed, dropout_p)
    return *grads, of_scores if needs[3] else None


def _plain_gradients(grad: Tensor, query: Tensor, key: Tensor, value: Tensor, *settings: Any) -> tuple[Tensor, ...]:
    """Of query, key, value and the scores."""
    mask, is_causal, scale, enable_gqa, seed, dropout_p = settings
    grad, q, dropout = widened(grad), widened(query), (grad.shape[:-2], seed, dropout_p)
    k, v = [per_query_head(widened(x), query, enable_gqa) for x in (key, value)]
    probabilities = weights(q, k, mask, is_causal, scale)
    of_scores = through_softmax(dropped(grad @ v.mT, *dropout), probabilities)
    of_products = of_scores * scale_for(q.shape[-1], scale)
    of_key = _per_shared_head(of_products.mT @ q, key, enable_gqa)
    of_value = _per_shared_head(dropped(probabilities, *dropout).mT @ grad, key, enable_gqa)
    return of_products @ k, of_key, of_value, of_scores


def _tangent(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
    seed: Tensor | None,
    dropout_p: float | None,
    output: Tensor,
    query_tangent: Tensor,
    key_tangent: Tensor,
    value_tangent: Tensor,
    mask_tangent: Tensor | None,
) -> Tensor:
    q = widened(query)
    k, v, dk, dv = [per_query_head(widened(x), query, enable_gqa) for x in (key, value, key_tangent, value_tangent)]
    probabilities = weights(q, k, mask, is_causal, scale)
    change = (widened(query_tangent) @ k.mT + q @ dk.mT) * scale_for(q.shape[-1], scale)
    if mask_tangent is not None:
        change = change + mask_tangent
    dropout = output.shape[:-2], seed, dropout_p
    return dropped(through_softmax(change, probabilities), *dropout) @ v + dropped(probabilities, *dropout) @ dv


def _sequence_gradients(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    slopes: Tensor | None,
    query_offsets: Tensor | None,
    key_offsets: Tensor | None,
    key_counts: Tensor | None,
    pages: Tensor | None,
    limits: tuple[int, ...],
    scale: float | None,
    seed: Tensor | None,
    dropout_p: float | None,
    output: Tensor,
    statistics: Tensor,
    needs: tuple[bool, ...],
) -> tuple[Tensor | None, ...]:
    given = (query_offsets, key_offsets, key_counts, pages)
    if not thread.grad_enabled and not needs[3] and pages is None:
        operands = (query, key, value, bias, slopes, *given, limits, scale, seed, dropout_p)
        return *_sequence_attention_backward.call(grad, output, statistics, *operands), None
    queries, keys, mask = padded_form(query, key, bias, slopes, given, limits)
    padded = (queries.pad(grad), queries.pad(query), keys.pad(key), keys.pad(value))
    of_query, of_key, of_value, of_scores = _plain_gradients(*padded, mask, False, scale, True, seed, dropout_p)
    return queries.unpad(of_query), keys.unpad(of_key), keys.unpad(of_value), of_scores if needs[3] else None


def _sequence_tangent(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    slopes: Tensor | None,
    query_offsets: Tensor | None,
    key_offsets: Tensor | None,
    key_counts: Tensor | None,
    pages: Tensor | None,
    limits: tuple[int, ...],
    scale: float | None,
    seed: Tensor | None,
    dropout_p: float | None,
    query_tangent: Tensor,
    key_tangent: Tensor,
    value_tangent: Tensor,
    bias_tangent: Tensor | None,
) -> Tensor:
    queries, keys, mask = padded_form(query, key, bias, slopes, (query_offsets, key_offsets, key_counts, pages), limits)
    q, settings = queries.pad(query), (mask, False, scale, True, seed, dropout_p)
    tangents = (queries.pad(query_tangent), keys.pad(key_tangent), keys.pad(value_tangent), bias_tangent)
    return queries.unpad(_tangent(q, keys.pad(key), keys.pad(value), *settings, q, *tangents))


joint(
    "jittensor::sequence_attention",
    "query key value bias",
    _sequence_gradients,
    constants="slopes query_offsets key_offsets key_counts pages seed",
    forward=_sequence_tangent,
)
joint("jittensor::attention", "query key value mask", _gradients, constants="seed", forward=_tangent)
derivative(
    "_safe_softmax",
    self=lambda grad, result, dim: aten._softmax_backward_data(grad, result, dim, result.dtype),
    forward=lambda self_tangent, result, dim: aten._softmax_backward_data(
        self_tangent.to(result.dtype), result, dim, result.dtype
    ),
)
not_differentiable("jittensor::attention_dropout jittensor::attention_logsumexp")
