"""The peak memory of each training step beside PyTorch's, and how its time grows with ten times the data.

    python -m bench.scaling [--scales 1 10] [--only convnet]

Each figure has a process of its own. Memory is the most that was resident, less what was after the imports.
"""

from __future__ import annotations

import argparse
import fnmatch
import importlib
import json
import re
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from bench import race

STEPS = 6
WAYS = {"eager": ("jittensor", False), "compiled": ("jittensor", True), "PyTorch": ("torch", False)}


def resident_mebibytes(field: str) -> float:
    """From Linux's /proc."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(way: str, model: str, scale: float) -> dict[str, float]:
    library, compiles = WAYS[way]
    lib = importlib.import_module(library)
    # PyTorch's optimizers import much more when they are first used.
    lib.optim.AdamW([lib.zeros(1, requires_grad=True)]).step()
    before, times = resident_mebibytes("VmRSS"), []
    step = race.MODELS[model](race.Bench(lib, SimpleNamespace(sizes=0, scale=scale, device="cpu")))
    step = lib.compile(step) if compiles else step
    for _ in range(STEPS):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return {"memory": resident_mebibytes("VmHWM") - before, "whole": resident_mebibytes("VmHWM"), "time": min(times)}


def in_process(way: str, model: str, scale: float) -> dict[str, float]:
    command = [sys.executable, "-m", "bench.scaling", "--measure", way, model, str(scale)]
    # Our first run may load the compiler, whose memory is not the step's.
    runs = [subprocess.run(command, stdout=subprocess.PIPE, check=True) for _ in range(1 + (way != "PyTorch"))]
    return json.loads(runs[-1].stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scales", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--only", default="*", help="a pattern of workload names")
    parser.add_argument("--measure", nargs=3, metavar=("WAY", "MODEL", "SCALE"), help="one figure, as JSON")
    options = parser.parse_args()
    if options.measure:
        way, model, scale = options.measure
        return print(json.dumps(measure(way, model, float(scale))))
    print(f"{'':18}" + "".join([f"{way + ': MiB':>15}{'in all':>8}{'ms':>10}" for way in WAYS]))
    for model in fnmatch.filter([name for name in race.MODELS if name != "decode"], options.only):
        for scale in options.scales:
            found = [in_process(way, model, scale) for way in WAYS]
            cells = [f"{each['memory']:15.0f}{each['whole']:8.0f}{1e3 * each['time']:10.2f}" for each in found]
            print(f"{model:12} x{scale:<4g}" + "".join(cells), flush=True)


if __name__ == "__main__":
    main()
