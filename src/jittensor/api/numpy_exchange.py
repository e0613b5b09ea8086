"""Sharing memory with NumPy arrays. NumPy is imported when it is first needed."""

from __future__ import annotations

import sys
import warnings
from typing import TYPE_CHECKING, Any

from jittensor.core import devices, dtypes
from jittensor.core.extend import add_member, method
from jittensor.core.spec import UNRESOLVED, Spec
from jittensor.core.state import thread
from jittensor.core.storage import borrow, lend
from jittensor.core.tensor import Tensor, on_storage
from jittensor.dispatch.flips import resolved

if TYPE_CHECKING:
    from numpy.typing import NDArray


def is_array(value: Any) -> bool:
    return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].ndarray)


def dtype_from_numpy(name: str, numpy_dtype: Any) -> dtypes.dtype:
    if numpy_dtype.name not in dtypes.ORDINARY:
        raise TypeError(
            f"{name}: can't convert a NumPy array of {numpy_dtype}; the types are {', '.join(dtypes.ORDINARY)}"
        )
    return dtypes.ORDINARY[numpy_dtype.name]


def why_unshareable(array: NDArray[Any]) -> str | None:
    if not array.dtype.isnative:
        return "its byte order is not this machine's"
    if any(step < 0 and size > 1 for size, step in zip(array.shape, array.strides, strict=True)):
        return "it has a negative stride"
    if not array.flags.aligned or any(step % array.itemsize for step in array.strides):
        return "its elements are not aligned"
    return None


def share(name: str, array: NDArray[Any]) -> Tensor:
    dtype = dtype_from_numpy(name, array.dtype)
    spec = Spec.of(array.shape, dtype, strides=[abs(step) // dtype.itemsize for step in array.strides])
    return on_storage(spec, borrow(array.ctypes.data, spec.extent * dtype.itemsize, array))


def from_numpy(ndarray: NDArray[Any], /) -> Tensor:
    """A tensor that shares an array's memory. A read-only array is copied, since a tensor can be written to."""
    if not is_array(ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, got {type(ndarray).__name__}")
    dtype_from_numpy("from_numpy", ndarray.dtype)
    if problem := why_unshareable(ndarray):
        raise ValueError(f"from_numpy: the array cannot be shared, since {problem}; tensor(array) copies it")
    if not ndarray.flags.writeable:
        warnings.warn("from_numpy: the array is read-only, so the tensor is a copy of it", UserWarning, stacklevel=2)
        ndarray = ndarray.copy()
    return share("from_numpy", ndarray)


class _Lent:
    """The base of an array: it keeps the storage alive."""

    def __init__(self, tensor: Tensor, typestr: str) -> None:
        spec, self.storage = tensor._spec, tensor._storage
        lend(self.storage)
        self.__array_interface__ = {
            "version": 3,
            "shape": spec.shape,
            "strides": tuple([step * spec.dtype.itemsize for step in spec.strides]),
            "typestr": typestr,
            "data": (self.storage.address + tensor._offset, False),
        }


@method
def numpy(self: Tensor, *, force: bool = False) -> NDArray[Any]:
    """An array that shares this tensor's memory. With `force`, the tensor is first made fit for that."""
    import numpy as np

    if self.layout is not devices.strided:
        raise TypeError(f"numpy: the tensor's layout is {self.layout.name}; make it dense first")
    if force:
        self = resolved(self.detach()).cpu()
    if self.requires_grad and thread.grad_enabled:
        raise RuntimeError("numpy: the tensor requires grad; use tensor.detach().numpy()")
    if self._spec.flips:
        raise RuntimeError(f"numpy: {UNRESOLVED}")
    if not self.is_cpu:
        raise TypeError(f"numpy: the tensor is on {self.device}; use tensor.cpu() first")
    if self.dtype is dtypes.bfloat16 or self.dtype.name not in dtypes.ORDINARY:
        raise TypeError(f"numpy: NumPy has no {self.dtype.name}; convert the tensor to a wider type first")
    if thread.modes:  # `vmap` may know that this memory no longer holds the tensor's values
        self = self.detach()
    return np.asarray(_Lent(self, np.dtype(self.dtype.name).str))


@method
def to_numpy(self: Tensor) -> NDArray[Any]:
    """The same as `numpy()`. Matplotlib looks for this name; without it, `hist` would take rows for columns."""
    return numpy(self)


@method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
    return numpy(self).__array__(dtype, copy=copy)


@method
def __array_wrap__(self: Tensor, array: Any, context: Any = None, return_scalar: bool = False) -> Tensor:
    return from_numpy(array.__array__())


add_member("__array_priority__", 1000)
