from tests.operators.table import ALL, COMPLEXES, FLOATS, INEXACT, NUMBERS, T, case

WIDE = ("float32", "float64", "complex128")
PRECISE = ("float32", "float64", *COMPLEXES)

for name, equation, *shapes in [
    ("trace", "ii", (4, 4)),
    ("diagonal", "iji->ji", (3, 2, 3)),
    ("implicit", "jB,aj", (3, 4), (2, 3)),
    ("outer", "i,j->ji", (3,), (4,)),
    ("heads", "bqhd,bkhd->bhqk", (2, 3, 4, 5), (2, 6, 4, 5)),
    ("channels", "oc,bchw->bohw", (3, 4), (2, 4, 6, 7)),
    ("pixels", "bcw,bcw->bw", (2, 3, 5), (2, 3, 5)),
    ("ellipsis", "...ij,j...->i...", (2, 1, 3, 4), (4, 5)),
    ("summed_ellipsis", "...i,ik->k", (2, 2, 3), (1, 4)),
    ("empty", "ij,jk", (2, 0), (0, 3)),
]:
    case(
        f"einsum_{name}", lambda t, *x, e=equation: t.einsum(e, *x), *[T(*s) for s in shapes], dtypes=WIDE, tolerance=4
    )
case("einsum_chain", lambda t, *x: t.einsum("ab,bc,c->a", x), T(3, 6), T(6, 5), T(5), dtypes=WIDE[:2], tolerance=4)
case("einsum_sublists", lambda t, a, b: t.einsum(a, [..., 30], b, [30, 1], [1, ...]), T(2, 3), T(3, 4), dtypes=NUMBERS)
case("tensordot", lambda t, a, b: t.tensordot(a, b, ([2, 0], [0, 1])), T(2, 3, 4), T(4, 2, 5), dtypes=WIDE)
case("tensordot_broadcast", lambda t, a, b: t.tensordot(a, b, 1), T(2, 1), T(3, 4), dtypes=NUMBERS)
case("inner", lambda t, a, b: a.inner(b), T(2, 3, 4), T(5, 4), dtypes=WIDE)
case("vecdot", lambda t, a, b: t.linalg.vecdot(a, b), T(3, 1, 40), T(3, 2, 40), dtypes=WIDE, tolerance=4)
case("vecdot_columns", lambda t, a, b: t.linalg.vecdot(a, b, dim=0), T(3, 5), T(3, 5), dtypes=INEXACT, tolerance=2)

# PyTorch refuses some strides here.
case("kron", lambda t, a, b: t.kron(a.contiguous(), b.contiguous()), T(2, 3), T(2, 1, 4), dtypes=ALL)
case("ger", lambda t, x, y: x.ger(y), T(3), T(4), dtypes=WIDE)
case("addr", lambda t, c, x, y: t.addr(c, x, y, beta=2, alpha=3), T(20), T(3), T(20), dtypes=ALL, tolerance=4)
case("addr_ignores_nan", lambda t, x, y: (x.new_zeros(3, 4) / 0).addr_(x, y, beta=0), T(3), T(4))
case("cross", lambda t, a, b: t.linalg.cross(a, b), T(5, 1, 3), T(1, 2, 3), dtypes=NUMBERS, tolerance=2)
case("cross_first", lambda t, a, b: a.cross(b), T(2, 3, 20), T(2, 3, 20), dtypes=WIDE)
case("bilinear", lambda t, *x: t.nn.functional.bilinear(*x), T(2, 3, 4), T(2, 3, 5), T(6, 4, 5), T(6), dtypes=WIDE[:2])

case("linalg_matmul", lambda t, a, b: t.linalg.matmul(a, b), T(2, 3, 4), T(4), dtypes=WIDE)
case("multi_dot", lambda t, *x: t.linalg.multi_dot(x), T(4), T(4, 6), T(6, 2), T(2, 5), dtypes=WIDE, tolerance=4)
case("chain_matmul", lambda t, *x: t.chain_matmul(*x), T(5, 2), T(2, 6), T(6, 1), dtypes=WIDE, tolerance=4)
case("matrix_power", lambda t, a: [a.matrix_power(n) for n in (0, 1, 6)], T(2, 3, 3, low=-1, high=1), dtypes=WIDE)
case("matrix_power_inverse", lambda t, a: t.linalg.matrix_power(a, -3), T(values=[[2, 1], [0.5, 3]]), dtypes=WIDE)
case("matrix_exp", lambda t, a: t.linalg.matrix_exp(a), T(3, 4, 4, low=-1, high=1), dtypes=PRECISE, tolerance=4)
case("linalg_vander", lambda t, x: t.linalg.vander(x, N=4), T(2, 3), dtypes=(*WIDE, "int32"))
case("vander", lambda t, x: [t.vander(x), t.vander(x, 1), t.vander(x, 3, True)], T(4), dtypes=FLOATS, grad=0)
case("linalg_diagonal", lambda t, a: t.linalg.diagonal(a, offset=1), T(2, 3, 4), dtypes=WIDE)
