from __future__ import annotations

from math import prod

from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.pool.windows import LIMIT, Window, check_input


def patches(sizes: Shape, kernel_size: Shape, dilation: Shape, padding: Shape, stride: Shape) -> tuple[Window, ...]:
    """The checked windows along the height and the width."""
    given = {"the size": sizes, "kernel_size": kernel_size, "dilation": dilation, "padding": padding, "stride": stride}
    for name, values in given.items():
        least = int(name not in ("the size", "padding"))
        if len(values) != 2 or min(values) < least or max(values) >= LIMIT:
            raise RuntimeError(f"{name} must be 2 integers from {least} to {LIMIT - 1}, but got {list(values)}")
    windows = [
        Window(size, (size + 2 * pad - gap * (taps - 1) - 1) // step + 1, taps, step, pad, gap)
        for size, taps, gap, pad, step in zip(*given.values(), strict=True)
    ]
    if min([window.outputs for window in windows]) < 1:
        raise RuntimeError(f"no window of {list(kernel_size)} taps fits in a padded image of size {list(sizes)}")
    return tuple(windows)


@keeps_dtype
def im2col(self: Spec, kernel_size: Shape, *options: Shape) -> Spec:
    check_input(self, 2, -3)
    rows, columns = patches(self.shape[-2:], kernel_size, *options)
    return self.new((*self.shape[:-3], self.shape[-3] * prod(kernel_size), rows.outputs * columns.outputs))


@keeps_dtype
def col2im(self: Spec, output_size: Shape, kernel_size: Shape, *options: Shape) -> Spec:
    check_input(self, 1, -2)
    rows, columns = patches(output_size, kernel_size, *options)
    channels, rest = divmod(self.shape[-2], prod(kernel_size))
    if rest:
        raise RuntimeError(f"expected the length of a column to be a multiple of the window's {prod(kernel_size)}")
    if self.shape[-1] != rows.outputs * columns.outputs:
        raise RuntimeError(f"expected a column for each of the {rows.outputs} x {columns.outputs} windows")
    return self.new((*self.shape[:-2], channels, *output_size))


def _check_shuffle(self: Spec, name: str, count: int) -> None:
    if self.ndim < 3:
        raise RuntimeError("expected an input of at least 3 dimensions")
    if count < 1:
        raise RuntimeError(f"{name} must be positive, but got {count}")


def _images(self: Spec, *sizes: int) -> Spec:
    result = self.new(self.shape[:-3] + sizes)
    return result.like(memory_format=self.suggested_format) if self.ndim == 4 else result


def pixel_shuffle(self: Spec, factor: int) -> Spec:
    _check_shuffle(self, "upscale_factor", factor)
    channels, height, width = self.shape[-3:]
    if channels % factor**2:
        raise RuntimeError(f"the number of channels must be divisible by the square of upscale_factor, {factor**2}")
    return _images(self, channels // factor**2, height * factor, width * factor)


def pixel_unshuffle(self: Spec, factor: int) -> Spec:
    _check_shuffle(self, "downscale_factor", factor)
    channels, height, width = self.shape[-3:]
    if height % factor or width % factor:
        raise RuntimeError(f"the height and the width must be divisible by downscale_factor, {factor}")
    return _images(self, channels * factor**2, height // factor, width // factor)


def channel_shuffle(self: Spec, groups: int) -> Spec:
    _check_shuffle(self, "groups", groups)
    if self.shape[1] % groups:
        raise RuntimeError(f"the number of channels must be divisible by groups, {groups}")
    return self.like(memory_format=self.suggested_format)
