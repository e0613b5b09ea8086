"""Differentiable stand-ins for discrete choices, which approach them as the temperature falls to 0."""

from __future__ import annotations

import math

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.distributions import constraints
from jittensor.distributions._base import SCALAR, Shape, Value, checked
from jittensor.distributions._chances import Choices, Trials
from jittensor.distributions._combined import TransformedDistribution
from jittensor.distributions._maths import as_parameter, open_uniform
from jittensor.distributions._transformed import of_base
from jittensor.distributions.transforms import ExpTransform, SigmoidTransform
from jittensor.distributions.utils import probs_to_logits


class LogitRelaxedBernoulli(Trials):
    """The log-odds of a `RelaxedBernoulli`: a logistic distribution."""

    support = constraints.real
    has_rsample = True
    _shared_attributes = ("temperature",)

    def __init__(
        self,
        temperature: Value,
        probs: Value | None = None,
        logits: Value | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        self._set_chances(probs, logits, validate_args)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        noise = open_uniform(self._extended_shape(sample_shape), self._param).logit()
        # Through the probabilities, which are clamped, so that infinite logits give finite samples.
        return (probs_to_logits(self.probs, is_binary=True) + noise) / self.temperature

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        noise = self.logits - value * self.temperature
        return as_parameter(self.temperature, noise).log() + aten.log_sigmoid(noise) + aten.log_sigmoid(-noise)


class ExpRelaxedCategorical(Choices):
    """The logarithm of a `RelaxedOneHotCategorical`."""

    support = constraints.real_vector
    has_rsample = True
    _shared_attributes = ("_num_events", "temperature")

    def __init__(
        self,
        temperature: Value,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        self._set_chances(probs, logits, validate_args)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        waits = -open_uniform(self._extended_shape(sample_shape), self._param).log()
        return ((self.logits - waits.log()) / self.temperature).log_softmax(-1)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        scores, count = (self.logits - value * self.temperature).log_softmax(-1), self._num_events
        return scores.sum(-1) + (count - 1) * as_parameter(self.temperature, scores).log() + math.lgamma(count)


class Relaxed(TransformedDistribution):
    has_rsample = True
    temperature, probs, logits = of_base("temperature"), of_base("probs"), of_base("logits")

    def _validate_parameters(self) -> None:
        """The base distribution has checked the one that was given, and the other need not be computed."""


class RelaxedBernoulli(Relaxed):
    """Numbers between 0 and 1 that exceed one half as often as a `Bernoulli` is 1."""

    arg_constraints = Trials.arg_constraints
    support = constraints.unit_interval

    def __init__(
        self,
        temperature: Value,
        probs: Value | None = None,
        logits: Value | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args)
        super().__init__(base, SigmoidTransform(), validate_args)


class RelaxedOneHotCategorical(Relaxed):
    """The Gumbel-softmax: shares of which the largest is distributed as a `Categorical`."""

    arg_constraints = Choices.arg_constraints
    support = constraints.simplex

    def __init__(
        self,
        temperature: Value,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            ExpRelaxedCategorical(temperature, probs, logits, validate_args), ExpTransform(), validate_args
        )
