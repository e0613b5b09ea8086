"""Factorisations and solvers: every way of planning them, their failures, and their threads."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
import torch

import jittensor
from jittensor import linalg
from jittensor.core.spec import Spec
from jittensor.dispatch import operator
from jittensor.dispatch.planning import make_plan
from tests.compare import assert_same, leaves

DTYPES = ("float32", "float64", "complex64", "complex128")
# One small matrix, lanes, lanes past the size of the portable kernels, LAPACK over a batch, and blocks.
SHAPES = (((), 1), ((2,), 5), ((3, 7), 4), ((17,), 24), ((9,), 40), ((), 300), ((2,), 150))


def pytest_generate_tests(metafunc):
    if "dtype" in metafunc.fixturenames:
        metafunc.parametrize("dtype", DTYPES if metafunc.config.getoption("--full") else ("float32", "complex128"))


def draw(*shape, dtype="float64", seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return np.asarray(real + 1j * imag if "complex" in dtype else real, dtype)


def regular(batch, size, dtype):
    """Near a permutation, so that it is well conditioned and its pivots are clear."""
    order = np.random.default_rng(1).random((*batch, size)).argsort(-1)
    return (np.eye(size)[order] + draw(*batch, size, size, dtype=dtype) / (8 * size**0.5)).astype(dtype)


def ours(array, device="cpu"):
    return jittensor.from_numpy(np.array(array)).to(device)


def compare(function, arrays, device, tolerance=20):
    got = function(jittensor, *[ours(each, device) for each in arrays])
    assert_same(got, function(torch, *[torch.from_numpy(np.array(each)) for each in arrays]), tolerance)


def eliminations(t, a, b):
    factors, spd = t.linalg.lu_factor(a), a @ a.mH
    results = [factors, t.linalg.inv(a), t.linalg.solve(a, b), t.linalg.solve(a, b[..., :1]), t.linalg.slogdet(a)]
    results += [t.linalg.det(a), t.linalg.solve(a, b.mT, left=False), t.linalg.lu_solve(*factors, b, adjoint=True)]
    results += [t.linalg.lu(a[..., : a.shape[-1] - 3 * (a.shape[-1] > 3)]), t.linalg.lu_factor(t.cat([a, b], -1))]
    for upper in (False, True):
        factor = t.linalg.cholesky(spd, upper=upper)
        results += [factor, t.cholesky_inverse(factor, upper), t.cholesky_solve(b, factor, upper)]
    return results


@pytest.mark.parametrize(("batch", "size"), SHAPES)
def test_each_way_of_eliminating(batch, size, dtype, device):
    compare(eliminations, [regular(batch, size, dtype), draw(*batch, size, 19, dtype=dtype)], device)


@pytest.mark.parametrize(("size", "sides"), [(3, 1), (3, 50), (40, 1), (40, 300), (200, 3), (200, 140)])
def test_triangular_systems_in_any_layout(size, sides, dtype, device):
    def solutions(t, a, b):
        spread = t.stack([a, a], -1)[..., 0]
        return [
            t.linalg.solve_triangular(matrix, b if left else b.mT, upper=upper, left=left, unitriangular=upper != left)
            for matrix in (a, a.mT, spread, a[:1].expand(a.shape))
            for upper in (False, True)
            for left in (False, True)
        ]

    a = (2 * np.eye(size) + draw(2, size, size, dtype=dtype) / size).astype(dtype)
    compare(solutions, [a, draw(2, 1, size, sides, dtype=dtype)], device)


@pytest.mark.parametrize(
    "shape",
    [(70, 3, 3), (9, 7, 4), (9, 2, 5), (2, 90, 40), (40, 90), (60, 60), (2, 200, 150), (140, 200), (1, 7), (7, 1)],
)
def test_orthogonal_factorisations(shape, dtype, device):
    def results(t, a, b):
        U, S, Vh = t.linalg.svd(a, False)
        values, V = t.linalg.eigh(a @ a.mH / a.shape[-1])
        found = [S, t.linalg.svdvals(a), U * S.unsqueeze(-2) @ Vh, values, V * values.unsqueeze(-2) @ V.mH]
        found += [t.linalg.qr(a, mode) for mode in ("reduced", "complete", "r")]
        found += [
            t.ormqr(*t.geqrf(a), b, transpose=True),
            t.ormqr(*t.geqrf(a), a / 9),
            t.ormqr(*t.geqrf(a), a.mH / 9, False),
            t.linalg.pinv(a),
            t.linalg.matrix_rank(a),
        ]
        return found + [t.linalg.lstsq(a, b, driver=driver) for driver in ("gels", "gelsy", "gelsd", "gelss")]

    a = draw(*shape, dtype=dtype) + 4 * max(shape[-2:]) ** 0.5 * np.eye(*shape[-2:])
    compare(results, [a.astype(dtype), draw(*shape[:-1], 2, dtype=dtype, seed=2)], device, 50)


@pytest.mark.parametrize("scale", [1e30, 1e-30, 0])
def test_small_qr_in_lanes_keeps_its_range(scale, device):
    a = draw(20, 5, 3, dtype="float32")
    a[::2, 1:, 0] = 0

    def results(t, a):
        Q, R = t.linalg.qr(a * scale, "complete")
        return Q, R / (scale or 1), t.orgqr(a, a[:, 0, :2])

    compare(results, [a], device)


def test_eigenvectors_of_general_matrices(dtype, device):
    a = ours(draw(3, 30, 30, dtype=dtype), device)
    values, V = linalg.eig(a)
    assert_same(a.to(V.dtype) @ V, torch.from_numpy((V * values.unsqueeze(-2)).numpy(force=True)), 20)
    np.testing.assert_allclose(linalg.eigvals(a).sum(-1).cpu(), np.trace(a.cpu().numpy(), 0, 1, 2), atol=1e-3)


@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 3, 3), (0, 40, 40), (2, 0, 40), (2, 40, 0), (9, 0, 3)])
def test_empty_matrices(shape, device):
    def results(t, a):
        b = a.new_ones((*a.shape[:-1], 2))
        found = [t.linalg.svd(a), t.linalg.qr(a, "complete"), t.linalg.lu(a), t.linalg.pinv(a), t.linalg.cond(a)]
        found += [t.linalg.matrix_rank(a), t.linalg.lstsq(a, b, driver="gelsy"), t.geqrf(a)]
        if shape[-1] == shape[-2]:
            found += [t.linalg.inv_ex(a), t.linalg.det(a), t.linalg.slogdet(a), t.linalg.cholesky_ex(a)]
            found += [t.linalg.eigh(a), t.linalg.eig(a), t.linalg.ldl_factor_ex(a), t.linalg.solve_ex(a, b)]
        return found

    compare(results, [draw(*shape)], device)


@pytest.mark.parametrize(("count", "size"), [(4, 3), (40, 3), (40, 40), (4, 300)])
def test_the_first_matrix_that_fails_is_named(count, size, device):
    a = np.tile(np.eye(size, dtype="float32"), (count, 1, 1))
    a[2:, size - 2, size - 2] = 0
    a = ours(a, device)
    for function in (linalg.inv, linalg.cholesky, linalg.lu_factor, linalg.ldl_factor, jittensor.cholesky_inverse):
        with pytest.raises(linalg.LinAlgError, match=rf"\(Batch element 2\): .* {size - 1} "):
            function(a)
    with pytest.raises(linalg.LinAlgError, match=r"^linalg_solve: the input matrix is singular"):
        linalg.solve(a[2], a[0])
    with pytest.raises(linalg.LinAlgError, match=r"Batch element 2.*full rank"):
        linalg.lstsq(a, a, driver="gels")
    for function in (linalg.inv_ex, linalg.cholesky_ex, linalg.lu_factor_ex, linalg.ldl_factor_ex):
        assert function(a).info.tolist() == [0, 0] + [size - 1] * (count - 2)
    assert linalg.det(a)[1:3].tolist() == [1, 0]
    assert [each[2].item() for each in linalg.slogdet(a)] == [0, -np.inf]
    assert linalg.cond(a, "nuc")[2].item() == np.inf


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(("count", "size"), [(2, 3), (9, 3), (2, 100), (2, 300)])
def test_values_that_are_not_finite(count, size, value, dtype, device, capfd):
    a = regular((count,), size, dtype)
    a = a @ a.conj().mT
    a[1, size - 1, 1] = value
    a = ours(a, device)
    for function in (linalg.svd, linalg.svdvals, linalg.eig, linalg.eigvals, linalg.eigh, linalg.eigvalsh, linalg.pinv):
        with pytest.raises(linalg.LinAlgError, match=r"Batch element 1.*non-finite"):
            function(a)
    for operands in ((a, a[:1]), (a[:1], a)):
        with pytest.raises(linalg.LinAlgError, match="non-finite"):
            linalg.lstsq(*operands, driver="gelsd")
    assert linalg.cholesky_ex(a).info.tolist()[:2] == [0, size]
    # The other triangle is not read.
    assert linalg.eigvalsh(a, "U").isfinite().all()
    assert linalg.cholesky(a, upper=True).isfinite().all()
    for result in (linalg.lu_factor_ex(a)[0], linalg.qr(a)[1], linalg.ldl_factor_ex(a)[0]):
        assert result.isfinite().flatten(1).all(1).tolist()[:2] == [True, False]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("size", [3, 40, 300])
def test_subnormal_pivots(size, dtype):
    scale = np.finfo(dtype).smallest_normal / 64
    a = regular((2,), size, dtype)
    a[1, :, 1] *= scale
    wanted = np.linalg.slogdet(regular((2,), size, dtype))[1] + [0, np.log(scale)]
    np.testing.assert_allclose(linalg.slogdet(ours(a))[1], wanted, atol=1e-3)


def test_a_zero_does_not_hide_a_nan():
    assert linalg.det(jittensor.tensor([[0.0, 1.0], [np.nan, 1.0]])).isnan()


@pytest.mark.parametrize("pivots", [(0, 2, 3), (1, 4, 3), (1, 2, -3), (-2, 2, 3), (-(2**31),) * 3, (-4, -4, 3)])
def test_pivots_are_checked(pivots):
    eye, pivots = jittensor.eye(3), jittensor.tensor(pivots, dtype=jittensor.int32)
    for call in (linalg.lu_solve, linalg.ldl_solve, lambda LU, pivots, B: jittensor.lu_unpack(LU, pivots)):
        with pytest.raises(RuntimeError, match="must be from 1 to 3"):
            call(eye, pivots, eye)
    with pytest.raises(RuntimeError, match="must be from 1 to 3"):
        linalg.ldl_solve(eye, jittensor.tensor([1, 2, 3 + 2**32]), eye)


@pytest.mark.parametrize(
    ("name", "size", "options"),
    [
        ("linalg_eigh", 40_000, ("L",)),
        ("linalg_svd", 30_000, (False, None)),
        ("linalg_qr", 50_000, ("r",)),
        ("linalg_inv_ex", 50_000, (False,)),
    ],
)
def test_sizes_past_32_bits_are_refused_before_anything_is_allocated(name, size, options):
    with pytest.raises(RuntimeError, match="32-bit"):
        make_plan(operator(name), (Spec.of((size, size), jittensor.complex64), *options))


def test_lu_without_pivoting_on_cuda():
    for size in (4, 40):
        a = ours(draw(9, size, size) + size * np.eye(size)[::-1] + 9 * np.eye(size), "cuda")
        P, L, U = linalg.lu(a, pivot=False)
        assert P.shape == (0,)
        np.testing.assert_allclose((L @ U).cpu(), a.cpu(), atol=1e-9)


@pytest.mark.parametrize("size", [3, 40])
def test_cuda_gives_what_the_cpu_does(size):
    a, b = regular((9,), size, "float32"), draw(9, size, 2, dtype="float32")
    compare(lambda t, a, b: [eliminations(t, a, b), t.linalg.qr(a), t.linalg.svdvals(a.mT[::2])], [a, b], "cuda")
    with pytest.raises(linalg.LinAlgError, match="Batch element 0"):
        linalg.cholesky(ours(a * 0, "cuda"))


@pytest.mark.parametrize("rank", [3, 2, 1, 0])
def test_the_determinant_of_a_singular_matrix_has_derivatives(rank):
    a = np.array([[1.0, 2, 3], [2, 4, 8], [4, 1, 0]])
    a[rank:] = a[0] * np.array([0.0, 2, 4])[rank:, None] * bool(rank)

    def derivatives(t, determinant):
        x = t.tensor(a, requires_grad=True)
        plain, first = [t.autograd.grad(determinant(x), x, create_graph=each)[0] for each in (False, True)]
        return plain, first, t.autograd.grad(first, x, t.tensor(draw(3, 3)))[0]

    assert_same(derivatives(jittensor, linalg.det), derivatives(torch, lambda x: x[0] @ x[1].cross(x[2], 0)), 1000)


def test_a_loss_that_depends_on_a_free_phase_is_refused():
    a = ours(draw(4, 4, dtype="complex128")).requires_grad_()
    for vectors in (linalg.eigh(a + a.mH)[1], linalg.eig(a)[1], linalg.svd(a)[0]):
        with pytest.raises(RuntimeError, match="phase"):
            (vectors.real + vectors.imag).sum().backward()


def test_a_long_determinant_stays_in_range():
    a = jittensor.tensor([1e30, 1e30, 1e-30, 1e-30]).diag_embed()
    assert linalg.det(a).item() == pytest.approx(1)


def everything():
    results = []
    for batch, size in (((), 520), ((100,), 20), ((1000,), 3)):
        a = ours(regular(batch, size, "float32")).requires_grad_()
        corner = a[..., :150, :150]
        found = leaves([linalg.inv(a), linalg.cholesky(a @ a.mT), linalg.qr(a), linalg.svdvals(corner)])
        results += [*found, *jittensor.autograd.grad([each.sum() for each in found], a)]
    return [each.detach().numpy().tobytes() for each in results]


def test_the_same_bits_at_any_thread_count():
    before, results = jittensor.get_num_threads(), []
    linalg.svdvals(jittensor.eye(2))
    try:
        for count in (1, 3):
            jittensor.set_num_threads(count)
            with threadpoolctl.threadpool_limits(count, "blas"):
                results.append(everything())
                blas = [each for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"]
                assert {each["num_threads"] for each in blas} == {count}
    finally:
        jittensor.set_num_threads(before)
    with ThreadPoolExecutor(2) as pool:
        results += pool.map(lambda _: everything(), range(2))
    assert all(each == results[0] for each in results)


def test_small_systems_need_no_scipy():
    program = (
        "import sys, jittensor as t; a = t.eye(4); t.linalg.solve(a, t.linalg.cholesky(a));"
        "assert 'scipy.linalg' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("shape", [(2, 60, 30), (30, 60)])
def test_low_rank_approximations(shape, dtype, device):
    jittensor.manual_seed(0)
    a = draw(*shape[:-1], 4, dtype=dtype) @ draw(4, shape[-1], dtype=dtype, seed=1)
    centred = a - a.mean(-2, keepdims=True)
    for function, matrix in ((jittensor.svd_lowrank, a), (jittensor.pca_lowrank, centred)):
        U, S, V = function(ours(a, device))
        assert (U.shape, V.shape) == ((*shape[:-1], 6), (*shape[:-2], shape[-1], 6))
        np.testing.assert_allclose((U * S.unsqueeze(-2) @ V.mH).cpu(), matrix, atol=1e-3)


@pytest.mark.parametrize("largest", [True, False])
def test_lobpcg(largest, device):
    import scipy.linalg

    jittensor.manual_seed(0)
    a, b = [each @ each.mT + np.eye(30) for each in (draw(2, 30, 60), draw(2, 30, 30, seed=1) / 8)]
    for B in (None, ours(b, device)):
        E, X = jittensor.lobpcg(ours(a, device), 3, B, largest=largest, iK=jittensor.eye(30, device=device).double())
        values = scipy.linalg.eigvalsh(a, None if B is None else b)
        np.testing.assert_allclose(E.cpu(), (values[:, ::-1] if largest else values)[:, :3], rtol=1e-8)
        images = X if B is None else B @ X
        np.testing.assert_allclose(a @ X.cpu().numpy(), (images * E.unsqueeze(-2)).cpu(), atol=1e-4)

    def gradient(t, eigenpairs):
        x = t.tensor(a, requires_grad=True)
        E, X = eigenpairs(x)
        return t.autograd.grad(E.log().sum() + (X**4).sum(), x)

    chosen = slice(-2, None) if largest else slice(2)
    exact = gradient(torch, lambda x: [each[..., chosen] for each in torch.linalg.eigh(x)])
    assert_same(gradient(jittensor, lambda x: jittensor.lobpcg(x, 2, largest=largest, tol=1e-13)), exact, 100)


def test_a_tracker_sees_each_step_and_can_stop_lobpcg():
    steps = []

    def tracker(search):
        steps.append(search.ivars["istep"])
        search.bvars["force_stop"] = len(steps) == 3

    a = ours(draw(30, 30))
    jittensor.lobpcg(a @ a.T, tracker=tracker)
    assert steps == [0, 1, 2]
    with pytest.raises(ValueError, match="a third of the rows"):
        jittensor.lobpcg(a, 11)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lu_as_a_function_and_a_method():
    def results(t, a):
        outs = (a.new_empty(0), a.new_empty(0, dtype=t.int32))
        t.lu(a, out=outs)
        return t.lu(a), a.lu(get_infos=True), outs

    compare(results, [draw(2, 3, 3)], "cpu")
