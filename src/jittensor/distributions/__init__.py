"""Probability distributions, with samples, densities, transforms and divergences."""

from jittensor.distributions import _cross_entropies, _divergences, _paths, transforms  # noqa: F401
from jittensor.distributions._base import Distribution, ExponentialFamily
from jittensor.distributions._bounded import ContinuousBernoulli, Uniform, VonMises
from jittensor.distributions._categories import (
    Categorical,
    Multinomial,
    OneHotCategorical,
    OneHotCategoricalStraightThrough,
)
from jittensor.distributions._combined import Independent, MixtureSameFamily, TransformedDistribution
from jittensor.distributions._counts import Bernoulli, Binomial, Geometric, NegativeBinomial, Poisson
from jittensor.distributions._gammas import Beta, Chi2, Dirichlet, Exponential, FisherSnedecor, Gamma
from jittensor.distributions._gaussians import LKJCholesky, LowRankMultivariateNormal, MultivariateNormal, Wishart
from jittensor.distributions._located import Cauchy, GeneralizedPareto, Laplace, Normal, StudentT
from jittensor.distributions._relaxed import RelaxedBernoulli, RelaxedOneHotCategorical
from jittensor.distributions._transformed import (
    Gumbel,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Kumaraswamy,
    LogisticNormal,
    LogNormal,
    Pareto,
    Weibull,
)
from jittensor.distributions.constraint_registry import biject_to, transform_to
from jittensor.distributions.kl import kl_divergence, register_kl
from jittensor.distributions.transforms import *  # noqa: F403

__all__ = [
    "Bernoulli", "Beta", "Binomial", "Categorical", "Cauchy", "Chi2", "ContinuousBernoulli", "Dirichlet",
    "Distribution", "Exponential", "ExponentialFamily", "FisherSnedecor", "Gamma", "GeneralizedPareto", "Geometric",
    "Gumbel", "HalfCauchy", "HalfNormal", "Independent", "InverseGamma", "Kumaraswamy", "LKJCholesky", "Laplace",
    "LogNormal", "LogisticNormal", "LowRankMultivariateNormal", "MixtureSameFamily", "Multinomial",
    "MultivariateNormal", "NegativeBinomial", "Normal", "OneHotCategorical", "OneHotCategoricalStraightThrough",
    "Pareto", "Poisson", "RelaxedBernoulli", "RelaxedOneHotCategorical", "StudentT", "TransformedDistribution",
    "Uniform", "VonMises", "Weibull", "Wishart", "biject_to", "kl_divergence", "register_kl", "transform_to",
]  # fmt: skip
__all__ += transforms.__all__

_paths.add_modules(globals())
