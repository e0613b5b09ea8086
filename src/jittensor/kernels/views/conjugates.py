"""Views whose values are the conjugates or the negatives of what their memory holds."""

from __future__ import annotations

from jittensor.core.spec import CONJUGATE, NEGATIVE
from jittensor.core.tensor import Tensor, make_view
from jittensor.dispatch import aten, operator

_conj = operator("_conj")


def conjugate_view(self: Tensor) -> Tensor:
    return make_view(self, self._spec.flipped(CONJUGATE * self._spec.dtype.is_complex), self._offset)


def negative_view(self: Tensor) -> Tensor:
    return make_view(self, self._spec.flipped(NEGATIVE), self._offset)


def conj(self: Tensor) -> Tensor:
    return _conj.call(self) if self._spec.dtype.is_complex else self


def is_conj(self: Tensor) -> bool:
    return bool(self._spec.flips & CONJUGATE)


def is_neg(self: Tensor) -> bool:
    return bool(self._spec.flips & NEGATIVE)


def resolve_conj(self: Tensor) -> Tensor:
    return self.clone() if is_conj(self) else self


def resolve_neg(self: Tensor) -> Tensor:
    return self.clone() if is_neg(self) else self


def real(self: Tensor) -> Tensor:
    if not self.is_complex():
        return self
    return aten.view_as_real(conj(self) if is_conj(self) else self).select(-1, 0)


def imag(self: Tensor) -> Tensor:
    return aten._neg_view(imag(conj(self))) if is_conj(self) else aten.view_as_real(self).select(-1, 1)
