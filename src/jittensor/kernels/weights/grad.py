"""A compressed matrix is linear in its values. Derivatives expand it, for as long as they need it."""

from __future__ import annotations

from jittensor.autograd.rules import LINEAR, derivative
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.weights.formats import INT8, PAIRS, PAIRS_RUN


def kept_of(dense: Tensor, codes: Tensor) -> Tensor:
    """The elements of a matrix at the places that 2:4 codes name."""
    rows, depth = dense.shape
    shifts = aten.arange(0, PAIRS_RUN, 2, dtype=codes.dtype, device=codes.device)
    places = (codes.unsqueeze(2) >> shifts & 3).flatten(1)[:, : depth // 2].reshape(rows, depth // 4, 2)
    return dense.reshape(rows, depth // 4, 4).gather(2, places.long()).flatten(1)


def _of_values(grad: Tensor, codes: Tensor, format: str, size: Shape, group_size: int) -> Tensor:
    """From the gradient of the whole matrix."""
    if format == PAIRS:
        return kept_of(grad, codes)
    if format == INT8:
        return (grad * codes).sum(1)
    rows, groups = size[0], -(-size[1] // group_size)
    unit_scales = aten.stack([grad.new_ones(groups, rows), grad.new_zeros(groups, rows)], 2)
    terms = grad * private.expand_weight(unit_scales, codes, format, size, group_size), grad
    padding = (0, groups * group_size - size[1])
    return aten.stack([aten.constant_pad_nd(x, padding).reshape(rows, groups, group_size).sum(2).t() for x in terms], 2)


def _linear_tangent(
    input: Tensor,
    values: Tensor,
    codes: Tensor,
    input_tangent: Tensor,
    values_tangent: Tensor,
    bias_tangent: Tensor | None,
    format: str,
    size: Shape,
    group_size: int,
) -> Tensor:
    first = private.compressed_linear(input_tangent, values, codes, bias_tangent, format, size, group_size)
    return first + private.compressed_linear(input, values_tangent, codes, None, format, size, group_size)


derivative("jittensor::expand_weight", values=_of_values, codes=None, forward=LINEAR)
derivative(
    "jittensor::compressed_linear",
    input=lambda grad, values, codes, format, size, group_size: (
        grad @ private.expand_weight(values, codes, format, size, group_size)
    ),
    values=lambda grad, input, codes, format, size, group_size: _of_values(
        private.sum_outer_products(grad, input), codes, format, size, group_size
    ),
    codes=None,
    bias=lambda grad: grad,
    forward=_linear_tangent,
)
derivative(
    "_to_sparse_semi_structured",
    dense=lambda grad, result1, dense_spec: private.expand_weight(grad, result1, PAIRS, dense_spec.shape, 0),
    forward=lambda dense_tangent, result1: kept_of(dense_tangent, result1),
)
