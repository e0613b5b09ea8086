"""A complex convolution as a real one with twice the channels, so that it runs on the vector tile."""

from __future__ import annotations

from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.conv.meta import Options
from jittensor.kernels.conv.operators import Step


def _parts(x: Buffer, dim: int) -> Buffer:
    """A real view, with a new dimension for the two parts after `dim`."""
    shape, strides = list(x.shape), [2 * stride for stride in x.strides]
    shape.insert(dim + 1, 2)
    strides.insert(dim + 1, 1)
    return Buffer(Spec.of(shape, x.dtype.to_real(), x.spec.device, strides), x.origin, x.offset)


def _merged(plan: Plan, x: Buffer, dim: int) -> Buffer:
    return plan.reshape(x, (*x.shape[:dim], 2 * x.shape[dim], *x.shape[dim + 2 :]))


def _doubled(plan: Plan, x: Buffer, dim: int = 1) -> Buffer:
    return _merged(plan, plan.contiguous(_parts(x, dim)), dim)


def _blocks(plan: Plan, weight: Buffer) -> tuple[Buffer, list[list[Buffer]]]:
    """Room for real filters with a 2x2 block for each weight, and a view of each place in the blocks."""
    outer, inner, *taps = weight.shape
    blocks = plan.empty((outer, 2, inner, 2, *taps), weight.dtype.to_real())
    places = [[blocks.narrow(1, a, 1).narrow(3, b, 1) for b in (0, 1)] for a in (0, 1)]
    views = [[plan.reshape(each, (outer, inner, 1, *taps)) for each in row] for row in places]
    return plan.reshape(blocks, (2 * outer, 2 * inner, *taps)), views


def convolve(
    real: Step,
    plan: Plan,
    out: Buffer,
    input: Buffer,
    weight: Buffer,
    bias: Buffer | None,
    options: Options,
    transposed: bool,
) -> None:
    filters, places = _blocks(plan, weight)
    real_part, imaginary_part = [_parts(weight, 1).narrow(2, part, 1) for part in (0, 1)]
    plan.copy(places[0][0], real_part)
    plan.copy(places[1][1], real_part)
    plan.copy(places[not transposed][transposed], imaginary_part)
    plan.run("neg", imaginary_part, out=places[transposed][not transposed])
    result = plan.empty(_parts(out, 1).shape, filters.dtype)
    real(
        plan,
        _merged(plan, result, 1),
        _doubled(plan, input),
        filters,
        bias and _doubled(plan, bias, 0),
        options,
        transposed,
    )
    plan.copy(_parts(out, 1), result)


def weight_gradient(real: Step, plan: Plan, out: Buffer, input: Buffer, grad: Buffer, options: Options) -> None:
    filters, places = _blocks(plan, out)
    real(plan, filters, _doubled(plan, input), _doubled(plan, grad), options)
    plan.run("sub.Tensor", places[0][0], places[1][1], out=_parts(out, 1).narrow(2, 0, 1))
    plan.run("add.Tensor", places[0][1], places[1][0], out=_parts(out, 1).narrow(2, 1, 1))
