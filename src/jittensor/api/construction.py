"""Tensors from Python data."""

from __future__ import annotations

import array
import ctypes
import warnings
from collections.abc import Sequence
from functools import reduce
from itertools import chain
from typing import Any

from jittensor.api import default_device
from jittensor.api.numpy_exchange import dtype_from_numpy, is_array, share, why_unshareable
from jittensor.core import devices, dtypes, state
from jittensor.core.extend import add_member, method
from jittensor.core.parts import refuse_quantized
from jittensor.core.promotion import NUMBER_TYPES, default_type, promote_types
from jittensor.core.scalars import fit_number
from jittensor.core.shapes import MAX_DIMS, Size
from jittensor.core.spec import Spec
from jittensor.core.state import get_default_dtype
from jittensor.core.storage import borrow
from jittensor.core.tensor import Tensor, allocate, detached, on_storage
from jittensor.dispatch import aten
from jittensor.dispatch.conversions import number_class

DeviceLike = devices.device | str | int | None
# A name of its own, since `Tensor.type` hides the builtin in the stubs.
TensorClass = type[Tensor]


def tensor(
    data: Any,
    *,
    dtype: dtypes.dtype | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A new leaf with a copy of `data`: a number, nested sequences of numbers, an array or a tensor."""
    dtype = NUMBER_TYPES.get(dtype, dtype)  # type: ignore[call-overload]
    if not isinstance(dtype, dtypes.dtype | None):
        raise TypeError(f"tensor: expected a dtype, got {dtype!r}")
    if isinstance(data, Tensor):
        source = data.detach()
    elif is_array(data):
        dtype_from_numpy("tensor", data.dtype)
        source = share(
            "tensor", data.astype(data.dtype.newbyteorder("="), order="C") if why_unshareable(data) else data
        )
    elif hasattr(data, "__cuda_array_interface__"):
        from jittensor.api import cuda_arrays

        source = cuda_arrays.share("tensor", data, copy=True)
    elif _offers_dlpack(data):
        source = _through_dlpack(data, None, None, True)
    else:
        source, dtype = _from_sequences(data, dtype)
    device = default_device.chosen() if device is None else device
    result = aten._to_copy(source, dtype=dtype, device=device, pin_memory=pin_memory)
    return result.requires_grad_() if requires_grad else result


def as_tensor(data: Any, dtype: dtypes.dtype | None = None, device: DeviceLike = None) -> Tensor:
    """`data` as a tensor, which shares its memory and history if it is a tensor or array of the right kind."""
    device = default_device.chosen() if device is None else device
    if is_array(data) and data.flags.writeable and not why_unshareable(data):
        data = share("as_tensor", data)
    elif not isinstance(data, Tensor) and hasattr(data, "__cuda_array_interface__"):
        from jittensor.api import cuda_arrays

        return cuda_arrays.converted(data, dtype, device)
    elif _offers_dlpack(data):
        return _through_dlpack(data, dtype, device, None)
    return data.to(device, dtype) if isinstance(data, Tensor) else tensor(data, dtype=dtype, device=device)


def asarray(
    obj: Any,
    *,
    dtype: dtypes.dtype | None = None,
    device: DeviceLike = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """`obj` as a tensor. It shares memory where it can, unless `copy` is True; if `copy` is False, it must."""
    device = default_device.chosen() if device is None else device
    if isinstance(obj, bytes | bytearray | memoryview | array.array):
        source = frombuffer(obj, dtype=dtype or get_default_dtype())
    elif isinstance(obj, Tensor) or (is_array(obj) and obj.flags.writeable and not why_unshareable(obj)):
        source = obj if isinstance(obj, Tensor) else share("asarray", obj)
    elif _offers_dlpack(obj) or type(obj).__name__ == "PyCapsule":
        source, copy = _through_dlpack(obj, dtype, device, copy), None
    elif copy is False:
        raise ValueError(f"asarray: the memory of this {type(obj).__name__} cannot be shared, but copy is False")
    else:
        source, copy = tensor(obj, dtype=dtype, device=device), None
    result = source.to(device, dtype, copy=bool(copy))
    if copy is False and result is not source:
        raise ValueError("asarray: another dtype or device needs a copy, but copy is False")
    if requires_grad is None or requires_grad == result.requires_grad:
        return result
    return result.requires_grad_() if requires_grad else result.detach()


def _offers_dlpack(data: Any) -> bool:
    return hasattr(data, "__dlpack__") and not isinstance(data, Tensor) and not is_array(data)


def _through_dlpack(data: Any, dtype: dtypes.dtype | None, device: DeviceLike, copy: bool | None) -> Tensor:
    from jittensor.api.dlpack import converted

    return converted(data, dtype, device, copy)


def frombuffer(
    buffer: Any, *, dtype: dtypes.dtype, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    """A vector on the bytes of a buffer, from `offset` on. Bytes that are read-only or not aligned are copied."""
    refuse_quantized(dtype, "frombuffer: ")
    data = memoryview(buffer).cast("B")
    if not 0 <= offset < len(data) or count == 0:
        raise ValueError(f"frombuffer: offset {offset} and count {count} pick nothing from {len(data)} bytes")
    length = len(data) - offset if count < 0 else count * dtype.itemsize
    if length % dtype.itemsize or offset + length > len(data):
        raise ValueError(f"frombuffer: {len(data) - offset} bytes do not hold the {dtype.name} elements asked for")
    block = ctypes.c_char * length
    owner = None if data.readonly else block.from_buffer(data, offset)
    if owner is None or ctypes.addressof(owner) % dtype.itemsize:
        warnings.warn("frombuffer: the bytes are read-only or not aligned, so they are copied", stacklevel=2)
        owner = block.from_buffer_copy(data, offset)
    storage = borrow(ctypes.addressof(owner), length, owner)
    return on_storage(Spec.of((length // dtype.itemsize,), dtype), storage).requires_grad_(requires_grad)


def _is_sequence(cls: type) -> bool:
    return cls is list or cls is tuple or (issubclass(cls, Sequence) and not issubclass(cls, str | bytes))


def _has_rows(value: Any) -> bool:
    return _is_sequence(type(value)) or (is_array(value) and value.ndim > 0)


def _shape_of(data: Any) -> tuple[int, ...]:
    shape: list[int] = []
    while _has_rows(data):
        if len(shape) == MAX_DIMS:
            raise ValueError(f"tensor: the data is nested more than {MAX_DIMS} deep")
        if is_array(data):
            return (*shape, *data.shape)
        shape.append(len(data))
        data = data[0] if shape[-1] else None
    return tuple(shape)


def _from_sequences(data: Any, dtype: dtypes.dtype | None) -> tuple[Tensor, dtypes.dtype]:
    """The numbers in their widest type, and the dtype that the result is to have."""
    shape = _shape_of(data)
    allocate(Spec.of(shape, dtypes.float64))  # refuses at once what lists that repeat one another could not fill
    items = [data]
    for dim, size in enumerate(shape):
        if not all(map(_is_sequence, set(map(type, items)))) and not all(map(_has_rows, items)):
            raise ValueError(f"tensor: expected a sequence of length {size} at dimension {dim}, got a single value")
        if wrong := set(map(len, items)) - {size}:
            raise ValueError(f"tensor: expected a sequence of length {size} at dimension {dim}, got {wrong.pop()}")
        items = list(chain.from_iterable(items))
    classes = set(map(type, items))
    kinds = {default_type(NUMBER_TYPES[cls].category) for cls in classes if cls in NUMBER_TYPES}
    if not classes <= NUMBER_TYPES.keys():
        kinds |= {_dtype_of_item(item) for item in items if type(item) not in NUMBER_TYPES}
        items = [item.item() if hasattr(item, "item") else (number_class(type(item)) or float)(item) for item in items]
    natural = reduce(promote_types, kinds) if kinds else get_default_dtype()
    dtype = dtype or natural
    if natural.is_complex and not dtype.is_complex and dtype is not dtypes.bool:
        raise TypeError(f"tensor: complex numbers cannot be stored as {dtype.name}")
    try:
        return _pack(items, shape, natural, dtype), dtype
    except (OverflowError, RuntimeError) as error:
        raise RuntimeError(f"tensor: {error}") from None


def _dtype_of_item(item: Any) -> dtypes.dtype:
    if isinstance(item, Tensor):
        if item.numel() != 1:
            raise ValueError("tensor: only one element tensors can be converted to Python scalars; use stack")
        return item.dtype
    if _has_rows(item):
        raise ValueError("tensor: the data has a sequence where other rows have a number")
    if type(item).__module__ == "numpy" and hasattr(item, "dtype"):
        return dtype_from_numpy("tensor", item.dtype)
    if (number := number_class(type(item))) is None:
        raise TypeError(f"tensor: invalid data type {type(item).__name__!r}")
    return default_type(NUMBER_TYPES[number].category)


def _pack(items: list[Any], shape: tuple[int, ...], natural: dtypes.dtype, dtype: dtypes.dtype) -> Tensor:
    values: array.array[Any]
    if dtype.category == dtypes.INTEGER:
        items = items if natural.category < dtypes.FLOATING else [fit_number(item, dtype) for item in items]
        for extreme in (min(items, default=0), max(items, default=0)):
            fit_number(extreme, dtype)
        wide, values = (
            (dtypes.uint64, array.array("Q", items))
            if dtype is dtypes.uint64
            else (dtypes.int64, array.array("q", items))
        )
    elif natural.is_complex:
        wide, values = dtypes.complex128, array.array("d", [part for item in items for part in (item.real, item.imag)])
    else:
        wide, values = dtypes.float64, array.array("d", items)
    return on_storage(Spec.of(shape, wide), borrow(values.buffer_info()[0], len(values) * 8, values))


@method
def new_tensor(
    self: Tensor,
    data: Any,
    *,
    dtype: dtypes.dtype | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor with a copy of `data`, by default of this dtype and on this device."""
    device = self.device if device is None else device
    return tensor(data, dtype=dtype or self.dtype, device=device, requires_grad=requires_grad)


def from_sizes_or_data(args: tuple[Any, ...], dtype: dtypes.dtype, device: DeviceLike) -> Tensor:
    """What PyTorch's older constructors take: sizes, data, or a tensor of that dtype to view."""
    if len(args) == 1 and isinstance(args[0], Tensor):
        if args[0].dtype is not dtype:
            raise TypeError(f"expected a tensor of {dtype.name} to view, got {args[0].dtype.name}; use to()")
        return aten.alias(args[0])
    if len(args) == 1 and not isinstance(args[0], Size) and number_class(type(args[0])) is None:
        return tensor(args[0], dtype=dtype, device=device)
    return aten.empty(*(args or (0,)), dtype=dtype, device=device)


@method
def new(self: Tensor, *args: Any, device: DeviceLike = None) -> Tensor:
    """Like `Tensor(...)`, with this dtype and by default on this device."""
    return from_sizes_or_data(args, self.dtype, self.device if device is None else device)


def _construct(cls: TensorClass, *args: Any, device: DeviceLike = None) -> Tensor:
    """`Tensor(2, 3)` is uninitialised, `Tensor([1, 2])` holds data, and `Tensor(other)` views another tensor."""
    if len(args) == 1 and isinstance(args[0], Tensor):
        return as_subclass(args[0], cls)
    device = state.constructor_device if device is None else device
    return detached(from_sizes_or_data(args, get_default_dtype(), device), cls)


@method
def as_subclass(self: Tensor, cls: TensorClass) -> Tensor:
    """A view of this tensor, as an instance of a subclass."""
    view = aten.alias(self)
    result = detached(view, cls)
    result._node, result._base, result._base_node = view._node, view._base, view._base_node
    return result


def _make_subclass(cls: TensorClass, data: Tensor, require_grad: bool = False) -> Tensor:
    return detached(data, cls).requires_grad_(require_grad)


add_member("__new__", staticmethod(_construct))
add_member("_make_subclass", staticmethod(_make_subclass))
