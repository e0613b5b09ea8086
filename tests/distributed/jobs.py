"""Starting real jobs, each under a time limit."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

RANKS = Path(__file__).parent / "ranks"
MPIEXEC = Path(sysconfig.get_path("scripts")) / "mpiexec"
LIMIT_SECONDS = 120


def through_jittensor(count, *arguments):
    return [sys.executable, "-m", "jittensor", "run", "--nproc", str(count), *map(str, arguments)]


def through_mpiexec(count, *arguments):
    return [MPIEXEC, "-n", str(count), sys.executable, *map(str, arguments)]


def run(command, **variables):
    """A variable that is None is unset. Killing the launcher at the limit also ends its ranks."""
    environment = {name: str(value) for name, value in (os.environ | variables).items() if value is not None}
    return subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=LIMIT_SECONDS
    )


def succeed(command, **variables):
    result = run(command, **variables)
    assert result.returncode == 0, result.stdout + result.stderr
    return result
