"""Named distributions that are transforms of simpler ones."""

# ruff: noqa: RUF012

from __future__ import annotations

import math
from typing import Any

import jittensor as jt
from jittensor.core.tensor import Tensor
from jittensor.distributions import constraints
from jittensor.distributions._base import Distribution, Value, checked
from jittensor.distributions._bounded import Uniform
from jittensor.distributions._combined import TransformedDistribution
from jittensor.distributions._gammas import Exponential, Gamma
from jittensor.distributions._located import Cauchy, Located, Normal
from jittensor.distributions._maths import as_parameter, log_beta
from jittensor.distributions.transforms import (
    AbsTransform,
    AffineTransform,
    ExpTransform,
    PowerTransform,
    StickBreakingTransform,
    Transform,
)
from jittensor.distributions.utils import broadcast_all, euler_constant


def of_base(name: str) -> Any:
    """A parameter that the base distribution holds."""
    return property(lambda self: getattr(self.base_dist, name))


class LogNormal(TransformedDistribution):
    """The exponential of `Normal(loc, scale)`."""

    arg_constraints = Located.arg_constraints
    support = constraints.positive
    has_rsample = True

    def __init__(self, loc: Value, scale: Value, validate_args: bool | None = None) -> None:
        super().__init__(Normal(loc, scale, validate_args), ExpTransform(), validate_args)

    loc, scale = of_base("loc"), of_base("scale")
    mean = property(lambda self: (self.loc + self.scale.square() / 2).exp())
    mode = property(lambda self: (self.loc - self.scale.square()).exp())
    variance = property(lambda self: self.scale.square().expm1() * self.mean.square())

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc


class LogisticNormal(TransformedDistribution):
    """Shares made by `StickBreakingTransform` from the last dimension of `Normal(loc, scale)`."""

    arg_constraints = Located.arg_constraints
    support = constraints.simplex
    has_rsample = True

    def __init__(self, loc: Value, scale: Value, validate_args: bool | None = None) -> None:
        base = Normal(loc, scale, validate_args)
        super().__init__(base if base.batch_shape else base.expand((1,)), StickBreakingTransform(), validate_args)

    loc = property(lambda self: self.base_dist.base_dist.loc)
    scale = property(lambda self: self.base_dist.base_dist.scale)


class Folded(TransformedDistribution):
    """The magnitude of a symmetric distribution around 0."""

    arg_constraints = {"scale": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    _unfolded: type[Located]

    def __init__(self, scale: Value, validate_args: bool | None = None) -> None:
        super().__init__(self._unfolded(0, scale, validate_args=False), AbsTransform(), validate_args)

    scale = of_base("scale")
    mode = property(lambda self: jt.zeros_like(self.scale))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        value = as_parameter(value, self.scale) if not isinstance(value, Tensor) else value
        return jt.where(value >= 0, self.base_dist.log_prob(value) + math.log(2), -math.inf)

    def icdf(self, prob: Tensor) -> Tensor:
        return self.base_dist.icdf((prob + 1) / 2)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)


class HalfNormal(Folded):
    """The magnitude of `Normal(0, scale)`."""

    _unfolded = Normal

    mean = property(lambda self: self.scale * math.sqrt(2 / math.pi))
    variance = property(lambda self: self.scale.square() * (1 - 2 / math.pi))

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return (value / self.scale * math.sqrt(0.5)).erf()


class HalfCauchy(Folded):
    """The magnitude of `Cauchy(0, scale)`."""

    _unfolded = Cauchy

    mean = variance = property(lambda self: jt.full_like(self.scale, math.inf))

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return (value / self.scale).atan() * (2 / math.pi)


class InverseGamma(TransformedDistribution):
    """The reciprocal of `Gamma(concentration, rate)`."""

    arg_constraints = Gamma.arg_constraints
    support = constraints.positive
    has_rsample = True

    def __init__(self, concentration: Value, rate: Value, validate_args: bool | None = None) -> None:
        base = Gamma(concentration, rate, validate_args)
        super().__init__(base, PowerTransform(base.rate.new_full((), -1)), validate_args)

    concentration, rate = of_base("concentration"), of_base("rate")
    mean = property(lambda self: (self.rate / (self.concentration - 1)).masked_fill(self.concentration <= 1, math.inf))
    mode = property(lambda self: self.rate / (self.concentration + 1))

    @property
    def variance(self) -> Tensor:
        shape = self.concentration
        return ((self.rate / (shape - 1)).square() / (shape - 2)).masked_fill(shape <= 2, math.inf)

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape + shape.lgamma() - (1 + shape) * shape.digamma() + self.rate.log()


def _open_unit_interval(like: Tensor) -> Distribution:
    limits = jt.finfo(like.dtype)
    return Uniform(jt.full_like(like, limits.tiny), jt.full_like(like, 1 - limits.eps), validate_args=False)


