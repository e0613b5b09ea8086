"""`grid_sample` with any derivatives along the coordinates, and its transpose `grid_spread`, give every order."""

from __future__ import annotations

import functools
from operator import add
from typing import Any

from jittensor.autograd.rules import joint
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator

_sample, _spread = operator("jittensor::grid_sample").call, operator("jittensor::grid_spread").call
# The interpolation and padding modes, `align_corners`, and the order of the derivative along each coordinate.
Options = tuple[int, int, bool, Shape]


def _total(terms: list[Tensor]) -> Any:
    return functools.reduce(add, terms) if terms else None


def _differentiated(options: Options) -> list[Options]:
    """Once more along each coordinate in turn."""
    orders = options[3]
    return [(*options[:3], (*orders[:dim], order + 1, *orders[dim + 1 :])) for dim, order in enumerate(orders)]


def _along(direction: Tensor, options: Options) -> list[tuple[Tensor, Options]]:
    """The terms of a derivative in a direction that has the grid's shape."""
    return list(zip(direction.unsqueeze(1).unbind(-1), _differentiated(options), strict=True))


def _of_grid(grad: Tensor, input: Tensor, grid: Tensor, options: Options) -> Tensor:
    return aten.stack([(grad * _sample(input, grid, *each)).sum(1) for each in _differentiated(options)], -1)


def _moved(input: Tensor, grid: Tensor, direction: Tensor, options: Options) -> Tensor:
    return _total([step * _sample(input, grid, *each) for step, each in _along(direction, options)])


def _spread_moved(grad: Tensor, grid: Tensor, direction: Tensor, options: Options, size: Shape) -> Tensor:
    return _total([_spread(step * grad, grid, *each, size) for step, each in _along(direction, options)])


def _of_grid_moved(grad: Tensor, input: Tensor, grid: Tensor, direction: Tensor, options: Options) -> Tensor:
    return _total([_of_grid(step * grad, input, grid, each) for step, each in _along(direction, options)])


def _tangent(input: Tensor, grid: Tensor, input_tangent: Tensor, grid_tangent: Tensor, *options: Any) -> Tensor:
    return _sample(input_tangent, grid, *options) + _moved(input, grid, grid_tangent, options)


def _second_gradients(
    grads: tuple[Tensor | None, ...],
    grad_output: Tensor,
    input: Tensor,
    grid: Tensor,
    interpolation_mode: int,
    padding_mode: int,
    align_corners: bool,
    needs: tuple[bool, ...],
) -> Any:
    options = (interpolation_mode, padding_mode, align_corners, (0,) * grid.shape[-1])
    of_input, of_grid = grads
    terms: tuple[list[Tensor], ...] = ([], [], [])
    if of_input is not None and needs[0]:
        terms[0].append(_sample(of_input, grid, *options))
    if of_input is not None and needs[2]:
        terms[2].append(_of_grid(grad_output, of_input, grid, options))
    if of_grid is not None and needs[0]:
        terms[0].append(_moved(input, grid, of_grid, options))
    if of_grid is not None and needs[1]:
        terms[1].append(_spread_moved(grad_output, grid, of_grid, options, input._spec.shape))
    if of_grid is not None and needs[2]:
        terms[2].append(_of_grid_moved(grad_output, input, grid, of_grid, options))
    return tuple(map(_total, terms))


def _tangent_of_gradients(
    grad_output: Tensor,
    input: Tensor,
    grid: Tensor,
    grad_output_tangent: Tensor,
    input_tangent: Tensor,
    grid_tangent: Tensor,
    interpolation_mode: int,
    padding_mode: int,
    align_corners: bool,
    output_mask: tuple[bool, ...],
) -> Any:
    options, size = (interpolation_mode, padding_mode, align_corners, (0,) * grid.shape[-1]), input._spec.shape
    of_grid = _of_grid(grad_output_tangent, input, grid, options) + _of_grid(grad_output, input_tangent, grid, options)
    of_grid = of_grid + _of_grid_moved(grad_output, input, grid, grid_tangent, options)
    if not output_mask[0]:
        return (of_grid,)
    of_input = _spread(grad_output_tangent, grid, *options, size)
    return of_input + _spread_moved(grad_output, grid, grid_tangent, options, size), of_grid


def _sampler(rank: int) -> None:
    backward = operator(f"grid_sampler_{rank}d_backward")
    joint(
        f"grid_sampler_{rank}d",
        "input grid",
        lambda grad, input, grid, interpolation_mode, padding_mode, align_corners, needs: (
            backward.call(grad, input, grid, interpolation_mode, padding_mode, align_corners, needs)
            if needs[1]
            else (
                _spread(grad, grid, interpolation_mode, padding_mode, align_corners, (0,) * rank, input._spec.shape),
                None,
            )
        ),
        forward=lambda input, grid, input_tangent, grid_tangent, interpolation_mode, padding_mode, align_corners: (
            _tangent(
                input, grid, input_tangent, grid_tangent, interpolation_mode, padding_mode, align_corners, (0,) * rank
            )
        ),
    )
    joint(backward.name, "grad_output input grid", _second_gradients, forward=_tangent_of_gradients)


_sampler(2)
_sampler(3)
joint(
    "jittensor::grid_sample",
    "input grid",
    lambda grad, input, grid, mode, padding, aligns, orders, needs: (
        _spread(grad, grid, mode, padding, aligns, orders, input._spec.shape) if needs[0] else None,
        _of_grid(grad, input, grid, (mode, padding, aligns, orders)) if needs[1] else None,
    ),
    forward=lambda input, grid, input_tangent, grid_tangent, mode, padding, aligns, orders: _tangent(
        input, grid, input_tangent, grid_tangent, mode, padding, aligns, orders
    ),
)
joint(
    "jittensor::grid_spread",
    "values grid",
    lambda grad, values, grid, mode, padding, aligns, orders, needs: (
        _sample(grad, grid, mode, padding, aligns, orders) if needs[0] else None,
        _of_grid(values, grad, grid, (mode, padding, aligns, orders)) if needs[1] else None,
    ),
    forward=lambda values, grid, values_tangent, grid_tangent, mode, padding, aligns, orders, size: (
        _spread(values_tangent, grid, mode, padding, aligns, orders, size)
        + _spread_moved(values, grid, grid_tangent, (mode, padding, aligns, orders), size)
    ),
)
