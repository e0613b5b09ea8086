"""Attention whose scores and mask are Python functions of one position each.

The functions run under `vmap` over every position, so this takes memory for all the scores, and skips no blocks.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_
from typing import Any, NamedTuple

import jittensor
from jittensor.core import dtypes
from jittensor.core.promotion import promote_types
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = [
    "AuxOutput", "AuxRequest", "BlockMask", "and_masks", "create_block_mask", "create_mask", "flex_attention",
    "noop_mask", "or_masks",
]  # fmt: skip

_mask_mod_signature = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
_score_mod_signature = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]


class AuxRequest(NamedTuple):
    """What to return besides the result: each row's logsumexp, and its largest score."""

    lse: bool = False
    max_scores: bool = False


class AuxOutput(NamedTuple):
    lse: Tensor | None = None
    max_scores: Tensor | None = None


def noop_mask(batch: Tensor, head: Tensor, token_q: Tensor, token_kv: Tensor) -> Tensor:
    """Every query sees every key."""
    return batch.new_ones((), dtype=dtypes.bool)


def and_masks(*mask_mods: _mask_mod_signature) -> _mask_mod_signature:
    """A query sees a key if it does under all the masks."""
    return lambda *position: reduce(and_, [each(*position) for each in mask_mods], noop_mask(*position))


def or_masks(*mask_mods: _mask_mod_signature) -> _mask_mod_signature:
    """A query sees a key if it does under any of the masks."""
    return lambda *position: reduce(or_, [each(*position) for each in mask_mods], ~noop_mask(*position))


def _everywhere(function: Callable[..., Tensor], shape: tuple[int, ...], device: Any, *scores: Tensor) -> Tensor:
    for axis in reversed(range(4)):
        function = jittensor.vmap(function, (0,) * len(scores) + tuple([0 if at == axis else None for at in range(4)]))
    result = function(*scores, *[aten.arange(size, device=device) for size in shape])
    if result.ndim != 4:
        raise ValueError(f"flex_attention: a function must give one number for a position, not {result.shape[4:]}")
    return result


def create_mask(
    mod_fn: _mask_mod_signature, B: int | None, H: int | None, Q_LEN: int, KV_LEN: int, device: Any = None
) -> Tensor:
    """`mod_fn(batch, head, query, key)` at every position."""
    mask = _everywhere(mod_fn, (B or 1, H or 1, Q_LEN, KV_LEN), device)
    if mask.dtype is not dtypes.bool:
        raise TypeError(f"create_mask: the function must give a bool, not {mask.dtype.name}")
    return mask


def _sliced_away(*position: Tensor) -> Tensor:
    raise RuntimeError("flex_attention: after slicing a BlockMask, set its mask_mod")


@dataclass(init=False, eq=False)  # `compile` takes a dataclass apart, so a trace holds for the next such mask
class BlockMask:
    """A mask function with the lengths that it was made for. It has none of PyTorch's tables of blocks."""

    def __init__(self, mask_mod: _mask_mod_signature, shape: tuple[int, ...], block_size: tuple[int, int]) -> None:
        self.mask_mod, self._batches, self.seq_lengths, self.BLOCK_SIZE = mask_mod, shape[:2], shape[2:], block_size

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self._batches, *self.seq_lengths)

    def __getitem__(self, index: Any) -> BlockMask:
        """A copy for some blocks. As in PyTorch, the caller then sets `mask_mod` and `seq_lengths` to suit them."""
        part = copy.copy(self)
        part.mask_mod = _sliced_away
        return part

    __iter__ = None  # which would otherwise call `__getitem__` without end

    def to(self, device: Any) -> BlockMask:
        return copy.copy(self)

    def __repr__(self) -> str:
        return f"BlockMask(shape={self.shape})"


def create_block_mask(
    mask_mod: _mask_mod_signature,
    B: int | None,
    H: int | None,
    Q_LEN: int,
    KV_LEN: int,
    device: Any = None,
    BLOCK_SIZE: int | tuple[int, int] = 128,
    _compile: bool = False,
) -> BlockMask:
    """The mask in which a query sees a key if `mask_mod(batch, head, query, key)`."""
    block_size = (BLOCK_SIZE, BLOCK_SIZE) if isinstance(BLOCK_SIZE, int) else BLOCK_SIZE
    return BlockMask(mask_mod, (B or 1, H or 1, Q_LEN, KV_LEN), block_size)


def _check(query: Tensor, key: Tensor, value: Tensor, block_mask: BlockMask | None, enable_gqa: bool) -> None:
    if any(each.ndim != 4 for each in (query, key, value)):
        raise NotImplementedError("flex_attention: query, key and value must be [batch, heads, length, features]")
    if not query.dtype is key.dtype is value.dtype:
        raise ValueError("flex_attention: query, key and value must have one dtype")
    if query.shape[1] % key.shape[1] if enable_gqa else query.shape[1] != key.shape[1]:
        raise ValueError(f"flex_attention: {query.shape[1]} and {key.shape[1]} heads do not fit, with {enable_gqa=}")
    if block_mask is not None and tuple(block_mask.seq_lengths) != (lengths := (query.shape[2], key.shape[2])):
        raise ValueError(f"flex_attention: the mask was made for the lengths {block_mask.seq_lengths}, not {lengths}")


def flex_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score_mod: _score_mod_signature | None = None,
    block_mask: BlockMask | None = None,
    scale: float | None = None,
    enable_gqa: bool = False,
    return_lse: bool = False,
    kernel_options: Any = None,
    *,
    return_aux: AuxRequest | None = None,
) -> Any:
    """Attention on the scores `score_mod(score, batch, head, query, key)`. A query that sees no key gives zeros."""
    _check(query, key, value, block_mask, enable_gqa)
    shape = query.shape[0], query.shape[1], query.shape[2], key.shape[2]
    mask = None if block_mask is None else create_mask(block_mask.mask_mod, *shape, query.device)
    if score_mod is None and not return_lse and return_aux is None:
        return aten.scaled_dot_product_attention(query, key, value, mask, scale=scale, enable_gqa=enable_gqa)
    wide = promote_types(query.dtype, dtypes.float32)
    key, value = [each.repeat_interleave(shape[1] // each.shape[1], 1) for each in (key, value)]
    scores = query.to(wide) @ key.to(wide).mT * (query.shape[3] ** -0.5 if scale is None else scale)
    scores = scores if score_mod is None else _everywhere(score_mod, shape, query.device, scores).to(wide)
    scores = scores if mask is None else scores.masked_fill(~mask, -math.inf)
    largest = scores.detach().amax(-1)
    is_blind = largest == -math.inf
    scores = scores.masked_fill(is_blind[..., None], 0)  # so that neither pass makes a NaN
    result = (scores.softmax(-1).to(value.dtype) @ value).masked_fill(is_blind[..., None], 0)
    wanted = return_aux or AuxRequest(lse=return_lse)
    lse = scores.logsumexp(-1).masked_fill(is_blind, -math.inf) if wanted.lse else None
    if return_aux is not None:
        return result, AuxOutput(lse, largest if wanted.max_scores else None)
    return (result, lse) if return_lse else result
