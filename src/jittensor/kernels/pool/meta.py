from __future__ import annotations

from functools import partial
from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.kernels.pool.windows import LIMIT, check_input, sliding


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
