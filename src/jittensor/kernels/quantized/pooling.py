"""Pooling of bytes in channels-last images, the layout of quantized networks, with no floats in memory."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.target import VECTOR_BYTES
from jittensor.codegen.vocabulary import (
    In,
    Out,
    cast,
    convert,
    divide_unsigned,
    dtype_of,
    like,
    lowest,
    maximum,
    rolled,
    splat,
)
from jittensor.core import devices, dtypes
from jittensor.core.dtypes import float32, int32
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.pool.windows import Window, covered, sliding, weight
from jittensor.kernels.quantized.portable import read_part, saturated, write_part

# Sums of bytes over larger windows could overflow int32.
MOST_AREA = 1 << 23


def _greatest(source: In, steps: Any, rows: Any, columns: Any, left: int, width: int) -> Any:
    best = convert(splat(lowest(source), width), dtype_of(source))
    for row in rolled(*rows):
        for column in rolled(*columns):
            value = read_part(source, row * steps[0] + column * steps[1], left, width)
            best = maximum(best, convert(value, dtype_of(source)))
    return best


def _sum(source: In, steps: Any, rows: Any, columns: Any, left: int, width: int) -> Any:
    total = convert(splat(like(0, source), width), int32)
    for row in rolled(*rows):
        for column in rolled(*columns):
            total += convert(read_part(source, row * steps[0] + column * steps[1], left, width), int32)
    return total


def _pool_run(
    item: int, out: Out, x: In, down: Window, across: Window, channels: int, run: Any, width: int, mean: Any
) -> None:
    """A run is so many columns by so many channels of one row of the result: all of it, or one element."""
    first_pixel = divide_unsigned(item * run[0] * run[1], channels)
    line = divide_unsigned(first_pixel, across.outputs)
    image = divide_unsigned(line, down.outputs)
    row, first_column = line - image * down.outputs, first_pixel - line * across.outputs
    first_channel, steps = item * run[0] * run[1] - first_pixel * channels, (across.size * channels, channels)
    source, rows = x + image * down.size * steps[0], covered(down, row, False) + (down.dilation,)
    for column in rolled(first_column, first_column + run[0]):
        columns = covered(across, column, False) + (across.dilation,)
        target, end = out + (line * across.outputs + column) * channels, first_channel + run[1]
        if mean is None:
            for at in rolled(first_channel, end, width):
                write_part(target, at, end - at, width, _greatest(source + at, steps, rows, columns, end - at, width))
        else:
            zero_point, counts_padding, divisor = mean
            area = weight(down, row, counts_padding, False) * weight(across, column, counts_padding, False)
            reciprocal = 1.0 / cast(divisor if divisor else area, float32)
            zeros = convert(zero_point * (rows[1] - rows[0]) * (columns[1] - columns[0]), int32)
            for at in rolled(first_channel, end, width):
                total = cast(_sum(source + at, steps, rows, columns, end - at, width) - zeros, float32)
                write_part(target, at, end - at, width, saturated(total * reciprocal + zero_point, dtype_of(x)))


def is_image_of_bytes(self: Spec) -> bool:
    return self.dtype in (dtypes.int8, dtypes.uint8) and self.is_in_format(devices.channels_last) and self.shape[1] > 1


def max_meta(self: Spec, *window: Any) -> Spec:
    if not is_image_of_bytes(self):
        raise RuntimeError("expected channels-last images of bytes")
    sizes = [each.outputs for each in sliding(self, 2, *window)]
    return self.new((*self.shape[:2], *sizes)).like(memory_format=devices.channels_last)


def mean_meta(self: Spec, zero_point: Scalar, kernel_size: Shape, stride: Shape, padding: Shape, *options: Any) -> Spec:
    ceil_mode, _, divisor_override = options
    if divisor_override == 0:
        raise RuntimeError("divisor must be not zero")
    return max_meta(self, kernel_size, stride, padding, (1,), ceil_mode)


def _launch(plan: Plan, out: Buffer, self: Buffer, window: tuple[Any, ...], mean: Any) -> None:
    (down, across), channels = sliding(self.spec, 2, *window), self.shape[1]
    is_thread = plan.device.type == "cuda"
    run, width = ((1, 1), 1) if is_thread else ((across.outputs, channels), VECTOR_BYTES // (2 if mean else 1))
    cost = run[0] * -(-run[1] // width) * (4.0 + down.taps * across.taps)
    items = out.numel // (run[0] * run[1])
    plan.for_each(_pool_run, items, cost, out, self, down, across, channels, run, Const(width), mean)


def max_pool(plan: Plan, out: Buffer, self: Buffer, *window: Any) -> None:
    _launch(plan, out, self, window, None)


def avg_pool(plan: Plan, out: Buffer, self: Buffer, zero_point: Scalar, *options: Any) -> None:
    *window, ceil_mode, counts_padding, divisor = options
    _launch(plan, out, self, (*window, (1,), ceil_mode), (zero_point.to(int32), int(counts_padding), divisor or 0))
