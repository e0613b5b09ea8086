"""What a tensor tells of its memory, and the older view of a storage as elements."""

from __future__ import annotations

from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.extend import method
from jittensor.core.shapes import format_order, memory_order
from jittensor.core.spec import Spec
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import Tensor, on_storage


class TypedStorage:
    """All of an `UntypedStorage`, as elements of one dtype."""

    def __init__(self, *, wrap_storage: UntypedStorage, dtype: dtypes.dtype) -> None:
        self._untyped_storage, self.dtype = wrap_storage, dtype

    def _flat(self) -> Tensor:
        return on_storage(Spec.of((self.size(),), self.dtype, self.device), self._untyped_storage)

    def untyped(self) -> UntypedStorage:
        return self._untyped_storage

    @property
    def device(self) -> devices.device:
        return self._untyped_storage.device

    def data_ptr(self) -> int:
        return self._untyped_storage.data_ptr()

    def nbytes(self) -> int:
        return self._untyped_storage.nbytes()

    def element_size(self) -> int:
        return self.dtype.itemsize

    def size(self) -> int:
        return self.nbytes() // self.dtype.itemsize

    __len__ = size

    def is_shared(self) -> bool:
        return self._untyped_storage.is_shared()

    def tolist(self) -> list[Any]:
        return self._flat().tolist()

    def __getitem__(self, index: int) -> Any:
        return self._flat()[index].item()

    def __setitem__(self, index: int | slice, value: complex) -> None:
        self._flat()[index] = value

    def __repr__(self) -> str:
        return f"<TypedStorage of {self.size()} {self.dtype.name} on {self.device}>"


def is_storage(obj: Any, /) -> bool:
    """Whether `obj` is a storage."""
    return isinstance(obj, UntypedStorage | TypedStorage)


@method
def storage(self: Tensor) -> Any:
    """The storage, as elements of this dtype. `untyped_storage` has replaced it."""
    return TypedStorage(wrap_storage=self.untyped_storage(), dtype=self.dtype)


@method
def share_memory_(self: Tensor) -> Tensor:
    """Move the storage to memory that child processes share, and do not copy. It can no longer be resized."""
    self.untyped_storage().share_memory_()
    return self


@method
def is_shared(self: Tensor) -> bool:
    """Whether the storage is in shared memory."""
    return self.untyped_storage().is_shared()


@method
def dim_order(self: Tensor) -> tuple[int, ...]:
    """The dimensions from outermost to innermost in memory."""
    if self._spec.prefix:
        raise AttributeError(f"dim_order: a {self.layout.name} tensor has no strides")
    last = {4: devices.channels_last, 5: devices.channels_last_3d}.get(self.ndim)
    formats = [each for each in (devices.contiguous_format, last) if each and self.is_contiguous(each)]
    if len(formats) == 1:
        return format_order(formats[0], self.ndim)
    return tuple(memory_order(self._spec.shape, self._spec.strides))
