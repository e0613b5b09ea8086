"""How the items of a portable kernel cover a (batch, channel, depth, height, width) result.

An item is a *site*: one pixel of a few channels or images, which are the lanes of a Vec and share the arithmetic
that finds their window. Neighbouring items are neighbours in memory.
"""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import In, Out, gather, iota, mulhi, on_gpu, scatter, where, width_of
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan

_GPU_LANES = 4


class Divider(NamedTuple):
    """Division by a size that a plan knows, as a multiplication. It is exact from 0 up to 2^63."""

    size: int
    multiplier: int
    shift: int

    @staticmethod
    def of(size: int) -> Divider:
        shift = (size - 1).bit_length()
        return Divider(size, -(-(1 << 63 + shift) // size), shift)


class Sites(NamedTuple):
    lanes: Any
    # From the fastest to the slowest, the batch being last. Channels are in one of two places, and the other is 1.
    inner_channels: Divider
    columns: Divider
    rows: Divider
    depths: Any
    outer_channels: Divider
    # The images and the channels: how many there are, and how far apart two lanes are.
    sizes: tuple[int, int]
    steps: tuple[int, int]


def is_interleaved(x: Buffer) -> bool:
    return x.strides[1] == 1 < x.shape[1] and prod(x.shape[2:]) > 1


def lay_sites(shape: Shape, interleaved: bool, lanes: int = 1, along: int = 0) -> tuple[int, Sites]:
    """The number of sites, and their description. The lanes lie along dimension 0 or 1."""
    counts = list(shape)
    counts[along] = step = -(-shape[along] // lanes)
    inner, outer = (counts[1], 1) if interleaved else (1, counts[1])
    inner_channels, columns, rows, depths, outer_channels = map(Divider.of, (inner, *counts[:1:-1], outer))
    sizes, steps = (shape[0], shape[1]), (0, step) if along else (step, 0)
    planes = Const(depths) if depths.size == 1 else depths
    return prod(counts), Sites(Const(lanes), inner_channels, columns, rows, planes, outer_channels, sizes, steps)


def sites_of(plan: Plan, out: Buffer) -> tuple[int, Sites]:
    """Sites for a kernel that treats all channels alike, with as few idle lanes as may be."""
    lanes = _GPU_LANES if plan.device.type == "cuda" and not out.dtype.is_complex else 1
    choices = [lay_sites(out.shape, is_interleaved(out), lanes, along) for along in (0, 1)]
    return min(choices, key=lambda choice: choice[0])


def with_constant_depth(axes: tuple[Any, ...], flat: Any) -> tuple[Any, ...]:
    """What a kernel takes for its three axes. Images spare it the registers of a loop over depth."""
    return (Const(flat), *axes[1:]) if axes[0] == flat else axes


# The rest is for kernels.


def split(number: int, divider: Divider) -> tuple[int, int]:
    """The quotient and the remainder."""
    if divider.size == 1:
        return number, 0
    quotient = mulhi(number << 1, divider.multiplier) >> (divider.shift & 63)
    return quotient, number - quotient * divider.size


def locate(sites: Sites, index: int) -> Shape:
    """The coordinates of the first lane."""
    rest, inner = split(index, sites.inner_channels)
    rest, column = split(rest, sites.columns)
    rest, row = split(rest, sites.rows)
    rest, depth = split(rest, sites.depths)
    image, outer = split(rest, sites.outer_channels)
    return image, inner + outer, depth, row, column


def _present(sites: Sites, at: Shape) -> Any:
    lanes = iota(sites.lanes)
    return (lanes * sites.steps[0] < sites.sizes[0] - at[0]) & (lanes * sites.steps[1] < sites.sizes[1] - at[1])


def origins(sites: Sites, at: Shape, strides: Shape) -> Any:
    """The offset of each lane's channel. A lane past the end repeats the first, so reading needs no mask."""
    first = at[0] * strides[0] + at[1] * strides[1]
    if sites.lanes == 1:
        return first
    apart = sites.steps[0] * strides[0] + sites.steps[1] * strides[1]
    return where(_present(sites, at), iota(sites.lanes) * apart, 0) + first


def pixel_offset(depth: int, row: int, column: int, strides: Shape, start: int = 0) -> int:
    offset = start + depth * strides[2] + row * strides[3] + column * strides[4]
    # It is never negative. Left a plain sum, it would be split over the loops, with a pointer for each lane in each.
    return max(offset, 0) if on_gpu() else offset


def read(pointer: In, offsets: Any) -> Any:
    return pointer[offsets] if width_of(offsets) == 1 else gather(pointer, offsets)


def write(sites: Sites, out: Out, at: Shape, strides: Shape, value: Any, start: int = 0) -> None:
    pixel, offsets = out + pixel_offset(at[2], at[3], at[4], strides, start), origins(sites, at, strides)
    if sites.lanes == 1:
        pixel[offsets] = value
    else:
        scatter(pixel, offsets, value, _present(sites, at))
