"""FlashAttention's operators. Their causal triangles and windows end at the last query and the last key."""

from __future__ import annotations

import math
from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator
from jittensor.kernels.attention.composite import draw_seed, logsumexp_of, statistics_of

_attention = operator("jittensor::sequence_attention")
_attention_backward = operator("jittensor::sequence_attention_backward")


def _limits(max_q: int, max_k: int, is_causal: bool, left: int | None, right: int | None) -> tuple[int, ...]:
    return max_q, max_k, -1 if left is None else left, 0 if is_causal else -1 if right is None else right, 1


def forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cum_seq_q: Tensor | None,
    cum_seq_k: Tensor | None,
    max_q: int,
    max_k: int,
    dropout_p: float,
    is_causal: bool,
    return_debug_mask: bool,
    scale: float | None,
    left: int | None = None,
    right: int | None = None,
    seqused_k: Tensor | None = None,
    alibi_slopes: Tensor | None = None,
    block_table: Tensor | None = None,
    num_splits: int | None = None,
) -> tuple[Tensor, ...]:
    if return_debug_mask:
        raise NotImplementedError("return_debug_mask asks for the scratch memory of NVIDIA's kernel, which is not used")
    seed, limits = draw_seed(query, dropout_p), _limits(max_q, max_k, is_causal, left, right)
    given = (alibi_slopes, cum_seq_q, cum_seq_k, seqused_k, block_table)
    output, statistics = _attention.call(query, key, value, None, *given, limits, scale, seed, dropout_p or None)
    state = query.new_zeros(2, dtype=dtypes.uint64)
    if seed is not None:
        state[0] = seed
    unused = query.new_zeros((), dtype=dtypes.uint64)
    return output, logsumexp_of(statistics, math.inf), state, unused, query.new_empty(0)


def backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    output: Tensor,
    logsumexp: Tensor,
    cum_seq_q: Tensor | None,
    cum_seq_k: Tensor | None,
    max_q: int,
    max_k: int,
    dropout_p: float,
    is_causal: bool,
    rng_state: Tensor,
    unused: Tensor,
    scale: float | None,
    left: int | None = None,
    right: int | None = None,
) -> Any:
    if dropout_p and rng_state.shape != (2,):
        raise RuntimeError("rng_state must be the one that the forward pass returned")
    # A batch has no offsets, and its forward pass returns empty ones.
    offsets = [x if x is not None and x.numel() else None for x in (cum_seq_q, cum_seq_k)]
    dropout = (rng_state[0].long(), dropout_p) if dropout_p else (None, None)
    settings = (None, None, *offsets, None, None, _limits(max_q, max_k, is_causal, left, right), scale, *dropout)
    return _attention_backward.call(grad, output, statistics_of(logsumexp), query, key, value, *settings)
