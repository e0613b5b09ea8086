"""Attention on random sizes and layouts, and what the table of operators cannot see."""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jittensor as jt
from jittensor.autograd.forward import jvp
from jittensor.codegen import target
from jittensor.nn.attention.varlen import varlen_attn

attention = jt.nn.functional.scaled_dot_product_attention


def reference(q, k, v, bias, grad):
    """The result and its three gradients, in float64."""
    scale = q.shape[-1] ** -0.5
    weights = np.exp(q @ k.mT * scale + bias)
    p = weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300)
    of_p = grad @ v.mT
    of_scores = p * (of_p - (p * of_p).sum(-1, keepdims=True)) * scale
    return p @ v, of_scores @ k, of_scores.mT @ q, p.mT @ grad


def poisoned(rng, array):
    """A tensor in a random layout, with NaN all round it."""
    order = rng.permutation(array.ndim)
    whole = np.pad(array.transpose(order).astype(np.float32), 1, constant_values=np.nan).copy()
    return jt.from_numpy(whole)[(slice(1, -1),) * array.ndim].permute(np.argsort(order).tolist())


def run(q, k, v, grad, **options):
    operands = [x.detach().requires_grad_() for x in (q, k, v)]
    result = attention(*operands, **options)
    return [x.detach().numpy() for x in (result, *jt.autograd.grad(result, operands, grad))]


