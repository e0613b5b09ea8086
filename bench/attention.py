"""Time attention in windows, on packed sequences and on pages, beside PyTorch's form with a mask.

python -m bench.attention
"""

from __future__ import annotations

import random
import timeit
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

import torch

import jittensor
from jittensor.nn.attention.varlen import varlen_attn

HEADS, FEATURES = 8, 64
Job = tuple[str, Callable[[], Any], Callable[[], Any]]
masked = torch.nn.functional.scaled_dot_product_attention


def packed(lengths: list[int], window: tuple[int, int], is_training: bool) -> Callable[[], Any]:
    inputs = [jittensor.randn(sum(lengths), HEADS, FEATURES, requires_grad=is_training) for _ in range(3)]
    offsets = jittensor.tensor([0, *accumulate(lengths)])

    def run() -> Any:
        output = varlen_attn(*inputs, offsets, offsets, max(lengths), max(lengths), window_size=window)
        return jittensor.autograd.grad(output, inputs, output.detach()) if is_training else output

    return run


def padded(lengths: list[int], is_training: bool, **options: Any) -> Callable[[], Any]:
    inputs = [torch.randn(len(lengths), HEADS, max(lengths), FEATURES, requires_grad=is_training) for _ in range(3)]

    def run() -> Any:
        output = masked(*inputs, **options)
        return torch.autograd.grad(output, inputs, output.detach()) if is_training else output

    return run


def decoding(lengths: list[int], is_seen: torch.Tensor) -> Job:
    count, longest, page = len(lengths), max(lengths), 16
    pages = jittensor.randperm(count * -(-longest // page)).view(count, -1).int()
    cache = [jittensor.randn(pages.numel(), page, HEADS, FEATURES) for _ in range(2)]
    query, offsets, used = (
        jittensor.randn(count, HEADS, FEATURES),
        jittensor.arange(count + 1),
        jittensor.tensor(lengths),
    )
    theirs = [torch.randn(count, HEADS, rows, FEATURES) for rows in (1, longest, longest)]
    return (
        "one query each, pages of 16",
        lambda: varlen_attn(query, *cache, offsets, None, 1, longest, seqused_k=used, block_table=pages),
        lambda: masked(*theirs, is_seen),
    )


def jobs() -> Iterator[Job]:
    yield "4096 tokens, causal", packed([4096], (-1, 0), False), padded([4096], False, is_causal=True)
    for size, is_training in ((512, False), (128, False), (128, True)):
        band = torch.ones(4096, 4096, dtype=torch.bool).tril().triu(1 - size)
        name = f"4096 tokens, window of {size}" + ", with backward" * is_training
        yield name, packed([4096], (size - 1, 0), is_training), padded([4096], is_training, attn_mask=band)
    lengths = random.Random(0).choices(range(16, 513), k=16)
    is_seen = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None])[:, None, None]
    for is_training in (False, True):
        name = "16 lengths of 16 to 512" + ", with backward" * is_training
        yield name, packed(lengths, (-1, -1), is_training), padded(lengths, is_training, attn_mask=is_seen)
    yield decoding(lengths, is_seen)


def main() -> None:
    print(f"{'':45}{'ours':>11}{'PyTorch':>11}{'ratio':>7}")
    for name, *functions in jobs():
        ours, theirs = [min(timeit.repeat(function, number=1, repeat=4)) for function in functions]
        print(f"{name:45}{ours * 1e3:8.2f} ms{theirs * 1e3:8.2f} ms{theirs / ours:7.2f}")


if __name__ == "__main__":
    main()
