"""Why a function cannot be replayed."""

from __future__ import annotations

import os
from types import FrameType

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


class UntraceableError(RuntimeError):
    """Its message completes "it runs eagerly, because ..."."""


class StateChangedError(UntraceableError):
    """The call changed Python's state. A later one may not, as when a cache has been filled."""


def users_line(frame: FrameType | None) -> str:
    """The innermost place outside this package, as a phrase."""
    while frame is not None and frame.f_code.co_filename.startswith((PACKAGE_FOLDER, "<jittensor>")):
        frame = frame.f_back
    return "" if frame is None else f", at {frame.f_code.co_filename}:{frame.f_lineno}"
