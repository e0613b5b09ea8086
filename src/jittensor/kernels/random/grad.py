"""As in PyTorch, a sample stays on the tape but passes no gradient back, unless it is a gamma one."""

from __future__ import annotations

from jittensor.autograd.rules import LINEAR, derivative, not_differentiable, pointwise
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.random.portable import dropout_scale


def _zeros(grad: Tensor) -> Tensor:
    return aten.zeros_like(grad)


def _still(result: Tensor) -> Tensor:
    return aten.zeros_like(result)


def _dropped(grad: Tensor, result1: Tensor, p: float, train: bool | None) -> Tensor:
    return grad if train is False else aten.native_dropout_backward(grad, result1, dropout_scale(p))


derivative(
    "uniform_ normal_ exponential_ log_normal_ cauchy_ geometric_ random_ random_.to random_.from bernoulli_.float "
    "bernoulli bernoulli.p poisson",
    self=_zeros,
    forward=_still,
)
derivative("bernoulli_.Tensor", self=_zeros, p=_zeros, forward=_still)
derivative("normal.Tensor_float", mean=_zeros, forward=_still)
derivative("normal.float_Tensor", std=_zeros, forward=_still)
derivative("normal.Tensor_Tensor", mean=_zeros, std=_zeros, forward=_still)
pointwise("_standard_gamma", self=lambda grad, self, result: grad * aten._standard_gamma_grad(self, result))
not_differentiable(
    "rand_like rand_like.generator randn_like randn_like.generator randint_like randint_like.generator "
    "randint_like.Tensor randint_like.Tensor_generator randint_like.low_dtype randint_like.low_generator_dtype"
)
derivative(
    "native_dropout",
    input=_dropped,
    forward=lambda input_tangent, result1, p, train: _dropped(input_tangent, result1, p, train),
)
derivative(
    "native_dropout_backward",
    grad_output=lambda grad, mask, scale: aten.native_dropout_backward(grad, mask, scale),
    mask=None,
    forward=LINEAR,
)
