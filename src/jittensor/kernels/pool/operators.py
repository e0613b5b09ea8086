"""Every pooling and gradient, in terms of a few steps that each device supplies."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pool.portable import Divisor, Windows, volume
from jittensor.kernels.pool.windows import adaptive, in_three_dimensions, sliding

Step = Callable[..., None]


class Steps(NamedTuple):
    """Each takes five dimensions and three windows, as its namesake in `portable.py` does."""

    max_pool: Step
    max_pool_backward: Step
    avg_pool: Step
    avg_pool_backward: Step
    add_at_indices: Step


def _volumes(rank: int, *tensors: Buffer | None) -> list[Buffer | None]:
    return [each and volume(each, rank) for each in tensors]


def _sliding(rank: int, input: Buffer, *options: Any) -> Windows:
    return in_three_dimensions(sliding(input.spec, rank, *options))


def _adaptive(rank: int, input: Buffer, output: Buffer) -> Windows:
    return in_three_dimensions(adaptive(input.shape[-rank:], output.shape[-rank:]))


def _means(
    rank: int,
    self: Buffer,
    kernel_size: Shape,
    stride: Shape,
    padding: Shape,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> tuple[Windows, Divisor]:
    windows = _sliding(rank, self, kernel_size, stride, padding, (1,), ceil_mode)
    return windows, Divisor(int(count_include_pad), divisor_override or 0)


def planners(steps: Steps) -> dict[str, Step]:
    def with_indices(rank: int, plan: Plan, results: tuple[Buffer, Buffer | None], self: Buffer, *options: Any) -> None:
        steps.max_pool(plan, *_volumes(rank, *results, self), _sliding(rank, self, *options), False)

    def max_pool(plan: Plan, out: Buffer, self: Buffer, rank: int, *options: Any) -> None:
        with_indices(rank, plan, (out, None), self, *options)

    def adaptive_max_pool(plan: Plan, results: tuple[Buffer, Buffer], self: Buffer, output_size: Shape) -> None:
        rank = len(output_size)
        steps.max_pool(plan, *_volumes(rank, *results, self), _adaptive(rank, self, results[0]), True)

    def max_pool_backward(rank: int, plan: Plan, out: Buffer, grad: Buffer, self: Buffer, *arguments: Any) -> None:
        *options, indices = arguments
        steps.max_pool_backward(plan, *_volumes(rank, out, grad, indices), _sliding(rank, self, *options))

    def backward_by_indices(rank: int, plan: Plan, out: Buffer, grad: Buffer, *arguments: Any) -> None:
        """For any operator whose last argument is the indices."""
        steps.add_at_indices(plan, *_volumes(rank, out, grad, arguments[-1]))

    def avg_pool(rank: int, plan: Plan, out: Buffer, self: Buffer, *options: Any) -> None:
        steps.avg_pool(plan, *_volumes(rank, out, self), *_means(rank, self, *options), False)

    def adaptive_avg_pool(plan: Plan, out: Buffer, self: Buffer, output_size: Shape) -> None:
        rank = len(output_size)
        steps.avg_pool(plan, *_volumes(rank, out, self), _adaptive(rank, self, out), Divisor(), True)

    def avg_pool_backward(rank: int, plan: Plan, out: Buffer, grad: Buffer, self: Buffer, *options: Any) -> None:
        steps.avg_pool_backward(plan, *_volumes(rank, out, grad), *_means(rank, self, *options), False)

    def adaptive_avg_pool_backward(rank: int, plan: Plan, out: Buffer, grad: Buffer, self: Buffer) -> None:
        if grad.numel:
            steps.avg_pool_backward(plan, *_volumes(rank, out, grad), _adaptive(rank, self, grad), Divisor(), True)
        else:
            plan.fill(out, 0)

    return {
        "max_pool": max_pool,
        "max_pool2d_with_indices": partial(with_indices, 2),
        "max_pool3d_with_indices": partial(with_indices, 3),
        "max_pool2d_with_indices_backward": partial(max_pool_backward, 2),
        "max_pool3d_with_indices_backward": partial(max_pool_backward, 3),
        "adaptive_max_pool": adaptive_max_pool,
        "backward_by_indices2d": partial(backward_by_indices, 2),
        "backward_by_indices3d": partial(backward_by_indices, 3),
        "avg_pool2d": partial(avg_pool, 2),
        "avg_pool3d": partial(avg_pool, 3),
        "avg_pool2d_backward": partial(avg_pool_backward, 2),
        "avg_pool3d_backward": partial(avg_pool_backward, 3),
        "adaptive_avg_pool": adaptive_avg_pool,
        "adaptive_avg_pool2d_backward": partial(adaptive_avg_pool_backward, 2),
        "adaptive_avg_pool3d_backward": partial(adaptive_avg_pool_backward, 3),
    }
