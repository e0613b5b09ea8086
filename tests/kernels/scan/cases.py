import math

from tests.operators.table import ALL, COMPLEXES, NUMBERS, REALS, T, case

ZEROS = [[2.0, 0.0, 3.0, 0.0, 5.0], [0.0, 1.5, 2.0, 3.0, 4.0], [1.0, 2.0, 3.0, 4.0, 0.0]]

case("cumsum", lambda t, x: [x.cumsum(dim) for dim in (0, 1, -1)], T(3, 5, 70), dtypes=ALL, tolerance=4)
case("cumsum across strips", lambda t, x: x.cumsum(1), T(2, 3, 1030), dtypes=ALL)
case("cumprod", lambda t, x: [x.cumprod(dim) for dim in (0, 1, -1)], T(3, 5, 19), dtypes=ALL, tolerance=4)
case("cumprod with zeros", lambda t, x: [x.cumprod(0), x.cumprod(1)], T(values=ZEROS))
case("scans to a dtype", lambda t, x: [x.cumsum(1, dtype=t.float64), x.cumprod(0, dtype=t.int32)], T(3, 20), grad=0)
case("scans in place", lambda t, x: [x.clone().cumsum_(1), x.clone().cumprod_(0)], T(3, 20), dtypes=NUMBERS)
case("scans of one number", lambda t, x: [x.cumsum(0), x.cumprod(-1)], T())
case("scans of nothing", lambda t, x: [x.cumsum(0), x.cumprod(1)], T(3, 0))

PEAKS = [[1.0, 3.0, 3.0, -math.inf, math.nan, 5.0, math.nan, 2.0], [-math.inf, -math.inf, 0, 0, math.inf, 1, 2, 3]]


def extremes(t, x):
    return [[x.cummax(dim), x.cummin(dim)] for dim in (0, -1)]


def log_sums(t, x):
    return [x.logcumsumexp(0), x.logcumsumexp(-1)]


case("running extremes", extremes, T(9, 70), dtypes=(*REALS, "bool"))
case("running extremes of special values", extremes, T(values=PEAKS))
case("logcumsumexp", log_sums, T(5, 300, low=-9, high=9), tolerance=4)
case(
    "complex logcumsumexp", lambda t, x: [each.exp() for each in log_sums(t, x)], T(3, 9), dtypes=COMPLEXES, tolerance=9
)
case("logcumsumexp of special values", log_sums, T(values=PEAKS), grad=0)
case("other scans of one number", lambda t, x: [extremes(t, x), log_sums(t, x)], T())
case("other scans of nothing", lambda t, x: [extremes(t, x), log_sums(t, x)], T(3, 0))
