"""What a launcher tells a process through its environment, and how one rank ends the whole job."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import stat
import sys
import threading
import time
from typing import Any, NamedTuple, NoReturn

from jittensor.core.memory import LIBC
from jittensor.runtime import threads

# Holds the process id of the rank. Its children inherit the launcher's variables, but are no ranks.
OWNER = "JITTENSOR_RANK_PID"
# The rank, the number of ranks, and both for this host: from MPICH, from Open MPI, and from srun.
_LAUNCHERS = (
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"),
)
_FORWARDING_SECONDS = 0.1  # for the launcher to pass a rank's last words on
_MAIN_THREAD = threading.main_thread().ident
_PR_SET_PDEATHSIG = 1


class Place(NamedTuple):
    rank: int
    size: int
    local_rank: int
    local_size: int


def _tasks_here(counts: str) -> int:
    """Slurm lists a count for each host, as in "4(x2),3"."""
    hosts = [int(count) for count, times in re.findall(r"(\d+)(?:\(x(\d+)\))?", counts) for _ in range(int(times or 1))]
    return hosts[int(os.environ.get("SLURM_NODEID", 0)) if len(hosts) > 1 else 0]


def announced_place() -> Place | None:
    # A shell that srun opens, or a single task, is no job of ranks.
    is_interactive = "SLURM_PTY_PORT" in os.environ or os.environ.get("SLURM_STEP_NUM_TASKS") == "1"
    for names in _LAUNCHERS[:-1] if is_interactive else _LAUNCHERS:
        if all(name in os.environ for name in names):
            rank, size, local_rank, local_size = [os.environ[name] for name in names]
            here = _tasks_here(local_size)
            # On one host, Open MPI may number the ranks in two ways, where torchrun has one.
            return Place(int(rank), int(size), int(rank if here == int(size) else local_rank), here)
    return None


def is_launched() -> bool:
    """Whether an MPI launcher started this process or one of its ancestors."""
    return "PMI_RANK" in os.environ or "PMIX_RANK" in os.environ or announced_place() is not None


def is_rank() -> bool:
    return os.environ.get(OWNER) == str(os.getpid())


def prepare() -> None:
    """Under a launcher, make this process what torchrun would have made it. It does not start MPI."""
    if OWNER in os.environ or not is_launched():
        return
    os.environ[OWNER] = str(os.getpid())
    place = announced_place()
    if place is not None:
        take_place(place)
    if place is None or place.size > 1:
        _end_job_on_error()
        os.register_at_fork(after_in_child=_leave_launcher)
        if hasattr(sys.stdout, "reconfigure"):  # it is a pipe, whose buffer would die with the rank
            sys.stdout.reconfigure(line_buffering=True)


def take_place(place: Place) -> None:
    names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
    os.environ.update(zip(names, map(str, place), strict=True))
    os.environ.setdefault("MASTER_ADDR", "localhost")  # MPI needs neither, but scripts read them
    os.environ.setdefault("MASTER_PORT", "29500")
    if place.local_size == 1 or "JITTENSOR_NUM_THREADS" in os.environ or "OMP_NUM_THREADS" in os.environ:
        return
    # The launcher's cores are shared out. It may have bound this rank to its part of them already.
    own = threads.usable_cores()
    share = max(1, min(own, threads.usable_cores(os.getppid()) // place.local_size))
    os.environ["OMP_NUM_THREADS"] = str(share)
    if threads.get_num_threads() == own:
        threads.set_num_threads(share)


def die_with_parent() -> None:
    if sys.platform == "linux":
        LIBC.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def _leave_launcher() -> None:
    """A launcher learns of a rank's death when its pipes and socket close, which a forked child would prevent."""
    # Linux would also kill it at the end of the thread that forked it, unless that is the main one.
    if os.environ.get(OWNER) == str(os.getppid()) and threading.get_ident() == _MAIN_THREAD:
        die_with_parent()
    if connection := os.environ.pop("PMI_FD", None):
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK(os.fstat(int(connection)).st_mode):
                os.close(int(connection))


def _end_job_on_error() -> None:
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        try:
            previous(kind, error, traceback)
        finally:
            if is_rank():
                end_job(130 if issubclass(kind, KeyboardInterrupt) else 1, f"raised {kind.__name__}")

    sys.excepthook = hook


def end_job(status: int, reason: str) -> NoReturn:
    """Stop every rank, and have the launcher exit with `status`."""
    with contextlib.suppress(OSError, ValueError):
        os.write(2, f"jittensor: rank {os.environ.get('RANK', '?')} {reason}, so the job ends\n".encode())
        sys.stderr.flush()
        sys.stdout.flush()
    time.sleep(_FORWARDING_SECONDS)
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized():
        mpi.COMM_WORLD.Abort(status)
    elif "PMI_FD" in os.environ:
        # MPICH's launcher ignores the exit of a rank that has not started MPI, and the others would wait for it.
        with contextlib.suppress(OSError):
            os.write(int(os.environ["PMI_FD"]), f"cmd=abort exitcode={status}\n".encode())
    os._exit(status)
