"""Functions of one sparse tensor that leave its structure as it is."""

from __future__ import annotations

from typing import Any

from jittensor.core import devices
from jittensor.core.parts import parts_of
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.dispatch.layouts import takes_operator
from jittensor.dispatch.operators import Operator
from jittensor.kernels.composed.values import values_of, with_values
from jittensor.kernels.sparse.construction import Device, Dtype, Layout
from jittensor.kernels.sparse_ops.operands import additive, distinct, is_sparse


@takes_operator
def on_stored(operator: Operator, self: Tensor, *options: Any) -> Tensor:
    self = distinct(self)
    return with_values(self, operator.call(values_of(self), *options))


@takes_operator
def linear(operator: Operator, self: Tensor, *options: Any) -> Tensor:
    self = additive(self)
    return with_values(self, operator.call(values_of(self), *options))


@takes_operator
def if_zero_stays(operator: Operator, self: Tensor, *options: Any) -> Tensor:
    """For operators such as `clamp`, where that depends on the options."""
    if image := operator.call(aten.zeros(1, dtype=self.dtype, device=devices.CPU), *options).item():
        raise RuntimeError(f"zeros would become {image}, so the result would not be sparse; call to_dense() first")
    return on_stored(operator, self, *options)


@takes_operator
def power(operator: Operator, self: Tensor, exponent: complex) -> Tensor:
    """As in PyTorch, a negative exponent too applies to the stored values alone."""
    if exponent == 0:
        raise RuntimeError("cannot raise to the zeroth power, since the result would not be sparse")
    return on_stored(operator, self, exponent)


def conjugate(self: Tensor) -> Tensor:
    """A copy, as in PyTorch, since a sparse tensor has no conjugate views."""
    return aten.conj_physical(self)


def native_dropout(input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    input = distinct(input)
    values, mask = aten.native_dropout(values_of(input), p, train)
    return with_values(input, values), with_values(input, mask)


def dropout_(self: Tensor, p: float, train: bool) -> Tensor:
    result = aten.dropout(self, p, train)
    return self if result is self else private.assign_(self, result)


def threshold_backward(grad_output: Tensor, self: Tensor, threshold: float) -> Tensor:
    if not is_sparse(grad_output) or grad_output.shape != self.shape:
        raise RuntimeError("the gradient must be sparse, and of the input's shape")
    grad = distinct(grad_output)
    return with_values(grad, aten.threshold_backward(values_of(grad), parts_of(grad).pick(self, grad), threshold))


@takes_operator
def overwrite_(operator: Operator, self: Tensor, *options: Any) -> Tensor:
    return private.assign_(self, with_values(self, operator.call(values_of(self).clone(), *options)))


@takes_operator
def like(operator: Operator, self: Tensor, *options: Any) -> Tensor:
    """As in PyTorch, only the stored values are new."""
    *numbers, dtype, layout, device, pin_memory, _ = options
    if layout is devices.strided:
        model = aten.empty((), dtype=self.dtype, device=self.device).expand(self.shape)
    elif layout in (None, self.layout):
        model = parts_of(self).values
    else:
        raise RuntimeError(f"a tensor of layout {layout} cannot be made like one of layout {self.layout}")
    values = operator.call(model, *numbers, dtype, None, device, pin_memory, devices.contiguous_format)
    return values if layout is devices.strided else with_values(self, values)


def new_full(
    self: Tensor,
    size: Shape,
    fill_value: complex,
    dtype: Dtype,
    layout: Layout,
    device: Device,
    pin_memory: bool | None,
) -> Tensor:
    full = aten.full(size, fill_value, dtype=dtype or self.dtype, device=device or self.device, pin_memory=pin_memory)
    return full.to_sparse(layout=layout or self.layout)


def new_ones(self: Tensor, size: Shape, *options: Any) -> Tensor:
    return new_full(self, size, 1, *options)


@takes_operator
def beside_dense(operator: Operator, self: Tensor, *others: Any) -> Tensor:
    """For operators whose result, or whose other operand, is dense and as large as `self`."""
    if any(isinstance(each, Tensor) and is_sparse(each) for each in others):
        raise NotImplementedError("only the first operand may be sparse")
    return operator.call(self.to_dense(), *others)
