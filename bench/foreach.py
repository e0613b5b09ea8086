"""Time the operators on lists beside PyTorch, on many small tensors and on a few large ones.

    python -m bench.foreach

A speed is PyTorch's time over ours. Results are compared before they are timed.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import jittensor
from jittensor.dispatch.planning import leaves

LISTS = {"200 small": [(size,) for size in range(20, 1020, 5)], "4 large": [(1000, 1000 + n) for n in range(4)]}
ROUNDS, SECONDS_PER_ROUND = 3, 0.04
# OpenMP's workers spin for a while after their work, and would slow the other library down.
SECONDS_TO_SETTLE = 0.03
Work = Callable[[], Any]


def adagrad(t: Any, xs: list[Any], ys: list[Any], **options: Any) -> Work:
    for x, y in zip(xs, ys, strict=True):
        x.grad = y
    return t.optim.Adagrad(xs, **options).step


CASES: dict[str, Callable[[Any, list[Any], list[Any]], Work]] = {
    "add_ (list)": lambda t, xs, ys: partial(t._foreach_add_, xs, ys, alpha=0.5),
    "add (number)": lambda t, xs, ys: partial(t._foreach_add, xs, 0.5),
    "mul_ (numbers)": lambda t, xs, ys: partial(t._foreach_mul_, xs, [(-1.0) ** n for n in range(len(xs))]),
    "mul_ (tensor)": lambda t, xs, ys: partial(t._foreach_mul_, xs, t.tensor(-1.0)),
    "addcdiv_": lambda t, xs, ys: partial(t._foreach_addcdiv_, xs, ys, ys, 0.1),
    "lerp_": lambda t, xs, ys: partial(t._foreach_lerp_, xs, ys, 0.1),
    "sqrt": lambda t, xs, ys: partial(t._foreach_sqrt, xs),
    "exp": lambda t, xs, ys: partial(t._foreach_exp, xs),
    "neg_": lambda t, xs, ys: partial(t._foreach_neg_, xs),
    "norm": lambda t, xs, ys: partial(t._foreach_norm, xs),
    "copy_": lambda t, xs, ys: partial(t._foreach_copy_, xs, ys),
    "zero_": lambda t, xs, ys: partial(t._foreach_zero_, xs),
    "unscale_": lambda t, xs, ys: partial(t._amp_foreach_non_finite_check_and_unscale_, xs, t.zeros(1), -t.ones(1)),
    "Adagrad (fused)": partial(adagrad, fused=True),
}


def seconds(work: Work) -> float:
    time.sleep(SECONDS_TO_SETTLE)
    times, end = [], time.perf_counter() + SECONDS_PER_ROUND
    while (start := time.perf_counter()) < end or len(times) < 3:
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def race(case: Callable[..., Work], shapes: list[tuple[int, ...]]) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    data = [[rng.random(shape, np.float32) + 0.5 for shape in shapes] for _ in range(2)]
    works, results = [], []
    for library in (jittensor, torch):
        xs, ys = ([library.from_numpy(each).clone() for each in column] for column in data)
        works.append(case(library, xs, ys))
        results.append([each.numpy().copy() for each in leaves([works[-1](), xs])])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3)
    rounds = [[seconds(work) for work in works] for _ in range(ROUNDS)]
    return min(ours for ours, _ in rounds), min(theirs for _, theirs in rounds)


def main() -> None:
    print(f"{'':16}" + "".join(f"{name:>24}" for name in LISTS))
    for name, case in CASES.items():
        times = [race(case, shapes) for shapes in LISTS.values()]
        print(f"{name:16}" + "".join(f"{ours * 1e6:14.0f} µs {theirs / ours:5.1f}x" for ours, theirs in times))


if __name__ == "__main__":
    main()
