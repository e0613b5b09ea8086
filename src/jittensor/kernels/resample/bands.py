"""The matrix that resizes one axis. It is computed at each call, on the device, since scales may vary.

Row `o` has weights from column `firsts[o]` up to `ends[o]`. Neither ever falls from one row to the next, so if no row
has more than `taps` weights, the weight (o, i) can lie at `o * taps + i`: a strided matrix, whose transpose needs no
copy. Coordinates are computed in the data's precision, as PyTorch's are.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    Out,
    convert,
    copysign,
    fast_max,
    fast_min,
    floor,
    fma,
    iota,
    lanes,
    like,
    rint,
    rolled,
    scatter,
    splat,
    unroll,
    vstore_first,
    where,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.arrange.walk import runs_in_ranges
from jittensor.kernels.resample.methods import Method

# Up to this size, float32 holds the coordinates of nearest neighbours exactly.
_EXACT_IN_FLOAT32 = 1 << 23
_LONGEST_STEP = 2.0**40
# The weights for bytes are fixed-point numbers of 16 bits, with at most this many after the point.
_MOST_FRACTION_BITS = 22


class Band(NamedTuple):
    firsts: Any
    ends: Any
    weights: Any  # None if all are 1
    row_step: int = 0
    column_step: int = 0
    fraction_bits: Any = None  # for integer weights


class Axis(NamedTuple):
    size: int
    outputs: int
    scale: Scalar | None
    aligns_corners: bool

    def step(self, plan: Plan) -> Scalar:
        """How many inputs lie between two outputs."""
        if self.aligns_corners:
            return plan.constant((self.size - 1) / (self.outputs - 1) if self.outputs > 1 else 0.0)
        ratio = self.size / self.outputs
        if self.scale is None:
            return plan.constant(ratio)
        return self.scale.map(lambda scale: min(1 / scale, _LONGEST_STEP) if scale > 0 else ratio)


def cubic(distance: Any, sharpness: float) -> Any:
    """Keys' piecewise cubic, whose slope at a distance of 1 is `sharpness`."""
    near = (distance - 1) * (((sharpness + 2) * distance - 1) * distance - 1)
    far = sharpness * (distance - 1) * (distance - 2) * (distance - 2)
    return where(distance < 1, near, where(distance < 2, far, 0))


def _sinc(x: Any) -> Any:
    """By a series about the nearest integer, where it is then exactly 0."""
    whole = rint(x)
    angle, series = (x - whole) * math.pi, like(1, x)
    for power in (20, 18, 16, 14, 12, 10, 8, 6, 4, 2):
        series = 1 - series * (angle * angle) * (1 / (power * (power + 1)))
    return series if whole == 0 else where(int(whole) & 1 == 0, series, -series) * (x - whole) / x


def _weight(distance: Any, curve: str, antialiases: bool) -> Any:
    if curve == "linear":
        return fast_max(1 - distance, like(0, distance))
    if curve == "cubic":
        return cubic(distance, -0.5 if antialiases else -0.75)
    return _sinc(distance) * _sinc(distance / 3) if distance < 3 else like(0, distance)


def _position(coordinate: Any, last: int) -> int:
    return min(int(fast_min(fast_max(coordinate, like(0, coordinate)), like(last, coordinate))), last)


def _find_nearest(row: int, firsts: Out, ends: Out, size: int, step: Any, is_centred: int) -> None:
    first = _position((like(row, step) + where(is_centred != 0, like(0.5, step), 0)) * step, size - 1)
    firsts[row], ends[row] = first, first + 1


def _fill_interpolating(
    item: int, band: Band, peaks: Any, sizes: Shape, step: Any, aligns_corners: int, curve: str, radius: int, width: int
) -> None:
    """An item is `width` rows. Taps beyond an edge add their weights to that edge's."""
    first, (size, outputs), example = item * width, sizes, splat(step, width)
    rows = min(iota(width) + first, outputs - 1)
    source = like(rows, example) * step if aligns_corners else fma(like(rows, example) + 0.5, step, -0.5)
    if curve == "linear":
        source = fast_max(source, like(0, example))
    # PyTorch's bytes depend on its finding the pixel in float32.
    whole = fast_min(floor(source if peaks is None else convert(source, dtypes.float32)), like(size - 1, example))
    low, fraction = min(convert(whole, dtypes.int64), size - 1), source - whole
    fraction = fast_min(fast_max(fraction, like(0, example)), like(1, example))
    total, peak = like(0, example), like(0, example)
    for tap in unroll(1 - radius, radius + 1):
        column = low + tap
        total = where((column > 0) & (column < size), 0, total) + _weight(abs(like(tap, step) - fraction), curve, False)
        scatter(band.weights, rows * band.row_step + min(max(column, 0), size - 1), total)
        peak = fast_max(peak, total)
    vstore_first(band.firsts, first, max(low + 1 - radius, 0), outputs - first)
    vstore_first(band.ends, first, min(max(low + radius + 1, 1), size), outputs - first)
    if peaks is not None:
        vstore_first(peaks, first, peak, outputs - first)


