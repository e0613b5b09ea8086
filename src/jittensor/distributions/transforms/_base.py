"""The base class of transforms, and the inverse of any transform."""

from __future__ import annotations

import copy
import weakref
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.distributions import constraints
from jittensor.distributions._base import Shape, abstract, lacking


class Transform:
    """A function from `domain` to `codomain`. A subclass defines `_call`, `_inverse` and `log_abs_det_jacobian`.

    With `cache_size=1` it remembers its latest argument and result, so that inverting that result is exact.
    """

    bijective: Any = False
    domain: Any
    codomain: Any
    sign = abstract("sign")

    def __init__(self, cache_size: int = 0) -> None:
        self._reset(cache_size)
        super().__init__()

    def _reset(self, cache_size: int) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"{type(self).__name__}: cache_size must be 0 or 1, but is {cache_size}")
        self._cache_size = cache_size
        self._cached_x_y: tuple[Any, Any] = (None, None)
        self._inv: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inv": None}

    @property
    def event_dim(self) -> int:
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError(f"{type(self).__name__} has no one event_dim: use that of .domain or of .codomain")
        return self.domain.event_dim

    @property
    def inv(self) -> Transform:
        """The inverse transform."""
        inverse = None if self._inv is None else self._inv()
        if inverse is None:
            inverse = self._inverted()
            self._inv = weakref.ref(inverse)
        return inverse

    def _inverted(self) -> Transform:
        return _InverseTransform(self)

    def with_cache(self, cache_size: int = 1) -> Transform:
        """This transform, or a copy of it, with a cache of the given size."""
        if cache_size == self._cache_size:
            return self
        changed = copy.copy(self)
        changed._reset(cache_size)
        return changed

    def __call__(self, x: Tensor) -> Tensor:
        if not self._cache_size:
            return self._call(x)
        pair = self._cached_x_y
        if x is not pair[0]:
            self._cached_x_y = pair = x, self._call(x)
        return pair[1]

    def _inv_call(self, y: Tensor) -> Tensor:
        if not self._cache_size:
            return self._inverse(y)
        pair = self._cached_x_y
        if y is not pair[1]:
            self._cached_x_y = pair = self._inverse(y), y
        return pair[0]

    def _call(self, x: Tensor) -> Tensor:
        raise lacking(self, "_call")

    def _inverse(self, y: Tensor) -> Tensor:
        raise lacking(self, "_inverse")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """`log |det dy/dx|` for each event, given both the argument and the result."""
        raise lacking(self, "log_abs_det_jacobian")

    def forward_shape(self, shape: Shape) -> Shape:
        """The shape of the result, for an argument of this shape."""
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        """The shape of the argument, for a result of this shape."""
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _same(a: Any, b: Any) -> bool:
    equal = a == b
    return bool(equal.all() if isinstance(equal, Tensor) else equal)


class Comparable(Transform):
    """Equal to another of its class if the attributes named in `_fields` are."""

    _fields: tuple[str, ...] = ()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            _same(getattr(self, name), getattr(other, name)) for name in self._fields
        )


class _InverseTransform(Comparable):
    _fields = ("_inv",)

    def __init__(self, transform: Transform) -> None:
        super().__init__(transform._cache_size)
        self._inv = transform

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    domain = constraints.dependent_property(lambda self: self._inv.codomain, is_discrete=False)
    codomain = constraints.dependent_property(lambda self: self._inv.domain, is_discrete=False)
    bijective = property(lambda self: self._inv.bijective)
    sign = property(lambda self: self._inv.sign)
    inv = property(lambda self: self._inv)

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._inv.with_cache(cache_size).inv

    def __call__(self, x: Tensor) -> Tensor:
        return self._inv._inv_call(x)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Shape) -> Shape:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self._inv.forward_shape(shape)

    def __repr__(self) -> str:
        return f"_InverseTransform({self._inv!r})"


def split_shape(transform: Transform, shape: Shape, event_dim: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The batch and the event of a shape."""
    if len(shape) < event_dim:
        raise ValueError(f"{type(transform).__name__}: Too few dimensions on input: {tuple(shape)}")
    cut = len(shape) - event_dim
    return tuple(shape[:cut]), tuple(shape[cut:])
