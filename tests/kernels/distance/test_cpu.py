import math

import numpy as np
import pytest
import torch

import jittensor as jt
from tests.compare import assert_same

ORDERS = [2, 1, 0.5, 3, math.inf]


def drawn(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def by_differences(a, b, p):
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, -1)


@pytest.mark.parametrize("p", ORDERS)
def test_several_bands_panels_and_runs(p, device):
    for shapes in [((300, 5), (37, 5)), ((2, 3, 600), (1, 18, 600)), ((3, 0), (2, 0)), ((0, 3), (2, 3))]:
        results = []
        for library, place in ((jt, device), (torch, "cpu")):
            a, b = [library.from_numpy(drawn(*s, seed=i)).to(place).requires_grad_() for i, s in enumerate(shapes)]
            distances = library.cdist(a, b, p)
            results.append([distances, *library.autograd.grad(distances.square().sum(), (a, b))])
        assert_same(*results)


@pytest.mark.parametrize("count", [0, 1, 2, 16, 17, 70])
def test_pdist_is_the_upper_triangle_of_cdist(count, device):
    x = jt.from_numpy(drawn(count, 4)).to(device).requires_grad_()
    pairs, upper = jt.pdist(x), jt.cdist(x, x)[jt.ones(count, count, dtype=jt.bool, device=device).triu(1)]
    assert pairs.equal(upper)
    assert jt.allclose(*[jt.autograd.grad(each.square().sum(), x)[0] for each in (pairs, upper)])


@pytest.mark.parametrize("p", [2, 1.5, math.inf])
@pytest.mark.parametrize("is_pdist", [False, True])
def test_second_derivatives(p, is_pdist):
    def theirs(a, b):
        rows, columns = torch.triu_indices(5, 5, 1)
        return torch.linalg.vector_norm(a[rows] - a[columns], p, -1) if is_pdist else by_differences(a, b, p)

    results = []
    for library, function in ((jt, lambda a, b: jt.pdist(a, p) if is_pdist else jt.cdist(a, b, p)), (torch, theirs)):
        a, b = [library.from_numpy(drawn(5, 3, seed=seed)).requires_grad_() for seed in (0, 1)]
        variables = (a,) if is_pdist else (a, b)
        first = library.autograd.grad(function(a, b).sin().sum(), variables, create_graph=True)
        results.append([first, library.autograd.grad(sum(each.square().sum() for each in first), variables)])
    assert_same(*results)


@pytest.mark.parametrize("p", ORDERS)
def test_equal_points_are_at_distance_zero_and_pull_nowhere(p):
    x = jt.full((30, 3), 1234.5, dtype=jt.float64, requires_grad=True)
    for create_graph in (False, True):
        distances = jt.cdist(x, x, p)
        assert not distances.any()
        assert not jt.autograd.grad(distances.sum(), x, create_graph=create_graph)[0].any()


@pytest.mark.parametrize("p", [0, *ORDERS])
def test_nan_and_infinity_stay_in_their_rows(p):
    a = jt.tensor([[math.nan, 1], [math.inf, 1], [0, 1]], dtype=jt.float64)
    got = jt.cdist(a, a.new_zeros(1, 2), p).flatten().tolist()
    np.testing.assert_allclose(got, [math.nan, math.inf if p else 2, 1])


def test_nearby_points_and_long_sums_keep_their_precision():
    far = (1000 + drawn(40, 16) * 1e-2).astype("float32")
    long = np.full((2, 1 << 19), [[0.0], [0.1]], "float32")
    for points in (far, long):
        exact = torch.from_numpy(points).double()
        got = jt.cdist(jt.from_numpy(points), jt.from_numpy(points))
        np.testing.assert_allclose(got.numpy(), by_differences(exact, exact, 2).numpy(), rtol=2e-5)


def test_halves_are_rounded_once():
    x = jt.from_numpy(drawn(9, 70)).half()
    assert jt.cdist(x, x).equal(jt.cdist(x.float(), x.float()).half())
    assert jt.cosine_similarity(x * 0, x).tolist() == [0] * 9


def test_cosine_similarity_of_all_pairs_holds_no_products():
    x = jt.ones(1 << 22, 1 << 22, device="meta")
    assert jt.cosine_similarity(x[:, None], x[None], -1).shape == x.shape


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda x: jt.cdist(x, x.t()), "cdist: .*same number of columns"),
        (lambda x: jt.cdist(x, x.double()), "cdist: .*same dtype"),
        (lambda x: jt.cdist(x.long(), x.long()), "cdist: .*floating point"),
        (lambda x: jt.cdist(x, x, -1), "cdist: p must be non-negative"),
        (lambda x: jt.pdist(x[0]), "pdist: expected a 2-D"),
        (lambda x: jt.ops.aten._cdist_backward(x, x, x, 2.0, x), "expected a gradient and distances"),
        (lambda x: jt.ops.aten._pdist_backward(x, x, 2.0, x), "expected a gradient and distances"),
        (lambda x: jt.linalg.matrix_norm(x, 3), "matrix_norm: the order"),
        (lambda x: jt.linalg.norm(x[None], 2), "norm: .*1 or 2 dimensions"),
        (lambda x: x.renorm(0, 0, 1), "renorm: p must be"),
    ],
)
def test_bad_input(call, problem):
    with pytest.raises(RuntimeError, match=problem):
        call(jt.ones(2, 3))
