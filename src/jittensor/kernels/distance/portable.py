"""Distances between all pairs of two sets of points, and their gradient, straight from the differences.

One set is packed in panels: a panel holds a few points side by side, one coordinate after another. The CPU takes the
points of a panel as the lanes of a Vec, and CUDA as neighbouring threads. Either meets a few points or coordinates of
the other set at a time, with the sums in registers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from math import inf, prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.target import VECTOR_REGISTERS
from jittensor.codegen.vocabulary import (
    In,
    Out,
    ceil,
    copysign,
    divide_unsigned,
    first_lanes,
    fma,
    lanes,
    like,
    local,
    maximum,
    minimum,
    on_gpu,
    rolled,
    splat,
    sqrt,
    unroll,
    vload,
    vstore,
    vstore_masked,
    where,
)
from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.arrange.walk import visit
from jittensor.kernels.pointwise.elementary import exp, log
from jittensor.kernels.pointwise.engine import map_elements

# The orders that need no powers.
_ORDERS = {0: "0", 1: "1", 2: "2", inf: "inf"}
# Sums are made of runs of this many terms, which keeps their rounding error small.
_RUN = 256
_WARP = 32
# How many tiles of the other set meet a panel while it is in the CPU's first cache.
_BAND_TILES = 4


class Tiling(NamedTuple):
    """Constants: the points in a panel, how many of them one item takes, and the sums that it keeps for each."""

    pitch: Any
    width: Any
    sums: Any


class Sizes(NamedTuple):
    packed: int  # points
    others: int
    depth: int
    strips: int  # the items across the packed points
    panels: int
    parts: int  # the items across the other points, or across the coordinates in the gradient


def _power(size: Any, exponent: Any) -> Any:
    return size**exponent if on_gpu() else exp(log(size) * exponent)


def _take(total: Any, difference: Any, p: Any, order: str | None) -> Any:
    if order == "2":
        return fma(difference, difference, total)
    size = abs(difference)
    if order == "inf":
        return maximum(total, size)
    return total + (size if order == "1" else minimum(ceil(size), 1.0) if order == "0" else _power(size, p))


def _place(item: int, sizes: Sizes, tiling: Tiling) -> Any:
    """The member of the batch, the part, the first packed point, and that point's panel."""
    outer = divide_unsigned(item, sizes.strips)
    batch, point = divide_unsigned(outer, sizes.parts), (item - outer * sizes.strips) * tiling.width
    return batch, outer - batch * sizes.parts, point, batch * sizes.panels + divide_unsigned(point, tiling.pitch)


def _measure(totals: Out, panel: In, x: In, last_row: int, depth: int, tiling: Tiling, p: Any, order: Any) -> None:
    zero = splat(like(0, x), tiling.width)
    run = local(zero, tiling.sums)
    for i in unroll(tiling.sums):
        totals[i] = zero
    for first in rolled(0, depth, _RUN):
        for i in unroll(tiling.sums):
            run[i] = zero
        for k in rolled(first, min(first + _RUN, depth)):
            coordinates = vload(panel, k * tiling.pitch, tiling.width)
            for i in unroll(tiling.sums):
                run[i] = _take(run[i], coordinates - x[min(i, last_row) * depth + k], p, order)
        for i in unroll(tiling.sums):
            totals[i] = maximum(totals[i], run[i]) if order == "inf" else totals[i] + run[i]


def _pair_position(row: int, column: int, size: int) -> int:
    """Where an element above the diagonal lies when only those are stored."""
    return (row * (2 * size - row - 3) >> 1) + column - 1


def _distances(
    item: int, out: Out, x: In, panels: In, sizes: Sizes, tiling: Tiling, band: int, is_upper: int, p: Any, order: Any
) -> None:
    batch, part, column, panel = _place(item, sizes, tiling)
    source = panels + (panel * sizes.depth * tiling.pitch + (column & tiling.pitch - 1))
    end = min((part + 1) * band, min(sizes.others, column + tiling.width - 1) if is_upper else sizes.others)
    totals = local(splat(like(0, x), tiling.width), tiling.sums)
    for top in rolled(part * band, end, tiling.sums):
        first = batch * sizes.others + top
        _measure(totals, source, x + first * sizes.depth, end - 1 - top, sizes.depth, tiling, p, order)
        for i in unroll(tiling.sums):
            value = sqrt(totals[i]) if order == "2" else _power(totals[i], 1.0 / p) if order is None else totals[i]
            at = _pair_position(top + i, column, sizes.packed) if is_upper else (first + i) * sizes.packed + column
            wanted = first_lanes(sizes.packed - column if top + i < end else 0, tiling.width)
            vstore_masked(out, at, value, wanted & ~first_lanes((top + i + 1 - column) * is_upper, tiling.width))


