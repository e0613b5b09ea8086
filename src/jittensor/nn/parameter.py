"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten

__all__ = ["Buffer", "Parameter"]


def _data_of(name: str, data: Tensor | None) -> Tensor:
    if data is None:
        return aten.empty(0)
    if not isinstance(data, Tensor):
        raise TypeError(f"{name}: expected a Tensor, got {type(data).__name__}")
    return data


class Parameter(Tensor):
    """A leaf that shares the elements of `data`. Assigned to a module, it becomes one of its `parameters()`."""

    _prints_as_tensor = True

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Parameter:
        return detached(_data_of("Parameter", data), cls).requires_grad_(requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        # Unlike a plain tensor's copy, it has no gradient and shares storage with no other copy.
        return detached(self.detach().clone(), type(self)).requires_grad_(self.requires_grad)

    def __repr__(self) -> str:
        return "Parameter containing:\n" + super().__repr__()


class _BufferType(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Tensor) and "_is_buffer" in value.__dict__


class Buffer(Tensor, metaclass=_BufferType):
    """A plain tensor, marked so that a module to which it is assigned registers it as a buffer."""

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Any:
        data = _data_of("Buffer", data)
        tensor = data.detach().requires_grad_(data.requires_grad)
        tensor.__dict__.update(_is_buffer=True, persistent=persistent)
        return tensor


def new_parameter(shape: Sequence[int], device: Any, dtype: Any, wanted: bool = True) -> Any:
    """An uninitialised parameter for a layer, or None if it is not wanted."""
    return Parameter(aten.empty(shape, dtype=dtype, device=device)) if wanted else None
