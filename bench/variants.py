#!/usr/bin/env python3
"""Time the hot operators beside PyTorch in other dtypes and layouts, by the method of race.py.

    variants.py                      a ratio above 1 means faster than PyTorch
    variants.py --only 'sliced *'    a pattern of variants and operators
    variants.py --sizes 7            irregular sizes, drawn from seed 7

A `sliced` input is the middle of a larger tensor, so its rows have gaps; a `stepped` one is every other column.
"""

from __future__ import annotations

import argparse
import fnmatch
import multiprocessing
import statistics
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import race
from race import Bench, Work, on

Make = Callable[..., Any]


def channels_last(b: Bench, *shape: int) -> Any:
    return b.x(*shape).contiguous(memory_format=b.t.channels_last)


def sliced(b: Bench, *shape: int) -> Any:
    return b.x(*shape[:-2], shape[-2] + 2, shape[-1] + 6)[..., 1:-1, 3:-3]


VARIANTS: dict[str, Make] = {
    "float64": lambda b, *shape: b.x(*shape).double(),
    "bfloat16": lambda b, *shape: b.x(*shape).bfloat16(),
    "channels_last": channels_last,
    "sliced": sliced,
    "stepped": lambda b, *shape: b.x(*shape[:-1], 2 * shape[-1])[..., ::2],
}


def images(b: Bench, x: Make, channels: int = 64, side: int = 56) -> Any:
    return x(b.n(8), channels, side, side)


def weighted(b: Bench, function: Callable[..., Any], input: Any, *shapes: tuple[int, ...]) -> tuple[Any, ...]:
    """A function, its input, and parameters as a module of that dtype and memory format would hold them."""
    parameters = [b.x(*shape).to(input.dtype) for shape in shapes]
    if input.ndim == 4 and input.stride(1) == 1:
        parameters = [p.contiguous(memory_format=b.t.channels_last) if p.ndim == 4 else p for p in parameters]
    return function, input, *parameters


def batch_norm(b: Bench, x: Make) -> tuple[Any, ...]:
    return weighted(b, lambda x, w, c: b.F.batch_norm(x, None, None, w, c, True), images(b, x), (64,), (64,))


def convolution(b: Bench, x: Make) -> tuple[Any, ...]:
    return weighted(b, partial(b.F.conv2d, padding=1), images(b, x, 64, 28), (64, 64, 3, 3))


def attention(b: Bench, x: Make) -> Work:
    length = b.n(256)
    return on(b.F.scaled_dot_product_attention, *[x(2, 8, length, 64) for _ in range(3)], is_causal=True)


def convolution_gradient(b: Bench, x: Make) -> Work:
    function, *inputs = convolution(b, x)
    inputs = [each.detach().requires_grad_() for each in inputs]
    weight = x(*function(*inputs).shape)
    return lambda: b.t.autograd.grad(function(*inputs), inputs, weight)[-1]


Operators = dict[str, Callable[[Bench, Make], Work]]
ON_IMAGES: Operators = {
    "add": lambda b, x: on(b.t.add, first := images(b, x), x(*first.shape)),
    "gelu": lambda b, x: on(b.F.gelu, images(b, x)),
    "sum": lambda b, x: on(b.t.sum, images(b, x), (2, 3)),
    "sum channels": lambda b, x: on(b.t.sum, images(b, x), 1),
    "softmax channels": lambda b, x: on(b.t.softmax, images(b, x), 1),
    "batch_norm": lambda b, x: on(*batch_norm(b, x)),
    "conv 3x3": lambda b, x: on(*convolution(b, x)),
    "conv 3x3 grad": convolution_gradient,
    "conv 1x1": lambda b, x: on(*weighted(b, b.F.conv2d, images(b, x, 128, 28), (128, 128, 1, 1))),
    "conv depthwise": lambda b, x: on(*weighted(b, b.F.conv2d, images(b, x), (64, 1, 3, 3)), padding=1, groups=64),
    "max_pool": lambda b, x: on(b.F.max_pool2d, images(b, x), 3, 2, 1),
    "avg_pool": lambda b, x: on(b.F.avg_pool2d, images(b, x), 2),
    "attention": attention,
}
ON_MATRICES: Operators = {
    "sum rows": lambda b, x: on(b.t.sum, x(b.n(1024), b.n(1024)), 1),
    "sum columns": lambda b, x: on(b.t.sum, x(b.n(1024), b.n(1024)), 0),
    "softmax": lambda b, x: on(b.t.softmax, x(b.n(1024), b.n(1024)), 1),
    "layer_norm": lambda b, x: on(
        *weighted(b, lambda x, w, c: b.F.layer_norm(x, (768,), w, c), x(b.n(1024), 768), (768,), (768,))
    ),
    "mm": lambda b, x: on(b.t.mm, x(n := b.n(384), n), x(n, n)),
    "linear": lambda b, x: on(*weighted(b, b.F.linear, x(b.n(1024), 128), (512, 128), (512,))),
    "linear one row": lambda b, x: on(b.F.linear, x(1, 768), x(b.n(3072), 768)),
    "embedding": lambda b, x: on(b.F.embedding, b.ids(20000, b.n(4096)), x(20000, 256)),
}


