"""How many threads run kernels, and the memory that they share."""

from __future__ import annotations

import ctypes
import operator
import os
from collections.abc import Iterator

from jittensor.runtime import native


def _read(path: str) -> bytes:
    """Empty if there is no such file."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def _quotas(membership: str, mount: str) -> Iterator[int]:
    """The whole cores, rounded up, that each of a process's control groups and their ancestors allow it."""
    for line in os.fsdecode(_read(membership)).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers:  # version 2
            root, files = mount, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            root, files = f"{mount}/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A container may see its own group at the root, under a path that exists only on the host.
        steps = path.rstrip("/").split("/")
        for depth in range(len(steps)):
            folder = root + "/".join(steps[: depth + 1])
            numbers = b" ".join([_read(f"{folder}/{name}") for name in files]).split()
            if len(numbers) == 2 and all(each.isdigit() and int(each) for each in numbers):  # not "max" or "-1"
                yield -(-int(numbers[0]) // int(numbers[1]))


def usable_cores(process: int = 0) -> int:
    """How many cores a process may keep busy, by its affinity mask and its container's quota. 0 is this process."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(process)), *_quotas(f"/proc/{process or 'self'}/cgroup", "/sys/fs/cgroup")])


def _default_count() -> int:
    for name in ("JITTENSOR_NUM_THREADS", "OMP_NUM_THREADS"):
        # OpenMP allows a list, with one count for each level of nesting.
        first = os.environ.get(name, "").partition(",")[0].strip()
        if first.isdecimal() and int(first) > 0:
            return int(first)
    return usable_cores()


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
