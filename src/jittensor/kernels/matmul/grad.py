from __future__ import annotations

from jittensor.autograd.rules import BILINEAR, aliased, derivative
from jittensor.core.dtypes import dtype
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.adjoints import conj, scaled

_matmul = operator("matmul")
_linear = operator("linear")
_sum_outer_products = operator("jittensor::sum_outer_products")


def _is_transposed(spec: Spec) -> bool:
    return spec.ndim == 2 and spec.strides[0] == 1 and not spec.is_contiguous


def _left(grad: Tensor, a_spec: Spec, b: Tensor) -> Tensor:
    """The gradient of `a` in `a @ b`, before it is summed over broadcast dimensions."""
    b = conj(b)
    if b.ndim == 1:
        return grad.unsqueeze(-1) * b
    if b.ndim == 2:
        # In the operand's own layout, so that a transposed parameter's gradient needs no copy.
        return _linear.call(b, grad, None).t() if _is_transposed(a_spec) else _linear.call(grad, b, None)
    return _matmul.call(grad.unsqueeze(-2), b.mT).squeeze(-2) if a_spec.ndim == 1 else _matmul.call(grad, b.mT)


def _right(grad: Tensor, a: Tensor, b_spec: Spec) -> Tensor:
    a = conj(a)
    if b_spec.ndim == 1:
        return _sum_outer_products.call(grad.unsqueeze(-1), a).squeeze(0)
    if b_spec.ndim == 2:
        return _sum_outer_products.call(grad, a).t() if _is_transposed(b_spec) else _sum_outer_products.call(a, grad)
    return a.unsqueeze(-1) * grad.unsqueeze(-2) if a.ndim == 1 else _matmul.call(a.mT, grad)


def _linear_input(grad: Tensor, weight: Tensor) -> Tensor:
    return _matmul.call(grad, conj(weight)) if weight._spec.ndim == 2 else grad.unsqueeze(-1) * conj(weight)


def _linear_weight(grad: Tensor, input: Tensor, weight_spec: Spec) -> Tensor:
    return _sum_outer_products.call(grad, conj(input)) if weight_spec.ndim == 2 else _right(grad, input, weight_spec)


def _sum_tangent(
    self_tangent: Tensor, a: Tensor, b: Tensor, a_tangent: Tensor, b_tangent: Tensor, beta: complex, alpha: complex
) -> Tensor:
    product = (a_tangent @ b + a @ b_tangent) * alpha
    return product + self_tangent * beta if beta else product


def _wide_tangent(operands: tuple[Tensor, ...], out_dtype: dtype, beta: complex, alpha: complex) -> Tensor:
    addend, a, b, a_tangent, b_tangent = [each.to(out_dtype) for each in operands]
    return _sum_tangent(addend, a, b, a_tangent, b_tangent, beta, alpha)


for _names, _a, _b in [("matmul", "self", "other"), ("mm bmm", "self", "mat2"), ("mv", "self", "vec")]:
    aliased(_names, {"a": _a, "b": _b}, a=_left, b=_right, forward=BILINEAR)
for _names, _a, _b in [("addmm", "mat1", "mat2"), ("baddbmm", "batch1", "batch2"), ("addmv", "mat", "vec")]:
    aliased(
        _names,
        {"a": _a, "b": _b},
        self=lambda grad, beta: scaled(grad, beta),
        a=lambda grad, a_spec, b, alpha: scaled(_left(grad, a_spec, b), alpha),
        b=lambda grad, a, b_spec, alpha: scaled(_right(grad, a, b_spec), alpha),
        forward=_sum_tangent,
    )
derivative(
    "mm.dtype bmm.dtype",
    self=lambda grad, self_spec, mat2: _left(grad, self_spec, mat2.to(grad.dtype)),
    mat2=lambda grad, self, mat2_spec: _right(grad, self.to(grad.dtype), mat2_spec),
    forward=BILINEAR,
)
for _names, _a, _b in [("addmm.dtype", "mat1", "mat2"), ("baddbmm.dtype", "batch1", "batch2")]:
    aliased(
        _names,
        {"a": _a, "b": _b},
        self=lambda grad, beta: scaled(grad, beta),
        a=lambda grad, a_spec, b, alpha: scaled(_left(grad, a_spec, b.to(grad.dtype)), alpha),
        b=lambda grad, a, b_spec, alpha: scaled(_right(grad, a.to(grad.dtype), b_spec), alpha),
        forward=lambda self_tangent, a, b, a_tangent, b_tangent, out_dtype, beta, alpha: _wide_tangent(
            (self_tangent, a, b, a_tangent, b_tangent), out_dtype, beta, alpha
        ),
    )
derivative(
    "dot",
    self=lambda grad, tensor: grad * conj(tensor),
    tensor=lambda grad, self: grad * conj(self),
    forward=BILINEAR,
)
derivative(
    "vdot",
    self=lambda grad, other: conj(grad) * other,
    other=lambda grad, self: grad * self,
    forward=BILINEAR,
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
    self=lambda grad, other: _linear.call(conj(other), grad, None),
    other=lambda grad, self: _matmul.call(conj(self), grad),
    forward=BILINEAR,
)
