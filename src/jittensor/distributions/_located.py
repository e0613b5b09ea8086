"""Distributions of real numbers that have a location and a scale."""

# ruff: noqa: RUF012

from __future__ import annotations

import math

import jittensor as jt
from jittensor.core.tensor import Tensor
from jittensor.distributions import constraints
from jittensor.distributions._base import SCALAR, Distribution, ExponentialFamily, Shape, Value, checked
from jittensor.distributions._maths import LOG_TWO_PI, above_zero, gaussian, open_uniform, standard_gamma, uniform


class Located(Distribution):
    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    loc: Tensor
    scale: Tensor

    def __init__(self, loc: Value, scale: Value, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, loc=loc, scale=scale)

    mean = property(lambda self: self.loc)
    mode = property(lambda self: self.loc)

    def _standardized(self, value: Tensor) -> Tensor:
        return (value - self.loc) / self.scale

    def _placed(self, standard: Tensor) -> Tensor:
        return jt.addcmul(self.loc, standard, self.scale)


class Normal(Located, ExponentialFamily):
    """The Gaussian with the mean `loc` and the standard deviation `scale`."""

    _mean_carrier_measure = 0

    stddev = property(lambda self: self.scale)
    variance = property(lambda self: self.scale.square())
    _natural_params = property(lambda self: (self.loc / self.variance, -0.5 / self.variance))

    def _log_normalizer(self, linear: Tensor, quadratic: Tensor) -> Tensor:
        return 0.5 * (-math.pi / quadratic).log() - linear.square() / (4 * quadratic)

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        # Subclasses that squash `rsample` expect this to stay a plain Gaussian.
        with jt.no_grad():
            return Normal.rsample(self, sample_shape)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self._placed(gaussian(self._extended_shape(sample_shape), self.loc))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        standard = self._standardized(value)
        return jt.addcmul(-0.5 * LOG_TWO_PI - self.scale.log(), standard, standard, value=-0.5)

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 * (self._standardized(value) * -math.sqrt(0.5)).erfc()

    def icdf(self, value: Tensor) -> Tensor:
        return self._placed(jt.special.ndtri(value))

    def entropy(self) -> Tensor:
        return self.scale.log() + 0.5 * (1 + LOG_TWO_PI)


class Laplace(Located):
    """A density that falls exponentially on both sides of `loc`."""

    stddev = property(lambda self: math.sqrt(2) * self.scale)
    variance = property(lambda self: 2 * self.scale.square())

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return Laplace.icdf(self, open_uniform(self._extended_shape(sample_shape), self.loc))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return -(2 * self.scale).log() - self._standardized(value).abs()

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        standard = self._standardized(value)
        is_left = standard < 0
        tail = 0.5 * jt.where(is_left, standard, -standard).exp()
        return jt.where(is_left, tail, 1 - tail)

    def icdf(self, value: Tensor) -> Tensor:
        is_left = value < 0.5
        depth = (2 * jt.where(is_left, value, 1 - value)).log()
        return self._placed(jt.where(is_left, depth, -depth))

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()


class Cauchy(Located):
    """The distribution with the median `loc` and the half width `scale` whose tails are too heavy for a mean."""

    mean = property(lambda self: jt.full_like(self.loc, math.nan))
    variance = property(lambda self: jt.full_like(self.loc, math.inf))

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self._placed(self.loc.new_empty(self._extended_shape(sample_shape)).cauchy_())

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return -(math.pi * self.scale).log() - self._standardized(value).square().log1p()

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 + self._standardized(value).atan() / math.pi

    def icdf(self, value: Tensor) -> Tensor:
        return self._placed((math.pi * (value - 0.5)).tan())

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()


class StudentT(Located):
    """Student's t with `df` degrees of freedom."""

    arg_constraints = {"df": constraints.positive, **Located.arg_constraints}
    df: Tensor

    def __init__(self, df: Value, loc: Value = 0.0, scale: Value = 1.0, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, df=df, loc=loc, scale=scale)

    mean = property(lambda self: self.loc.masked_fill(self.df <= 1, math.nan))

    @property
    def variance(self) -> Tensor:
        is_heavy = self.df <= 2
        finite = self.scale.square() * self.df / (self.df - 2).masked_fill(is_heavy, 1.0)
        return finite.masked_fill(is_heavy, math.inf).masked_fill(self.df <= 1, math.nan)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        shape, half = self._extended_shape(sample_shape), 0.5 * self.df
        return self._placed(gaussian(shape, half) * above_zero(standard_gamma(shape, half) / half).rsqrt())

    def _log_width(self) -> Tensor:
        half = 0.5 * self.df
        return self.scale.log() + 0.5 * (math.pi * self.df).log() + half.lgamma() - (half + 0.5).lgamma()

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return -0.5 * (self.df + 1) * (self._standardized(value).square() / self.df).log1p() - self._log_width()

    def entropy(self) -> Tensor:
        half = 0.5 * self.df
        return self._log_width() + (half + 0.5) * ((half + 0.5).digamma() - half.digamma())


class GeneralizedPareto(Located):
    """Excesses over `loc`. The tail is exponential at a `concentration` of 0, heavy above it and cut off below it."""

    arg_constraints = {**Located.arg_constraints, "concentration": constraints.real}
    concentration: Tensor

    def __init__(self, loc: Value, scale: Value, concentration: Value, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, loc=loc, scale=scale, concentration=concentration)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        end = self.loc - self.scale / self.concentration
        return constraints.interval(self.loc, end.masked_fill(self.concentration >= 0, math.inf))

    @property
    def mean(self) -> Tensor:
        is_heavy = self.concentration >= 1
        return self._placed(1 / (1 - self.concentration.masked_fill(is_heavy, 0.0))).masked_fill(is_heavy, math.nan)

    @property
    def variance(self) -> Tensor:
        is_heavy = self.concentration >= 0.5
        shape = self.concentration.masked_fill(is_heavy, 0.0)
        return ((self.scale / (1 - shape)).square() / (1 - 2 * shape)).masked_fill(is_heavy, math.nan)

    def _hazard(self, value: Tensor) -> Tensor:
        """Minus the logarithm of the chance to exceed `value`."""
        standard, is_exponential = self._standardized(value), self.concentration == 0
        shape = self.concentration.masked_fill(is_exponential, 1.0)
        return jt.where(is_exponential, standard, (shape * standard).log1p() / shape)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self.icdf(uniform(self._extended_shape(sample_shape), self.loc))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        power, hazard = 1 + self.concentration, self._hazard(value)
        return -self.scale.log() - power * hazard.masked_fill((power == 0) & (hazard == math.inf), 0.0)

    @checked
    def log_survival_function(self, value: Tensor) -> Tensor:
        return -self._hazard(value)

    def log_cdf(self, value: Tensor) -> Tensor:
        return (-self.log_survival_function(value).exp()).log1p()

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        hazard, is_exponential = -(-value).log1p(), self.concentration == 0
        shape = self.concentration.masked_fill(is_exponential, 1.0)
        return self._placed(jt.where(is_exponential, hazard, (shape * hazard).expm1() / shape))

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1
