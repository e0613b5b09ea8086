"""Attention."""

from __future__ import annotations

from types import SimpleNamespace

from jittensor.core.tensor import Tensor
from jittensor.dispatch.binding import bind_function

__all__ = ["multi_head_attention_forward", "scaled_dot_product_attention"]

scaled_dot_product_attention = bind_function("scaled_dot_product_attention", "function")


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """What `nn.MultiheadAttention` computes, on inputs of (length, batch, channels) or (length, channels)."""
    from jittensor.nn._multi_head import attend

    if (bias_k is None) != (bias_v is None):
        raise AssertionError("multi_head_attention_forward: pass both bias_k and bias_v, or neither")
    layer = SimpleNamespace(
        embed_dim=embed_dim_to_check, num_heads=num_heads, batch_first=False, dropout=dropout_p, training=training,
        in_proj_weight=None if use_separate_proj_weight else in_proj_weight, in_proj_bias=in_proj_bias,
        q_proj_weight=q_proj_weight, k_proj_weight=k_proj_weight, v_proj_weight=v_proj_weight,
        bias_k=bias_k, bias_v=bias_v, add_zero_attn=add_zero_attn,
        out_proj=SimpleNamespace(weight=out_proj_weight, bias=out_proj_bias),
    )  # fmt: skip
    options = key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal
    return attend(layer, query, key, value, *options, static_k, static_v)
