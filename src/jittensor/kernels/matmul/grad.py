from __future__ import annotations

from jittensor.autograd.rules import BILINEAR, derivative
from jittensor.core.dtypes import dtype
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator

_matmul = operator("matmul")
_linear = operator("linear")
_sum_outer_products = operator("jittensor::sum_outer_products")


def _conj(x: Tensor) -> Tensor:
    return x.conj() if x._spec.dtype.is_complex else x


def scaled(x: Tensor, factor: complex) -> Tensor:
    return x if factor == 1 else x * (factor.conjugate() if x.is_complex() else factor)


def _is_transposed(spec: Spec) -> bool:
    return spec.ndim == 2 and spec.strides[0] == 1 and not spec.is_contiguous


def _left(grad: Tensor, left: Spec, right: Tensor) -> Tensor:
    """The gradient of the left operand of `matmul`, before it is summed over broadcast dimensions."""
    right = _conj(right)
    if right.ndim == 1:
        return grad.unsqueeze(-1) * right
    if right.ndim == 2:
        # In the operand's own layout, so that a transposed parameter's gradient needs no copy.
        return _linear.call(right, grad, None).t() if _is_transposed(left) else _linear.call(grad, right, None)
    return _matmul.call(grad.unsqueeze(-2), right.mT).squeeze(-2) if left.ndim == 1 else _matmul.call(grad, right.mT)


def _right(grad: Tensor, left: Tensor, right: Spec) -> Tensor:
    left = _conj(left)
    if right.ndim == 1:
        return _sum_outer_products.call(grad.unsqueeze(-1), left).squeeze(0)
    if right.ndim == 2:
        return (
            _sum_outer_products.call(grad, left).t() if _is_transposed(right) else _sum_outer_products.call(left, grad)
        )
    return left.unsqueeze(-1) * grad.unsqueeze(-2) if left.ndim == 1 else _matmul.call(left.mT, grad)


def _linear_input(grad: Tensor, weight: Tensor) -> Tensor:
    return _matmul.call(grad, _conj(weight)) if weight._spec.ndim == 2 else grad.unsqueeze(-1) * _conj(weight)


def _linear_weight(grad: Tensor, input: Tensor, weight_spec: Spec) -> Tensor:
    return _sum_outer_products.call(grad, _conj(input)) if weight_spec.ndim == 2 else _right(grad, input, weight_spec)


def _sum_tangent(
    addend: Tensor, a: Tensor, b: Tensor, a_tangent: Tensor, b_tangent: Tensor, beta: complex, alpha: complex
) -> Tensor:
    product = (a_tangent @ b + a @ b_tangent) * alpha
    return product + addend * beta if beta else product


def _wide_tangent(operands: tuple[Tensor, ...], out_dtype: dtype, beta: complex, alpha: complex) -> Tensor:
    addend, a, b, a_tangent, b_tangent = [each.to(out_dtype) for each in operands]
    return _sum_tangent(addend, a, b, a_tangent, b_tangent, beta, alpha)


