"""Distributions made of other distributions."""

# ruff: noqa: RUF012

from __future__ import annotations

import math
from typing import Any

import jittensor as jt
from jittensor.core.tensor import Tensor
from jittensor.distributions import constraints
from jittensor.distributions._base import SCALAR, Distribution, Shape, checked
from jittensor.distributions._categories import Categorical
from jittensor.distributions.transforms import ComposeTransform, Transform
from jittensor.distributions.transforms._combined import added_dims, widened
from jittensor.distributions.utils import _sum_rightmost


class Independent(Distribution):
    """Joins the last `reinterpreted_batch_ndims` batch dimensions of a distribution to its events."""

    arg_constraints: Any = {}
    _batched_attributes = ("base_dist",)
    _shared_attributes = ("reinterpreted_batch_ndims",)

    def __init__(
        self, base_distribution: Distribution, reinterpreted_batch_ndims: int, validate_args: bool | None = None
    ) -> None:
        batch = base_distribution.batch_shape
        if not 0 <= reinterpreted_batch_ndims <= len(batch):
            raise ValueError(
                f"Independent: cannot reinterpret {reinterpreted_batch_ndims} dimensions of {tuple(batch)}"
            )
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, reinterpreted_batch_ndims
        kept = len(batch) - reinterpreted_batch_ndims
        super().__init__(batch[:kept], (*batch[kept:], *base_distribution.event_shape), validate_args)

    def __class_getitem__(cls, base: Any) -> type:
        """Annotations may name the class of the base distribution."""
        return cls

    has_rsample = property(lambda self: self.base_dist.has_rsample)
    mean = property(lambda self: self.base_dist.mean)
    mode = property(lambda self: self.base_dist.mode)
    variance = property(lambda self: self.base_dist.variance)

    @property
    def has_enumerate_support(self) -> bool:
        return not self.reinterpreted_batch_ndims and self.base_dist.has_enumerate_support

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        support = self.base_dist.support
        return widened(support, support.event_dim + self.reinterpreted_batch_ndims)

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        if self.reinterpreted_batch_ndims:
            raise NotImplementedError("Independent does not enumerate the product of its parts' supports")
        return self.base_dist.enumerate_support(expand)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamily(Distribution):
    """A `Categorical` chooses among components, which lie along the last batch dimension of one distribution."""

    arg_constraints: Any = {}
    _batched_attributes = ("_mixture_distribution", "_component_distribution")

    def __init__(
        self, mixture_distribution: Categorical, component_distribution: Distribution, validate_args: bool | None = None
    ) -> None:
        if not isinstance(mixture_distribution, Categorical) or not isinstance(component_distribution, Distribution):
            raise ValueError("MixtureSameFamily: expected a Categorical and a Distribution")
        weights, components = mixture_distribution.param_shape, component_distribution.batch_shape
        pairs = zip(reversed(weights), reversed(components), strict=False)
        if weights[-1:] != components[-1:] or any(a != b and 1 not in (a, b) for a, b in pairs):
            raise ValueError(
                f"MixtureSameFamily: weights of the shape {tuple(weights)} do not fit components of the batch shape "
                f"{tuple(components)}"
            )
        shape = jt.broadcast_shapes(weights, components)
        self._mixture_distribution = mixture_distribution
        self._component_distribution = (
            component_distribution if shape == components else component_distribution.expand(shape)
        )
        super().__init__(shape[:-1], component_distribution.event_shape, validate_args)

    mixture_distribution = property(lambda self: self._mixture_distribution)
    component_distribution = property(lambda self: self._component_distribution)
    _component_dim = property(lambda self: -1 - len(self._event_shape))
    mean = property(lambda self: self._averaged(self._component_distribution.mean))

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return constraints.MixtureSameFamilyConstraint(self._component_distribution.support)

    @property
    def variance(self) -> Tensor:
        components = self._component_distribution
        return self._averaged(
            components.variance + (components.mean - self.mean.unsqueeze(self._component_dim)).square()
        )

    def _averaged(self, values: Tensor) -> Tensor:
        weights = self._mixture_distribution.probs
        return (weights.reshape(*weights.shape, *[1] * len(self._event_shape)) * values).sum(self._component_dim)

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        chooser, dim = self._mixture_distribution, self._component_dim
        if chooser.batch_shape != self._batch_shape:
            chooser = Categorical(chooser.probs.expand(*self._batch_shape, -1), validate_args=False)
        chosen = chooser.sample(sample_shape)
        index = chosen.reshape(*chosen.shape, *[1] * -dim).expand(*chosen.shape, 1, *self._event_shape)
        return self._component_distribution.sample(sample_shape).gather(dim, index).squeeze(dim)

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        each = self._component_distribution.log_prob(value.unsqueeze(self._component_dim))
        return (each + self._mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, x: Tensor) -> Tensor:
        each = self._component_distribution.cdf(x.unsqueeze(self._component_dim))
        return (each * self._mixture_distribution.probs).sum(-1)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(\n  {self._mixture_distribution},\n  {self._component_distribution})"


