"""A CPU kernel can map each part of its result as soon as that is finished, while it is still in the cache.

Its last argument is then None, or what `compile` puts there. It calls `finish` for each element just once.
"""

from __future__ import annotations

from typing import Any

from jittensor.kernels.pointwise.cpu import map_rows


def finish(epilogue: Any, start: int, stop: int) -> None:
    """The elements from `start` to `stop` in the result's memory."""
    if epilogue is not None:
        map_rows(start, stop, *epilogue)


def finish_rows(epilogue: Any, start: int, rows: int, stride: int, length: int) -> None:
    if epilogue is not None:
        if stride == length:
            rows, length = 1, rows * length
        while rows > 0:
            map_rows(start, start + length, *epilogue)
            start, rows = start + stride, rows - 1
