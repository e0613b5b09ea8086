"""The one mechanism: an element that is left out becomes a value that the operation takes no notice of."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import Any, TypeAlias

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

Dims: TypeAlias = int | Sequence[int] | None
DType: TypeAlias = dtypes.dtype | None


def check_mask(name: str, input: Tensor, mask: Tensor) -> None:
    if not isinstance(mask, Tensor):
        raise ValueError(f"masked.{name}: the mask must be a tensor, but it is {type(mask).__name__}")
    pairs = zip(reversed(mask.shape), reversed(input.shape), strict=False)
    if mask.ndim > input.ndim or any(size not in (1, wanted) for size, wanted in pairs):
        raise (IndexError if mask.ndim > input.ndim else RuntimeError)(
            f"masked.{name}: a mask of shape {list(mask.shape)} can't be broadcast to the input's {list(input.shape)}"
        )


def checked(name: str, input: Tensor, mask: Tensor) -> Any:
    """The mask as truths of the input's shape."""
    check_mask(name, input, mask)
    return (mask.to_dense() if mask._spec.prefix else mask).to(dtypes.bool).expand(input.shape)


def nearest(value: float, of: dtypes.dtype) -> float:
    """`value` as that type holds it: an infinity becomes the end of its range."""
    if of is dtypes.bool:
        return value > 0
    if of.category == dtypes.INTEGER and abs(value) == inf:
        return dtypes.integer_range(of)[value > 0]
    return value


def filled(name: str, input: Tensor, mask: Tensor | None, neutral: float, dtype: DType = None) -> Any:
    """The input in `dtype`, with `neutral` where the mask is false."""
    if not isinstance(input, Tensor):
        raise ValueError(f"masked.{name}: the input must be a tensor, but it is {type(input).__name__}")
    if input._spec.prefix:
        raise ValueError(f"masked.{name}: the input must be strided, but it is {input._spec}")
    values = input.to(dtype or input.dtype)
    return values if mask is None else aten.where(checked(name, input, mask), values, nearest(neutral, values.dtype))


def dims_of(input: Tensor, dim: Dims) -> tuple[int, ...]:
    """None, like an empty list, stands for all."""
    if not isinstance(dim, Sequence) and dim is not None:
        return (dim,)
    return tuple(dim or range(input.ndim))
