"""Both gradients of a grouped product are grouped products with the same ends, whichever dimension is cut."""

from __future__ import annotations

from jittensor.autograd.rules import BILINEAR, derivative
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def _left(grad: Tensor, mat2: Tensor, offs: Tensor | None) -> Tensor:
    return aten._grouped_mm(grad, mat2.mT.to(grad.dtype), offs)


def _right(grad: Tensor, self: Tensor, mat2_spec: Spec, offs: Tensor | None) -> Tensor:
    # In the operand's own layout, so that a transposed parameter's gradient needs no copy.
    if mat2_spec.ndim == 3 and mat2_spec.strides[1] == 1:
        return aten._grouped_mm(grad.mT, self.to(grad.dtype), offs).mT
    return aten._grouped_mm(self.mT.to(grad.dtype), grad, offs)


derivative("_grouped_mm", self=_left, mat2=_right, offs=None, bias=None, forward=BILINEAR)
