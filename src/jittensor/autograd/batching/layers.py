"""Batching rules for convolution, pooling, resampling, norms and attention, and for their backward operators.

Samples with the same parameters join along their first dimension. With parameters of their own, or for each one's
gradient of shared parameters, they join along their channels.
"""

from __future__ import annotations

from typing import Any

from jittensor.autograd.batching.rules import Batch, Rule, derivers, rule
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch.operators import Operator

_FOLDING_FAMILIES = ("pool", "pad", "resample", "patches", "grid")


def _folding(b: Batch, *arguments: Any) -> Any:
    """Without a dimension for the batch, a sample's first is its channels, which these treat apart as well."""
    sizes = {each.name: b.value(each.name) for each in b.operator.schema.arguments if each.name == "input_size"}
    return b.call(b.folded, **{name: (b.size * size[0], *size[1:]) for name, size in sizes.items()})


def _derive(operator: Operator) -> Rule | None:
    names = {argument.name for argument in operator.schema.arguments}
    is_folding = operator.entry.family in _FOLDING_FAMILIES and not names & {"random_samples", "size"}
    return Rule(_folding) if is_folding else None


derivers.append(_derive)


def _in_channels(b: Batch, tensor: Tensor) -> Tensor:
    return b.of(tensor).transpose(0, 1).flatten(1, 2)


