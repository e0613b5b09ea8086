"""Differences, derivatives and integrals of sampled functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jittensor.core import dtypes
from jittensor.core.promotion import floating_type, result_type
from jittensor.core.shapes import Shape, wrap_dim, wrap_dims
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def _neighbours(x: Tensor, dim: int, distance: int = 1) -> tuple[Tensor, Tensor]:
    """The earlier and the later of each pair of elements that lie so far apart."""
    count = max(0, x.shape[dim] - distance)
    return x.narrow(dim, 0, count), x.narrow(dim, x.shape[dim] - count, count)


def _differences(x: Tensor, dim: int, distance: int = 1) -> Tensor:
    earlier, later = _neighbours(x, dim, distance)
    return later - earlier


def _widened(x: Tensor, of: dtypes.dtype) -> Tensor:
    """Integers stay integers, so that large ones, such as times, are subtracted exactly."""
    return x.to(dtypes.int64 if x.dtype.category <= dtypes.INTEGER else of)


def _along(line: Tensor, dim: int, ndim: int) -> Tensor:
    return line.view([len(line) if each == dim else 1 for each in range(ndim)])


def diff(self: Tensor, n: int, dim: int, prepend: Tensor | None, append: Tensor | None) -> Tensor:
    if not self.ndim:
        raise RuntimeError("the input must have a dimension")
    if n < 0:
        raise RuntimeError(f"the order must not be negative, but is {n}")
    dim, parts = wrap_dim(dim, self.ndim), [each for each in (prepend, self, append) if each is not None]
    if len({(each.ndim, each.shape[:dim], each.shape[dim + 1 :]) for each in parts}) > 1:
        raise RuntimeError(f"prepend and append must have the input's shape in all but dimension {dim}")
    if not n:
        return self.clone()
    x = aten.cat(parts, dim) if len(parts) > 1 else self
    for _ in range(min(n, max(1, x.shape[dim]))):
        x = aten.ne(*_neighbours(x, dim)) if x.dtype is dtypes.bool else _differences(x, dim)
    return x


def _ends(x: Tensor, dim: int, depth: int) -> tuple[Tensor, Tensor]:
    """The slices that lie `depth` places from the first and from the last."""
    return x.narrow(dim, depth, 1), x.narrow(dim, x.shape[dim] - 1 - depth, 1)


def _even_slopes(y: Tensor, dim: int, step: Any, edge_order: int, of: dtypes.dtype) -> Tensor:
    head, tail = [_differences(y.narrow(dim, start, edge_order + 1), dim) for start in (0, -edge_order - 1)]
    if edge_order == 2:
        (outer_head, inner_head), (inner_tail, outer_tail) = _ends(head, dim, 0), _ends(tail, dim, 0)
        head, tail = 3 * outer_head - inner_head, 3 * outer_tail - inner_tail
    else:
        head, tail = 2 * head, 2 * tail
    return aten.cat((head, _differences(y, dim, 2), tail), dim).to(of).div_(2 * step)


def _uneven_slopes(y: Tensor, dim: int, coordinates: Tensor, edge_order: int, of: dtypes.dtype) -> Tensor:
    """The slope at each point of the parabola through it and its neighbours."""
    if coordinates.shape != (y.shape[dim],):
        raise RuntimeError(f"the coordinates of dimension {dim} must have the shape [{y.shape[dim]}]")
    steps = _differences(_along(_widened(coordinates, of), dim, y.ndim), dim).to(of)
    chords = _differences(y, dim) / steps
    (step_before, step_after), (chord_before, chord_after) = _neighbours(steps, dim), _neighbours(chords, dim)
    span = step_before + step_after
    middle = aten.addcmul(chord_before * (step_after / span), chord_after, step_before / span)
    ends: Sequence[Tensor] = _ends(chords, dim, 0)
    if edge_order == 2:
        # A parabola's chord has the mean of the slopes at its ends.
        ends = [2 * chord - inner for chord, inner in zip(ends, _ends(middle, dim, 0), strict=True)]
    return aten.cat((ends[0], middle, ends[1]), dim)


def _slopes(self: Tensor, dim: int, spacing: Any, edge_order: int) -> Tensor:
    if self.shape[dim] <= edge_order:
        raise RuntimeError(f"dimension {dim} must have at least edge_order + 1 elements")
    of = floating_type(result_type(self, spacing))
    slopes = _uneven_slopes if isinstance(spacing, Tensor) else _even_slopes
    wide = dtypes.compute_type(of)
    return slopes(_widened(self, wide), dim, spacing, edge_order, wide).to(of)


def gradient(self: Tensor, spacing: Any, dim: int | Shape | None, edge_order: int) -> tuple[Tensor, ...]:
    if self.dtype in (dtypes.uint8, dtypes.bool):
        raise RuntimeError(f"{self.dtype.name} is not supported")
    if edge_order not in (1, 2):
        raise RuntimeError(f"edge_order must be 1 or 2, but is {edge_order}")
    dims = range(self.ndim) if dim is None else wrap_dims((dim,) if isinstance(dim, int) else dim, self.ndim)
    if dims and not self.ndim:
        raise IndexError("a dimension was named, but the tensor has none")
    spacings = spacing if isinstance(spacing, Sequence) else [1 if spacing is None else spacing] * len(dims)
    if len(spacings) != len(dims):
        raise RuntimeError(f"expected a spacing for each of {len(dims)} dimensions, but got {len(spacings)}")
    return tuple([_slopes(self, *pair, edge_order) for pair in zip(dims, spacings, strict=True)])


def unit_gradient(self: Tensor, dim: Shape, edge_order: int) -> tuple[Tensor, ...]:
    return gradient(self, None, dim, edge_order)


def _samples(y: Tensor, spacing: Any, dim: int) -> tuple[Tensor, int, dtypes.dtype]:
    """`y` in the type in which the integral is computed, `dim` from the front, and the type of the result."""
    if not y.ndim:
        raise IndexError(f"dimension {dim} was named, but the tensor has none")
    if dtypes.bool in (y.dtype, getattr(spacing, "dtype", None)):
        raise RuntimeError("bool is not supported")
    if isinstance(spacing, bool | complex):
        raise RuntimeError("dx must be a real number")
    of = floating_type(result_type(y, spacing))
    return y.to(dtypes.compute_type(of)), wrap_dim(dim, y.ndim), of


def _half_widths(y: Tensor, x: Tensor, dim: int) -> Tensor:
    if x.ndim == 1:
        if len(x) != y.shape[dim]:
            raise RuntimeError(f"x must have a coordinate for each of the {y.shape[dim]} samples")
        x = _along(x, dim, y.ndim)
    x = _widened(x.view((1,) * (y.ndim - x.ndim) + x.shape), y.dtype)
    return _differences(x, dim).to(y.dtype) / 2


def _areas(y: Tensor, spacing: Any, dim: int) -> Tensor:
    half_widths = _half_widths(y, spacing, dim) if isinstance(spacing, Tensor) else spacing / 2
    return aten.add(*_neighbours(y, dim)) * half_widths


def trapezoid(y: Tensor, x: Tensor, dim: int) -> Tensor:
    y, dim, of = _samples(y, x, dim)
    return (_areas(y, x, dim) if y.shape[dim] else y).sum(dim).to(of)


def even_trapezoid(y: Tensor, dx: float, dim: int) -> Tensor:
    y, dim, of = _samples(y, dx, dim)
    if y.shape[dim] < 2:
        return _areas(y, dx, dim).sum(dim).to(of)
    first, inner, last = y.split([1, y.shape[dim] - 2, 1], dim)
    return (inner.sum(dim).add((first + last).squeeze(dim), alpha=0.5) * dx).to(of)


def cumulative_trapezoid(y: Tensor, spacing: Any, dim: int) -> Tensor:
    y, dim, of = _samples(y, spacing, dim)
    return _areas(y, spacing, dim).cumsum(dim).to(of)
