"""Wide filters whose positions cover the image once, as in a vision transformer's first layer: one matrix product.

A *fine* tensor is the image, and a *coarse* one has a pixel for each position of the filter.
"""

from __future__ import annotations

from math import prod
from operator import mul

from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.conv.meta import Options

# Narrower filters make the copy of the image slow, in short runs, and the direct algorithm does better.
_NARROWEST = 12


def applies(fine: Buffer, coarse: Buffer, kernel: Shape, options: Options) -> bool:
    is_plain = options.groups == max(options.dilation) == 1 and not max(options.padding) and options.stride == kernel
    is_covered = fine.shape[2:] == tuple(map(mul, coarse.shape[2:], kernel))
    return is_plain and is_covered and kernel[-1] >= _NARROWEST and fine.numel > 0 and coarse.numel > 0


def _by_position(x: Buffer, counts: Shape) -> Buffer:
    """As (image, *position, channel, *tap). A coarse tensor has one tap."""
    taps, steps = [size // count for size, count in zip(x.shape[2:], counts, strict=True)], x.strides[2:]
    shape = (x.shape[0], *counts, x.shape[1], *taps)
    return x.as_strided(shape, (x.strides[0], *map(mul, taps, steps), x.strides[1], *steps))


def _rows(plan: Plan, x: Buffer, counts: Shape) -> Buffer:
    positions = x.shape[0] * prod(counts)
    return plan.reshape(_by_position(x, counts), (positions, x.numel // positions))


def convolve(plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None, transposed: bool) -> None:
    """A transposed one takes no bias."""
    counts = (input if transposed else out).shape[2:]
    rows, filters = _rows(plan, input, counts), plan.reshape(weight, (weight.shape[0], prod(weight.shape[1:])))
    product = plan.run("mm", rows, filters) if transposed else plan.run("linear", rows, filters, bias)
    target = _by_position(out, counts)
    plan.copy(target, plan.reshape(product, target.shape))


def correlate(plan: Plan, out: Buffer, fine: Buffer, coarse: Buffer) -> None:
    counts = coarse.shape[2:]
    plan.run(
        "mm",
        _rows(plan, coarse, counts).permute((1, 0)),
        _rows(plan, fine, counts),
        out=plan.reshape(out, (out.shape[0], prod(out.shape[1:]))),
    )
