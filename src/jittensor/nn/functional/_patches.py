"""Images cut into patches, and their pixels and channels shuffled."""

from __future__ import annotations

from collections.abc import Sequence

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.binding import bind_function

__all__ = ["channel_shuffle", "fold", "native_channel_shuffle", "pixel_shuffle", "pixel_unshuffle", "unfold"]

Sizes = int | Sequence[int]

channel_shuffle = bind_function("channel_shuffle", "function")
native_channel_shuffle = bind_function("native_channel_shuffle", "function")
pixel_shuffle = bind_function("pixel_shuffle", "function")
pixel_unshuffle = bind_function("pixel_unshuffle", "function")


def unfold(input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1) -> Tensor:
    """Copies each sliding window of images into a column: the result is (batch, channels x window, windows)."""
    return aten.im2col(input, kernel_size, dilation, padding, stride)


def fold(
    input: Tensor, output_size: Sizes, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Adds each column to its sliding window of an image of `output_size`: the transpose of `unfold`."""
    return aten.col2im(input, output_size, kernel_size, dilation, padding, stride)
