"""Reductions on CUDA: every size of team and of chunk, splits, unaligned starts, and accuracy without float64."""

import math

import numpy as np
import pytest

import jittensor as jt

LENGTHS = (1, 2, 3, 4, 5, 8, 15, 16, 17, 33, 64, 67, 130, 256, 515, 1024, 2050, 4096, 4099)
LARGE = ((300_001,), (3, 70_001), (70_001, 3), (1500, 132), (40, 5, 1001), (130, 3, 20, 16), (9000, 8), (3000, 2, 20))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def put(array):
    return jt.from_numpy(array).cuda()


def get(x):
    return x.cpu().numpy()


def check(x, dims):
    exact = get(x).astype(np.float64)
    np.testing.assert_allclose(get(x.sum(dims)), exact.sum(dims), atol=2e-6 * abs(exact).sum(dims).max())
    np.testing.assert_allclose(get(x.var(dims, correction=0)), exact.var(dims), rtol=2e-6)
    if len(dims) == 1:
        values, indices = x.max(dims[0])
        np.testing.assert_array_equal(get(values), exact.max(dims))
        np.testing.assert_array_equal(get(indices), exact.argmax(dims[0]))


def subsets(ndim):
    return [tuple(dim for dim in range(ndim) if bits >> dim & 1) for bits in range(1, 1 << ndim)]


@pytest.mark.parametrize("other", [1, 3, 36])
def test_every_edge(other):
    for length in LENGTHS:
        unaligned = put(normal(other * length + 1))[1:].view(length, other)
        for x in (put(normal(other, length)), unaligned, put(normal(other, 2 * length))[:, ::2]):
            check(x, (0,))
            check(x, (1,))


@pytest.mark.parametrize("shape", LARGE)
def test_splits(shape):
    x = put(normal(*shape))
    for dims in subsets(len(shape)):
        check(x, dims)


def test_any_layout():
    rng = np.random.default_rng(1)
    for _ in range(30):
        x = put(normal(*rng.choice([1, 2, 3, 4, 8, 11], 4)))
        x = x[tuple(slice(None, None, int(step)) for step in rng.choice([1, 1, 1, 2], 4))]
        x = x.permute(rng.permutation(4).tolist()).expand(2, -1, -1, -1, -1)
        for number in rng.choice(31, 4):
            check(x, subsets(5)[number])


@pytest.mark.parametrize("arrange", [lambda x: x, lambda x: x.t().contiguous().t(), lambda x: x[:, 1:2]])
def test_long_sums_do_not_drift(arrange):
    x = arrange(put(np.tile(np.float32([0.1, 0.7, 201.3]), (2_000_000, 1))))
    np.testing.assert_allclose(get(x.mean(0)), get(x[0]), rtol=5e-7)
    np.testing.assert_allclose(get(x.sum(0)), get(x[0]) * 2e6, rtol=5e-7)


@pytest.mark.parametrize("dtype", [jt.float16, jt.bfloat16])
def test_halves_accumulate_in_a_wider_type(dtype):
    x = jt.ones(4096, 4, dtype=dtype, device="cuda")
    assert x.sum(0).tolist() == [4096] * 4
    assert (x * 32).mean().item() == 32


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e6), (np.float64, 1e14)])
def test_variance_does_not_cancel(dtype, offset):
    array = normal(5000, 3).astype(dtype) + dtype(offset)
    array[0, 1] += 1e4
    exact = (array - dtype(offset)).astype(np.float64).var(0, ddof=1)
    np.testing.assert_allclose(get(put(array).var(0)), exact, rtol=100 * np.finfo(dtype).eps)
    np.testing.assert_allclose(get(put(array.T.copy()).var(1)), exact, rtol=100 * np.finfo(dtype).eps)


def test_an_outlier_at_the_start_spoils_neither_moment():
    array = normal(100_000)
    array[0] = 1e9
    variance, mean = jt.var_mean(put(array))
    assert variance.item() == pytest.approx(array.var(dtype=np.float64, ddof=1), rel=1e-6)
    assert mean.item() == pytest.approx(array.mean(dtype=np.float64), rel=1e-6)


@pytest.mark.parametrize("winner", [9.0, math.nan])
def test_the_first_winner_is_found(winner):
    for first in (0, 15, 2048, 40_000):
        array = np.zeros((50_001, 4), np.float32)
        array[[first, first + 1, first + 48, 50_000]] = winner
        for x in (put(array), put(array.T.copy()).t()):
            assert x.max(0).indices.tolist() == [first] * 4
            assert x.argmax().item() == 4 * first


@pytest.mark.parametrize("shape", [(4, 100_001), (100_001, 4)])
def test_splits_of_other_kinds_of_number(shape):
    array = np.zeros(shape, bool)
    array[-1, -1] = array[1, 1] = True
    x, dim = put(array), int(np.argmax(shape))
    np.testing.assert_array_equal(get(x.any(dim)), array.any(dim))
    np.testing.assert_array_equal(get((~x).sum(dim)), (~array).sum(dim))
    np.testing.assert_array_equal(get(put(array + (1 << 40)).sum(dim)), (array + (1 << 40)).sum(dim))
    np.testing.assert_allclose(get(put(array * (1 + 2j)).var(dim)), array.any(dim) * 5 / max(shape), rtol=1e-14)
