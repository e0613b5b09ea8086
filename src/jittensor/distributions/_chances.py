"""Bases of the distributions that take either `probs` or `logits`, and compute the other when it is asked for."""

# ruff: noqa: RUF012

from __future__ import annotations

import jittensor as jt
from jittensor.core.shapes import Size
from jittensor.core.tensor import Tensor
from jittensor.distributions import constraints
from jittensor.distributions._base import SCALAR, Distribution, Shape, Value
from jittensor.distributions.utils import broadcast_all, lazy_property, logits_to_probs, probs_to_logits


class Chances(Distribution):
    _is_binary: bool
    _param: Tensor  # the one that was given
    _batched_attributes = ("_param",)

    def _given(self, probs: Value | None, logits: Value | None) -> Value:
        if probs is not None and logits is None:
            return probs
        if logits is not None and probs is None:
            return logits
        raise ValueError(f"{type(self).__name__}: Either `probs` or `logits` must be specified, but not both.")

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits, self._is_binary)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs, self._is_binary)

    @property
    def param_shape(self) -> Size:
        return self._param.shape


class Trials(Chances):
    """Each element is the chance of a success."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    _is_binary = True

    def _set_chances(
        self, probs: Value | None, logits: Value | None, validate_args: bool | None, total_count: Value | None = None
    ) -> None:
        given = self._given(probs, logits)
        if total_count is None:
            (self._param,) = broadcast_all(given)
        else:
            count, self._param = broadcast_all(total_count, given)
            self.total_count = count.to(self._param.dtype)
        setattr(self, "logits" if probs is None else "probs", self._param)
        Distribution.__init__(self, self._param.shape, SCALAR, validate_args)


class Choices(Chances):
    """The last dimension holds the weights of the categories, which are normalised."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    _is_binary = False
    _shared_attributes: tuple[str, ...] = ("_num_events",)

    def _set_chances(
        self, probs: Tensor | None, logits: Tensor | None, validate_args: bool | None, draws_vectors: bool = True
    ) -> None:
        given = self._given(probs, logits)
        if not isinstance(given, Tensor) or given.ndim == 0:
            raise ValueError(f"{type(self).__name__}: `probs` or `logits` must be a tensor, at least one-dimensional.")
        if probs is None:
            self._param = self.logits = (given if given.is_floating_point() else given * 1.0).log_softmax(-1)
        else:
            self._param = self.probs = given / given.sum(-1, keepdim=True)
        shape = given.shape
        self._num_events = shape[-1]
        Distribution.__init__(self, shape[:-1], shape[-1:] if draws_vectors else SCALAR, validate_args)

    def _draw_indices(self, sample_shape: Shape) -> Tensor:
        probs, count = self.probs, Size(sample_shape).numel()
        shape = (*sample_shape, *self._batch_shape)
        if 0 in shape:
            return probs.new_empty(shape, dtype=jt.int64)
        drawn = jt.multinomial(probs if probs.ndim <= 2 else probs.flatten(0, -2), count, True)
        return (drawn if count == 1 else drawn.t()).reshape(shape)

    def _entropy_of_one_draw(self) -> Tensor:
        logits = self.logits
        return -(self.probs * logits.clamp(min=jt.finfo(logits.dtype).min)).sum(-1)