class TransformedDistribution(Distribution):
    """The distribution of the samples of another after a transform, or after a list of them."""

    arg_constraints: Any = {}
    _batched_attributes: tuple[str, ...] = ("base_dist",)
    _shared_attributes = ("transforms",)

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | list[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else transforms
        if not isinstance(self.transforms, list) or not all(isinstance(part, Transform) for part in self.transforms):
            raise ValueError(f"transforms must be a Transform or a list of Transforms, but got {transforms!r}")
        base, whole = base_distribution, ComposeTransform(self.transforms)
        given, own_dims = base.batch_shape + base.event_shape, len(base.event_shape)
        needed_dims = whole.domain.event_dim
        if len(given) < needed_dims:
            raise ValueError(
                f"the transforms need samples of {needed_dims} dimensions, but got the shape {tuple(given)}"
            )
        shape = whole.forward_shape(given)
        # Where a transform broadcasts, each copy needs noise of its own.
        if (needed := whole.inverse_shape(shape)) != given:
            base = base.expand(jt.Size(needed[: len(needed) - own_dims]))
        self.base_dist = Independent(base, needed_dims - own_dims) if needed_dims > own_dims else base
        cut = len(shape) - max(own_dims, needed_dims) - added_dims(whole)
        super().__init__(shape[:cut], shape[cut:], validate_args)

    has_rsample = property(lambda self: self.base_dist.has_rsample)

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> constraints.Constraint:
        if not self.transforms:
            return self.base_dist.support
        return widened(self.transforms[-1].codomain, len(self._event_shape))

    def _forward(self, value: Tensor) -> Tensor:
        for transform in self.transforms:
            value = transform(value)
        return value

    def _mirrored_if_decreasing(self, chance: Tensor) -> Tensor:
        sign: Any = math.prod(transform.sign for transform in self.transforms)
        if isinstance(sign, Tensor):
            return jt.where(sign < 0, 1 - chance, chance)
        return 1 - chance if sign < 0 else chance

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        with jt.no_grad():
            return self._forward(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self._forward(self.base_dist.rsample(sample_shape))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        event_dim, stretches = len(self._event_shape), []
        for transform in reversed(self.transforms):
            source, event_dim = transform.inv(value), event_dim - added_dims(transform)
            stretch = transform.log_abs_det_jacobian(source, value)
            stretches.append(_sum_rightmost(stretch, event_dim - transform.domain.event_dim))
            value = source
        result = _sum_rightmost(self.base_dist.log_prob(value), event_dim - len(self.base_dist.event_shape))
        for stretch in stretches:
            result = result - stretch
        return result

    def cdf(self, value: Tensor) -> Tensor:
        for transform in reversed(self.transforms):
            value = transform.inv(value)
        if self._validates:
            self.base_dist._validate_sample(value)
        return self._mirrored_if_decreasing(self.base_dist.cdf(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self._forward(self.base_dist.icdf(self._mirrored_if_decreasing(value)))
