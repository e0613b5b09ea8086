"""The public operator, and attention's plain formula: for dropout, masks that learn, and higher derivatives."""

from __future__ import annotations

import math

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.attention import meta

_attention = operator("jittensor::attention")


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
    if not dropout_p and not (enable_gqa and key._spec.shape[-3:-2] != value._spec.shape[-3:-2]):
        return _attention.call(query, key, value, attn_mask, is_causal, scale, enable_gqa)[0]
    if not 0 <= dropout_p <= 1:
        raise RuntimeError(f"dropout probability has to be between 0 and 1, but got {dropout_p}")
    batch = meta.batch_shape(
        query._spec, key._spec, value._spec, None if attn_mask is None else attn_mask._spec, enable_gqa
    )
    key, value = per_query_head(key, query, enable_gqa), per_query_head(value, query, enable_gqa)
    if not dropout_p:
        return _attention.call(query, key, value, attn_mask, is_causal, scale, False)[0]
    kept = weights(widened(query).expand(*batch, -1, -1), widened(key), attn_mask, is_causal, scale)
    return (aten.dropout(kept, dropout_p, True) @ widened(value)).to(query.dtype)
