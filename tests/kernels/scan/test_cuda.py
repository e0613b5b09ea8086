"""Scans on CUDA: every size of team, rows that start between chunks, splits, both directions, and accuracy."""

import math

import numpy as np
import pytest

import jittensor as jt
from jittensor.dispatch import private

LENGTHS = (1, 2, 3, 4, 5, 14, 16, 17, 33, 70, 130, 511, 512, 1030, 2047, 4095, 4096, 9001)
SPLIT = ((70_001,), (3, 30_002), (9000, 3), (2, 2100, 12), (500, 4100), (300_000, 9))


def put(array):
    return jt.from_numpy(array).cuda()


def check(array, dim):
    x = put(array)
    np.testing.assert_array_equal(x.cumsum(dim).cpu().numpy(), array.cumsum(dim))
    backwards = private.running_sum(x, dim, True).cpu().numpy()
    np.testing.assert_array_equal(backwards, np.flip(np.flip(array, dim).cumsum(dim), dim))


def small_integers(shape, dtype):
    return np.random.default_rng(0).integers(-9, 10, shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.complex64])
def test_every_edge(dtype):
    for length in LENGTHS:
        check(small_integers((5, length), dtype), 0)
        check(small_integers((5, length), dtype), 1)
        check(small_integers((2, length, 3), dtype), 1)


@pytest.mark.parametrize("shape", SPLIT)
def test_splits(shape):
    check(small_integers(shape, np.float32), 0 if shape == (500, 4100) else int(np.argmax(shape)))


def test_an_unaligned_operand():
    array = small_integers(1025, np.float32)
    np.testing.assert_array_equal(put(array)[1:].cumsum(0).cpu().numpy(), array[1:].cumsum())


@pytest.mark.parametrize("shape", [(1_000_000,), (500_000, 2)])
def test_long_float32_sums_do_not_drift(shape):
    array = np.full(shape, 0.1, np.float32)
    np.testing.assert_allclose(put(array).cumsum(0).cpu().numpy(), array.cumsum(0, np.float64), rtol=1e-6)


@pytest.mark.parametrize(("dtype", "large"), [(np.float32, 1e30), (np.float64, 1e300)])
def test_products_of_stretches_do_not_overflow(dtype, large):
    array = np.array([[1 / large, large, large, 1 / large] * 8, [0] + [large] * 31], dtype)
    np.testing.assert_allclose(put(array).cumprod(1).cpu().numpy(), array.cumprod(1, np.float64), rtol=1e-6)


def test_products_reach_the_ends_of_the_range():
    array = np.float32([[2] * 160, [0.5] * 160, [1e-44] + [3] * 159, [math.inf] + [-1e-30] * 159])
    expected = jt.from_numpy(array).cumprod(1).numpy()
    np.testing.assert_allclose(put(array).cumprod(1).cpu().numpy(), expected, rtol=1e-5)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(3, 301), (1, 20_001), (2, 5000, 3)])
def test_recurrences_keep_their_order(shape, reverse):
    factors = np.random.default_rng(1).choice(np.float32([1, -1]), shape)
    terms = small_integers(shape, np.float32)
    expected = private.recurrence(jt.from_numpy(factors), jt.from_numpy(terms), 1, reverse)
    np.testing.assert_array_equal(
        private.recurrence(put(factors), put(terms), 1, reverse).cpu().numpy(), expected.numpy()
    )


def test_special_values_reach_only_later_elements():
    array = np.ones(40, np.float32)
    array[[11, 21]] = math.inf, -math.inf
    expected = [*range(1, 12), *[math.inf] * 10, *[math.nan] * 19]
    np.testing.assert_array_equal(put(array).cumsum(0).cpu().numpy(), expected)


@pytest.mark.parametrize("shape", [(70_001,), (9000, 3)])
def test_extremes_and_logarithms_across_splits(shape):
    x = jt.from_numpy(small_integers(shape, np.float32).cumsum(0))
    for scan in (jt.cummax, jt.cummin):
        assert [each.tolist() for each in scan(x.cuda(), 0)] == [each.tolist() for each in scan(x, 0)]
    np.testing.assert_allclose(x.cuda().logcumsumexp(0).cpu().numpy(), x.logcumsumexp(0).numpy(), 1e-6, 1e-6)
