from __future__ import annotations

from functools import partial
from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.kernels.pool.windows import LIMIT, check_input, per_dimension, sliding


def _resized(self: Spec, sizes: Shape) -> Spec:
    result = self.new(self.shape[: -len(sizes)] + sizes)
    return result.like(memory_format=self.suggested_format) if self.ndim == len(sizes) + 2 else result


def _check_dtype(self: Spec, is_supported: bool) -> None:
    if not is_supported:
        raise NotImplementedError(f"it is not implemented for {self.dtype.name}")


def _check_matches(name: str, given: Spec, expected: Spec) -> None:
    if (given.shape, given.dtype) != (expected.shape, expected.dtype):
        raise RuntimeError(f"expected {name} to be {expected}, but got {given}")


def _gradient(grad_output: Spec, self: Spec, output: Spec, rank: int) -> Spec:
    _check_matches("grad_output", grad_output, output)
    return _resized(self, self.shape[-rank:])


def max_pool(self: Spec, rank: int, *options: Any) -> Spec:
    if not 1 <= rank <= 3:
        raise RuntimeError(f"the rank must be 1, 2 or 3, but got {rank}")
    windows = sliding(self, rank, *options)
    _check_dtype(self, not self.dtype.is_complex and (self.dtype.is_signed or self.dtype is dtypes.uint8))
    return _resized(self, tuple([window.outputs for window in windows]))


def _max_pool_with_indices(rank: int, self: Spec, *options: Any) -> tuple[Spec, Spec]:
    result = max_pool(self, rank, *options)
    return result, result.like(dtypes.int64)


def _max_pool_backward(rank: int, grad_output: Spec, self: Spec, *arguments: Any) -> Spec:
    *options, indices = arguments
    output, positions = _max_pool_with_indices(rank, self, *options)
    _check_dtype(self, self.dtype.is_floating_point)
    _check_matches("indices", indices, positions)
    return _gradient(grad_output, self, output, rank)


