"""Distributions on an interval or on the circle."""

# ruff: noqa: RUF012

from __future__ import annotations

import math
from collections.abc import Callable

import jittensor as jt
from jittensor.core.tensor import Tensor
from jittensor.distributions import constraints
from jittensor.distributions._base import SCALAR, Distribution, ExponentialFamily, Shape, Value, checked
from jittensor.distributions._chances import Trials
from jittensor.distributions._maths import LOG_TWO_PI, uniform
from jittensor.distributions.utils import clamp_probs, lazy_property

# The series of log(sinh(t / 2) / (t / 2)), by powers of t. Below the limit it replaces formulas that cancel.
_SERIES = {2: 1 / 24, 4: -1 / 2880, 6: 1 / 181440, 8: -1 / 9676800, 10: 1 / 479001600}
_SERIES_LIMIT = 0.25
# Each attempt succeeds with a chance of at least 0.65.
_MOST_ATTEMPTS = 64


class Uniform(Distribution):
    """Equal density from `low` up to but not including `high`."""

    has_rsample = True
    _batched_attributes = ("low", "high")
    low: Tensor
    high: Tensor

    def __init__(self, low: Value, high: Value, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, low=low, high=high)

    @property
    def arg_constraints(self) -> dict[str, constraints.Constraint]:
        return {"low": constraints.less_than(self.high), "high": constraints.greater_than(self.low)}

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    mean = property(lambda self: (self.low + self.high) / 2)
    mode = property(lambda self: self.high * math.nan)
    stddev = property(lambda self: (self.high - self.low) / math.sqrt(12))
    variance = property(lambda self: (self.high - self.low).square() / 12)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return Uniform.icdf(self, uniform(self._extended_shape(sample_shape), self.low))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        is_inside = (self.low <= value) & (self.high > value)
        return is_inside.to(self.low.dtype).log() - (self.high - self.low).log()

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        return ((value - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()


def _cumulant(logits: Tensor, order: int, exact: Callable[[Tensor], Tensor]) -> Tensor:
    """A derivative of the series' function, which is even. `exact` gives it for positive arguments."""
    is_small = logits.abs() < _SERIES_LIMIT
    small = logits.masked_fill(~is_small, 0.0)
    series = sum(math.perm(power, order) * factor * small ** (power - order) for power, factor in _SERIES.items())
    large = exact(logits.masked_fill(is_small, 1.0).abs())
    return jt.where(is_small, series, large * logits.sign() if order % 2 else large)


class ContinuousBernoulli(Trials, ExponentialFamily):
    """A density on [0, 1] proportional to `probs ** x * (1 - probs) ** (1 - x)`.

    For `probs` between the `lims`, `cdf` and `icdf` are series around the uniform distribution.
    """

    support = constraints.unit_interval
    has_rsample = True
    _mean_carrier_measure = 0
    _shared_attributes = ("_lims",)

    def __init__(
        self,
        probs: Value | None = None,
        logits: Value | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        self._lims = lims
        self._set_chances(probs, logits, validate_args)
        if probs is not None:
            self._param = self.probs = clamp_probs(self._param)

    @lazy_property
    def probs(self) -> Tensor:
        return clamp_probs(self.logits.sigmoid())

    mean = property(lambda self: 0.5 + _cumulant(self.logits, 1, lambda t: 0.5 / (t / 2).tanh() - 1 / t))
    variance = property(lambda self: _cumulant(self.logits, 2, lambda t: t**-2 - (-t).exp() / (-t).expm1().square()))
    _natural_params = property(lambda self: (self.logits,))

    def _log_normalizer(self, logits: Tensor) -> Tensor:
        return logits / 2 + _cumulant(logits, 0, lambda t: t / 2 + (-(-t).expm1() / t).log())

    def _regimes(self) -> tuple[Tensor, Tensor, Tensor]:
        """Where the density is nearly flat, where it rises, and the logits of its falling mirror image."""
        is_flat = (self.probs > self._lims[0]) & (self.probs <= self._lims[1])
        return is_flat, self.logits > 0, -self.logits.masked_fill(is_flat, 1.0).abs()

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self.icdf(uniform(self._extended_shape(sample_shape), self._param))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return value * self.logits - self._log_normalizer(self.logits)

    @checked
    def cdf(self, value: Tensor) -> Tensor:
        (is_flat, rises, falling), t, x = self._regimes(), self.logits, value.clamp(0, 1)
        exact = (falling * x).expm1() / falling.expm1() * (falling * (1 - x) * rises).exp()
        return jt.where(is_flat, x + t * x * (x - 1) * (0.5 + t * (2 * x - 1) / 12), exact)

    def icdf(self, value: Tensor) -> Tensor:
        (is_flat, rises, falling), t = self._regimes(), self.logits
        mirrored = ((jt.where(rises, 1 - value, value) * falling.expm1()).log1p() / falling).clamp(max=1)
        series = value + t * value * (1 - value) * (0.5 + t * (1 - 2 * value) / 6)
        return jt.where(is_flat, series, jt.where(rises, 1 - mirrored, mirrored))

    def entropy(self) -> Tensor:
        return self._log_normalizer(self.logits) - self.mean * self.logits


class VonMises(Distribution):
    """Angles with a density proportional to `exp(concentration * cos(x - loc))`. The variance is the circular one."""

    arg_constraints = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real
    loc: Tensor
    concentration: Tensor

    def __init__(self, loc: Value, concentration: Value, validate_args: bool | None = None) -> None:
        self._set_parameters(validate_args, loc=loc, concentration=concentration)

    mean = mode = property(lambda self: self.loc)
    variance = property(lambda self: 1 - jt.special.i1e(self.concentration) / jt.special.i0e(self.concentration))

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        """Angles from -π to π, by Best and Fisher's rejection from a wrapped Cauchy distribution."""
        shape, concentration = self._extended_shape(sample_shape), self.concentration.detach().double()
        # In half angles nothing cancels, at any concentration: the proposal is tan(x / 2) = width * cauchy.
        root = (1 + 4 * concentration.square()).sqrt()
        gap = 0.5 + 0.5 / (root + 2 * concentration)
        width = (gap / (gap + 2 * concentration)).sqrt()
        angles, is_open = concentration.new_full(shape, math.nan), concentration.isfinite().expand(shape)
        for _ in range(_MOST_ATTEMPTS):
            half = (width * concentration.new_empty(shape).cauchy_()).atan()
            height = gap + 2 * concentration * half.sin().square()
            is_taken = is_open & (uniform(shape, half) <= height * (1 - height).exp())
            angles, is_open = jt.where(is_taken, 2 * half, angles), is_open & ~is_taken
            if not is_open.any():
                break
        return ((angles + self.loc.detach() + math.pi) % (2 * math.pi) - math.pi).to(self.loc.dtype)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        drop = 2 * self.concentration * ((value - self.loc) / 2).sin().square()
        return -drop - LOG_TWO_PI - jt.special.i0e(self.concentration).log()
