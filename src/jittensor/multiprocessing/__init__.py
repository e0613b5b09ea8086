"""Python's `multiprocessing`, and `spawn`. A tensor that is sent is copied, unless it is in shared memory."""

import multiprocessing as _multiprocessing
from multiprocessing import *  # noqa: F403

from jittensor.multiprocessing._spawning import (
    ProcessContext,
    ProcessExitedException,
    ProcessRaisedException,
    spawn,
    start_processes,
)

__all__ = [
    "ProcessContext", "ProcessExitedException", "ProcessRaisedException", "get_all_sharing_strategies",
    "get_sharing_strategy", "set_sharing_strategy", "spawn", "start_processes",
]  # fmt: skip
__all__ += _multiprocessing.__all__
_strategy = "file_descriptor"


def get_all_sharing_strategies() -> set[str]:
    """The names that `set_sharing_strategy` takes."""
    return {"file_descriptor", "file_system"}


def get_sharing_strategy() -> str:
    """What `set_sharing_strategy` was given."""
    return _strategy


def set_sharing_strategy(new_strategy: str) -> None:
    """Changes nothing: shared memory is always passed by its descriptor."""
    global _strategy
    if new_strategy not in get_all_sharing_strategies():
        raise AssertionError(f"set_sharing_strategy: unknown strategy {new_strategy!r}")
    _strategy = new_strategy
