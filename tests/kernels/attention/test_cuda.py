"""Attention on CUDA, at the sizes that reach each kernel and each of their branches."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor.kernels.attention import cuda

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


def hiding(*shape):
    """A bool mask with which one query sees nothing, and another nothing in the first tiles."""
    mask = torch.rand(shape, generator=torch.Generator().manual_seed(1)) < 0.7
    mask[..., 1, :], mask[..., 2, :-3] = False, False
    return mask


@pytest.mark.parametrize("dtype", BOTH_PATHS)
@pytest.mark.parametrize("queries", [3, 70])
def test_hidden_rows_give_zeros(dtype, queries):
    output, of_query, *_ = check(dtype, operands(dtype, queries, 600, 16), hiding(queries, 600))
    assert not output[:, 1].any()
    assert not of_query[:, 1].any()


@pytest.mark.parametrize("dtype", BOTH_PATHS)
@pytest.mark.parametrize("shape", [(2, 1, 70), (66, 1), (2, 66, 70)])
def test_added_masks(dtype, shape):
    mask = torch.randn(shape, generator=torch.Generator().manual_seed(1)).to(getattr(torch, dtype))
    check(dtype, operands(dtype, 66, 70, 8), mask, scale=-0.4)


@pytest.mark.parametrize("queries", [2, 9])
def test_the_least_finite_mask_is_not_an_infinite_one(queries):
    mask = torch.zeros(queries, 20)
    mask[0], mask[1, 5:] = torch.finfo().min, torch.finfo().min
    check("float32", operands("float32", queries, 20, 8), mask)


@pytest.mark.parametrize("dtype", BOTH_PATHS)
@pytest.mark.parametrize(("queries", "keys"), [(20, 200), (200, 20)])
def test_shared_heads_in_several_bands(dtype, queries, keys):
    tensors = operands(dtype, queries, keys, 8, heads=(3, 6), shared_heads=(3, 2))
    check(dtype, tensors, is_causal=True, enable_gqa=True)


def among_nans(x, left, right):
    backing = x.new_full((*x.shape[:-2], x.shape[-2] + 2, left + x.shape[-1] + right), math.nan)
    return backing[..., 1:-1, left : left + x.shape[-1]].copy_(x)


LAYOUTS = {
    "aligned gaps": lambda x: among_nans(x, 8, 8),
    "odd offset": lambda x: among_nans(x, 1, 7),
    "odd stride": lambda x: among_nans(x, 0, 1),
    "heads inside rows": lambda x: x.transpose(0, 1).contiguous().transpose(0, 1),
    "transposed": lambda x: x.mT.contiguous().mT,
}


@pytest.mark.parametrize("dtype", BOTH_PATHS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("queries", [1, 21])
def test_layouts(dtype, layout, queries):
    check(dtype, operands(dtype, queries, 70, 24), arrange=LAYOUTS[layout])


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("keys", [1, 130, 1500])
def test_decoding(dtype, keys):
    check(dtype, operands(dtype, 1, keys, 24, 32, heads=(4,), shared_heads=(2,)), enable_gqa=True)


@pytest.mark.parametrize("features", [(264, 136), (3, 77)])
@pytest.mark.parametrize("is_causal", [False, True])
def test_decoding_wide_heads(features, is_causal):
    check("float32", operands("float32", 4, 520, *features, heads=(1,)), is_causal=is_causal)


@pytest.mark.parametrize("queries", [1, 9])
@pytest.mark.parametrize("sizes", [(0, 8, 8), (5, 0, 8), (5, 8, 0)])
def test_empty_operands_agree_with_the_cpu(queries, sizes):
    tensors = [on_device(x) for x in operands("float32", queries, *sizes)]
    for ours, theirs in zip(results(jt, *tensors, None), results(jt, *[x.cpu() for x in tensors], None), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5, equal_nan=False)


@pytest.mark.parametrize("dtype", BOTH_PATHS)
@pytest.mark.parametrize("queries", [2, 9])
def test_a_nan_reaches_its_own_row_alone(dtype, queries):
    query, key, value, _ = operands(dtype, queries, 600, 8, heads=())
    query[1, 3] = math.nan
    output = jt.nn.functional.scaled_dot_product_attention(*map(on_device, (query, key, value)))
    assert output.cpu().isnan().sum(1).tolist() == [8 * (row == 1) for row in range(queries)]


@pytest.fixture
def oldest_device(monkeypatch):
    """Plan as for compute capability 7.5, with its 64 KiB of shared memory."""
    monkeypatch.setattr(cuda, "session", SimpleNamespace(architecture=lambda _: 75, is_emulated=lambda: False))


@pytest.mark.usefixtures("oldest_device")
@pytest.mark.parametrize("features", [64, 128])
def test_halves_without_tensor_cores(features):
    check("float16", operands("float16", 69, 71, features, heads=(1,)), is_causal=True)


def test_dropout_on_tensor_cores_keeps_the_weights_that_the_cpu_keeps():
    dtype = "float16"
    tensors, found = [on_device(x) for x in operands(dtype, 140, 135, 32, heads=(2,), shared_heads=(1,))], []
    for each in (tensors, [x.cpu() for x in tensors]):
        jt.manual_seed(0)
        found.append(results(jt, *each, None, dropout_p=0.3, is_causal=True, enable_gqa=True))
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=TOLERANCES[dtype] * np.abs(theirs).max(), equal_nan=False)
