"""For benchmarks of the examples, which give each library a process: their thread pools would disturb each other."""

from __future__ import annotations

import importlib
import json
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from typing import Any


def example(name: str) -> ModuleType:
    sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
    return importlib.import_module(name)


def results_of(benchmark: str, library: str) -> Any:
    """Run the benchmark again with `--library`, and read the JSON that it prints."""
    command = [sys.executable, "-m", f"bench.{benchmark}", *sys.argv[1:], "--library", library]
    if (process := subprocess.run(command, stdout=subprocess.PIPE)).returncode:
        sys.exit(f"the run on {library} failed")
    return json.loads(process.stdout)
