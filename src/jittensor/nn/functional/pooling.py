"""Max and average pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.binding import bind_function

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "max_pool1d",
    "max_pool1d_with_indices",
    "max_pool2d",
    "max_pool2d_with_indices",
    "max_pool3d",
    "max_pool3d_with_indices",
]

Sizes = int | Sequence[int]
OutputSize = int | Sequence[int | None]

avg_pool1d = bind_function("avg_pool1d", "function")
avg_pool2d = bind_function("avg_pool2d", "function")
avg_pool3d = bind_function("avg_pool3d", "function")
adaptive_avg_pool1d = bind_function("adaptive_avg_pool1d", "function")


def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The greatest element in each window of signals, and with `return_indices` also its flat position."""
    pool = aten.max_pool1d_with_indices if return_indices else aten.max_pool1d
    return pool(input, kernel_size, () if stride is None else stride, padding, dilation, ceil_mode)


def max_pool1d_with_indices(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> tuple[Tensor, Tensor]:
    """`max_pool1d`, always with indices."""
    return max_pool1d(input, kernel_size, stride, padding, dilation, ceil_mode, True)


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The greatest element in each window of images, and with `return_indices` also its flat position."""
    pool = aten.max_pool2d_with_indices if return_indices else aten.max_pool2d
    return pool(input, kernel_size, () if stride is None else stride, padding, dilation, ceil_mode)


def max_pool2d_with_indices(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> tuple[Tensor, Tensor]:
    """`max_pool2d`, always with indices."""
    return max_pool2d(input, kernel_size, stride, padding, dilation, ceil_mode, True)


def max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The greatest element in each window of volumes, and with `return_indices` also its flat position."""
    pool = aten.max_pool3d_with_indices if return_indices else aten.max_pool3d
    return pool(input, kernel_size, () if stride is None else stride, padding, dilation, ceil_mode)


def max_pool3d_with_indices(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> tuple[Tensor, Tensor]:
    """`max_pool3d`, always with indices."""
    return max_pool3d(input, kernel_size, stride, padding, dilation, ceil_mode, True)


def _filled_in(output_size: OutputSize, input: Tensor) -> Any:
    if not isinstance(output_size, Sequence):
        return output_size
    if input.ndim <= len(output_size):
        raise ValueError(f"adaptive_avg_pool: the input should have at least {len(output_size) + 1} dimensions")
    kept = input.shape[input.ndim - len(output_size) :]
    return [size if wanted is None else wanted for wanted, size in zip(output_size, kept, strict=True)]


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Resizes images by taking the means of evenly spread windows. A size of None keeps the input's."""
    return aten.adaptive_avg_pool2d(input, _filled_in(output_size, input))


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Resizes volumes by taking the means of evenly spread windows. A size of None keeps the input's."""
    return aten.adaptive_avg_pool3d(input, _filled_in(output_size, input))
