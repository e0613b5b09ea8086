from __future__ import annotations

import math
from collections.abc import Sequence

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["batch_norm", "layer_norm", "rms_norm"]


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the last dimensions a mean of 0 and a variance of 1, then scale by `weight` and add `bias`."""
    return aten.layer_norm(input, normalized_shape, weight, bias, eps)


def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """Divide the last dimensions by their root mean square, then scale by `weight`."""
    if eps is None:  # a call with three arguments binds faster
        return aten.rms_norm(input, normalized_shape, weight)
    return aten.rms_norm(input, normalized_shape, weight, eps)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel: in training by the batch's statistics, which update the running ones; else by those."""
    if training and input.shape[0] == 1 and math.prod(input.shape[2:]) == 1:
        raise ValueError(f"batch_norm: training needs more than 1 value per channel, got shape {list(input.shape)}")
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"batch_norm: eps must be {'positive in training' if training else 'non-negative'}, got {eps}")
    return aten.batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps, False)
