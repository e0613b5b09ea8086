"""Shuffles and unpadded patches are copies between strided views."""

from __future__ import annotations

import itertools
from operator import mul
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import In, Out, divide_unsigned, each, is_bool, like, load, rolled, store
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange.walk import runs_in_ranges, visit
from jittensor.kernels.patches.meta import patches
from jittensor.kernels.pool.sites import Divider, split
from jittensor.kernels.pool.windows import Window, covering

_LARGEST_BUNDLE = 8
_FEW_ELEMENTS = 4096


def _read_tap(index: int, out: Out, x: In, rows: Window, columns: Window, sizes: Any) -> None:
    rest, b = split(index, sizes[3])
    rest, a = split(rest, sizes[2])
    rest, across = split(rest, sizes[1])
    plane, down = split(rest, sizes[0])
    row = a * rows.stride + down * rows.dilation - rows.padding
    column = b * columns.stride + across * columns.dilation - columns.padding
    is_inside = (row >= 0) & (row < rows.size) & (column >= 0) & (column < columns.size)
    out[index] = x[(plane * rows.size + row) * columns.size + column] if is_inside else like(0, x)


def im2col(plan: Plan, out: Buffer, self: Buffer, *options: Shape) -> None:
    rows, columns = patches(self.shape[-2:], *options)
    sizes = (rows.taps, columns.taps, rows.outputs, columns.outputs)
    if rows.padding or columns.padding:
        if not runs_in_ranges(plan) or rows.padding > rows.size or columns.padding > columns.size:
            operands = (out, plan.contiguous(self), rows, columns, tuple(map(Divider.of, sizes)))
            plan.for_each(_read_tap, out.numel, 5.0, *operands)
            return
        self = plan.run("constant_pad_nd", self, (columns.padding, columns.padding, rows.padding, rows.padding), 0)
    *outer, down, across = self.strides
    shape = (*self.shape[:-2], *sizes)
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


def _copy_bundle(at: Any, out: Out, x: In, to: Shape, of: Shape) -> None:
    each(store, out + at[0], to, each(load, x + at[1], of))


def _bundle(packed: Buffer, other: Buffer) -> list[int]:
    """The dimensions that lie inside `other`'s innermost one in `packed`, if they hold a few adjacent elements."""
    dims: list[int] = []
    count = 1
    for dim in sorted([dim for dim, size in enumerate(packed.shape) if size > 1], key=packed.strides.__getitem__):
        if packed.strides[dim] != count or count > _LARGEST_BUNDLE:
            break
        if other.strides[dim] == 1:
            return dims
        dims, count = [dim, *dims], count * packed.shape[dim]
    return []


def copy_interleaving(plan: Plan, out: Buffer, x: Buffer) -> None:
    """A copy. The CPU vectorises one that interleaves a few rows, or parts them, if it knows how many."""
    packs, parts = _bundle(out, x), _bundle(x, out)
    if not (runs_in_ranges(plan) and (packs or parts) and out.numel >= _FEW_ELEMENTS):
        plan.copy(out, x)
        return
    dims = packs or parts
    places = list(itertools.product(*[range(out.shape[dim]) for dim in dims]))
    to, of = [tuple([sum(map(mul, at, [side.strides[dim] for dim in dims])) for at in places]) for side in (out, x)]
    usual, offsets = ((len(places), 1), (Const(to), of)) if packs else ((1, len(places)), (to, Const(of)))
    shape = tuple([1 if dim in dims else size for dim, size in enumerate(out.shape)])
    operands = (out.as_bits(), x.as_bits(), *offsets)
    visit(plan, _copy_bundle, shape, (out.strides, x.strides), usual, 0.2 * len(places), *operands)


def _squares(plan: Plan, deep: Buffer, wide: Buffer, factor: int) -> tuple[Buffer, Buffer]:
    """Views of both as (..., channel, row, row in the square, column, column in the square)."""
    (*outer, height, width), at = (*wide.shape[:-2], *deep.shape[-2:]), deep.ndim - 2
    deep = plan.reshape(deep, (*outer, factor, factor, height, width)).permute((*range(at), at + 2, at, at + 3, at + 1))
    return deep, plan.reshape(wide, deep.shape)


def pixel_shuffle(plan: Plan, out: Buffer, self: Buffer, factor: int) -> None:
    copy_interleaving(plan, *reversed(_squares(plan, self, out, factor)))


def pixel_unshuffle(plan: Plan, out: Buffer, self: Buffer, factor: int) -> None:
    copy_interleaving(plan, *_squares(plan, out, self, factor))


def channel_shuffle(plan: Plan, out: Buffer, self: Buffer, groups: int) -> None:
    images, channels, *sizes = self.shape
    source = plan.reshape(self, (images, groups, channels // groups, *sizes)).permute(
        (0, 2, 1, *range(3, self.ndim + 1))
    )
    copy_interleaving(plan, plan.reshape(out, source.shape), source)
