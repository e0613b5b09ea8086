import math

from tests.operators.table import COMPLEXES, FLOATS, INEXACT, NUMBERS, T, case

WIDE = ("float32", "float64", "int64", "complex64")


def linear(t, *operands):
    return t.nn.functional.linear(*operands)


case("mm", lambda t, a, b: t.mm(a, b), T(7, 5), T(5, 9), dtypes=NUMBERS)
case("mm_transposed", lambda t, a, b: a.t().mm(b.t()), T(19, 13), T(70, 19), dtypes=NUMBERS, tolerance=4)
case("mm_blocks", lambda t, a, b: a.mm(b), T(29, 530), T(530, 147), dtypes=WIDE, grad=1, tolerance=40)
case("mm_far_steps", lambda t, a, b: a.t().mm(b), T(9, 260), T(9, 515), dtypes=WIDE, grad=1, tolerance=40)
case("mm_few_rows_transposed", lambda t, a, b: a.mm(b.t()), T(7, 270), T(9, 270), dtypes=WIDE, grad=1, tolerance=20)
case("mm_few_rows", lambda t, a, b: a.mm(b), T(3, 70), T(70, 275), dtypes=WIDE, grad=1, tolerance=20)
case("mm_few_columns", lambda t, a, b: a.mm(b.t()), T(37, 150), T(2, 150), dtypes=WIDE, grad=1, tolerance=20)
case("mm_no_depth", lambda t, a, b: a.mm(b), T(3, 0), T(0, 4), dtypes=NUMBERS)
case("mm_out", lambda t, a, b: t.mm(a, b, out=a.new_empty(0)), T(3, 5), T(5, 4), grad=0)
case("bmm", lambda t, a, b: t.bmm(a, b), T(9, 7, 5), T(9, 5, 18), dtypes=NUMBERS)
case("mv", lambda t, a, x: t.mv(a, x), T(11, 37), T(37), dtypes=NUMBERS, tolerance=4)
case("mv_transposed", lambda t, a, x: a.t().mv(x), T(37, 150), T(37), dtypes=NUMBERS, tolerance=4)
case("dot", lambda t, x, y: t.dot(x, y), T(21), T(21), dtypes=NUMBERS, tolerance=4)
case("dot_long", lambda t, x, y: x.dot(y), T(17001, low=0), T(17001, low=0), dtypes=WIDE, grad=1, tolerance=10)
case("vdot", lambda t, x, y: t.vdot(x, y), T(5), T(5), dtypes=COMPLEXES + FLOATS)
case("outer", lambda t, x, y: t.outer(x, y), T(3), T(20), dtypes=NUMBERS)

case("addmm", lambda t, c, a, b: t.addmm(c, a, b, beta=2, alpha=3), T(9), T(7, 5), T(5, 9), dtypes=NUMBERS, tolerance=4)
case("addmm_column", lambda t, c, a, b: c.addmm(a, b, beta=0.5), T(7, 1), T(7, 5), T(5, 70), dtypes=INEXACT)
case("addmm_complex", lambda t, c, a, b: c.addmm(a, b, beta=1j, alpha=2 - 1j), T(), T(3, 5), T(5, 2), dtypes=COMPLEXES)
case("addmm_ignores_nan", lambda t, a, b: a.new_full((3, 4), math.nan).addmm(a, b, beta=0), T(3, 5), T(5, 4))
case("addmm_no_depth", lambda t, c, a, b: c.addmm(a, b, beta=2), T(4), T(3, 0), T(0, 4))
case("addmm_", lambda t, c, a, b: c.clone().addmm_(a, b, alpha=-1), T(3, 4), T(3, 5), T(5, 4))
case("addmv", lambda t, c, a, x: t.addmv(c, a, x, beta=2, alpha=3), T(1), T(6, 5), T(5), dtypes=NUMBERS, tolerance=4)
case("addmv_", lambda t, c, a, x: t.addmv_(c.clone(), a, x), T(6), T(6, 5), T(5))
case("baddbmm", lambda t, c, a, b: t.baddbmm(c, a, b, beta=2), T(2, 1, 4), T(2, 3, 5), T(2, 5, 4), dtypes=NUMBERS)
case("baddbmm_", lambda t, c, a, b: c.clone().baddbmm_(a, b, alpha=2), T(2, 3, 4), T(2, 3, 5), T(2, 5, 4))
case("addbmm", lambda t, c, a, b: t.addbmm(c, a, b, beta=2), T(4), T(2, 3, 5), T(2, 5, 4), dtypes=WIDE)

for left, right in [
    ((5,), (5,)),
    ((5,), (5, 3)),
    ((3, 5), (5,)),
    ((5,), (2, 5, 3)),
    ((2, 3, 5), (5,)),
    ((2, 3, 4, 5), (5, 3)),
    ((4, 5), (2, 5, 3)),
    ((2, 1, 4, 5), (3, 5, 2)),
    ((7, 2, 4, 5), (1, 2, 5, 3)),
    ((0, 4, 5), (5, 3)),
]:
    name = "_by_".join(["x".join(map(str, shape)) for shape in (left, right)])
    case(f"matmul_{name}", lambda t, a, b: a @ b, T(*left), T(*right), dtypes=WIDE)

case("linear", linear, T(7, 5), T(19, 5), T(19), dtypes=NUMBERS, tolerance=2)
case("linear_batched", linear, T(2, 3, 7, 5), T(4, 5), T(4), dtypes=INEXACT, tolerance=4)
case("linear_transposed_batch", lambda t, x, w: linear(t, x.transpose(0, 1), w), T(3, 9, 5), T(4, 5), tolerance=4)
case("linear_one_row", linear, T(1, 1, 83), T(22, 83), T(22), dtypes=INEXACT, tolerance=10)
case("linear_vector", linear, T(5), T(4, 5), T(4), tolerance=2)
case("linear_vector_weight", linear, T(2, 3, 5), T(5))

case("bmm_small", lambda t, a, b: a @ b.mT, T(70, 4, 3), T(70, 2, 3), dtypes=WIDE)
case(
    "baddbmm_small", lambda t, c, a, b: c.baddbmm(a, b, beta=2, alpha=3), T(3, 1), T(64, 3, 4), T(64, 4, 4), tolerance=4
)
case("vdot_long", lambda t, x, y: x.vdot(y), T(9001, low=0), T(9001, low=0), dtypes=COMPLEXES, grad=1, tolerance=10)
case("addmv_complex", lambda t, c, a, x: c.addmv(a, x, beta=1j, alpha=2 - 1j), T(6), T(6, 21), T(21), dtypes=COMPLEXES)