def _avg_pool(
    rank: int,
    self: Spec,
    kernel_size: Shape,
    stride: Shape,
    padding: Shape,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Spec:
    if divisor_override == 0:
        raise RuntimeError("divisor must be not zero")
    windows = sliding(self, rank, kernel_size, stride, padding, (1,), ceil_mode)
    if rank == 3 and any(window.size < window.taps for window in windows):
        raise RuntimeError(f"the input is smaller than the kernel size {list(kernel_size)}")
    _check_dtype(self, self.dtype.is_floating_point or self.dtype is dtypes.int64)
    return _resized(self, tuple([window.outputs for window in windows]))


def _avg_pool_backward(rank: int, grad_output: Spec, self: Spec, *options: Any) -> Spec:
    return _gradient(grad_output, self, _avg_pool(rank, self, *options), rank)


def check_output_size(output_size: Shape, rank: int) -> None:
    if len(output_size) != rank:
        raise RuntimeError(f"output_size must be {rank} integers, but got {list(output_size)}")
    if min(output_size) < 0 or max(output_size) >= LIMIT:
        raise RuntimeError(f"elements of output_size must be from 0 to {LIMIT - 1}, but got {list(output_size)}")


def _adaptive_avg_pool(rank: int, self: Spec, output_size: Shape) -> Spec:
    check_output_size(output_size, rank)
    check_input(self, rank, -rank)
    if max(self.shape[-rank:]) >= LIMIT:
        raise RuntimeError(f"the pooled sizes must be less than {LIMIT}")
    _check_dtype(self, self.dtype.is_floating_point)
    return _resized(self, output_size)


def _adaptive_avg_pool_backward(rank: int, grad_output: Spec, self: Spec) -> Spec:
    return _gradient(grad_output, self, _adaptive_avg_pool(rank, self, grad_output.shape[-rank:]), rank)


def _adaptive_max_pool(rank: int, self: Spec, output_size: Shape) -> tuple[Spec, Spec]:
    check_input(self, rank, -rank - 1)
    result = _adaptive_avg_pool(rank, self, output_size)
    return result, result.like(dtypes.int64)


def _adaptive_max_pool_backward(rank: int, grad_output: Spec, self: Spec, indices: Spec) -> Spec:
    output, positions = _adaptive_max_pool(rank, self, grad_output.shape[-rank:])
    _check_matches("indices", indices, positions)
    return _gradient(grad_output, self, output, rank)


def _fractional_result(rank: int, self: Spec, kernel_size: Shape, output_size: Shape) -> Spec:
    check_input(self, rank, -rank - 1)
    taps, counts = (
        per_dimension("kernel_size", kernel_size, rank, 1),
        per_dimension("output_size", output_size, rank, 0),
    )
    if any(count + window - 1 > size for count, window, size in zip(counts, taps, self.shape[-rank:], strict=True)):
        raise RuntimeError(f"the input is too small for {list(counts)} different windows of size {list(taps)}")
    _check_dtype(self, self.dtype.is_floating_point)
    return self.new(self.shape[:-rank] + counts)


def _fractional_max_pool(
    rank: int, self: Spec, kernel_size: Shape, output_size: Shape, random_samples: Spec
) -> tuple[Spec, Spec]:
    result = _fractional_result(rank, self, kernel_size, output_size)
    images, channels = (1, *self.shape)[-rank - 2 : -rank]
    if random_samples.shape[1:] != (channels, rank) or random_samples.shape[0] < images:
        raise RuntimeError(f"expected random_samples of shape {[images, channels, rank]}")
    if random_samples.dtype is not self.dtype:
        raise RuntimeError("expected random_samples to have the input's dtype")
    return result, result.like(dtypes.int64)


def _fractional_max_pool_backward(
    rank: int, grad_output: Spec, self: Spec, kernel_size: Shape, output_size: Shape, indices: Spec
) -> Spec:
    output = _fractional_result(rank, self, kernel_size, output_size)
    _check_matches("indices", indices, output.like(dtypes.int64))
    _check_matches("grad_output", grad_output, output)
    return self.new()


def max_unpool2d(self: Spec, indices: Spec, output_size: Shape, rank: int = 2) -> Spec:
    if indices.shape != self.shape or indices.dtype is not dtypes.int64:
        raise RuntimeError(f"expected int64 indices of shape {list(self.shape)}")
    check_output_size(output_size, rank)
    check_input(self, rank, -rank - 1)
    _check_dtype(self, self.dtype.is_floating_point)
    if self.numel and not all(output_size):
        raise RuntimeError(f"no index is in range for an output of size {list(output_size)}")
    return _resized(self, output_size)


def max_unpool3d(self: Spec, indices: Spec, output_size: Shape, stride: Shape, padding: Shape) -> Spec:
    per_dimension("stride", stride, 3, 1)
    if len(padding) != 3:
        raise RuntimeError(f"padding must be 3 integers, but got {list(padding)}")
    return max_unpool2d(self, indices, output_size, 3)


adaptive_max_pool2d = partial(_adaptive_max_pool, 2)
adaptive_max_pool3d = partial(_adaptive_max_pool, 3)
adaptive_max_pool2d_backward = partial(_adaptive_max_pool_backward, 2)
adaptive_max_pool3d_backward = partial(_adaptive_max_pool_backward, 3)
fractional_max_pool2d = partial(_fractional_max_pool, 2)
fractional_max_pool3d = partial(_fractional_max_pool, 3)
fractional_max_pool2d_backward = partial(_fractional_max_pool_backward, 2)
fractional_max_pool3d_backward = partial(_fractional_max_pool_backward, 3)
max_pool2d_with_indices = partial(_max_pool_with_indices, 2)
max_pool3d_with_indices = partial(_max_pool_with_indices, 3)
max_pool2d_with_indices_backward = partial(_max_pool_backward, 2)
max_pool3d_with_indices_backward = partial(_max_pool_backward, 3)
avg_pool2d = partial(_avg_pool, 2)
avg_pool3d = partial(_avg_pool, 3)
avg_pool2d_backward = partial(_avg_pool_backward, 2)
avg_pool3d_backward = partial(_avg_pool_backward, 3)
adaptive_avg_pool2d = partial(_adaptive_avg_pool, 2)
adaptive_avg_pool3d = partial(_adaptive_avg_pool, 3)
adaptive_avg_pool2d_backward = partial(_adaptive_avg_pool_backward, 2)
adaptive_avg_pool3d_backward = partial(_adaptive_avg_pool_backward, 3)
