"""Divergences within one family. Their formulas are arranged so that near distributions lose few digits."""

from __future__ import annotations

import math
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.distributions._base import ExponentialFamily
from jittensor.distributions._bounded import ContinuousBernoulli
from jittensor.distributions._categories import Categorical, OneHotCategorical
from jittensor.distributions._combined import Independent, TransformedDistribution
from jittensor.distributions._counts import Bernoulli, Binomial, Geometric, Poisson
from jittensor.distributions._gammas import Beta, Dirichlet, Exponential, Gamma
from jittensor.distributions._gaussians import GaussianVectors
from jittensor.distributions._located import Cauchy, Laplace, Normal
from jittensor.distributions._maths import weighted
from jittensor.distributions._transformed import Gumbel, HalfNormal, Pareto
from jittensor.distributions.kl import kl_divergence, register_kl
from jittensor.distributions.utils import _sum_rightmost, euler_constant


def _outcome(p_chance: Tensor, q_chance: Tensor, log_ratio: Tensor) -> Tensor:
    """What one outcome adds. Logits made from probabilities are clamped, so the impossible is found by its chance."""
    return weighted(p_chance, log_ratio).masked_fill((q_chance == 0) & (p_chance != 0), math.inf)


@register_kl(Bernoulli, Bernoulli)
def _one_trial(p: Any, q: Any) -> Tensor:
    success = _outcome(p.probs, q.probs, aten.log_sigmoid(p.logits) - aten.log_sigmoid(q.logits))
    return success + _outcome(1 - p.probs, 1 - q.probs, aten.log_sigmoid(-p.logits) - aten.log_sigmoid(-q.logits))


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise NotImplementedError("No KL(p || q) is implemented for Binomials where q has the larger total_count")
    return weighted(p.total_count, _one_trial(p, q)).masked_fill(p.total_count > q.total_count, math.inf)


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return _one_trial(p, q) / p.probs


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    return _outcome(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return weighted(p.rate, p.rate.log() - q.rate.log()) + (q.rate - p.rate)


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio = p.scale / q.scale
    return 0.5 * (ratio.square() - 1 + ((p.loc - q.loc) / q.scale).square()) - ratio.log()


@register_kl(HalfNormal, HalfNormal)
def _half_normal(p: Any, q: Any) -> Tensor:
    return _normal(p.base_dist, q.base_dist)


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    ratio, distance = p.scale / q.scale, (p.loc - q.loc).abs()
    return ratio * (-distance / p.scale).exp() - 1 + distance / q.scale - ratio.log()


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale - q.scale).square() + (p.loc - q.loc).square()) / (4 * p.scale * q.scale)).log1p()


@register_kl(Gumbel, Gumbel)
def _gumbel(p: Gumbel, q: Gumbel) -> Tensor:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return euler_constant * (ratio - 1) - ratio.log() + shift + ((1 + ratio).lgamma() - shift).expm1()


@register_kl(Exponential, Exponential)
def _exponential(p: Any, q: Any) -> Tensor:
    ratio = q.rate / p.rate
    return ratio - 1 - ratio.log()


@register_kl(Pareto, Pareto)
def _pareto(p: Pareto, q: Pareto) -> Tensor:
    divergence = _exponential(p.base_dist, q.base_dist) + q.alpha * (p.scale / q.scale).log()
    return divergence.masked_fill(p.scale < q.scale, math.inf)


@register_kl(Gamma, Gamma)
def _gamma(p: Gamma, q: Gamma) -> Tensor:
    a, b, ratio = p.concentration, q.concentration, q.rate / p.rate
    return (a - b) * a.digamma() + (b.lgamma() - a.lgamma()) + a * (ratio - 1) - b * ratio.log()


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    a, b = p.concentration, q.concentration
    return q._log_normalizer(b) - p._log_normalizer(a) + ((a - b) * p._mean_log()).sum(-1)


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return _dirichlet(p._dirichlet, q._dirichlet)


@register_kl(ContinuousBernoulli, ContinuousBernoulli)
def _continuous_bernoulli(p: ContinuousBernoulli, q: ContinuousBernoulli) -> Tensor:
    return q._log_normalizer(q.logits) - p._log_normalizer(p.logits) + p.mean * (p.logits - q.logits)


@register_kl(ExponentialFamily, ExponentialFamily)
def _bregman(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise NotImplementedError(
            f"No KL(p || q) is implemented for p type {type(p).__name__} and q type {type(q).__name__}"
        )
    natural = q._natural_params
    return q._log_normalizer(*natural) - p._tangent_at(natural)


def _require_same(p: Any, q: Any, *names: str) -> None:
    for name in names:
        if getattr(p, name) != getattr(q, name):
            raise NotImplementedError(f"No KL(p || q) is implemented for {type(p).__name__} with different {name}")


@register_kl(GaussianVectors, GaussianVectors)
def _gaussian_vectors(p: GaussianVectors, q: GaussianVectors) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(f"kl_divergence: the event shapes {tuple(p.event_shape)} and {tuple(q.event_shape)} differ")
    spread = p._trace_against(q) + q._squared_distance(p.loc) - p.event_shape[0]
    return q._half_log_det() - p._half_log_det() + 0.5 * spread


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    _require_same(p, q, "reinterpreted_batch_ndims")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    _require_same(p, q, "transforms", "event_shape")
    return kl_divergence(p.base_dist, q.base_dist)
