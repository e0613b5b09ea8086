"""Max, average and power pooling, and unpooling."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, prod
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.binding import bind_function

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool1d_with_indices",
    "adaptive_max_pool2d",
    "adaptive_max_pool2d_with_indices",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_with_indices",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "fractional_max_pool2d",
    "fractional_max_pool2d_with_indices",
    "fractional_max_pool3d",
    "fractional_max_pool3d_with_indices",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool1d_with_indices",
    "max_pool2d",
    "max_pool2d_with_indices",
    "max_pool3d",
    "max_pool3d_with_indices",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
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
        raise ValueError(f"adaptive pooling: the input should have at least {len(output_size) + 1} dimensions")
    kept = input.shape[input.ndim - len(output_size) :]
    return [size if wanted is None else wanted for wanted, size in zip(output_size, kept, strict=True)]


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Resizes images by taking the means of evenly spread windows. A size of None keeps the input's."""
    return aten.adaptive_avg_pool2d(input, _filled_in(output_size, input))


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Resizes volumes by taking the means of evenly spread windows. A size of None keeps the input's."""
    return aten.adaptive_avg_pool3d(input, _filled_in(output_size, input))


def adaptive_max_pool1d(input: Tensor, output_size: Sizes, return_indices: bool = False) -> Any:
    """Resizes signals by taking the greatest element of evenly spread windows; `return_indices` adds its position."""
    found = aten.adaptive_max_pool1d(input, output_size)
    return found if return_indices else found[0]


def adaptive_max_pool1d_with_indices(
    input: Tensor, output_size: Sizes, return_indices: bool = False
) -> tuple[Tensor, Tensor]:
    """`adaptive_max_pool1d`, always with indices."""
    return adaptive_max_pool1d(input, output_size, True)


def adaptive_max_pool2d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """Resizes images by taking the greatest element of evenly spread windows; `return_indices` adds its position."""
    found = aten.adaptive_max_pool2d(input, _filled_in(output_size, input))
    return found if return_indices else found[0]


