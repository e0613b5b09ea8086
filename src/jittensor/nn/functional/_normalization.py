from __future__ import annotations

import math
from collections.abc import Sequence

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "local_response_norm", "rms_norm"]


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


def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Normalise each of `num_groups` groups of channels in each sample, then scale and shift each channel."""
    if input.ndim > 1 and input.numel() == num_groups > 0 and not input.shape[1] % num_groups:
        raise ValueError(f"group_norm: it needs more than 1 value per group, got shape {list(input.shape)}")
    return aten.group_norm(input, num_groups, weight, bias, eps)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each sample: by its own statistics, which update the running ones, or else by those."""
    if use_input_stats and math.prod(input.shape[2:]) == 1:
        raise ValueError(f"instance_norm: training needs more than 1 spatial element, got shape {list(input.shape)}")
    return aten.instance_norm(input, weight, bias, running_mean, running_var, use_input_stats, momentum, eps, False)


def local_response_norm(input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    """Divide by `(k + alpha * mean) ** beta`, where `mean` is that of the squares in `size` neighbouring channels."""
    if input.ndim < 3:
        raise ValueError(f"local_response_norm: the input must have at least 3 dimensions, got {list(input.shape)}")
    if not input.numel():
        return input
    if size <= 0:
        raise RuntimeError(f"local_response_norm: size must be positive, got {size}")
    is_half = input.is_floating_point() and input.dtype.itemsize < 4
    x, (batch, channels) = input.to(dtypes.float32) if is_half else input, input.shape[:2]
    means = aten.avg_pool2d((x * x).reshape(batch, 1, channels, -1), (size, 1), 1, (size // 2, 0))
    means = means if size % 2 else means.narrow(2, 0, channels)
    result = x * (means.reshape(x.shape) * alpha + k).pow(-beta)
    return result.to(input.dtype) if is_half else result
