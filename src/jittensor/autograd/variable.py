"""The older name for a tensor that may be on the tape."""

from __future__ import annotations

import warnings
from typing import Any

from jittensor.core.tensor import Tensor, detached

__all__ = ["Variable"]


class _VariableType(type):
    def __call__(
        cls, data: Tensor | None = None, requires_grad: bool = False, volatile: bool = False, name: str | None = None
    ) -> Tensor:
        if not isinstance(data, Tensor | None):
            raise TypeError(f"Variable data has to be a tensor, but got {type(data).__name__}")
        if volatile:
            if requires_grad:
                raise ValueError("Variable can't be volatile and require_grad at the same time")
            warnings.warn("volatile has no effect; use `with no_grad():` instead", stacklevel=2)
        return (Tensor() if data is None else detached(data)).requires_grad_(requires_grad)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Tensor)


class Variable(metaclass=_VariableType):
    """`Variable(x, requires_grad=False)` is a new leaf on the memory of `x`. Every tensor is an instance."""
