"""Matrix products on random sizes and layouts, and what the table of operators cannot see."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jittensor as jt
from jittensor.codegen import target
from jittensor.core import state
from jittensor.dispatch import operator
from jittensor.kernels.matmul import cpu_pairs

SIZES = (0, 1, 1, 2, 3, 5, 7, 13, 16, 17, 48, 64, 65, 130, 530)


def scattered(rng, shape, dtype):
    """Small whole numbers, whose products are exact, in a random layout with poison all round them."""
    order, step = rng.permutation(len(shape)), int(rng.choice([1, 1, 1, 2]))
    whole = np.full([shape[dim] * step + 2 for dim in order], 99 if dtype.startswith("int") else np.nan, dtype)
    inside, back = (slice(1, -1, step),) * len(shape), np.argsort(order).tolist()
    real, imag = rng.integers(-3, 4, (2, *whole[inside].shape))
    whole[inside] = real + 1j * imag if dtype.startswith("complex") else real
    return whole[inside].transpose(back), jt.from_numpy(whole)[inside].permute(back)


def check_random_products(dtype, count):
    rng = np.random.default_rng(0)
    for trial in range(count):
        (m, n, k), batch = rng.choice(SIZES, 3).tolist(), int(rng.choice([1, 2, 9]))
        if batch * m * n * k > 3e6:
            continue
        shapes = ((batch, m, k), (batch, k, n), [(batch, m, n), (n,), (m, 1)][trial % 3])
        (a, left), (b, right), (c, addend) = [scattered(rng, shape, dtype) for shape in shapes]
        np.testing.assert_array_equal(jt.baddbmm(addend, left, right, beta=2, alpha=3).numpy(), 2 * c + 3 * (a @ b))
        np.testing.assert_array_equal((left @ right[0]).numpy(), a @ b[0])


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "complex64"])
def test_any_size_and_layout(dtype):
    check_random_products(dtype, 150)


def scattered_halves(rng, shape):
    """Like `scattered`, in bfloat16 and at an odd or an even address."""
    order, margin = rng.permutation(len(shape)), int(rng.integers(3))
    whole = np.full([shape[dim] + 2 * margin for dim in order], np.nan, np.float32)
    inside, back = tuple([slice(margin, margin + shape[dim]) for dim in order]), np.argsort(order).tolist()
    whole[inside] = rng.integers(-3, 4, whole[inside].shape)
    return whole[inside].transpose(back), jt.from_numpy(whole).bfloat16()[inside].permute(back)


def test_bfloat16_in_pairs(monkeypatch):
    """Where the processor has no instruction for pairs, `dot_pairs` computes the same in plain ones."""
    monkeypatch.setattr(cpu_pairs, "HAS_FAST_PAIRS", True)
    state.invalidate_plans()
    rng = np.random.default_rng(3)
    for _ in range(100):
        (m, k), n = rng.choice([13, 16, 17, 48, 65, 130], 2).tolist(), int(rng.choice(SIZES[3:]))
        k += 1100 * int(rng.random() < 0.1)
        (a, left), (b, right), (c, addend) = [scattered_halves(rng, shape) for shape in ((2, m, k), (2, k, n), (n,))]
        for got, want in (
            (jt.baddbmm(addend, left, right, beta=2, alpha=3), 2 * c + 3 * (a @ b)),
            (left @ right[1], a @ b[1]),
            (left[0] @ right, a[0] @ b),
            (left @ right[:, :1].expand(2, k, n), a @ b[:, :1].repeat(k, 1)),
            (jt.bmm(left, right, out_dtype=jt.float32), a @ b),
        ):
            assert jt.equal(got, jt.from_numpy(want).to(got.dtype))
    state.invalidate_plans()


@pytest.mark.parametrize(("m", "k", "n"), [(1100, 530, 37), (101, 300, 1111), (1070, 1030, 1025)])
def test_products_of_several_blocks(m, k, n):
    rng = np.random.default_rng(2)
    a, b, c = [rng.integers(-3, 4, shape).astype(np.float32) for shape in ((m, k), (k, n), (n,))]
    want = a @ b + c
    for x, y in ((jt.tensor(a), jt.tensor(b.T.copy()).t()), (jt.tensor(a.T.copy()).t(), jt.tensor(b))):
        assert np.array_equal(jt.addmm(jt.tensor(c), x, y).numpy(), want)


@pytest.mark.skipif(not target.has("avx512f"), reason="the other tests already use a narrower tile")
def test_tile_for_sixteen_registers():
    code = "from tests.kernels.matmul.test_cpu import *; check_random_products('float32', 100)"
    root = Path(__file__).parents[3]
    subprocess.run([sys.executable, "-c", code], cwd=root, env={**os.environ, "JITTENSOR_CPU": "x86-64-v3"}, check=True)


@pytest.mark.parametrize(("m", "k", "n"), [(200, 700, 150), (1, 3000, 300), (7, 600, 500), (300, 40, 1)])
def test_same_bits_at_any_thread_count(m, k, n):
    rng, before, results = np.random.default_rng(1), jt.get_num_threads(), []
    a, b = rng.standard_normal((m, k), np.float32), rng.standard_normal((k, n), np.float32)
    try:
        for count in (1, 2, 5):
            jt.set_num_threads(count)
            operator("mm").plans.clear()
            results.append([jt.mm(jt.tensor(a), right).numpy() for right in (jt.tensor(b), jt.tensor(b.T.copy()).t())])
    finally:
        jt.set_num_threads(before)
    np.testing.assert_array_equal(results[1:], results[:1] * 2)


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("dtype", [jt.float16, jt.bfloat16])
def test_halves_are_rounded_once(dtype, rows):
    x, weight, bias = jt.ones(rows, 4099, dtype=dtype), jt.ones(5, 4099, dtype=dtype), jt.full((5,), -4096, dtype=dtype)
    assert jt.nn.functional.linear(x, weight, bias).tolist() == [[3] * 5] * rows


def test_long_dot_product_is_accurate():
    x = jt.full((4_000_000,), 0.1)
    assert x.dot(x).item() == pytest.approx(40_000, rel=2e-5)


@pytest.mark.parametrize("dtype", [jt.float32, jt.complex64])
@pytest.mark.parametrize("rows", [1, 20])
def test_a_factor_of_zero_hides_nan(dtype, rows):
    nan, ones = jt.full((20, 20), float("nan"), dtype=dtype), jt.ones(20, 20, dtype=dtype)
    assert jt.addmm(nan[:rows], ones[:rows], ones.t(), beta=0).tolist() == [[20] * 20] * rows
    assert jt.addmm(ones[:rows], nan[:rows], nan.t(), alpha=0).tolist() == [[1] * 20] * rows


def test_result_may_be_an_operand():
    x = jt.arange(4900.0).reshape(70, 70) % 5
    want = x + x @ x
    assert jt.equal(x.addmm_(x, x), want)


def test_a_layer_is_one_node_with_a_contiguous_weight_gradient():
    x, weight = jt.ones(3, 7, 5, requires_grad=True), jt.ones(4, 5, requires_grad=True)
    result = jt.nn.functional.linear(x, weight)
    assert result.grad_fn.name() == "LinearBackward0"
    for each in (result, x @ weight.t()):
        assert jt.autograd.grad(each, weight, jt.ones(3, 7, 4))[0].is_contiguous()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jt.ones(2, 3) @ jt.ones(4, 5), r"matmul.*cannot be multiplied \(2x3 and 4x5\)"),
        (lambda: jt.ones(2, 3) @ jt.ones(()), "at least 1-D"),
        (lambda: jt.ones(2, 1, 3) @ jt.ones(3, 3, 1), "must match"),
        (lambda: jt.mm(jt.ones(3), jt.ones(3, 3)), "mm.*2-D"),
        (lambda: jt.mm(jt.ones(3, 3), jt.ones(3, 3).double()), "same dtype"),
        (lambda: jt.bmm(jt.ones(1, 3, 3), jt.ones(2, 3, 3)), "batches of one length"),
        (lambda: jt.addmm(jt.ones(2), jt.ones(3, 3), jt.ones(3, 3)), "cannot be broadcast"),
        (lambda: jt.nn.functional.linear(jt.ones(2, 3), jt.ones(4, 3), jt.ones(3)), "linear.*cannot be broadcast"),
    ],
)
def test_bad_operands(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()
