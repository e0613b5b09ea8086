"""Time attention on sequences of 16 to 512 tokens beside PyTorch's padded-and-masked and nested forms.

    python -m bench.ragged [--batch 16] [--heads 8] [--features 64] [--rounds 3]

A speed is the time of PyTorch's fastest form over ours. Operands are made beforehand, so padding costs nothing.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import jittensor

SHORTEST, LONGEST = 16, 512
# OpenMP's workers spin for a while after their work, and would slow the other library down.
SECONDS_TO_SETTLE = 0.03
Sequences = list[np.ndarray]  # each [length, heads, features]


def nested(library: Any, layout: Any, operands: list[Sequences]) -> tuple[list[Any], Any]:
    """Operands of [batch, heads, ragged, features], and no mask."""
    if layout is library.strided:  # which PyTorch's attention wants contiguous
        heads = [[library.from_numpy(x).transpose(0, 1) for x in each] for each in operands]
        return [library.nested.nested_tensor(each) for each in heads], None
    lengths = [len(x) for x in operands[0]]
    offsets, extremes = library.tensor([0, *np.cumsum(lengths).tolist()]), (min(lengths), max(lengths))
    values = [library.from_numpy(np.concatenate(each)) for each in operands]
    jagged = [library.nested.nested_tensor_from_jagged(x, offsets, None, 1, *extremes) for x in values]
    return [x.transpose(1, 2).detach() for x in jagged], None


def padded(operands: list[Sequences]) -> tuple[list[Any], Any]:
    leaves = [torch.nn.utils.rnn.pad_sequence([torch.from_numpy(x) for x in each], True) for each in operands]
    lengths = torch.tensor([len(x) for x in operands[0]])
    return [x.transpose(1, 2) for x in leaves], (torch.arange(leaves[0].shape[1]) < lengths[:, None])[:, None, None]


def step(library: Any, leaves: list[Any], mask: Any, backward: bool) -> Callable[[], Any]:
    """It returns the output, or the query's gradient."""

    def attend() -> Any:
        return library.nn.functional.scaled_dot_product_attention(*leaves, attn_mask=mask)

    if not backward:
        return library.no_grad()(attend)
    gradient = library.ones_like(library.no_grad()(attend)())
    for leaf in leaves:
        leaf.requires_grad_()
    return lambda: library.autograd.grad(attend(), leaves, gradient)[0]


def seconds(call: Callable[[], Any]) -> float:
    time.sleep(SECONDS_TO_SETTLE)
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("batch", 16), ("heads", 8), ("features", 64), ("rounds", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The PyTorch API of nested tensors")
    rng = np.random.default_rng(0)
    lengths = rng.permutation(np.linspace(SHORTEST, LONGEST, options.batch).round().astype(int))
    shapes = [(length, options.heads, options.features) for length in lengths]
    operands = [[rng.standard_normal(shape, np.float32) for shape in shapes] for _ in range(3)]
    forms = {
        "ours": (jittensor, *nested(jittensor, jittensor.jagged, operands)),
        "padded": (torch, *padded(operands)),
        "jagged": (torch, *nested(torch, torch.jagged, operands)),
        "strided": (torch, *nested(torch, torch.strided, operands)),
    }
    print(f"{jittensor.get_num_threads()} threads, and {torch.get_num_threads()} for PyTorch; times in ms")
    print(f"{'':22}", *[f"{name:>8}" for name in (*forms, "speed")])
    for label, backward in (("forward", False), ("forward and backward", True)):
        calls = {name: step(*form, backward) for name, form in forms.items()}
        ours, *others = [call().unbind() for call in calls.values()]
        for theirs in others:
            for a, b in zip(ours, theirs, strict=True):
                np.testing.assert_allclose(a.numpy(), b[:, : a.shape[1]].numpy(), atol=1e-4, rtol=1e-4)
        best = np.min([[seconds(call) for call in calls.values()] for _ in range(options.rounds)], axis=0)
        print(f"{label:22}", *[f"{1e3 * each:8.1f}" for each in best], f"{best[1:].min() / best[0]:7.2f}x")


if __name__ == "__main__":
    main()
