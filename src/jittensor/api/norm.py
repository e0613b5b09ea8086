"""`norm`, which picks a vector or matrix norm by its arguments."""

from __future__ import annotations

from collections.abc import Sequence

from jittensor.core import dtypes
from jittensor.core.extend import add_member
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

Order = float | str | None
Dims = int | Sequence[int] | None


def norm(
    input: Tensor,
    p: Order = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """The norm of order `p` of the vectors that some dimensions make.

    "fro", the Frobenius norm, is that of order 2. "nuc" is the sum of the singular values, over two dimensions.
    """
    if isinstance(p, str):
        if p == "nuc":
            dims = tuple(range(input.ndim)) if dim is None else dim if isinstance(dim, Sequence) else (dim,)
            return aten.linalg_matrix_norm(input, p, dims, keepdim, dtype=dtype, out=out)
        if p != "fro":
            raise RuntimeError(f"norm: the order must be a number, 'fro' or 'nuc', but is {p!r}")
        if isinstance(dim, Sequence) and len(dim) > 2:
            raise RuntimeError(f"norm: the Frobenius norm takes at most 2 dimensions, but got {len(dim)}")
    order = 2 if p is None or isinstance(p, str) else p
    return aten.linalg_vector_norm(input, order, dim, keepdim, dtype=dtype, out=out)


def _norm_of(
    self: Tensor, p: Order = "fro", dim: Dims = None, keepdim: bool = False, dtype: dtypes.dtype | None = None
) -> Tensor:
    return norm(self, p, dim, keepdim, dtype=dtype)


add_member("norm", _norm_of)