class Result(NamedTuple):
    """NumPy has no bfloat16, so a result is widened when it is read, which is not timed."""

    tensor: Any

    def detach(self) -> Any:
        return self.tensor.detach().double()


def workload(operator: Callable[[Bench, Make], Work], make: Make, b: Bench) -> Work:
    work = operator(b, partial(make, b))
    return lambda: Result(work())


# At the top level, so that the libraries' processes have the suite too.
race.SUITES["variants"] = {
    f"{variant} {name}": partial(workload, operator, make)
    for variant, make in VARIANTS.items()
    for name, operator in (ON_IMAGES if make is channels_last else ON_IMAGES | ON_MATRICES).items()
}


def times(pipes: list[Any], name: str, rounds: int) -> Any:
    got, want = [race.ask(pipe, name)[0] for pipe in pipes]
    tolerance = {"float64": 1e-10, "bfloat16": 2e-2}.get(name.split()[0], 1e-4)
    if got.shape != want.shape or not np.allclose(got, want, rtol=0, atol=tolerance * np.abs(want).max()):
        raise RuntimeError("the result differs from PyTorch's")
    return np.min([[race.ask(pipe, None) for pipe in pipes] for _ in range(rounds)], axis=0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of workload names")
    parser.add_argument("--sizes", type=int, default=0, help="a seed for irregular sizes; 0 keeps them round")
    parser.add_argument("--rounds", type=int, default=race.ROUNDS, help="how many turns each library takes")
    parser.add_argument("--worst", type=float, default=0, help="exit 1 if any ratio is below this")
    parser.set_defaults(suite="variants", device="cpu", scale=1)
    options = parser.parse_args()
    names = [name for name in race.SUITES["variants"] if any(fnmatch.fnmatch(name, each) for each in options.only)]
    context, pipes = multiprocessing.get_context("spawn"), []
    for library in ("jittensor", "torch"):
        pipe, far_end = context.Pipe()
        context.Process(target=race.serve, args=(far_end, library, False, options), daemon=True).start()
        far_end.close()
        pipes.append(pipe)
    ratios: dict[str, list[float]] = {}
    for name in names:
        try:
            ours, theirs = times(pipes, name, options.rounds)
        except (RuntimeError, EOFError, OSError) as error:
            print(f"{name:32} FAILED {error or 'the process ended'}", flush=True)
            continue
        ratios.setdefault(name.split()[0], []).append(theirs / ours)
        print(f"{name:32} {ours * 1e6:10.1f} us   PyTorch {theirs * 1e6:10.1f} us   {theirs / ours:6.2f}x", flush=True)
    for variant, each in ratios.items():
        print(f"{variant}: {statistics.geometric_mean(each):.2f}x PyTorch (worst {min(each):.2f}x), {len(each)} ran")
    everything = [ratio for each in ratios.values() for ratio in each]
    return int(len(everything) < len(names) or min(everything, default=0) < options.worst)


if __name__ == "__main__":
    sys.exit(main())
