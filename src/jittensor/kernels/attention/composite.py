"""The public operator, and attention's plain formula: for masks that learn and higher derivatives."""

from __future__ import annotations

import math
from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.attention import meta

_attention, _dropout = operator("jittensor::attention"), operator("jittensor::attention_dropout")
_logsumexp = operator("jittensor::attention_logsumexp")
_attention_backward = operator("jittensor::attention_backward")


class ImplicitMask(Tensor):
    """A mask with no elements, which knows how to attend without them."""

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, *options: Any) -> Tensor:
        """`options` are the arguments of `scaled_dot_product_attention` after the mask."""
        raise NotImplementedError


def scale_for(features: int, scale: float | None) -> float:
    return scale if scale is not None else 1 / math.sqrt(features or 1)


def widened(x: Tensor) -> Tensor:
    return x.to(dtypes.compute_type(x.dtype))


def per_query_head(x: Tensor, query: Tensor, enable_gqa: bool) -> Tensor:
    """Keys or values, with each head repeated for the query heads that share it."""
    if not enable_gqa or x.shape[-3] == query.shape[-3]:
        return x
    return x.unsqueeze(-3).expand(*x.shape[:-2], query.shape[-3] // x.shape[-3], *x.shape[-2:]).flatten(-4, -3)


def weights(query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float | None) -> Tensor:
    """The whole matrix of probabilities."""
    scores = (query * scale_for(query.shape[-1], scale)) @ key.mT
    if is_causal:
        rows, columns = [aten.arange(size, device=scores.device) for size in scores.shape[-2:]]
        scores = aten.where(rows.unsqueeze(1) >= columns, scores, -math.inf)
    if mask is None:
        return scores.softmax(-1)
    scores = scores + (aten.where(mask, 0.0, scores.new_full((), -math.inf)) if mask.dtype is dtypes.bool else mask)
    return aten._safe_softmax(scores, -1)


def safe_softmax(self: Tensor, dim: int, dtype: dtypes.dtype | None) -> Tensor:
    x = self.to(dtype or self.dtype)
    result = x.softmax(dim)
    return result.masked_fill_(x.amax(dim, keepdim=True) == -math.inf, 0) if x.numel() else result


def through_softmax(change: Tensor, probabilities: Tensor) -> Tensor:
    return probabilities * (change - (change * probabilities).sum(-1, keepdim=True))


def dropped(weights: Tensor, batch: Shape, seed: Tensor | None, dropout_p: float | None) -> Tensor:
    if seed is None:
        return weights
    return weights * _dropout.call(weights.detach().expand(*batch, -1, -1), seed, dropout_p)


def draw_seed(query: Tensor, dropout_p: float) -> Tensor | None:
    return query.new_empty((), dtype=dtypes.int64).random_() if dropout_p else None


def logsumexp_of(statistics: Tensor, unseeing: float) -> Tensor:
    return _logsumexp.call(statistics, unseeing)


def statistics_of(logsumexp: Tensor) -> Tensor:
    """Statistics that give the same probabilities."""
    return aten.stack((logsumexp, aten.ones_like(logsumexp)), -2)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Tensor:
    if isinstance(attn_mask, ImplicitMask):
        return attn_mask._attend(query, key, value, dropout_p, is_causal, scale, enable_gqa)
    if enable_gqa and key._spec.shape[-3:-2] != value._spec.shape[-3:-2]:
        meta.batch_shape(query._spec, key._spec, value._spec, None, enable_gqa)
        key, value, enable_gqa = per_query_head(key, query, True), per_query_head(value, query, True), False
    seed = draw_seed(query, dropout_p)
    return _attention.call(query, key, value, attn_mask, is_causal, scale, enable_gqa, seed, dropout_p or None)[0]


def plain_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    dropout_mask: Tensor | None,
    scale: float | None,
    enable_gqa: bool,
) -> tuple[Tensor, Tensor]:
    meta.batch_shape(query._spec, key._spec, value._spec, None, enable_gqa)
    if is_causal and attn_mask is not None:
        raise RuntimeError("attn_mask must not be given together with is_causal")
    k, v = [per_query_head(widened(x), query, enable_gqa) for x in (key, value)]
    # ATen adds even a bool mask, which only the public operator reads as which keys are seen.
    found = weights(widened(query), k, None if attn_mask is None else attn_mask.to(k.dtype), is_causal, scale)
    if dropout_p and dropout_mask is not None:
        found, v = found.masked_fill(dropout_mask.logical_not(), 0), v * (1 / (1 - dropout_p) if dropout_p < 1 else 0)
    elif dropout_p:
        found = aten.dropout(found, dropout_p, True)
    return (found @ v).to(query.dtype), found.to(query.dtype)


def _check_batches(*operands: Tensor) -> None:
    if any(x.ndim != 4 or len(x) != len(operands[0]) for x in operands):
        raise RuntimeError("its operands must be [batch, heads, rows, features], with one batch size")


def rows_first(*operands: Tensor) -> list[Tensor]:
    """[batch, heads, rows, features] as [batch, rows, heads, features], or back."""
    _check_batches(*operands)
    return [x.transpose(1, 2) for x in operands]


def _check_for_cpu(query: Tensor, key: Tensor, value: Tensor, dropout_p: float) -> None:
    _check_batches(query, key, value)
    if dropout_p:
        raise RuntimeError("it has no dropout, since it returns no seed for its backward pass")


def flash_for_cpu(
    query: Tensor, key: Tensor, value: Tensor, dropout_p: float, is_causal: bool, attn_mask: Any, scale: float | None
) -> tuple[Tensor, Tensor]:
    _check_for_cpu(query, key, value, dropout_p)
    output, statistics = _attention.call(query, key, value, attn_mask, is_causal, scale, True, None, None)
    return output, logsumexp_of(statistics, 0.0)


def flash_for_cpu_backward(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, output: Tensor, logsumexp: Tensor, *options: Any
) -> Any:
    dropout_p, is_causal, attn_mask, scale = options
    _check_for_cpu(query, key, value, dropout_p)
    operands = (query, key, value, attn_mask, is_causal, scale, True, None, None)
    return _attention_backward.call(grad, output, statistics_of(logsumexp), *operands)
