"""Time one step of each optimizer that is not fused, beside the faster of PyTorch's two implementations.

    python -m bench.optimizers

A speed is PyTorch's time over ours. Parameters are compared after a few steps, before they are timed.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

import jittensor
from bench.foreach import ROUNDS, Work, seconds

NAMES = ["Adadelta", "Adafactor", "Adamax", "ASGD", "NAdam", "RAdam", "RMSprop", "Rprop"]
LISTS = {"100 small": [(8, size) for size in range(4, 104)], "2 large": [(1000, 1000), (500, 2000)]}
WARM_STEPS = 6  # RAdam changes its formula at the sixth


def warm_step(t: Any, name: str, shapes: list[tuple[int, int]], **options: Any) -> tuple[Work, list[Any]]:
    rng = np.random.default_rng(0)
    params = [t.from_numpy(rng.random(shape, np.float32)).clone() for shape in shapes]
    for param in params:
        param.grad = t.from_numpy(rng.random(param.shape, np.float32) - 0.5).clone()
    optimizer = getattr(t.optim, name)(params, **options)
    for _ in range(WARM_STEPS):
        optimizer.step()
    return optimizer.step, params


def race(name: str, shapes: list[tuple[int, int]]) -> tuple[float, float]:
    ours, *theirs = [warm_step(jittensor, name, shapes)] + [
        warm_step(torch, name, shapes, foreach=foreach) for foreach in (False, True)
    ]
    for got, want in zip(ours[1], theirs[0][1], strict=True):
        np.testing.assert_allclose(got.numpy(), want.numpy(), atol=1e-4)
    rounds = [[seconds(step) for step, _ in (ours, *theirs)] for _ in range(ROUNDS)]
    return min(times[0] for times in rounds), min(min(times[1:]) for times in rounds)


def main() -> None:
    print(f"{'':12}" + "".join(f"{name:>24}" for name in LISTS))
    for name in NAMES:
        times = [race(name, shapes) for shapes in LISTS.values()]
        print(f"{name:12}" + "".join(f"{ours * 1e6:14.0f} µs {theirs / ours:5.1f}x" for ours, theirs in times))


if __name__ == "__main__":
    main()
