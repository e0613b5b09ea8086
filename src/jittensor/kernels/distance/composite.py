from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.promotion import result_type
from jittensor.core.shapes import broadcast_shapes, wrap_dim
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.distance.norms import norm


def dist(self: Tensor, other: Tensor, p: float) -> Tensor:
    return norm(self - other, p)


def pairwise_distance(x1: Tensor, x2: Tensor, p: float, eps: float, keepdim: bool) -> Tensor:
    return norm(x1 - x2 + eps, p, (-1,), keepdim)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int, eps: float) -> Tensor:
    dtype, shape = result_type(x1, x2), broadcast_shapes(x1.shape, x2.shape) or (1,)
    if not dtype.is_floating_point:
        raise RuntimeError(f"expected a floating point dtype, but got {dtype.name}")
    if not eps >= 0:
        raise RuntimeError(f"eps must be non-negative, but is {eps}")
    dim = wrap_dim(dim, len(shape))
    # Only `dim` is expanded, so that all pairs of two sets are one matrix product.
    sizes = [size if each == dim else -1 for each, size in enumerate(shape)]
    a, b = [x.to(dtypes.compute_type(dtype))[(None,) * (len(shape) - x.ndim)].expand(sizes) for x in (x1, x2)]
    first, second = [norm(x, 2, (dim,)).clamp_min(eps) for x in (a, b)]
    return (aten.linalg_vecdot(a, b, dim=dim) / first / second).to(dtype)


def _widened(x: Tensor) -> Tensor:
    """The gradient of the maximum norm looks for a difference that equals the distance, so that is not rounded."""
    return x.to(dtypes.compute_type(x.dtype)) if x.is_floating_point() else x


def cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: int | None) -> Tensor:
    if x1.dtype is not x2.dtype:
        raise RuntimeError(f"expected operands of the same dtype, got {x1.dtype.name} and {x2.dtype.name}")
    return aten._cdist_forward(_widened(x1), _widened(x2), p, compute_mode).to(x1.dtype)


def pdist(self: Tensor, p: float) -> Tensor:
    return aten._pdist_forward(_widened(self), p).to(self.dtype)
