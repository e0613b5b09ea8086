from __future__ import annotations

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def outer(self: Tensor, vec2: Tensor) -> Tensor:
    if (self.ndim, vec2.ndim) != (1, 1):
        raise RuntimeError(f"expected two 1-D tensors, got {self.ndim}-D and {vec2.ndim}-D")
    return self.unsqueeze(1) * vec2


def addbmm(self: Tensor, batch1: Tensor, batch2: Tensor, beta: complex, alpha: complex) -> Tensor:
    if (batch1.ndim, batch2.ndim) != (3, 3) or (batch1.shape[0], batch1.shape[2]) != batch2.shape[:2]:
        raise RuntimeError("expected batches of one length, of matrices that can be multiplied")
    return aten.addmm(self, batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1), beta=beta, alpha=alpha)
