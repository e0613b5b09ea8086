"""Pooling layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.nn import functional as F
from jittensor.nn.modules.module import Module
from jittensor.nn.modules.utils import Sizes, per_dimension

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d", "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "FractionalMaxPool2d", "FractionalMaxPool3d",
    "LPPool1d", "LPPool2d", "LPPool3d", "MaxPool1d", "MaxPool2d", "MaxPool3d", "MaxUnpool1d", "MaxUnpool2d",
    "MaxUnpool3d",
]  # fmt: skip


class _MaxPoolNd(Module):
    _function: Callable[..., Any]

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation, self.return_indices, self.ceil_mode = padding, dilation, return_indices, ceil_mode

    def forward(self, input: Tensor) -> Any:
        return type(self)._function(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        )

    def extra_repr(self) -> str:
        return self._settings("kernel_size stride padding dilation ceil_mode")


class _AvgPoolNd(Module):
    _function: Callable[..., Tensor]

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, kernel_size if stride is None else stride, padding
        self.ceil_mode, self.count_include_pad, self.divisor_override = ceil_mode, count_include_pad, divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return type(self)._function(input, *window, self.ceil_mode, self.count_include_pad, self.divisor_override)

    def extra_repr(self) -> str:
        return self._settings("kernel_size stride padding")


class _AdaptiveAvgPoolNd(Module):
    _function: Callable[..., Tensor]

    def __init__(self, output_size: int | tuple[int | None, ...]) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return type(self)._function(input, self.output_size)

    def extra_repr(self) -> str:
        return self._settings("output_size")


class MaxPool1d(_MaxPoolNd):
    """The maximum of each window of (N, C, L)."""

    _function = F.max_pool1d


class MaxPool2d(_MaxPoolNd):
    """The maximum of each window of (N, C, H, W)."""

    _function = F.max_pool2d


class MaxPool3d(_MaxPoolNd):
    """The maximum of each window of (N, C, D, H, W)."""

    _function = F.max_pool3d


class AvgPool1d(_AvgPoolNd):
    """The mean of each window of (N, C, L)."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        stride = None if stride is None else per_dimension(stride, 1)
        super().__init__(per_dimension(kernel_size, 1), stride, per_dimension(padding, 1), ceil_mode, count_include_pad)

    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool1d(input, self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad)


class AvgPool2d(_AvgPoolNd):
    """The mean of each window of (N, C, H, W)."""

    _function = F.avg_pool2d


class AvgPool3d(_AvgPoolNd):
    """The mean of each window of (N, C, D, H, W)."""

    _function = F.avg_pool3d


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """Means of (N, C, L), over the windows that give a result of `output_size`."""

    _function = F.adaptive_avg_pool1d


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """Means of (N, C, H, W), over the windows that give a result of `output_size`."""

    _function = F.adaptive_avg_pool2d


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """Means of (N, C, D, H, W), over the windows that give a result of `output_size`."""

    _function = F.adaptive_avg_pool3d


class _AdaptiveMaxPoolNd(Module):
    _function: Callable[..., Any]

    def __init__(self, output_size: int | tuple[int | None, ...], return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices

    def forward(self, input: Tensor) -> Any:
        return type(self)._function(input, self.output_size, self.return_indices)

    def extra_repr(self) -> str:
        return self._settings("output_size")


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """Maxima of (N, C, L), over the windows that give a result of `output_size`."""

    _function = F.adaptive_max_pool1d


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """Maxima of (N, C, H, W), over the windows that give a result of `output_size`."""

    _function = F.adaptive_max_pool2d


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """Maxima of (N, C, D, H, W), over the windows that give a result of `output_size`."""

    _function = F.adaptive_max_pool3d


class _LPPoolNd(Module):
    _function: Callable[..., Tensor]

    def __init__(
        self, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size, self.stride, self.ceil_mode = norm_type, kernel_size, stride, ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        return type(self)._function(input, float(self.norm_type), self.kernel_size, self.stride, self.ceil_mode)

    def extra_repr(self) -> str:
        return self._settings("norm_type kernel_size stride ceil_mode")


class LPPool1d(_LPPoolNd):
    """The root of the sum of powers of each window of (N, C, L)."""

    _function = F.lp_pool1d


class LPPool2d(_LPPoolNd):
    """The root of the sum of powers of each window of (N, C, H, W)."""

    _function = F.lp_pool2d


class LPPool3d(_LPPoolNd):
    """The root of the sum of powers of each window of (N, C, D, H, W)."""

    _function = F.lp_pool3d


class _MaxUnpoolNd(Module):
    _rank: int
    _function: Callable[..., Tensor]

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__()
        self.kernel_size, self.padding = per_dimension(kernel_size, self._rank), per_dimension(padding, self._rank)
        self.stride = self.kernel_size if stride is None else per_dimension(stride, self._rank)

    def forward(self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        return type(self)._function(input, indices, self.kernel_size, self.stride, self.padding, output_size)

    def extra_repr(self) -> str:
        return self._settings("kernel_size stride padding")


class MaxUnpool1d(_MaxUnpoolNd):
    """Puts the results of `MaxPool1d` back at their indices, among zeros."""

    _rank, _function = 1, F.max_unpool1d


class MaxUnpool2d(_MaxUnpoolNd):
    """Puts the results of `MaxPool2d` back at their indices, among zeros."""

    _rank, _function = 2, F.max_unpool2d


class MaxUnpool3d(_MaxUnpoolNd):
    """Puts the results of `MaxPool3d` back at their indices, among zeros."""

    _rank, _function = 3, F.max_unpool3d


class _FractionalMaxPoolNd(Module):
    _rank: int
    _function: Callable[..., Any]

    def __init__(
        self,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: float | tuple[float, ...] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.return_indices = per_dimension(kernel_size, self._rank), return_indices
        self.output_size = None if output_size is None else per_dimension(output_size, self._rank)
        self.output_ratio = None if output_ratio is None else per_dimension(output_ratio, self._rank)
        self.register_buffer("_random_samples", _random_samples)
        if min(self.kernel_size) < 1:
            raise ValueError(f"{type(self).__name__}: kernel_size must be positive, got {kernel_size}")
        if (output_size is None) == (output_ratio is None):
            raise ValueError(f"{type(self).__name__}: give exactly one of output_size and output_ratio")
        if not all(0 < ratio < 1 for ratio in self.output_ratio or ()):
            raise ValueError(f"{type(self).__name__}: output_ratio must be between 0 and 1, got {output_ratio}")

    def forward(self, input: Tensor) -> Any:
        return type(self)._function(
            input, self.kernel_size, self.output_size, self.output_ratio, self.return_indices, self._random_samples
        )


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    """Maxima of (N, C, H, W), over windows at random steps."""

    _rank, _function = 2, F.fractional_max_pool2d


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    """Maxima of (N, C, D, H, W), over windows at random steps."""

    _rank, _function = 3, F.fractional_max_pool3d
