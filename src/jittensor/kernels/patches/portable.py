"""All but `col2im` are copies between strided views."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, divide_unsigned, is_bool, like, rolled
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.patches.meta import patches
from jittensor.kernels.pool.sites import Divider, split
from jittensor.kernels.pool.windows import Window, covering


def im2col(plan: Plan, out: Buffer, self: Buffer, *options: Shape) -> None:
    rows, columns = patches(self.shape[-2:], *options)
    if rows.padding or columns.padding:
        self = plan.run("constant_pad_nd", self, (columns.padding, columns.padding, rows.padding, rows.padding), 0)
    *outer, down, across = self.strides
    shape = (*self.shape[:-2], rows.taps, columns.taps, rows.outputs, columns.outputs)
    steps = (down * rows.dilation, across * columns.dilation, down * rows.stride, across * columns.stride)
    plan.copy(plan.reshape(out, shape), self.as_strided(shape, (*outer, *steps)))


def plus(a: Any, b: Any) -> Any:
    return a | b if is_bool(a) else a + b


def _tap_at(window: Window, position: int, element: int) -> int:
    """Which tap of a window that spans an element reads it; -1 if none does."""
    distance = element + window.padding - position * window.stride
    tap = distance if window.dilation == 1 else divide_unsigned(distance, window.dilation)
    return tap if tap * window.dilation == distance else -1


def _add_patches(index: int, out: Out, x: In, rows: Window, columns: Window, height: Divider, width: Divider) -> None:
    rest, column = split(index, width)
    plane, row = split(rest, height)
    (top, bottom), (left, right), total = covering(rows, row, False), covering(columns, column, False), like(0, x)
    for a in rolled(top, bottom):
        down, part = _tap_at(rows, a, row), like(0, x)
        for b in rolled(left, right if down >= 0 else left):
            across = _tap_at(columns, b, column)
            if across >= 0:
                tap = (plane * rows.taps + down) * columns.taps + across
                part = plus(part, x[(tap * rows.outputs + a) * columns.outputs + b])
        total = plus(total, part)
    out[index] = total


def col2im(plan: Plan, out: Buffer, self: Buffer, output_size: Shape, *options: Shape) -> None:
    operands = (out, plan.contiguous(self), *patches(output_size, *options), *map(Divider.of, output_size))
    plan.for_each(_add_patches, out.numel, 10.0 + 2 * self.numel / out.numel, *operands)


def _squares(plan: Plan, deep: Buffer, wide: Buffer, factor: int) -> tuple[Buffer, Buffer]:
    """Views of both as (..., channel, row, row in the square, column, column in the square)."""
    (*outer, height, width), at = (*wide.shape[:-2], *deep.shape[-2:]), deep.ndim - 2
    deep = plan.reshape(deep, (*outer, factor, factor, height, width)).permute((*range(at), at + 2, at, at + 3, at + 1))
    return deep, plan.reshape(wide, deep.shape)


def pixel_shuffle(plan: Plan, out: Buffer, self: Buffer, factor: int) -> None:
    plan.copy(*reversed(_squares(plan, self, out, factor)))


def pixel_unshuffle(plan: Plan, out: Buffer, self: Buffer, factor: int) -> None:
    plan.copy(*_squares(plan, out, self, factor))


def channel_shuffle(plan: Plan, out: Buffer, self: Buffer, groups: int) -> None:
    images, channels, *sizes = self.shape
    source = plan.reshape(self, (images, groups, channels // groups, *sizes)).permute(
        (0, 2, 1, *range(3, self.ndim + 1))
    )
    plan.copy(plan.reshape(out, source.shape), source)
