"""Time the construction and conversion of sparse tensors beside PyTorch, or give their peak memory at a large size.

python -m bench.sparse_structure [--memory]
"""

from __future__ import annotations

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from typing import Any

import jittensor

SIZE, PER_ROW = 20_000, 16
Job = tuple[Callable[[], Any], Callable[[Any], Any]]


def jobs(library: Any) -> dict[str, Job]:
    """What makes an operand, untimed, and what uses it. A new operand has nothing cached."""
    import numpy as np

    rng = np.random.default_rng(0)
    indices = library.from_numpy(rng.integers(SIZE, size=(2, SIZE * PER_ROW)))
    values = library.from_numpy(rng.random(SIZE * PER_ROW, np.float32))
    dense = library.from_numpy(rng.random((2000, 2000), np.float32) * (rng.random((2000, 2000)) < 0.05))

    def coo() -> Any:
        return library.sparse_coo_tensor(indices, values, (SIZE, SIZE), check_invariants=True)

    kept = coo()
    return {
        "checked sparse_coo_tensor": (tuple, lambda _: coo()),
        "coalesce": (coo, lambda x: x.coalesce()),
        "coalesce, the same indices again": (lambda: kept, lambda x: x.coalesce()),
        "coalesced COO to CSR": (lambda: coo().coalesce(), lambda x: x.to_sparse_csr()),
        "CSR to CSC": (lambda: coo().to_sparse_csr(), lambda x: x.to_sparse_csc()),
        "dense to CSR": (lambda: dense, lambda x: x.to_sparse_csr()),
        "CSR to dense": (dense.to_sparse_csr, lambda x: x.to_dense()),
    }


def seconds(job: Job) -> float:
    make, use = job
    times = []
    for _ in range(9):
        operand, start = make(), time.perf_counter()
        use(operand)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", action="store_true")
    if parser.parse_args().memory:
        size, nnz = 10**6, 10**7
        jittensor.sparse_coo_tensor(
            jittensor.randint(size, (2, nnz)), jittensor.rand(nnz), (size, size)
        ).to_sparse_csr()
        print(f"peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")
        return
    import torch

    warnings.filterwarnings("ignore", "Sparse")
    ours, theirs = [{name: seconds(job) for name, job in jobs(each).items()} for each in (jittensor, torch)]
    for name, own in ours.items():
        print(f"{name:34}{own * 1e3:7.2f} ms{theirs[name] / own:7.1f}x")


if __name__ == "__main__":
    main()