class Gumbel(TransformedDistribution):
    """The limit of the largest of many samples with exponential tails."""

    arg_constraints = Located.arg_constraints
    support = constraints.real

    def __init__(self, loc: Value, scale: Value, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        log = ExpTransform().inv
        steps: list[Transform] = [log, AffineTransform(0, -1), log, AffineTransform(self.loc, -self.scale)]
        super().__init__(_open_unit_interval(self.loc), steps, validate_args)

    mean = property(lambda self: self.loc + euler_constant * self.scale)
    mode = property(lambda self: self.loc)
    stddev = property(lambda self: math.pi / math.sqrt(6) * self.scale)
    variance = property(lambda self: self.stddev.square())

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        below = (self.loc - value) / self.scale
        return below - below.exp() - self.scale.log()

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return (-((self.loc - value) / self.scale).exp()).exp()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + euler_constant)


class Pareto(TransformedDistribution):
    """Numbers from `scale` up, which exceed x with the probability `(scale / x) ** alpha`."""

    arg_constraints = {"alpha": constraints.positive, "scale": constraints.positive}

    def __init__(self, scale: Value, alpha: Value, validate_args: bool | None = None) -> None:
        self.scale, self.alpha = broadcast_all(scale, alpha)
        steps: list[Transform] = [ExpTransform(), AffineTransform(0, self.scale)]
        super().__init__(Exponential(self.alpha, validate_args=False), steps, validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.greater_than_eq(self.scale)

    mode = property(lambda self: self.scale)

    @property
    def mean(self) -> Tensor:
        alpha = self.alpha.clamp(min=1)
        return self.scale * alpha / (alpha - 1)

    @property
    def variance(self) -> Tensor:
        alpha = self.alpha.clamp(min=2)
        return (self.scale / (alpha - 1)).square() * alpha / (alpha - 2)

    def entropy(self) -> Tensor:
        return (self.scale / self.alpha).log() + 1 + 1 / self.alpha


class Weibull(TransformedDistribution):
    """Numbers that exceed x with the probability `exp(-(x / scale) ** concentration)`."""

    arg_constraints = {"scale": constraints.positive, "concentration": constraints.positive}
    support = constraints.positive
    _batched_attributes = ("base_dist", "concentration_reciprocal")

    def __init__(self, scale: Value, concentration: Value, validate_args: bool | None = None) -> None:
        self.scale, self.concentration = broadcast_all(scale, concentration)
        self.concentration_reciprocal = self.concentration.reciprocal()
        steps: list[Transform] = [PowerTransform(self.concentration_reciprocal), AffineTransform(0, self.scale)]
        super().__init__(Exponential(jt.ones_like(self.scale), validate_args=False), steps, validate_args)

    def _standard_moment(self, order: int) -> Tensor:
        return (1 + order * self.concentration_reciprocal).lgamma().exp()

    mean = property(lambda self: self.scale * self._standard_moment(1))
    mode = property(lambda self: self.scale * (1 - self.concentration_reciprocal) ** self.concentration_reciprocal)
    variance = property(lambda self: self.scale.square() * (self._standard_moment(2) - self._standard_moment(1) ** 2))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        shape, standard = self.concentration, value / self.scale
        return (shape / self.scale).log() + (shape - 1) * standard.log() - standard**shape

    def entropy(self) -> Tensor:
        return euler_constant * (1 - self.concentration_reciprocal) + (self.scale / self.concentration).log() + 1


class Kumaraswamy(TransformedDistribution):
    """Numbers in [0, 1] that exceed x with the probability `(1 - x ** concentration1) ** concentration0`."""

    arg_constraints = {"concentration1": constraints.positive, "concentration0": constraints.positive}
    support = constraints.unit_interval
    has_rsample = True

    def __init__(self, concentration1: Value, concentration0: Value, validate_args: bool | None = None) -> None:
        self.concentration1, self.concentration0 = a, b = broadcast_all(concentration1, concentration0)
        steps: list[Transform] = [PowerTransform(1 / b), AffineTransform(1.0, -1.0), PowerTransform(1 / a)]
        super().__init__(Uniform(jt.zeros_like(a), jt.ones_like(a), validate_args=False), steps, validate_args)

    def _moment(self, order: int) -> Tensor:
        return self.concentration0 * log_beta(1 + order / self.concentration1, self.concentration0).exp()

    mean = property(lambda self: self._moment(1))
    variance = property(lambda self: self._moment(2) - self._moment(1).square())

    @property
    def mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return (((a - 1) / (a * b - 1)) ** (1 / a)).masked_fill((a < 1) | (b < 1), math.nan)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return (a * b).log() + (a - 1).xlogy(value) + jt.special.xlog1py(b - 1, -(value**a))

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return 1 - 1 / b + (1 - 1 / a) * ((b + 1).digamma() + euler_constant) - (a * b).log()