derivative(
    "matmul",
    self=lambda grad, self_spec, other: _left(grad, self_spec, other),
    other=lambda grad, self, other_spec: _right(grad, self, other_spec),
    forward=BILINEAR,
)
derivative(
    "mm bmm",
    self=lambda grad, self_spec, mat2: _left(grad, self_spec, mat2),
    mat2=lambda grad, self, mat2_spec: _right(grad, self, mat2_spec),
    forward=BILINEAR,
)
derivative(
    "mv",
    self=lambda grad, self_spec, vec: _left(grad, self_spec, vec),
    vec=lambda grad, self, vec_spec: _right(grad, self, vec_spec),
    forward=BILINEAR,
)
derivative(
    "dot",
    self=lambda grad, tensor: grad * _conj(tensor),
    tensor=lambda grad, self: grad * _conj(self),
    forward=BILINEAR,
)
derivative(
    "vdot",
    self=lambda grad, other: _conj(grad) * other,
    other=lambda grad, self: grad * self,
    forward=BILINEAR,
)
derivative(
    "addmm",
    self=lambda grad, beta: scaled(grad, beta),
    mat1=lambda grad, mat1_spec, mat2, alpha: scaled(_left(grad, mat1_spec, mat2), alpha),
    mat2=lambda grad, mat1, mat2_spec, alpha: scaled(_right(grad, mat1, mat2_spec), alpha),
    forward=lambda self_tangent, mat1, mat2, mat1_tangent, mat2_tangent, beta, alpha: _sum_tangent(
        self_tangent, mat1, mat2, mat1_tangent, mat2_tangent, beta, alpha
    ),
)
derivative(
    "baddbmm",
    self=lambda grad, beta: scaled(grad, beta),
    batch1=lambda grad, batch1_spec, batch2, alpha: scaled(_left(grad, batch1_spec, batch2), alpha),
    batch2=lambda grad, batch1, batch2_spec, alpha: scaled(_right(grad, batch1, batch2_spec), alpha),
    forward=lambda self_tangent, batch1, batch2, batch1_tangent, batch2_tangent, beta, alpha: _sum_tangent(
        self_tangent, batch1, batch2, batch1_tangent, batch2_tangent, beta, alpha
    ),
)
derivative(
    "mm.dtype bmm.dtype",
    self=lambda grad, self_spec, mat2: _left(grad, self_spec, mat2.to(grad.dtype)),
    mat2=lambda grad, self, mat2_spec: _right(grad, self.to(grad.dtype), mat2_spec),
    forward=BILINEAR,
)
derivative(
    "addmm.dtype",
    self=lambda grad, beta: scaled(grad, beta),
    mat1=lambda grad, mat1_spec, mat2, alpha: scaled(_left(grad, mat1_spec, mat2.to(grad.dtype)), alpha),
    mat2=lambda grad, mat1, mat2_spec, alpha: scaled(_right(grad, mat1.to(grad.dtype), mat2_spec), alpha),
    forward=lambda self_tangent, mat1, mat2, mat1_tangent, mat2_tangent, out_dtype, beta, alpha: _wide_tangent(
        (self_tangent, mat1, mat2, mat1_tangent, mat2_tangent), out_dtype, beta, alpha
    ),
)
derivative(
    "baddbmm.dtype",
    self=lambda grad, beta: scaled(grad, beta),
    batch1=lambda grad, batch1_spec, batch2, alpha: scaled(_left(grad, batch1_spec, batch2.to(grad.dtype)), alpha),
    batch2=lambda grad, batch1, batch2_spec, alpha: scaled(_right(grad, batch1.to(grad.dtype), batch2_spec), alpha),
    forward=lambda self_tangent, batch1, batch2, batch1_tangent, batch2_tangent, out_dtype, beta, alpha: _wide_tangent(
        (self_tangent, batch1, batch2, batch1_tangent, batch2_tangent), out_dtype, beta, alpha
    ),
)
derivative(
    "addmv",
    self=lambda grad, beta: scaled(grad, beta),
    mat=lambda grad, mat_spec, vec, alpha: scaled(_left(grad, mat_spec, vec), alpha),
    vec=lambda grad, mat, vec_spec, alpha: scaled(_right(grad, mat, vec_spec), alpha),
    forward=lambda self_tangent, mat, vec, mat_tangent, vec_tangent, beta, alpha: _sum_tangent(
        self_tangent, mat, vec, mat_tangent, vec_tangent, beta, alpha
    ),
)
derivative(
    "linear",
    input=_linear_input,
    weight=_linear_weight,
    bias=lambda grad: grad,
    forward=lambda input, weight, input_tangent, weight_tangent, bias_tangent: (
        aten.linear(input_tangent, weight, bias_tangent) + aten.linear(input, weight_tangent)
    ),
)
derivative(
    "jittensor::sum_outer_products",
    self=lambda grad, other: _linear.call(_conj(other), grad, None),
    other=lambda grad, self: _matmul.call(_conj(self), grad),
    forward=BILINEAR,
)
