"""`convolution_backward` takes no conjugates, so it and `convolution` are bilinear and are each other's derivatives."""

from __future__ import annotations

import functools
from operator import add
from typing import Any

from jittensor.autograd.rules import joint
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator

_convolution, _backward = operator("convolution"), operator("convolution_backward")


def _conjugate(tensor: Tensor) -> Tensor:
    return tensor.conj_physical() if tensor._spec.dtype.is_complex else tensor


def _gradients(
    grad: Tensor,
    input: Tensor,
    weight: Tensor,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    output_padding: Shape,
    groups: int,
    needs: tuple[bool, ...],
) -> Any:
    options = (stride, padding, dilation, transposed, output_padding, groups)
    return _backward.call(grad, _conjugate(input), _conjugate(weight), None, *options, needs)


def _tangent(
    input: Tensor,
    weight: Tensor,
    input_tangent: Tensor,
    weight_tangent: Tensor,
    bias_tangent: Tensor | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    output_padding: Shape,
    groups: int,
) -> Tensor:
    options = (stride, padding, dilation, transposed, output_padding, groups)
    moved = _convolution.call(input_tangent, weight, bias_tangent, *options)
    return moved + _convolution.call(input, weight_tangent, None, *options)


def _second_gradients(
    grads: tuple[Tensor | None, ...],
    grad_output: Tensor,
    input: Tensor,
    weight: Tensor,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    output_padding: Shape,
    groups: int,
    needs: tuple[bool, ...],
) -> Any:
    options = (stride, padding, dilation, transposed, output_padding, groups)
    of_input, of_weight, of_bias = grads
    terms = []
    if needs[0] and of_input is not None:
        terms.append(_convolution.call(of_input, _conjugate(weight), None, *options))
    if needs[0] and of_weight is not None:
        terms.append(_convolution.call(_conjugate(input), of_weight, None, *options))
    if needs[0] and of_bias is not None:
        terms.append(of_bias.reshape(-1, *[1] * (input.ndim - 2)).expand(grad_output.shape))
    # Each of the other two gradients uses the values of one operand and only the shape of the other.
    mask = (needs[1] and of_weight is not None, needs[2] and of_input is not None, False)
    operands = (input if of_input is None else of_input, weight if of_weight is None else of_weight)
    others = _backward.call(_conjugate(grad_output), *operands, None, *options, mask)
    return functools.reduce(add, terms) if terms else None, *others[:2]


def _tangent_of_gradients(
    grad_output: Tensor,
    input: Tensor,
    weight: Tensor,
    grad_output_tangent: Tensor,
    input_tangent: Tensor,
    weight_tangent: Tensor,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    output_padding: Shape,
    groups: int,
    output_mask: tuple[bool, ...],
) -> Any:
    options = (None, stride, padding, dilation, transposed, output_padding, groups)
    first = _backward.call(grad_output_tangent, input, weight, *options, output_mask)
    second = _backward.call(grad_output, input_tangent, weight_tangent, *options, (*output_mask[:2], False))
    return tuple([a if b is None else a + b for a, b in zip(first, second, strict=True) if a is not None])


joint("convolution", "input weight bias", _gradients, forward=_tangent)
joint("convolution_backward", "grad_output input weight", _second_gradients, forward=_tangent_of_gradients)
