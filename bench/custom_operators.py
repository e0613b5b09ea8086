"""Times a user's pointwise operator, forward and backward, against the same formula in PyTorch's eager operators."""

import math
import timeit
from typing import Any

import torch

import jittensor


@jittensor.library.pointwise
def soft_knee(x: float, knee: float) -> float:
    if abs(x) < knee:
        return x
    return math.copysign(knee * (1 + math.log(abs(x) / knee)), x)


def soft_knee_in_pytorch(x: torch.Tensor, knee: float) -> torch.Tensor:
    size = x.abs()
    return torch.where(size < knee, x, torch.copysign(knee * (1 + torch.log(size / knee)), x))


def microseconds(function: Any, x: Any, with_backward: bool) -> float:
    def run() -> None:
        result = function(x, 1.0)
        if with_backward:
            x.grad = None
            result.backward(result.detach())

    x.requires_grad_(with_backward)
    run()
    calls = max(5, 20_000 // (len(x) + 10))
    return min(timeit.repeat(run, number=calls, repeat=7)) / calls * 1e6


if __name__ == "__main__":
    print(f"{jittensor.get_num_threads()} threads; microseconds: elements, pass, jittensor, PyTorch")
    for size in (16, 1 << 20):
        for with_backward in (False, True):
            ours = microseconds(soft_knee, jittensor.randn(size), with_backward)
            theirs = microseconds(soft_knee_in_pytorch, torch.randn(size), with_backward)
            print(f"{size:8} {'both' if with_backward else 'forward':8} {ours:9.1f} {theirs:9.1f}")
