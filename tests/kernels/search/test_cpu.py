"""Searches and distinct values: every length of a group, mixed types, NaNs and bad input."""

import math

import numpy as np
import pytest

import jittensor as jt


def put(array, device):
    return jt.from_numpy(np.array(array)).to(device)


@pytest.mark.parametrize("side", ["left", "right"])
def test_every_length_of_sequence_and_of_values(side, device):
    rng = np.random.default_rng(0)
    for length, count in [(1, 1), (2, 4), (3, 5), (16, 16), (17, 17), (31, 33), (5000, 1000)]:
        sequences, values = np.sort(rng.integers(0, length, (2, length))), rng.integers(-1, length + 1, (2, count))
        found = jt.searchsorted(put(sequences, device), put(values, device), side=side)
        assert found.tolist() == [np.searchsorted(*pair, side).tolist() for pair in zip(sequences, values, strict=True)]


def test_nans_at_the_end_of_a_sequence_do_not_hide_its_numbers():
    sequence = jt.tensor([1, 2, math.nan, math.nan, math.nan])
    assert jt.searchsorted(sequence, jt.tensor([0, 2, 5, math.nan])).tolist() == [0, 1, 2, 5]


def test_numbers_beyond_a_type_do_not_wrap():
    small = jt.tensor([44, 200], dtype=jt.uint8)
    assert [jt.bucketize(each, small).item() for each in (300, -100)] == [2, 0]
    assert not jt.isin(small, 300).any()
    assert jt.bucketize(1e300, jt.tensor([1.0, 2.0])).item() == 2


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.float32])
def test_unique_rows_across_merges(dtype, device):
    for count in (1, 2, 3, 257, 3000):
        array = np.random.default_rng(count).integers(-3, 4, (count, 3)).astype(dtype)
        found = put(array, device).unique(dim=0, return_inverse=True, return_counts=True)
        for got, want in zip(found, np.unique(array, False, True, True, 0), strict=True):
            np.testing.assert_array_equal(got.cpu().numpy(), want.reshape(got.shape))


@pytest.mark.parametrize("least", [-(1 << 63), (1 << 63) - 7])
def test_unique_counts_integers_at_the_ends_of_their_range(least):
    values, counts = (jt.arange(7000) % 7 + least).unique(return_counts=True)
    assert (values.tolist(), counts.tolist()) == (list(range(least, least + 7)), [1000] * 7)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: jt.searchsorted(x, x, sorter=x + 1), "out of bounds"),
        (lambda x: jt.searchsorted(x, x, sorter=x - 1), "out of bounds"),
        (lambda x: jt.searchsorted(x, x, sorter=x[:2]), "sorter must"),
        (lambda x: jt.searchsorted(x, x, side="left", right=True), "side is"),
        (lambda x: jt.searchsorted(x.expand(2, 3), x), "sizes in all but"),
        (lambda x: jt.bucketize(x, x[None]), "one dimension"),
        (lambda x: jt.isin(x.bool(), x), "bool is not"),
        (lambda x: x.expand(0, 3).unique(dim=1), "size 0"),
    ],
)
def test_bad_calls(call, words):
    with pytest.raises(RuntimeError, match=words):
        call(jt.arange(3))
