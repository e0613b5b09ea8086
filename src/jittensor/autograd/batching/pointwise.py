"""The batching rule of every operator that is tagged `pointwise`."""

from __future__ import annotations

from typing import Any

from jittensor.autograd.batching.rules import Batch, Rule, derivers, rule
from jittensor.core import devices, dtypes
from jittensor.core.promotion import result_type
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.operators import Operator


def pointwise(b: Batch, *arguments: Any) -> Any:
    operands = b.operands()
    ndim = max([each._spec.ndim for each in operands])
    target = operands[0] if b.operator.schema.is_inplace else None
    if target is not None and target.ndim < ndim:
        return NotImplemented
    if len(operands) == 1 or all(each._spec.ndim or not b.has(each) for each in operands):
        return b.call(lambda each: b.aligned(each, ndim))
    # A sample without dimensions defers to the other operands' dtype and device, but a batch of them would not.
    dtype = result_type(*operands)
    device = next((each.device for each in operands if not each.is_cpu), devices.CPU)

    def convert(operand: Tensor) -> Tensor:
        aligned = b.aligned(operand, ndim)
        if operand.ndim or operand is target or aligned is operand:
            return aligned
        keeps_dtype = operand.dtype is dtypes.bool or b.operator.name == "copy_"
        return aligned.to(device, operand.dtype if keeps_dtype else dtype)

    return b.call(convert)


def _derive(operator: Operator) -> Rule | None:
    return Rule(pointwise, unchecked=True, writes=True) if "pointwise" in operator.entry.tags else None


derivers.append(_derive)
rule("copy_", unchecked=True)(pointwise)


@rule("masked_fill.Tensor", per_sample=True)
def _masked_fill(b: Batch, self: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    return aten.where(mask, value.to(self.device, self.dtype), self)


@rule("_prelu_kernel_backward")
def _spread(b: Batch, *arguments: Any) -> Any:
    ndim = max([each.ndim for each in b.operands()])
    return b.call(lambda each: b.of(each, ndim))