def _pull(total: Any, difference: Any, weight: Any, distance: Any, p: Any, order: str | None) -> Any:
    if order == "2":
        return fma(difference, weight, total)
    slope = copysign(like(1, difference), difference)
    if order == "inf":
        slope = where(abs(difference) == distance, slope, 0.0)
    elif order is None:
        slope *= _power(abs(difference) / distance, p - 1.0)
    return fma(where((difference == 0) | (distance == 0), 0.0, slope), weight, total)


def _gradients(
    item: int, out: Out, own: In, x: In, weights: In, distances: In, sizes: Sizes, tiling: Tiling, p: Any, order: Any
) -> None:
    """All but `x` are in panels. An item makes a few coordinates of the packed points' gradient."""
    batch, part, point, panel = _place(item, sizes, tiling)
    lane, left = point & tiling.pitch - 1, part * tiling.sums
    last, zero = sizes.depth - 1 - left, splat(like(0, x), tiling.width)
    corner, pairs = (panel * sizes.depth + left) * tiling.pitch + lane, panel * sizes.others * tiling.pitch + lane
    coordinates, totals, run = local(zero, tiling.sums), local(zero, tiling.sums), local(zero, tiling.sums)
    for k in unroll(tiling.sums):
        coordinates[k], totals[k] = vload(own, corner + min(k, last) * tiling.pitch, tiling.width), zero
    for first in rolled(0, sizes.others, _RUN):
        for k in unroll(tiling.sums):
            run[k] = zero
        for j in rolled(first, min(first + _RUN, sizes.others)):
            other, at = x + ((batch * sizes.others + j) * sizes.depth + left), pairs + j * tiling.pitch
            weight = vload(weights, at, tiling.width)
            distance = like(1, weight) if distances is None else vload(distances, at, tiling.width)
            for k in unroll(tiling.sums):
                run[k] = _pull(run[k], coordinates[k] - other[min(k, last)], weight, distance, p, order)
        for k in unroll(tiling.sums):
            totals[k] += run[k]
    for k in unroll(tiling.sums):
        vstore(out, corner + min(k, last) * tiling.pitch, totals[k])


def _per_distance(grad: Any, distance: Any) -> Any:
    return where(distance == 0, 0.0, grad / distance)


def _mirror(at: Any, panels: Out, upper: In, size: int) -> None:
    low, high = min(at[1], at[2]), max(at[1], at[2])
    panels[at[0]] = upper[_pair_position(low, high, size)] if (low != high) & (high < size) else like(0, upper)


