"""Every distribution, with parameters for a batch of two, built in either library."""

import math

import numpy as np
import torch

import jittensor
from tests.compare import to_numpy

INF = math.inf
REAL, POSITIVE, LARGE, CHANCE = [-0.7, 1.2], [0.6, 2.5], [5.5, 3.2], [0.3, 0.85]
WEIGHTS, SCORES = [[1.0, 2.0, 5.0], [0.3, 0.6, 0.1]], [[0.5, -1.0, 2.0], [0.0, 0.3, -0.4]]
LOWER = [[1.0, 0.0, 0.0], [0.5, 2.0, 0.0], [-0.3, 0.4, 0.7]]
FACTOR = [[1.0, 0.2], [0.5, -1.0], [-0.3, 0.4]]


def gram(lower):
    return lower @ lower.mT


def named(name, *fixed, keyword=None):
    """Builds that class from the fixed and then the given parameters, of which the last may go by a keyword."""

    def make(d, *given):
        if keyword:
            return getattr(d, name)(*fixed, *given[:-1], **{keyword: given[-1]})
        return getattr(d, name)(*fixed, *given)

    make.name = name
    return make


PLAIN = {
    "Bernoulli": [CHANCE], "Beta": [LARGE, POSITIVE], "Binomial": [(7.0, 7.0), CHANCE], "Categorical": [WEIGHTS],
    "Cauchy": [REAL, POSITIVE], "Chi2": [LARGE], "ContinuousBernoulli": [[0.47, 0.85]], "Dirichlet": [WEIGHTS],
    "Exponential": [POSITIVE], "FisherSnedecor": [LARGE, [9.0, 3.0]], "Gamma": [POSITIVE, LARGE],
    "GeneralizedPareto": [REAL, POSITIVE, [-0.4, 0.7]], "Geometric": [CHANCE], "Gumbel": [REAL, POSITIVE],
    "HalfCauchy": [POSITIVE], "HalfNormal": [POSITIVE], "InverseGamma": [LARGE, POSITIVE],
    "Kumaraswamy": [LARGE, POSITIVE], "Laplace": [REAL, POSITIVE], "LogNormal": [REAL, POSITIVE],
    "LogisticNormal": [SCORES, WEIGHTS], "LowRankMultivariateNormal": [SCORES, FACTOR, WEIGHTS[0]],
    "NegativeBinomial": [LARGE, CHANCE], "Normal": [REAL, POSITIVE], "OneHotCategorical": [WEIGHTS],
    "OneHotCategoricalStraightThrough": [WEIGHTS], "Pareto": [POSITIVE, LARGE], "Poisson": [LARGE],
    "RelaxedBernoulli": [0.9, CHANCE], "RelaxedOneHotCategorical": [0.9, WEIGHTS],
    "StudentT": [[1.5, 6.0], REAL, POSITIVE], "Uniform": [[0.1, 0.7], [0.6, 2.5]], "VonMises": [REAL, POSITIVE],
    "Weibull": [POSITIVE, LARGE],
}  # fmt: skip
# A name, the function that builds the distribution, and its parameters. Those in tuples take no gradient.
CASES = {name: (named(name), *parameters) for name, parameters in PLAIN.items()} | {
    "Bernoulli.logits": (named("Bernoulli", keyword="logits"), REAL),
    "Binomial.logits": (named("Binomial", 30, keyword="logits"), REAL),
    "Categorical.logits": (named("Categorical", keyword="logits"), SCORES),
    "ContinuousBernoulli.logits": (named("ContinuousBernoulli", keyword="logits"), [-3.0, 0.1]),
    "Geometric.logits": (named("Geometric", keyword="logits"), REAL),
    "NegativeBinomial.logits": (named("NegativeBinomial", keyword="logits"), LARGE, REAL),
    "Multinomial": (named("Multinomial", 6), WEIGHTS),
    "LKJCholesky": (named("LKJCholesky", 3), POSITIVE),
    "MultivariateNormal": (lambda d, loc, m: d.MultivariateNormal(loc, gram(m)), SCORES, LOWER),
    "MultivariateNormal.precision": (lambda d, loc, m: d.MultivariateNormal(loc, None, gram(m)), SCORES, LOWER),
    "MultivariateNormal.tril": (
        lambda d, loc, m: d.MultivariateNormal(loc, scale_tril=m.tril()), SCORES[0], [LOWER, gram(np.array(LOWER))],
    ),
    "Wishart": (lambda d, df, m: d.Wishart(df, gram(m)), [6.5, 3.5], LOWER),
    "Independent": (lambda d, *given: d.Independent(d.Normal(*given), 1), SCORES, WEIGHTS),
    "MixtureSameFamily": (
        lambda d, w, *given: d.MixtureSameFamily(d.Categorical(w), d.Normal(*given)), WEIGHTS, SCORES, WEIGHTS,
    ),
    "MixtureSameFamily.vectors": (
        lambda d, w, *given: d.MixtureSameFamily(d.Categorical(w), d.Independent(d.Normal(*given), 1)),
        CHANCE, SCORES, WEIGHTS,
    ),
    "TransformedDistribution": (
        lambda d, loc, a: d.TransformedDistribution(d.Normal(loc, 0.5), [d.TanhTransform(), d.AffineTransform(1, a)]),
        0.3, REAL,
    ),
}  # fmt: skip


def tensor(library, values, dtype="float64"):
    return library.tensor(np.array(values, float), dtype=getattr(library, dtype))


def build(library, case, dtype="float64"):
    """The distribution, and the parameters that take gradients."""
    make, *given = case
    parameters = [tensor(library, values, dtype).requires_grad_(not isinstance(values, tuple)) for values in given]
    return make(library.distributions, *parameters), [value for value in parameters if value.requires_grad]


def both(case, dtype="float64"):
    return build(jittensor, case, dtype), build(torch, case, dtype)


def ours(theirs):
    return jittensor.tensor(to_numpy(theirs))


def gradients(library, result, parameters):
    """Those of a weighted sum of the result."""
    if not result.requires_grad:
        return [library.zeros_like(value) for value in parameters]
    weights = library.tensor(np.linspace(0.5, 1.5, result.numel()).reshape(result.shape), dtype=result.dtype)
    found = library.autograd.grad(result, parameters, weights, retain_graph=True, allow_unused=True)
    return [library.zeros_like(value) if grad is None else grad for grad, value in zip(found, parameters, strict=True)]


def assert_agree(got, want, our_parameters, their_parameters, tolerance=1e-9, note=""):
    """The same values and, where those are all finite, the same gradients."""
    assert (tuple(got.shape), str(got.dtype).split(".")[1]) == (tuple(want.shape), str(want.dtype).split(".")[1]), note
    np.testing.assert_allclose(to_numpy(got), to_numpy(want), tolerance, tolerance, err_msg=note)
    if want.isfinite().all() and their_parameters:
        pairs = zip(gradients(jittensor, got, our_parameters), gradients(torch, want, their_parameters), strict=True)
        for a, b in pairs:
            np.testing.assert_allclose(to_numpy(a), to_numpy(b), 10 * tolerance, 10 * tolerance, err_msg=f"d {note}")
