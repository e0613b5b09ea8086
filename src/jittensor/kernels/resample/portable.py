"""A thread for each element of a pass's result."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, convert, fma, is_integer, like, rolled, splat, vload, width_of
from jittensor.core.dtypes import int32
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pool.sites import Divider, Sites, locate, origins, pixel_offset, read, sites_of, split, write
from jittensor.kernels.resample.bands import Band
from jittensor.kernels.resample.operators import Steps, planners

_TERMS_PER_BLOCK = 256


def working(value: Any) -> Any:
    """Bytes are summed in 32 bits."""
    return convert(value, int32) if is_integer(value) else value


def zeros(x: In, width: int) -> Any:
    return splat(working(like(0, x)), width)


def _plus_term(total: Any, band: Band, row: int, column: int, x: In, stride: int) -> Any:
    value = working(vload(x, column * stride, width_of(total)))
    if band.weights is None:
        return total + value
    weight = working(band.weights[row * band.row_step + column * band.column_step])
    return total + weight * value if is_integer(value) else fma(weight, value, total)


def short_product(band: Band, row: int, first: int, end: int, x: In, stride: int, width: int) -> Any:
    """Part of a row of the band, times `width` adjacent columns of `x`."""
    total = zeros(x, width)
    # Two taps are the commonest case, and take less time than setting up a loop.
    if end - first == 2:
        return _plus_term(_plus_term(total, band, row, first, x, stride), band, row, first + 1, x, stride)
    for column in rolled(first, end):
        total = _plus_term(total, band, row, column, x, stride)
    return total


def finished(band: Band, total: Any) -> Any:
    if band.fraction_bits is None:
        return total
    bits = working(band.fraction_bits[0])
    return min(max((total + (working(1) << bits >> 1)) >> bits, 0), 255)


def product(band: Band, row: int, x: In, stride: int, width: int) -> Any:
    start, end = band.firsts[row], band.ends[row]
    if end - start <= _TERMS_PER_BLOCK:
        return finished(band, short_product(band, row, start, end, x, stride, width))
    total = zeros(x, width)
    for first in rolled(start, end, _TERMS_PER_BLOCK):
        total += short_product(band, row, first, min(first + _TERMS_PER_BLOCK, end), x, stride, width)
    return finished(band, total)


def _multiply_element(index: int, out: Out, x: In, band: Band, size: int, rows: Divider, inner: Divider) -> None:
    rest, column = split(index, inner)
    outer, row = split(rest, rows)
    out[index] = product(band, row, x + (outer * size * inner.size + column), inner.size, 1)


def multiply(plan: Plan, out: Buffer, x: Buffer, band: Band) -> None:
    plan.for_each(_multiply_element, out.numel, 10.0, out, x, band, x.shape[1], *map(Divider.of, out.shape[1:]))


def source_of(positions: Any, output: int) -> int:
    return 0 if positions is None else positions[output]


def _pick_site(index: int, sites: Sites, out: Out, to: Shape, x: In, of: Shape, sources: Any) -> None:
    at = locate(sites, index)
    pixel = pixel_offset(source_of(sources[0], at[2]), source_of(sources[1], at[3]), sources[2][at[4]], of)
    write(sites, out, at, to, read(x + pixel, origins(sites, at, of)))


def _pick(plan: Plan, out: Buffer, x: Buffer, sources: Any) -> None:
    count, sites = sites_of(plan, out)
    plan.for_each(_pick_site, count, 10.0, sites, out, out.strides, x, x.strides, sources)


globals().update(planners(Steps(multiply, _pick)))
