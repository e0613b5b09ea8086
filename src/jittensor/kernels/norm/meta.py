from __future__ import annotations

from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.kernels.softmax.meta import check_floating

Gradients = tuple[Spec | None, ...]


def default_eps(dtype: dtypes.dtype) -> float:
    return 2.0**-52 if dtype.to_real() is dtypes.float64 else 2.0**-23


def _parameter_dtype(input: Spec, *parameters: Spec | None) -> dtypes.dtype:
    """The one dtype of the parameters: the input's, or float32 beside a narrower input."""
    check_floating(input)
    found = {each.dtype for each in parameters if each is not None} or {input.dtype}
    if found not in ({input.dtype}, {dtypes.compute_type(input.dtype)}):
        raise RuntimeError("the parameters must all have the input's dtype, or all be float32 for a 16-bit input")
    return found.pop()


def check_gradient(grad_out: Spec, input: Spec) -> None:
    if (grad_out.shape, grad_out.dtype) != (input.shape, input.dtype):
        raise RuntimeError("the gradient must have the shape and dtype of the input")


def _wanted(output_mask: tuple[bool, ...], *specs: Spec) -> Gradients:
    if len(output_mask) != len(specs):
        raise RuntimeError(f"output_mask must have {len(specs)} items, got {len(output_mask)}")
    return tuple([spec if is_wanted else None for spec, is_wanted in zip(specs, output_mask, strict=True)])


def _statistics_shape(input: Spec, normalized_shape: Shape, *parameters: Spec | None) -> Shape:
    rank = len(normalized_shape)
    if not rank:
        raise RuntimeError("normalized_shape must have at least one dimension")
    if input.shape[-rank:] != normalized_shape:
        raise RuntimeError(f"the shape of the input must end with normalized_shape, {list(normalized_shape)}")
    if any(each is not None and each.shape != normalized_shape for each in parameters):
        raise RuntimeError(f"the weight and bias must have normalized_shape, {list(normalized_shape)}")
    return input.shape[:-rank] + (1,) * rank


def _check_statistics(input: Spec, shape: Shape, *statistics: Spec) -> None:
    count = input.new(shape).numel
    if any(each.numel != count or not each.dtype.is_floating_point for each in statistics):
        raise RuntimeError(f"the saved statistics must each hold {count} floating-point numbers")


def layer_norm(
    input: Spec, normalized_shape: Shape, weight: Spec | None, bias: Spec | None, eps: Scalar
) -> tuple[Spec, Spec, Spec]:
    shape = _statistics_shape(input, normalized_shape, weight, bias)
    statistics = input.new(shape, _parameter_dtype(input, weight, bias))
    return input.new(), statistics, statistics


def layer_norm_backward(
    grad_out: Spec,
    input: Spec,
    normalized_shape: Shape,
    mean: Spec,
    rstd: Spec,
    weight: Spec | None,
    bias: Spec | None,
    output_mask: tuple[bool, ...],
) -> Gradients:
    check_gradient(grad_out, input)
    _check_statistics(input, _statistics_shape(input, normalized_shape, weight, bias), mean, rstd)
    parameter = input.new(normalized_shape, _parameter_dtype(input, weight, bias))
    return _wanted(output_mask, input.new(), parameter, parameter)


def check_rms_shapes(input: Spec, normalized_shape: Shape, weight: Spec | None) -> Shape:
    if input.ndim < len(normalized_shape) and (weight is None or weight.shape == normalized_shape):
        raise ValueError(f"the input must have at least {len(normalized_shape)} dimensions")
    return _statistics_shape(input, normalized_shape, weight)


def rms_norm(input: Spec, normalized_shape: Shape, weight: Spec | None, eps: Scalar | None) -> tuple[Spec, Spec]:
    shape = check_rms_shapes(input, normalized_shape, weight)
    check_floating(input)
    if weight is not None and weight.dtype.is_complex:
        raise RuntimeError("a complex weight needs a complex input")
    return input.new(), input.new(shape, dtypes.compute_type(input.dtype))


def rms_norm_backward(
    grad_out: Spec, input: Spec, normalized_shape: Shape, rstd: Spec, weight: Spec | None, output_mask: tuple[bool, ...]
) -> Gradients:
    check_gradient(grad_out, input)
    _check_statistics(input, rms_norm(input, normalized_shape, weight, None)[1].shape, rstd)
    return _wanted(output_mask, input.new(), input.new(normalized_shape, (weight or input).dtype))


