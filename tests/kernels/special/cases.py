from tests.operators.table import FLOATS, INEXACT, T, case

WIDE, DOUBLE = FLOATS[:2], FLOATS[1:2]
X, POSITIVE, CHANCE = T(3, 37, low=-3, high=3), T(3, 37, low=0.5, high=9), T(3, 37, low=0.05, high=0.95)
SHAPE, DEGREE = T(37, low=1.5, high=15, constant=True), T(37, low=-2, high=7)


def each(names, *inputs, **options):
    for name in names.split():
        case(f"special.{name}", lambda t, *tensors, name=name: getattr(t.special, name)(*tensors), *inputs, **options)


each("erfc", X, dtypes=(*FLOATS, "int64"))
each("ndtr i0 i0e i1 i1e erfcx log_ndtr", X, dtypes=WIDE)
each("sinc", X, dtypes=INEXACT, tolerance=4)
each("entr", POSITIVE)
# PyTorch's trigamma has only nine digits.
each("gammaln digamma", POSITIVE, tolerance=10)
each("erfinv logit", CHANCE)
each("ndtri", CHANCE, dtypes=WIDE)
each("xlog1py", X, POSITIVE)
each("gammainc gammaincc zeta", SHAPE, POSITIVE, dtypes=WIDE)
# Further out, PyTorch's J, Y and Ai have only six digits.
each("modified_bessel_i0 modified_bessel_i1 bessel_j0 bessel_j1 spherical_bessel_j0", X, dtypes=WIDE, grad=1)
each("modified_bessel_k0 modified_bessel_k1 bessel_y0 bessel_y1 airy_ai", CHANCE, dtypes=WIDE, grad=1)
each("scaled_modified_bessel_k0 scaled_modified_bessel_k1", POSITIVE, dtypes=WIDE, grad=1)
for family, dtype in (("chebyshev_polynomial", "float64"), ("shifted_chebyshev_polynomial", "float32")):
    each(" ".join(f"{family}_{kind}" for kind in "tuvw"), CHANCE, DEGREE, dtypes=[dtype], grad=1)
each("hermite_polynomial_h hermite_polynomial_he", CHANCE, DEGREE, dtypes=WIDE, grad=1, tolerance=4)
each("laguerre_polynomial_l legendre_polynomial_p", CHANCE, DEGREE, dtypes=WIDE, grad=1)
for order in (1, 2):
    case(f"polygamma {order}", lambda t, x, order=order: t.polygamma(order, x), POSITIVE, dtypes=WIDE, tolerance=10)
case("polygamma_", lambda t, x: x.clone().polygamma_(2), POSITIVE, dtypes=WIDE)
case("mvlgamma", lambda t, x: t.mvlgamma(x + 1, 3), POSITIVE, dtypes=WIDE, tolerance=10)
case("logit with eps", lambda t, x: t.logit(x, 0.25), CHANCE)
case(
    "zeta of numbers", lambda t, x: (t.special.zeta(2.5, x), t.special.zeta(x.detach() + 1, 2)), POSITIVE, dtypes=DOUBLE
)
case("xlog1py of numbers", lambda t, x: (t.special.xlog1py(2.5, x), t.special.xlog1py(x, 2)), POSITIVE, dtypes=DOUBLE)
case(
    "polynomials of numbers",
    lambda t, n: (t.special.chebyshev_polynomial_u(0.3, n), t.special.legendre_polynomial_p(n / 7, 4)),
    DEGREE,
    dtypes=DOUBLE,
    grad=0,
)
case(
    "special names of other operators",
    lambda t, x: (
        [getattr(t.special, name)(x) for name in ("erf", "exp2", "expit", "expm1", "log1p", "psi", "round")]
        + [getattr(t.special, name)(x, 1) for name in ("softmax", "log_softmax", "logsumexp", "multigammaln", "xlogy")]
    ),
    POSITIVE,
    dtypes=DOUBLE,
    grad=0,
)
