"""Multi-head attention, for the layer and for its functional form."""

from __future__ import annotations

import math
from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def attend(
    layer: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    key_padding_mask: Tensor | None,
    need_weights: bool,
    attn_mask: Tensor | None,
    average_attn_weights: bool,
    is_causal: bool,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
) -> tuple[Tensor, Tensor | None]:
    """The output and the attention weights. `layer` has the attributes of a `MultiheadAttention`."""
    _check_shapes(layer, query, key, value)
    if is_causal and attn_mask is None:
        raise RuntimeError("multi-head attention: is_causal only says that attn_mask is causal, so pass the mask too")
    is_batched, batch_first = query.ndim == 3, layer.batch_first or query.ndim == 2
    # Each is a view, (batch, head, position, channel), of a projection in the layout of the inputs.
    q, k, v = [
        heads.transpose(1, 2) if batch_first else heads.permute(1, 2, 0, 3)
        for heads in _project(layer, query, key, value)
    ]
    k = k if static_k is None else static_k.unflatten(0, q.shape[:2])
    v = v if static_v is None else static_v.unflatten(0, q.shape[:2])
    is_causal = is_causal and key_padding_mask is None and not need_weights
    mask = _merge_masks(None if is_causal else attn_mask, key_padding_mask, q, k, is_batched)
    if layer.bias_k is not None:
        k, v, mask = _append_position(k, v, mask, layer.bias_k, layer.bias_v)
    if layer.add_zero_attn:
        k, v, mask = _append_position(k, v, mask, *k.new_zeros(2, layer.embed_dim))

    dropout, weights = layer.dropout if layer.training else 0.0, None
    if need_weights:
        scores = (q * q.size(3) ** -0.5) @ k.transpose(2, 3)
        weights = aten.dropout((scores if mask is None else scores + mask).softmax(3), dropout, True)
        mixed = weights @ v
        weights = weights.mean(1) if average_attn_weights else weights
        weights = weights if is_batched else weights.squeeze(0)
    else:
        mixed = aten.scaled_dot_product_attention(q, k, v, mask, dropout, is_causal)
    mixed = (mixed.transpose(1, 2) if batch_first else mixed.permute(2, 0, 1, 3)).flatten(2)
    mixed = mixed if is_batched else mixed.squeeze(0)
    if hasattr(layer.out_proj, "compressed"):  # reading its `weight` would expand it
        return layer.out_proj.forward(mixed), weights
    return aten.linear(mixed, layer.out_proj.weight, layer.out_proj.bias), weights


def _check_shapes(layer: Any, query: Tensor, key: Tensor, value: Tensor) -> None:
    batch = 0 if layer.batch_first else 1
    if query.ndim not in (2, 3) or not query.ndim == key.ndim == value.ndim:
        problem = "all must have 2 dimensions, or all 3"
    elif query.size(-1) != layer.embed_dim:
        problem = f"the query's last dimension must be {layer.embed_dim}"
    elif key is not value and not key.is_nested and key.shape[:-1] != value.shape[:-1]:
        problem = "the key and value differ in length or batch size"
    elif query.ndim == 3 and query.size(batch) != key.size(batch):
        problem = "the query and key differ in batch size"
    else:
        return
    shapes = f"query {list(query._spec.shape)}, key {list(key._spec.shape)} and value {list(value._spec.shape)}"
    raise AssertionError(f"multi-head attention: {problem}; got {shapes}")


def _project(layer: Any, query: Tensor, key: Tensor, value: Tensor) -> list[Tensor]:
    """The projections, each with its last dimension split into heads. Unbatched inputs get a batch of one."""
    packed, bias = layer.in_proj_weight, layer.in_proj_bias

    def split(projected: Tensor, *parts: int) -> Tensor:
        heads = projected.unflatten(-1, (*parts, layer.num_heads, layer.embed_dim // layer.num_heads))
        return heads if query.ndim == 3 else heads.unsqueeze(0)

    if packed is not None and query is key and key is value:
        # Unbinding in this layout makes the gradient one stack, which is already as the projection wants it.
        return list(split(aten.linear(query, packed, bias), 3).unbind(2))
    weights = (layer.q_proj_weight, layer.k_proj_weight, layer.v_proj_weight) if packed is None else packed.chunk(3)
    parts = zip((query, key, value), weights, (None,) * 3 if bias is None else bias.chunk(3), strict=True)
    return [split(aten.linear(x, weight, shift)) for x, weight, shift in parts]


def additive_mask(name: str, mask: Tensor, dtype: dtypes.dtype) -> Tensor:
    """A mask to add to the scores. In a boolean one, True forbids attention."""
    if mask.dtype is dtypes.bool:
        return aten.zeros_like(mask, dtype=dtype).masked_fill_(mask, -math.inf)
    if not mask.is_floating_point():
        raise AssertionError(f"multi-head attention: {name} must be boolean or floating, got {mask.dtype.name}")
    return mask.to(dtype)


def _merge_masks(
    attn_mask: Tensor | None, key_padding_mask: Tensor | None, q: Tensor, k: Tensor, is_batched: bool
) -> Tensor | None:
    if attn_mask is None and key_padding_mask is None:
        return None
    (batch, heads, targets, _), sources = q.shape, k.shape[2]
    mask = None
    if attn_mask is not None:
        if attn_mask.shape not in (allowed := ((targets, sources), (batch * heads, targets, sources))):
            raise RuntimeError(
                f"multi-head attention: attn_mask must have shape {list(allowed[0])} or {list(allowed[1])}, "
                f"got {list(attn_mask.shape)}"
            )
        mask = additive_mask("attn_mask", attn_mask, q.dtype)
        mask = mask if mask.ndim == 2 else mask.unflatten(0, (batch, heads))
    if key_padding_mask is not None:
        if key_padding_mask.shape != (expected := (batch, sources) if is_batched else (sources,)):
            raise AssertionError(
                f"multi-head attention: key_padding_mask must have shape {list(expected)}, "
                f"got {list(key_padding_mask.shape)}"
            )
        padding = additive_mask("key_padding_mask", key_padding_mask, q.dtype).reshape(batch, 1, 1, sources)
        mask = padding if mask is None else mask + padding
    return mask


def _append_position(
    k: Tensor, v: Tensor, mask: Tensor | None, key: Tensor, value: Tensor
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Give every sequence one more key and value, which every query may attend to."""
    batch, heads, _, channels = k.shape
    k = aten.cat([k, key.reshape(heads, 1, channels).expand(batch, -1, -1, -1)], 2)
    v = aten.cat([v, value.reshape(heads, 1, channels).expand(batch, -1, -1, -1)], 2)
    return k, v, None if mask is None else aten.constant_pad_nd(mask, (0, 1))
