"""Divergences between families: the mean of `-log q(x)` under `p`, less the entropy of `p`.

That mean needs only a few expectations under `p`, so there is a formula for each `q` and not for each pair.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jittensor as jt
from jittensor.core.tensor import Tensor
from jittensor.distributions._bounded import ContinuousBernoulli, Uniform
from jittensor.distributions._counts import Bernoulli, Binomial, Poisson
from jittensor.distributions._gammas import Beta, Exponential, Gamma
from jittensor.distributions._located import Laplace, Normal
from jittensor.distributions._maths import LOG_TWO_PI, log_beta
from jittensor.distributions._transformed import Gumbel, Pareto
from jittensor.distributions.kl import register_kl
from jittensor.distributions.utils import euler_constant


def _mean_log_between(low: Tensor, high: Tensor) -> Tensor:
    return (high.xlogy(high) - low.xlogy(low)) / (high - low) - 1


def _mean_log(p: Any) -> Tensor:
    if isinstance(p, Beta):
        return p.concentration1.digamma() - (p.concentration1 + p.concentration0).digamma()
    if isinstance(p, Exponential):
        return -euler_constant - p.rate.log()
    if isinstance(p, Pareto):
        return p.scale.log() + 1 / p.alpha
    return _mean_log_between(p.low, p.high)


def _log_mean_decay(p: Any, rate: Tensor) -> Tensor:
    """The logarithm of the mean of `exp(-rate * x)`."""
    if isinstance(p, Normal):
        return 0.5 * (rate * p.scale).square() - rate * p.loc
    if isinstance(p, Uniform):
        width = rate * (p.high - p.low)
        return (-(-width).expm1() / width).log() - rate * p.low
    return -(p.concentration if isinstance(p, Gamma) else 1) * (rate / p.rate).log1p()


def _to_normal(p: Any, q: Normal) -> Tensor:
    return q.scale.log() + 0.5 * (LOG_TWO_PI + (p.variance + (p.mean - q.loc).square()) / q.variance)


def _to_exponential(p: Any, q: Exponential) -> Tensor:
    return q.rate * p.mean - q.rate.log()


def _to_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - p.probs.xlogy(q.rate)


def _to_gamma(p: Any, q: Gamma) -> Tensor:
    shape = q.concentration
    return shape.lgamma() - shape * q.rate.log() + q.rate * p.mean - (shape - 1) * _mean_log(p)


def _to_beta(p: Uniform, q: Beta) -> Tensor:
    a, b = q.concentration1, q.concentration0
    return log_beta(a, b) - (a - 1) * _mean_log(p) - (b - 1) * _mean_log_between(1 - p.high, 1 - p.low)


def _to_continuous_bernoulli(p: Any, q: ContinuousBernoulli) -> Tensor:
    return q._log_normalizer(q.logits) - p.mean * q.logits


def _to_gumbel(p: Any, q: Gumbel) -> Tensor:
    return q.scale.log() + (p.mean - q.loc) / q.scale + (q.loc / q.scale + _log_mean_decay(p, 1 / q.scale)).exp()


def _to_laplace(p: Normal, q: Laplace) -> Tensor:
    offset = (p.loc - q.loc) / p.scale * math.sqrt(0.5)
    mean_distance = math.sqrt(2) * p.scale * ((-offset.square()).exp() / math.sqrt(math.pi) + offset * offset.erf())
    return (2 * q.scale).log() + mean_distance / q.scale


def _to_pareto(p: Uniform, q: Pareto) -> Tensor:
    return (q.alpha + 1) * _mean_log(p) - q.alpha * q.scale.log() - q.alpha.log()


def _to_uniform(p: Any, q: Uniform) -> Tensor:
    return q.entropy()


def _divergence(cross_entropy: Callable[[Any, Any], Tensor], p: Any, q: Any) -> Tensor:
    result = cross_entropy(p, q) - p.entropy()
    for side, sign in (("lower_bound", -1), ("upper_bound", 1)):
        if hasattr(p.support, side) and hasattr(q.support, side):
            overhangs = sign * getattr(p.support, side) > sign * getattr(q.support, side)
            result = result.masked_fill(jt.as_tensor(overhangs, device=result.device), math.inf)
    return result


def _infinite(p: Any, q: Any) -> Tensor:
    return p.mean.new_full(jt.broadcast_shapes(p.batch_shape, q.batch_shape), math.inf)


_UNBOUNDED = (Gumbel, Laplace, Normal)
_UNBOUNDED_ABOVE = (*_UNBOUNDED, Exponential, Gamma, Pareto)
# For each q: its formula, the p that it serves, and the p that always reach beyond its support.
_RULES: dict[type, tuple[Any, tuple[type, ...], tuple[type, ...]]] = {
    Normal: (_to_normal, (Beta, ContinuousBernoulli, Exponential, Gamma, Gumbel, Laplace, Pareto, Uniform), ()),
    Gumbel: (_to_gumbel, (Exponential, Gamma, Normal, Uniform), ()),
    Laplace: (_to_laplace, (Normal,), ()),
    Exponential: (_to_exponential, (Beta, ContinuousBernoulli, Gamma, Pareto, Uniform), _UNBOUNDED),
    Gamma: (_to_gamma, (Beta, Exponential, Pareto, Uniform), _UNBOUNDED),
    Pareto: (_to_pareto, (Uniform,), (*_UNBOUNDED, Beta, ContinuousBernoulli, Exponential, Gamma)),
    Beta: (_to_beta, (Uniform,), _UNBOUNDED_ABOVE),
    ContinuousBernoulli: (_to_continuous_bernoulli, (Beta, Uniform), _UNBOUNDED_ABOVE),
    Uniform: (_to_uniform, (Beta, ContinuousBernoulli, Uniform), _UNBOUNDED_ABOVE),
    Poisson: (_to_poisson, (Bernoulli,), ()),
    Bernoulli: (None, (), (Poisson,)),
    Binomial: (None, (), (Poisson,)),
}
for _q, (_formula, _finite, _overhanging) in _RULES.items():
    for _p in _finite:
        register_kl(_p, _q)(partial(_divergence, _formula))
    for _p in _overhanging:
        register_kl(_p, _q)(_infinite)
