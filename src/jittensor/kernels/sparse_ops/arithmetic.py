"""Sums, products and quotients where an operand is sparse."""

from __future__ import annotations

from typing import Any

from jittensor.core import dtypes
from jittensor.core.parts import parts_of
from jittensor.core.promotion import can_cast, result_type
from jittensor.core.shapes import broadcast_shapes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.dispatch.forms import inplace_by
from jittensor.dispatch.layouts import takes_operator
from jittensor.dispatch.operators import Operator
from jittensor.kernels.composed.values import values_of, with_values
from jittensor.kernels.sparse.entries import Entries
from jittensor.kernels.sparse.structure import entries_of
from jittensor.kernels.sparse_ops import unions
from jittensor.kernels.sparse_ops.joins import broadcast_entries
from jittensor.kernels.sparse_ops.operands import additive, distinct, is_sparse, read, stored_like

_ADD, _SUB, _MUL = operator("add.Tensor"), operator("sub.Tensor"), operator("mul.Tensor")
_IN_PLACE = {each: inplace_by(each) for each in (_ADD, _SUB, _MUL)}


def _require_one_shape(self: Tensor, other: Tensor) -> None:
    if self.shape != other.shape:
        raise RuntimeError("the operands must have the same size, since a sparse one is not broadcast")


def _terms(functional: Operator, dense: Tensor, sparse: Tensor, alpha: complex) -> Tensor:
    """What to add to `dense` for each entry. The dense operator checks the dtypes and `alpha`."""
    values = entries_of(sparse).values
    if functional is _ADD and alpha == 1 and alpha.__class__ is int and values.dtype is dense.dtype:
        return values
    return functional.call(dense.new_zeros(1), values, alpha)


def _add_to_dense_(functional: Operator, self: Tensor, other: Tensor, alpha: complex) -> Tensor:
    other = additive(other)
    terms, indices = _terms(functional, self, other, alpha), parts_of(other).coordinates().indices
    if not can_cast(terms.dtype, self.dtype):
        raise RuntimeError(f"result type {terms.dtype.name} can't be cast to the output type {self.dtype.name}")
    if not len(indices):
        return self.add_(terms.sum(0, dtype=terms.dtype))
    if len(indices) == 1:
        return self.index_add_(0, indices[0], terms.to(self.dtype))
    return self.index_put_(indices.unbind(), terms.to(self.dtype), True)


@takes_operator
def add(functional: Operator, self: Tensor, other: Tensor, alpha: complex) -> Tensor:
    _require_one_shape(self, other)
    if not is_sparse(self):
        return _add_to_dense_(functional, self.to(result_type(self._spec, other._spec), copy=True), other, alpha)
    if not is_sparse(other):
        zeros = other.new_zeros((), dtype=self.dtype).expand(self.shape)
        return _add_to_dense_(_ADD, functional.call(zeros, other, alpha), self, 1)
    first, second = parts_of(self), parts_of(other)
    are_additive = min(self.dtype.category, other.dtype.category) >= dtypes.FLOATING
    if first.has_structure_of(second) and (are_additive or not self.is_sparse or self.is_coalesced()):
        return with_values(self, functional.call(values_of(self), values_of(other), alpha))
    factor = alpha if functional is _ADD or alpha.__class__ is bool else -alpha
    return unions.add(self, other, lambda left, right: functional.call(left, right, alpha), factor)


@takes_operator
def add_(inplace: Operator, self: Tensor, other: Tensor, alpha: complex) -> Tensor:
    functional = _ADD if inplace.schema.name == "add_" else _SUB
    if not is_sparse(self):
        _require_one_shape(self, other)
        return _add_to_dense_(functional, self, other, alpha)
    if not is_sparse(other):
        raise RuntimeError("a dense tensor cannot be added to a sparse one in place")
    return _IN_PLACE[functional](self, other, alpha)


def rsub(self: Tensor, other: Tensor, alpha: complex) -> Tensor:
    return _SUB.call(other, self, alpha)


@takes_operator
def scale(linear: Operator, self: Tensor, other: Tensor) -> Tensor:
    """For an operator that is linear in a sparse `self`, with a dense `other`."""
    if is_sparse(other):
        raise NotImplementedError("the second operand must be dense")
    self = additive(self)
    if not other.ndim:
        return with_values(self, linear.call(values_of(self), other))
    shape = broadcast_shapes(self.shape, other.shape)
    pattern, values = entries_of(self) if shape == self.shape else broadcast_entries(entries_of(self), shape)
    values = linear.call(values, read(other, pattern, len(shape)))
    if shape == self.shape:
        return with_values(self, values.reshape(parts_of(self).values.shape))
    return stored_like(self, Entries(pattern, values))


def mul(self: Tensor, other: Tensor) -> Tensor:
    if not is_sparse(self) or (is_sparse(other) and other.ndim > self.ndim == 0):
        self, other = other, self
    if not is_sparse(other) or not other.ndim:
        return scale(_MUL, self, other.to_dense())
    _require_one_shape(self, other)
    if parts_of(self).has_structure_of(parts_of(other)):
        self, other = distinct(self), distinct(other)
        return with_values(self, values_of(self) * values_of(other))
    return unions.multiply(self, other)


def mul_(self: Tensor, other: Tensor) -> Tensor:
    if is_sparse(self):
        return _IN_PLACE[_MUL](self, other)
    if broadcast_shapes(self.shape, other.shape) != self.shape:
        raise RuntimeError(f"output with shape {list(self.shape)} doesn't match the broadcast shape")
    is_stored = with_values(other := distinct(other), aten.ones_like(values_of(other), dtype=dtypes.bool))
    return self.masked_fill_(~is_stored.to_dense(), 0).mul_(other.to_dense())


@takes_operator
def divide(quotient: Operator, self: Tensor, other: Any, *rounding: str | None) -> Tensor:
    if isinstance(other, Tensor) and (other.ndim or is_sparse(other)):
        raise RuntimeError("the divisor must be a number or a dense tensor of no dimensions")
    rounds = any(rounding) or quotient.schema.name == "floor_divide"
    self = distinct(self) if rounds else additive(self)
    return with_values(self, quotient.call(values_of(self), other, *rounding))
