"""An operator on lists has the derivative of the operator that it applies to each row."""

from __future__ import annotations

from typing import Any

from jittensor.autograd.rules import pointwise
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def _share(grad: Tensor, is_beaten: Tensor, is_tied: Tensor) -> Tensor:
    return aten.where(is_beaten, 0, aten.where(is_tied, grad / 2, grad))


def _if_greater(grad: Tensor, self: Tensor, other: Any) -> Tensor:
    return _share(grad, self < other, self == other)


def _if_less(grad: Tensor, self: Tensor, other: Any) -> Tensor:
    return _share(grad, self > other, self == other)


pointwise("jittensor::maximum.Tensor", self=_if_greater, other=_if_less)
pointwise("jittensor::minimum.Tensor", self=_if_less, other=_if_greater)
pointwise("jittensor::maximum.Scalar", self=_if_greater)
pointwise("jittensor::minimum.Scalar", self=_if_less)
