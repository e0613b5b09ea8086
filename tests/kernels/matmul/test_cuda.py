"""Products of the sizes and layouts that reach each path of the CUDA planner."""

import math

import numpy as np
import pytest
import torch

import jittensor as jt
from tests.compare import assert_same


def whole_numbers(rng, shape, dtype="float32"):
    """Their sums of products are exact, in any order."""
    real, imag = rng.integers(-3, 4, (2, *shape))
    return np.asarray(real + 1j * imag if "complex" in dtype else real).astype(dtype)


def in_drawn_layout(array, rng):
    """On the device, in a drawn order, with NaN in any gaps so that a stray read shows."""
    order = rng.permutation(array.ndim) if rng.random() < 0.6 else np.arange(array.ndim)
    margin, gap = int(rng.integers(2)), int(rng.random() < 0.15)
    spread = np.repeat(array.transpose(order)[..., None], 1 + gap, -1)
    backing = np.pad(spread, [(margin, margin)] * array.ndim + [(0, 0)], constant_values=np.nan)
    inside = [slice(margin, margin + size) for size in spread.shape[:-1]]
    return jt.tensor(np.ascontiguousarray(backing), device="cuda")[(*inside, 0)].permute(np.argsort(order).tolist())


def check_drawn_product(seed):
    rng = np.random.default_rng(seed)
    dtype = ("float32", "float32", "float64", "complex64")[seed % 4]
    rows, depth, columns = rng.choice([1, 1, 2, 5, 16, 33, 64, 70, 131], 3).tolist()
    batch = rng.integers(1, 5, rng.integers(4))
    shapes = [(*np.where(rng.random(len(batch)) < 0.3, 1, batch), *each) for each in ((rows, depth), (depth, columns))]
    a, b = [whole_numbers(rng, shape, dtype) for shape in shapes]
    x, y = in_drawn_layout(a, rng), in_drawn_layout(b, rng)
    np.testing.assert_array_equal((x @ y).numpy(force=True), a @ b)
    c = whole_numbers(rng, [(columns,), (rows, 1), (rows, columns), ()][rng.integers(4)], dtype)
    first, (alpha, beta) = (0,) * len(batch), rng.choice([1, 1, 0, -2], 2).tolist()
    got = jt.addmm(in_drawn_layout(c, rng), x[first], y[first], alpha=alpha, beta=beta)
    np.testing.assert_array_equal(got.numpy(force=True), alpha * (a[first] @ b[first]) + beta * c)


def check_zero_factors(depth):
    nans = jt.full((3, depth), math.nan, device="cuda")
    ones = jt.ones_like(nans)
    for rows in (1, 3):
        assert jt.addmm(nans[0, :3], ones[:rows], ones.t(), beta=0).tolist() == [[depth] * 3] * rows
        assert jt.addmm(ones[0, :3], nans[:rows], ones.t(), alpha=0, beta=2).tolist() == [[2] * 3] * rows


@pytest.mark.parametrize("seed", range(80))
def test_drawn_products_are_exact(seed):
    check_drawn_product(seed)


@pytest.mark.parametrize("depth", [3, 200, 20000])
def test_a_factor_of_zero_drops_its_term(depth):
    check_zero_factors(depth)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
@pytest.mark.parametrize(("depth", "offset"), [(128, 0), (1301, 0), (2312, 0), (2312, 1)])
def test_one_row_at_any_alignment(dtype, depth, offset):
    rng = np.random.default_rng(depth)
    arrays = [whole_numbers(rng, shape, dtype) for shape in ((1, depth + offset), (7, depth), (7,))]
    results = []
    for library, device in ((jt, "cuda"), (torch, "cpu")):
        x, weight, bias = [library.tensor(each, device=device) for each in arrays]
        results.append(library.nn.functional.linear(x[:, offset:], weight, bias))
    assert_same(*results, tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 40001, 1), (3, 8192, 5), (66, 4100, 2)])
def test_a_long_sum_with_few_results_is_split(dtype, rows, depth, columns):
    rng = np.random.default_rng(depth)
    c, a, b = [whole_numbers(rng, shape, dtype) for shape in ((columns,), (rows, depth), (depth, columns))]
    got = jt.addmm(*[jt.tensor(each, device="cuda") for each in (c, a, b)], beta=2, alpha=3)
    np.testing.assert_array_equal(got.numpy(force=True), (3 * (a.astype(int) @ b.astype(int)) + 2 * c).astype(dtype))


@pytest.mark.parametrize("rows", [1, 2])
def test_halves_are_summed_in_float32(rows):
    ones = jt.ones(rows, 3000, dtype=jt.float16, device="cuda")
    assert (ones @ ones.t()).tolist() == [[3000] * rows] * rows
