"""Transforms from unconstrained numbers onto a constraint: `biject_to` is bijective, and `transform_to` is cheap."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.distributions import constraints, transforms
from jittensor.distributions.transforms import AffineTransform, ComposeTransform, ExpTransform, Transform

__all__ = ["ConstraintRegistry", "biject_to", "transform_to"]


class ConstraintRegistry:
    """Maps each class of constraint to a function that makes a transform onto it."""

    def __init__(self) -> None:
        self._registry: dict[type, Callable[[Any], Transform]] = {}

    def register(self, constraint: Any, factory: Callable[[Any], Transform] | None = None) -> Any:
        """Register `factory` for a class of constraints, or for the class of an instance. Also a decorator."""
        if factory is None:
            return partial(self.register, constraint)
        kind = constraint if isinstance(constraint, type) else type(constraint)
        if not issubclass(kind, constraints.Constraint):
            raise TypeError(f"register: expected a Constraint or a subclass of it, but got {constraint!r}")
        self._registry[kind] = factory
        return factory

    def __call__(self, constraint: constraints.Constraint) -> Transform:
        if type(constraint) not in self._registry:
            raise NotImplementedError(f"Cannot transform {type(constraint).__name__} constraints")
        return self._registry[type(constraint)](constraint)


def _above(constraint: Any) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(constraint.lower_bound, 1)])


def _below(constraint: Any) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(constraint.upper_bound, -1)])


def _between(constraint: Any) -> Transform:
    low, high, sigmoid = constraint.lower_bound, constraint.upper_bound, transforms.SigmoidTransform()
    if not isinstance(low, Tensor) and not isinstance(high, Tensor) and (low, high) == (0, 1):
        return sigmoid
    return ComposeTransform([sigmoid, AffineTransform(low, high - low)])


def _registry_with(particular: dict[Any, Callable[[Any], Transform]]) -> ConstraintRegistry:
    onto = ConstraintRegistry()
    common: dict[Any, Callable[[Any], Transform]] = {
        constraints.real: lambda _: transforms.identity_transform,
        constraints.greater_than: _above,
        constraints.greater_than_eq: _above,
        constraints.less_than: _below,
        constraints.interval: _between,
        constraints.half_open_interval: _between,
        constraints.corr_cholesky: lambda _: transforms.CorrCholeskyTransform(),
        constraints.independent: lambda joined: transforms.IndependentTransform(
            onto(joined.base_constraint), joined.reinterpreted_batch_ndims
        ),
        constraints.cat: lambda joined: transforms.CatTransform(map(onto, joined.cseq), joined.dim, joined.lengths),
        constraints.stack: lambda joined: transforms.StackTransform(map(onto, joined.cseq), joined.dim),
    }
    for constraint, factory in (common | particular).items():
        onto.register(constraint, factory)
    return onto


biject_to = _registry_with({constraints.simplex: lambda _: transforms.StickBreakingTransform()})
transform_to = _registry_with(
    {
        constraints.simplex: lambda _: transforms.SoftmaxTransform(),
        constraints.lower_cholesky: lambda _: transforms.LowerCholeskyTransform(),
        constraints.positive_definite: lambda _: transforms.PositiveDefiniteTransform(),
        constraints.positive_semidefinite: lambda _: transforms.PositiveDefiniteTransform(),
    }
)
