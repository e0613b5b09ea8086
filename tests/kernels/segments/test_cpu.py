"""Reductions over segments, bags and scattered groups: large sizes, special values, derivatives and bad input."""

from math import inf, nan

import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor.nn import functional as F
from tests.compare import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def numeric_gradient(function, x, step=1e-6):
    flat = x.detach().flatten()
    nudges = jt.eye(len(flat), dtype=x.dtype) * step
    ends = [[function((flat + sign * each).view(x.shape)).item() for each in nudges] for sign in (1, -1)]
    return (np.subtract(*ends) / (2 * step)).reshape(x.shape)


def check_two_orders(function, x):
    """Against finite differences, where PyTorch has no derivative or a wrong one."""

    def weighted(y):
        return (y * y).mul(jt.arange(1, y.numel() + 1).view(y.shape)).sum() + y.sum()

    def gradient(of, at):
        at = at if at.requires_grad else at.clone().requires_grad_()
        return jt.autograd.grad(of(at), at, create_graph=True)[0]

    def first(at):
        return weighted(function(at))

    for scalar in (first, lambda at: weighted(gradient(first, at))):
        np.testing.assert_allclose(gradient(scalar, x).detach().numpy(), numeric_gradient(scalar, x), 1e-5, 1e-3)


@pytest.mark.parametrize("columns", [1, 70])
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_large_bags(mode, columns):
    rng = np.random.default_rng(0)
    table, indices = rng.normal(size=(300, columns)), rng.integers(0, 300, 9000)
    for offsets in ([0, 0, 5, 8000], [0, *np.sort(rng.integers(0, 9001, 2000))]):
        results = []
        for t in (jt, torch):
            weight = t.tensor(table, requires_grad=True)
            bags = t.nn.functional.embedding_bag(t.tensor(indices), weight, t.tensor(offsets), mode=mode, padding_idx=7)
            results.append((bags, t.autograd.grad(bags, weight, bags.detach())))
        assert_same(*results, 100)


def test_long_sums_are_accurate_and_have_the_same_bits_at_any_thread_count():
    data, before = jt.full((3_000_000,), 0.1), jt.get_num_threads()
    results = []
    try:
        for threads in (1, 3):
            jt.set_num_threads(threads)
            few = jt.segment_reduce(data, "sum", lengths=jt.tensor([2_999_999, 0, 1]))
            many = jt.segment_reduce(data, "mean", lengths=jt.tensor([2_990_000] + [1] * 10_000))
            results.append(few.tolist() + many[:1].tolist())
    finally:
        jt.set_num_threads(before)
    assert results[0] == results[1] == pytest.approx([299_999.9, 0, 0.1, 0.1], rel=1e-5)


@pytest.mark.parametrize("initial", [None, 2])
@pytest.mark.parametrize("reduce", ["sum", "mean", "prod", "max", "min"])
def test_special_segments(reduce, initial):
    results = []
    for t in (jt, torch):
        data = t.tensor([9.0, 2, 2, nan, 1, 0, 3, 0, 0, -inf, 5], requires_grad=True)
        reduced = t.segment_reduce(data, reduce, offsets=t.tensor([1, 3, 3, 5, 7, 9, 10]), initial=initial)
        (gradient,) = t.autograd.grad(reduced, data, t.ones(6))
        # Where the product itself is not finite, neither library's gradient means anything.
        results.append((reduced, gradient[[0, 1, 2, 5, 6, 7, 8, 10]] if reduce == "prod" else gradient))
    assert_same(*results)


@pytest.mark.parametrize(
    "layout",
    [{"lengths": each} for each in ([2, 2], [2], [-1, 4], [2**62] * 4 + [3], [])]
    + [{"offsets": each} for each in ([0, 4], [-1, 3], [2, 1], [])],
)
def test_bad_segments(layout):
    with pytest.raises(RuntimeError, match=r"^segment_reduce: "):
        jt.segment_reduce(jt.ones(3), "sum", **{key: jt.tensor(value, dtype=jt.int64) for key, value in layout.items()})


@pytest.mark.parametrize("mode", ["sum", "max"])
@pytest.mark.parametrize(
    ("indices", "offsets"), [([0, 4], [0]), ([0, -1], [0]), ([0, 1], [1]), ([0, 1], [0, 3]), ([0, 1], [0, 2, 1])]
)
def test_bad_bags(indices, offsets, mode):
    with pytest.raises(RuntimeError, match=r"^embedding_bag: (index|the offsets)"):
        F.embedding_bag(jt.tensor(indices), jt.ones(4, 2), jt.tensor(offsets), mode=mode)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize(
    ("rows", "columns", "bags", "length"), [(0, 2, 3, 0), (2, 0, 3, 1), (2, 2, 0, 2), (2, 2, 3, 0)]
)
def test_empty_bags(mode, rows, columns, bags, length):
    weight = jt.ones(rows, columns, requires_grad=True)
    result = F.embedding_bag(jt.zeros(bags, length, dtype=jt.int64), weight, mode=mode)
    result.sum().backward()
    assert_same((result, weight.grad), (torch.zeros(bags, columns), torch.zeros(rows, columns)))


