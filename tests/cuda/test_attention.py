"""Attention on CUDA, at the sizes that reach each kernel and each of their branches."""

import math

import numpy as np
import pytest
import torch

import jittensor as jt

TOLERANCES = {"float64": 1e-12, "float32": 1e-5, "float16": 3e-3, "bfloat16": 2e-2}
BOTH_PATHS = ["float32", "float16"]


def operands(dtype, queries, keys, features, value_features=None, heads=(2,), shared_heads=None):
    """Query, key, value and the output's gradient."""
    generator, shared = torch.Generator().manual_seed(0), shared_heads or heads
    last = features if value_features is None else value_features
    shapes = (*heads, queries, features), (*shared, keys, features), (*shared, keys, last), (*heads, queries, last)
    return [torch.randn(shape, generator=generator).to(getattr(torch, dtype)) for shape in shapes]


def on_device(x):
    dtype = getattr(jt, str(x.dtype).removeprefix("torch."))
    return jt.from_numpy(x.double().numpy()).to(dtype).to("cuda")


def results(library, query, key, value, grad, mask, **options):
    inputs = [x.detach().requires_grad_() for x in (query, key, value)]
    output = library.nn.functional.scaled_dot_product_attention(*inputs, mask, **options)
    return [x.detach().cpu().double().numpy() for x in (output, *library.autograd.grad(output, inputs, grad))]


def check(dtype, tensors, mask=None, arrange=lambda x: x, **options):
    got = results(jt, *[arrange(on_device(x)) for x in tensors], None if mask is None else on_device(mask), **options)
    wide_mask = mask.double() if mask is not None and mask.is_floating_point() else mask
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        want = results(torch, *[x.double() for x in tensors], wide_mask, **options)
    for ours, theirs in zip(got, want, strict=True):
        allowed = TOLERANCES[dtype] * max(1, np.abs(theirs).max(initial=0))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=allowed, equal_nan=False)
    return got


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("is_causal", [False, True])
def test_several_tiles(dtype, is_causal):
    check(dtype, operands(dtype, 150, 135, 32), is_causal=is_causal)


@pytest.mark.parametrize("dtype", BOTH_PATHS)
@pytest.mark.parametrize("features", [(7, 19), (64, 64), (48, 40), (128, 128), (80, 3), (136, 264), (261, 8)])
def test_head_sizes(dtype, features):
    check(dtype, operands(dtype, 70, 67, *features, heads=(1,)), is_causal=True)


def test_wide_heads_in_float64():
    check("float64", operands("float64", 40, 35, 130, 70, heads=(1,)))
