"""However a job goes wrong, it ends with the cause and a status, and leaves no process."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.distributed.jobs import LIMIT_SECONDS, RANKS, run, through_jittensor, through_mpiexec


def is_running(process):
    state = subprocess.run(["ps", "-o", "stat=", "-p", process], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def assert_all_end(folder):
    deadline, processes = time.monotonic() + 60, [path.name for path in folder.iterdir()]
    assert processes
    while left := list(filter(is_running, processes)):
        assert time.monotonic() < deadline, f"processes {left} are left"
        time.sleep(0.1)


@pytest.mark.parametrize(
    ("start", "how", "status", "cause"),
    [
        (through_jittensor, "raises", 1, "KeyError: 'the cause'\njittensor: rank 1 raised KeyError"),
        (through_mpiexec, "raises early", 1, "KeyError: 'the cause'\njittensor: rank 1 raised KeyError"),
        (through_jittensor, "exits early", 5, "rank 1 exited with status 5"),
        (through_jittensor, "returns early", 1, "init_process_group: rank 1 exited without taking part"),
        (through_jittensor, "is killed", None, "Killed"),
        (through_mpiexec, "returns", 1, "all_reduce: rank 1 exited without taking part"),
        (through_mpiexec, "sends nothing", 1, "recv: rank 1 exited without taking part"),
        (through_mpiexec, "is late", 1, "monitored_barrier: timed out after 0.1 s of waiting for rank 1"),
        (
            through_mpiexec, "disagrees", 1,
            "rank 0 called all_reduce(SUM of 1 float32), but rank 1 called all_reduce(SUM of 2 float32)",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)  # fmt: skip
def test_one_ranks_failure_ends_the_job(start, how, status, cause, tmp_path, request):
    if how in ("returns early", "sends nothing", "is late") and not request.config.getoption("--full"):
        pytest.skip("needs --full")
    result = run(start(2, RANKS / "failing.py", how, tmp_path))
    assert cause in result.stdout + result.stderr and "went on" not in result.stdout
    assert result.returncode != 0 and status in (None, result.returncode)
    assert_all_end(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_stopping_the_launcher_stops_the_ranks(number, tmp_path, request):
    if number != signal.SIGTERM and not request.config.getoption("--full"):
        pytest.skip("needs --full")
    if number == signal.SIGKILL and sys.platform != "linux":
        pytest.skip("only Linux tells a process of its parent's death")
    command = through_jittensor(2, RANKS / "failing.py", "waits", tmp_path)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as job:
        try:
            assert job.stdout.readline().startswith("ready")
            for process in [path.name for path in tmp_path.iterdir()] if sys.platform == "linux" else ():
                shared = [
                    line for line in Path(f"/proc/{process}/maps").read_text().splitlines() if "/mpich_shm" in line
                ]
                assert all(line.endswith("(deleted)") for line in shared)
            os.kill(job.pid, number)
            assert job.wait(LIMIT_SECONDS) in (128 + number, -number)
        finally:
            job.kill()
    assert_all_end(tmp_path)
