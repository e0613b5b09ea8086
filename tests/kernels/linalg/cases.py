from tests.operators.table import T, case

DTYPES = ("float32", "float64", "complex64", "complex128")


def linalg_case(name, function, *inputs, tolerance=20, dtypes=DTYPES, **options):
    case(f"linalg {name}", function, *inputs, dtypes=dtypes, tolerance=tolerance, **options)


def eye(t, x):
    return t.eye(*x.shape[-2:], dtype=x.dtype, device=x.device)


def regular(t, x):
    """Well conditioned, and in need of pivoting."""
    return x + 6 * eye(t, x).flip(-1)


def positive(t, x):
    return x @ x.mH + 2 * eye(t, x)


def factor(t, x, upper=False):
    """With a real diagonal, as a Cholesky factor has."""
    return (x.triu(1) if upper else x.tril(-1)) + (5 + x.real) * eye(t, x)


def projectors(U, V):
    """What does not depend on the phase of a pair of columns."""
    return U.unsqueeze(-2) * V.conj().unsqueeze(-3)


def svd(t, x, full):
    U, S, Vh = t.linalg.svd(x, full)
    return S, projectors(U[..., : S.shape[-1]], Vh.mH[..., : S.shape[-1]]), U.shape, Vh.shape


def eigh(t, x, UPLO):
    values, V = t.linalg.eigh(x + x.mH, UPLO)
    return values, projectors(V, V), t.linalg.eigvalsh(x + x.mH, UPLO)


def eig(t, x):
    """The order of the eigenvalues is free too."""
    values, V = t.linalg.eig(x)
    return (projectors(V, V) * values[..., None, None, :]).sum(-1), t.linalg.eigvals(x).sin().sum(-1)


def lu_solve(t, x, b):
    factors = t.linalg.lu_factor(regular(t, x))
    ways = [(left, adjoint) for left in (True, False) for adjoint in (True, False)]
    return [t.linalg.lu_solve(*factors, b if left else b.mT, left=left, adjoint=adjoint) for left, adjoint in ways]


def ldl(t, x, b, hermitian):
    factors = t.linalg.ldl_factor(x + (x.mH if hermitian else x.mT), hermitian=hermitian)
    return factors, t.linalg.ldl_solve(*factors, b, hermitian=hermitian)


SQUARES, SIDES, BOTH = T(2, 4, 4), T(3, 1, 4, 2), (False, True)
linalg_case("inv", lambda t, x: t.linalg.inv_ex(regular(t, x)), SQUARES)
linalg_case("solve", lambda t, x, b: t.linalg.solve_ex(regular(t, x), b), SQUARES, SIDES)
linalg_case("solve on the right", lambda t, x, b: t.linalg.solve(regular(t, x), b.mT, left=False), SQUARES, SIDES)
linalg_case("solve vectors", lambda t, x, b: [t.linalg.solve(regular(t, x), v) for v in (b, b[0])], SQUARES, T(2, 4))
linalg_case("det", lambda t, x: [t.linalg.det(x), t.linalg.slogdet(x)[1], t.logdet(positive(t, x))], SQUARES)
linalg_case("sign of det", lambda t, x: t.slogdet(x)[0] * x[:, 0, 0], SQUARES)
linalg_case("lu_solve", lu_solve, SQUARES, SIDES)
linalg_case("cholesky", lambda t, x: [t.linalg.cholesky_ex(positive(t, x), upper=each) for each in BOTH], SQUARES)
linalg_case("cholesky_inverse", lambda t, x: [t.cholesky_inverse(factor(t, x, each), each) for each in BOTH], SQUARES)
linalg_case(
    "cholesky_solve", lambda t, x, b: [t.cholesky_solve(b, factor(t, x, each), each) for each in BOTH], SQUARES, SIDES
)
linalg_case(
    "solve_triangular",
    lambda t, x, b: [
        t.linalg.solve_triangular(x + 5 * eye(t, x), b if left else b.mT, upper=upper, left=left, unitriangular=unit)
        for upper, left, unit in ((True, True, False), (False, True, True), (True, False, True), (False, False, False))
    ],
    SQUARES,
    SIDES,
)
linalg_case("triangular_solve", lambda t, x, b: t.triangular_solve(b, factor(t, x), False, True), SQUARES, SIDES)
linalg_case("eigh", lambda t, x: [eigh(t, x, each) for each in "LU"], SQUARES, tolerance=50)
linalg_case("eig", eig, SQUARES, tolerance=50)
linalg_case("cond", lambda t, x: [t.linalg.cond(regular(t, x), p) for p in (None, -2)], SQUARES)
# PyTorch's backward pass fails for these.
linalg_case("cond by inverse", lambda t, x: [t.linalg.cond(regular(t, x), p) for p in (1, "nuc")], SQUARES, grad=0)
linalg_case("ldl", lambda t, x, b: [ldl(t, x, b, each) for each in BOTH], SQUARES, T(2, 4, 3), grad=0, tolerance=100)
linalg_case("tensorinv", lambda t, x: t.linalg.tensorinv(regular(t, x).reshape(2, 3, 6)), T(6, 6))
linalg_case(
    "tensorsolve",
    lambda t, x, b: t.linalg.tensorsolve(regular(t, x).reshape(6, 2, 3).permute(1, 0, 2), b, (0, 2)),
    T(6, 6),
    T(6),
)
linalg_case("pinv hermitian", lambda t, x: t.linalg.pinv(positive(t, x), hermitian=True), SQUARES)
linalg_case("householder_product", lambda t, x, tau: t.orgqr(x / 2, tau / 2), T(2, 5, 4), T(2, 3))
linalg_case(
    "ormqr",
    lambda t, x, tau, c: [t.ormqr(x / 2, tau / 2, c if left else c.mT, left, each) for left in BOTH for each in BOTH],
    T(2, 5, 3),
    T(2, 3),
    T(2, 5, 2),
    grad=1,
)
for shape, (m, n) in {"tall": (5, 3), "wide": (3, 5)}.items():
    x = T(2, m, n)
    linalg_case(f"lu {shape}", lambda t, x: t.linalg.lu(x), x)
    linalg_case(f"qr {shape}", lambda t, x: t.linalg.qr(x), x)
    linalg_case(f"packed qr {shape}", lambda t, x: [t.geqrf(x), t.qr(x, False), t.linalg.qr(x, "r")[1]], x, grad=0)
    linalg_case(f"svd {shape}", lambda t, x: [svd(t, x, False), svd(t, x, True), t.linalg.svdvals(x)], x, tolerance=50)
    linalg_case(f"pinv {shape}", lambda t, x: t.linalg.pinv(x), x)
    linalg_case(
        f"low rank {shape}",
        lambda t, a, b: [t.linalg.pinv(a @ b, rtol=1e-4), t.linalg.matrix_rank(a @ b, rtol=1e-4)],
        T(2, m, 2),
        T(2, n),
        tolerance=100,
    )
    linalg_case(
        f"lstsq {shape}",
        lambda t, x, b: [t.linalg.lstsq(x, b, driver=each) for each in ("gels", "gelsy", "gelsd", "gelss")],
        x,
        T(2, m, 2),
        grad=1,
    )
