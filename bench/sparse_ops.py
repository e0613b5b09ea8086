"""Time operators on sparse tensors beside PyTorch. Each operand is new, so nothing about its indices is cached.

python -m bench.sparse_ops
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import jittensor
from bench.sparse_structure import PER_ROW, SIZE, Job, seconds


def jobs(library: Any) -> dict[str, Job]:
    rng = np.random.default_rng(0)
    values = library.from_numpy(rng.random(SIZE * PER_ROW, np.float32))
    drawn = [library.from_numpy(rng.integers(SIZE, size=(2, SIZE * PER_ROW))) for _ in range(2)]
    first, other = [library.sparse_coo_tensor(each, values, (SIZE, SIZE)).coalesce() for each in drawn]
    other_rows, vector, chosen = other.to_sparse_csr(), values[:SIZE], drawn[0][0, :2000]

    def coo() -> Any:
        return library.sparse_coo_tensor(first.indices(), first.values(), first.shape, is_coalesced=True)

    def csr() -> Any:
        return coo().to_sparse_csr()

    def training(optimizer_class: Callable[..., Any]) -> Job:
        table = library.nn.Embedding(SIZE, 64, sparse=True)
        optimizer = optimizer_class(table.parameters(), lr=0.01)

        def step(_: object) -> None:
            table(chosen).square().sum().backward()
            optimizer.step()

        return optimizer.zero_grad, step

    return {
        "CSR + CSR": (csr, lambda x: x + other_rows),
        "COO + COO": (coo, lambda x: x + other),
        "CSR * CSR": (csr, lambda x: x * other_rows),
        "COO * COO": (coo, lambda x: x * other),
        "COO * dense vector": (coo, lambda x: x * vector),
        "sum of each COO column": (coo, lambda x: x.sum(0)),
        "sum of each CSR row": (csr, lambda x: x.sum(1, True)),
        "softmax of each COO row": (coo, lambda x: library.sparse.softmax(x, 1)),
        "index_select of 2,000 COO rows": (coo, lambda x: x.index_select(0, chosen)),
        "cat": (coo, lambda x: library.cat([x, other])),
        "Embedding step with SGD": training(library.optim.SGD),
        "Embedding step with SparseAdam": training(library.optim.SparseAdam),
    }


def main() -> None:
    warnings.filterwarnings("ignore", "Sparse")
    ours, theirs = [{name: seconds(job) for name, job in jobs(each).items()} for each in (jittensor, torch)]
    for name, own in ours.items():
        print(f"{name:34}{own * 1e3:7.2f} ms{theirs[name] / own:7.1f}x")


if __name__ == "__main__":
    main()
