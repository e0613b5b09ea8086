from math import inf

from tests.operators.table import COMPLEXES, FLOATS, INEXACT, T, case

SINGLE_AND_DOUBLE = ("float32", "float64")
PRECISE = SINGLE_AND_DOUBLE + COMPLEXES


def matrix_norms(*orders):
    return lambda t, x: [t.linalg.matrix_norm(x, order, (2, 0), keep) for order in orders for keep in (False, True)]


case("matrix_norm", matrix_norms("fro", 1, -1, inf, -inf), T(3, 2, 4), dtypes=PRECISE)
case("matrix_norm_spectral", matrix_norms("nuc", 2, -2), T(3, 2, 4), dtypes=PRECISE)
case("matrix_norm_empty", matrix_norms("fro", 1, inf), T(0, 2, 4), dtypes=SINGLE_AND_DOUBLE, grad=0)
case("linalg_norm", lambda t, x: [t.linalg.norm(x, *given) for given in [(), (1,), (3, 1), ("fro",)]], T(3, 4))
case("norm_nuclear", lambda t, x: [x.norm("nuc"), t.nuclear_norm(x, True)], T(3, 4), dtypes=SINGLE_AND_DOUBLE)
case("frobenius_norm", lambda t, x: t.frobenius_norm(x, (0, 2)), T(3, 2, 4), dtypes=SINGLE_AND_DOUBLE)
case("norm_except_dim", lambda t, x: [t.norm_except_dim(x, 2, dim) for dim in (0, 1, -1)], T(3, 2, 4))
case("renorm", lambda t, x: [x.renorm(2, 1, 2.5), x.clone().renorm_(1, 0, 7)], T(2, 5, 3), dtypes=INEXACT)
case("dist", lambda t, a, b: a.dist(b, 1), T(3, 1), T(4), dtypes=INEXACT)
case("pairwise_distance", lambda t, a, b: t.nn.functional.pairwise_distance(a, b), T(3, 5), T(5), dtypes=INEXACT)
case("cosine_similarity", lambda t, a, b: t.nn.functional.cosine_similarity(a, b), T(3, 40), T(3, 40), dtypes=FLOATS)
case("cosine_similarity_pairs", lambda t, a, b: t.cosine_similarity(a, b, -1), T(3, 1, 5), T(4, 5))
for p in (0, 1, 2, 1.5, inf):
    # PyTorch has no second derivative of these; tests/kernels/distance/test_cpu.py checks ours.
    options = {"dtypes": SINGLE_AND_DOUBLE, "grad": 1}
    case(f"cdist_{p}", lambda t, a, b, p=p: t.cdist(a, b, p), T(2, 1, 9, 3), T(3, 19, 3), **options)
    case(f"pdist_{p}", lambda t, x, p=p: t.nn.functional.pdist(x, p), T(35, 9), **options)
