"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten

__all__ = ["Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter", "is_lazy"]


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


class UninitializedTensorMixin(Tensor):
    """A tensor that has a dtype and a device, but no shape until `materialize` makes it a `cls_to_become`."""

    cls_to_become: type[Tensor]

    def __new__(cls, requires_grad: bool = False, device: Any = None, dtype: Any = None) -> Any:
        # One element, since an operator need not look at a tensor that has none.
        return detached(aten.empty(1, dtype=dtype, device=device), cls).requires_grad_(requires_grad)

    def materialize(self, shape: Sequence[int], device: Any = None, dtype: Any = None) -> None:
        """Give this object elements, which are not yet filled."""
        self.data = aten.empty(shape, dtype=dtype or self.dtype, device=self.device if device is None else device)
        self.__class__ = self.cls_to_become  # type: ignore[assignment]

    def _complaint(self) -> str:
        return f"this {type(self).__name__} has no shape yet: call its module once, or load a state dict"

    def _refuse_shape(self, dim: int | None = None) -> Any:
        raise RuntimeError(self._complaint())

    def _refuse_use(self) -> Any:
        raise ValueError(self._complaint())

    def _stand_in(self) -> Tensor:
        return aten.empty(1, dtype=self.dtype, device=self.device)

    if not TYPE_CHECKING:
        shape = property(_refuse_shape)
        size = _refuse_shape
        numel = nelement = _refuse_use
        _offset = property(_refuse_use, Tensor._offset.__set__)  # which every operator reads
        data = property(_stand_in, Tensor.data.__set__)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return type(self), (self.requires_grad, self.device, self.dtype)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return type(self)(self.requires_grad, self.device, self.dtype)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter whose shape is not known yet."""

    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: Any = None, dtype: Any = None) -> Any:
        return super().__new__(cls, requires_grad, device, dtype)


class UninitializedBuffer(UninitializedTensorMixin):
    """A buffer whose shape is not known yet."""

    cls_to_become = Tensor

    def __new__(
        cls, requires_grad: bool = False, device: Any = None, dtype: Any = None, persistent: bool = True
    ) -> Any:
        tensor = super().__new__(cls, requires_grad, device, dtype)
        tensor.__dict__.update(_is_buffer=True, persistent=persistent)
        return tensor


def is_lazy(param: Any) -> bool:
    """Whether this is a parameter or buffer that has no shape yet."""
    return isinstance(param, UninitializedTensorMixin)


def new_parameter(shape: Sequence[int], device: Any, dtype: Any, wanted: bool = True) -> Any:
    """An uninitialised parameter for a layer, or None if it is not wanted."""
    return Parameter(aten.empty(shape, dtype=dtype, device=device)) if wanted else None
