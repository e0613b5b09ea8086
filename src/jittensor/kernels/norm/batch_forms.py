"""The other signatures of batch normalisation, and its steps as a norm across processes takes them."""

from __future__ import annotations

from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.norm import meta

_BATCH_NORM = operator("native_batch_norm")
Results = tuple[Tensor, ...]


def legit(*arguments: Any) -> Results:
    return _BATCH_NORM.call(*arguments)


def without_statistics(input: Tensor, weight: Any, bias: Any, training: bool, momentum: float, eps: float) -> Results:
    return _BATCH_NORM.call(input, weight, bias, None, None, training, momentum, eps)


def in_evaluation(input: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, *options: float) -> Results:
    return _BATCH_NORM.call(input, weight, bias, mean, variance, False, *options)


def functional(input: Tensor, weight: Any, bias: Any, mean: Tensor, variance: Tensor, *options: Any) -> Results:
    running = mean.clone(), variance.clone()
    return *_BATCH_NORM.call(input, weight, bias, *running, *options), *running


def with_update(input: Tensor, weight: Any, bias: Any, mean: Tensor, variance: Tensor, *options: float) -> Results:
    results = _BATCH_NORM.call(input, weight, bias, mean, variance, True, *options)
    return *results, input.new_empty(0, dtype=dtypes.uint8)


def without_update(input: Tensor, *others: Any) -> Results:
    return *in_evaluation(input, *others), input.new_empty(0, dtype=dtypes.uint8)


def _widened(x: Tensor) -> Tensor:
    return x.to(dtypes.compute_type(x.dtype))


def _check(input: Tensor, **vectors: Tensor | None) -> tuple[int, ...]:
    """Returns the dimensions that a statistic reduces."""
    meta.check_per_channel(input._spec, **{name: None if x is None else x._spec for name, x in vectors.items()})
    return 0, *range(2, input.ndim)


def _aligned(vector: Tensor, input: Tensor) -> Tensor:
    return _widened(vector).reshape(-1, *[1] * (input.ndim - 2))


def move_towards(running: Tensor | None, value: Tensor, momentum: float) -> None:
    if running is not None:
        target = running.detach()
        target.copy_(momentum * value.detach().view(target.shape) + (1 - momentum) * _widened(target))


def _moments(input: Tensor, **running: Tensor | None) -> Results:
    dims = _check(input, **running)
    if not input.numel():
        raise RuntimeError("the input must have at least one element")
    variance, mean = aten.var_mean(_widened(input), dims, correction=0)
    return mean, variance


def update_stats(input: Tensor, running_mean: Any, running_var: Any, momentum: float) -> Results:
    mean, variance = _moments(input, running_mean=running_mean, running_var=running_var)
    count, dtype = input.numel() // len(mean), (input if running_mean is None else running_mean).dtype
    move_towards(running_mean, mean, momentum)
    move_towards(running_var, variance * count / (count - 1), momentum)
    return mean.to(dtype), variance.to(dtype)


def stats(input: Tensor, eps: float) -> Results:
    mean, variance = _moments(input)
    return mean, (variance + eps).rsqrt()


def gather_stats_with_counts(
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: Any,
    running_var: Any,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> Results:
    if mean.ndim != 2 or invstd.shape != mean.shape or counts.numel() != len(mean):
        raise RuntimeError("mean and invstd must be matrices, with a row for each of the counts")
    mean, counts = _widened(mean), counts.reshape(-1, 1).to(dtypes.compute_type(mean.dtype))
    total, overall = counts.sum(), aten.where(counts > 0, mean * counts, 0).sum(0) / counts.sum()
    spreads = (_widened(invstd).pow(-2) - eps).clamp_min(0) + (mean - overall).square()
    squares = aten.where(counts > 0, spreads * counts, 0).sum(0)
    move_towards(running_mean, overall, momentum)
    move_towards(running_var, squares / (total - 1), momentum)
    return overall, (squares / total + eps).rsqrt()


def gather_stats(input: Tensor, mean: Tensor, *others: Any) -> Results:
    counts = mean.new_full(mean.shape[:1], others[-1], dtype=dtypes.int64)
    return aten.batch_norm_gather_stats_with_counts(input, mean, *others[:-1], counts)


def _gain(input: Tensor, invstd: Tensor, weight: Tensor | None) -> Tensor:
    return _aligned(invstd, input) if weight is None else _aligned(invstd, input) * _aligned(weight, input)


def elemt(input: Tensor, weight: Any, bias: Any, mean: Tensor, invstd: Tensor, eps: float) -> Tensor:
    _check(input, weight=weight, bias=bias, mean=mean, invstd=invstd)
    result = (input - _aligned(mean, input)) * _gain(input, invstd, weight)
    return (result if bias is None else result + _aligned(bias, input)).to(input.dtype)


def backward_reduce(grad_out: Tensor, input: Tensor, mean: Tensor, invstd: Tensor, weight: Any, *wanted: bool) -> Any:
    dims, grad = _check(input, weight=weight, mean=mean, invstd=invstd), _widened(grad_out)
    meta.check_gradient(grad_out._spec, input._spec)
    total, moment = grad.sum(dims), (grad * (input - _aligned(mean, input))).sum(dims)
    dtype = total.dtype if weight is None else weight.dtype
    found = total, moment, (moment * invstd.reshape(-1)).to(dtype), total.to(dtype, copy=True)
    return tuple([each if is_wanted else None for each, is_wanted in zip(found, (wanted[0], *wanted), strict=True)])


def backward_elemt(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Any,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    count: Tensor,
) -> Tensor:
    _check(input, weight=weight, mean=mean, invstd=invstd, sum_dy=sum_dy, sum_dy_xmu=sum_dy_xmu)
    meta.check_gradient(grad_out._spec, input._spec)
    shift, slope = [_aligned(each, input) / count.sum() for each in (sum_dy, sum_dy_xmu)]
    projected = grad_out - shift - (input - _aligned(mean, input)) * (slope * _aligned(invstd, input).square())
    return (projected * _gain(input, invstd, weight)).to(input.dtype)


def backward(*arguments: Any) -> Results:
    return operator("native_batch_norm_backward").call(*arguments[:-1])
