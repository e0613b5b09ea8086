"""Scripts in the idioms of well-known programs print the same numbers under `jittensor run` as on PyTorch."""

import contextlib
import io
import multiprocessing
import os
import runpy
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "programs"


def printed_on_pytorch(script, folder):
    os.chdir(folder)
    sys.path.insert(0, str(FOLDER))
    with contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(script, run_name="__main__")
    return output.getvalue()


@pytest.fixture(scope="module")
def child():
    """The scripts change PyTorch's settings, which must not reach other tests."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        yield pool


@pytest.mark.parametrize("name", ["graphs", "decoding", "pretraining", "images", "recurrent"])
def test_program(name, child, tmp_path, request):
    if name not in ("graphs", "decoding") and not request.config.getoption("--full"):
        pytest.skip("needs --full")
    script = str(FOLDER / f"{name}.py")
    command, variables = [sys.executable, "-m", "jittensor", "run", script], os.environ | {"JITTENSOR_CUDA": ""}
    done = subprocess.run(command, cwd=tmp_path, env=variables | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    want = [float(each) for each in child.submit(printed_on_pytorch, script, tmp_path).result().split()]
    assert want
    assert [float(each) for each in done.stdout.split()] == pytest.approx(want, rel=1e-4, abs=1e-6)
