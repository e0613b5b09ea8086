"""Values, shapes and gradients beside PyTorch's."""

import inspect
import pickle

import numpy as np
import pytest
import torch

import jittensor as jt
from tests.compare import to_numpy
from tests.distributions.table import CASES, INF, assert_agree, both, build, named, ours, tensor

QUERIES = {
    **{name: lambda d, x, q, name=name: getattr(d, name) for name in ("mean", "mode", "variance", "stddev")},
    "log_prob": lambda d, x, q: d.log_prob(x),
    "cdf": lambda d, x, q: d.cdf(x),
    "icdf": lambda d, x, q: d.icdf(q),
    "entropy": lambda d, x, q: d.entropy(),
    "enumerate_support": lambda d, x, q: d.enumerate_support(),
    "enumerate_support(False)": lambda d, x, q: d.enumerate_support(False),
}
ATTRIBUTES = "probs logits scale_tril covariance_matrix precision_matrix loc scale concentration rate df total_count"
# PyTorch approximates Bessel functions.
COARSE = {"VonMises": 1e-6}
# The manual lists these as differences, and other tests check them.
DIFFERENT = {("Kumaraswamy", "mode")}


def pytest_generate_tests(metafunc):
    if "dtype" in metafunc.fixturenames:
        metafunc.parametrize("dtype", ["float64", "float32"] if metafunc.config.getoption("--full") else ["float64"])


@pytest.mark.parametrize("name", CASES)
def test_formulas(name, dtype):
    (a, our_parameters), (b, their_parameters) = both(CASES[name], dtype)
    tolerance = COARSE.get(name, 1e-9) if dtype == "float64" else 2e-3
    torch.manual_seed(0)
    x, q = b.sample((3,)), tensor(torch, [[0.2, 0.9], [0.6, 0.01]], dtype)
    for attribute in ("batch_shape", "event_shape", "has_rsample", "has_enumerate_support"):
        assert getattr(a, attribute) == getattr(b, attribute)
    assert (type(a.support).__name__, a.support.event_dim) == (type(b.support).__name__, b.support.event_dim)
    assert list(a.arg_constraints) == list(b.arg_constraints)
    held = {key: lambda d, x, q, key=key: getattr(d, key) for key in ATTRIBUTES.split()}
    for query, ask in (QUERIES | {k: v for k, v in held.items() if torch.is_tensor(getattr(b, k, None))}).items():
        try:
            want = ask(b, x, q)
        except NotImplementedError:
            with pytest.raises(NotImplementedError):
                ask(a, ours(x), ours(q))
            continue
        if (name, query) not in DIFFERENT:
            # Neither library differentiates the incomplete gamma function by its first argument.
            parameters = [] if query == "cdf" and name in ("Gamma", "Chi2", "InverseGamma") else their_parameters
            got = ask(a, ours(x), ours(q))
            got, want = (got.to(getattr(jt, dtype)), want.to(getattr(torch, dtype))) if query == "mode" else (got, want)
            assert_agree(got, want, our_parameters, parameters, tolerance, query)
    for shape in ((), (4, 1)):
        got, want = a.sample(shape), b.sample(shape)
        assert (got.shape, got.dtype, got.requires_grad) == (want.shape, ours(want).dtype, False)


@pytest.mark.parametrize("name", CASES)
def test_expanding_and_pickling_keep_the_distribution(name):
    d, _ = build(jt, CASES[name])
    jt.manual_seed(0)
    x = d.sample((4,))
    want = to_numpy(d.log_prob(x))
    wide = d.expand((4, *d.batch_shape))
    assert (type(wide), wide.batch_shape, wide.sample((5,)).shape) == (type(d), want.shape, (5, *x.shape))
    np.testing.assert_allclose(to_numpy(wide.log_prob(x)), want, 1e-12)
    with jt.no_grad():
        make, *given = CASES[name]
        plain = make(jt.distributions, *[tensor(jt, values) for values in given])
    np.testing.assert_array_equal(to_numpy(pickle.loads(pickle.dumps(plain)).log_prob(x)), want)


def test_the_table_covers_every_class_with_pytorchs_signature():
    assert sorted(jt.distributions.__all__) == sorted(torch.distributions.__all__)
    for name in torch.distributions.__all__:
        mine, theirs = getattr(jt.distributions, name), getattr(torch.distributions, name)
        if isinstance(theirs, type):
            a, b = ([(p.name, p.default) for p in inspect.signature(c).parameters.values()] for c in (mine, theirs))
            assert a == b, name
            assert all(base.__name__ in {c.__name__ for c in mine.__mro__} | {"Generic"} for base in theirs.__mro__)
            if issubclass(theirs, torch.distributions.Distribution):
                assert name in {*CASES, "Distribution", "ExponentialFamily"}


