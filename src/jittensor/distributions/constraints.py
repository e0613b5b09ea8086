"""Sets of values, which say where parameters and samples may lie.

Programs import the classes whose names start with an underscore too, so those names are PyTorch's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import jittensor as jt
from jittensor.autograd.wrappers import across_batches
from jittensor.core.tensor import Tensor

__all__ = [
    "Constraint", "MixtureSameFamilyConstraint", "boolean", "cat", "corr_cholesky", "dependent", "dependent_property",
    "greater_than", "greater_than_eq", "half_open_interval", "independent", "integer_interval", "interval",
    "is_dependent", "less_than", "lower_cholesky", "lower_triangular", "multinomial", "nonnegative",
    "nonnegative_integer", "one_hot", "positive", "positive_definite", "positive_integer", "positive_semidefinite",
    "real", "real_vector", "simplex", "square", "stack", "symmetric", "unit_interval",
]  # fmt: skip

_TOLERANCE = 1e-6


class Constraint:
    """A set of values, each of which takes up the last `event_dim` dimensions of a tensor."""

    is_discrete: Any = False
    event_dim: Any = 0

    def check(self, value: Tensor) -> Tensor:
        """Whether each event in `value` belongs to the set."""
        raise NotImplementedError(f"{type(self).__name__} does not implement check")

    def _holds(self, value: Tensor) -> bool:
        return bool(across_batches(self.check(value)).all())

    def __repr__(self) -> str:
        bounds = (f"{name}={getattr(self, name)}" for name in ("lower_bound", "upper_bound") if hasattr(self, name))
        return f"{type(self).__name__.removeprefix('_')}({', '.join(bounds)})"


class _Dependent(Constraint):
    """Stands for a set that depends on other values. What is known of it may be given by calling it."""

    def __init__(self, *, is_discrete: Any = NotImplemented, event_dim: Any = NotImplemented) -> None:
        self._is_discrete, self._event_dim = is_discrete, event_dim

    def _known(self, name: str) -> Any:
        if (value := getattr(self, f"_{name}")) is NotImplemented:
            raise NotImplementedError(f".{name} cannot be determined statically")
        return value

    is_discrete = property(lambda self: self._known("is_discrete"))
    event_dim = property(lambda self: self._known("event_dim"))

    def __call__(self, *, is_discrete: Any = NotImplemented, event_dim: Any = NotImplemented) -> Any:
        return _Dependent(
            is_discrete=self._is_discrete if is_discrete is NotImplemented else is_discrete,
            event_dim=self._event_dim if event_dim is NotImplemented else event_dim,
        )

    def check(self, value: Tensor) -> Tensor:
        raise ValueError("Cannot determine validity of dependent constraint")


class _DependentProperty(property, _Dependent):
    """A decorator: a property on an instance, and a dependent constraint on its class."""

    def __init__(
        self,
        fn: Callable[..., Any] | None = None,
        *,
        is_discrete: Any = NotImplemented,
        event_dim: Any = NotImplemented,
    ) -> None:
        property.__init__(self, fn)
        _Dependent.__init__(self, is_discrete=is_discrete, event_dim=event_dim)

    def __call__(self, fn: Callable[..., Any]) -> Any:  # type: ignore[override]
        return _DependentProperty(fn, is_discrete=self._is_discrete, event_dim=self._event_dim)


def is_dependent(constraint: Constraint) -> bool:
    """Whether the constraint only stands for one that depends on other values."""
    return isinstance(constraint, _Dependent)


def _require_dimensions(value: Tensor, count: int) -> None:
    if value.ndim < count:
        raise ValueError(f"Expected value.dim() >= {count} but got {value.ndim}")


class _IndependentConstraint(Constraint):
    """Joins the last `reinterpreted_batch_ndims` batch dimensions of a constraint to its event."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        if not isinstance(base_constraint, Constraint) or reinterpreted_batch_ndims < 0:
            raise AssertionError("independent: expected a Constraint and a number of dimensions that is not negative")
        self.base_constraint, self.reinterpreted_batch_ndims = base_constraint, reinterpreted_batch_ndims

    is_discrete = property(lambda self: self.base_constraint.is_discrete)
    event_dim = property(lambda self: self.base_constraint.event_dim + self.reinterpreted_batch_ndims)

    def check(self, value: Tensor) -> Tensor:
        _require_dimensions(value, self.event_dim)
        valid, count = self.base_constraint.check(value), self.reinterpreted_batch_ndims
        return valid.flatten(-count).all(-1) if count else valid

    def _holds(self, value: Tensor) -> bool:
        _require_dimensions(value, self.event_dim)
        return self.base_constraint._holds(value)

    def __repr__(self) -> str:
        return f"IndependentConstraint({self.base_constraint!r}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamilyConstraint(Constraint):
    """The values that lie in the support of every component of a mixture."""

    def __init__(self, base_constraint: Constraint) -> None:
        self.base_constraint = base_constraint

    is_discrete = property(lambda self: self.base_constraint.is_discrete)
    event_dim = property(lambda self: self.base_constraint.event_dim)

    def check(self, value: Tensor) -> Tensor:
        _require_dimensions(value, self.event_dim)
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)

    def __repr__(self) -> str:
        return f"MixtureSameFamilyConstraint({self.base_constraint!r})"


