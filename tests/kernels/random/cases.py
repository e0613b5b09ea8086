"""What the samplers have that is not random. The tests beside this check their distributions."""

from tests.operators.table import FLOATS, T, case

SHAPES, SHARES = T(40, low=1, high=5), T(40, low=0.2, high=0.8)


def like_its_shape(draws):
    return draws.new_zeros(draws.shape)


for name in ("cauchy_", "log_normal_", "geometric_"):
    case(name, lambda t, x, name=name: like_its_shape(getattr(x.clone(), name)(0.5)), SHAPES, grad=0)
for name in ("poisson", "_standard_gamma", "_sample_dirichlet"):
    case(name, lambda t, x, name=name: like_its_shape(getattr(t, name)(x)), SHAPES, dtypes=FLOATS[:2], grad=0)
case("poisson at zero", lambda t, x: t.poisson(x * 0), SHAPES)
case(
    "binomial of certain trials",
    lambda t, x, p: t.binomial(x.ceil(), p.round()),
    SHAPES,
    SHARES,
    dtypes=FLOATS[:2],
    grad=0,
)
# PyTorch's slopes are fits, with errors of about 1e-3.
case(
    "_standard_gamma_grad",
    lambda t, a, x: t._standard_gamma_grad(a, x),
    SHAPES,
    SHAPES,
    dtypes=FLOATS[:1],
    grad=0,
    tolerance=100,
)
case(
    "_dirichlet_grad",
    lambda t, x, a: t._dirichlet_grad(x, a, a + 2),
    SHARES,
    SHAPES,
    dtypes=FLOATS[:1],
    grad=0,
    tolerance=100,
)
for name in ("feature_dropout", "alpha_dropout", "feature_alpha_dropout"):
    case(
        f"{name} of all or nothing",
        lambda t, x, name=name: [getattr(t, name)(x, p, True) * 1 for p in (0, 1)],
        T(2, 3, 4),
    )
