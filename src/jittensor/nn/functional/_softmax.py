from __future__ import annotations

import warnings

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["gumbel_softmax", "log_softmax", "softmax", "softmin"]


def _implicit_dim(name: str, input: Tensor, stacklevel: int) -> int:
    warnings.warn(f"{name}: the implicit choice of a dimension is deprecated; pass dim", stacklevel=stacklevel)
    return 0 if input.ndim in (0, 1, 3) else 1


def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None) -> Tensor:
    """The exponentials along `dim`, scaled so that they sum to 1."""
    return aten.softmax(input, _implicit_dim("softmax", input, _stacklevel) if dim is None else dim, dtype)


def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None) -> Tensor:
    """The softmax of `-input`."""
    return aten.softmax(-input, _implicit_dim("softmin", input, _stacklevel) if dim is None else dim, dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The logarithm of the softmax along `dim`, without its underflow."""
    return aten.log_softmax(input, _implicit_dim("log_softmax", input, _stacklevel) if dim is None else dim, dtype)


def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1) -> Tensor:
    """A random draw from `softmax(logits)`, relaxed at the temperature `tau` so that it has a gradient.

    With `hard`, the result is one-hot, and has the gradient of the relaxed draw.
    """
    if eps != 1e-10:
        warnings.warn("gumbel_softmax: eps is deprecated and has no effect", stacklevel=2)
    # In half precision, the shortest times would round to zero.
    times = logits.new_empty(logits.shape, dtype=dtypes.compute_type(logits.dtype)).exponential_()
    relaxed = aten.softmax((logits - times.log_()) / tau, dim).to(logits.dtype)
    if not hard:
        return relaxed
    one_hot = aten.zeros_like(relaxed).scatter_(dim, relaxed.argmax(dim, keepdim=True), 1.0)
    return one_hot + (relaxed - relaxed.detach())
