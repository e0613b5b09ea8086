"""The margin loss of several labels. A row's labels are its targets up to the first -1, and may repeat."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, divide_unsigned, like, maximum, report, rolled
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.loss.meta import MEAN, NONE


def _shortfall(label_score: Any, other_score: Any) -> Any:
    return 1.0 - label_score + other_score


def _class_loss(index: int, terms: Out, is_target: Out, x: In, target: In, classes: int, status: Any) -> None:
    """What one class adds to its row's loss, which is nothing if it is a label."""
    first = divide_unsigned(index, classes) * classes
    if not -1 <= target[index] < classes:
        report(status, target[index])
    total, is_label = like(0, x), False
    for place in rolled(first, first + classes):
        label = target[place]
        if not 0 <= label < classes:
            break
        is_label |= first + label == index
        total += maximum(_shortfall(x[first + label], x[index]), like(0, x))
    terms[index], is_target[index] = like(0, x) if is_label else total / like(classes, x), is_label


def _class_gradient(
    index: int, out: Out, grad: In, grad_stride: int, x: In, target: In, is_target: In, classes: int, share: Any
) -> None:
    row = divide_unsigned(index, classes)
    first, pairs, repeats = row * classes, 0, 0
    for place in rolled(first, first + classes):
        label = target[place]
        if not 0 <= label < classes:
            break
        repeats += int(first + label == index)
        pairs += int(_shortfall(x[first + label], x[index]) > 0)
    if repeats:
        pairs = 0
        for other in range(first, first + classes):
            pairs -= repeats * int((is_target[other] == 0) & (_shortfall(x[index], x[other]) > 0))
    out[index] = like(pairs, x) * share * grad[row * grad_stride]


def forward(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer, target: Buffer, reduction: int) -> None:
    (loss, is_target), classes = out, (1, *self.shape)[-1]
    terms = plan.empty((self.numel // classes, classes), dtypes.compute_type(self.dtype))
    status = plan.failure(lambda label: RuntimeError(f"target {label} is out of range"))
    operands = plan.contiguous(self), plan.contiguous(target)
    plan.for_each(_class_loss, self.numel, 8, terms, is_target, *operands, classes, status)
    losses = plan.run("sum.dim_IntList", terms, (1,))
    if reduction != NONE:
        losses = plan.run("mean" if reduction == MEAN else "sum", losses)
    plan.copy(loss, plan.reshape(losses, loss.shape))


def backward(
    plan: Plan, out: Buffer, grad_output: Buffer, self: Buffer, target: Buffer, reduction: int, is_target: Buffer
) -> None:
    classes, grad = (1, *self.shape)[-1], (plan.contiguous(grad_output), int(reduction == NONE))
    share = plan.constant(1 / (self.numel if reduction == MEAN else classes)).to(self.dtype)
    operands = [plan.contiguous(each) for each in (self, target, is_target)]
    plan.for_each(_class_gradient, self.numel, 8, out, *grad, *operands, classes, share)
