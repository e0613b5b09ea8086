"""Matrices with at most two nonzeros in each four elements of a row. See docs/compressed-weights.md."""

from __future__ import annotations

import warnings
from typing import Any

from jittensor.core import devices
from jittensor.core.tensor import Tensor

__all__ = ["SparseSemiStructuredTensor", "to_sparse_semi_structured"]


class _ByLayout(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Tensor) and value.layout is devices.semi_structured


class SparseSemiStructuredTensor(Tensor, metaclass=_ByLayout):
    """Any tensor that `to_sparse_semi_structured` made is an instance, also once it is a `Parameter`."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("SparseSemiStructuredTensor: make one with to_sparse_semi_structured")

    @classmethod
    def from_dense(cls, original_tensor: Tensor, alg_id: int = 0) -> Tensor:
        """The same as `to_sparse_semi_structured`."""
        return to_sparse_semi_structured(original_tensor, alg_id=alg_id)


def to_sparse_semi_structured(original_tensor: Tensor, transposed: bool = False, alg_id: int = 0) -> Tensor:
    """Compress a 2:4 matrix. One with more nonzeros is refused: nothing is pruned."""
    from jittensor.kernels.weights.tensors import compress

    if not isinstance(original_tensor, Tensor):
        raise TypeError(f"to_sparse_semi_structured: expected a Tensor, got {type(original_tensor).__name__}")
    if alg_id:
        raise NotImplementedError("to_sparse_semi_structured: alg_id selects a kernel of cuSPARSELt, which is not used")
    if transposed:
        warnings.warn("to_sparse_semi_structured: `transposed` has no effect", FutureWarning, stacklevel=2)
    return compress(original_tensor)
