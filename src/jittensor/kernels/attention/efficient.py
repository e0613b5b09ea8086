"""The memory-efficient attention of xFormers: a bias, either causal alignment, and a padded logsumexp."""

from __future__ import annotations

import math
from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.dispatch.binding import may_be_absent
from jittensor.kernels.attention.composite import (
    draw_seed,
    dropped,
    logsumexp_of,
    per_query_head,
    rows_first,
    statistics_of,
    through_softmax,
    weights,
    widened,
)
from jittensor.kernels.attention.meta import count_sequences
from jittensor.kernels.attention.padded import Side, padded_form

_attention = operator("jittensor::sequence_attention")
_attention_backward = operator("jittensor::sequence_attention_backward")
_NO_MASK, _FROM_TOP_LEFT, _FROM_BOTTOM_RIGHT = range(3)
_LOGSUMEXP_ALIGNMENT = 32


def _limits(query: Tensor, key: Tensor, most: tuple[Any, Any], mask_type: int, window: int | None) -> tuple[int, ...]:
    """`most` are the greatest lengths, which count only for packed operands."""
    if mask_type not in (_NO_MASK, _FROM_TOP_LEFT, _FROM_BOTTOM_RIGHT):
        raise RuntimeError(f"custom_mask_type must be 0, 1 or 2, but is {mask_type}")
    if window and window > 0 and mask_type == _NO_MASK:
        raise RuntimeError("window_size needs a causal custom_mask_type")
    if query.ndim == 3 and most[0] is None:
        raise RuntimeError("cu_seqlens_q needs max_seqlen_q")
    lengths = most if query.ndim == 3 else (query.shape[1], key.shape[1])
    sides = (max(window or 0, 0) - 1, -1 if mask_type == _NO_MASK else 0)
    return lengths[0], len(key) if lengths[1] is None else lengths[1], *sides, int(mask_type == _FROM_BOTTOM_RIGHT), 0


def _unbatched(offsets: Tensor | None, *operands: Tensor) -> list[Tensor]:
    """Packed operands come as a batch of one."""
    if any(x.ndim != 4 or (offsets is not None and len(x) != 1) for x in operands):
        raise RuntimeError("its operands must be [batch, rows, heads, features], and with cu_seqlens a batch of 1")
    return [x if offsets is None else x.squeeze(0) for x in operands]


def _padded_length(queries: int) -> int:
    return -(-queries // _LOGSUMEXP_ALIGNMENT) * _LOGSUMEXP_ALIGNMENT


def _padded_logsumexp(statistics: Tensor, query: Tensor, offsets: Tensor | None, most: int) -> Tensor:
    logsumexp, length = logsumexp_of(statistics, 0.0), _padded_length(most)
    if offsets is None:
        return aten.constant_pad_nd(logsumexp, (0, length - most), math.inf)
    rows = Side(query, offsets.numel() - 1, length, offsets).rows
    return aten.constant_pad_nd(logsumexp, (0, 1), math.inf)[:, rows].transpose(0, 1).contiguous()


def _unpadded_statistics(logsumexp: Tensor, query: Tensor, offsets: Tensor | None, most: int) -> Tensor:
    count = len(query) if offsets is None else offsets.numel() - 1
    if logsumexp.shape[:-1] != (count, query.shape[-2]) or not 0 <= most <= logsumexp.shape[-1]:
        raise RuntimeError("logsumexp must be that of the forward pass, with compute_log_sumexp")
    if offsets is None:
        return statistics_of(logsumexp[..., :most])
    # Bad offsets are left for the kernel to report.
    rows = Side(query, count, most, offsets).rows.clamp(0, len(query))
    packed = logsumexp.new_zeros((query.shape[1], len(query) + 1))
    packed[:, rows] = logsumexp[..., :most].transpose(0, 1)
    return statistics_of(packed[:, :-1])


def forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    cu_seqlens_q: Tensor | None,
    cu_seqlens_k: Tensor | None,
    max_seqlen_q: int | None,
    max_seqlen_k: int | None,
    dropout_p: float,
    custom_mask_type: int,
    compute_log_sumexp: bool,
    scale: float | None,
    seqlen_k: Tensor | None = None,
    window_size: int | None = None,
) -> tuple[Any, ...]:
    query, key, value = _unbatched(cu_seqlens_q, query, key, value)
    limits = _limits(query, key, (max_seqlen_q, max_seqlen_k), custom_mask_type, window_size)
    seed, given = draw_seed(query, dropout_p), (cu_seqlens_q, cu_seqlens_k, seqlen_k, None)
    output, statistics = _attention.call(query, key, value, bias, None, *given, limits, scale, seed, dropout_p or None)
    if compute_log_sumexp:
        logsumexp = _padded_logsumexp(statistics, query, cu_seqlens_q, limits[0])
    else:
        logsumexp = statistics.new_empty(
            (len(query) if cu_seqlens_q is None else len(cu_seqlens_q) - 1, query.shape[-2], 0)
        )
    seed, offset = [query.new_zeros((), dtype=dtypes.int64) if x is None else x for x in (seed, None)]
    return output if cu_seqlens_q is None else output.unsqueeze(0), logsumexp, seed, offset, *limits[:2]


