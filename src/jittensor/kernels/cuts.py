"""A dimension cut into blocks, for CPU kernels whose items are blocks."""

from __future__ import annotations

from typing import NamedTuple

from jittensor.codegen.vocabulary import divide_unsigned


class Axis(NamedTuple):
    size: int
    block: int
    blocks: int


def cut(size: int, block: int) -> Axis:
    return Axis(size, block, -(-size // block))


def split(size: int, parts: int, unit: int) -> Axis:
    """At most `parts` blocks of about one length, which is a multiple of `unit`."""
    return cut(size, max(1, -(-size // (max(parts, 1) * unit))) * unit)


def range_of_part(part: int, parts: int, total: int) -> tuple[int, int]:
    """In a kernel: where one of so many nearly equal parts of `total` starts and ends."""
    return divide_unsigned(part * total, parts), divide_unsigned((part + 1) * total, parts)
