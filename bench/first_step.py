"""Time a whole process up to its first compiled training step, beside torch.compile, from empty and from warm caches.

    python -m bench.first_step [--model transformer]

The step is that of `race.py compiled`. Both libraries may trace the first two steps, so the third is the one timed.
"""

from __future__ import annotations

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from types import SimpleNamespace

from bench import race

STEPS = 3


def take_steps(library: str, model: str) -> None:
    lib = importlib.import_module(library)
    step = lib.compile(race.MODELS[model](race.Bench(lib, SimpleNamespace(sizes=0, scale=1, device="cpu"))))
    for _ in range(STEPS):
        step()
    print(time.time())


def seconds_to_step(library: str, model: str, cache: str) -> float:
    folders = {"JITTENSOR_CACHE_DIR": cache, "TORCHINDUCTOR_CACHE_DIR": cache, "TMPDIR": cache}
    command = [sys.executable, "-m", "bench.first_step", "--model", model, "--library", library]
    start = time.time()
    process = subprocess.run(command, env=os.environ | folders, stdout=subprocess.PIPE, check=True)
    return float(process.stdout) - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", choices=race.MODELS, default="transformer")
    parser.add_argument("--library", help="take the steps in this one, and print the time at their end")
    options = parser.parse_args()
    if options.library:
        return take_steps(options.library, options.model)
    times = []
    for library in ("jittensor", "torch"):
        with tempfile.TemporaryDirectory() as cache:
            cold, *warm = [seconds_to_step(library, options.model, cache) for _ in range(3)]
        times.append((cold, min(warm)))
    for name, ours, theirs in zip(("empty caches", "warm caches"), *times, strict=True):
        print(f"{name:14}{ours:7.2f} s   PyTorch {theirs:7.2f} s   {theirs / ours:6.2f}x")


if __name__ == "__main__":
    main()