class _Real(Constraint):
    def check(self, value: Tensor) -> Tensor:
        return value == value


class _Boolean(Constraint):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value == 0) | (value == 1)


class _BoundedBelow(Constraint):
    def __init__(self, lower_bound: Any) -> None:
        self.lower_bound = lower_bound


class _BoundedAbove(Constraint):
    def __init__(self, upper_bound: Any) -> None:
        self.upper_bound = upper_bound


class _Bounded(Constraint):
    def __init__(self, lower_bound: Any, upper_bound: Any) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound


class _GreaterThan(_BoundedBelow):
    def check(self, value: Tensor) -> Tensor:
        return value > self.lower_bound


class _GreaterThanEq(_BoundedBelow):
    def check(self, value: Tensor) -> Tensor:
        return value >= self.lower_bound


class _LessThan(_BoundedAbove):
    def check(self, value: Tensor) -> Tensor:
        return value < self.upper_bound


class _Interval(_Bounded):
    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value <= self.upper_bound)


class _HalfOpenInterval(_Bounded):
    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value < self.upper_bound)


def _if_whole(value: Tensor, valid: Tensor) -> Tensor:
    return valid if isinstance(value, Tensor) and not value.is_floating_point() else valid & (value % 1 == 0)


class _IntegerInterval(_Bounded):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return _if_whole(value, (value >= self.lower_bound) & (value <= self.upper_bound))


class _IntegerLessThan(_BoundedAbove):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return _if_whole(value, value <= self.upper_bound)


class _IntegerGreaterThan(_BoundedBelow):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return _if_whole(value, value >= self.lower_bound)


class _OneHot(Constraint):
    is_discrete, event_dim = True, 1

    def check(self, value: Tensor) -> Tensor:
        return boolean.check(value).all(-1) & (value.sum(-1) == 1)


class _Simplex(Constraint):
    event_dim = 1

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < _TOLERANCE)


class _Multinomial(_BoundedAbove):
    """Counts that add up to at most the bound."""

    is_discrete, event_dim = True, 1

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & (value.sum(-1) <= self.upper_bound)

    def __repr__(self) -> str:
        return "Multinomial()"


class _Matrices(Constraint):
    event_dim = 2


class _LowerTriangular(_Matrices):
    def check(self, value: Tensor) -> Tensor:
        return (value.tril() == value).flatten(-2).all(-1)


