import math

from tests.operators.table import ALL, FLOATS, INEXACT, REALS, T, case

NAN, INF = math.nan, math.inf
ORDERED = (*REALS, "bool")
TIES = [[1.0, 3.0, 3.0, 0.0, 0.0], [2.0, 2.0, 2.0, 2.0, 2.0], [0.0, -1.0, 4.0, -1.0, 1.0]]
SPECIAL = [[1.0, NAN, 3.0, NAN, 0.0, 2.0], [-INF] * 6, [INF, 1.0, INF, 0.0, 0.0, 2.0], [1.0, -INF, INF, 2.0, 0.0, 1.0]]
DIMS = (None, 0, 1, -1, (0, 2), (1, 2), (0, 1))


def over_dims(name, dims=DIMS, **options):
    return lambda t, x: [getattr(t, name)(x, dim=dim, keepdim=i % 2 == 1, **options) for i, dim in enumerate(dims)]


def norms(orders, dims):
    return lambda t, x: [t.ops.aten.linalg_vector_norm(x, order, dim) for order in orders for dim in dims]


for name, dtypes in (("sum", ALL), ("mean", INEXACT), ("nansum", ORDERED), ("var", INEXACT), ("std", INEXACT)):
    case(name, over_dims(name), T(3, 19, 70), dtypes=dtypes, tolerance=20)
for name in ("var_mean", "std_mean"):
    case(name, over_dims(name, correction=0.5), T(3, 19, 70), dtypes=INEXACT, tolerance=4)
for name in ("amax", "amin"):
    case(name, over_dims(name, ((), *DIMS[1:])), T(3, 19, 70), dtypes=ORDERED)
for name in ("max", "min"):
    case(f"{name} along", over_dims(name, (0, 1, -1)), T(3, 19, 70), dtypes=ORDERED)
    case(f"{name} whole", lambda t, x, name=name: getattr(t, name)(x), T(19, 70), dtypes=ORDERED)
    case(f"arg{name}", over_dims(f"arg{name}", DIMS[:4]), T(3, 19, 70), dtypes=REALS, grad=0)
for name in ("any", "all"):
    case(name, over_dims(name, (0, 1, -1, (0, 2), ())), T(3, 2, 70, low=0), dtypes=ALL, grad=0)
case("any and all whole", lambda t, x: [x.any(), x.all(), (x * 0).any(), (x == x).all()], T(5, 70), dtypes=ALL, grad=0)
case("aminmax", over_dims("aminmax", DIMS[:4]), T(3, 19, 70), dtypes=ORDERED)
case("prod", over_dims("prod", (0, 1, -1)), T(3, 5, 19, low=0.5, high=1.5), dtypes=ALL, tolerance=10)
case("prod whole", lambda t, x: x.prod(), T(3, 4), dtypes=ALL, tolerance=10)
case("prod with zeros", lambda t, x: [x.prod(0), x.prod(1), x[2].prod()], T(values=TIES))
case("count_nonzero", lambda t, x: [t.count_nonzero(x, dim) for dim in DIMS], T(3, 19, 70), dtypes=ALL, grad=0)
case("logsumexp", over_dims("logsumexp", DIMS[1:]), T(3, 19, 70), dtypes=ALL, tolerance=4)
case("logsumexp of large numbers", over_dims("logsumexp", (0, 1)), T(5, 20, low=-3000, high=3000))
case("vector_norm", norms((2, 1, 0, INF, -INF, 3, 0.5, -1), ([0], [1])), T(5, 19), dtypes=INEXACT, tolerance=4)
case("vector_norm with zeros", norms((2, 1, INF, 3, 0.5), ([0], [1])), T(values=TIES), grad=1)
case("norm", lambda t, x: [x.norm(), t.norm(x, "fro", (0, 2), True), x.norm(1, 1)], T(3, 4, 5), dtypes=INEXACT)
case("var with a flag", lambda t, x: [x.var(False), x.std(1, False, True), t.var_mean(x, True)], T(4, 9))
case("sum to a dtype", lambda t, x: [x.sum(1, dtype=d) for d in (t.float64, t.int32, t.bool)], T(4, 40, low=0), grad=0)
case("mean to a dtype", lambda t, x: x.mean(0, dtype=t.float64), T(4, 40), dtypes=ORDERED)
case("sum of an expanded tensor", lambda t, x: [x.expand(6, 5, 20).sum(dim) for dim in DIMS], T(5, 1), tolerance=10)
case("reductions of ties", lambda t, x: [x.amax(1), x.amin(0), x.max(), x.min(1), x.argmax(1)], T(values=TIES))
case(
    "reductions of special values",
    lambda t, x: [[f(x, dim) for dim in (0, 1)] for f in (t.amax, t.min, t.max, t.sum, t.nansum, t.logsumexp, t.var)],
    T(values=SPECIAL),
    grad=0,
)
case(
    "reductions of one number",
    lambda t, x: [x.sum(0), x.mean(), x.prod(-1), x.max(0), x.amin(), x.argmax(), x.var(unbiased=False), x.any(0)],
    T(),
)
case(
    "reductions of nothing",
    lambda t, x: [x.sum(1), x.mean(1), x.prod(1), x.amax(0), x.var(1), x.all(1), x.logsumexp(1), x.norm()],
    T(3, 0, 2),
    dtypes=FLOATS,
    grad=0,
)
case(
    "equal and allclose",
    lambda t, x, y: [x.equal(x), x.equal(y), x.equal(x[0]), x.allclose(y), x.allclose(y, atol=9)],
    T(4, 9),
    T(4, 9),
    dtypes=ALL,
    grad=0,
    meta=False,
)
case("nanmean", lambda t, x: [(x * (x > -1) / (x > -1)).nanmean(dim) for dim in (None, 1)], T(5, 70), grad=0)
case("nanmean of numbers", lambda t, x: [x.nanmean(0), x.nanmean((0, 1), True, dtype=t.float64)], T(5, 70))
case("nanmean with a NaN", lambda t, x: x.nanmean(1), T(values=[[1.0, float("nan"), 3.0], [1.0, 2.0, 4.0]]))
case(
    "hash_tensor",
    lambda t, x: [x.hash_tensor(dim).view(t.int64) for dim in ((), 0, 1)],
    T(9, 70),
    dtypes=("float32", "float64", "float16", "int64", "int8", "bool"),
    grad=0,
)
