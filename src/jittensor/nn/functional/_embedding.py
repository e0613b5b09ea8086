from __future__ import annotations

import warnings

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.binding import bind_function

__all__ = ["embedding", "embedding_bag", "one_hot"]

_BAG_MODES = ("sum", "mean", "max")

one_hot = bind_function("one_hot")


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The row of `weight` for each index in `input`.

    The row `padding_idx` gets no gradient. With `max_norm`, longer rows are first scaled down, in `weight` itself.
    """
    if padding_idx is None:
        padding_idx = -1
    elif padding_idx:
        if not -len(weight) <= padding_idx < len(weight):
            raise AssertionError(f"embedding: padding_idx {padding_idx} is not within the {len(weight)} rows")
        padding_idx %= len(weight)
    if max_norm is not None:
        aten.embedding_renorm_(weight.detach(), input, max_norm, norm_type)
    return aten.embedding(weight, input, padding_idx, scale_grad_by_freq, sparse)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The `sum`, `mean` or `max` of the rows of `weight` that each bag of indices lists; zeros for an empty bag.

    A bag is a row of a matrix `input`, or the part of a vector from one of `offsets` to the next. The index
    `padding_idx` is left out. With `max_norm`, longer rows are first scaled down, in `weight` itself.
    """
    if input.is_floating_point() and weight.dtype is dtypes.int64:
        warnings.warn("embedding_bag: the order (weight, input) is deprecated; pass input first", stacklevel=2)
        input, weight = weight, input
    if mode not in _BAG_MODES:
        raise ValueError(f"embedding_bag: mode must be one of {', '.join(_BAG_MODES)}, not {mode!r}")
    if mode == "max" and (scale_grad_by_freq or sparse):
        raise ValueError("embedding_bag: the mode max supports neither scale_grad_by_freq nor sparse")
    if weight.ndim != 2:
        raise ValueError(f"embedding_bag: weight must be a matrix, but has shape {list(weight.shape)}")
    if per_sample_weights is not None:
        if per_sample_weights.shape != input.shape:
            shapes = f"{list(input.shape)}, not {list(per_sample_weights.shape)}"
            raise ValueError(f"embedding_bag: per_sample_weights must have the shape of input, {shapes}")
        if mode != "sum":
            raise NotImplementedError("embedding_bag: per_sample_weights are only supported in the mode sum")
        per_sample_weights = per_sample_weights.reshape(-1)
    if input.ndim == 2 and offsets is None:
        offsets = aten.arange(len(input), device=input.device) * input.shape[1]
        input, include_last_offset = input.reshape(-1), False
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        expected = "a vector with a vector of offsets, or a matrix without offsets"
        raise ValueError(f"embedding_bag: input must be {expected}, but has shape {list(input.shape)}")
    if max_norm is not None:
        aten.embedding_renorm_(weight.detach(), input, max_norm, norm_type)
    options = (scale_grad_by_freq, _BAG_MODES.index(mode), sparse, per_sample_weights, include_last_offset, padding_idx)
    return aten.embedding_bag(weight, input, offsets, *options)[0]
