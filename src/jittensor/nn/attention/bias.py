"""Causal masks for `scaled_dot_product_attention` that are never made."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten
from jittensor.kernels.attention.composite import ImplicitMask, per_query_head
from jittensor.kernels.attention.meta import batch_shape

__all__ = ["CausalBias", "CausalVariant", "causal_lower_right", "causal_upper_left"]


class CausalVariant(IntEnum):
    """The corner of the scores in which the triangle's diagonal lies."""

    UPPER_LEFT = 1
    LOWER_RIGHT = 2


class CausalBias(ImplicitMask):
    """An `attn_mask` that hides the keys after a diagonal. As a tensor it is empty."""

    variant: CausalVariant
    seq_len_q: int
    seq_len_kv: int

    def __new__(cls, variant: CausalVariant, seq_len_q: int, seq_len_kv: int) -> CausalBias:
        if not isinstance(variant, CausalVariant):
            raise AssertionError(f"CausalBias: expected a CausalVariant, got {type(variant).__name__}")
        bias = detached(aten.empty(0), cls)
        bias.variant, bias.seq_len_q, bias.seq_len_kv = variant, seq_len_q, seq_len_kv
        return bias

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, *options: Any) -> Tensor:
        dropout_p, is_causal, scale, enable_gqa = options
        if is_causal:
            raise ValueError("a CausalBias must not be given together with is_causal")
        if not self._diagonal():
            return aten.scaled_dot_product_attention(
                query, key, value, None, dropout_p, True, scale=scale, enable_gqa=enable_gqa
            )
        batch = batch_shape(query._spec, key._spec, value._spec, None, enable_gqa)
        if (query.shape[-2], key.shape[-2]) != (self.seq_len_q, self.seq_len_kv):
            raise RuntimeError(f"the CausalBias is for {self.seq_len_q} queries and {self.seq_len_kv} keys")
        if enable_gqa and key.shape[-3] != value.shape[-3]:
            key, value = per_query_head(key, query, True), per_query_head(value, query, True)
        shared = (*batch[:-1], key.shape[-3]) if enable_gqa else batch
        operands = [_in_four_dimensions(x, dims) for x, dims in ((query, batch), (key, shared), (value, shared))]
        output = aten._scaled_dot_product_flash_attention(*operands, dropout_p, True, scale=scale)[0]
        return output.reshape(*batch, *output.shape[2:])

    def _diagonal(self) -> int:
        return self.seq_len_kv - self.seq_len_q if self.variant is CausalVariant.LOWER_RIGHT else 0

    def __repr__(self) -> str:
        return repr(aten.ones((self.seq_len_q, self.seq_len_kv), dtype=dtypes.bool).tril(self._diagonal()))


def _in_four_dimensions(x: Tensor, batch: tuple[int, ...]) -> Tensor:
    return x.expand(1, 1, *batch, -1, -1).flatten(0, -4)


def causal_upper_left(*size: int) -> CausalBias:
    """The mask for `(queries, keys)` with which query i sees keys 0 to i, as with `is_causal`."""
    return CausalBias(CausalVariant.UPPER_LEFT, *size)


def causal_lower_right(*size: int) -> CausalBias:
    """The mask for `(queries, keys)` with which the last query sees every key, and each before it one fewer."""
    return CausalBias(CausalVariant.LOWER_RIGHT, *size)
