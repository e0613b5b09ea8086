"""Time quantized tensors, fake quantization, and scaled and grouped products beside PyTorch.

    python -m bench.quantized [--only PATTERNS] [--busy]

A speed is PyTorch's time over ours. Where PyTorch has no CPU kernel, it converts to float32 and multiplies.
"""

from __future__ import annotations

import argparse
import fnmatch
import warnings
from collections.abc import Callable
from typing import Any

import torch

import jittensor
from bench.operators import seconds

Calls = dict[str, Callable[[], Any]]


def with_backward(t: Any, function: Callable[..., Any], *inputs: Any) -> Callable[[], Any]:
    variables = [each.detach().requires_grad_() for each in inputs]
    weights = t.ones_like(function(*inputs))
    return lambda: t.autograd.grad(function(*variables), variables, weights)


def tensors(t: Any) -> Calls:
    x, scales, zero_points = t.randn(16, 64, 32, 32), t.rand(64) / 10 + 0.01, t.zeros(64, dtype=t.int32)
    q, channels = (
        t.quantize_per_tensor(x, 0.05, 128, t.quint8),
        t.quantize_per_channel(x, scales, zero_points, 1, t.qint8),
    )
    last, small = q.contiguous(memory_format=t.channels_last), x[0, 0, 0]
    return {
        "quantize_per_tensor": lambda: t.quantize_per_tensor(x, 0.05, 128, t.quint8),
        "quantize_per_tensor, 32 elements": lambda: t.quantize_per_tensor(small, 0.05, 128, t.quint8),
        "quantize_per_tensor_dynamic": lambda: t.quantize_per_tensor_dynamic(x, t.quint8, False),
        "quantize_per_channel": lambda: t.quantize_per_channel(x, scales, zero_points, 1, t.qint8),
        "dequantize": q.dequantize,
        "dequantize, per channel": channels.dequantize,
        "relu": q.relu,
        "clamp": lambda: q.clamp(-1, 1),
        "sigmoid": q.sigmoid,
        "leaky_relu": lambda: t.nn.functional.leaky_relu(q),
        "cat": lambda: t.cat([q, q], 1),
        "max_pool2d": lambda: t.nn.functional.max_pool2d(q, 2),
        "max_pool2d, channels last": lambda: t.nn.functional.max_pool2d(last, 2),
        "avg_pool2d": lambda: t.nn.functional.avg_pool2d(q, 2),
        "avg_pool2d, channels last": lambda: t.nn.functional.avg_pool2d(last, 2),
        "fake per tensor, with backward": with_backward(
            t, lambda x: t.fake_quantize_per_tensor_affine(x, 0.05, 0, -128, 127), x
        ),
        "fake per channel, with backward": with_backward(
            t, lambda x: t.fake_quantize_per_channel_affine(x, scales, zero_points, 1, -128, 127), x
        ),
        "fake learnable per channel, with backward": with_backward(
            t, lambda *inputs: t._fake_quantize_learnable_per_channel_affine(*inputs, 1, -128, 127), x, scales, scales
        ),
    }


def products(t: Any) -> Calls:
    a, b = t.randn(256, 1024).to(t.float8_e4m3fn), t.randn(1024, 1024).to(t.float8_e4m3fn).t()
    one, rows, columns, of_a, of_b = t.ones(()), t.rand(256, 1), t.rand(1, 1024), t.rand(256, 8), t.rand(8, 8)
    halves, half_weights = a.half(), b.half()

    def in_blocks() -> Any:
        if t is jittensor:
            return t._scaled_mm(a, b, of_a, of_b, out_dtype=t.float32)
        right = b.t().float().view(8, 128, 8, 128) * of_b.t()[:, None, :, None]
        return (a.float().view(256, 8, 128) * of_a[..., None]).view(256, -1) @ right.view(1024, -1).t()

    calls = {
        "_scaled_mm": lambda: t._scaled_mm(a, b, one, one, out_dtype=t.bfloat16),
        "_scaled_mm, rows": lambda: t._scaled_mm(a, b, rows, columns, out_dtype=t.bfloat16),
        "_scaled_mm, one row": lambda: t._scaled_mm(a[:1], b, one, one, out_dtype=t.bfloat16),
        "_scaled_mm, blocks": in_blocks,
        "mm, out_dtype": lambda: (
            t.mm(halves, half_weights, t.float32) if t is jittensor else halves.float() @ half_weights.float()
        ),
    }
    for groups, tokens, width in ((8, 2048, 512), (256, 1024, 128)):
        # Sizes from none to twice the mean.
        sizes = t.arange(groups) * 7 % groups
        offs = (sizes.cumsum(0) * tokens // sizes.sum()).int()
        for dtype in (t.float32, t.bfloat16):
            x, weights = t.randn(tokens, width, dtype=dtype), t.randn(groups, width, width, dtype=dtype).mT

            def grouped(x: Any = x, weights: Any = weights, offs: Any = offs) -> Any:
                return t._grouped_mm(x, weights, offs)

            name = f"_grouped_mm, {groups} groups, {str(dtype).partition('.')[2]}"
            calls |= {name: grouped, f"{name}, with backward": with_backward(t, grouped, x, weights)}
    return calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="*", help="comma-separated patterns of names")
    parser.add_argument("--busy", action="store_true", help="count the processor time of one thread")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.busy:
        torch.set_num_threads(1)
        jittensor.set_num_threads(1)
    ours, theirs = (tensors(library) | products(library) for library in (jittensor, torch))
    for name in ours:
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in options.only.split(",")):
            mine, other = seconds(ours[name], options.busy), seconds(theirs[name], options.busy)
            print(f"{name:52}{mine * 1e3:10.3f} ms{other / mine:8.2f}x", flush=True)


if __name__ == "__main__":
    main()
