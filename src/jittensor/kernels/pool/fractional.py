"""Fractional max pooling: each channel has a random number for each axis, which spreads its windows unevenly."""

from __future__ import annotations

from functools import partial
from math import prod
from typing import Any

from jittensor.codegen.vocabulary import In, Out, each, fast_max, fast_min, like, trunc
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pool.portable import Windows, axes, volume, write_maximum
from jittensor.kernels.pool.sites import Sites, lay_sites, locate
from jittensor.kernels.pool.windows import Window, in_three_dimensions, per_dimension


def _span(window: Window, position: int, sample: Any) -> tuple[int, int]:
    """The last window is at the end. A sample that is not from 0 to 1 still gives windows inside."""
    room = window.size - window.taps
    step = like(room, sample) / like(max(window.outputs - 1, 1), sample)
    start = trunc((like(position, sample) + sample) * step) - trunc(sample * step)
    first = min(int(fast_min(fast_max(start, like(0, start)), like(room, start))), room)
    first = room if position == window.outputs - 1 else first
    return first, first + window.taps


def _pool_site(
    index: int,
    sites: Sites,
    out: Out,
    indices: Out,
    to: Shape,
    x: In,
    of: Shape,
    windows: Windows,
    samples: In,
    steps: Shape,
) -> None:
    at = locate(sites, index)
    own = samples + (at[0] * steps[0] + at[1] * steps[1])
    spans = each(_span, windows, at[2:], (own[steps[2]], own[steps[3]], own[steps[4]]))
    write_maximum(sites, at, out, indices, to, x, of, windows, spans)


def _max_pool(
    rank: int, plan: Plan, results: tuple[Buffer, ...], self: Buffer, kernel_size: Shape, size: Shape, samples: Buffer
) -> None:
    taps = per_dimension("kernel_size", kernel_size, rank, 1)
    windows = in_three_dimensions(tuple(map(Window, self.shape[-rank:], results[0].shape[-rank:], taps)))
    out, indices, input = [volume(tensor, rank) for tensor in (*results, self)]
    # An image's samples are for its width and height, but a volume's for its depth, height and width.
    steps = (*samples.strides[:2], *[samples.strides[2] * place for place in ((0, 1, 0) if rank == 2 else (0, 1, 2))])
    count, sites = lay_sites(out.shape, False)
    operands = (sites, out, indices, out.strides, input, input.strides, axes(windows), samples, steps)
    plan.for_each(_pool_site, count, 15.0 + 2 * prod(taps), *operands)


max_pool2d = partial(_max_pool, 2)
max_pool3d = partial(_max_pool, 3)
