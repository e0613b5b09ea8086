"""Errors that kernels report, such as a bad index. The host learns of them without waiting for the device.

A kernel writes to a mailbox in host memory, which is read after each launch that can fail and at each synchronisation.
"""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable

from jittensor.core import devices
from jittensor.core.memory import OutOfMemoryError
from jittensor.runtime.cuda import session

# Each call takes this many serial numbers, one for each of its launches that can fail, and one guard word in turn.
SERIALS_PER_CALL = 1 << 20
GUARD_WORDS = 1024
MAX_REMEMBERED = 1 << 16

next_serial = itertools.count(SERIALS_PER_CALL, SERIALS_PER_CALL).__next__
_ids = itertools.count(1)
_errors: dict[int, Callable[[int], Exception]] = {}


def register(error: Callable[[int], Exception]) -> int:
    """The number under which a launch reports `error`."""
    _errors[number := next(_ids)] = error
    _errors.pop(number - MAX_REMEMBERED, None)
    return number


class Mailbox:
    def __init__(self, device: devices.device) -> None:
        stream, driver = session.enter(device).stream, session.driver()
        self.device = device
        self.address, self.guards = driver.allocate_pinned(16), driver.allocate(8 * GUARD_WORDS)
        if not (self.address and self.guards):
            raise OutOfMemoryError(f"{device} is out of memory")
        self.words = (ctypes.c_int64 * 2).from_address(self.address)
        self.words[0] = 0
        zeros = (ctypes.c_int64 * GUARD_WORDS)()
        driver.copy(self.guards, ctypes.addressof(zeros), 8 * GUARD_WORDS, stream.handle)
        driver.synchronize_stream(stream.handle)

    def check(self) -> None:
        """Raise the error of a kernel that has failed by now, if any."""
        if self.words[0]:
            # Other threads of that kernel may still be about to write.
            session.synchronize(self.device)
            (number, value), self.words[0] = self.words, 0
            if not number:  # another thread has raised it meanwhile
                return
            error = _errors.get(number)
            raise error(value) if error else RuntimeError(f"an earlier operator on {self.device} got a bad value")


mailbox = session.once(Mailbox)


def synchronize(stream: session.Stream) -> None:
    """Wait for a stream, and raise the error of any kernel that failed."""
    session.enter(stream.device)
    session.driver().synchronize_stream(stream.handle)
    mailbox(stream.device).check()


def synchronize_device(device: devices.device) -> None:
    session.synchronize(device)
    mailbox(device).check()
