from __future__ import annotations

from functools import partial
from typing import Any

from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec

BILINEAR, NEAREST, BICUBIC = range(3)
ZEROS, BORDER, REFLECTION = range(3)


def _sampled_shape(input_size: Shape, dtype: Any, grid: Spec, interpolation: int, padding: int) -> Shape:
    rank = grid.ndim - 2
    if rank not in (2, 3) or len(input_size) != grid.ndim:
        raise RuntimeError("expected an input and a grid that both have 4 or both have 5 dimensions")
    if grid.shape[0] != input_size[0]:
        raise RuntimeError("expected the grid and the input to have the same batch size")
    if grid.shape[-1] != rank:
        raise RuntimeError(f"expected the grid to have size {rank} in its last dimension")
    if not all(input_size[2:]):
        raise RuntimeError("expected the input to have non-empty spatial dimensions")
    if interpolation not in (BILINEAR, NEAREST, BICUBIC) or padding not in (ZEROS, BORDER, REFLECTION):
        raise RuntimeError(f"the modes must be 0, 1 or 2, but got {interpolation} and {padding}")
    if interpolation == BICUBIC and rank == 3:
        raise RuntimeError("bicubic interpolation only supports 4D input")
    if not dtype.is_floating_point:
        raise NotImplementedError(f"it is not implemented for {dtype.name}")
    if grid.dtype is not dtype:
        raise RuntimeError(f"expected a grid of dtype {dtype.name}")
    return input_size[:2] + grid.shape[1:-1]


def _check_orders(orders: Shape, grid: Spec) -> None:
    if len(orders) != grid.shape[-1] or min(orders) < 0:
        raise RuntimeError(f"expected an order of 0 or more for each coordinate, but got {list(orders)}")


def _sampler(rank: int, input: Spec, grid: Spec, interpolation: int, padding: int, align_corners: bool) -> Spec:
    if input.ndim != rank + 2:
        raise RuntimeError(f"expected a {rank + 2}D input")
    return input.new(_sampled_shape(input.shape, input.dtype, grid, interpolation, padding))


def _check_gradient(grad: Spec, shape: Shape, grid: Spec) -> None:
    if grad.shape != shape or grad.dtype is not grid.dtype:
        raise RuntimeError(f"expected a gradient of shape {list(shape)} and dtype {grid.dtype.name}")


def _sampler_backward(rank: int, grad: Spec, input: Spec, grid: Spec, *arguments: Any) -> tuple[Spec | None, Spec]:
    *options, output_mask = arguments
    _check_gradient(grad, _sampler(rank, input, grid, *options).shape, grid)
    if len(output_mask) != 2:
        raise RuntimeError(f"expected output_mask to have 2 items, but got {len(output_mask)}")
    return input.new() if output_mask[0] else None, grid.new()


def sample(input: Spec, grid: Spec, interpolation: int, padding: int, align_corners: bool, orders: Shape) -> Spec:
    result = _sampler(grid.ndim - 2, input, grid, interpolation, padding, align_corners)
    _check_orders(orders, grid)
    return result


def spread(
    grad: Spec, grid: Spec, interpolation: int, padding: int, align_corners: bool, orders: Shape, input_size: Shape
) -> Spec:
    _check_gradient(grad, _sampled_shape(input_size, grad.dtype, grid, interpolation, padding), grid)
    _check_orders(orders, grid)
    return grad.new(input_size)


grid_sampler_2d = partial(_sampler, 2)
grid_sampler_3d = partial(_sampler, 3)
grid_sampler_2d_backward = partial(_sampler_backward, 2)
grid_sampler_3d_backward = partial(_sampler_backward, 3)
