"""Transforms made of other transforms."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import jittensor as jt
from jittensor.core.tensor import Tensor
from jittensor.distributions import constraints
from jittensor.distributions._base import Shape
from jittensor.distributions.transforms._base import Comparable, Transform, split_shape
from jittensor.distributions.utils import _sum_rightmost


def widened(constraint: constraints.Constraint, event_dim: int) -> constraints.Constraint:
    extra = event_dim - constraint.event_dim
    return constraints.independent(constraint, extra) if extra > 0 else constraint


def added_dims(transform: Transform) -> int:
    return transform.codomain.event_dim - transform.domain.event_dim


class ComposeTransform(Comparable):
    """Applies `parts` in order."""

    _fields = ("parts",)

    def __init__(self, parts: list[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = [part.with_cache(cache_size) for part in parts] if cache_size else parts

    def _event_dims(self) -> list[int]:
        """Those of the argument and of each part's result: the fewest that give every part whole events."""
        offsets = [0]
        for part in self.parts:
            offsets.append(offsets[-1] + added_dims(part))
        first = max(
            (part.domain.event_dim - offset for part, offset in zip(self.parts, offsets, strict=False)), default=0
        )
        return [first + offset for offset in offsets]

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> constraints.Constraint:
        return widened(self.parts[0].domain, self._event_dims()[0]) if self.parts else constraints.real

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> constraints.Constraint:
        return widened(self.parts[-1].codomain, self._event_dims()[-1]) if self.parts else constraints.real

    bijective = property(lambda self: all(part.bijective for part in self.parts))
    sign = property(lambda self: math.prod(part.sign for part in self.parts))

    def _inverted(self) -> Transform:
        inverse = ComposeTransform([part.inv for part in reversed(self.parts)])
        inverse._inv = lambda: self
        return inverse

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self if cache_size == self._cache_size else ComposeTransform(self.parts, cache_size)

    def __call__(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        total = None
        for index, (part, event_dim) in enumerate(zip(self.parts, self._event_dims(), strict=False), 1):
            result = y if index == len(self.parts) else part(x)
            term = _sum_rightmost(part.log_abs_det_jacobian(x, result), event_dim - part.domain.event_dim)
            total, x = term if total is None else total + term, result
        return jt.zeros_like(x) if total is None else total

    def forward_shape(self, shape: Shape) -> Shape:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        for part in reversed(self.parts):
            shape = part.inverse_shape(shape)
        return shape

    def __repr__(self) -> str:
        listed = ",\n    ".join(map(repr, self.parts))
        return f"{type(self).__name__}(\n    {listed}\n)"


identity_transform = ComposeTransform([])


class IndependentTransform(Comparable):
    """Joins the last `reinterpreted_batch_ndims` batch dimensions of a transform to its events."""

    _fields = ("base_transform", "reinterpreted_batch_ndims")

    def __init__(self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.base_transform = base_transform.with_cache(cache_size)
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> constraints.Constraint:
        return constraints.independent(self.base_transform.domain, self.reinterpreted_batch_ndims)

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> constraints.Constraint:
        return constraints.independent(self.base_transform.codomain, self.reinterpreted_batch_ndims)

    bijective = property(lambda self: self.base_transform.bijective)
    sign = property(lambda self: self.base_transform.sign)

    def _call(self, x: Tensor) -> Tensor:
        split_shape(self, x.shape, self.domain.event_dim)
        return self.base_transform(x)

    def _inverse(self, y: Tensor) -> Tensor:
        split_shape(self, y.shape, self.codomain.event_dim)
        return self.base_transform.inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _sum_rightmost(self.base_transform.log_abs_det_jacobian(x, y), self.reinterpreted_batch_ndims)

    def forward_shape(self, shape: Shape) -> Shape:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self.base_transform.inverse_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_transform!r}, {self.reinterpreted_batch_ndims})"


class Piecewise(Comparable):
    """A transform for each piece of a tensor along `dim`."""

    _join: Any

    def __init__(self, tseq: Iterable[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = list(tseq), dim
        if not all(isinstance(part, Transform) for part in self.transforms):
            raise AssertionError(f"{type(self).__name__}: every element of tseq must be a Transform")

    bijective = property(lambda self: all(part.bijective for part in self.transforms))

    def _pieces(self, value: Tensor) -> Sequence[Tensor]:
        raise NotImplementedError

    def _require_size(self, value: Tensor, size: int) -> None:
        if not -value.ndim <= self.dim < value.ndim or value.shape[self.dim] != size:
            raise AssertionError(
                f"{type(self).__name__}: expected size {size} in dim {self.dim} of {tuple(value.shape)}"
            )

    def _call(self, x: Tensor) -> Tensor:
        return self._join([part(piece) for part, piece in zip(self.transforms, self._pieces(x), strict=True)], self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        pieces = zip(self.transforms, self._pieces(y), strict=True)
        return self._join([part.inv(piece) for part, piece in pieces], self.dim)

    def _jacobians(self, x: Tensor, y: Tensor) -> list[Tensor]:
        pieces = zip(self.transforms, self._pieces(x), self._pieces(y), strict=True)
        return [part.log_abs_det_jacobian(before, after) for part, before, after in pieces]


class CatTransform(Piecewise):
    """Applies the transforms to consecutive parts along `dim`, of the given `lengths` or of length 1."""

    _fields = ("transforms", "dim", "lengths")
    _join = staticmethod(jt.cat)

    def __init__(
        self, tseq: Iterable[Transform], dim: int = 0, lengths: Iterable[int] | None = None, cache_size: int = 0
    ) -> None:
        super().__init__(tseq, dim, cache_size)
        self.lengths = [1] * len(self.transforms) if lengths is None else list(lengths)
        if len(self.lengths) != len(self.transforms):
            raise AssertionError(f"CatTransform: got {len(self.lengths)} lengths for {len(self.transforms)} transforms")

    event_dim = property(lambda self: max(part.event_dim for part in self.transforms))
    length = property(lambda self: sum(self.lengths))

    @constraints.dependent_property
    def domain(self) -> constraints.Constraint:
        return constraints.cat([part.domain for part in self.transforms], self.dim, self.lengths)

    @constraints.dependent_property
    def codomain(self) -> constraints.Constraint:
        return constraints.cat([part.codomain for part in self.transforms], self.dim, self.lengths)

    def _pieces(self, value: Tensor) -> Sequence[Tensor]:
        self._require_size(value, self.length)
        return value.split(self.lengths, self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        pairs = zip(self.transforms, self._jacobians(x, y), strict=True)
        terms = [_sum_rightmost(term, self.event_dim - part.event_dim) for part, term in pairs]
        dim = self.dim % x.ndim
        return jt.cat(terms, dim) if dim < x.ndim - self.event_dim else sum(terms[1:], terms[0])


class StackTransform(Piecewise):
    """Applies one transform to each slice along `dim`."""

    _fields = ("transforms", "dim")
    _join = staticmethod(jt.stack)

    @constraints.dependent_property
    def domain(self) -> constraints.Constraint:
        return constraints.stack([part.domain for part in self.transforms], self.dim)

    @constraints.dependent_property
    def codomain(self) -> constraints.Constraint:
        return constraints.stack([part.codomain for part in self.transforms], self.dim)

    def _pieces(self, value: Tensor) -> Sequence[Tensor]:
        self._require_size(value, len(self.transforms))
        return value.unbind(self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return jt.stack(self._jacobians(x, y), self.dim)
