"""Layers that normalise each channel of each sample."""

from __future__ import annotations

import warnings
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.nn import functional as F
from jittensor.nn.modules.batchnorm import _LazyNormBase, _NormBase

__all__ = [
    "InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d", "LazyInstanceNorm1d", "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
]  # fmt: skip


class _InstanceNorm(_NormBase):
    """Uses each sample's own statistics, but in evaluation the running ones, if it tracks them."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        if (channels := input.shape[self._channel_dim]) != self.num_features:
            message = f"{type(self).__name__}: num_features is {self.num_features}, but the input has {channels}"
            if self.affine:
                raise ValueError(message)
            warnings.warn(message, stacklevel=3)
        is_single = input.ndim == self._ranks[0]
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        from_input = self.training or not self.track_running_stats
        output = F.instance_norm(
            input[None] if is_single else input, *tensors, from_input, self.momentum or 0.0, self.eps
        )
        return output[0] if is_single else output


class InstanceNorm1d(_InstanceNorm):
    """Instance normalisation of (N, C, L), with or without N."""

    _ranks, _channel_dim = (2, 3), -2


class InstanceNorm2d(_InstanceNorm):
    """Instance normalisation of (N, C, H, W), with or without N."""

    _ranks, _channel_dim = (3, 4), -3


class InstanceNorm3d(_InstanceNorm):
    """Instance normalisation of (N, C, D, H, W), with or without N."""

    _ranks, _channel_dim = (4, 5), -4


class LazyInstanceNorm1d(_LazyNormBase, InstanceNorm1d):
    """`InstanceNorm1d`, with the `num_features` of its first input."""

    cls_to_become = InstanceNorm1d


class LazyInstanceNorm2d(_LazyNormBase, InstanceNorm2d):
    """`InstanceNorm2d`, with the `num_features` of its first input."""

    cls_to_become = InstanceNorm2d


class LazyInstanceNorm3d(_LazyNormBase, InstanceNorm3d):
    """`InstanceNorm3d`, with the `num_features` of its first input."""

    cls_to_become = InstanceNorm3d
