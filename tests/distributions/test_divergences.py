import numpy as np
import pytest
import torch
from scipy import integrate

import jittensor as jt
from jittensor import distributions as d
from tests.compare import to_numpy
from tests.distributions.table import CASES, INF, assert_agree, both, gram, named, tensor

PAIRS = [(p.__name__, q.__name__) for p, q in torch.distributions.kl._KL_REGISTRY if p.__name__ in CASES]
PAIRS += [(name, name) for name in ("LogNormal", "Chi2", "Bernoulli.logits", "Categorical.logits")]
# Parameters that keep p inside the support of q, where the table's do not.
NARROW = {"Uniform": (named("Uniform"), [0.55, 0.3], [0.6, 0.9])}
WIDE = {
    "Uniform": (named("Uniform"), [-0.5, -1.0], [1.5, 3.0]),
    "Pareto": (named("Pareto"), [0.2, 0.1], [1.5, 3.0]),
    "Binomial": (named("Binomial", 7), [0.5, 0.1]),
    "TransformedDistribution": (CASES["TransformedDistribution"][0], -0.4, tuple(CASES["TransformedDistribution"][2])),
}


def shifted(case):
    return (case[0], *[values if isinstance(values, tuple) else np.array(values) * 0.9 for values in case[1:]])


def compare(p_case, q_case):
    ((p, p_ours), (their_p, p_theirs)), ((q, q_ours), (their_q, q_theirs)) = both(p_case), both(q_case)
    want = torch.distributions.kl_divergence(their_p, their_q)
    assert_agree(d.kl_divergence(p, q), want, p_ours + q_ours, p_theirs + q_theirs, 1e-8)


@pytest.mark.parametrize(("p", "q"), PAIRS)
def test_every_pair_of_pytorchs(p, q):
    compare(NARROW.get(p, CASES[p]), WIDE.get(q) or shifted(CASES[q]))
    if {p, q} & {"Uniform", "Pareto"}:
        compare(CASES[p], shifted(CASES[q]))


@pytest.mark.parametrize(
    ("make", "p", "q"),
    [
        (named("Bernoulli"), (0.0, 0.0, 1.0, 1.0, 0.5, 0.5), (0.0, 1.0, 0.0, 1.0, 0.0, 1.0)),
        (named("Categorical"), ((0.0, 1.0), (0.5, 0.5), (0.0, 1.0)), ((0.0, 1.0), (0.0, 1.0), (0.5, 0.5))),
        (named("Categorical", keyword="logits"), ((-INF, 1.0), (0.5, 0.5)), ((-INF, 1.0), (-INF, 1.0))),
        (lambda d, n: d.Binomial(n, 0.3), (4.0, 5.0), (4.0, 4.0)),
        (lambda d, m: d.MultivariateNormal(m[..., 0], gram(m)), (np.eye(2) + 1,), ((np.eye(2),), (np.eye(2) * 2,))),
    ],
)
def test_edges(make, p, q):
    compare((make, p), (make, q))


def test_a_uniform_and_a_continuous_bernoulli_on_the_same_interval_are_finitely_apart():
    flat, tilted = d.Uniform(tensor(jt, 0), 1), d.ContinuousBernoulli(tensor(jt, 0.8))
    x = np.linspace(0, 1, 201)
    log_density = to_numpy(tilted.log_prob(tensor(jt, x)))
    assert d.kl_divergence(flat, tilted).item() == pytest.approx(-integrate.simpson(log_density, x=x))
    assert d.kl_divergence(tilted, flat).item() == pytest.approx(
        integrate.simpson(np.exp(log_density) * log_density, x=x)
    )


@pytest.mark.parametrize("name", ["Bernoulli", "Beta", "Dirichlet", "Exponential", "Gamma", "Normal", "Wishart"])
def test_natural_parameters_give_the_entropy_and_its_gradient(name):
    (mine, our_parameters), (theirs, their_parameters) = both(CASES[name])
    got = mine._tangent_at([0.0] * len(mine._natural_params))
    if name in ("Beta", "Dirichlet"):  # their carrier measure is not constant
        got = mine._tangent_at([1.0] * len(mine._natural_params))
    assert_agree(got, theirs.entropy(), our_parameters, their_parameters, 1e-6)


def test_the_rule_for_exponential_families_on_a_batch_of_matrices():
    """PyTorch's own rule sums this batch, so the closed form is the reference."""
    ((p, p_ours), (a, p_theirs)), ((q, q_ours), (b, q_theirs)) = both(CASES["Wishart"]), both(shifted(CASES["Wishart"]))
    ratio, m, n = b.precision_matrix @ a.covariance_matrix, a.df / 2, b.df / 2
    digammas = (m[:, None] - torch.arange(3) / 2).digamma().sum(-1)
    want = (
        m * (ratio.diagonal(0, 1, 2).sum(-1) - 3)
        - n * ratio.logdet()
        + n.mvlgamma(3)
        - m.mvlgamma(3)
        + (m - n) * digammas
    )
    assert_agree(d.kl_divergence(p, q), want, p_ours + q_ours, p_theirs + q_theirs)


def test_the_most_specific_rule_wins_and_a_tie_warns():
    class Left(d.Normal):
        pass

    class Right(d.Normal):
        pass

    p, q = Left(0, 1), Right(0, 1)
    assert d.kl_divergence(p, q).item() == 0
    d.register_kl(Left, d.Normal)(lambda p, q: "left")
    assert d.kl_divergence(p, q) == "left"
    d.register_kl(d.Normal, Right)(lambda p, q: "right")
    with pytest.warns(RuntimeWarning, match=r"register_kl\(Left, Right\)"):
        assert d.kl_divergence(p, q) == "left"
    for other in (d.Cauchy(0, 1), d.Poisson(1)):
        with pytest.raises(NotImplementedError, match="p type Left"):
            d.kl_divergence(p, other)
