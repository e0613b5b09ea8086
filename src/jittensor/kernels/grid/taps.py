"""Which pixels a point reads, and with what weights. A coordinate may be a number or a Vec of several points'.

A tap is (offset, whether it is inside, weight, the weight's derivative). The offset of a tap outside must not be read.
"""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    convert,
    each,
    even_lanes,
    fast_max,
    fast_min,
    floor,
    fma,
    gather,
    iota,
    like,
    odd_lanes,
    rint,
    rolled,
    trunc,
    vload_first,
    where,
    width_of,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.kernels.grid.meta import BICUBIC, BILINEAR, BORDER, NEAREST, REFLECTION, ZEROS

TAPS = {NEAREST: 1, BILINEAR: 2, BICUBIC: 4}
# The slope of the cubic filter at a distance of 1.
_SHARPNESS = -0.75


class Axis(NamedTuple):
    size: int
    stride: int
    order: int  # of the derivative that is wanted


class Sampling(NamedTuple):
    axes: tuple[Axis, ...]  # in the order of a point's coordinates: the width first
    points: int  # of each image
    taps: Any
    padding: int
    aligns_corners: int
    index_type: dtypes.dtype

    @staticmethod
    def of(
        sizes: Shape, strides: Shape, grid: Shape, interpolation: int, padding: int, aligns: bool, orders: Shape = ()
    ) -> Sampling:
        axes = tuple(map(Axis, sizes[::-1], strides[::-1], orders or (0,) * len(sizes)))
        index_type = dtypes.int32 if sum([axis.size * max(axis.stride, 1) for axis in axes]) < 1 << 30 else dtypes.int64
        return Sampling(axes, prod(grid[1:-1]), Const(TAPS[interpolation]), padding, int(aligns), index_type)

    def corner_count(self) -> int:
        """How many taps a point has."""
        return self.taps.value ** len(self.axes)


def _padded(x: Any, axis: Axis, rules: Sampling) -> tuple[Any, Any]:
    """Where the padding takes a position from, and the derivative of that. NaN is taken from the start."""
    slope, last = like(1, x), like(axis.size - 1, x)
    if rules.padding == REFLECTION:
        margin = like(0, x) if rules.aligns_corners else like(0.5, x)
        period, distance = 2 * (last + 2 * margin), abs(x + margin)
        phase = fma(-trunc(distance / period), period, distance)
        slope = where((x + margin < 0) != (phase > period - phase), -slope, slope)
        x = fast_min(phase, period - phase) - margin
    if rules.padding in (BORDER, REFLECTION):
        x, slope = fast_min(fast_max(x, like(0, x)), last), where((x > 0) & (x < last), slope, 0)
    return x, slope


def _polynomial(coefficients: Any, t: Any, order: int) -> Any:
    """A derivative of the cubic with these coefficients, the constant first."""
    c0, c1, c2, c3 = like(coefficients[0], t), like(coefficients[1], t), coefficients[2], coefficients[3]
    if order == 0:
        return fma(fma(c3 * t + c2, t, c1), t, c0)
    if order == 1:
        return fma(3 * c3 * t + 2 * c2, t, c1)
    return 6 * c3 * t + 2 * c2 if order == 2 else like(6 * c3, t) if order == 3 else like(0, t)


def _weight(tap: int, t: Any, order: int, taps: int) -> Any:
    """A derivative of a tap's weight, for a point that is `t` past the pixel before it."""
    if taps == 1:
        return like(order == 0, t)
    if taps == 2:
        return (t if tap else 1 - t) if order == 0 else like((2 * tap - 1) * (order == 1), t)
    a, u = _SHARPNESS, t if tap < 2 else 1 - t
    weight = _polynomial((0.0, a, -2 * a, a) if tap in (0, 3) else (1.0, 0.0, -a - 3, a + 2), u, order)
    return -weight if (tap >= 2) & (order & 1 == 1) else weight


