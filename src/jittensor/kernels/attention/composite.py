"""The public operator, and attention's plain formula: for dropout on CUDA, masks that learn, and higher derivatives."""

from __future__ import annotations

import math

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.attention import meta

_attention, _dropout = operator("jittensor::attention"), operator("jittensor::attention_dropout")
_logsumexp = operator("jittensor::attention_logsumexp")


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
    sees_keys = (scores != -math.inf).any(-1, keepdim=True)
    return aten.where(sees_keys, scores, 0.0).softmax(-1) * sees_keys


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
    shares_unequally = enable_gqa and key._spec.shape[-3:-2] != value._spec.shape[-3:-2]
    if not dropout_p and not shares_unequally:
        return _attention.call(query, key, value, attn_mask, is_causal, scale, enable_gqa, None, None)[0]
    batch = meta.batch_shape(
        query._spec, key._spec, value._spec, None if attn_mask is None else attn_mask._spec, enable_gqa
    )
    seed = draw_seed(query, dropout_p)
    is_fused = seed is None or query.is_cpu
    if shares_unequally or not is_fused:
        key, value, enable_gqa = per_query_head(key, query, enable_gqa), per_query_head(value, query, enable_gqa), False
    if is_fused:
        return _attention.call(query, key, value, attn_mask, is_causal, scale, enable_gqa, seed, dropout_p or None)[0]
    found = weights(widened(query).expand(*batch, -1, -1), widened(key), attn_mask, is_causal, scale)
    return (dropped(found, batch, seed, dropout_p) @ widened(value)).to(query.dtype)
