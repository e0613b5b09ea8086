from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec

# Strides, padding and dilation stay under this, so that their products with sizes cannot overflow.
LIMIT = 1 << 31


class Options(NamedTuple):
    """A convolution's arguments, with one item in each list for each spatial dimension."""

    stride: Shape
    padding: Shape
    dilation: Shape
    transposed: bool
    output_padding: Shape
    groups: int


def per_dimension(name: str, values: Shape, rank: int) -> Shape:
    if len(values) not in (1, rank):
        raise RuntimeError(f"expected {name} to be one integer or a list of {rank}, but got {list(values)}")
    if max(values) >= LIMIT:
        raise RuntimeError(f"{name} must be less than {LIMIT}, but got {list(values)}")
    return values if len(values) == rank else values * rank


def checked_options(weight: Spec, given: Options) -> Options:
    rank = weight.ndim - 2
    if rank < 1:
        raise RuntimeError("weight should have at least three dimensions")
    if rank > 3:
        raise RuntimeError("weight should have at most five dimensions")
    if given.groups < 1:
        raise RuntimeError("non-positive groups is not supported")
    stride, padding, dilation, output_padding = [
        per_dimension(name, getattr(given, name), rank) for name in ("stride", "padding", "dilation", "output_padding")
    ]
    if min(padding + output_padding) < 0:
        raise RuntimeError("negative padding is not supported")
    if min(stride) < 1:
        raise RuntimeError("non-positive stride is not supported")
    if min(dilation) < 1:
        raise RuntimeError("dilation should be greater than zero")
    if given.transposed and any(
        extra >= max(s, d) for extra, s, d in zip(output_padding, stride, dilation, strict=True)
    ):
        raise RuntimeError(f"output padding {list(output_padding)} must be smaller than either stride or dilation")
    return Options(stride, padding, dilation, given.transposed, output_padding, given.groups)


def _output_channels(input: Spec, weight: Spec, options: Options) -> int:
    groups, (outer, inner, *_) = options.groups, weight.shape
    if outer < groups:
        raise RuntimeError(f"given groups={groups}, expected weight to be at least {groups} at dimension 0")
    if outer % groups:
        raise RuntimeError(f"given groups={groups}, expected weight to be divisible by {groups} at dimension 0")
    taken, made = (outer, inner * groups) if options.transposed else (inner * groups, outer)
    if input.shape[1] != taken:
        raise RuntimeError(f"given groups={groups}, expected input to have {taken} channels, but got {input.shape[1]}")
    return made


def _output_sizes(sizes: Shape, kernel: Shape, options: Options) -> Shape:
    if min(kernel) < 1:
        raise RuntimeError(f"kernel size should be greater than zero, but got {list(kernel)}")
    spans = [dilation * (taps - 1) + 1 for dilation, taps in zip(options.dilation, kernel, strict=True)]
    if options.transposed:
        axes = zip(sizes, spans, options.stride, options.padding, options.output_padding, strict=True)
        result = tuple([(size - 1) * stride - 2 * pad + span + extra for size, span, stride, pad, extra in axes])
        if min(result) < 1:
            raise RuntimeError(f"calculated output size {list(result)}: output size is too small")
        return result
    padded = [size + 2 * pad for size, pad in zip(sizes, options.padding, strict=True)]
    if any(size < span for size, span in zip(padded, spans, strict=True)):
        raise RuntimeError(f"kernel size {spans} can't be greater than the padded input size {padded}")
    return tuple(
        [(size - span) // stride + 1 for size, span, stride in zip(padded, spans, options.stride, strict=True)]
    )


def _memory_format(input: Spec, weight: Spec) -> devices.memory_format:
    suggested = input.suggested_format
    return weight.suggested_format if suggested is devices.contiguous_format else suggested


def convolution(input: Spec, weight: Spec, bias: Spec | None, *arguments: Any) -> Spec:
    options = checked_options(weight, Options(*arguments))
    if input.ndim != weight.ndim:
        raise RuntimeError(f"expected {weight.ndim}-dimensional input for a weight of {weight.ndim} dimensions")
    channels = _output_channels(input, weight, options)
    if bias is not None and bias.shape != (channels,):
        raise RuntimeError(f"expected bias to be 1-dimensional with {channels} elements")
    for name, other in (("weight", weight), ("bias", bias)):
        if other is not None and other.dtype is not input.dtype:
            raise RuntimeError(
                f"input type ({input.dtype.name}) and {name} type ({other.dtype.name}) should be the same"
            )
    if input.dtype is dtypes.bool:
        raise NotImplementedError("it is not implemented for bool")
    batch, taken = input.shape[:2]
    if batch and taken and not input.numel:
        raise RuntimeError("only the batch or the channels of the input may be empty")
    sizes = _output_sizes(input.shape[2:], weight.shape[2:], options)
    # As in PyTorch, an input without channels gives an output without channels.
    return input.new((batch, taken and channels, *sizes)).like(memory_format=_memory_format(input, weight))


def convolution_backward(
    grad_output: Spec, input: Spec, weight: Spec, bias_sizes: Shape | None, *arguments: Any
) -> tuple[Spec | None, ...]:
    *options, output_mask = arguments
    output = convolution(input, weight, None, *options)
    if (grad_output.shape, grad_output.dtype) != (output.shape, output.dtype):
        raise RuntimeError(f"expected grad_output to be {output}, but got {grad_output}")
    if len(output_mask) != 3:
        raise RuntimeError(f"expected output_mask to have 3 items, but got {len(output_mask)}")
    memory_format = _memory_format(input, weight)
    gradients = (
        input.like(memory_format=memory_format),
        weight.like(memory_format=memory_format),
        input.new((_output_channels(input, weight, Options(*options)),)),
    )
    return tuple([spec if wanted else None for spec, wanted in zip(gradients, output_mask, strict=True)])
