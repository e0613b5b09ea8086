"""Histograms of many elements, extreme ranges, and bad input."""

import math

import numpy as np
import pytest

import jittensor as jt


@pytest.mark.parametrize("bins", [3, 50_000])
def test_counts_and_weights_over_several_tables(bins, device):
    rng = np.random.default_rng(bins)
    numbers, weights = rng.integers(0, bins, 100_001), rng.random(100_001, np.float32)
    x = jt.from_numpy(numbers).to(device)
    assert x.bincount().tolist() == np.bincount(numbers).tolist()
    totals = x.bincount(jt.from_numpy(weights).to(device))
    np.testing.assert_allclose(totals.cpu().numpy(), np.bincount(numbers, weights), rtol=2e-6)


def test_bits_do_not_depend_on_threads():
    x, before, outcomes = jt.from_numpy(np.random.default_rng(0).normal(size=300_000)), jt.get_num_threads(), set()
    try:
        for threads in (1, 2, 5):
            jt.set_num_threads(threads)
            outcomes.add(x.histogram(9, weight=x).hist.numpy().tobytes())
    finally:
        jt.set_num_threads(before)
    assert len(outcomes) == 1


def test_every_element_lies_between_the_edges_of_its_bin(device):
    x = jt.linspace(0.1, 0.7, 3001, device=device)
    hist, edges = x.histogram(300)
    assert hist.tolist() == np.histogram(x.cpu().numpy(), edges.cpu().numpy())[0].tolist()


@pytest.mark.parametrize(("dtype", "huge"), [(jt.float32, 3e38), (jt.float64, 1.7e308)])
def test_ranges_whose_width_overflows_or_vanishes(dtype, huge):
    x = jt.tensor([-huge, -huge / 4, huge / 4, huge], dtype=dtype)
    assert x.histc(4).tolist() == [1, 1, 1, 1]
    assert x.histogram(4).hist.tolist() == [1, 1, 1, 1]
    assert x[3:].histc(3).tolist() == [0, 1, 0]


def test_unordered_edges_put_each_element_in_some_bin():
    edges = jt.tensor([0, math.nan, 9, -9, math.inf, 1])
    assert jt.linspace(-2, 2, 9).histogram(edges).hist.sum().item() == 3


def test_large_integers_are_subtracted_exactly():
    times = jt.tensor([0, 1, 4]) + (1 << 40)
    assert jt.gradient(times)[0].tolist() == [1, 2, 3]
    assert jt.gradient(2 * times, spacing=[times])[0].tolist() == [2, 2, 2]
    assert jt.trapezoid(jt.ones(3), times).item() == 4


def test_small_integers_do_not_wrap_in_an_integral():
    y = jt.tensor([200, 200], dtype=jt.uint8)
    assert jt.trapezoid(y, jt.tensor([3, 1], dtype=jt.uint8)).item() == -400


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: (-x).long().bincount(), "negative"),
        (lambda x: (x.long() << 60).bincount(), "number of bins"),
        (lambda x: x.long().bincount(x[:2]), "weights must"),
        (lambda x: x.histc(3, 0, 1e39), "not finite"),
        (lambda x: x.histc(0), "number of bins"),
        (lambda x: x.histc(3, 2, 1), "end before"),
        (lambda x: (1 / x).histogram(3), "not finite"),
        (lambda x: x.histogram(3, weight=x[:2]), "weights must"),
        (lambda x: jt.histogramdd(x[None], 1 << 20), "number of bins"),
        (lambda x: jt.histogramdd(x[None], [2, 2]), "3 coordinates"),
        (lambda x: x.cov(aweights=-x), "negative"),
        (lambda x: jt.gradient(x, spacing=[x[:2]]), "coordinates"),
        (lambda x: jt.trapezoid(x, x[:2]), "coordinate"),
    ],
)
def test_bad_calls(call, words):
    with pytest.raises(RuntimeError, match=words):
        call(jt.arange(3.0))
