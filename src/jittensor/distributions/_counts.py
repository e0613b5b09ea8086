"""Distributions of counts."""

# ruff: noqa: RUF012

from __future__ import annotations

import math

import jittensor as jt
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.distributions import constraints
from jittensor.distributions._base import SCALAR, ExponentialFamily, Shape, Value, checked
from jittensor.distributions._chances import Trials
from jittensor.distributions._maths import log_factorial, standard_gamma, uniform, weighted
from jittensor.distributions.utils import broadcast_all


def _surprise(logits: Tensor, successes: Tensor) -> Tensor:
    if successes.shape != logits.shape:
        logits, successes = jt.broadcast_tensors(logits, successes)
    return aten.binary_cross_entropy_with_logits(logits, successes, None, None, 0)


def _log_chance(logits: Tensor, successes: Tensor, failures: Tensor) -> Tensor:
    """That of one sequence of trials."""
    return weighted(successes, aten.log_sigmoid(logits)) + weighted(failures, aten.log_sigmoid(-logits))


class Bernoulli(Trials, ExponentialFamily):
    """1 with the probability `probs`, or with the log-odds `logits`, and otherwise 0."""

    support = constraints.boolean
    has_enumerate_support = True
    _mean_carrier_measure = 0

    def __init__(
        self, probs: Value | None = None, logits: Value | None = None, validate_args: bool | None = None
    ) -> None:
        self._set_chances(probs, logits, validate_args)

    mean = property(lambda self: self.probs)
    mode = property(lambda self: (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan))
    variance = property(lambda self: self.probs * (1 - self.probs))
    _natural_params = property(lambda self: (self.probs.logit(),))

    def _log_normalizer(self, logits: Tensor) -> Tensor:
        return -aten.log_sigmoid(-logits)

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return jt.bernoulli(self.probs.detach().expand(self._extended_shape(sample_shape)))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return -_surprise(self.logits, value)

    def entropy(self) -> Tensor:
        return _surprise(self.logits, self.probs)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._spread_over_batch(jt.arange(2, dtype=self._param.dtype, device=self._param.device), expand)


class Binomial(Trials):
    """The number of successes in `total_count` trials."""

    arg_constraints = {"total_count": constraints.nonnegative_integer, **Trials.arg_constraints}
    has_enumerate_support = True

    def __init__(
        self,
        total_count: Value = 1,
        probs: Value | None = None,
        logits: Value | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_chances(probs, logits, validate_args, total_count)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    mean = property(lambda self: self.total_count * self.probs)
    mode = property(lambda self: ((self.total_count + 1) * self.probs).floor().clamp(max=self.total_count))
    variance = property(lambda self: self.mean * (1 - self.probs))

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return jt.binomial(self.total_count.detach().expand(shape), self.probs.detach().expand(shape))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        failures = self.total_count - value
        orders = log_factorial(self.total_count) - log_factorial(value) - log_factorial(failures)
        return orders + _log_chance(self.logits, value, failures)

    def entropy(self) -> Tensor:
        logarithms = self.log_prob(self.enumerate_support(expand=False))
        return -weighted(logarithms.exp(), logarithms).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        most = int(self.total_count.max())
        if self.total_count.min() != most:
            raise NotImplementedError(
                "Binomial: enumerate_support and entropy need one total_count for the whole batch"
            )
        return self._spread_over_batch(jt.arange(most + 1, dtype=self._param.dtype, device=self._param.device), expand)


class NegativeBinomial(Trials):
    """The number of successes before `total_count` failures."""

    arg_constraints = {
        "total_count": constraints.greater_than_eq(0),
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer

    def __init__(
        self,
        total_count: Value,
        probs: Value | None = None,
        logits: Value | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_chances(probs, logits, validate_args, total_count)

    mean = property(lambda self: self.total_count * self.logits.exp())
    mode = property(lambda self: ((self.total_count - 1) * self.logits.exp()).floor().clamp(min=0))
    variance = property(lambda self: self.mean / (-self.logits).sigmoid())

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        with jt.no_grad():
            return jt.poisson(standard_gamma(self._extended_shape(sample_shape), self.total_count) * self.logits.exp())

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        trials = self.total_count + value
        orders = trials.lgamma() - self.total_count.lgamma() - log_factorial(value)
        return orders.masked_fill(trials == 0, 0.0) + _log_chance(self.logits, value, self.total_count)


class Geometric(Trials):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer

    def __init__(
        self, probs: Value | None = None, logits: Value | None = None, validate_args: bool | None = None
    ) -> None:
        self._set_chances(probs, logits, validate_args)
        if self._validates and probs is not None and not constraints.positive._holds(self.probs):
            raise ValueError(
                f"Expected parameter probs of distribution {self!r} to be positive, but got:\n{self.probs}"
            )

    mean = property(lambda self: 1 / self.probs - 1)
    mode = property(lambda self: jt.zeros_like(self.probs))
    variance = property(lambda self: self.mean / self.probs)

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        probs = self.probs.detach()
        return ((-uniform(self._extended_shape(sample_shape), probs)).log1p() / (-probs).log1p()).floor()

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return value * jt.where((value == 0) & (self.probs == 1), 0.0, -self.probs).log1p() + self.probs.log()

    def entropy(self) -> Tensor:
        return _surprise(self.logits, self.probs) / self.probs


class Poisson(ExponentialFamily):
    """The number of independent events, of which `rate` are expected."""

    arg_constraints = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer
    rate: Tensor

    def __init__(self, rate: Value, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, rate=rate)

    mean = variance = property(lambda self: self.rate)
    mode = property(lambda self: self.rate.floor())
    _natural_params = property(lambda self: (self.rate.log(),))

    def _log_normalizer(self, log_rate: Tensor) -> Tensor:
        return log_rate.exp()

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return jt.poisson(self.rate.detach().expand(self._extended_shape(sample_shape)))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        rate, count = broadcast_all(self.rate, value)
        return count.xlogy(rate) - rate - log_factorial(count)
