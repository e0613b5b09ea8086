"""The connection to MPI, from its start to the exit of the process."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import os
import sys
import time
from collections import Counter
from collections.abc import Hashable
from typing import Any

from jittensor.distributed import _environment

HOW_TO_INSTALL = "pip install 'jittensor[mpi]', and `pip install mpich` unless this machine has an MPI"
FAREWELL_TAG, GREETING_TAG, GROUP_TAG = range(3)
_IDLE_SECONDS = 0.002
_JOIN_SECONDS = 1800.0


class World:
    """All ranks of the job. A world of one needs no MPI."""

    def __init__(self, mpi: Any = None) -> None:
        self.mpi, self.process = mpi, os.getpid()
        self.comm = mpi and mpi.COMM_WORLD.Dup()  # a copy, so that a script's own use of mpi4py cannot meet ours
        self.rank: int = self.comm.Get_rank() if mpi else 0
        self.size: int = self.comm.Get_size() if mpi else 1
        self.pending: dict[Any, None] = {}  # the unfinished operations, oldest first
        self.unmatched: list[Any] = []  # the receives among them that every poll must find a message for
        # This rank's collectives by their members, and its messages by ("to", rank) and ("from", rank).
        self.traffic: Counter[Hashable] = Counter()
        self._farewells: dict[int, Counter[Hashable]] = {}

    def departed(self) -> dict[int, Counter[Hashable]]:
        """The ranks that have reached their exit, each with its final `traffic`."""
        status = self.mpi.Status()
        while message := self.comm.improbe(self.mpi.ANY_SOURCE, FAREWELL_TAG, status):
            self._farewells[status.Get_source()] = message.recv()
        return self._farewells

    def leave(self) -> None:
        """Tell the others how far this rank got, so that none waits for more, and stay until they have finished."""
        for work in list(self.pending):
            work._withdraw()
        others = [rank for rank in range(self.size) if rank != self.rank]
        farewells = [self.comm.isend(self.traffic, rank, FAREWELL_TAG) for rank in others]
        for work in list(self.pending):
            work.wait()
        while len(self.departed()) < len(others):
            time.sleep(_IDLE_SECONDS)
        self.mpi.Request.Waitall(farewells)


_world: World | None = None
_must_join = _started_mpi = False


def join(seconds: float) -> World:
    """The world, for whose other ranks this waits at most `seconds`."""
    global _world
    if _world is None:
        _environment.prepare()
        place = _environment.announced_place()
        has_company = _environment.is_rank() and (place is None or place.size > 1)
        _world = _connect(seconds) if has_company else World()
    return _world


def _connect(seconds: float) -> World:
    mpi = _start_mpi(seconds)
    world, place = World(mpi), _environment.announced_place()
    world.comm.Barrier()
    _unlink_shared_memory()
    if place is not None and place.size != world.size:
        raise RuntimeError(
            f"init_process_group: the launcher started {place.size} ranks, but {mpi.get_vendor()[0]} sees "
            f"{world.size}. Use the mpiexec of the MPI that mpi4py loads, or srun with --mpi=pmi2 or --mpi=pmix"
        )
    if place is None:
        host = world.comm.Split_type(mpi.COMM_TYPE_SHARED)
        _environment.take_place(_environment.Place(world.rank, world.size, host.Get_rank(), host.Get_size()))
        host.Free()
    if not _must_join:
        atexit.register(_at_exit)
    return world


def _start_mpi(seconds: float) -> Any:
    global _started_mpi
    try:
        import mpi4py

        if "mpi4py.MPI" not in sys.modules:
            mpi4py.rc(initialize=False, finalize=False)
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(f"init_process_group: cannot load MPI ({error}); {HOW_TO_INSTALL}") from None
    if not MPI.Is_initialized():
        # It waits for every rank with no limit, and holds the interpreter, so only a native timer can end it.
        faulthandler.dump_traceback_later(seconds, file=2, exit=True)
        try:
            MPI.Init_thread(MPI.THREAD_MULTIPLE)
        finally:
            faulthandler.cancel_dump_traceback_later()
        _started_mpi = True
    return MPI


def _unlink_shared_memory() -> None:
    """MPICH removes its file only at a clean exit. Every rank has mapped it by now."""
    with contextlib.suppress(OSError), open("/proc/self/maps") as maps:
        for path in {line.split()[-1] for line in maps if " /dev/shm/mpich_shm_" in line} - {"(deleted)"}:
            os.unlink(path)


def join_at_exit() -> None:
    """Have this rank take its leave even if it never starts MPI, for others may be waiting there."""
    global _must_join
    _must_join = True
    atexit.register(_at_exit)


def _at_exit() -> None:
    if not _environment.is_rank():
        return
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_finalized():
        return
    try:
        world = join(_JOIN_SECONDS) if _must_join and mpi is None else _world
        if world is not None and world.mpi is not None:
            world.leave()
            if _started_mpi:
                world.mpi.Finalize()
    except (Exception, KeyboardInterrupt) as error:
        _environment.end_job(1, f"could not finish ({error or type(error).__name__})")
