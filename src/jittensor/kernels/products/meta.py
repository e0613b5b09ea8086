from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.promotion import promote_types
from jittensor.core.shapes import broadcast_shapes, broadcast_strides, wrap_dim
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.matmul.meta import check_same_dtype


def addr(self: Spec, vec1: Spec, vec2: Spec, beta: Scalar, alpha: Scalar) -> Spec:
    if (vec1.ndim, vec2.ndim) != (1, 1):
        raise RuntimeError(f"expected two 1-D tensors, got {vec1.ndim}-D and {vec2.ndim}-D")
    shape, dtype = vec1.shape + vec2.shape, promote_types(self.dtype, promote_types(vec1.dtype, vec2.dtype))
    broadcast_strides(self.shape, self.strides, shape)
    for name, factor in (("beta", beta), ("alpha", alpha)):
        is_truth = factor.dtype is dtypes.bool and dtype is not dtypes.bool
        if is_truth or factor.dtype.category > max(dtype.category, dtypes.INTEGER):
            raise RuntimeError(f"{name} cannot be a {factor.dtype.name} number for a result of dtype {dtype.name}")
    return self.like(dtype) if self.shape == shape else self.new(shape, dtype)


@keeps_dtype
def cross(self: Spec, other: Spec, dim: int) -> Spec:
    if self.ndim != other.ndim:
        raise RuntimeError("the inputs must have the same number of dimensions")
    along = wrap_dim(dim, self.ndim)
    if self.shape[along : along + 1] + other.shape[along : along + 1] != (3, 3):
        raise RuntimeError(f"dimension {dim} of both inputs must have length 3")
    check_same_dtype(self, other)
    if self.dtype is dtypes.bool:
        raise NotImplementedError("not implemented for bool")
    return self.new(broadcast_shapes(self.shape, other.shape))
