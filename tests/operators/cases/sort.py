import math

from tests.operators.table import REALS, T, case

ORDERED = (*REALS, "bool")
SPECIAL = [math.nan, 0.0, -0.0, math.inf, -math.nan, 1.0, -math.inf, 0.0, -0.0, -1.0]


def both_ways(t, x):
    return [x.sort(stable=True, dim=dim, descending=flag) for dim in range(x.ndim or 1) for flag in (False, True)]


case("sort", both_ways, T(3, 17, 40), dtypes=ORDERED)
case("sort long rows", both_ways, T(2, 700, low=-100, high=100), dtypes=ORDERED, grad=0)
case("sort special values", both_ways, T(values=SPECIAL), grad=0)
case("sort many special values", both_ways, T(values=SPECIAL * 30), grad=0)
case("sort one number", both_ways, T())
case("sort nothing", both_ways, T(3, 0))
case("argsort", lambda t, x: [x.argsort(stable=True), x.argsort(dim=0, descending=True, stable=True)], T(5, 9), grad=0)
case("msort", lambda t, x: t.msort(x), T(9, 5), dtypes=("float32", "float64"))
case("topk", lambda t, x: [x.topk(3), x.topk(4, 0, False), x.topk(0)], T(6, 300), dtypes=("float32", "float64"))
case("topk values", lambda t, x: [x.topk(k).values for k in (1, 70, 900)], T(2, 900, low=-99), dtypes=REALS, grad=0)
