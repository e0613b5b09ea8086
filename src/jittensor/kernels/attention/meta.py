from __future__ import annotations

from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape, broadcast_shapes, broadcast_strides, dense_strides, memory_order
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar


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
        if query.device.type == "cuda":
            raise NotImplementedError("the CUDA kernels have no dropout")
    batch = batch_shape(query, key, value, mask, enable_gqa)
    if enable_gqa and key.shape[-3] != value.shape[-3]:
        raise RuntimeError("key and value must have the same number of heads")
    statistics = query.new((*batch, 2, query.shape[-2]), dtypes.compute_type(query.dtype))
    return _laid_out_like(query, batch, value.shape[-1]), statistics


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
    if [each.shape for each in (grad, output, statistics)] != [result.shape, result.shape, saved.shape]:
        raise RuntimeError("the gradient and the saved results do not match the operands")
    batch = result.shape[:-2]
    shared = (*batch[:-1], key.shape[-3]) if enable_gqa else batch
    return tuple([_laid_out_like(x, dims, x.shape[-1]) for x, dims in ((query, batch), (key, shared), (value, shared))])
