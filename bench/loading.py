"""Epochs of a `DataLoader` beside PyTorch's, and what `checkpoint` saves: python bench/loading.py"""

import time
from typing import Any

import torch
import torch.utils.checkpoint

import jittensor
from jittensor.core.memory import HOST_POOL


def loaders(library: Any) -> dict[str, Any]:
    data = library.utils.data
    table = data.TensorDataset(library.rand(20_000, 64), library.arange(20_000))
    images = [(library.rand(3, 224, 224), 1)] * 1024
    rows = [(library.rand(64), 1)] * 10_000
    workers = {"num_workers": 2, "multiprocessing_context": "fork"}
    return {
        "TensorDataset, no workers": data.DataLoader(table, 64, shuffle=True),
        "small samples, no workers": data.DataLoader(rows, 64),
        "small samples, 2 workers": data.DataLoader(rows, 64, **workers),
        "images, 2 workers": data.DataLoader(images, 64, **workers),
    }


def epoch_seconds(loader: Any) -> float:
    start = time.perf_counter()
    for inputs, _ in loader:
        inputs.sum()
    return time.perf_counter() - start


def bytes_kept(segments: int) -> int:
    """By the forward pass of 16 layers with 4 MiB of activations each."""
    x, before = jittensor.rand(1 << 20, requires_grad=True), HOST_POOL.used_bytes()
    y = jittensor.utils.checkpoint.checkpoint_sequential([jittensor.sin] * 16, segments, x, use_reentrant=False)
    kept = HOST_POOL.used_bytes() - before
    y.sum().backward()
    return kept


def main() -> None:
    theirs = loaders(torch)
    for name, loader in loaders(jittensor).items():
        ours, reference = (min(epoch_seconds(each) for _ in range(3)) for each in (loader, theirs[name]))
        print(f"{name:28}{ours * 1e3:8.1f} ms{reference * 1e3:8.1f} ms in PyTorch{reference / ours:6.1f}x", flush=True)
    for segments in 1, 4:
        print(f"{segments} segments keep {bytes_kept(segments) >> 20} MiB")


if __name__ == "__main__":
    main()
