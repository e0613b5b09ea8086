"""Brings every convolution and gradient to one form, in three spatial dimensions, and picks its algorithm."""

from __future__ import annotations

from functools import partial
from math import prod

from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.conv import complexes, depthwise, direct, mosaic, operators, winograd
from jittensor.kernels.conv.layout import Axis
from jittensor.kernels.conv.meta import Options
from jittensor.kernels.conv.operators import grouped, volume

# A channels-last weight with this many channels is packed from where it lies.
_SHORTEST_RUN = 16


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
    return volume(input), volume(out), axes


def _convolve(
    plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None, options: Options, transposed: bool
) -> None:
    if out.dtype.is_complex:
        complexes.convolve(_convolve, plan, out, input, weight, bias, options, transposed)
        return
    fine, coarse = (out, input) if transposed else (input, out)
    if mosaic.applies(fine, coarse, weight.shape[2:], options) and not (transposed and bias):
        mosaic.convolve(plan, out, input, weight, bias, transposed)
        return
    input, out, axes = _geometry(input, out, weight.shape[2:], options, transposed)
    has_runs_of_channels = weight.strides[1] == 1 and weight.shape[1] >= _SHORTEST_RUN
    weight = grouped(plan, weight if has_runs_of_channels else plan.contiguous(weight), options.groups)
    weight = weight.permute((0, 2, 1, 3)) if transposed else weight
    if not depthwise.convolve(plan, out, input, weight, bias, axes):
        (winograd if winograd.pays(weight, axes) else direct).convolve(plan, out, input, weight, bias, axes)


def _weight_gradient(plan: Plan, out: Buffer, input: Buffer, grad: Buffer, options: Options) -> None:
    if out.dtype.is_complex:
        complexes.weight_gradient(_weight_gradient, plan, out, input, grad, options)
        return
    result = out if out.is_contiguous else plan.empty(out.shape, out.dtype)
    if mosaic.applies(input, grad, out.shape[2:], options):
        mosaic.correlate(plan, result, input, grad)
    else:
        input, grad, axes = _geometry(input, grad, out.shape[2:], options, False)
        filters = grouped(plan, result, options.groups)
        (winograd if winograd.pays(filters, axes) else direct).correlate(plan, filters, input, grad, axes)
    if result is not out:
        plan.copy(out, result)


convolution = partial(operators.convolution, _convolve)
convolution_backward = partial(operators.convolution_backward, _convolve, _weight_gradient)
