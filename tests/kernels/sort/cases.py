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

SINGLE_AND_DOUBLE = ("float32", "float64")
HOLES = [[3.0, math.nan, 1.0, 1.0, math.nan, 2.0], [2.0, 2.0, 0.5, 2.0, 7.0, -1.0]]
INTERPOLATIONS = ("linear", "lower", "higher", "midpoint", "nearest")


def medians(t, x):
    return [x.median(), x.nanmedian(), x.median(0), x.nanmedian(-1, True), x.median(-1)]


def quantiles(t, x, q):
    return [
        [x.quantile(q, -1, interpolation=each), x.nanquantile(q, keepdim=True, interpolation=each)]
        for each in INTERPOLATIONS
    ]


case("median", medians, T(5, 3, 100), dtypes=REALS)
case("median with NaNs", medians, T(values=HOLES))
case("median of one number", medians, T())
case("median of nothing", lambda t, x: [x.median(), x.nanmedian(), x.median(1)], T(0, 3), grad=0)
case("kthvalue", lambda t, x: [x.kthvalue(70), x.kthvalue(1, 0, True)], T(4, 90), dtypes=SINGLE_AND_DOUBLE)
case("mode", lambda t, x: [x.mode(), x.mode(0, True)], T(7, 16), dtypes=("int64", "float32", "float64", "bool"))
case("mode with ties", lambda t, x: x[1].mode(), T(values=HOLES))
case("quantile", quantiles, T(3, 80), T(2, low=0, high=1), dtypes=SINGLE_AND_DOUBLE)
case("quantile with NaNs", quantiles, T(values=HOLES), T(values=[0, 0.3, 0.5, 1]), dtypes=SINGLE_AND_DOUBLE, grad=0)
case("one quantile", lambda t, x: [x.quantile(0.3), x.nanquantile(0.9, 0)], T(9, 4), dtypes=SINGLE_AND_DOUBLE)