def _bias_gradient(grad: Tensor, query: Tensor, key: Tensor, value: Tensor, bias: Tensor, settings: Any) -> Tensor:
    *given, limits, scale, seed, dropout_p = settings
    queries, keys, mask = padded_form(query, key, bias, None, given, limits)
    grad, q = widened(queries.pad(grad)), widened(queries.pad(query))
    k, v = [per_query_head(widened(keys.pad(x)), q, True) for x in (key, value)]
    of_scores = through_softmax(dropped(grad @ v.mT, q.shape[:2], seed, dropout_p), weights(q, k, mask, False, scale))
    return of_scores.sum_to_size(bias.shape).to(bias.dtype)


def backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    output: Tensor,
    cu_seqlens_q: Tensor | None,
    cu_seqlens_k: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    logsumexp: Tensor,
    dropout_p: float,
    philox_seed: Tensor,
    philox_offset: Tensor,
    custom_mask_type: int,
    bias_requires_grad: bool,
    scale: float | None,
    num_splits_key: int | None = None,
    window_size: int | None = None,
    shared_storage_dqdkdv: bool = False,
) -> tuple[Tensor | None, ...]:
    if shared_storage_dqdkdv:
        raise NotImplementedError(
            "shared_storage_dqdkdv asks for xFormers' layout of the gradients, which is not offered"
        )
    grad, query, key, value, output = _unbatched(cu_seqlens_q, grad, query, key, value, output)
    offsets = [x if x is None else x._spec for x in (cu_seqlens_q, cu_seqlens_k)]
    count_sequences(query._spec, key._spec, value._spec, *offsets)
    limits = _limits(query, key, (max_seqlen_q, max_seqlen_k), custom_mask_type, window_size)
    dropout = (philox_seed, dropout_p) if dropout_p else (None, None)
    settings = (cu_seqlens_q, cu_seqlens_k, None, None, limits, scale, *dropout)
    statistics = _unpadded_statistics(logsumexp, query, cu_seqlens_q, limits[0])
    grads = _attention_backward.call(grad, output, statistics, query, key, value, bias, None, *settings)
    of_bias = (
        _bias_gradient(grad, query, key, value, bias, settings) if bias_requires_grad and bias is not None else None
    )
    return *[x if cu_seqlens_q is None else x.unsqueeze(0) for x in grads], of_bias


def heads_first(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, *options: Any) -> tuple[Any, ...]:
    wants_logsumexp, dropout_p, is_causal, scale = options
    query, key, value = rows_first(query, key, value)
    settings = (None, None, None, None, dropout_p, int(is_causal), wants_logsumexp, scale)
    output, *rest = forward(query, key, value, bias, *settings)
    return output.transpose(1, 2), *rest[:3]


@may_be_absent("attn_bias")
def heads_first_backward(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, bias: Tensor, output: Tensor, *saved: Any
) -> tuple[Tensor | None, ...]:
    logsumexp, seed, offset, dropout_p, wanted, is_causal, scale = saved
    if len(wanted) != 4:
        raise RuntimeError(f"grad_input_mask must have 4 items, but has {len(wanted)}")
    grad, query, key, value, output = rows_first(grad, query, key, value, output)
    settings = (None, None, 0, 0, logsumexp, dropout_p, seed, offset, int(is_causal), wanted[3], scale)
    *grads, of_bias = backward(grad, query, key, value, bias if bias.numel() else None, output, *settings)
    return *[x if x is None else x.transpose(1, 2) for x in grads], of_bias
