"""The gamma distribution, its special cases, and ratios of its samples."""

# ruff: noqa: RUF012

from __future__ import annotations

import math
from typing import Any

import jittensor as jt
from jittensor.autograd.function import Function, once_differentiable
from jittensor.core.tensor import Tensor
from jittensor.distributions import constraints
from jittensor.distributions._base import SCALAR, Distribution, ExponentialFamily, Shape, Value, checked
from jittensor.distributions._maths import above_zero, as_parameter, log_beta, standard_gamma


class Exponential(ExponentialFamily):
    """The wait for an event that happens at a constant `rate`."""

    arg_constraints = {"rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    _mean_carrier_measure = 0
    rate: Tensor

    def __init__(self, rate: Value, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, rate=rate)

    mean = stddev = property(lambda self: self.rate.reciprocal())
    mode = property(lambda self: jt.zeros_like(self.rate))
    variance = property(lambda self: self.rate.pow(-2))
    _natural_params = property(lambda self: (-self.rate,))

    def _log_normalizer(self, slope: Tensor) -> Tensor:
        return -(-slope).log()

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self.rate.new_empty(self._extended_shape(sample_shape)).exponential_() / self.rate

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return self.rate.log() - self.rate * value

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return -(-self.rate * value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return -(-value).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()


class Gamma(ExponentialFamily):
    """A density proportional to `x ** (concentration - 1) * exp(-rate * x)`."""

    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    _mean_carrier_measure = 0
    concentration: Tensor
    rate: Tensor

    def __init__(self, concentration: Value, rate: Value, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, concentration=concentration, rate=rate)

    mean = property(lambda self: self.concentration / self.rate)
    mode = property(lambda self: (self.concentration - 1).clamp(min=0) / self.rate)
    variance = property(lambda self: self.concentration / self.rate.square())
    _natural_params = property(lambda self: (self.concentration - 1, -self.rate))

    def _log_normalizer(self, power: Tensor, slope: Tensor) -> Tensor:
        return (power + 1).lgamma() - (power + 1) * (-slope).log()

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return above_zero(standard_gamma(self._extended_shape(sample_shape), self.concentration) / self.rate)

    def log_prob(self, value: Value) -> Tensor:
        shape, rate, x = self.concentration, self.rate, as_parameter(value, self.rate)
        if self._validates:
            self._validate_sample(x)
        return shape.xlogy(rate) + (shape - 1).xlogy(x) - rate * x - shape.lgamma()

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return jt.igamma(self.concentration, self.rate * value)

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape + shape.lgamma() + (1 - shape) * shape.digamma() - self.rate.log()


class Chi2(Gamma):
    """The sum of the squares of `df` standard Gaussians."""

    arg_constraints = {"df": constraints.positive}
    _batched_attributes = ("concentration", "rate")

    def __init__(self, df: Value, validate_args: bool | None = None) -> None:
        super().__init__(0.5 * df, 0.5, validate_args)

    df = property(lambda self: 2 * self.concentration)


class FisherSnedecor(Distribution):
    """The F distribution: the ratio of two chi-squared numbers, each over its degrees of freedom."""

    arg_constraints = {"df1": constraints.positive, "df2": constraints.positive}
    support = constraints.positive
    has_rsample = True
    df1: Tensor
    df2: Tensor

    def __init__(self, df1: Value, df2: Value, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, df1=df1, df2=df2)

    @property
    def mean(self) -> Tensor:
        n = self.df2.masked_fill(self.df2 <= 2, math.nan)
        return n / (n - 2)

    @property
    def mode(self) -> Tensor:
        return ((1 - 2 / self.df1) / (1 + 2 / self.df2)).masked_fill(self.df1 <= 2, math.nan)

    @property
    def variance(self) -> Tensor:
        m, n = self.df1, self.df2.masked_fill(self.df2 <= 4, math.nan)
        return 2 * (n / (n - 2)).square() * (m + n - 2) / (m * (n - 4))

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        shape = self._extended_shape(sample_shape)
        above, below = (above_zero(standard_gamma(shape, 0.5 * df) / df) for df in (self.df1, self.df2))
        return above_zero(above / below)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        a, b, ratio = 0.5 * self.df1, 0.5 * self.df2, self.df1 / self.df2
        return a * ratio.log() + (a - 1) * value.log() - (a + b) * (ratio * value).log1p() - log_beta(a, b)


class _DirichletSample(Function):
    """Each share moves with its own concentration as a beta sample does, and the others make room in proportion."""

    @staticmethod
    def forward(concentration: Tensor) -> Tensor:
        return jt._sample_dirichlet(concentration)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        ctx.save_for_backward(*inputs, output)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        concentration, shares = ctx.saved_tensors
        slopes = jt._dirichlet_grad(shares, concentration, concentration.sum(-1, keepdim=True).expand_as(shares))
        return slopes * (grad - (grad * shares).sum(-1, keepdim=True))


class Dirichlet(ExponentialFamily):
    """Shares that add up to 1, with a density proportional to the product of `x ** (concentration - 1)`."""

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.ndim == 0:
            raise ValueError("Dirichlet: `concentration` must be at least one-dimensional.")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    mean = property(lambda self: self.concentration / self.concentration.sum(-1, keepdim=True))
    _natural_params = property(lambda self: (self.concentration,))

    @property
    def mode(self) -> Tensor:
        excess = (self.concentration - 1).clamp(min=0)
        # If all concentrations are below 1, every corner is a mode, and the first is chosen.
        is_first = jt.arange(excess.shape[-1], device=excess.device) == 0
        excess = excess.masked_fill((self.concentration < 1).all(-1, keepdim=True) & is_first, 1.0)
        return excess / excess.sum(-1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        total = self.concentration.sum(-1, keepdim=True)
        return self.concentration * (total - self.concentration) / (total.square() * (total + 1))

    def _log_normalizer(self, concentration: Tensor) -> Tensor:
        return concentration.lgamma().sum(-1) - concentration.sum(-1).lgamma()

    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, keepdim=True).digamma()

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return _DirichletSample.apply(self.concentration.expand(self._extended_shape(sample_shape)))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return (self.concentration - 1).xlogy(value).sum(-1) - self._log_normalizer(self.concentration)

    def entropy(self) -> Tensor:
        return self._log_normalizer(self.concentration) - ((self.concentration - 1) * self._mean_log()).sum(-1)


class Beta(ExponentialFamily):
    """A density proportional to `x ** (concentration1 - 1) * (1 - x) ** (concentration0 - 1)`."""

    arg_constraints = {"concentration1": constraints.positive, "concentration0": constraints.positive}
    support = constraints.unit_interval
    has_rsample = True
    concentration1: Tensor
    concentration0: Tensor

    def __init__(self, concentration1: Value, concentration0: Value, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, concentration1=concentration1, concentration0=concentration0)

    @property
    def _dirichlet(self) -> Dirichlet:
        return Dirichlet(jt.stack((self.concentration1, self.concentration0), -1), validate_args=False)

    mean = property(lambda self: self.concentration1 / (self.concentration1 + self.concentration0))
    mode = property(lambda self: self._dirichlet.mode[..., 0])
    variance = property(lambda self: self._dirichlet.variance[..., 0])
    _natural_params = property(lambda self: (self.concentration1, self.concentration0))

    def _log_normalizer(self, a: Tensor, b: Tensor) -> Tensor:
        return log_beta(a, b)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self._dirichlet.rsample(sample_shape).select(-1, 0)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return (a - 1).xlogy(value) + (b - 1).xlogy(1 - value) - log_beta(a, b)

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()