def _fill_antialiasing(row: int, band: Band, peaks: Any, size: int, step: Any, curve: str, radius: int) -> None:
    """The filter is stretched by the step. It is cut off at the edges, and scaled to sum to 1."""
    stretch, centre = max(step, 1), (like(row, step) + 0.5) * step
    first = _position(centre - stretch * radius + 0.5, size)
    end = min(_position(centre + stretch * radius + 0.5, size), first + band.row_step)
    weights, total, lost, peak = band.weights + row * band.row_step, like(0, step), like(0, step), like(0, step)
    for column in rolled(first, end):
        weight = _weight(abs((like(column, step) - centre + 0.5) * (1 / stretch)), curve, True)
        weights[column], term = weight, weight - lost
        total, lost = total + term, (total + term - total) - term
    for column in rolled(first, end):
        weight = weights[column] / where(total == 0, 1, total)
        weights[column], peak = weight, max(peak, weight)
    band.firsts[row], band.ends[row] = first, end
    if peaks is not None:
        peaks[row] = peak


def _to_fixed_point(row: int, weights: Out, fraction_bits: Out, band: Band, peak: In) -> None:
    bits = 0
    while bits < _MOST_FRACTION_BITS and peak[0] * (2 << bits) + 0.5 < 1 << 15:
        bits += 1
    for place in rolled(row * band.row_step + band.firsts[row], row * band.row_step + band.ends[row]):
        scaled = band.weights[place] * (1 << bits)
        weights[place] = int(scaled + copysign(0.5, scaled))
    if row == 0:
        fraction_bits[0] = bits


def _spans(plan: Plan, rows: int, columns: int) -> tuple[Buffer, Buffer]:
    dtype = dtypes.int32 if columns < 1 << 31 else dtypes.int64
    return plan.empty((rows,), dtype), plan.empty((rows,), dtype)


def _nearest_band(plan: Plan, method: Method, axis: Axis) -> Band:
    # One precision for every dtype, so that an image and its labels have the same neighbours.
    precision = dtypes.float32 if max(axis.size, axis.outputs) <= _EXACT_IN_FLOAT32 else dtypes.float64
    firsts, ends = _spans(plan, axis.outputs, axis.size)
    operands = (firsts, ends, axis.size, axis.step(plan).to(precision), int(method.curve == "nearest-exact"))
    plan.for_each(_find_nearest, axis.outputs, 1.0, *operands)
    return Band(firsts, ends, None)


def band_of(plan: Plan, method: Method, axis: Axis, dtype: dtypes.dtype) -> Band:
    """The matrix for data of this dtype."""
    if not method.radius:
        return _nearest_band(plan, method, axis)
    precision = dtypes.compute_type(dtype) if dtype.is_floating_point else dtypes.float64
    step, radius, taps = axis.step(plan), method.radius, 2 * method.radius
    if method.antialiases:
        taps = step.map(lambda step: min(2 * math.ceil(radius * max(step, 1)) + 1, axis.size)).value
    band = Band(
        *_spans(plan, axis.outputs, axis.size), plan.empty((axis.outputs * taps + axis.size,), precision), taps, 1
    )
    peaks = None if dtype.is_floating_point else plan.empty((axis.outputs,), precision)
    step, curve = step.to(precision), (method.curve, Const(radius))
    if method.antialiases:
        plan.for_each(_fill_antialiasing, axis.outputs, 10.0 * taps, band, peaks, axis.size, step, *curve)
    else:
        width = lanes(precision) if runs_in_ranges(plan) else 1
        operands = (band, peaks, (axis.size, axis.outputs), step, int(axis.aligns_corners), *curve, Const(width))
        plan.for_each(_fill_interpolating, -(-axis.outputs // width), width * taps, *operands)
    if peaks is None:
        return band
    weights, fraction_bits = plan.empty(band.weights.shape, dtypes.int32), plan.empty((), dtypes.int64)
    peak = plan.run("amax", peaks, (0,))
    plan.for_each(_to_fixed_point, axis.outputs, 20.0 + taps, weights, fraction_bits, band, peak)
    return band._replace(weights=weights, fraction_bits=fraction_bits)


def _transpose_spans(row: int, firsts: Out, ends: Out, row_firsts: In, row_ends: In, rows: int, size: int) -> None:
    """A column's span starts with the first row that ends beyond it, and ends at the first that starts beyond it."""
    for column in rolled(row_ends[row - 1] if row > 0 else 0, row_ends[row] if row < rows else size):
        firsts[column] = row
    for column in rolled(row_firsts[row - 1] if row > 0 else 0, row_firsts[row] if row < rows else size):
        ends[column] = row


def transposed(plan: Plan, band: Band, axis: Axis) -> Band:
    firsts, ends = _spans(plan, axis.size, axis.outputs)
    operands = (firsts, ends, band.firsts, band.ends, axis.outputs, axis.size)
    plan.for_each(_transpose_spans, axis.outputs + 1, 2.0 + axis.size / axis.outputs, *operands)
    return Band(firsts, ends, band.weights, band.column_step, band.row_step)
