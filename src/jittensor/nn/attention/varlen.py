"""Attention on sequences that are packed end to end."""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["AuxRequest", "varlen_attn", "varlen_attn_out"]


class AuxRequest(NamedTuple):
    """What to return besides the result: `lse` is each softmax's logsumexp, as [heads, queries]."""

    lse: bool = False


def varlen_attn(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seq_q: Tensor,
    cu_seq_k: Tensor | None,
    max_q: int,
    max_k: int,
    *,
    return_aux: AuxRequest | None = None,
    scale: float | None = None,
    window_size: tuple[int, int] = (-1, -1),
    enable_gqa: bool = False,
    seqused_k: Tensor | None = None,
    block_table: Tensor | None = None,
    num_splits: int | None = None,
) -> Any:
    """Attention within each sequence of [rows, heads, features], whose bounds are in `cu_seq_q` and `cu_seq_k`.

    `window_size` is how many keys a query sees before and after its own, or -1 for all: (-1, 0) is causal.
    """
    if len(window_size) != 2:
        raise ValueError(f"varlen_attn: window_size must have 2 items, but has {len(window_size)}")
    if not enable_gqa and query.shape[-2:-1] != key.shape[-2:-1]:
        raise ValueError("varlen_attn: query and key must have the same number of heads, unless enable_gqa is set")
    output, logsumexp, *_ = aten._flash_attention_forward(
        query, key, value, cu_seq_q, cu_seq_k, max_q, max_k, 0.0, False, False, scale=scale,
        window_size_left=window_size[0], window_size_right=window_size[1], seqused_k=seqused_k,
        block_table=block_table, num_splits=num_splits,
    )  # fmt: skip
    return (output, logsumexp) if return_aux is not None and return_aux.lse else output


def varlen_attn_out(out: Tensor, *arguments: Any, **options: Any) -> Any:
    """`varlen_attn`, with its result copied to `out`."""
    results = varlen_attn(*arguments, **options)
    output, *rest = results if isinstance(results, tuple) else (results,)
    if (out.shape, out.dtype) != (output.shape, output.dtype):
        raise RuntimeError(f"varlen_attn_out: out must be {output.dtype.name}, with the shape {tuple(output.shape)}")
    out.copy_(output)
    return (out, *rest) if rest else out
