from __future__ import annotations

from jittensor.autograd.rules import derivative
from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator

_SOFTMAX_BACKWARD, _LOG_SOFTMAX_BACKWARD = operator("_softmax_backward_data"), operator("_log_softmax_backward_data")


def _total(x: Tensor, dim: int) -> Tensor:
    return x.sum(dim, keepdim=True)


def _through_softmax(vector: Tensor, output: Tensor, dim: int) -> Tensor:
    """The Jacobian is symmetric, so this serves both modes."""
    return _SOFTMAX_BACKWARD.call(vector.to(output.dtype), output, dim, output.dtype)


def _log_softmax_tangent(tangent: Tensor, output: Tensor, dim: int) -> Tensor:
    return tangent - _total(tangent * output.exp(), dim)


def _softmax_backward_tangent(
    grad_output: Tensor, output: Tensor, dim: int, grad_output_tangent: Tensor, output_tangent: Tensor
) -> Tensor:
    moved = output_tangent * (grad_output - _total(grad_output * output, dim))
    return (
        _through_softmax(grad_output_tangent, output, dim) + moved - output * _total(grad_output * output_tangent, dim)
    )


def _log_softmax_backward_tangent(
    grad_output: Tensor,
    output: Tensor,
    dim: int,
    input_dtype: dtypes.dtype,
    grad_output_tangent: Tensor,
    output_tangent: Tensor,
) -> Tensor:
    moved = output_tangent * output.exp() * _total(grad_output, dim)
    return _LOG_SOFTMAX_BACKWARD.call(grad_output_tangent, output, dim, input_dtype) - moved


derivative(
    "_softmax",
    self=lambda grad, result, dim, self_spec: _SOFTMAX_BACKWARD.call(grad, result, dim, self_spec.dtype),
    forward=lambda self_tangent, result, dim: _through_softmax(self_tangent, result, dim),
)
derivative(
    "_log_softmax",
    self=lambda grad, result, dim, self_spec: _LOG_SOFTMAX_BACKWARD.call(grad, result, dim, self_spec.dtype),
    forward=lambda self_tangent, result, dim: _log_softmax_tangent(self_tangent, result, dim),
)
derivative(
    "_softmax_backward_data",
    grad_output=lambda grad, output, dim: _through_softmax(grad, output, dim),
    output=lambda grad, grad_output, output, dim: (
        grad * (grad_output - _total(grad_output * output, dim)) - grad_output * _total(grad * output, dim)
    ),
    forward=_softmax_backward_tangent,
)
derivative(
    "_log_softmax_backward_data",
    grad_output=lambda grad, output, dim: _log_softmax_tangent(grad, output, dim),
    output=lambda grad, grad_output, output, dim: -grad * output.exp() * _total(grad_output, dim),
    forward=_log_softmax_backward_tangent,
)
