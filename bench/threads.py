"""How workloads of race.py take to threads.

python -m bench.threads sharing    one thread against two, and one job against two on the same two cores
python -m bench.threads pieces     the large launches that could not keep 64 cores busy; nothing is timed
"""

from __future__ import annotations

import argparse
import importlib
import multiprocessing
import os
import time
import warnings
from typing import Any

from bench import race

WORKLOADS = {**race.KERNELS, **race.SPARSE, **race.MODELS}
SHARED = ["add", "softmax", "mlp", "gru", "decode", "transformer"]
# Jobs, and the threads of each.
SETTINGS = [(1, 1), (1, 2), (2, 1), (2, 2)]
ROUNDS = 2


def built(lib: Any, name: str) -> race.Work:
    return WORKLOADS[name](race.Bench(lib, argparse.Namespace(sizes=0, scale=1, device="cpu")))


def serve(pipe: Any, lib_name: str) -> None:
    """Given a workload, threads and seconds, send the calls that it made in a second."""
    lib, works = importlib.import_module(lib_name), {}
    while True:
        name, threads, seconds = pipe.recv()
        if lib.get_num_threads() != threads:
            lib.set_num_threads(threads)
        if name not in works:
            works[name] = built(lib, name)
        works[name]()
        calls, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds or not calls:
            works[name]()
            calls += 1
        pipe.send(calls / elapsed)


def rate(pipes: list[Any], name: str, threads: int, seconds: float) -> float:
    """Of all the jobs together."""
    time.sleep(0.03)  # lets the last setting's threads stop spinning
    for pipe in pipes:
        pipe.send((name, threads, seconds))
    return sum(pipe.recv() for pipe in pipes)


def sharing(libraries: list[str], names: list[str], seconds: float) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print("Work done in all, as a multiple of one job's on one thread. The columns are jobs x threads.")
    print(f"{'':24}{'1 x 1':>12}", *(f"{jobs} x {threads}".rjust(7) for jobs, threads in SETTINGS[1:]))
    context = multiprocessing.get_context("spawn")
    for library in libraries:
        pipes, far_ends = zip(context.Pipe(), context.Pipe(), strict=True)
        for far_end in far_ends:
            context.Process(target=serve, args=(far_end, library), daemon=True).start()
            far_end.close()
        for name in names:
            rate(list(pipes), name, 2, 0)
            rounds = [
                [rate(list(pipes[:jobs]), name, threads, seconds) for jobs, threads in SETTINGS] for _ in range(ROUNDS)
            ]
            alone, *others = map(max, zip(*rounds, strict=True))
            print(
                f"{library:11}{name:13}{1e6 / alone:9.0f} us", *(f"{each / alone:7.2f}" for each in others), flush=True
            )
        for process in multiprocessing.active_children():
            process.terminate()


def pieces(names: list[str], cores: int) -> None:
    """A launch is large if its own estimate of its time gives every core a grain."""
    import jittensor
    from jittensor.cli.calls import watching
    from jittensor.dispatch.planning import make_plan
    from jittensor.runtime.launch import GRAIN_NANOSECONDS, Launch

    large = short = 0
    for name in names:
        jittensor.set_num_threads(1)
        work, calls = built(jittensor, name), []
        with watching(calls.append):
            work()
        jittensor.set_num_threads(cores)
        steps = [(each.operator, step) for each in calls for step in make_plan(each.operator, each.arguments).steps]
        for operator, step in steps:
            if isinstance(step, Launch) and step.items * step.cost >= cores * GRAIN_NANOSECONDS:
                large += 1
                if step.items < cores:
                    short += 1
                    where, microseconds = f"{operator.name}: {step.kernel.__name__}", step.items * step.cost / 1e3
                    print(f"{name:18}{where:76}{step.items:3} pieces of {microseconds:6.0f} us in all")
    print(f"{large - short} of {large} large launches have a piece for each of {cores} cores")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["sharing", "pieces"])
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, metavar="WORKLOAD")
    parser.add_argument("--libraries", nargs="+", default=["jittensor", "torch"])
    parser.add_argument("--seconds", type=float, default=0.3, help="of each timing")
    parser.add_argument("--cores", type=int, default=64)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.part == "sharing":
        sharing(options.libraries, options.only or SHARED, options.seconds)
    else:
        pieces(options.only or list(WORKLOADS), options.cores)


if __name__ == "__main__":
    main()
