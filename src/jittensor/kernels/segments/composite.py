from __future__ import annotations

from typing import Any

from jittensor.core.shapes import wrap_dim
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator, private
from jittensor.kernels.index.meta import INDEX_TYPES


def segment_reduce(
    data: Tensor,
    reduce: str,
    lengths: Tensor | None,
    indices: Tensor | None,
    offsets: Tensor | None,
    axis: int,
    unsafe: bool,
    initial: float | None,
) -> Tensor:
    given = lengths if offsets is None else offsets
    if given is None or indices is not None:
        raise RuntimeError("expected lengths or offsets; indices are not supported")
    if wrap_dim(axis, data.ndim) != given.ndim - 1:
        raise RuntimeError("the axis must be the last dimension of the lengths or offsets")
    covers = offsets is None and not unsafe
    if covers and not given.shape[-1] and data.numel():
        raise RuntimeError(f"there are no segments to cover the {data.size(axis)} rows")
    if offsets is None and given.dtype in INDEX_TYPES:
        given = aten.constant_pad_nd(given, (1, 0)).cumsum(-1)
    return private.reduce_segments(data, given, reduce, initial, covers)


def embedding_bag(*arguments: Any) -> tuple[Tensor, ...]:
    return operator("_embedding_bag").call(*arguments, -1)


def embedding_bag_with_padding(weight: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    *others, padding_idx = arguments
    if padding_idx is None:
        return embedding_bag(weight, *others)
    if not -weight.size(0) <= padding_idx < len(weight):
        raise RuntimeError(f"padding_idx {padding_idx} is not within the {len(weight)} rows")
    return operator("_embedding_bag").call(weight, *others, padding_idx % len(weight))
