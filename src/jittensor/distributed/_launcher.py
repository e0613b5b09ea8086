"""`jittensor run --nproc`: starting ranks through `mpiexec`."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from typing import Any

from jittensor.distributed import _environment, _world

_RANK_PROGRAM = "from jittensor.cli import main; from jittensor.distributed._launcher import run_rank; run_rank(main)"
# Open MPI 4 and 5 would bind each rank to one core, and refuse more ranks than cores.
_OPEN_MPI_SETTINGS = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
_FORWARDED = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)

prepare_rank = _environment.prepare


def launch(nproc: int, arguments: list[str]) -> int:
    """Run `jittensor run ARGUMENTS` in `nproc` processes, and return the job's exit status."""
    # First that of this environment, whose library mpi4py also prefers.
    mpiexec = shutil.which("mpiexec", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if mpiexec is None or importlib.util.find_spec("mpi4py") is None:
        print(f"jittensor run: --nproc needs mpiexec and mpi4py; {_world.HOW_TO_INSTALL}", file=sys.stderr)
        return 1
    environment = _OPEN_MPI_SETTINGS | {name: value for name, value in os.environ.items() if name != _environment.OWNER}
    # As one word, since mpiexec would take an argument ":" for the start of another program.
    command = [mpiexec, "-n", str(nproc), sys.executable, "-c", _RANK_PROGRAM, json.dumps(arguments)]
    with subprocess.Popen(command, env=environment, preexec_fn=_environment.die_with_parent) as job:
        return _wait(job)


def _wait(job: subprocess.Popen[bytes]) -> int:
    stopped_by = 0

    def forward(number: int, frame: Any) -> None:
        nonlocal stopped_by
        stopped_by = stopped_by if number == signal.SIGUSR1 else number
        job.send_signal(number)

    previous = {
        number: signal.signal(number, forward) for number in _FORWARDED if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        status = job.wait()
    except KeyboardInterrupt:
        # A terminal interrupts mpiexec as well, which gives the ranks the chance to save their work.
        with contextlib.suppress(subprocess.TimeoutExpired):
            job.wait(1)
        job.send_signal(signal.SIGINT)
        job.wait()
        return 128 + signal.SIGINT
    finally:
        job.kill()
        for number, handler in previous.items():
            signal.signal(number, handler)
    return 128 + stopped_by if stopped_by else 128 - status if status < 0 else status


def run_rank(main: Callable[[list[str]], int]) -> None:
    """Run the command in one rank. Unlike under a bare `mpiexec`, its exit status is seen here."""
    _world.join_at_exit()
    status: object
    try:
        status = main(["run", *json.loads(sys.argv[1])])
    except SystemExit as request:
        status = request.code
    if status in (None, 0):
        return
    if not _environment.is_rank() or os.environ.get("WORLD_SIZE") == "1":
        raise SystemExit(status)
    if not isinstance(status, int):
        print(status, file=sys.stderr)
        status = 1
    _environment.end_job(status % 256 or 1, f"exited with status {status}")
