"""Brings every convolution and gradient to one form, in three spatial dimensions, and picks its algorithm."""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.conv import direct, winograd
from jittensor.kernels.conv.layout import Axis
from jittensor.kernels.conv.meta import Options, checked_options


def _volume(tensor: Buffer) -> Buffer:
    missing = 5 - tensor.ndim
    shape, strides = tensor.shape, tensor.strides
    return tensor.as_strided((*shape[:2], *[1] * missing, *shape[2:]), (*strides[:2], *[0] * missing, *strides[2:]))


def _geometry(
    input: Buffer, out: Buffer, kernel: Shape, options: Options, transposed: bool
) -> tuple[Buffer, Buffer, list[Axis]]:
    """The operands in five dimensions, and the axes of the batch, depth, height and width."""
    if max(kernel + options.stride) == 1 and input.shape[2:] == out.shape[2:]:
        # Pixels are independent, and one long row of them moves faster than many short ones.
        source, target = [each.view((*each.shape[:2], 1, 1, prod(each.shape[2:]))) for each in (input, out)]
        if source and target and not max(options.padding):
            return source, target, [Axis.of(size) for size in (target.shape[0], *target.shape[2:])]
    spatial = zip(out.shape[2:], kernel, options.stride, options.padding, options.dilation, strict=True)
    axes = [Axis.of(out.shape[0]), *[Axis.of(1)] * (3 - len(kernel)), *[Axis.of(*each, transposed) for each in spatial]]
    return _volume(input), _volume(out), axes


def _grouped(plan: Plan, weight: Buffer, groups: int) -> Buffer:
    return plan.reshape(weight, (groups, weight.shape[0] // groups, weight.shape[1], prod(weight.shape[2:])))


def _convolve(
    plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None, options: Options, transposed: bool
) -> None:
    input, out, axes = _geometry(input, out, weight.shape[2:], options, transposed)
    weight = _grouped(plan, plan.contiguous(weight), options.groups)
    weight = weight.permute((0, 2, 1, 3)) if transposed else weight
    (winograd if winograd.pays(weight, axes) else direct).convolve(plan, out, input, weight, bias, axes)


def _weight_gradient(plan: Plan, out: Buffer, input: Buffer, grad: Buffer, options: Options) -> None:
    input, grad, axes = _geometry(input, grad, out.shape[2:], options, False)
    result = out if out.is_contiguous else plan.empty(out.shape, out.dtype)
    grouped = _grouped(plan, result, options.groups)
    (winograd if winograd.pays(grouped, axes) else direct).correlate(plan, grouped, input, grad, axes)
    if result is not out:
        plan.copy(out, result)


def convolution(plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None, *arguments: Any) -> None:
    options = checked_options(weight.spec, Options(*arguments))
    _convolve(plan, out, input, weight, bias, options, options.transposed)


def convolution_backward(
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
        _convolve(plan, of_input, grad, weight, None, options, not options.transposed)
    if of_weight:
        source, target = (grad, input) if options.transposed else (input, grad)
        _weight_gradient(plan, of_weight, source, target, options)
    if of_bias:
        plan.run("sum.dim_IntList", grad, (0, *range(2, grad.ndim)), dtype=grad.dtype, out=of_bias)
