from __future__ import annotations

from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator


def grid_sampler(input: Tensor, grid: Tensor, *options: Any) -> Tensor:
    return operator("grid_sampler_3d" if input.ndim == 5 else "grid_sampler_2d").call(input, grid, *options)


def _pixel_centres(like: Tensor, size: Shape, align_corners: bool) -> list[Tensor]:
    """From -1 to 1 along each axis, the width first."""
    if len(size) not in (4, 5) or min(size) < 0:
        raise RuntimeError(f"expected the size of a 4D or 5D output, but got {list(size)}")
    if not like.is_floating_point():
        raise RuntimeError(f"expected a floating dtype, but got {like.dtype.name}")
    options: dict[str, Any] = {"dtype": dtypes.compute_type(like.dtype), "device": like.device}
    return [aten.arange(1 - count, count, 2, **options) / max(count - align_corners, 1) for count in size[:1:-1]]


def affine_grid_generator(theta: Tensor, size: Shape, align_corners: bool) -> Tensor:
    across, *others = _pixel_centres(theta, size, align_corners)
    rank = len(size) - 2
    if theta.shape != (size[0], rank, rank + 1):
        raise RuntimeError(f"expected theta to have the shape {[size[0], rank, rank + 1]}")
    # Each step repeats all the points so far, which keeps the innermost dimension long.
    columns = theta.to(across.dtype).unsqueeze(1).unbind(-1)
    points = aten.addcmul(columns[-1], across.unsqueeze(1), columns[0])
    for centres, column in zip(others, columns[1:], strict=False):
        steps = column.expand(points.shape).flatten(1).unsqueeze(1)
        points = aten.addcmul(points.flatten(1).unsqueeze(1), centres.unsqueeze(1), steps)
        points = points.reshape(size[0], points.shape[1] * points.shape[2] // rank, rank)
    return points.reshape(size[0], *size[2:], rank).to(theta.dtype)


def affine_grid_generator_backward(grad: Tensor, size: Shape, align_corners: bool) -> Tensor:
    centres, rank = _pixel_centres(grad, size, align_corners), len(size) - 2
    if grad.shape != (size[0], *size[2:], rank):
        raise RuntimeError(f"expected a gradient of shape {[size[0], *size[2:], rank]}")
    dims, wide = range(rank, 0, -1), grad.to(centres[0].dtype)
    lines = [wide.sum([other for other in dims if other != dim]) for dim in dims]
    columns = [(line * along.unsqueeze(1)).sum(1) for line, along in zip(lines, centres, strict=True)]
    return aten.stack([*columns, lines[0].sum(1)], -1).to(grad.dtype)
