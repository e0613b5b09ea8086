"""For fixed indices each pooling is linear, and its backward operator is its transpose."""

from __future__ import annotations

from jittensor.autograd.rules import LINEAR, derivative
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator


def _picked(source: Tensor, indices: Tensor, rank: int) -> Tensor:
    flat = indices.flatten(-rank)
    return source.flatten(-rank).gather(-1, flat.clamp_min(0)).masked_fill(flat < 0, 0).reshape(indices.shape)


def _max_pool(rank: int) -> None:
    name = f"max_pool{rank}d_with_indices"
    backward = operator(f"{name}_backward")
    adaptive, fractional = [operator(f"{kind}_max_pool{rank}d_backward") for kind in ("adaptive", "fractional")]
    derivative(
        name,
        self=lambda grad, self, kernel_size, stride, padding, dilation, ceil_mode, result1: backward.call(
            grad, self, kernel_size, stride, padding, dilation, ceil_mode, result1
        ),
        forward=lambda self_tangent, result1: _picked(self_tangent, result1, rank),
    )
    derivative(
        f"adaptive_max_pool{rank}d",
        self=lambda grad, self, result1: adaptive.call(grad, self, result1),
        forward=lambda self_tangent, result1: _picked(self_tangent, result1, rank),
    )
    derivative(
        f"fractional_max_pool{rank}d",
        self=lambda grad, self, kernel_size, output_size, result1: fractional.call(
            grad, self, kernel_size, output_size, result1
        ),
        random_samples=None,
        forward=lambda self_tangent, result1: _picked(self_tangent, result1, rank),
    )
    derivative(
        f"{backward.name} {adaptive.name} {fractional.name}",
        grad_output=lambda grad, indices: _picked(grad, indices, rank),
        self=None,
        indices=None,
        forward=LINEAR,
    )
    derivative(
        f"max_unpool{rank}d",
        self=lambda grad, indices: grad.flatten(-rank).gather(-1, indices.flatten(-rank)).reshape(indices.shape),
        indices=None,
        forward=LINEAR,
    )


def _avg_pool(rank: int) -> None:
    pool, backward = operator(f"avg_pool{rank}d"), operator(f"avg_pool{rank}d_backward")
    derivative(
        pool.name,
        self=lambda grad, self, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override: (
            backward.call(grad, self, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
        ),
        forward=LINEAR,
    )
    derivative(
        backward.name,
        grad_output=lambda grad, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override: (
            pool.call(grad, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
        ),
        self=None,
        forward=LINEAR,
    )


def _adaptive_avg_pool(rank: int) -> None:
    pool, backward = operator(f"_adaptive_avg_pool{rank}d"), operator(f"_adaptive_avg_pool{rank}d_backward")
    derivative(pool.name, self=lambda grad, self: backward.call(grad, self), forward=LINEAR)
    derivative(
        backward.name,
        grad_output=lambda grad, grad_output_spec: pool.call(grad, grad_output_spec.shape[-rank:]),
        self=None,
        forward=LINEAR,
    )


for _rank in (2, 3):
    _max_pool(_rank)
    _avg_pool(_rank)
    _adaptive_avg_pool(_rank)