def adaptive_max_pool2d_with_indices(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> tuple[Tensor, Tensor]:
    """`adaptive_max_pool2d`, always with indices."""
    return adaptive_max_pool2d(input, output_size, True)


def adaptive_max_pool3d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """Resizes volumes by taking the greatest element of evenly spread windows; `return_indices` adds its position."""
    found = aten.adaptive_max_pool3d(input, _filled_in(output_size, input))
    return found if return_indices else found[0]


def adaptive_max_pool3d_with_indices(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> tuple[Tensor, Tensor]:
    """`adaptive_max_pool3d`, always with indices."""
    return adaptive_max_pool3d(input, output_size, True)


def _repeated(value: Any, rank: int) -> Any:
    return value if isinstance(value, Sequence) else (value,) * rank


def _fractional_max_pool(
    rank: int, input: Tensor, kernel_size: Sizes, output_size: Sizes | None, ratio: Any, samples: Tensor | None
) -> tuple[Tensor, Tensor]:
    name = f"fractional_max_pool{rank}d"
    if output_size is None:
        if ratio is None or len(ratios := _repeated(ratio, rank)) != rank:
            raise ValueError(f"{name}: it needs output_size, or one or {rank} numbers as output_ratio")
        output_size = [int(size * each) for size, each in zip(input.shape[-rank:], ratios, strict=False)]
    if samples is None:
        images, channels = (1, 1, *input.shape[:-rank])[-2:]
        samples = aten.rand((images, channels, rank), dtype=input.dtype, device=input.device)
    return getattr(aten, name)(input, kernel_size, output_size, samples)


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Shrinks images, to a size or by a ratio, by taking the greatest element of randomly spread windows."""
    found = _fractional_max_pool(2, input, kernel_size, output_size, output_ratio, _random_samples)
    return found if return_indices else found[0]


def fractional_max_pool2d_with_indices(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """`fractional_max_pool2d`, always with indices."""
    return _fractional_max_pool(2, input, kernel_size, output_size, output_ratio, _random_samples)


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Shrinks volumes, to a size or by a ratio, by taking the greatest element of randomly spread windows."""
    found = _fractional_max_pool(3, input, kernel_size, output_size, output_ratio, _random_samples)
    return found if return_indices else found[0]


def fractional_max_pool3d_with_indices(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """`fractional_max_pool3d`, always with indices."""
    return _fractional_max_pool(3, input, kernel_size, output_size, output_ratio, _random_samples)


def _unpooled_size(
    rank: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    output_size: Sequence[int] | None,
) -> list[int]:
    name = f"max_unpool{rank}d"
    taps, steps, pads = [_repeated(each, rank) for each in (kernel_size, stride or kernel_size, padding)]
    if input.ndim not in (rank + 1, rank + 2) or not len(taps) == len(steps) == len(pads) == rank:
        raise RuntimeError(f"{name}: expected a {rank + 1}D or {rank + 2}D input, and windows of {rank} dimensions")
    axes = zip(input.shape[-rank:], taps, steps, pads, strict=True)
    sizes = least = [(count - 1) * step + window - 2 * pad for count, window, step, pad in axes]
    if output_size is not None:
        sizes = list(output_size[-rank:])
        if len(output_size) not in (rank, rank + 2):
            raise ValueError(f"{name}: output_size must have {rank} or {rank + 2} items, but it is {list(output_size)}")
        if any(abs(size - usual) >= step for size, usual, step in zip(sizes, least, steps, strict=True)):
            raise ValueError(f"{name}: output_size {sizes} must be less than a stride away from {least}")
    if min(sizes) < 0:
        raise ValueError(f"{name}: the output's size {sizes} is negative")
    return sizes


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Puts the maxima from `max_pool1d` back at their indices, in signals of zeros."""
    sizes = _unpooled_size(1, input, kernel_size, stride, padding, output_size)
    return aten.max_unpool2d(input.unsqueeze(-2), indices.unsqueeze(-2), [1, *sizes]).squeeze(-2)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Puts the maxima from `max_pool2d` back at their indices, in images of zeros."""
    sizes = _unpooled_size(2, input, kernel_size, stride, padding, output_size)
    return aten.max_unpool2d(input, indices, sizes)


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Puts the maxima from `max_pool3d` back at their indices, in volumes of zeros."""
    sizes = _unpooled_size(3, input, kernel_size, stride, padding, output_size)
    return aten.max_unpool3d(input, indices, sizes, stride or kernel_size, padding)


def _lp_pool(
    rank: int, input: Tensor, power: float, kernel_size: Sizes, stride: Sizes | None, ceil_mode: bool
) -> Tensor:
    window = {"kernel_size": kernel_size, "stride": () if stride is None else stride, "ceil_mode": ceil_mode}
    if abs(power) == inf:
        largest = getattr(aten, f"max_pool{rank}d")
        return largest(input.abs(), **window) if power > 0 else -largest(-input.abs(), **window)
    root = 1 / power
    sums = getattr(aten, f"avg_pool{rank}d")(input.pow(power), **window) * prod(_repeated(kernel_size, rank))
    # The root's slope at 0 is infinite. Filling passes no gradient there.
    return sums.masked_fill(sums == 0, 0).pow(root)


def lp_pool1d(
    input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
) -> Tensor:
    """For each window of signals, the p-th root of the sum of its p-th powers. A sum of 0 has a gradient of 0."""
    return _lp_pool(1, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool2d(
    input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
) -> Tensor:
    """For each window of images, the p-th root of the sum of its p-th powers. A sum of 0 has a gradient of 0."""
    return _lp_pool(2, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool3d(
    input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
) -> Tensor:
    """For each window of volumes, the p-th root of the sum of its p-th powers. A sum of 0 has a gradient of 0."""
    return _lp_pool(3, input, norm_type, kernel_size, stride, ceil_mode)
