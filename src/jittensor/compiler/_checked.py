"""In the checked mode, a replay runs its CPU launches one by one, each with the bounds of its blocks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jittensor.codegen.regions import tagged
from jittensor.compiler._recording import block_of
from jittensor.dispatch.plan import Buffer
from jittensor.runtime import checked
from jittensor.runtime.launch import Launch

if TYPE_CHECKING:
    from jittensor.compiler._program import Frame, Segment


def _reader(segment: Segment, argument: Any) -> Callable[..., Any]:
    read = segment.reader(argument)
    if not isinstance(argument, Buffer):
        return read
    slot, length = segment.program.place(argument).slot, segment.program.lengths.get(block_of(argument))

    def read_tagged(frame: Frame, *replay: Any) -> int:
        address, storage = read(frame, *replay), frame.storages[slot]
        if length is None:  # the caller's block
            return tagged(storage.address, storage.length) + address - storage.address
        return tagged(address - argument.offset, length) + argument.offset

    return read_tagged


def checked_part(segment: Segment, launch: Launch, error: Callable[[int], Exception] | None) -> Callable[..., None]:
    function, placeholders = checked.bind(launch, f"compile: the kernel {checked.name_of(launch.kernel)}")
    readers = [_reader(segment, each) for each in placeholders]

    def run(*replay: Any) -> None:
        status = function(*[read(*replay) for read in readers])
        if status is not None and error is not None:
            raise error(status)

    return run
