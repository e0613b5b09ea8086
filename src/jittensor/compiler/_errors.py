"""Why a function cannot be replayed."""

from __future__ import annotations

import os
import sys
from types import FrameType

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
# Our code that reads users' objects.
LIBRARY = tuple([
    PACKAGE_FOLDER + name.replace("/", os.sep)
    for name in ("nn/", "optim/", "distributions/", "func/", "quantization/", "utils/", "amp/grad_scaler.py")
])  # fmt: skip


class UntraceableError(RuntimeError):
    """Its message completes "it runs eagerly, because ..."."""


class StateChangedError(UntraceableError):
    """The call changed Python's state. A later one may not, as when a cache has been filled."""


def is_standard(file: str) -> bool:
    return file.startswith(("<frozen", STANDARD_FOLDER)) and "-packages" not in file


def _outside(frame: FrameType | None) -> tuple[FrameType | None, int]:
    """The innermost frame outside this package and Python's library, and how far out it is."""
    distance = 0
    while frame is not None and (
        frame.f_code.co_filename.startswith((PACKAGE_FOLDER, "<jittensor>")) or is_standard(frame.f_code.co_filename)
    ):
        frame, distance = frame.f_back, distance + 1
    return frame, distance


def users_line(frame: FrameType | None) -> str:
    """As a phrase, with the innermost of our layers and optimizers that was running."""
    outside, within = _outside(frame)[0], ""
    while frame is not None and frame is not outside and not within:
        if frame.f_code.co_filename.startswith(LIBRARY) and frame.f_code.co_name != "__call__":
            within = f", in {frame.f_code.co_qualname}"
        frame = frame.f_back
    return within + ("" if outside is None else f", at {outside.f_code.co_filename}:{outside.f_lineno}")


def users_stack_level() -> int:
    """For a warning that the caller gives."""
    return _outside(sys._getframe())[1]
