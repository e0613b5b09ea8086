"""Keeping Ctrl-C, and a notebook's stop button, out of the places that it would leave broken."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` without its enums, which are slow to import and convert
import functools
import opcode
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

_F = TypeVar("_F", bound=Callable[..., Any])
# An interrupt that comes this long after one that is still waiting gets through, in case the work never ends.
PATIENCE_SECONDS = 3.0


class _Postponer:
    """Stands in for the handler of SIGINT."""

    def __init__(self, handler: Callable[..., Any]) -> None:
        self.handler = handler
        self.since: float | None = None

    def __call__(self, number: int, frame: Any) -> None:
        if self.since is None:
            self.since = time.monotonic()
        elif time.monotonic() - self.since >= PATIENCE_SECONDS:
            self.since = None
            self.handler(number, frame)


def uninterrupted(function: _F) -> _F:
    """An interrupt waits until the function has ended.

    Numba, NumPy and SciPy cannot be imported again after half an import. llvmlite would lose an interrupt in its
    finalisers, keep its lock, or free an object twice.
    """

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        handler = _signal.getsignal(_signal.SIGINT)
        # Only the main thread is ever interrupted, and only by a handler that Python calls.
        is_exposed = callable(handler) and threading.current_thread() is threading.main_thread()
        if not is_exposed or isinstance(handler, _Postponer):
            return function(*arguments)
        postponer = _Postponer(handler)
        try:
            _signal.signal(_signal.SIGINT, postponer)
            return function(*arguments)
        finally:
            _signal.signal(_signal.SIGINT, handler)
            if postponer.since is not None:
                handler(_signal.SIGINT, None)

    return cast(_F, call)


def started_surely(function: _F) -> _F:
    """For `__exit__` and `__del__`, which an interrupt must not stop before their first line.

    Python looks for signals only as a function starts, after a call into C, and as a loop turns. It skips the first of
    these if RESUME has the argument of a return from `yield from`. From Python 3.13 it may look all the same.
    """
    code = function.__code__
    start = bytes([opcode.opmap["RESUME"], 0])
    words = [code.co_code[at : at + 2] for at in range(0, len(code.co_code), 2)]
    words[words.index(start)] = bytes([start[0], 2])
    function.__code__ = code.replace(co_code=b"".join(words))
    return function
