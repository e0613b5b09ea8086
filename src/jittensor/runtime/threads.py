"""How many threads run kernels, and the memory that they share."""

from __future__ import annotations

import ctypes
import operator
import os

from jittensor.runtime import native


def _default_count() -> int:
    for name in ("JITTENSOR_NUM_THREADS", "OMP_NUM_THREADS"):
        # OpenMP allows a list, with one count for each level of nesting.
        first = os.environ.get(name, "").partition(",")[0].strip()
        if first.isdecimal() and int(first) > 0:
            return int(first)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_memory = (ctypes.c_int64 * (native.POOL_WORDS + native.LINE))()
# Never freed: workers may still be reading it while the interpreter shuts down.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_memory))
pool = (ctypes.c_int64 * native.POOL_WORDS).from_buffer(_memory, -ctypes.addressof(_memory) % (8 * native.LINE))
POOL_ADDRESS = ctypes.addressof(pool)
pool[native.NONE] = id(None)


def get_num_threads() -> int:
    """The most threads that a kernel runs on, the caller included."""
    return int(pool[native.THREADS])


def set_num_threads(count: int) -> None:
    """Set the most threads that a kernel runs on, the caller included. Counts above 1,024 mean 1,024."""
    if operator.index(count) < 1:
        raise RuntimeError(f"set_num_threads: expects a positive integer, but got {count}")
    pool[native.THREADS] = min(count, native.MAX_THREADS)


def _forget_workers() -> None:
    """A forked child has none of its parent's threads, and starts its own when it needs them."""
    ctypes.memset(POOL_ADDRESS + 8 * native.SEATS, 0, 8 * native.LINE * (pool[native.STARTED] + 1))
    pool[native.STARTED] = pool[native.BUSY] = 0


set_num_threads(_default_count())
os.register_at_fork(after_in_child=_forget_workers)
