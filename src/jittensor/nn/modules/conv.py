"""Convolution layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.nn import functional as F
from jittensor.nn.modules.lazy import _LazyLayer
from jittensor.nn.modules.linear import init_affine
from jittensor.nn.modules.module import Module
from jittensor.nn.modules.utils import Sizes, per_dimension
from jittensor.nn.parameter import new_parameter

__all__ = [
    "Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d", "LazyConv1d", "LazyConv2d",
    "LazyConv3d", "LazyConvTranspose1d", "LazyConvTranspose2d", "LazyConvTranspose3d",
]  # fmt: skip


class _ConvNd(Module):
    transposed = False
    _rank: int
    _function: Callable[..., Tensor]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = per_dimension(kernel_size, self._rank)
        self.stride = per_dimension(stride, self._rank)
        self.padding: Any = padding if isinstance(padding, str) else per_dimension(padding, self._rank)
        self.dilation = per_dimension(dilation, self._rank)
        self.output_padding = (0,) * self._rank
        self.padding_mode = padding_mode
        if problem := self._invalid_setting():
            raise ValueError(f"{type(self).__name__}: {problem}")
        self.weight = new_parameter(self._weight_shape(), device, dtype)
        self.register_parameter("bias", new_parameter((out_channels,), device, dtype, bias))
        self.reset_parameters()

    def _weight_shape(self) -> tuple[int, ...]:
        outer, inner = (
            (self.in_channels, self.out_channels) if self.transposed else (self.out_channels, self.in_channels)
        )
        return outer, inner // self.groups, *self.kernel_size

    def _invalid_setting(self) -> str | None:
        modes = ("zeros",) if self.transposed else ("zeros", "reflect", "replicate", "circular")
        if self.groups < 1 or self.in_channels % self.groups or self.out_channels % self.groups:
            return f"groups must be positive and divide {self._settings('in_channels out_channels')}, got {self.groups}"
        if isinstance(self.padding, str) and (self.transposed or self.padding not in ("same", "valid")):
            return f"invalid padding {self.padding!r}"
        if self.padding == "same" and set(self.stride) != {1}:
            return "padding='same' is not supported for strided convolutions"
        if self.padding_mode not in modes:
            return f"padding_mode must be one of {modes}, got {self.padding_mode!r}"
        return None

    def reset_parameters(self) -> None:
        init_affine(self.weight, self.bias)

    def _margins(self) -> list[int]:
        """The padding in the order that `pad` takes: before and after, from the last dimension to the first."""
        if isinstance(self.padding, str):
            reach = zip(self.dilation, self.kernel_size, strict=True)
            totals = [step * (size - 1) * (self.padding == "same") for step, size in reach]
        else:
            totals = [2 * side for side in self.padding]
        return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._margins(), self.padding_mode), 0
        return type(self)._function(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._rank, (1,) * self._rank
        usual = {"padding": zeros, "dilation": ones, "output_padding": zeros, "groups": 1}
        parts = [f"{self.in_channels}, {self.out_channels}", self._settings("kernel_size stride")]
        parts += [self._settings(name) for name, value in usual.items() if getattr(self, name) != value]
        parts += ["bias=False"] * (self.bias is None)
        parts += [self._settings("padding_mode")] * (self.padding_mode != "zeros")
        return ", ".join(parts)


class _ConvTransposeNd(_ConvNd):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias, padding_mode, device, dtype
        )
        self.output_padding = per_dimension(output_padding, self._rank)

    def _padding_for(self, input: Tensor, output_size: Sequence[int]) -> list[int]:
        """The `output_padding` that gives a result of this size."""
        name, rank = type(self).__name__, self._rank
        if len(output_size) not in (rank, input.ndim):
            raise ValueError(f"{name}: output_size must have {rank} or {input.ndim} elements, got {len(output_size)}")
        settings = zip(input.shape[-rank:], self.stride, self.padding, self.dilation, self.kernel_size, strict=True)
        least = [
            (size - 1) * stride - 2 * pad + step * (kernel - 1) + 1 for size, stride, pad, step, kernel in settings
        ]
        extra = [size - low for size, low in zip(output_size[-rank:], least, strict=True)]
        if not all(0 <= more < stride for more, stride in zip(extra, self.stride, strict=True)):
            raise ValueError(f"{name}: output_size {list(output_size)} must be {least} plus less than the stride")
        return extra

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self.output_padding if output_size is None else self._padding_for(input, output_size)
        function = type(self)._function
        return function(input, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation)


class Conv1d(_ConvNd):
    """A convolution of (N, C, L), with or without N."""

    _rank, _function = 1, F.conv1d


class Conv2d(_ConvNd):
    """A convolution of (N, C, H, W), with or without N."""

    _rank, _function = 2, F.conv2d


class Conv3d(_ConvNd):
    """A convolution of (N, C, D, H, W), with or without N."""

    _rank, _function = 3, F.conv3d


class ConvTranspose1d(_ConvTransposeNd):
    """The transpose of `Conv1d`: a stride enlarges the input."""

    _rank, _function = 1, F.conv_transpose1d


class ConvTranspose2d(_ConvTransposeNd):
    """The transpose of `Conv2d`: a stride enlarges the input."""

    _rank, _function = 2, F.conv_transpose2d


class ConvTranspose3d(_ConvTransposeNd):
    """The transpose of `Conv3d`: a stride enlarges the input."""

    _rank, _function = 3, F.conv_transpose3d


class _LazyChannels(_LazyLayer, _ConvNd):
    def _fit(self, input: Tensor) -> dict[str, tuple[int, ...]]:
        name, rank = type(self).__name__, self._rank
        if input.ndim not in (rank + 1, rank + 2):
            raise RuntimeError(f"{name}: expected {rank + 1}D or {rank + 2}D input, got shape {list(input.shape)}")
        self.in_channels = input.shape[-rank - 1]
        if problem := self._invalid_setting():
            raise ValueError(f"{name}: {problem}")
        return {"weight": self._weight_shape(), "bias": (self.out_channels,)}


class _LazyConvNd(_LazyChannels):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            0, out_channels, kernel_size, stride, padding, dilation, groups, bias, padding_mode, device, dtype
        )


class _LazyConvTransposeNd(_LazyChannels):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        window = kernel_size, stride, padding, output_padding
        super().__init__(0, out_channels, *window, groups, bias, dilation, padding_mode, device, dtype)


class LazyConv1d(_LazyConvNd, Conv1d):
    """`Conv1d`, with the `in_channels` of its first input."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyConvNd, Conv2d):
    """`Conv2d`, with the `in_channels` of its first input."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyConvNd, Conv3d):
    """`Conv3d`, with the `in_channels` of its first input."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyConvTransposeNd, ConvTranspose1d):
    """`ConvTranspose1d`, with the `in_channels` of its first input."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyConvTransposeNd, ConvTranspose2d):
    """`ConvTranspose2d`, with the `in_channels` of its first input."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyConvTransposeNd, ConvTranspose3d):
    """`ConvTranspose3d`, with the `in_channels` of its first input."""

    cls_to_become = ConvTranspose3d
