from __future__ import annotations

from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape, broadcast_shapes, broadcast_strides, dense_strides, memory_order
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.kernels.attention.sequences import Limits

_LONGEST_SEQUENCE = 1 << 29


def _check_operands(query: Spec, key: Spec, value: Spec, enable_gqa: bool) -> None:
    if not query.dtype is key.dtype is value.dtype or not query.dtype.is_floating_point:
        names = f"{query.dtype.name}, {key.dtype.name} and {value.dtype.name}"
        raise RuntimeError(f"query, key and value must have one floating dtype, but have {names}")
    rank = min(query.ndim, key.ndim, value.ndim)
    if rank < 2:
        raise RuntimeError("query, key and value must be at least 2-D")
    if enable_gqa and rank < 3:
        raise IndexError("with enable_gqa, query, key and value must be at least 3-D")
    if query.shape[-1] != key.shape[-1]:
        raise RuntimeError(f"queries have {query.shape[-1]} features, but keys have {key.shape[-1]}")
    if key.shape[-2] != value.shape[-2]:
        raise RuntimeError(f"there are {key.shape[-2]} keys, but {value.shape[-2]} values")


def batch_shape(query: Spec, key: Spec, value: Spec, mask: Spec | None, enable_gqa: bool) -> Shape:
    """Check the operands, and give the dimensions of the result but for the last two."""
    _check_operands(query, key, value, enable_gqa)
    batches = [each.shape[:-2] for each in (query, key, value)]
    if enable_gqa:
        heads = query.shape[-3]
        if any(batch[-1] != heads and (not batch[-1] or heads % batch[-1]) for batch in batches):
            raise RuntimeError("the numbers of heads in key and value must divide the number of heads in query")
        batches = [(*batch[:-1], heads) for batch in batches]
    batch = broadcast_shapes(*batches)
    if mask is not None:
        if mask.dtype not in (dtypes.bool, dtypes.float32, query.dtype):
            raise RuntimeError(f"attn_mask must be bool, float32 or {query.dtype.name}, but is {mask.dtype.name}")
        broadcast_strides(mask.shape, mask.strides, (*batch, query.shape[-2], key.shape[-2]))
    return batch


def _laid_out_like(model: Spec, batch: Shape, features: int) -> Spec:
    """With rows in the model's order, so that joining the heads again is a view if splitting them was one."""
    shape = (*batch, model.shape[-2], features)
    if shape[:-1] != model.shape[:-1]:
        return model.new(shape)
    order = memory_order(shape[:-1], model.strides[:-1])
    return model.restrided(shape, dense_strides(shape, (*order, len(order))))


def _check_dropout(seed: Spec, p: Scalar | None) -> None:
    if seed.shape or seed.dtype is not dtypes.int64 or p is None:
        raise RuntimeError("dropout takes a 0-d seed of int64, and a probability")
    p.check(lambda p: 0 <= p <= 1, "dropout probability has to be between 0 and 1, but got {}")


def dropout_factors(weights: Spec, seed: Spec, p: Scalar) -> Spec:
    _check_dropout(seed, p)
    if weights.ndim < 2 or not weights.dtype.is_floating_point:
        raise RuntimeError("the weights must be floating-point matrices")
    return weights.new()


def attention(
    query: Spec,
    key: Spec,
    value: Spec,
    mask: Spec | None,
    is_causal: bool,
    scale: Scalar | None,
    enable_gqa: bool,
    seed: Spec | None,
    dropout_p: Scalar | None,
) -> tuple[Spec, Spec]:
    if seed is not None:
        _check_dropout(seed, dropout_p)
    batch = batch_shape(query, key, value, mask, enable_gqa)
    if enable_gqa and key.shape[-3] != value.shape[-3]:
        raise RuntimeError("key and value must have the same number of heads")
    statistics = query.new((*batch, 2, query.shape[-2]), dtypes.compute_type(query.dtype))
    return _laid_out_like(query, batch, value.shape[-1]), statistics


def _check_saved(grad: Spec, output: Spec, statistics: Spec, result: Spec, saved: Spec) -> None:
    if [each.shape for each in (grad, output, statistics)] != [result.shape, result.shape, saved.shape]:
        raise RuntimeError("the gradient and the saved results do not match the operands")


def attention_backward(
    grad: Spec,
    output: Spec,
    statistics: Spec,
    query: Spec,
    key: Spec,
    value: Spec,
    mask: Spec | None,
    is_causal: bool,
    scale: Scalar | None,
    enable_gqa: bool,
    *dropout: Any,
) -> tuple[Spec, ...]:
    result, saved = attention(query, key, value, mask, is_causal, scale, enable_gqa, *dropout)
    _check_saved(grad, output, statistics, result, saved)
    batch = result.shape[:-2]
    shared = (*batch[:-1], key.shape[-3]) if enable_gqa else batch
    return tuple([_laid_out_like(x, dims, x.shape[-1]) for x, dims in ((query, batch), (key, shared), (value, shared))])


