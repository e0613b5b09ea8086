"""Choices among categories."""

from __future__ import annotations

import math

import jittensor as jt
from jittensor.core.tensor import Tensor
from jittensor.distributions import constraints
from jittensor.distributions._base import SCALAR, Shape, checked
from jittensor.distributions._chances import Choices
from jittensor.distributions._counts import Binomial
from jittensor.distributions._maths import identity, log_factorial, weighted


def _picked(logits: Tensor, indices: Tensor) -> Tensor:
    if indices.shape != logits.shape[:-1]:
        shape = jt.broadcast_shapes(indices.shape, logits.shape[:-1])
        logits, indices = logits.expand(*shape, -1), indices.expand(shape)
    return logits.gather(-1, indices.unsqueeze(-1)).squeeze(-1)


class Categorical(Choices):
    """The index of one category, drawn by the weights `probs` or by their logarithms `logits`."""

    has_enumerate_support = True

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        self._set_chances(probs, logits, validate_args, draws_vectors=False)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    mean = variance = property(lambda self: self._param.new_full(self._batch_shape, math.nan))
    mode = property(lambda self: self.probs.argmax(-1))

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self._draw_indices(sample_shape)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return _picked(self.logits, value.long())

    def entropy(self) -> Tensor:
        return self._entropy_of_one_draw()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._spread_over_batch(jt.arange(self._num_events, device=self._param.device), expand)


class OneHotCategorical(Choices):
    """One category, as a vector that is 1 there and 0 elsewhere."""

    support = constraints.one_hot
    has_enumerate_support = True

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        self._set_chances(probs, logits, validate_args)

    mean = property(lambda self: self.probs)
    mode = property(lambda self: self._one_hot(self.probs.argmax(-1)))
    variance = property(lambda self: self.probs * (1 - self.probs))

    def _one_hot(self, indices: Tensor) -> Tensor:
        return self._param.new_zeros((*indices.shape, self._num_events)).scatter_(-1, indices.unsqueeze(-1), 1)

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self._one_hot(self._draw_indices(sample_shape))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return _picked(self.logits, value.max(-1)[1])

    def entropy(self) -> Tensor:
        return self._entropy_of_one_draw()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._spread_over_batch(identity(self._num_events, self._param), expand)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """A `OneHotCategorical` whose `rsample` passes gradients back as if it were `probs`."""

    has_rsample = True

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())


class Multinomial(Choices):
    """How often each category comes up in `total_count` draws. `log_prob` takes any total up to that."""

    _shared_attributes = ("_num_events", "total_count")

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError("Multinomial: total_count must be one int for the whole batch")
        if total_count < 0:
            raise ValueError(f"Multinomial: total_count must not be negative, but is {total_count}")
        self.total_count = total_count
        self._set_chances(probs, logits, validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> constraints.Constraint:
        return constraints.multinomial(self.total_count)

    mean = property(lambda self: self.total_count * self.probs)
    variance = property(lambda self: self.mean * (1 - self.probs))

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        drawn = self._draw_indices((self.total_count, *sample_shape)).movedim(0, -1)
        counts = drawn.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add_(-1, drawn, jt.ones_like(drawn)).to(self._param.dtype)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return log_factorial(value.sum(-1)) + (weighted(value, self.logits) - log_factorial(value)).sum(-1)

    def entropy(self) -> Tensor:
        marginal = Binomial(self.total_count, self.probs, validate_args=False)
        counts = marginal.enumerate_support(expand=False)
        repeats = (marginal.log_prob(counts).exp() * log_factorial(counts)).sum((0, -1))
        return self.total_count * self._entropy_of_one_draw() + repeats - math.lgamma(self.total_count + 1)
