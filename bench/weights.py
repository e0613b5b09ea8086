"""Time linear layers with compressed weights beside our own float32 `Linear`.

    python -m bench.weights [--features 4096] [--layers 8] [--rows 1 8 256] [--int-mm]

The layers are called in turn. By default even their int4 weights take 68 MiB together, so that one row is bound by
memory: choose more layers if the last-level cache is not well under that. A speed is float32's time over the format's.
"""

from __future__ import annotations

import argparse
import copy
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jittensor
from jittensor import nn
from jittensor.quantization import quantize_linear_layers
from jittensor.sparse.semi_structured import to_sparse_semi_structured

ROUNDS, SECONDS_PER_ROUND = 5, 0.05


def pruned(layer: Any) -> Any:
    """With the two largest of every four weights."""
    groups = layer.weight.detach().view(-1, 4)
    kept = jittensor.zeros_like(groups).scatter_(1, groups.abs().topk(2).indices, 1)
    layer.weight = nn.Parameter(to_sparse_semi_structured((groups * kept).view(layer.weight.shape)))
    return layer


FORMATS: dict[str, Callable[[Any], Any]] = {
    "float32": lambda layer: layer,
    "int8": partial(quantize_linear_layers, bits=8),
    "int4": partial(quantize_linear_layers, bits=4),
    "2:4": pruned,
}


def median_seconds(works: dict[str, Callable[[], Any]], pause: float = 0) -> dict[str, float]:
    """The works take turns, so that all meet the same noise."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(ROUNDS):
        for name, work in works.items():
            time.sleep(pause)
            work()
            calls, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < SECONDS_PER_ROUND:
                work()
                calls += 1
            times[name].append(elapsed / calls)
    return {name: statistics.median(each) for name, each in times.items()}


def call_each(layers: list[Any], x: Any) -> None:
    for layer in layers:
        layer(x)


def time_layers(features: int, count: int, row_counts: list[int]) -> None:
    original = nn.Linear(features, features)
    models = {}
    for name, convert in FORMATS.items():
        layer = convert(copy.deepcopy(original))
        models[name] = [copy.deepcopy(layer) for _ in range(count)]
    print(f"{'rows':>5}" + "".join([f"{name:>22}" for name in models]))
    for rows in row_counts:
        x = jittensor.randn(rows, features)
        # Many rows are bound by arithmetic, which one layer shows as well.
        used = count if rows <= 32 else 1
        seconds = median_seconds({name: partial(call_each, layers[:used], x) for name, layers in models.items()})
        cells = [f"{1e6 * each / used:12.0f} us {seconds['float32'] / each:5.2f}x" for each in seconds.values()]
        print(f"{rows:5}" + "".join(cells))


def time_int_mm(features: int, row_counts: list[int]) -> None:
    import torch

    print("_int_mm: PyTorch's time over ours, for a right operand by rows and by columns")
    for rows in row_counts:
        a, b = [torch.randint(-128, 128, (height, features), dtype=torch.int8) for height in (rows, features)]
        speeds = []
        for right in (b, b.t()):
            ours = partial(jittensor._int_mm, jittensor.from_dlpack(a), jittensor.from_dlpack(right))
            # OpenMP's workers spin for a while after their work.
            seconds = median_seconds({"ours": ours, "theirs": partial(torch._int_mm, a, right)}, pause=0.03)
            speeds.append(f"{seconds['theirs'] / seconds['ours']:8.2f}x")
        print(f"{rows:5}" + "".join(speeds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--features", type=int, default=4096)
    parser.add_argument("--layers", type=int, default=8)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 4, 16, 64, 256])
    parser.add_argument("--int-mm", action="store_true", help="also time _int_mm beside PyTorch")
    options = parser.parse_args()
    with jittensor.no_grad():
        time_layers(options.features, options.layers, options.rows)
    if options.int_mm:
        time_int_mm(options.features, options.rows)


if __name__ == "__main__":
    main()
