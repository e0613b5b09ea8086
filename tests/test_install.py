"""Installed as a user would install it: away from the checkout, with no compiler and no PyTorch."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

SMALL_GPT = ["--steps", "30", "--context", "16", "--width", "32", "--layers", "1", "--sample", "20"]
SCRIPT = "import torch\nprint(torch.Tensor.__module__, torch.arange(4.0).sum().item())"


def run(*command, cwd, env=None):
    return subprocess.run(command, cwd=cwd, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def built(pytestconfig, tmp_path_factory):
    """The source distribution, and the wheel that is built from it."""
    if not pytestconfig.getoption("--full"):
        pytest.skip("needs --full, and the package index")
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, cwd=pytestconfig.rootpath)
    (sdist,), (wheel,) = folder.glob("*.tar.gz"), folder.glob("*-py3-none-any.whl")
    return {"sdist": sdist, "wheel": wheel}


def test_the_archives_hold_the_sources_and_nothing_else(built, pytestconfig):
    tracked = set(run("git", "ls-files", cwd=pytestconfig.rootpath).splitlines())
    with tarfile.open(built["sdist"]) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    assert packed == {name for name in tracked if not name.startswith(".")} | {".gitignore", "PKG-INFO"}
    with zipfile.ZipFile(built["wheel"]) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {name.removeprefix("src/") for name in tracked if name.startswith("src/")}
    assert {Path(name).suffix for name in packed} == {".py", ".pyi", ".typed", ".yaml"}


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_it_installs_and_trains(source, built, pytestconfig, tmp_path):
    root, programs = pytestconfig.rootpath, tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    (programs / "git").symlink_to(shutil.which("git"))
    # The PATH is this folder alone, for the installation too.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("JITTENSOR_C", "PYTHON"))}
    env |= {"PATH": str(programs), "JITTENSOR_CACHE_DIR": str(tmp_path / "cache")}

    def user(*command):
        return run(*command, cwd=tmp_path, env=env)

    user("pip", "install", "--quiet", "--no-compile", built.get(source, f"git+{root.as_uri()}"))
    where = "import importlib.util, jittensor; print(importlib.util.find_spec('torch'), jittensor.__file__)"
    assert user("python", "-c", where).startswith(f"None {tmp_path}")
    assert "threads" in user("jittensor", "info")
    (tmp_path / "script.py").write_text(SCRIPT)
    module, total = user("jittensor", "run", "script.py").split()
    assert (module.partition(".")[0], total) == ("jittensor", "6.0")
    shutil.copy(root / "examples/train_gpt.py", tmp_path)
    output = user("python", "train_gpt.py", *SMALL_GPT)
    losses = [float(line.split()[-1]) for line in output.splitlines() if "held-out loss" in line]
    assert losses[-1] < losses[0] - 0.3


@pytest.mark.parametrize(
    ("pretence", "message"),
    [
        ("os.name = 'nt'", "needs Linux or macOS"),
        ("os.uname = lambda: os.uname_result(('Linux', '', '', '', 'riscv64'))", "this is riscv64"),
        ("sys.maxsize = 2**31 - 1", "needs a 64-bit Python"),
    ],
)
def test_another_platform_is_refused_with_the_reason(pretence, message):
    program = f"import os, sys, typing; {pretence}; import jittensor"
    last_line = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr.splitlines()[-1]
    assert last_line.startswith("ImportError: jittensor") and message in last_line