def check_random_attention(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        queries, keys = rng.choice([1, 2, 4, 5, 16, 17, 63, 64, 65, 97, 200], 2).tolist()
        features, value_features = rng.choice([1, 3, 16, 24, 64, 70], 2).tolist()
        shapes = ((queries, features), (keys, features), (keys, value_features), (queries, value_features))
        q, k, v, grad = arrays = [rng.standard_normal((2, 2, *shape)) for shape in shapes]
        mask_shape = [size if rng.random() < 0.6 else 1 for size in (2, 2, queries, keys)]
        is_seen, is_causal, kind = rng.random(mask_shape) < 0.7, bool(rng.integers(2)), rng.integers(3)
        bias = np.where(is_seen, rng.standard_normal(mask_shape) * (kind == 2), -np.inf) if kind else 0
        mask = poisoned(rng, bias) if kind == 2 else jt.tensor(is_seen) if kind else None
        bias = bias + np.where(np.tri(queries, keys), 0, -np.inf if is_causal else 0)
        got = run(*[poisoned(rng, x) for x in arrays], attn_mask=mask, is_causal=is_causal)
        for ours, want in zip(got, reference(q, k, v, bias, grad), strict=True):
            np.testing.assert_allclose(ours, want, atol=2e-4, rtol=1e-4)


def test_any_size_layout_and_mask():
    check_random_attention(100)


@pytest.mark.skipif(not target.has("avx512f"), reason="the other tests already use a narrower tile")
def test_tile_for_sixteen_registers():
    code = "from tests.kernels.attention.test_cpu import *; check_random_attention(50)"
    root = Path(__file__).parents[3]
    subprocess.run([sys.executable, "-c", code], cwd=root, env={**os.environ, "JITTENSOR_CPU": "x86-64-v3"}, check=True)


def test_same_bits_at_any_thread_count():
    operands, before, results = jt.randn(4, 3, 150, 32), jt.get_num_threads(), []
    try:
        for count in (1, 2, 5):
            jt.set_num_threads(count)
            results.append(run(*operands, is_causal=True))
    finally:
        jt.set_num_threads(before)
    np.testing.assert_array_equal(results[1:], results[:1] * 2)


@pytest.mark.parametrize(
    "options", [{}, {"is_causal": True}, {"dropout_p": 0.3}, {"attn_mask": jt.arange(333) % 7 > 0}]
)
def test_heads_in_shares_have_the_same_bits(options, set_threads):
    q, grad, (k, v), found = jt.randn(1, 4, 401, 40), jt.randn(1, 4, 401, 40), jt.randn(2, 1, 2, 333, 40), set()
    for count in (1, 4, 7, 64):
        set_threads(count)
        jt.manual_seed(0)
        found.add(b"".join([each.tobytes() for each in run(q, k, v, grad, enable_gqa=True, **options)]))
    assert len(found) == 1


def test_heads_of_a_packed_projection_are_joined_without_a_copy():
    q, k, v = jt.randn(2, 20, 3, 4, 8).permute(2, 0, 3, 1, 4)
    assert attention(q, k, v).transpose(1, 2).is_contiguous()


@pytest.mark.parametrize("queries", [1, 20])
def test_extreme_scores(queries):
    q, v = jt.ones(queries, 1), jt.arange(200.0).unsqueeze(1)
    assert attention(q, v * 1e30, v).tolist() == [[199]] * queries
    assert attention(q, v * -1e30 - 1e30, v).tolist() == [[0]] * queries
    for poison in (math.nan, math.inf):
        assert attention(q, jt.where(v == 7, poison, v), v).isnan().all()


@pytest.mark.parametrize("queries", [1, 20])
def test_a_finite_mask_over_every_key_leaves_equal_weights(queries):
    mask = jt.full((queries, 8), jt.finfo(jt.float32).min)
    ones = jt.ones(queries, 1)
    result, _, _, of_value = run(ones, jt.randn(8, 1), jt.arange(8.0).unsqueeze(1), ones, attn_mask=mask)
    np.testing.assert_allclose(result, 3.5)
    np.testing.assert_allclose(of_value, queries / 8)


def test_dropout_drops_weights_and_scales_the_rest():
    jt.manual_seed(0)
    weights = attention(jt.zeros(100, 4), jt.zeros(64, 4), jt.eye(64), dropout_p=0.75).numpy()
    assert set(np.unique(weights)) == {0, 1 / 16}
    assert (weights == 0).mean() == pytest.approx(0.75, abs=0.03)
    assert not attention(jt.ones(100, 4), jt.ones(64, 4), jt.eye(64), dropout_p=1.0).any()


def test_dropout_is_independent_between_heads_queries_keys_and_calls():
    jt.manual_seed(0)
    operands = jt.zeros(6, 130, 4), jt.zeros(200, 4), jt.eye(200)
    signs = np.stack([attention(*operands, dropout_p=0.5).numpy() * 200 - 1 for _ in range(2)])
    for axis, distance in [(0, 1), (1, 1), (2, 1), (2, 16), (2, 64), (3, 1), (3, 4), (3, 96)]:
        assert abs((signs * np.roll(signs, distance, axis)).mean()) < 0.012


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("queries", [1, 70])
def test_derivatives_use_the_dropout_mask_of_the_forward_pass(is_causal, queries, device):
    def dropping(q, k, v):
        jt.manual_seed(3)
        return attention(q, k, v, dropout_p=0.4, is_causal=is_causal, enable_gqa=True)

    shapes = (2, 4, queries, 5), (2, 2, 103, 5), (1, 2, 103, 3), (2, 4, queries, 3)
    *inputs, grad = [jt.randn(shape, dtype=jt.float64, device=device) for shape in shapes]
    # Values that are an identity matrix show the weights. The CPU's mask must be every device's.
    shown = dropping(inputs[0].cpu(), inputs[1].cpu(), jt.eye(103, dtype=jt.float64).expand(2, 103, 103))
    factors = (shown != 0).double().to(device) / 0.6

    def plain(q, k, v):
        scores = q @ k.repeat_interleave(2, 1).mT / math.sqrt(5)
        hidden = jt.ones(queries, 103, device=device).triu(1) * is_causal != 0
        return scores.masked_fill(hidden, -math.inf).softmax(-1) * factors @ v.repeat_interleave(2, 1)

    found = []
    for function in (dropping, plain):
        variables = [each.clone().requires_grad_() for each in inputs]
        result = function(*variables)
        fused, recorded = [jt.autograd.grad(result, variables, grad, True, create_graph=each) for each in (False, True)]
        second = jt.autograd.grad(recorded[0].square().sum(), variables)
        found.append([result, *fused, *recorded, *second, *jvp(function, inputs, inputs)[1]])
    for got, want in zip(*found, strict=True):
        np.testing.assert_allclose(got.numpy(force=True), want.numpy(force=True), atol=1e-10)


@pytest.mark.parametrize("dropout_p", [0.0, 0.5])
@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        (((2, 4), (3, 5), (3, 4)), {}, "4 features, but keys have 5"),
        (((2, 4), (3, 4), (5, 4)), {}, "3 keys, but 5 values"),
        (((4,), (4,), (4,)), {}, "at least 2-D"),
        (((4, 2, 4), (2, 3, 4), (2, 3, 4)), {}, "must match"),
        (((4, 2, 4), (3, 3, 4), (3, 3, 4)), {"enable_gqa": True}, "must divide"),
        (((2, 4), (3, 4), (3, 4)), {"attn_mask": jt.ones(2, 2)}, "cannot be broadcast"),
        (((2, 4), (3, 4), (3, 4)), {"attn_mask": jt.ones(2, 3, dtype=jt.int64)}, "attn_mask must be bool"),
    ],
)
def test_bad_operands(shapes, options, message, dropout_p):
    with pytest.raises(RuntimeError, match=f"attention.*{message}"):
        attention(*[jt.ones(shape) for shape in shapes], dropout_p=dropout_p, **options)


def test_sequences_have_the_same_bits_at_any_thread_count():
    offsets = jt.tensor([0, 3, 3, 400, 417, 600, 601])
    x, before, results = jt.randn(601, 3, 32, requires_grad=True), jt.get_num_threads(), []
    try:
        for count in (1, 2, 5):
            jt.set_num_threads(count)
            output = varlen_attn(x, x, x, offsets, offsets, 400, 400, window_size=(100, 0))
            results.append([each.detach().numpy() for each in (output, *jt.autograd.grad(output, x, x))])
    finally:
        jt.set_num_threads(before)
    np.testing.assert_array_equal(results[1:], results[:1] * 2)
