"""The input's gradient, with no atomic sums: an image's taps are sorted by pixel, and a thread adds those of one."""

from __future__ import annotations

from functools import partial
from math import prod
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import In, Out, convert, divide_unsigned, fma, like, rolled, where
from jittensor.core import dtypes
from jittensor.core.shapes import Shape, dense_strides
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange.portable import first_above
from jittensor.kernels.grid import portable
from jittensor.kernels.grid.taps import Sampling, corners, taps_at
from jittensor.kernels.pool.sites import Divider, split

_TERMS_PER_BLOCK = 256


def _list_taps(point: int, pixels: Out, weights: Out, grid: In, rules: Sampling, size: int) -> None:
    slot = point * rules.taps ** len(rules.axes)
    for corner in corners(taps_at(grid + point * len(rules.axes), 1, rules, 1)):
        pixels[slot], weights[slot] = where(corner[1], corner[0], convert(size, rules.index_type)), corner[2]
        slot += 1


def _find_end(index: int, ends: Out, pixels: In, terms: int, size: Divider) -> None:
    image, pixel = split(index, size)
    ends[index] = first_above(pixels + image * terms, terms + 1, pixel)


def _add_taps(
    index: int, out: Out, grad: In, weights: In, order: In, ends: In, shape: Any, points: int, taps: int
) -> None:
    plane, pixel = split(index, shape[1])
    image, total = split(plane, shape[0])[0], like(0, grad)
    bounds, row = ends + (image * shape[1].size + pixel), image * points * taps
    for first in rolled(bounds[-1] if pixel > 0 else 0, bounds[0], _TERMS_PER_BLOCK):
        part = like(0, grad)
        for position in rolled(first, min(first + _TERMS_PER_BLOCK, bounds[0])):
            term = order[row + position]
            part = fma(weights[row + term], grad[plane * points + divide_unsigned(term, taps)], part)
        total += part
    out[index] = total


def spread(plan: Plan, out: Buffer, grad: Buffer, grid: Buffer, *arguments: Any) -> None:
    if not grad.numel:
        plan.fill(out, 0)
        return
    sizes: Shape = out.shape[2:]
    rules = Sampling.of(sizes, dense_strides(sizes), grid.shape, *arguments[:-1])
    images, size, terms = out.shape[0], prod(sizes), rules.points * rules.corner_count()
    pixels, weights = [plan.empty((images, terms), each) for each in (rules.index_type, dtypes.compute_type(out.dtype))]
    plan.for_each(_list_taps, images * rules.points, 50.0, pixels, weights, plan.contiguous(grid), rules, size)
    pixels, order = plan.run("sort.stable", pixels, stable=True, dim=1)
    ends, shape = plan.empty((images, size), dtypes.int64), (Divider.of(out.shape[1]), Divider.of(size))
    plan.for_each(_find_end, ends.numel, 50.0, ends, pixels, terms, shape[1])
    operands = (out, plan.contiguous(grad), weights, order, ends, shape, rules.points, Const(rules.corner_count()))
    plan.for_each(_add_taps, out.numel, 10.0 + 2 * terms / size, *operands)


sampler_backward = partial(portable.sampler_backward, spread)
