"""Every convolution and gradient, in terms of two steps that each device supplies."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.conv.meta import Options, checked_options

Step = Callable[..., None]


def volume(tensor: Buffer) -> Buffer:
    missing = 5 - tensor.ndim
    shape, strides = tensor.shape, tensor.strides
    return tensor.as_strided((*shape[:2], *[1] * missing, *shape[2:]), (*strides[:2], *[0] * missing, *strides[2:]))


def grouped(plan: Plan, weight: Buffer, groups: int) -> Buffer:
    return plan.reshape(weight, (groups, weight.shape[0] // groups, weight.shape[1], prod(weight.shape[2:])))


def convolution(
    convolve: Step, plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None, *arguments: Any
) -> None:
    options = checked_options(weight.spec, Options(*arguments))
    convolve(plan, out, input, weight, bias, options, options.transposed)


def convolution_backward(
    convolve: Step,
    weight_gradient: Step,
    plan: Plan,
    out: tuple[Buffer | None, ...],
    grad: Buffer,
    input: Buffer,
    weight: Buffer,
    bias_sizes: Shape | None,
    *arguments: Any,
) -> None:
    options = checked_options(weight.spec, Options(*arguments[:-1]))
    if not grad.numel:
        for each in filter(None, out):
            plan.fill(each, 0)
        return
    of_input, of_weight, of_bias = out
    if of_input:
        convolve(plan, of_input, grad, weight, None, options, not options.transposed)
    if of_weight:
        source, target = (grad, input) if options.transposed else (input, grad)
        weight_gradient(plan, of_weight, source, target, options)
    if of_bias:
        plan.run("sum.dim_IntList", grad, (0, *range(2, grad.ndim)), dtype=grad.dtype, out=of_bias)
