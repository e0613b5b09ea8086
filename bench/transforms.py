"""Time per-sample gradients and Jacobians beside `torch.func`, and beside our own loop over the samples.

    python -m bench.transforms

A speed is the other's time over ours. Results are compared before they are timed.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import jittensor

BATCH, ROUNDS, SECONDS = 64, 5, 0.15
Work = Callable[[], list[Any]]


def mlp(nn: Any) -> tuple[Any, tuple[int, ...]]:
    return nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)), (784,)


def convnet(nn: Any) -> tuple[Any, tuple[int, ...]]:
    first = nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)
    second = nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(32 * 7 * 7, 10)), (1, 28, 28)


def draw(t: Any, rng: Any, shape: tuple[int, ...]) -> Any:
    return t.from_numpy(rng.standard_normal(shape, np.float32)).clone()


def per_sample_gradients(t: Any, make: Any, looped: bool = False) -> Work:
    rng, (model, shape) = np.random.default_rng(0), make(t.nn)
    params = {name: draw(t, rng, each.shape) * 0.05 for name, each in model.named_parameters()}
    model.load_state_dict(params)
    x, labels = draw(t, rng, (BATCH, *shape)), t.from_numpy(rng.integers(0, 10, BATCH))

    def loss(params: Any, x: Any, label: Any) -> Any:
        return t.nn.functional.cross_entropy(t.func.functional_call(model, params, x[None]), label[None])

    def loop() -> list[Any]:
        losses = (t.nn.functional.cross_entropy(model(x[i : i + 1]), labels[i : i + 1]) for i in range(BATCH))
        rows = [t.autograd.grad(each, list(model.parameters())) for each in losses]
        return [t.stack(column) for column in zip(*rows, strict=True)]

    mapped = t.vmap(t.func.grad(loss), (None, 0, 0))
    return loop if looped else lambda: list(mapped(params, x, labels).values())


def derivative(t: Any, name: str) -> Work:
    rng = np.random.default_rng(0)
    x, first, second = draw(t, rng, (64,)), draw(t, rng, (128, 64)) / 8, draw(t, rng, (64, 128)) / 8

    def network(x: Any) -> Any:
        return (second @ (first @ x).tanh()).tanh()

    function = getattr(t.func, name)((lambda x: network(x).sum()) if name == "hessian" else network)
    return lambda: [function(x)]


def seconds(work: Work) -> float:
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS:
        work()
        count += 1
    return elapsed / count


def race(title: str, ours: Work, *others: Work) -> None:
    for other in others:
        for got, want in zip(ours(), other(), strict=True):
            np.testing.assert_allclose(got.numpy(), want.numpy(), atol=1e-3, rtol=1e-3)
    rounds = [[seconds(work) for work in (ours, *others)] for _ in range(ROUNDS)]
    own, *theirs = (min(column) for column in zip(*rounds, strict=True))
    print(f"{title:32}{own * 1e3:9.2f} ms" + "".join(f"{each / own:11.1f}x" for each in theirs))


def main() -> None:
    print(f"{f'{jittensor.get_num_threads()} threads':32}{'':12}{'PyTorch':>12}{'our loop':>12}")
    for make in (mlp, convnet):
        works = [per_sample_gradients(t, make) for t in (jittensor, torch)]
        race(f"per-sample gradients, {make.__name__}", *works, per_sample_gradients(jittensor, make, looped=True))
    for name in ("jacrev", "jacfwd", "hessian"):
        race(name, derivative(jittensor, name), derivative(torch, name))


if __name__ == "__main__":
    main()