def _from_channels(b: Batch, tensor: Tensor | None) -> Any:
    if tensor is None:
        return None
    return tensor.unflatten(1, (b.size, tensor.shape[1] // b.size)).transpose(0, 1).contiguous()


@rule("convolution")
def _convolution(b: Batch, input: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Any:
    if not b.has(weight, bias):
        return b.call(b.folded, weight=weight, bias=bias)
    if not b.has(weight):
        result = b.call(b.folded, weight=weight, bias=None) if b.has(input) else b.call(lambda x: x, bias=None)
        result = result.unflatten(0, (b.size, len(input))) if b.has(input) else result
        return result + b.of(bias).view(b.size, 1, -1, *[1] * (input.ndim - 2))
    groups = b.value("groups")
    if not b.has(input) and groups == 1 and not b.value("transposed"):
        return _from_channels(b, b.call(b.folded, input=input))
    return _from_channels(b, b.call(b.folded, input=_in_channels(b, input), groups=groups * b.size))


@rule("convolution_backward")
def _convolution_backward(b: Batch, grad: Tensor, input: Tensor, weight: Tensor, *options: Any) -> Any:
    """Each gradient takes only the shape of its own operand."""
    wants_input, wants_weight, wants_bias = b.value("output_mask")
    of_input = of_weight = None
    if wants_input and not b.has(weight):
        images = b.folded(input) if b.has(input) else input.new_empty((b.size * len(input), *input.shape[1:]))
        of_input = b.call(b.folded, input=images, weight=weight, bias_sizes=None, output_mask=(True, False, False))[0]
    if wants_weight or (wants_input and of_input is None):
        filters = b.folded(weight) if b.has(weight) else weight.new_empty((b.size * len(weight), *weight.shape[1:]))
        mask, groups = (wants_input and of_input is None, wants_weight, False), b.value("groups") * b.size
        found = b.call(lambda x: _in_channels(b, x), weight=filters, bias_sizes=None, groups=groups, output_mask=mask)
        of_input, of_weight = _from_channels(b, found[0]) if mask[0] else of_input, found[1]
    return of_input, of_weight, b.of(grad).sum((1, *range(3, grad.ndim + 1))) if wants_bias else None


@rule("native_layer_norm _fused_rms_norm")
def _norm_of_rows(b: Batch, input: Tensor, shape: Shape, weight: Tensor | None, *others: Any) -> Any:
    bias = others[0] if len(others) > 1 else None
    if not b.has(weight, bias):
        return b.call(lambda each: each, input=b.of(input))
    if any(each.dtype is not input.dtype for each in b.operands()):  # which decides that of the statistics
        return NotImplemented
    result, *statistics = b.operator.call(b.of(input), shape, *[None] * len(others), others[-1])
    result = result if weight is None else result * b.aligned(weight, input.ndim)
    result = result if bias is None else result + b.aligned(bias, input.ndim)
    return result.to(input.dtype), *statistics


@rule("native_layer_norm_backward _fused_rms_norm_backward")
def _norm_of_rows_backward(b: Batch, grad: Tensor, input: Tensor, shape: Shape, *others: Any) -> Any:
    weight, wanted, is_centred = b.value("weight"), b.value("output_mask"), len(others) == 5
    grads, found = b.of(grad), [None] * len(wanted)
    if wanted[0]:
        scaled = (grads * b.of(weight, input.ndim)).to(grad.dtype) if b.has(weight) else grads
        unused = {"bias": None} if is_centred else {}
        mask = (True, False, False)[: len(wanted)]
        found[0] = b.call(b.of, grad_out=scaled, weight=None if b.has(weight) else weight, output_mask=mask, **unused)[
            0
        ]

    def total(terms: Tensor, parameter: Any) -> Any:
        rows = input.shape[: input.ndim - len(shape)].numel()
        return terms.reshape(b.size, rows, *shape).sum(1).to(input.dtype if parameter is None else parameter.dtype)

    if wanted[1]:
        wide = b.aligned(input, 0).to(dtypes.compute_type(input.dtype))
        deviation = wide - b.aligned(b.value("mean"), 0) if is_centred else wide
        found[1] = total(grads * (deviation * b.aligned(b.value("rstd"), 0)), weight)
    if is_centred and wanted[2]:
        found[2] = total(grads, b.value("bias"))
    return tuple(found)


@rule("native_group_norm")
def _group_norm(
    b: Batch, input: Tensor, weight: Any, bias: Any, N: int, C: int, HxW: int, group: int, eps: float
) -> Any:
    if input.shape[:2] != (N, C):
        return NotImplemented
    if not b.has(weight, bias):
        return b.operator.call(b.folded(input).contiguous(), weight, bias, N * b.size, C, HxW, group, eps)
    found = b.call(b.folded, input=_in_channels(b, input).contiguous(), C=C * b.size, group=group * b.size)
    return tuple([_from_channels(b, each) for each in found])


@rule("native_group_norm_backward")
def _group_norm_backward(
    b: Batch, grad: Tensor, input: Tensor, mean: Tensor, rstd: Tensor, weight: Any, *sizes: Any
) -> Any:
    if input.shape[:2] != sizes[:2]:
        return NotImplemented
    joined = {"weight": b.folded(weight), "C": sizes[1] * b.size, "group": sizes[3] * b.size}
    of_input, *others = b.call(lambda each: _in_channels(b, each).contiguous(), **joined)
    return _from_channels(b, of_input), *others


def _per_channel(b: Batch, tensor: Tensor) -> Tensor:
    return b.of(tensor).reshape(-1)


@rule("native_batch_norm", unchecked=True)
def _batch_norm(
    b: Batch, input: Tensor, weight: Any, bias: Any, mean: Any, var: Any, training: bool, *others: Any
) -> Any:
    if training and (mean is not None or var is not None):
        try:
            b.claim(3, 4)
        except RuntimeError:
            raise RuntimeError(
                "vmap: batch_norm would update its running statistics from every sample at once; call eval(), pass "
                "them as batched inputs, or use func.replace_all_batch_norm_modules_"
            ) from None
    if b.expected() is NotImplemented or not b.size:
        return NotImplemented
    running = {name: b.value(name) for name in ("running_mean", "running_var") if b.value(name) is not None}
    joined = {name: _per_channel(b, each).contiguous() for name, each in running.items()}
    result, *saved = b.call(lambda each: _per_channel(b, each), input=_in_channels(b, input), **joined)
    for name, each in running.items() if training else ():
        if not b.of(each).is_contiguous():
            b.of(each).detach().copy_(joined[name].view(b.size, *each.shape))
    return _from_channels(b, result), *[each.view(b.size, len(each) // b.size) for each in saved]


@rule("native_batch_norm_backward")
def _batch_norm_backward(b: Batch, grad: Tensor, input: Tensor, *others: Any) -> Any:
    images = {"grad_out": _in_channels(b, grad), "input": _in_channels(b, input)}
    of_input, *of_parameters = b.call(lambda each: _per_channel(b, each), **images)
    return _from_channels(b, of_input), *of_parameters


@rule("jittensor::attention jittensor::attention_backward")
def _attention(b: Batch, *arguments: Any) -> Any:
    if b.value("seed") is not None:  # what is dropped depends on the place in the batch
        return NotImplemented
    ndim = max([each.ndim for each in b.operands()])
    return b.call(lambda each: b.of(each, ndim), mask=b.aligned(b.value("mask"), ndim))
