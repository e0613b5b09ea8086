"""The reduction engine: every edge of its vectors, leaves, strips and blocks; accuracy; and reproducibility."""

import math

import numpy as np
import pytest

import jittensor as jt

LENGTHS = (1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129, 511, 513, 1023, 1025, 2047, 2048, 2049, 4100)
LARGE = ((300_001,), (3, 150_001), (150_001, 3), (700, 1100), (40, 5, 4001), (300, 3, 50, 9))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def check(array, dims):
    x, exact = jt.from_numpy(array), array.astype(np.float64)
    np.testing.assert_allclose(x.sum(dims).numpy(), exact.sum(dims), atol=2e-6 * abs(exact).sum(dims).max())
    np.testing.assert_allclose(x.var(dims, correction=0).numpy(), exact.var(dims), rtol=1e-6)
    np.testing.assert_array_equal(x.amax(dims).numpy(), array.max(dims))
    if len(dims) == 1:
        np.testing.assert_array_equal(x.argmax(dims[0]).numpy(), array.argmax(dims[0]))


def subsets(ndim):
    return [tuple(dim for dim in range(ndim) if bits >> dim & 1) for bits in range(1, 1 << ndim)]


@pytest.mark.parametrize("other", [1, 3, 17, 35])
def test_every_edge(other):
    for length in LENGTHS:
        for array in (normal(other, length), normal(length, other), normal(other, 2 * length)[:, ::2]):
            check(array, (0,))
            check(array, (1,))


@pytest.mark.parametrize("shape", LARGE)
def test_blocks(shape):
    for dims in subsets(len(shape)):
        check(normal(*shape), dims)


def test_large_inputs_whose_elements_lie_apart():
    array = normal(301, 3 * 333)[:, 1::3]
    for dim in (0, 1):
        np.testing.assert_array_equal(jt.from_numpy(array).argmax(dim).numpy(), array.argmax(dim))


def test_any_layout():
    rng = np.random.default_rng(1)
    for _ in range(40):
        array = normal(*rng.integers(1, 20, 4))
        array = array[tuple(slice(None, None, step) for step in rng.choice([1, 1, 1, 2], 4))]
        array = array.transpose(rng.permutation(4))
        for number in rng.choice(15, 4):
            check(array, subsets(4)[number])


@pytest.mark.parametrize("arrange", [lambda x: x, lambda x: x.t().contiguous().t(), lambda x: x[:, 1:2]])
def test_long_sums_do_not_drift(arrange):
    row = np.float32([0.1, 0.7, 201.3])
    x = arrange(jt.from_numpy(np.tile(row, (2_000_000, 1))))
    np.testing.assert_allclose(x.mean(0).numpy(), x[0].numpy(), rtol=5e-7)
    np.testing.assert_allclose(x.sum(0).numpy(), x[0].numpy() * 2e6, rtol=5e-7)


def test_halves_accumulate_in_a_wider_type():
    for dtype in (jt.float16, jt.bfloat16):
        x = jt.ones(4096, 3, dtype=dtype)
        assert x.sum(0).tolist() == [4096] * 3
        assert (x * 32).mean().item() == 32


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e6), (np.float64, 1e14)])
def test_variance_does_not_cancel(dtype, offset):
    array = normal(5000, 3).astype(dtype) + dtype(offset)
    array[0, 1] += 1e4
    exact = (array - dtype(offset)).astype(np.float64).var(0, ddof=1)
    np.testing.assert_allclose(jt.from_numpy(array).var(0).numpy(), exact, rtol=1000 * np.finfo(dtype).eps)
    np.testing.assert_allclose(jt.from_numpy(array.T.copy()).var(1).numpy(), exact, rtol=1000 * np.finfo(dtype).eps)


def test_deviation_of_numbers_whose_squares_do_not_fit():
    assert jt.tensor([[1e30, -1e30], [1e-30, -1e-30]]).std(1, correction=0).tolist() == pytest.approx(
        [1e30, 1e-30], rel=1e-6, abs=0
    )


def test_variance_without_freedom_warns():
    with pytest.warns(UserWarning, match="degrees of freedom"):
        assert math.isnan(jt.ones(1).var().item())


@pytest.mark.parametrize("winner", [9.0, math.nan])
def test_the_first_winner_is_found(winner):
    for first in (0, 15, 16, 70, 2048, 140_000):
        array = np.zeros((300_001, 2), np.float32)
        array[[first, first + 1, first + 48, 300_000]] = winner
        for x in (jt.from_numpy(array), jt.from_numpy(array.T.copy()).t()):
            assert x.argmax(0).tolist() == (-x).min(0).indices.tolist() == [first, first]
            assert x.argmax().item() == 2 * first
            np.testing.assert_array_equal(x.amax(0).numpy(), [winner, winner])


@pytest.mark.parametrize("shape", LARGE)
def test_bits_do_not_depend_on_threads(shape):
    x, before, outcomes = jt.from_numpy(normal(*shape)), jt.get_num_threads(), set()
    try:
        for threads in (1, 2, 5):
            jt.set_num_threads(threads)
            results = [f(x, dims) for f in (jt.sum, jt.var) for dims in subsets(x.ndim)]
            outcomes.add(b"".join(each.numpy().tobytes() for each in results))
    finally:
        jt.set_num_threads(before)
    assert len(outcomes) == 1


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: x.sum(2), IndexError, "out of range"),
        (lambda x: x.sum((1, -1)), RuntimeError, "more than once"),
        (lambda x: x.long().mean(), RuntimeError, "floating point"),
        (lambda x: x[:0].amax(0), IndexError, "non-zero size"),
        (lambda x: x[:0].max(), RuntimeError, "empty"),
        (lambda x: x.to(jt.complex64).argmax(), RuntimeError, "no order"),
        (lambda x: x[:0].norm(math.inf), RuntimeError, "no norm"),
        (lambda x: jt.amax(x, 0, out=x[0].double()), RuntimeError, "dtype float32"),
        (lambda x: jt.any(x, 0, out=x[0].clone()), RuntimeError, "bool or uint8"),
        (lambda x: x.view(2, 3, *[1] * 63).sum(), RuntimeError, "at most 64"),
        (lambda x: x[0].norm("nuc"), RuntimeError, "two dimensions"),
    ],
)
def test_bad_calls(call, error, words):
    with pytest.raises(error, match=words):
        call(jt.ones(2, 3))


@pytest.mark.parametrize("shape", [(3, 150_001), (150_001, 3)])
def test_blocks_of_bools_and_integers(shape):
    array = np.zeros(shape, bool)
    array[-1, -1] = array[1, 1] = True
    x = jt.from_numpy(array)
    for dim in (0, 1):
        np.testing.assert_array_equal(x.any(dim).numpy(), array.any(dim))
        np.testing.assert_array_equal((~x).all(dim).numpy(), (~array).all(dim))
        np.testing.assert_array_equal((~x).sum(dim).numpy(), (~array).sum(dim))
        np.testing.assert_array_equal((x.long() + (1 << 40)).sum(dim).numpy(), (array + (1 << 40)).sum(dim))


def test_truths_go_to_bools_or_bytes():
    x = jt.tensor([[2, 0], [3, 1]], dtype=jt.uint8)
    assert jt.all(x, 0, out=jt.empty(2, dtype=jt.bool)).tolist() == [True, False]
    assert jt.all(x.float(), 0, out=jt.empty(2, dtype=jt.uint8)).tolist() == [1, 0]
