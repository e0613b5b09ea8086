import math
import random
import string

import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor.kernels.products.order import chain_order, contraction_order
from tests.compare import assert_same


def drawn(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def random_einsum(chance, count):
    """Operands with repeated labels, sizes of 1 that broadcast, and their dimensions in any order in memory."""
    sizes = {letter: chance.choice([0] + [1, 2, 3, 4, 5] * 6) for letter in "abcdeF"} | {"g": 33}
    parts = ["".join(chance.choices(list(sizes), k=chance.randint(0, 4))) for _ in range(count)]
    arrays = []
    for part in parts:
        own = {letter: 1 if chance.random() < 0.1 else sizes[letter] for letter in part}
        order = chance.sample(range(len(part)), len(part))
        stored = drawn(*[own[part[dim]] for dim in order], seed=chance.getrandbits(32))
        arrays.append(np.asarray(stored).transpose(np.argsort(order)))
    letters = sorted(set("".join(parts)))
    return ",".join(parts) + "->" + "".join(chance.sample(letters, chance.randint(0, min(4, len(letters))))), arrays


@pytest.mark.parametrize("count", [1, 2, 3, 5, 10])
def test_random_einsums(count, pytestconfig):
    chance = random.Random(count)
    for _ in range(600 if pytestconfig.getoption("--full") else 40):
        equation, arrays = random_einsum(chance, count)
        results = []
        for library in (jt, torch):
            operands = [library.from_numpy(array).requires_grad_() for array in arrays]
            result = library.einsum(equation, operands)
            results.append([result, *library.autograd.grad(result.square().sum(), operands)])
        assert_same(*results, 100)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk->ki", [(2, 3), (3, 4)]),
        ("bqhd,bkhd->bhqk", [(2, 3, 4, 5), (2, 6, 4, 5)]),
        ("bthd,hde->bte", [(2, 3, 4, 5), (4, 5, 6)]),
        ("oc,bchw->bohw", [(3, 4), (2, 4, 6, 7)]),
        ("i,j->ji", [(2,), (3,)]),
    ],
)
def test_common_einsums_give_contiguous_results(equation, shapes):
    assert jt.einsum(equation, *map(jt.ones, shapes)).is_contiguous()


def test_einsum_of_one_operand_is_a_view():
    x = jt.zeros(3, 3)
    jt.einsum("ii->i", x).fill_(1)
    assert x.equal(jt.eye(3))
    assert jt.einsum("ij", x)._base is x


def test_einsum_avoids_a_product_that_would_not_fit():
    long = jt.ones(1 << 20, device="meta")
    assert jt.einsum("a,b,c,d,a,b,c,d->", [long] * 8).shape == ()
    assert jt.einsum("a,b,c,d,e,a,b,c,d,e->", [long] * 10).shape == ()
    assert jt.einsum(",".join("i" * 500), [jt.ones(3)] * 500).item() == 3
    letters = string.ascii_letters
    ring = ",".join([letters[i - 1] + letters[i] for i in range(52)])
    assert jt.einsum(ring, [jt.eye(4)] * 52).item() == 4


def test_orders_are_the_cheapest():
    sizes = (30, 35, 15, 5, 10, 20, 25)
    labels = [frozenset({i, i + 1}) for i in range(6)]
    for order in (chain_order(sizes), contraction_order(labels, frozenset({0, 6}), dict(enumerate(sizes)))):
        assert sorted(order) == [(0, 1), (0, 3), (1, 2), (3, 4), (3, 5)]


def test_a_chain_too_long_to_search():
    shapes = [(2 + i % 2, 3 - i % 2) for i in range(140)]
    matrices = [drawn(*shape, seed=i) for i, shape in enumerate(shapes)]
    got = jt.linalg.multi_dot([jt.from_numpy(each) for each in matrices])
    np.testing.assert_allclose(got.numpy(), np.linalg.multi_dot(matrices), rtol=1e-8)


def test_einsum_follows_a_given_path():
    a, b, c = [jt.from_numpy(drawn(4, 4, seed=seed)) for seed in range(3)]
    assert jt.ops.aten.einsum("ij,jk,kl", [a, b, c], path=[1, 2, 0, 1]).equal(a @ (b @ c))
    with pytest.raises(RuntimeError, match="2 operands are left"):
        jt.ops.aten.einsum("ij,jk,kl", [a, b, c], path=[1, 2, 0, 2])


@pytest.mark.parametrize(
    ("equation", "problem"),
    [
        ("ij", "subscripts for 1 operands"),
        ("ijk,jk", "do not fit operand 0"),
        ("i1,jk", "must be letters"),
        ("...i...,jk", "at most one"),
        ("ij,jk->i->k", "must be letters"),
        ("ij,jk->ii", "more than once"),
        ("ij,jk->z", "in no operand"),
        ("ii,jk", "repeated"),
        ("ij,kj", "does not broadcast"),
    ],
)
def test_bad_equations(equation, problem):
    with pytest.raises(RuntimeError, match=f"einsum: .*{problem}"):
        jt.einsum(equation, jt.ones(2, 3), jt.ones(3, 4))


def test_kron_of_transposed_operands():
    a, b = drawn(2, 3), drawn(4, 5, seed=1)
    np.testing.assert_array_equal(jt.kron(jt.from_numpy(a).t(), jt.from_numpy(b)).numpy(), np.kron(a.T, b))


def test_bilinear_in_several_blocks_with_complex_gradients():
    arrays = [drawn(*shape) + 1j * drawn(*shape, seed=1) for shape in ((400, 50), (400, 56), (60, 50, 56))]
    results = []
    for library, function in ((jt, jt.bilinear), (torch, lambda *x: torch.einsum("ni,oij,nj->no", x[0], x[2], x[1]))):
        operands = [library.from_numpy(array).requires_grad_() for array in arrays]
        result = function(*operands)
        first = library.autograd.grad(result.abs().sum(), operands, create_graph=True)
        second = library.autograd.grad(sum(each.abs().sum() for each in first), operands)
        results.append([each.resolve_conj() for each in (result, *first, *second)])
    assert_same(*results, 1000)


@pytest.mark.parametrize(("dtype", "tolerance"), [(jt.float32, 1e-5), (jt.float64, 1e-13)])
def test_matrix_exp_scales_each_matrix_by_its_own_norm(dtype, tolerance):
    angles = [0.0, 1e-6, 1.49, 1.51, 40.0]
    generators = jt.tensor([[[0, -a], [a, 0]] for a in (*angles, math.nan, math.inf)], dtype=dtype)
    rotations = [[[math.cos(a), -math.sin(a)], [math.sin(a), math.cos(a)]] for a in angles]
    got = generators.matrix_exp()
    np.testing.assert_allclose(got[:-2].numpy(), rotations, rtol=0, atol=tolerance)
    assert got[-2:].isnan().all()


def test_matrix_exp_of_a_norm_that_overflows():
    assert jt.tensor([[-3e38, 0], [-3e38, -3e38]]).matrix_exp().tolist() == [[0, 0], [0, 0]]


def test_small_products_keep_infinities_in_their_own_rows():
    a, b = drawn(80, 3, 2).astype("float32"), drawn(80, 2, 3, seed=1).astype("float32")
    a[5, 1, 1], b[7, 1, 2] = math.inf, math.inf
    assert_same(jt.from_numpy(a) @ jt.from_numpy(b), torch.from_numpy(a) @ torch.from_numpy(b))
