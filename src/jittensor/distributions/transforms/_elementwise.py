"""Transforms of each element on its own."""

from __future__ import annotations

import math
from typing import Any

import jittensor as jt
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.distributions import constraints
from jittensor.distributions._base import Distribution, Shape, Value
from jittensor.distributions.transforms._base import Comparable
from jittensor.distributions.utils import _sum_rightmost, broadcast_all


def inside_unit_interval(values: Tensor) -> Tensor:
    limits = jt.finfo(values.dtype)
    return values.clamp(limits.tiny, 1 - limits.eps)


class Increasing(Comparable):
    domain = constraints.real
    bijective = True
    sign = 1


class ExpTransform(Increasing):
    """`exp(x)`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class SigmoidTransform(Increasing):
    """`1 / (1 + exp(-x))`, kept strictly between 0 and 1."""

    codomain = constraints.unit_interval

    def _call(self, x: Tensor) -> Tensor:
        return inside_unit_interval(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        return inside_unit_interval(y).logit()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return aten.log_sigmoid(x) + aten.log_sigmoid(-x)


class SoftplusTransform(Increasing):
    """`log(1 + exp(x))`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return aten.softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return aten.log_sigmoid(x)


class TanhTransform(Increasing):
    """`tanh(x)`. Results round to ±1, whose inverse is infinite, so give it `cache_size=1`."""

    codomain = constraints.interval(-1.0, 1.0)

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return 2 * (aten.log_sigmoid(2 * x) - x + math.log(2))


class AbsTransform(Comparable):
    """`|x|`."""

    domain, codomain = constraints.real, constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class Broadcasting(Comparable):
    """Its results are broadcast with its parameters."""

    bijective = True

    def forward_shape(self, shape: Shape) -> Shape:
        return jt.broadcast_shapes(shape, *(getattr(getattr(self, name), "shape", ()) for name in self._fields))

    inverse_shape = forward_shape


class PowerTransform(Broadcasting):
    """`x ** exponent`."""

    domain = codomain = constraints.positive
    _fields = ("exponent",)

    def __init__(self, exponent: Value, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.exponent,) = broadcast_all(exponent)

    sign = property(lambda self: self.exponent.sign())

    def _call(self, x: Tensor) -> Tensor:
        return x.pow(self.exponent)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.pow(1 / self.exponent)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (self.exponent * y / x).abs().log()


class AffineTransform(Broadcasting):
    """`loc + scale * x`, where the last `event_dim` dimensions make one event."""

    _fields = ("loc", "scale", "event_dim")

    def __init__(self, loc: Value, scale: Value, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc, self.scale, self._event_dim = loc, scale, event_dim

    event_dim = property(lambda self: self._event_dim)

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> constraints.Constraint:
        return constraints.independent(constraints.real, self._event_dim) if self._event_dim else constraints.real

    codomain = domain

    @property
    def sign(self) -> Any:
        return self.scale.sign() if isinstance(self.scale, Tensor) else int(self.scale > 0) - int(self.scale < 0)

    def _call(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        if isinstance(self.scale, Tensor):
            each = self.scale.abs().log().expand(jt.broadcast_shapes(x.shape, self.scale.shape))
        else:
            each = jt.full_like(x, math.log(abs(self.scale)))
        return _sum_rightmost(each, self._event_dim)


class CumulativeDistributionTransform(Increasing):
    """The `cdf` of a distribution."""

    codomain = constraints.unit_interval
    _fields = ("distribution",)

    def __init__(self, distribution: Distribution, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution = distribution

    domain: Any = property(lambda self: self.distribution.support)

    def _call(self, x: Tensor) -> Tensor:
        return self.distribution.cdf(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.distribution.log_prob(x)
