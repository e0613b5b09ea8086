"""Linear and bilinear maps, and vectors of unit length."""

from __future__ import annotations

from collections.abc import Sequence

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.binding import bind_function

__all__ = ["bilinear", "linear", "normalize"]

bilinear = bind_function("bilinear", "function")
linear = bind_function("linear", "function")


def normalize(
    input: Tensor, p: float = 2.0, dim: int | Sequence[int] = 1, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    """`input` over its `p`-norm along `dim`, or over `eps` where the norm is smaller."""
    return aten.div(input, aten.linalg_vector_norm(input, p, dim, True).clamp_min(eps), out=out)
