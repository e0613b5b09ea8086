import os
import subprocess
import sys

import pytest

from jittensor.cli import main


@pytest.fixture
def command(capsys):
    """Run a command in this process: its status, output and errors."""

    def run(*arguments):
        try:
            status = main([str(each) for each in arguments])
        except SystemExit as ending:
            status = ending.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def python(tmp_path):
    """Run Python in a temporary folder, with the named compile cache in it, or else the usual one."""

    def run(*arguments, cache=None, status=0, **variables):
        variables |= {"JITTENSOR_CACHE_DIR": str(tmp_path / cache)} if cache else {}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def jittensor(python):
    return lambda *arguments, **options: python("-m", "jittensor", *arguments, **options)


@pytest.fixture
def without_compiling(python):
    """Run a program, which fails if it needs a kernel that is not in the cache."""
    return lambda program, **options: python("-c", f"import sys; sys.modules['numba'] = None\n{program}", **options)
