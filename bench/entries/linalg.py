"""Factorisations and solvers: one large matrix, and under the variant `small`, a large batch of 3 x 3 ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from bench.entries import T, entry


def regular(a: np.ndarray) -> np.ndarray:
    """Well conditioned, with a determinant that float32 holds."""
    return a / (4 * np.sqrt(a.shape[-1])) + np.eye(a.shape[-1])


def positive(a: np.ndarray) -> np.ndarray:
    return regular(a) @ regular(a).mT


def factor(a: np.ndarray) -> np.ndarray:
    return np.linalg.cholesky(positive(a))


def reflections(a: np.ndarray) -> np.ndarray:
    """Householder vectors of a squared norm near 2, which a scale of 1 suits."""
    return a / np.sqrt(4 / 3 * a.shape[-2])


def in_order(*shape: int) -> T:
    """The pivots that exchange no rows."""
    return T(*shape, dtype="int32", then=lambda a: a * 0 + np.arange(1, shape[-1] + 1))


def eig(t: Any, x: Any) -> tuple[Any, Any]:
    """What depends neither on the order of the eigenvalues nor on the phases of the vectors."""
    values, vectors = t.linalg.eig(x)
    return values.abs().sum(-1), vectors.abs().sum(-1)


def lines(names: str, batch: tuple[int, ...], *arguments: Any, **keywords: Any) -> None:
    entry(" ".join([name + ".small" * bool(batch) for name in names.split()]), *arguments, **keywords)


for batch, n, sides in (((), 512, 128), ((20_000,), 3, 1)):
    A, B = T(*batch, n, n, then=regular), T(*batch, n, sides)
    L = T(*batch, n, n, then=factor)
    lines("linalg.cholesky linalg.cholesky_ex cholesky", batch, T(*batch, n, n, then=positive))
    lines("linalg.det linalg.slogdet logdet linalg.inv linalg.inv_ex", batch, A)
    lines("linalg.lu linalg.lu_factor linalg.lu_factor_ex lu", batch, A)
    lines("linalg.solve linalg.solve_ex", batch, A, B)
    lines("linalg.solve_triangular", batch, L, B, upper=False)
    lines("triangular_solve", batch, B, L, upper=False)
    lines("cholesky_solve", batch, B, L)
    lines("cholesky_inverse", batch, L)
    lines("linalg.lu_solve", batch, A, in_order(*batch, n), B)
    lines("lu_solve", batch, B, A, in_order(*batch, n))
    lines("lu_unpack", batch, A, in_order(*batch, n))

for batch, m, n in (((), 384, 192), ((3000,), 3, 3)):
    A, S = T(*batch, m, n), T(*batch, n, n, then=positive)
    lines("linalg.qr qr geqrf svd linalg.svdvals linalg.cond linalg.matrix_rank linalg.pinv pinverse", batch, A)
    lines("linalg.svd", batch, A, full_matrices=False)
    lines("linalg.eigh linalg.eigvalsh", batch, S)
    lines("linalg.lstsq", batch, A, T(*batch, m, 4))
    lines("linalg.eig", batch, T(*batch, min(n, 128), min(n, 128)), call=eig)
    lines(
        "linalg.eigvals",
        batch,
        T(*batch, min(n, 128), min(n, 128)),
        call=lambda t, x: t.linalg.eigvals(x).abs().sum(-1),
    )

SYMMETRIC, TALL = T(256, 256, then=positive), T(1024, 128)
VECTORS, SCALES = T(512, 256, then=reflections), T(256, low=0.9, high=1.0)
entry("linalg.solve.vector", T(1024, 1024, then=regular), T(1024))
entry("linalg.solve.medium", T(500, 16, 16, then=regular), T(500, 16, 16))
entry("linalg.inv.medium linalg.det.medium", T(200, 32, 32, then=regular))
entry("linalg.cholesky.medium", T(200, 32, 32, then=positive))
entry("linalg.solve_triangular.wide", T(8, 8, then=factor), T(8, 100_000), upper=False)
entry("linalg.inv.complex", T(256, 256, dtype="complex64", then=regular))
entry("linalg.matrix_rank.hermitian linalg.pinv.hermitian", SYMMETRIC, hermitian=True)
entry("linalg.pinv.singular", T(256, 32), T(256, 32), call=lambda t, a, b: t.linalg.pinv(a @ b.mT))
entry("linalg.lstsq.grad_oriented", TALL, T(1024, 8), driver="gelsd")
entry("linalg.householder_product", VECTORS, SCALES)
entry("ormqr", VECTORS, SCALES, T(512, 128))
entry("linalg.ldl_factor linalg.ldl_factor_ex", T(512, 512, then=positive, constant=True))
entry("linalg.ldl_solve", T(512, 512, then=factor, constant=True), in_order(512), T(512, 32, constant=True))
entry("linalg.tensorinv", T(400, 400, then=regular), call=lambda t, a: t.linalg.tensorinv(a.view(20, 20, 400)))
entry(
    "linalg.tensorsolve",
    T(400, 400, then=regular),
    T(20, 20),
    call=lambda t, a, b: t.linalg.tensorsolve(a.view(20, 20, 400), b),
)
entry("svd_lowrank pca_lowrank", T(2000, 1000), q=16)
entry("lobpcg", T(400, 400, then=positive), k=4, niter=20)
