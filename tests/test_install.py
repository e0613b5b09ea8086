"""Installed as a user would install it, away from the checkout. These tests need the package index."""

import shutil
import subprocess
import sys
import zipfile

import pytest

SMALL_GPT = ["--steps", "30", "--context", "16", "--width", "32", "--layers", "1", "--sample", "20"]


@pytest.fixture(autouse=True)
def only_in_full_runs(pytestconfig):
    if not pytestconfig.getoption("--full"):
        pytest.skip("needs --full")


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def install_and_train(requirement, root, folder):
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    python = folder / "venv/bin/python"
    run(python, "-m", "pip", "install", "--quiet", requirement, cwd=folder)
    assert run(python, "-I", "-c", "import jittensor; print(jittensor.__file__)", cwd=folder).startswith(str(folder))
    assert "threads" in run(folder / "venv/bin/jittensor", "info", cwd=folder)
    shutil.copy(root / "examples/train_gpt.py", folder)
    output = run(python, "-I", "train_gpt.py", *SMALL_GPT, cwd=folder)
    losses = [float(line.split()[-1]) for line in output.splitlines() if "held-out loss" in line]
    assert losses[-1] < losses[0] - 0.3


def test_from_a_wheel(pytestconfig, tmp_path):
    root = pytestconfig.rootpath
    run(sys.executable, "-m", "build", "--outdir", tmp_path, cwd=root)  # by way of the source distribution
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    for pattern in ("*.py", "*.yaml", "*.pyi", "py.typed"):
        files = {path.relative_to(root / "src").as_posix() for path in (root / "src/jittensor").rglob(pattern)}
        assert files and files <= packed
    install_and_train(wheel, root, tmp_path)


def test_from_a_git_url(pytestconfig, tmp_path):
    install_and_train(f"git+{pytestconfig.rootpath.as_uri()}", pytestconfig.rootpath, tmp_path)
