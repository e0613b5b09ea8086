"""Time every operator once at a realistic size beside PyTorch, forward and backward, and compare the results.

    python -m bench.operators [--family NAME ...] [--only PATTERNS] [--busy]

A speed is PyTorch's time over ours. `memory` is what our call allocates, over the size of its operands and results.
"""

from __future__ import annotations

import argparse
import fnmatch
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import torch

import jittensor
from bench.entries import Entry, T, load
from jittensor.core.memory import HOST_POOL
from jittensor.dispatch.planning import leaves

SLOWEST = 1 / 3
SECONDS_PER_MEASURE = 0.03
# OpenMP's and OpenBLAS's workers spin for a while after their work, and would slow the other library down.
SECONDS_TO_SETTLE = 0.03


def resolve(library: Any, name: str) -> Callable[..., Any]:
    """The function that the name starts with, or else the method."""
    parts = name.split(".")
    for count in range(1, len(parts) + 1):
        if callable(reduce(lambda owner, part: getattr(owner, part, None), parts[:count], torch)):
            return reduce(getattr, parts[:count], library)
    method = parts[0] if hasattr(torch.Tensor, parts[0]) else parts[0] + "_"
    return lambda x, *arguments, **keywords: getattr(x, method)(*arguments, **keywords)


class Trial:
    """One entry in one library."""

    def __init__(self, library: Any, name: str, entry: Entry) -> None:
        self.library, self.rng = library, np.random.default_rng(0)
        self.tensors: list[Any] = []
        self.variables: list[Any] = []
        arguments = self.made(entry.arguments)
        keywords = {key: self.made(value) for key, value in entry.keywords.items()}
        function, first = (entry.call, (library,)) if entry.call else (resolve(library, name), ())
        self.forward = lambda: function(*first, *arguments, **keywords)

    def made(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(self.made, value))
        if not isinstance(value, T):
            return value
        self.tensors.append(tensor := self.library.from_numpy(value.draw(self.rng)).clone())
        if not value.constant and (tensor.is_floating_point() or tensor.is_complex()):
            self.variables.append(tensor)
        return tensor

    def results(self) -> list[Any]:
        return [each for each in leaves(self.forward()) if isinstance(each, self.library.Tensor)]

    def backward(self) -> Callable[[], Any] | None:
        for each in self.variables:
            each.requires_grad_()
        live = [each for each in self.results() if each.requires_grad]
        weights = [self.library.ones_like(each) for each in live]
        grad = self.library.autograd.grad
        return (lambda: grad(live, self.variables, weights, retain_graph=True, allow_unused=True)) if live else None


def seconds(work: Callable[[], Any], busy: bool) -> float:
    clock, times = time.process_time if busy else time.perf_counter, []
    work()
    time.sleep(0 if busy else SECONDS_TO_SETTLE)
    while len(times) < 2 or (sum(times) < SECONDS_PER_MEASURE and len(times) < 50):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def memory_ratio(trial: Trial) -> float:
    HOST_POOL.empty()
    HOST_POOL.peak_reserved_bytes = before = HOST_POOL.reserved_bytes
    needed = sum(each.numel() * each.element_size() for each in trial.tensors + trial.results())
    return (HOST_POOL.peak_reserved_bytes - before) / max(needed, 1 << 16)


def agree(ours: Trial, theirs: Trial) -> bool:
    """Whether the magnitudes are close, so that a time is not that of a wrong result. Random results are let pass."""
    state = torch.get_rng_state()
    pairs = list(zip(ours.results(), theirs.results(), strict=True))
    for got, want in pairs if torch.equal(state, torch.get_rng_state()) else ():
        a, b = (np.nan_to_num(abs(each.numpy(force=True) * 1.0), posinf=0.0) for each in (got, want))
        if a.shape != b.shape or not np.mean(~np.isclose(a, b, 1e-2, 1e-3 * (np.median(b) + 1e-3))) <= 0.01:
            return a.shape == b.shape and not a.size
    return True


def measure(name: str, entry: Entry, busy: bool) -> list[float]:
    ours, theirs = Trial(jittensor, name, entry), Trial(torch, name, entry)
    remark = "" if "empty" in name or agree(ours, theirs) else "  OTHER RESULTS"
    memory = memory_ratio(ours)
    times = [(seconds(ours.forward, busy), seconds(theirs.forward, busy))]
    try:
        if their_backward := theirs.backward():
            their_backward()
    except RuntimeError:  # it has no derivative, or writes to its operand
        their_backward = None
    if their_backward and (our_backward := ours.backward()):
        times.append((seconds(our_backward, busy), seconds(their_backward, busy)))
    speeds = [theirs / ours for ours, theirs in times]
    columns = "".join(f"{ours * 1e3:10.3f} ms{theirs / ours:8.2f}x" for ours, theirs in times)
    print(f"{name:52}{columns:44}{memory:7.1f}{'  SLOW' * (min(speeds) < SLOWEST)}{remark}", flush=True)
    return speeds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--family", nargs="*", help="modules of bench/entries")
    parser.add_argument("--only", default="*", help="comma-separated patterns of names")
    parser.add_argument("--busy", action="store_true", help="count the processor time of one thread")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.busy:
        torch.set_num_threads(1)
        jittensor.set_num_threads(1)
    print(f"{'':52}{'forward':>22}{'backward':>22} memory")
    speeds, failures = {}, 0
    for name, entry in load(options.family).items():
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in options.only.split(",")):
            try:
                speeds[name] = measure(name, entry, options.busy)
            except Exception as error:
                failures += 1
                print(f"{name:52}FAILED: {type(error).__name__}: {error}"[:200])
    for position, direction in enumerate(("forward", "backward")):
        if found := [each[position] for each in speeds.values() if len(each) > position]:
            mean, behind, slow = statistics.geometric_mean(found), *(sum(x < y for x in found) for y in (1, SLOWEST))
            print(f"{direction}: {mean:.2f}x over {len(found)} entries; {behind} are slower, {slow} over 3x slower")
    return int(failures > 0 or any(min(each) < SLOWEST for each in speeds.values()))


if __name__ == "__main__":
    sys.exit(main())
