#!/usr/bin/env python3
"""Measure this machine's limits with kernels in jittensor's kernel language: multiply-adds, and each cache's bandwidth.

Each figure is the best of many runs, on one thread and on all. Every thread has its own memory, and a copy counts
the bytes that it reads and those that it writes.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import jittensor
from jittensor.codegen.arguments import Address
from jittensor.codegen.target import CPU_NAME, L1_BYTES, L2_BYTES, VECTOR_BYTES, VECTOR_REGISTERS
from jittensor.codegen.vocabulary import Out, fma, lanes, local, rolled, unroll, vload, vstore
from jittensor.runtime.launch import Launch, bind

# Independent chains of multiply-adds: enough to hide their latency, and few enough to stay in registers.
CHAINS = VECTOR_REGISTERS - 4
STEPS = 1 << 19
# The Vecs that one step of a loop over memory takes.
STRIDE = 8
BYTES_PER_RUN = 128 << 20
# The bytes that each thread goes through. All threads together should fit in the shared cache, and not in the last.
WORKING_SETS = {"L1": L1_BYTES // 2, "L2": L2_BYTES // 2, "L3": 4 * L2_BYTES, "memory": 256 << 20}


def multiply_add(thread: int, memory: Out, count: int, passes: int) -> None:
    own, width = memory + thread * count, lanes(memory)
    factor, term, chains = vload(own), vload(own, width), local(vload(own), CHAINS)
    for chain in unroll(CHAINS):
        chains[chain] = vload(own, chain * width)
    for _ in rolled(passes):
        for chain in unroll(CHAINS):
            chains[chain] = fma(factor, term, chains[chain])
    for chain in unroll(CHAINS):
        vstore(own, chain * width, chains[chain] * 0)


def read(thread: int, memory: Out, count: int, passes: int) -> None:
    own, width = memory + thread * count, lanes(memory)
    sums = local(vload(own), STRIDE)
    for part in unroll(STRIDE):
        sums[part] = vload(own, part * width)
    for _ in rolled(passes):
        for at in rolled(0, count, STRIDE * width):
            for part in unroll(STRIDE):
                sums[part] += vload(own, at + part * width)
    for part in unroll(STRIDE):
        vstore(own, part * width, sums[part] * 0)


def copy(thread: int, memory: Out, count: int, passes: int) -> None:
    own, width, half = memory + thread * count, lanes(memory), count >> 1
    for _ in rolled(passes):
        for at in rolled(0, half, STRIDE * width):
            for part in unroll(STRIDE):
                vstore(own, half + at + part * width, vload(own, at + part * width))


def seconds(kernel: Callable[..., Any], threads: int, dtype: Any, size: int, passes: int) -> float:
    """The least time for each thread to make these passes over `size` bytes."""
    jittensor.set_num_threads(threads)
    count = size // dtype.itemsize
    memory = jittensor.zeros(threads * count, dtype=dtype)
    run, _ = bind(Launch(kernel, threads, 1e6, (Address(dtype), count, passes), per_item=True))
    best = float("inf")
    for _ in range(12):
        start = time.perf_counter()
        run(memory.data_ptr())
        best = min(best, time.perf_counter() - start)
    return best


def main() -> None:
    counts = sorted({1, jittensor.get_num_threads()})
    print(f"{CPU_NAME + f', {8 * VECTOR_BYTES}-bit vectors':32}" + "".join(f"{n:6} thr." for n in counts))
    for dtype in (jittensor.float32, jittensor.float64):
        operations = 2 * lanes(dtype) * CHAINS * STEPS
        rates = [n * operations / seconds(multiply_add, n, dtype, 4096, STEPS) for n in counts]
        print(f"{f'multiply-add, {dtype.itemsize * 8}-bit':32}" + "".join(f"{r / 1e9:11.1f}" for r in rates), "GFLOP/s")
    for level, size in WORKING_SETS.items():
        passes = max(1, BYTES_PER_RUN // size)
        for kernel in (read, copy):
            rates = [n * size * passes / seconds(kernel, n, jittensor.float32, size, passes) for n in counts]
            label = f"{kernel.__name__}, {level} ({size >> 10} KiB)"
            print(f"{label:32}" + "".join(f"{rate / 1e9:11.1f}" for rate in rates), "GB/s")


if __name__ == "__main__":
    main()
