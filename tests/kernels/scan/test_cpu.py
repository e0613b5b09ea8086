"""Scans: the edges of their vectors and strips, in both directions, and their accuracy."""

import math

import numpy as np
import pytest

import jittensor as jt


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_every_edge(dtype):
    rng = np.random.default_rng(0)
    for length in (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 511, 512, 513, 1030):
        array, weights = rng.integers(-9, 9, (2, 3, length)).astype(dtype)
        for dim in (0, 1):
            x = jt.from_numpy(array).requires_grad_(dtype != np.int64)
            np.testing.assert_array_equal(x.cumsum(dim).numpy(force=True), array.cumsum(dim))
            if x.requires_grad:
                x.cumsum(dim).backward(jt.from_numpy(weights))
                np.testing.assert_array_equal(x.grad.numpy(), np.flip(np.flip(weights, dim).cumsum(dim), dim))


@pytest.mark.parametrize("shape", [(1_000_000,), (500_000, 2)])
def test_long_float32_sums_are_rounded_once(shape):
    array = np.random.default_rng(0).random(shape, dtype=np.float32)
    np.testing.assert_allclose(jt.from_numpy(array).cumsum(0).numpy(), array.cumsum(0, np.float64), rtol=6e-8)


@pytest.mark.parametrize(("dtype", "large"), [(np.float32, 1e30), (np.float64, 1e300)])
def test_products_do_not_overflow_early(dtype, large):
    array = np.array([1 / large, large, large, 1 / large] * 8, dtype)
    np.testing.assert_allclose(jt.from_numpy(array).cumprod(0).numpy(), array.cumprod(dtype=np.float64), rtol=1e-6)


def test_special_values_reach_only_later_elements():
    array = np.ones(40, np.float32)
    array[[11, 21]] = math.inf, -math.inf
    expected = [*range(1, 12), *[math.inf] * 10, *[math.nan] * 19]
    np.testing.assert_array_equal(jt.from_numpy(array).cumsum(0).numpy(), expected)


def test_a_scan_in_place_keeps_its_dtype():
    assert jt.ones(2).cumsum_(0, dtype=jt.float32).tolist() == [1, 2]
    with pytest.raises(RuntimeError, match="differs"):
        jt.ones(2).cumsum_(0, dtype=jt.float64)


@pytest.mark.parametrize("columns", [1, 3])
def test_logcumsumexp_of_a_long_ramp_does_not_drift(columns):
    array = np.linspace(0, 1, 200_000 * columns, dtype=np.float32).reshape(-1, columns)
    x = jt.from_numpy(array).requires_grad_()
    result, exact = x.logcumsumexp(0), np.logaddexp.accumulate(array.astype(np.float64))
    np.testing.assert_allclose(result.detach().numpy(), exact, rtol=2e-7)
    result[-1].sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), np.exp(array - exact[-1]), rtol=5e-6)


def test_logcumsumexp_keeps_a_tiny_term():
    assert jt.tensor([0.0, -30.0]).logcumsumexp(0)[1].item() == pytest.approx(np.exp(-30), rel=1e-6, abs=0)


def test_masked_elements_get_no_gradient_from_logcumsumexp():
    x = jt.tensor([-np.inf, -np.inf, 0.0, -np.inf, 0.0], requires_grad=True)
    x.logcumsumexp(0)[2:].sum().backward()
    assert x.grad.tolist() == pytest.approx([0, 0, 2.5, 0, 0.5])