MASKED = (0.5, -INF, 1.0)
EDGES = [
    (named("Bernoulli"), [(0.0, 1.0, 0.5)], [[0], [1]]),
    (named("Bernoulli", keyword="logits"), [(-200.0, 200.0)], [[0], [1]]),
    (named("Binomial"), [(3.0, 3.0), (0.0, 1.0)], [[0], [1], [3]]),
    (named("Binomial"), [(0.0,), (0.3,)], [0]),
    (named("NegativeBinomial"), [(0.0, 2.0), (0.5, 0.0)], [[0], [2]]),
    (named("Geometric"), [(1.0, 1e-6)], [[0], [2]]),
    (named("Poisson"), [(0.0, 1e6)], [[0], [2]]),
    (named("Categorical"), [(0.0, 1.0, 0.0)], [0, 1]),
    (named("Categorical", keyword="logits"), [MASKED], [0, 1]),
    (named("OneHotCategorical", keyword="logits"), [MASKED], [[0, 1, 0], [1, 0, 0]]),
    (named("Multinomial", 3, keyword="logits"), [MASKED], [[1, 0, 2], [1, 1, 1], [0, 0, 1]]),
    (named("Beta"), [(0.5, 1.0, 2.0, 1.0), (0.5, 1.0, 1.0, 3.0)], [[0], [1]]),
    (named("Gamma"), [(0.5, 1.0, 2.0), (2.0,)], [0]),
    (named("Uniform"), [(0.0,), (2.0,)], [0, 2]),
    (named("StudentT"), [(0.5, 1.0, 2.0)], [1e6]),
    (named("Pareto"), [(2.0,), (0.5, 1.0, 2.0)], [2]),
    (named("InverseGamma"), [(0.5, 1.0, 2.0), (2.0,)], [2]),
    (named("GeneralizedPareto"), [(0.0,), (1.0,), (-1.0, 0.0, 0.5, 1.0)], [[0], [1]]),
    (named("ContinuousBernoulli"), [(0.0, 0.5, 1.0)], [[0], [0.3], [1]]),
    (named("HalfNormal"), [(2.0,)], [0]),
]


@pytest.mark.parametrize(("make", "parameters", "values"), EDGES, ids=[edge[0].name for edge in EDGES])
def test_edges(make, parameters, values):
    (a, _), (b, _) = both((make, *parameters))
    assert a.support.check(a.sample((20,))).all()
    for query in ("log_prob", "mean", "mode", "variance", "entropy"):
        try:
            want = to_numpy(QUERIES[query](b, tensor(torch, values), None))
        except NotImplementedError:
            continue
        got = to_numpy(QUERIES[query](a, tensor(jt, values), None))
        np.testing.assert_allclose(got, want, 1e-6, 1e-9, err_msg=query)


def test_masked_logits_pass_finite_gradients():
    logits = tensor(jt, MASKED).requires_grad_()
    p, q = jt.distributions.Categorical(logits=logits), jt.distributions.Categorical(logits=logits.detach() * 2)
    (p.entropy() + p.log_prob(jt.tensor(0)) + jt.distributions.kl_divergence(p, q)).backward()
    kept = tensor(torch, MASKED[::2]).requires_grad_()
    p, q = torch.distributions.Categorical(logits=kept), torch.distributions.Categorical(logits=kept.detach() * 2)
    (p.entropy() + p.log_prob(torch.tensor(0)) + torch.distributions.kl_divergence(p, q)).backward()
    np.testing.assert_allclose(to_numpy(logits.grad), np.insert(to_numpy(kept.grad), 1, 0), 1e-12)


def test_the_mode_of_a_kumaraswamy_is_its_peak():
    d = jt.distributions.Kumaraswamy(tensor(jt, 2.0), tensor(jt, 5.0))
    peak = d.mode.requires_grad_()
    assert jt.autograd.grad(d.log_prob(peak), peak)[0].item() == pytest.approx(0, abs=1e-12)


def test_infinite_logits_of_a_binomial_give_the_limit():
    d = jt.distributions.Binomial(3, logits=tensor(jt, [-INF, INF]))
    assert d.log_prob(tensor(jt, [[0], [3]])).tolist() == [[0, -INF], [-INF, 0]]