def _tiling(plan: Plan, x: Buffer, order: str | None) -> Tiling:
    if plan.device is not devices.CPU:
        return Tiling(_WARP, 1, 4 if order else 1)
    return Tiling(lanes(x.dtype), lanes(x.dtype), VECTOR_REGISTERS // 4 if order else 2)


def _sizes(packed: Buffer, others: Buffer, tiling: Tiling, parts: int) -> Sizes:
    count, depth = packed.shape[-2:]
    return Sizes(count, others.shape[-2], depth, -(-count // tiling.width), -(-count // tiling.pitch), parts)


def _pieces(panels: Buffer, x: Buffer) -> Iterator[tuple[Buffer, Buffer]]:
    """Matching views of the full panels and of a matrix's rows, and then of what is left over."""
    pitch, axis, (row, column) = panels.shape[-1], panels.ndim - 3, x.strides[-2:]
    whole, rest = divmod(x.shape[-2], pitch)
    for first, count, points in ((0, whole, pitch), (whole, 1, rest)):
        piece = panels.narrow(axis, first, count).narrow(axis + 2, 0, points)
        yield piece, x.as_strided(piece.shape, (*x.strides[:-2], pitch * row, column, row), first * pitch * row)


def _new_panels(plan: Plan, shape: Shape, dtype: dtypes.dtype, pitch: int) -> Buffer:
    return plan.empty((*shape[:-2], -(-shape[-2] // pitch), shape[-1], pitch), dtype)


def _packed(plan: Plan, x: Buffer, pitch: int) -> Buffer:
    """The rows of a matrix, in panels that are filled up with zeros."""
    panels = _new_panels(plan, x.shape, x.dtype, pitch)
    if x.shape[-2] % pitch:
        plan.fill(panels.narrow(panels.ndim - 3, panels.shape[-3] - 1, 1), 0)
    for piece, rows in _pieces(panels, x):
        plan.copy(piece, rows)
    return panels


def _packed_symmetric(size: int, plan: Plan, upper: Buffer, pitch: int) -> Buffer:
    """The same for the symmetric matrix that has these elements above a diagonal of zeros."""
    panels = _new_panels(plan, (size, size), upper.dtype, pitch)
    strides = (panels.strides, (pitch, 0, 1), (0, 1, 0))
    visit(plan, _mirror, panels.shape, strides, (1, 1, 0), 1.0, panels, plan.contiguous(upper), size)
    return panels


def _batched(x: Buffer, batch: Shape) -> Buffer:
    return x.expand((*batch, *x.shape[-2:]))


def _launch_distances(plan: Plan, out: Buffer, x1: Buffer, x2: Buffer, p: Scalar, is_upper: bool) -> None:
    order = p.map(_ORDERS.get).value
    tiling = _tiling(plan, x1, order)
    band = tiling.sums * (_BAND_TILES if plan.device is devices.CPU else 1)
    sizes = _sizes(x2, x1, tiling, -(-x1.shape[-2] // band))
    items, cost = prod(x1.shape[:-2]) * sizes.parts * sizes.strips, band * (sizes.depth + 8) * (0.3 if order else 6.0)
    operands = (out, plan.contiguous(x1), _packed(plan, x2, tiling.pitch))
    constants = Tiling(*map(Const, tiling))
    plan.for_each(_distances, items, cost, *operands, sizes, constants, band, int(is_upper), p.to(out.dtype), order)


def cdist(plan: Plan, out: Buffer, x1: Buffer, x2: Buffer, p: Scalar, compute_mode: int | None) -> None:
    _launch_distances(plan, out, _batched(x1, out.shape[:-2]), _batched(x2, out.shape[:-2]), p, False)


def pdist(plan: Plan, out: Buffer, self: Buffer, p: Scalar) -> None:
    _launch_distances(plan, out, self, self, p, True)


def _launch_gradients(
    plan: Plan,
    pack: Callable[..., Buffer],
    out: Buffer,
    grad: Buffer,
    x1: Buffer,
    x2: Buffer,
    p: Scalar,
    result: Buffer,
) -> None:
    order = p.map(_ORDERS.get).value
    if order == "0":
        plan.fill(out, 0)
        return
    tiling = _tiling(plan, x1, order)
    pitch, sizes = tiling.pitch, _sizes(x1, x2, tiling, -(-out.shape[-1] // tiling.sums))
    weights = plan.allocate(result.spec.like()) if order == "2" else grad
    if order == "2":
        map_elements(plan, _per_distance, weights, grad, result)
    distances = None if order in ("1", "2") else pack(plan, result, pitch)
    panels = _new_panels(plan, out.shape, out.dtype, pitch)
    items = prod(out.shape[:-2]) * sizes.parts * sizes.strips
    cost = tiling.sums * (sizes.others + 8) * (0.4 if order else 8.0)
    operands = (panels, _packed(plan, x1, pitch), plan.contiguous(x2), pack(plan, weights, pitch), distances)
    plan.for_each(_gradients, items, cost, *operands, sizes, Tiling(*map(Const, tiling)), p.to(out.dtype), order)
    for piece, rows in _pieces(panels, out):
        plan.copy(rows, piece)


def cdist_backward(plan: Plan, out: Buffer, grad: Buffer, x1: Buffer, x2: Buffer, p: Scalar, result: Buffer) -> None:
    _launch_gradients(plan, _packed, out, grad, _batched(x1, out.shape[:-2]), _batched(x2, out.shape[:-2]), p, result)


def pdist_backward(plan: Plan, out: Buffer, grad: Buffer, self: Buffer, p: Scalar, result: Buffer) -> None:
    _launch_gradients(plan, partial(_packed_symmetric, self.shape[0]), out, grad, self, self, p, result)