class _LowerCholesky(_Matrices):
    def check(self, value: Tensor) -> Tensor:
        return lower_triangular.check(value) & (value.diagonal(0, -2, -1) > 0).all(-1)


class _CorrCholesky(_Matrices):
    def check(self, value: Tensor) -> Tensor:
        allowed = 10 * value.shape[-1] * jt.finfo(value.dtype).eps
        lengths = jt.linalg.vector_norm(value.detach(), dim=-1)
        return lower_cholesky.check(value) & ((lengths - 1).abs() <= allowed).all(-1)


class _Square(_Matrices):
    def check(self, value: Tensor) -> Tensor:
        return value.new_full(value.shape[:-2], value.shape[-2] == value.shape[-1], dtype=jt.bool)


class _Symmetric(_Square):
    def check(self, value: Tensor) -> Tensor:
        if value.shape[-2] != value.shape[-1]:
            return super().check(value)
        return jt.isclose(value, value.mT, atol=_TOLERANCE).flatten(-2).all(-1)


class _PositiveSemidefinite(_Symmetric):
    def check(self, value: Tensor) -> Tensor:
        valid = super().check(value)
        return (jt.linalg.eigvalsh(value.detach()) >= 0).all(-1) if across_batches(valid).all() else valid


class _PositiveDefinite(_Symmetric):
    def check(self, value: Tensor) -> Tensor:
        valid = super().check(value)
        return jt.linalg.cholesky_ex(value.detach())[1] == 0 if across_batches(valid).all() else valid


class _Joined(Constraint):
    """A constraint for each part of a tensor along `dim`."""

    def __init__(self, cseq: Iterable[Constraint], dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim
        if not all(isinstance(part, Constraint) for part in self.cseq):
            raise AssertionError("every element of cseq must be a Constraint")

    is_discrete = property(lambda self: any(part.is_discrete for part in self.cseq))


class _Cat(_Joined):
    def __init__(self, cseq: Iterable[Constraint], dim: int = 0, lengths: Iterable[int] | None = None) -> None:
        super().__init__(cseq, dim)
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)
        if len(self.lengths) != len(self.cseq):
            raise AssertionError(f"cat: got {len(self.lengths)} lengths for {len(self.cseq)} constraints")

    event_dim = property(lambda self: max(part.event_dim for part in self.cseq))

    def check(self, value: Tensor) -> Tensor:
        pieces = zip(self.cseq, value.split(self.lengths, self.dim), strict=True)
        return jt.cat([part.check(piece) for part, piece in pieces], self.dim)


class _Stack(_Joined):
    @property
    def event_dim(self) -> int:
        inner = max(part.event_dim for part in self.cseq)
        return inner + (self.dim + inner < 0)

    def check(self, value: Tensor) -> Tensor:
        pieces = zip(self.cseq, value.unbind(self.dim), strict=True)
        return jt.stack([part.check(piece) for part, piece in pieces], self.dim)


dependent, dependent_property = _Dependent(), _DependentProperty
independent, cat, stack = _IndependentConstraint, _Cat, _Stack
greater_than, greater_than_eq, less_than = _GreaterThan, _GreaterThanEq, _LessThan
interval, half_open_interval, integer_interval = _Interval, _HalfOpenInterval, _IntegerInterval
real, positive, nonnegative, unit_interval = _Real(), _GreaterThan(0.0), _GreaterThanEq(0.0), _Interval(0.0, 1.0)
boolean, nonnegative_integer, positive_integer = _Boolean(), _IntegerGreaterThan(0), _IntegerGreaterThan(1)
real_vector, simplex, one_hot, multinomial = independent(real, 1), _Simplex(), _OneHot(), _Multinomial
lower_triangular, lower_cholesky, corr_cholesky = _LowerTriangular(), _LowerCholesky(), _CorrCholesky()
square, symmetric = _Square(), _Symmetric()
positive_semidefinite, positive_definite = _PositiveSemidefinite(), _PositiveDefinite()
