"""Real processes meet the scenarios of mishaps.py, and must still give right answers."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

PATIENCE_SECONDS = 900


@pytest.fixture
def is_full(request):
    return request.config.getoption("--full")


@pytest.fixture
def survive(tmp_path):
    def run(scenario, *arguments, meanwhile=lambda process: None):
        command = [sys.executable, Path(__file__).with_name("mishaps.py"), scenario, tmp_path, *map(str, arguments)]
        environment = os.environ | {"JITTENSOR_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, env=environment, text=True, start_new_session=True, **pipes) as process:

            def end_with_its_children():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

            (timer := threading.Timer(PATIENCE_SECONDS, end_with_its_children)).start()
            try:
                meanwhile(process)
                errors = process.communicate()[1]
            finally:
                timer.cancel()
                if process.returncode is None:
                    end_with_its_children()
        assert process.returncode == 0, errors

    return run


@pytest.fixture
def method(is_full):
    """A spawned process starts from nothing, which takes seconds."""
    return "spawn" if is_full else "fork"


def test_eight_processes_fill_one_empty_cache(survive, method):
    survive("crowd", method)


def test_a_compile_is_killed_half_way(survive, method):
    survive("kills", method)


def test_every_file_of_the_cache_is_truncated(survive, method):
    survive("truncation", method)


def test_the_disk_is_full(survive, method):
    survive("full_disk", method)


def test_eight_threads_run_operators_and_backward_passes(survive):
    survive("threads")


def test_forks_amid_parallel_work(survive, is_full):
    survive("forks", 300 if is_full else 10)


@pytest.mark.parametrize("kind", ["eager", "compiled"])
def test_ctrl_c_lands_in_a_long_loop(survive, kind, is_full):
    def interrupt(process):
        chance = random.Random(0)
        for _ in process.stdout:
            time.sleep(chance.uniform(0.002, 0.01))
            process.send_signal(signal.SIGINT)

    survive("long_loop", kind, 500 if is_full else 15, meanwhile=interrupt)


def test_an_allocation_is_too_large(survive):
    survive("shortage")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_openmp_library_is_ever_loaded(survive):
    survive("no_openmp")


@pytest.mark.parametrize("order", ["jittensor torch", "sklearn jittensor", "jittensor sklearn", "torch jittensor"])
def test_another_library_is_in_the_process(survive, order, is_full):
    if order.startswith("torch") and not is_full:
        pytest.skip("needs --full; the tests' own process loads PyTorch first")
    survive("neighbours", *order.split())
