"""A CPU kernel can map each part of its result as soon as that is finished, while it is still in the cache.

Its last argument is an `Epilogue`, which `compile` fills in, or None. It calls `finish` for each element just once.
The map is called through its address, so that the kernel is compiled once for all of them.
"""

from __future__ import annotations

from typing import Any

from jittensor.codegen.system import call_address
from jittensor.codegen.vocabulary import address_of


def has_work(epilogue: Any) -> bool:
    return False if epilogue is None else epilogue.entry != 0


def finish(epilogue: Any, start: int, stop: int) -> None:
    """The elements from `start` to `stop` in the result's memory."""
    if epilogue is not None:
        words, frame, scratch = address_of(epilogue.words), address_of(epilogue.frame), address_of(epilogue.scratch)
        call_address(epilogue.entry, words, frame, start, stop, scratch)


def finish_rows(epilogue: Any, start: int, rows: int, stride: int, length: int) -> None:
    if has_work(epilogue):
        if stride == length:
            rows, length = 1, rows * length
        while rows > 0:
            finish(epilogue, start, start + length)
            start, rows = start + stride, rows - 1
