from tests.operators.table import ALL, NUMBERS, T, case

ZEROS = [[2.0, 0.0, 3.0, 0.0, 5.0], [0.0, 1.5, 2.0, 3.0, 4.0], [1.0, 2.0, 3.0, 4.0, 0.0]]

case("cumsum", lambda t, x: [x.cumsum(dim) for dim in (0, 1, -1)], T(3, 5, 70), dtypes=ALL, tolerance=4)
case("cumsum across strips", lambda t, x: x.cumsum(1), T(2, 3, 1030), dtypes=ALL)
case("cumprod", lambda t, x: [x.cumprod(dim) for dim in (0, 1, -1)], T(3, 5, 19), dtypes=ALL, tolerance=4)
case("cumprod with zeros", lambda t, x: [x.cumprod(0), x.cumprod(1)], T(values=ZEROS))
case("scans to a dtype", lambda t, x: [x.cumsum(1, dtype=t.float64), x.cumprod(0, dtype=t.int32)], T(3, 20), grad=0)
case("scans in place", lambda t, x: [x.clone().cumsum_(1), x.clone().cumprod_(0)], T(3, 20), dtypes=NUMBERS)
case("scans of one number", lambda t, x: [x.cumsum(0), x.cumprod(-1)], T())
case("scans of nothing", lambda t, x: [x.cumsum(0), x.cumprod(1)], T(3, 0))
