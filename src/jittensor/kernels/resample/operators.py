"""Every interpolation and gradient, in terms of a few steps that each device supplies."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pool.portable import volume
from jittensor.kernels.resample.bands import Axis, Band, band_of, transposed
from jittensor.kernels.resample.methods import Method, kernels_by_name

Step = Callable[..., Any]


class Steps(NamedTuple):
    # (plan, out, x, band), for contiguous operands of (outer, axis, inner)
    multiply: Step
    # (plan, out, x, sources), for five dimensions and a table of source positions along each of the last three
    pick: Step
    # (plan, out, x, bands), for (outer, axis, axis, inner). It may decline, by returning False.
    multiply_both: Step = lambda *operands: False


def _axes(method: Method, input_size: Shape, output_size: Shape, options: tuple[Any, ...]) -> dict[int, Axis]:
    aligns_corners, scales = method.split(options)
    axes = {}
    for dim, (size, outputs, scale) in enumerate(zip(input_size[2:], output_size, scales, strict=True), 2):
        # As in PyTorch, an image that keeps or doubles its size has the same neighbours whatever the scale.
        is_plain = method == Method(2, "nearest") and outputs in (size, 2 * size)
        axes[dim] = Axis(size, outputs, None if is_plain else scale, aligns_corners)
    return axes


def _is_kept(method: Method, axis: Axis, dtype: dtypes.dtype) -> bool:
    """Whether an axis stays as it is. As in PyTorch, most methods ignore a scale that does not change the size."""
    if axis.size != axis.outputs:
        return False
    if axis.scale is None or method.curve == "linear" or method.antialiases or not dtype.is_floating_point:
        return True
    return axis.scale.map(lambda scale: scale == 1).value


def _bands(plan: Plan, method: Method, axes: dict[int, Axis], dtype: dtypes.dtype) -> dict[int, Band]:
    return {dim: band_of(plan, method, axis, dtype) for dim, axis in axes.items() if not _is_kept(method, axis, dtype)}


def _resize(steps: Steps, plan: Plan, out: Buffer, x: Buffer, bands: dict[int, Band]) -> None:
    """One pass for each axis."""
    if not bands:
        plan.copy(out, x)
        return
    order = list(range(out.ndim)) if out.is_contiguous else [0, *range(2, out.ndim), 1]
    if out.dtype.is_floating_point:
        # Shrink first. The width costs most, so it goes where the data are smallest.
        dims = sorted(bands, key=lambda dim: (0, dim) if out.shape[dim] < x.shape[dim] else (1, -dim))
        between = dtypes.compute_type(out.dtype)
    else:
        # Bytes are rounded after each pass, so the order shows in the result.
        dims, between = sorted(bands, reverse=True), out.dtype
    x = plan.contiguous(x.permute(order))
    is_interleaved_image = order == [0, 2, 3, 1] and len(bands) == 2 and out.dtype.is_floating_point
    if is_interleaved_image and steps.multiply_both(plan, out.permute(order), x, (bands[2], bands[3])):
        return
    for dim in dims:
        at, length = order.index(dim), out.shape[dim]
        before, after = x.shape[:at], x.shape[at + 1 :]
        result = out.permute(order) if dim == dims[-1] else plan.empty((*before, length, *after), between)
        operands = [plan.reshape(each, (prod(before), each.shape[at], prod(after))) for each in (result, x)]
        steps.multiply(plan, *operands, bands[dim])
        x = result


def planners(steps: Steps) -> dict[str, Step]:
    def forward(method: Method) -> Step:
        def planner(plan: Plan, out: Buffer, self: Buffer, output_size: Shape, *options: Any) -> None:
            axes = _axes(method, self.shape, output_size, options)
            if method.radius:
                _resize(steps, plan, out, self, _bands(plan, method, axes, out.dtype))
                return
            sources = [band_of(plan, method, axis, out.dtype).firsts for axis in axes.values()]
            operands = [volume(each.as_bits(), method.rank) for each in (out, self)]
            steps.pick(plan, *operands, (*[None] * (3 - method.rank), *sources))

        return planner

    def backward(method: Method) -> Step:
        def planner(
            plan: Plan, out: Buffer, grad: Buffer, output_size: Shape, input_size: Shape, *options: Any
        ) -> None:
            axes = _axes(method, input_size, output_size, options)
            bands = _bands(plan, method, axes, out.dtype)
            _resize(steps, plan, out, grad, {dim: transposed(plan, band, axes[dim]) for dim, band in bands.items()})

        return planner

    return kernels_by_name(forward, backward)
