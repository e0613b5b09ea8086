from __future__ import annotations

from functools import partial
from typing import Any

from jittensor.core.devices import contiguous_format
from jittensor.core.shapes import Shape
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.pool.meta import check_output_size
from jittensor.kernels.pool.windows import check_input

_max_pool_values = operator("jittensor::max_pool")
_WITH_INDICES = {rank: operator(f"max_pool{rank}d_with_indices") for rank in (1, 2, 3)}


def _max_pool(rank: int, self: Tensor, *options: Any) -> Tensor:
    # A mode may differentiate a tensor that does not require grad.
    if thread.modes or (thread.grad_enabled and self.requires_grad):
        return _WITH_INDICES[rank].call(self, *options)[0]
    return _max_pool_values.call(self, rank, *options)


def _as_image(self: Tensor) -> Tensor:
    if self.ndim not in (2, 3):
        raise RuntimeError(f"expected 2D or 3D (batch mode) input, but got {self.ndim}D")
    return self.unsqueeze(-2)


def _for_image(name: str, values: Shape, height: int) -> Shape:
    if len(values) != 1:
        raise RuntimeError(f"{name} should contain one int, but got {list(values)}")
    return (height, *values)


def _window_for_image(kernel_size: Shape, stride: Shape, padding: Shape) -> tuple[Shape, ...]:
    sizes = _for_image("kernel_size", kernel_size, 1)
    return sizes, _for_image("stride", stride or kernel_size, 1), _for_image("padding", padding, 0)


def max_pool1d_with_indices(
    self: Tensor, kernel_size: Shape, stride: Shape, padding: Shape, dilation: Shape, ceil_mode: bool
) -> tuple[Tensor, Tensor]:
    window = (*_window_for_image(kernel_size, stride, padding), _for_image("dilation", dilation, 1))
    values, indices = _WITH_INDICES[2].call(_as_image(self), *window, ceil_mode)
    return values.squeeze(-2), indices.squeeze(-2)


def avg_pool1d(self: Tensor, kernel_size: Shape, stride: Shape, padding: Shape, *options: bool) -> Tensor:
    return aten.avg_pool2d(_as_image(self), *_window_for_image(kernel_size, stride, padding), *options).squeeze(-2)


def _adaptive_avg_pool(rank: int, self: Tensor, output_size: Shape) -> Tensor:
    check_output_size(output_size, rank)
    check_input(self._spec, rank, -rank)
    if min(output_size) == max(output_size) == 1:
        means = self.mean(tuple(range(-rank, 0)), keepdim=True)
        if self.ndim == rank + 1 or self._spec.suggested_format is contiguous_format:
            return means
        # Strides are all that tells the next operator to stay channels-last.
        return means.view(means.shape[0], *[1] * rank, means.shape[1]).movedim(-1, 1)
    return operator(f"_adaptive_avg_pool{rank}d").call(self, output_size)


def adaptive_avg_pool1d(self: Tensor, output_size: Shape) -> Tensor:
    return _adaptive_avg_pool(2, _as_image(self), _for_image("output_size", output_size, 1)).squeeze(-2)


def adaptive_max_pool1d(self: Tensor, output_size: Shape) -> tuple[Tensor, Tensor]:
    values, indices = aten.adaptive_max_pool2d(_as_image(self), _for_image("output_size", output_size, 1))
    return values.squeeze(-2), indices.squeeze(-2)


max_pool1d = partial(_max_pool, 1)
max_pool2d = partial(_max_pool, 2)
max_pool3d = partial(_max_pool, 3)
adaptive_avg_pool2d = partial(_adaptive_avg_pool, 2)
adaptive_avg_pool3d = partial(_adaptive_avg_pool, 3)
