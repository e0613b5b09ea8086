"""Helpers for writing distributions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import update_wrapper
from math import isqrt
from numbers import Number
from typing import Any

import jittensor as jt
from jittensor.core.tensor import Tensor

__all__ = [
    "broadcast_all", "clamp_probs", "lazy_property", "logits_to_probs", "probs_to_logits", "tril_matrix_to_vec",
    "vec_to_tril_matrix",
]  # fmt: skip

euler_constant = 0.5772156649015329


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the dtype and device of the first tensor, but never lose a fraction."""
    model = next((value for value in values if isinstance(value, Tensor)), None)
    tensors = [value if isinstance(value, Tensor) else _from_number(value, model) for value in values]
    if len({tensor.shape for tensor in tensors}) <= 1:
        return tuple(tensors)
    return jt.broadcast_tensors(*tensors)


def _from_number(value: Any, model: Tensor | None) -> Tensor:
    if not isinstance(value, Number):
        raise ValueError(f"broadcast_all: expected tensors or numbers, but got a {type(value).__name__}")
    if model is None:
        return jt.tensor(value, dtype=jt.get_default_dtype())
    would_truncate = isinstance(value, float) and not (model.is_floating_point() or model.is_complex())
    return jt.tensor(value, dtype=jt.get_default_dtype() if would_truncate else model.dtype, device=model.device)


def _standard_normal(shape: Sequence[int], dtype: jt.dtype, device: jt.device) -> Tensor:
    return jt.randn(shape, dtype=dtype, device=device)


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    """The sum over the last `dim` dimensions."""
    return value.sum(tuple(range(-dim, 0))) if dim else value


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Probabilities from log-odds, or from unnormalised logarithms along the last dimension."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def clamp_probs(probs: Tensor) -> Tensor:
    """Probabilities kept the dtype's epsilon away from 0 and 1."""
    eps = jt.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The log-odds or the logarithms of `clamp_probs(probs)`, which are finite."""
    return clamp_probs(probs).logit() if is_binary else clamp_probs(probs).log()


class lazy_property:
    """An attribute computed at its first use. That is on the tape even under `no_grad`, since the value is kept."""

    def __init__(self, wrapped: Callable[[Any], Any]) -> None:
        self.wrapped = wrapped
        update_wrapper(self, wrapped)  # type: ignore[arg-type]

    def __get__(self, instance: Any, obj_type: Any = None) -> Any:
        if instance is None:
            return self
        with jt.enable_grad():
            value = self.wrapped(instance)
        setattr(instance, self.wrapped.__name__, value)
        return value


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The elements on and below the diagonal `diag` of square matrices, row by row."""
    size = mat.shape[-1]
    if not -size <= diag < size:
        raise ValueError(f"tril_matrix_to_vec: diag ({diag}) is outside [{-size}, {size - 1}]")
    rows, columns = jt.tril_indices(size, size, diag, device=mat.device)
    return mat[..., rows, columns]


def _triangle_side(count: int, diag: int) -> int:
    """The size of the square matrix that has `count` elements on and below the diagonal `diag`."""
    # A positive `diag` adds rows above a triangle, and cuts off a corner of it.
    corner = diag * (diag + 1) if diag > 0 else 0
    side = (isqrt(8 * (count + corner) + 1) - 1) // 2
    if side * (side + 1) // 2 != count + corner or side < diag:
        raise ValueError(f"{count} elements do not fill a square matrix up to its diagonal {diag}")
    return side - diag


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The inverse of `tril_matrix_to_vec`, with zeros above the diagonal `diag`."""
    size = _triangle_side(vec.shape[-1], diag)
    rows, columns = jt.tril_indices(size, size, diag, device=vec.device)
    matrix = vec.new_zeros((*vec.shape[:-1], size, size))
    matrix[..., rows, columns] = vec
    return matrix
