"""Sorting and selecting on CUDA: rows that share a tile, fill one or need merging, against the CPU's very bits."""

import numpy as np
import pytest

import jittensor as jt
from tests.kernels.sort.test_cpu import rows

LENGTHS = (1, 2, 3, 8, 9, 16, 17, 33, 64, 100, 1000, 2049, 4096, 4097, 8192, 13_000, 20_481)


def check(array, function):
    x = jt.from_numpy(array)
    for got, expected in zip(function(x.cuda()), function(x), strict=True):
        np.testing.assert_array_equal(got.cpu().numpy(), expected.numpy())
        np.testing.assert_array_equal(np.signbit(got.cpu().numpy()), np.signbit(expected.numpy()))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.uint64, np.int32])
@pytest.mark.parametrize("descending", [False, True])
def test_sort_is_stable(dtype, descending):
    for length in LENGTHS:
        check(rows(length, dtype), lambda x: x.sort(descending=descending))


@pytest.mark.parametrize("length", [2, 5, 40, 300])
def test_many_short_rows(length):
    array = np.random.default_rng(0).integers(-4, 4, (3, 777, length)).astype(np.float32)
    check(array, lambda x: x.sort())
    check(array, lambda x: x.topk(2))
    check(array, lambda x: x[:, ::2].sort(1))
    check(array, lambda x: x.permute(2, 0, 1).sort(0))


@pytest.mark.parametrize("shape", [(100, 16_384), (320, 5000), (1, 1_600_001)])
def test_large_tiles(shape):
    array = np.random.default_rng(0).integers(-9999, 9999, shape).astype(np.float32)
    check(array, lambda x: x.sort())
    check(array, lambda x: x.topk(1500))


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("largest", [False, True])
def test_topk_is_the_start_of_the_sorted_row(dtype, largest):
    for length in (7, 100, 4096, 4100, 33_000):
        array = rows(length, dtype)
        for k in {min(k, length) for k in (1, 5, 16, 17, 100, 1024, 1025, 5000)}:
            check(array, lambda x, k=k: x.topk(k, largest=largest))


def test_zeros_and_nans_keep_their_order_and_signs():
    check(np.float32([0.0, -0.0, np.nan, -1.0, 0.0, -np.nan, -0.0] * 700), lambda x: x.sort())
