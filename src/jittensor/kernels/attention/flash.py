"""FlashAttention's operators. Their causal triangles and windows end at the last query and the last key."""

from __future__ import annotations

import math
from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.dispatch.binding import may_be_absent
from jittensor.kernels.attention.composite import draw_seed, logsumexp_of, rows_first, statistics_of
from jittensor.kernels.attention.meta import count_sequences

_attention = operator("jittensor::sequence_attention")
_attention_backward = operator("jittensor::sequence_attention_backward")
_QUANTIZED_DTYPES = (dtypes.float8_e4m3fn, dtypes.float16, dtypes.bfloat16)


def _limits(
    max_q: int, max_k: int, is_causal: bool, left: int | None, right: int | None, splits: int | None = None
) -> tuple[int, ...]:
    window = -1 if left is None else left, 0 if is_causal else -1 if right is None else right
    return max_q, max_k, *window, 1, int(splits == 1)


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
    seed, limits = draw_seed(query, dropout_p), _limits(max_q, max_k, is_causal, left, right, num_splits)
    given = (alibi_slopes, cum_seq_q, cum_seq_k, seqused_k, block_table)
    output, statistics = _attention.call(query, key, value, None, *given, limits, scale, seed, dropout_p or None)
    state = query.new_zeros(2, dtype=dtypes.uint64)
    if seed is not None:
        state[0] = seed
    unused = query.new_zeros((), dtype=dtypes.uint64)
    return output, logsumexp_of(statistics, math.inf), state, unused, query.new_empty(0)


@may_be_absent("cum_seq_q cum_seq_k")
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


def _descale_factors(query: Tensor, key: Tensor, offsets: Tensor | None, descale: Tensor) -> Tensor:
    """A number for each sequence and head of keys, as factors of the queries or the results."""
    shape = (len(query) if offsets is None else offsets.numel() - 1, key.shape[-2])
    if descale.dtype is not dtypes.float32 or descale.shape != shape:
        raise RuntimeError(f"each descale must be float32, with a number for each sequence and head of keys: {shape}")
    factors = descale.repeat_interleave(query.shape[-2] // max(shape[1], 1), 1).unsqueeze(2)
    if offsets is None:
        return factors.unsqueeze(1)
    # Rows after the last sequence get a factor of their own.
    sequences = aten.searchsorted(offsets[1:].long(), aten.arange(len(query), device=query.device), right=True)
    return aten.constant_pad_nd(factors, (0, 0, 0, 0, 0, 1))[sequences]


def quantized_forward(query: Tensor, key: Tensor, value: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    (offsets, *settings), descales, options = arguments[:7], arguments[7:10], arguments[10:]
    if not query.dtype is key.dtype is value.dtype or query.dtype not in _QUANTIZED_DTYPES:
        raise RuntimeError("query, key and value must have one dtype: float8_e4m3fn, float16 or bfloat16")
    count_sequences(query._spec, key._spec, value._spec, *[x if x is None else x._spec for x in (offsets, settings[0])])
    of_query, of_key, of_value = [x if x is None else _descale_factors(query, key, offsets, x) for x in descales]
    scaled = query.float()
    for factors in (of_query, of_key):
        scaled = scaled if factors is None else scaled * factors
    output, *rest, debug = forward(scaled, key.float(), value.float(), offsets, *settings, *options)
    dtype = dtypes.bfloat16 if query.dtype is dtypes.float8_e4m3fn else query.dtype
    return (output if of_value is None else output * of_value).to(dtype), *rest, debug.to(dtype)


def _heads_first_results(results: tuple[Tensor, ...], query: Tensor, key: Tensor) -> tuple[Any, ...]:
    output, logsumexp, *rest = results
    no_offsets = [query.new_empty(0, dtype=dtypes.int32) for _ in range(2)]
    return output.transpose(1, 2), logsumexp, *no_offsets, query.shape[2], key.shape[2], *rest


def heads_first(query: Tensor, key: Tensor, value: Tensor, *options: Any) -> tuple[Any, ...]:
    query_rows, key_rows, value_rows = rows_first(query, key, value)
    return _heads_first_results(forward(query_rows, key_rows, value_rows, None, None, 0, 0, *options), query, key)


def heads_first_quantized(query: Tensor, key: Tensor, value: Tensor, *arguments: Any) -> tuple[Any, ...]:
    descales, (*settings, scale) = arguments[:3], arguments[3:]
    query_rows, key_rows, value_rows = rows_first(query, key, value)
    results = quantized_forward(query_rows, key_rows, value_rows, None, None, 0, 0, *settings, *descales, scale)
    return _heads_first_results(results, query, key)


@may_be_absent("cum_seq_q cum_seq_k")
def heads_first_backward(*arguments: Any) -> tuple[Tensor, ...]:
    operands: Any = rows_first(*arguments[:5])
    return tuple(rows_first(*backward(*operands, *arguments[5:])))