def test_indices_after_the_last_offset_are_in_no_bag():
    weight = jt.tensor([[1.0], [10.0]], requires_grad=True)
    result = F.embedding_bag(jt.tensor([0, 1, 99]), weight, jt.tensor([0, 1]), include_last_offset=True)
    result.sum().backward()
    assert (result.tolist(), weight.grad.tolist()) == ([[1]], [[1], [0]])


def test_the_gradient_of_a_row_is_divided_by_its_own_frequency():
    weight = jt.ones(4, 1, requires_grad=True)
    bags = F.embedding_bag(jt.tensor([[0, 0, 0], [1, 2, 0]]), weight, mode="sum", scale_grad_by_freq=True)
    bags.backward(jt.tensor([[1.0], [5.0]]))
    assert weight.grad.flatten().tolist() == [2, 5, 5, 0]


def test_second_derivatives_of_bags_and_segments():
    x = jt.tensor(np.random.default_rng(0).normal(size=(5, 2)))
    indices, offsets = jt.tensor([0, 3, 3, 1, 4]), jt.tensor([0, 3, 3])
    for mode in ("mean", "max"):
        check_two_orders(lambda w, mode=mode: F.embedding_bag(indices, w, offsets, mode=mode, padding_idx=1), x)
    check_two_orders(lambda w: F.embedding_bag(indices, w, offsets, mode="sum", per_sample_weights=w[:, 0]), x)
    for reduce in ("mean", "prod", "min"):
        check_two_orders(lambda w, reduce=reduce: jt.segment_reduce(w, reduce, offsets=jt.tensor([1, 4, 5])), x)


@pytest.mark.parametrize("include_self", [True, False])
def test_products_with_zeros(include_self):
    x = jt.tensor([2, 0, 3, 0, 0, 0, 0.5, 0, 0, 0, 0, 1.5, 0], dtype=jt.float64)
    index = jt.tensor([0, 0, 1, 1, 2, 2, 2, 3])
    check_two_orders(lambda x: x[:5].scatter_reduce(0, index, x[5:], "prod", include_self=include_self), x)


@pytest.mark.parametrize("name", ["scatter_reduce", "index_reduce"])
@pytest.mark.parametrize(
    ("include_self", "expected"), [(True, [[2, 6, 6], [2, 2, 0]]), (False, [[0, 0, 6], [3, 3, 6]])]
)
def test_ties_share_the_whole_gradient(name, include_self, expected):
    x, source = jt.tensor([2.0, 5, nan], requires_grad=True), jt.tensor([2.0, 2, 1], requires_grad=True)
    result = getattr(x, name)(0, jt.tensor([0, 0, 1]), source, "amax", include_self=include_self)
    assert [each.tolist() for each in jt.autograd.grad(result, (x, source), jt.full((3,), 6.0))] == expected


def test_complex_gradients_and_a_source_larger_than_the_index():
    results = []
    for t in (jt, torch):
        x, source = t.tensor([1j, 2], requires_grad=True), t.tensor([3 - 1j, 1 + 1j, 7], requires_grad=True)
        if t is jt:
            product = x.scatter_reduce(0, jt.tensor([0, 0]), source, "prod")
        else:
            product = torch.stack([x[0] * source[0] * source[1], x[1]])
        results.append((product, t.autograd.grad(product, (x, source), t.tensor([1 + 2j, 1j]))))
    assert_same(*results)


def test_halves_are_rounded_once():
    total = jt.zeros(1, dtype=jt.float16).scatter_reduce(0, jt.zeros(5000).long(), jt.ones(5000).half(), "sum")
    assert total.item() == 5000


@pytest.mark.parametrize("reduce", ["mean", "amax"])
@pytest.mark.parametrize("bad", [3, -1])
def test_a_bad_index_writes_nothing(reduce, bad):
    x = jt.ones(3)
    for method, error in ((x.scatter_reduce_, RuntimeError), (x.index_reduce_, IndexError)):
        with pytest.raises(error, match=f"index {bad} is out of bounds"):
            method(0, jt.tensor([0, bad]), jt.zeros(2), reduce, include_self=False)
    assert x.tolist() == [1, 1, 1]


def test_a_long_scattered_sum_is_accurate():
    terms = jt.full((), 0.1).expand(4_000_000)
    total = jt.zeros(2).scatter_reduce(0, jt.zeros((), dtype=jt.int64).expand_as(terms), terms, "sum")
    assert total.tolist() == pytest.approx([400_000, 0], rel=1e-6)
