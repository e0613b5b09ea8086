"""Runs a series of CPU launches with no Python between them."""

from __future__ import annotations

import functools
from array import array
from collections.abc import Callable
from struct import pack, unpack
from typing import Any

from jittensor.codegen.arguments import Address, Scratch, Status
from jittensor.codegen.vocabulary import In, Out, address_of, local, report, rolled
from jittensor.core import dtypes
from jittensor.core.dtypes import int64
from jittensor.runtime import native
from jittensor.runtime.launch import Epilogue, Launch, bind, record_of

# A word of a frame is one of the values that a replay is given, plus a constant. The first value is always zero.
Term = tuple[int, int]
# In place of a value, the address of the frame itself.
_FRAME = -1
_NO_MEMORY = -1


def run_series(start: int, stop: int, series: In, values: Out, failed: Any) -> None:
    """`series` has a count, and for each launch its length, four words for each argument, and its record.

    A failure reports the launch's number, and leaves what its kernel reported in the first value.
    """
    frame = local(int64, native.ARGUMENTS + 2 * native.MAX_ARGUMENTS)
    entry = series + 1
    for number in rolled(series[0]):
        words = entry[1]
        for word in rolled(words):
            source = entry[2 + 2 * word]
            base = address_of(frame) if source == _FRAME else values[source]
            frame[native.ARGUMENTS + word] = base + entry[3 + 2 * word]
        frame[native.REPORTED] = 0
        if not native.run(entry + (2 + 2 * words), frame):
            report(failed, _NO_MEMORY)
            return
        if frame[native.REPORTED]:
            values[0] = frame[native.REPORT]
            report(failed, number)
            return
        entry += entry[0]


SERIES = Launch(run_series, 1, 0.0, (Address(int64), Address(int64), Status()))


@functools.cache
def _run() -> Callable[..., int | None]:
    return bind(SERIES)[0]


def words_of(number: Any, dtype: dtypes.dtype) -> tuple[int, int]:
    """A number as the launcher would put it in a frame."""
    if dtype.category <= dtypes.INTEGER:
        whole = int(bool(number)) if dtype is dtypes.bool else int(number)
        return (whole + (1 << 63)) % (1 << 64) - (1 << 63), 0
    return unpack("qq", pack("dd", number.real, number.imag))


def _record_with_epilogue(launch: Launch) -> tuple[bytes, list[Any]]:
    """The epilogue's values follow the kernel's in one frame. An int stands for the address so many bytes into that."""
    assert launch.epilogue is not None
    record, values = record_of(launch.epilogue)
    inner, (*arguments, absent) = array("q", record), launch.arguments
    words = inner[native.KINDS + len(values) :].tolist()
    epilogue = Epilogue(inner[native.ENTRY], words, absent.frame, Scratch(dtypes.uint8, inner[native.SCRATCH_BYTES]))
    record, (*own, _) = record_of(launch._replace(arguments=(*arguments, epilogue)))
    return record, [*own, 16 * (len(own) + 1), *values]


class Series:
    def __init__(self) -> None:
        self.words = array("q", [0])
        self.errors: list[Callable[[int], Exception] | None] = []
        self.native = _run()

    def add(
        self, launch: Launch, terms_of: Callable[[Any], tuple[Term, Term]], error: Callable[[int], Exception] | None
    ) -> None:
        record, placeholders = record_of(launch) if launch.epilogue is None else _record_with_epilogue(launch)
        pairs = [((_FRAME, each), (0, 0)) if isinstance(each, int) else terms_of(each) for each in placeholders]
        terms = [word for pair in pairs for term in pair for word in term]
        self.words.extend([2 + len(terms) + len(record) // 8, len(terms) // 2, *terms])
        self.words.frombytes(record)
        self.words[0] += 1
        self.errors.append(error)

    def __call__(self, values: list[int]) -> None:
        given = array("q", values)
        if (number := self.native(self.words.buffer_info()[0], given.buffer_info()[0])) is not None:
            error = None if number == _NO_MEMORY else self.errors[number]
            raise error(given[0]) if error else MemoryError("compile: there is no memory for a kernel's scratch")