def check_per_channel(input: Spec, **parameters: Spec | None) -> None:
    check_floating(input)
    if input.ndim < 2:
        raise RuntimeError("the input must have at least 2 dimensions")
    for name, each in parameters.items():
        if each is not None and each.numel != input.shape[1]:
            raise RuntimeError(f"{name} should contain {input.shape[1]} elements, not {each.numel}")


def _per_channel(input: Spec, **parameters: Spec | None) -> Spec:
    """Check what has a number for each channel, and return the spec of such a tensor."""
    check_per_channel(input, **parameters)
    return input.new(input.shape[1:2], _parameter_dtype(input, *parameters.values()))


def in_same_format(input: Spec) -> Spec:
    return input.new() if input.is_contiguous else input.like(memory_format=input.suggested_format)


def batch_norm(
    input: Spec,
    weight: Spec | None,
    bias: Spec | None,
    running_mean: Spec | None,
    running_var: Spec | None,
    training: bool,
    momentum: Scalar,
    eps: Scalar,
) -> tuple[Spec, Spec, Spec]:
    saved = _per_channel(input, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias)
    if not training and None in (running_mean, running_var):
        raise RuntimeError("running_mean and running_var must be given in evaluation mode")
    if (running_mean is None) != (running_var is None):
        raise ValueError("running_mean and running_var must both be given, or neither")
    if training and not input.numel:
        raise RuntimeError("the input must have at least one element in training mode")
    for each in (running_mean, running_var):
        if training and each is not None and (each.may_overlap or not (each.ndim == 1 or each.is_contiguous)):
            raise RuntimeError("the running statistics must be vectors whose elements do not share memory")
    # In evaluation, real devices all do as PyTorch's CPU does. Its meta device gives them their full size.
    saved = saved if training or input.device is devices.META else saved.new((0,))
    return in_same_format(input), saved, saved


def batch_norm_backward(
    grad_out: Spec,
    input: Spec,
    weight: Spec | None,
    running_mean: Spec | None,
    running_var: Spec | None,
    save_mean: Spec | None,
    save_invstd: Spec | None,
    train: bool,
    eps: Scalar,
    output_mask: tuple[bool, ...],
) -> Gradients:
    check_gradient(grad_out, input)
    used = {"save_mean": save_mean, "save_invstd": save_invstd}
    used = used if train else {"running_mean": running_mean, "running_var": running_var}
    if None in used.values():
        raise RuntimeError(f"{' and '.join(used)} must be given in {'training' if train else 'evaluation'} mode")
    parameter = _per_channel(input, weight=weight, **used)
    return _wanted(output_mask, in_same_format(input), parameter, parameter)


def _check_groups(input: Spec, samples: int, channels: int, plane: int, groups: int, *parameters: Spec | None) -> None:
    if groups <= 0 or channels % groups:
        raise RuntimeError(f"the number of groups, {groups}, must be positive and divide the {channels} channels")
    is_described = in_same_format(input).is_contiguous or input.shape[:2] == (samples, channels)
    if min(samples, channels, plane) < 0 or input.numel != samples * channels * plane or not is_described:
        raise RuntimeError(f"the input must have {samples} samples of {channels} channels of {plane} elements")
    if any(each is not None and each.shape != (channels,) for each in parameters):
        raise RuntimeError(f"the weight and bias must be vectors with a number for each of the {channels} channels")


def group_norm(
    input: Spec,
    weight: Spec | None,
    bias: Spec | None,
    samples: int,
    channels: int,
    plane: int,
    groups: int,
    eps: Scalar | None,
) -> tuple[Spec, Spec, Spec]:
    _check_groups(input, samples, channels, plane, groups, weight, bias)
    statistics = input.new((samples, groups), _parameter_dtype(input, weight, bias))
    return in_same_format(input), statistics, statistics


def group_norm_backward(
    grad_out: Spec,
    input: Spec,
    mean: Spec,
    rstd: Spec,
    weight: Spec | None,
    samples: int,
    channels: int,
    plane: int,
    groups: int,
    output_mask: tuple[bool, ...],
) -> Gradients:
    check_gradient(grad_out, input)
    _check_groups(input, samples, channels, plane, groups, weight)
    _check_statistics(input, (samples, groups), mean, rstd)
    parameter = input.new((channels,), _parameter_dtype(input, weight, mean, rstd))
    return _wanted(output_mask, in_same_format(input), parameter, parameter)