def _tap(tap: int, low: Any, t: Any, factor: Any, slope: Any, axis: Axis, rules: Sampling) -> Any:
    position = _padded(low + (tap - 1), axis, rules)[0] if rules.taps == 4 else low + tap
    # NaN and huge positions become small ones outside, before they are integers.
    index = convert(fast_min(fast_max(position, like(-1, t)), like(2 * axis.size, t)), rules.index_type)
    size = convert(axis.size, rules.index_type)
    if rules.padding != ZEROS and rules.taps != 2:
        index = min(index, size - 1)  # the last position of a huge axis may have been rounded up
    weights = _weight(tap, t, axis.order, rules.taps), _weight(tap, t, axis.order + 1, rules.taps) * slope
    offset = index * convert(axis.stride, rules.index_type)
    return offset, (index >= 0) & (index < size), weights[0] * factor, weights[1] * factor


def _axis_taps(coordinate: Any, axis: Axis, rules: Sampling) -> Any:
    half = like(axis.size - rules.aligns_corners, coordinate) * 0.5
    x, slope = fma(coordinate + 1, half, like(0, half) if rules.aligns_corners else like(-0.5, half)), half
    if rules.taps != 4:
        x, direction = _padded(x, axis, rules)
        slope = half * direction
    low, factor = rint(x) if rules.taps == 1 else floor(x), like(1, x)
    for _ in rolled(axis.order):
        factor *= slope
    return each(
        _tap, (0, 1, 2, 3)[: rules.taps], low, x - low, factor, slope, (axis,) * rules.taps, (rules,) * rules.taps
    )


def _every_third(coordinate: int, grid: In, count: int, width: int) -> Any:
    return gather(grid + coordinate, iota(width, dtypes.int32) * 3, iota(width) < count)


def taps_at(grid: In, count: int, rules: Sampling, width: int) -> Any:
    """For each axis, the taps of the first `count` of `width` consecutive points."""
    if width == 1:
        point = (grid[0], grid[1]) if len(rules.axes) == 2 else (grid[0], grid[1], grid[2])
    elif len(rules.axes) == 2:
        low, high = vload_first(grid, 0, 2 * count, 0, width), vload_first(grid, width, 2 * count - width, 0, width)
        point = even_lanes(low, high), odd_lanes(low, high)
    else:
        point = each(_every_third, (0, 1, 2), grid, count, width)
    return each(_axis_taps, point, rules.axes, (rules,) * len(point))


def _joined(one: Any, other: Any) -> Any:
    return one[0] + other[0], one[1] & other[1], one[2] * other[2]


def _crossed(taps: Any, others: Any) -> Any:
    return () if len(others) == 0 else each(_joined, taps, (others[0],) * len(taps)) + _crossed(taps, others[1:])


def corners(axes: Any) -> Any:
    """Every choice of a tap along each axis: (offset, whether it is inside, weight)."""
    return axes[0] if len(axes) == 1 else _crossed(axes[0], corners(axes[1:]))


def read(x: In, offset: Any, is_inside: Any) -> Any:
    if width_of(offset) == 1:
        return x[offset] if is_inside else like(0, x)
    return gather(x, offset, is_inside)


def _scaled(value: Any, weight: Any) -> Any:
    return value * weight


def _added(a: Any, b: Any) -> Any:
    return a + b


def _term(x: In, tap: Any, inner: Any, offset: Any, is_inside: Any) -> Any:
    if len(inner) == 0:
        below = (read(x, offset + tap[0], is_inside & tap[1]),)
    else:
        below = _over_taps(x, inner[-1], inner[:-1], offset + tap[0], is_inside & tap[1])
    return each(_scaled, below, tap[2]) + (below[0] * tap[3],)


def _over_taps(x: In, taps: Any, inner: Any, offset: Any, is_inside: Any) -> Any:
    first = _term(x, taps[0], inner, offset, is_inside)
    return first if len(taps) == 1 else each(_added, first, _over_taps(x, taps[1:], inner, offset, is_inside))


def interpolated(x: In, axes: Any) -> Any:
    """The value of a channel, then its derivative along each axis. What is not used is not computed."""
    return _over_taps(x, axes[-1], axes[:-1], 0, True)
