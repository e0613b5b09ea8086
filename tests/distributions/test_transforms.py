import pickle

import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor import distributions as d
from tests.compare import to_numpy
from tests.distributions.table import assert_agree, ours, tensor

SIMPLE = "Abs CorrCholesky Exp LowerCholesky PositiveDefinite Sigmoid Softmax Softplus StickBreaking Tanh"
TRANSFORMS = {name: lambda d, t, name=name: getattr(d, f"{name}Transform")() for name in SIMPLE.split()} | {
    "Affine": lambda d, t: d.AffineTransform(1.0, -2.0),
    "Affine.events": lambda d, t: d.AffineTransform(t([1, 2, 3]), t([2, -1, 0.5]), event_dim=2),
    "Power": lambda d, t: d.ComposeTransform([d.ExpTransform(), d.PowerTransform(t([2, -1, 0.5]))]),
    "Compose": lambda d, t: d.ComposeTransform([d.TanhTransform(), d.StickBreakingTransform(), d.ExpTransform().inv]),
    "Identity": lambda d, t: d.identity_transform,
    "Independent": lambda d, t: d.IndependentTransform(d.StickBreakingTransform(), 1),
    "Reshape": lambda d, t: d.ReshapeTransform((3, 3), (9,)),
    "Cat": lambda d, t: d.CatTransform([d.ExpTransform(), d.TanhTransform()], -1, [1, 2]),
    "Cat.events": lambda d, t: d.CatTransform([d.ExpTransform(), d.AffineTransform(0, 2, 1)], -1, [1, 2]),
    "Stack": lambda d, t: d.StackTransform([d.ExpTransform(), d.SigmoidTransform()]),
    "Cdf": lambda d, t: d.CumulativeDistributionTransform(d.Normal(t(0.5), t(2))),
}
VALUES = np.random.default_rng(0).normal(size=(2, 3, 3))


def in_both(make):
    return [make(library.distributions, lambda x, library=library: tensor(library, x)) for library in (jt, torch)]


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    mine, theirs = in_both(TRANSFORMS[name])
    x, their_x = tensor(jt, VALUES).requires_grad_(), tensor(torch, VALUES).requires_grad_()
    y, their_y = mine(x), theirs(their_x)
    assert_agree(y, their_y, [x], [their_x])
    assert_agree(mine.inv(y), theirs.inv(their_y), [x], [their_x])
    assert (mine.forward_shape(x.shape), mine.inverse_shape(y.shape)) == (y.shape, x.shape)
    for a, b in ((mine, theirs), (mine.inv, theirs.inv)):
        assert (repr(a), repr(a.domain), repr(a.codomain)) == (repr(b), repr(b.domain), repr(b.codomain))
        assert (a.bijective, a.domain.event_dim, a.codomain.event_dim) == (
            b.bijective,
            b.domain.event_dim,
            b.codomain.event_dim,
        )
    if theirs.bijective:
        assert_agree(mine.log_abs_det_jacobian(x, y), theirs.log_abs_det_jacobian(their_x, their_y), [x], [their_x])
        assert_agree(mine.inv.log_abs_det_jacobian(y, x), -theirs.log_abs_det_jacobian(their_x, their_y), [], [])
    assert mine.inv.inv is mine and mine != d.SoftplusTransform().inv
    assert pickle.loads(pickle.dumps(mine.inv))(y).tolist() == mine.inv(y).tolist()
    cached = mine.with_cache()
    assert cached.inv(cached(x)) is x and cached == mine


NAMED = (
    "boolean corr_cholesky lower_cholesky lower_triangular nonnegative nonnegative_integer one_hot positive "
    "positive_definite positive_semidefinite positive_integer real real_vector simplex square symmetric unit_interval"
)
CONSTRAINTS = [
    *NAMED.split(),
    lambda c: c.less_than(0.5),
    lambda c: c.half_open_interval(0, 1),
    lambda c: c.interval(-1, 3),
    lambda c: c.integer_interval(0, 1),
    lambda c: c.multinomial(1),
    lambda c: c.independent(c.simplex, 1),
    lambda c: c.cat([c.positive, c.unit_interval], -1, [1, 2]),
    lambda c: c.stack([c.positive, c.real, c.less_than(1)], -1),
]
MATRICES = [np.eye(3), np.diag([2, 0, -1]), np.full((3, 3), 1 / 3) + np.eye(3), np.diag([2, 1, 1])]


@pytest.mark.parametrize("make", CONSTRAINTS)
def test_constraints_and_the_transforms_onto_them(make):
    mine, theirs = in_both(lambda d, t: getattr(d.constraints, make) if isinstance(make, str) else make(d.constraints))
    assert (repr(mine), mine.is_discrete, mine.event_dim) == (repr(theirs), theirs.is_discrete, theirs.event_dim)
    for values in (tensor(torch, MATRICES), tensor(torch, VALUES)):
        assert mine.check(ours(values)).tolist() == theirs.check(values).tolist()
    for registry in ("biject_to", "transform_to"):
        try:
            want = getattr(torch.distributions, registry)(theirs)(values)
        except NotImplementedError:
            with pytest.raises(NotImplementedError):
                getattr(d, registry)(mine)
            continue
        got = getattr(d, registry)(mine)(ours(values))
        assert_agree(got, want, [], [])
        assert mine.check(got).all()


@pytest.mark.parametrize("diag", [-2, -1, 0, 1, 2])
def test_triangles(diag):
    matrices = tensor(jt, VALUES)
    packed = d.utils.tril_matrix_to_vec(matrices, diag)
    np.testing.assert_array_equal(to_numpy(packed), VALUES[:, *np.tril_indices(3, diag)])
    np.testing.assert_array_equal(to_numpy(d.utils.vec_to_tril_matrix(packed, diag)), np.tril(VALUES, diag))


@pytest.mark.parametrize("name", ["Affine.events", "Compose", "Independent", "Reshape", "CorrCholesky", "Cat.events"])
@pytest.mark.parametrize("event_dims", [0, 3])
def test_transformed_events(name, event_dims):
    def make(d, t):
        return d.TransformedDistribution(
            d.Independent(d.Normal(t(VALUES), 0.5), event_dims), TRANSFORMS[name](d, t), False
        )

    mine, theirs = in_both(make)
    assert (mine.batch_shape, mine.event_shape) == (theirs.batch_shape, theirs.event_shape)
    torch.manual_seed(0)
    x = theirs.sample((2,))
    assert_agree(mine.log_prob(ours(x)), theirs.log_prob(x), [], [], 1e-7)
