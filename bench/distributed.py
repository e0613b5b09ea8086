"""Time a data-parallel step of the GPT example, and `all_reduce`, beside PyTorch over gloo.

    python -m bench.distributed [--nproc 2]

Each job has one thread a rank. gloo uses TCP on the loopback interface, so MPICH is timed that way too, besides over
shared memory. A time is the median on the slowest rank. The jobs' last losses are compared.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import runpy
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

VOCABULARY, CONTEXT, BATCH = 96, 64, 8  # the batch of one rank
SIZES = {"4 B": 1, "1 MiB": 1 << 18, "25 MiB": 25 << 18}
OVER_TCP = {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
JOBS = {
    "jittensor, shared memory": ("jittensor", {}),
    "jittensor, TCP": ("jittensor", OVER_TCP),
    "PyTorch, gloo": ("torch", {"GLOO_SOCKET_IFNAME": "lo"}),
}


def measure(options: argparse.Namespace) -> None:
    """In each rank."""
    t = importlib.import_module(options.library)
    dist, rank, size = t.distributed, int(os.environ["PMI_RANK"]), int(os.environ["PMI_SIZE"])
    dist.init_process_group(
        "gloo" if options.library == "torch" else "mpi", options.meeting, rank=rank, world_size=size
    )
    sys.modules.update({"jittensor": t, "jittensor.nn": t.nn})  # the example then runs on either library
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/train_gpt.py"))

    def milliseconds(work: Callable[[], object], count: int) -> float:
        times = []
        for _ in range(3 + count):
            dist.barrier()
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        dist.all_reduce(slowest := t.tensor(times[3:]), dist.ReduceOp.MAX)
        return 1e3 * statistics.median(slowest.tolist())

    rng, found, losses = np.random.default_rng(0), {}, []
    windows = t.tensor(rng.integers(VOCABULARY, size=(size, BATCH, CONTEXT + 1))[rank])
    parallel = partial(t.nn.parallel.DistributedDataParallel, bucket_cap_mb=options.bucket_mb)
    for name, wrap in (("step alone", lambda model: model), ("step", parallel)):
        model = example["GPT"](VOCABULARY, CONTEXT, options.width, 4, 4)
        for parameter in [each for each in model.parameters() if each.ndim > 1]:
            parameter.data.copy_(t.tensor(rng.normal(0, 0.02, parameter.shape)))
        for parameter in [each for key, each in model.named_parameters() if key.endswith("bias")]:
            parameter.data.zero_()
        step = example["train_step"], wrap(model), example["make_optimizer"](model), windows, 1e-4
        found[name] = milliseconds(lambda step=step: losses.append(step[0](*step[1:])), options.steps)
    for name, count in SIZES.items():
        found[name] = milliseconds(partial(dist.all_reduce, t.zeros(count)), 200 if count == 1 else 12)
    if rank == 0:
        print(json.dumps([found, losses[-1], sum(each.nbytes for each in model.parameters())]), flush=True)
    dist.barrier()
    if options.library == "torch":
        os._exit(0)  # gloo's threads sometimes abort the process as it exits


def run_job(options: argparse.Namespace, library: str, settings: dict[str, str]) -> Any:
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts"))
    environment = os.environ | settings | {"JITTENSOR_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        command = [mpiexec, "-n", str(options.nproc), sys.executable, "-m", "bench.distributed", *sys.argv[1:]]
        command += ["--library", library, "--meeting", f"file://{folder}/store"]
        return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nproc", type=int, default=2)
    parser.add_argument("--width", type=int, default=128, help="of the model")
    parser.add_argument("--bucket-mb", type=float, help="by default, each library's own")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--library", help="be one rank of a job that mpiexec has started")
    parser.add_argument("--meeting", help="PyTorch's init_method, for such a rank")
    options = parser.parse_args()
    if options.library:
        return measure(options)
    results = {name: run_job(options, *job) for name, job in JOBS.items()}
    theirs, their_loss, nbytes = results["PyTorch, gloo"]
    print(f"{options.nproc} ranks, {nbytes / 1e6:.1f} MB of gradients; times in ms")
    print(f"{'':26}" + "".join(f"{column:>12}" for column in theirs) + "   speed of the step")
    for name, (times, loss, _) in results.items():
        np.testing.assert_allclose(loss, their_loss, atol=1e-3)
        print(
            f"{name:26}"
            + "".join(f"{each:12.3f}" for each in times.values())
            + f"{theirs['step'] / times['step']:8.2f}x"
        )


if __name__ == "__main__":
    main()
