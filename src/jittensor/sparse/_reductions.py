from __future__ import annotations

from collections.abc import Sequence

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def sum(input: Tensor, dim: int | Sequence[int] | None = None, dtype: dtypes.dtype | None = None) -> Tensor:
    """The sum over `dim`, by default over all dimensions: dense if no sparse one is left, and otherwise COO."""
    dims = () if dim is None else (dim,)
    return aten._sparse_sum(input, *dims) if dtype is None else aten._sparse_sum(input, *dims, dtype=dtype)


def softmax(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The softmax along `dim`, where an element that is not stored counts as -inf."""
    return aten._sparse_softmax(input, dim, dtype)


def log_softmax(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The logarithm of each value that `softmax` stores."""
    return aten._sparse_log_softmax(input, dim, dtype)