def limits_for(query: Shape, key: Shape, pages: Any, limits: tuple[int, ...]) -> Limits:
    """With lengths no greater than the operands allow, and the window's open sides, which are negative, as wide."""
    queries, keys, left, right, *flags = limits
    if len(query) == 4:
        queries, keys = query[1], key[1]
    elif queries < 0 or keys < 0:
        raise RuntimeError(f"the greatest lengths must not be negative, but are {queries} and {keys}")
    queries, keys = min(queries, query[-3]), min(keys, key[-3] * (1 if pages is None else pages.shape[1]))
    if max(queries, keys) > _LONGEST_SEQUENCE:
        raise RuntimeError(f"a sequence may have at most {_LONGEST_SEQUENCE} queries or keys")
    whole = queries + keys
    return Limits(queries, keys, *[whole if side < 0 else min(side, whole) for side in (left, right)], *flags)


def _check_integers(name: str, x: Spec | None, rank: int, length: int | None) -> None:
    if x is None:
        return
    if x.dtype not in (dtypes.int32, dtypes.int64) or x.ndim != rank:
        raise RuntimeError(f"{name} must be {rank}-D and int32 or int64, but are {x.ndim}-D and {x.dtype.name}")
    if length is not None and x.shape[0] != length:
        raise RuntimeError(f"{name} must have a length of {length}, but have {x.shape[0]}")


def count_sequences(
    query: Spec, key: Spec, value: Spec, query_offsets: Any, key_offsets: Any, key_counts: Any = None, pages: Any = None
) -> int:
    """Check how the operands are divided into sequences and heads."""
    if pages is None and (query_offsets is None) != (key_offsets is None):
        raise RuntimeError("offsets must be given for both queries and keys, or for neither")
    if pages is not None and (query_offsets is None or (key_offsets is None and key_counts is None)):
        raise RuntimeError("a block table needs the offsets of queries, and the offsets or the used counts of keys")
    ranks = (4, 4, 4) if query_offsets is None else (3, 3, 3) if pages is None else (3, 4, 4)
    if (query.ndim, key.ndim, value.ndim) != ranks:
        how = "without offsets" if query_offsets is None else "with offsets" if pages is None else "with a block table"
        raise RuntimeError(f"{how}, query must be {ranks[0]}-D, and key and value {ranks[1]}-D")
    _check_integers("the query offsets", query_offsets, 1, None)
    count = query.shape[0] if query_offsets is None else query_offsets.numel - 1
    if count < 0:
        raise RuntimeError("the offsets need one element more than there are sequences, but are empty")
    _check_integers("the key offsets", key_offsets, 1, count + 1)
    _check_integers("the used counts of keys", key_counts, 1, count)
    _check_integers("the block numbers", pages, 2, count)
    if query_offsets is None and key.shape[0] != count:
        raise RuntimeError(f"there are {count} sequences of queries, but {key.shape[0]} of keys")
    if pages is not None and not key.shape[1]:
        raise RuntimeError("a block must hold at least one key")
    if key.shape[:-1] != value.shape[:-1]:
        raise RuntimeError("key and value must have one shape, but for their features")
    heads, shared = query.shape[-2], key.shape[-2]
    if heads != shared and (not shared or heads % shared):
        raise RuntimeError("the number of heads in key and value must divide the number of heads in query")
    return count


def sequence_attention(
    query: Spec, key: Spec, value: Spec, bias: Spec | None, slopes: Spec | None, *rest: Any
) -> tuple[Spec, Spec]:
    *given, limits, _, seed, dropout_p = rest
    count = count_sequences(query, key, value, *given)
    _check_operands(query, key, value, False)
    heads, lengths = query.shape[-2], limits_for(query.shape, key.shape, given[-1], limits)[:2]
    if bias is not None:
        if bias.dtype not in (dtypes.float32, query.dtype):
            raise RuntimeError(f"the bias must be float32 or {query.dtype.name}, but is {bias.dtype.name}")
        broadcast_strides(bias.shape, bias.strides, (count, heads, *lengths))
    if slopes is not None and (not slopes.dtype.is_floating_point or slopes.shape not in ((heads,), (count, heads))):
        raise RuntimeError(f"alibi_slopes must be floating-point, with the shape ({heads},) or ({count}, {heads})")
    if seed is not None:
        _check_dropout(seed, dropout_p)
        if given[-1] is not None:
            raise NotImplementedError("there is no dropout with a block table")
    statistics = query.new((*query.shape[:-3], heads, 2, query.shape[-3]), dtypes.compute_type(query.dtype))
    return _laid_out_like(query, query.shape[:-2], value.shape[-1]), statistics


def sequence_attention_backward(grad: Spec, output: Spec, statistics: Spec, *arguments: Any) -> tuple[Spec, ...]:
    _check_saved(grad, output, statistics, *sequence_attention(*arguments))
    if arguments[1].ndim != arguments[0].ndim:
        raise NotImplementedError("it takes no block table")
    return tuple([_laid_out_like(x, x.shape[:-2], x.shape[-1]) for x in arguments[:3]])


def logsumexp(statistics: Spec, unseeing: Scalar) -> Spec:
    if statistics.shape[-2:-1] != (2,) or not statistics.dtype.is_floating_point:
        raise RuntimeError("the statistics must be floating-point, with two rows")
    return statistics.new((*statistics.shape[:-2], statistics.shape[-1]))
