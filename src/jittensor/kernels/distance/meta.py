from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.shapes import broadcast_shapes
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar


def cdist(x1: Spec, x2: Spec, p: Scalar, compute_mode: int | None = None) -> Spec:
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1]:
        raise RuntimeError("expected two matrices, or batches of them, with the same number of columns")
    if x1.dtype not in (dtypes.float32, dtypes.float64) or x2.dtype is not x1.dtype:
        raise RuntimeError(f"expected operands of one floating point dtype, got {x1.dtype.name} and {x2.dtype.name}")
    if compute_mode not in (None, 0, 1, 2):
        raise RuntimeError(f"compute_mode must be 0, 1 or 2, but is {compute_mode}")
    p.check(lambda order: order >= 0, "p must be non-negative, but is {}")
    return x1.new((*broadcast_shapes(x1.shape[:-2], x2.shape[:-2]), x1.shape[-2], x2.shape[-2]))


def _require_like(wanted: Spec, *given: Spec) -> None:
    if any((each.shape, each.dtype) != (wanted.shape, wanted.dtype) for each in given):
        raise RuntimeError(f"expected a gradient and distances like {wanted}")


def cdist_backward(grad: Spec, x1: Spec, x2: Spec, p: Scalar, distances: Spec) -> Spec:
    _require_like(cdist(x1, x2, p), grad, distances)
    return x1.new((*grad.shape[:-1], x1.shape[-1]))


def pdist(self: Spec, p: Scalar) -> Spec:
    if self.ndim != 2:
        raise RuntimeError(f"expected a 2-D tensor, but it is {self.ndim}-D")
    cdist(self, self, p)
    return self.new((self.shape[0] * (self.shape[0] - 1) // 2,))


def pdist_backward(grad: Spec, self: Spec, p: Scalar, distances: Spec) -> Spec:
    _require_like(pdist(self, p), grad, distances)
    return self.new()
