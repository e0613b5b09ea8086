from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.promotion import can_cast
from jittensor.core.shapes import broadcast_shapes, broadcast_strides
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar


def _check_ranks(first: Spec, first_rank: int, second: Spec, second_rank: int) -> None:
    if (first.ndim, second.ndim) != (first_rank, second_rank):
        raise RuntimeError(
            f"expected a {first_rank}-D and a {second_rank}-D tensor, got {first.ndim}-D and {second.ndim}-D"
        )


def check_same_dtype(first: Spec, second: Spec) -> None:
    if first.dtype is not second.dtype:
        raise RuntimeError(f"expected operands of the same dtype, got {first.dtype.name} and {second.dtype.name}")


def matmul(self: Spec, other: Spec) -> Spec:
    if not self.ndim or not other.ndim:
        raise RuntimeError(f"both arguments need to be at least 1-D, but they are {self.ndim}-D and {other.ndim}-D")
    if self.shape[-1] != other.shape[-min(2, other.ndim)]:
        shapes = " and ".join(["x".join(map(str, each.shape)) for each in (self, other)])
        raise RuntimeError(f"mat1 and mat2 shapes cannot be multiplied ({shapes})")
    check_same_dtype(self, other)
    if self.dtype is dtypes.bool:
        raise NotImplementedError("matrix products are not implemented for bool")
    columns = other.shape[-1:] if other.ndim > 1 else ()
    return self.new((*broadcast_shapes(self.shape[:-2], other.shape[:-2]), *self.shape[-2:-1], *columns))


def dot(self: Spec, tensor: Spec) -> Spec:
    _check_ranks(self, 1, tensor, 1)
    return matmul(self, tensor)


def mv(self: Spec, vec: Spec) -> Spec:
    _check_ranks(self, 2, vec, 1)
    return matmul(self, vec)


def mm(self: Spec, mat2: Spec) -> Spec:
    _check_ranks(self, 2, mat2, 2)
    return matmul(self, mat2)


def bmm(self: Spec, mat2: Spec) -> Spec:
    _check_ranks(self, 3, mat2, 3)
    if self.shape[0] != mat2.shape[0]:
        raise RuntimeError(f"expected batches of one length, got {self.shape[0]} and {mat2.shape[0]}")
    return matmul(self, mat2)


def _added(self: Spec, product: Spec) -> Spec:
    check_same_dtype(self, product)
    broadcast_strides(self.shape, self.strides, product.shape)
    return product


def addmv(self: Spec, mat: Spec, vec: Spec, beta: Scalar, alpha: Scalar) -> Spec:
    return _added(self, mv(mat, vec))


def addmm(self: Spec, mat1: Spec, mat2: Spec, beta: Scalar, alpha: Scalar) -> Spec:
    return _added(self, mm(mat1, mat2))


def baddbmm(self: Spec, batch1: Spec, batch2: Spec, beta: Scalar, alpha: Scalar) -> Spec:
    return _added(self, bmm(batch1, batch2))


def widened(product: Spec, out_dtype: dtypes.dtype) -> Spec:
    if out_dtype not in (
        product.dtype,
        dtypes.compute_type(product.dtype) if product.dtype.is_floating_point else None,
    ):
        raise RuntimeError(f"out_dtype must be the operands' dtype, or float32 for halves, got {out_dtype.name}")
    return product.new(dtype=out_dtype)


def mm_as(self: Spec, mat2: Spec, out_dtype: dtypes.dtype) -> Spec:
    return widened(mm(self, mat2), out_dtype)


def bmm_as(self: Spec, mat2: Spec, out_dtype: dtypes.dtype) -> Spec:
    return widened(bmm(self, mat2), out_dtype)


def _added_as(self: Spec, product: Spec, out_dtype: dtypes.dtype) -> Spec:
    """The addend may have the operands' dtype or the result's."""
    return _added(self.new(dtype=out_dtype) if self.dtype is product.dtype else self, widened(product, out_dtype))


def addmm_as(self: Spec, mat1: Spec, mat2: Spec, out_dtype: dtypes.dtype, beta: Scalar, alpha: Scalar) -> Spec:
    return _added_as(self, mm(mat1, mat2), out_dtype)


def baddbmm_as(self: Spec, batch1: Spec, batch2: Spec, out_dtype: dtypes.dtype, beta: Scalar, alpha: Scalar) -> Spec:
    return _added_as(self, bmm(batch1, batch2), out_dtype)


def linear(input: Spec, weight: Spec, bias: Spec | None) -> Spec:
    if weight.ndim > 2:
        raise RuntimeError(f"the weight must be 1-D or 2-D, but it is {weight.ndim}-D")
    product = matmul(input, weight.new(weight.shape[::-1]))
    if bias is None:
        return product
    # As in PyTorch, only a matrix's bias must be of exactly its dtype.
    return _added(
        bias.new(dtype=product.dtype) if input.ndim != 2 and can_cast(bias.dtype, product.dtype) else bias, product
    )


def sum_outer_products(self: Spec, other: Spec) -> Spec:
    if not self.ndim or not other.ndim or self.shape[:-1] != other.shape[:-1]:
        raise RuntimeError("expected the same sizes in all but the last dimension")
    return matmul(self.new((self.shape[-1], 0)), other.new((0, other.shape[-1])))
