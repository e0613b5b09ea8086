from __future__ import annotations

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.binding import bind_function

__all__ = ["embedding", "one_hot"]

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
