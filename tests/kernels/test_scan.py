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
