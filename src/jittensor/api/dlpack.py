"""DLPack: sharing memory with other array libraries, through capsules of version 1 or of the form before it."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

from jittensor.api.foreign import adopt, finished
from jittensor.core import devices, dtypes
from jittensor.core.shapes import MAX_DIMS
from jittensor.core.spec import UNRESOLVED
from jittensor.core.storage import lend
from jittensor.core.tensor import Tensor

VERSION = (1, 0)
_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
_READ_ONLY, _IS_COPIED = 1, 2
_NO_STREAM, _PER_THREAD_STREAM = -1, 2
_KINDS = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}
_CODES = {dtype: (_KINDS[name.rstrip("0123456789")], 8 * dtype.itemsize, 1) for name, dtype in dtypes.ORDINARY.items()}
_CODES |= {dtypes.complex32: (5, 32, 1)} | {dtype: (code, 8, 1) for code, dtype in enumerate(dtypes.FLOAT8, 10)}
_DTYPES = {code: dtype for dtype, code in _CODES.items()}


class _Array(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p), ("device_type", c_int32), ("device_index", c_int32), ("ndim", c_int32), ("kind", c_uint8),
        ("bits", c_uint8), ("lanes", c_uint16), ("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )  # fmt: skip


class _Legacy(ctypes.Structure):
    _fields_ = (("array", _Array), ("context", c_void_p), ("deleter", c_void_p))
    flags = 0


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32), ("minor", c_uint32), ("context", c_void_p), ("deleter", c_void_p), ("flags", c_uint64),
        ("array", _Array),
    )  # fmt: skip


_FORMS: dict[bytes, Any] = {b"dltensor": _Legacy, b"dltensor_versioned": _Versioned}
_USED_NAMES = {name: b"used_" + name for name in _FORMS}
# Never freed: a capsule keeps a pointer to its name.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(tuple(_USED_NAMES.values())))
_has_name = ctypes.PYFUNCTYPE(c_int, ctypes.py_object, c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_rename = ctypes.PYFUNCTYPE(c_int, ctypes.py_object, c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))
_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_Deleter = ctypes.PYFUNCTYPE(None, c_void_p)


def _open(capsule: Any) -> tuple[bytes, Any]:
    for name, form in _FORMS.items():
        if _has_name(capsule, name):
            return name, form.from_address(_pointer(capsule, name))
    if type(capsule).__name__ == "PyCapsule":
        raise RuntimeError("from_dlpack: the capsule is not DLPack's, or was used already; each can be used only once")
    raise TypeError(f"from_dlpack: expected an array with __dlpack__, or a capsule, got {type(capsule).__name__}")


def device_pair(device: devices.device) -> tuple[int, int]:
    if device is devices.META:
        raise BufferError("__dlpack__: a meta tensor has no data")
    return (_CPU, 0) if device is devices.CPU else (_CUDA, device.index or 0)


def _device(name: str, kind: int, index: int) -> devices.device:
    if kind not in (_CPU, _PINNED, _CUDA, _MANAGED):
        raise BufferError(f"{name}: DLPack's device type {int(kind)} is not supported")
    return devices.CPU if kind in (_CPU, _PINNED) else devices.placement(devices.device("cuda", index))


class _Lent:
    """A tensor's shape and strides as an array's memory. It keeps the storage alive."""

    def __init__(self, tensor: Tensor) -> None:
        self.storage = tensor._storage
        self.numbers = (c_int64 * (2 * tensor.ndim + 1))(*tensor.shape, *tensor.stride())
        data = (ctypes.addressof(self.numbers), False)
        self.__array_interface__ = {"version": 3, "shape": (len(self.numbers),), "typestr": "=i8", "data": data}


def _capsule(tensor: Tensor, is_versioned: bool, is_copied: bool) -> Any:
    # A deleter may run on any thread, with an exception pending, or after Python has ended, so it must be native.
    # NumPy's only drops a reference: take its capsule of an array that holds the storage, and describe ours in it.
    import numpy as np

    lend(tensor._storage)
    lent = _Lent(tensor)
    capsule = np.asarray(lent).__dlpack__(max_version=VERSION if is_versioned else None)
    start, header = ctypes.addressof(lent.numbers), _open(capsule)[1]
    shape, strides = [ctypes.cast(address, POINTER(c_int64)) for address in (start, start + 8 * tensor.ndim)]
    header.array = _Array(
        tensor.data_ptr(), *device_pair(tensor.device), tensor.ndim, *_CODES[tensor.dtype], shape, strides, 0
    )
    header.flags = _IS_COPIED if is_copied else 0
    return capsule


def export(
    tensor: Tensor,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    if tensor._spec.prefix:
        raise BufferError(f"__dlpack__: only dense tensors can be shared, got {tensor._spec}")
    if tensor.requires_grad:
        raise BufferError("__dlpack__: the tensor requires grad; use tensor.detach()")
    if tensor._spec.flips:
        raise BufferError(f"__dlpack__: {UNRESOLVED}")
    if stream is not None and type(stream) is not int:
        raise TypeError(f"__dlpack__: the stream must be an int or None, got {type(stream).__name__}")
    device = _device("__dlpack__", *(dl_device or device_pair(tensor.device)))
    if device is devices.CPU and stream not in (None, _NO_STREAM):
        raise ValueError("__dlpack__: the stream must be None on the CPU")
    if stream is not None and (stream < _NO_STREAM or stream in (0, _PER_THREAD_STREAM)):
        raise BufferError(f"__dlpack__: the stream {stream} is not supported; the default stream is 1")
    if copy is False and device is not tensor.device:
        raise BufferError(f"__dlpack__: a tensor on {tensor.device} cannot reach {device} without a copy")
    exported = tensor.to(device, copy=bool(copy))
    if exported.is_cuda and stream != _NO_STREAM:
        from jittensor.runtime.cuda import session

        session.order_after(session.stream_of(device, stream or 0), session.enter(device).stream)
    return _capsule(exported, max_version is not None and max_version[0] >= 1, exported is not tensor)


def to_dlpack(tensor: Tensor) -> Any:
    """A capsule that shares a tensor's memory. It can be used once, and orders no streams."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"to_dlpack: expected a Tensor, got {type(tensor).__name__}")
    return export(tensor.detach(), _NO_STREAM, None, None, None)


class _Borrowed:
    """Calls the producer's deleter when the last tensor on its memory has gone."""

    def __init__(self, header: Any) -> None:
        self.address, self.deleter = ctypes.addressof(header), header.deleter and _Deleter(header.deleter)

    def __del__(self) -> None:
        if self.deleter:
            self.deleter(self.address)


def _request(producer: Any) -> Any:
    # DLPack cannot say that values are negated, and PyTorch exports such a view's memory as it is.
    if hasattr(producer, "is_neg") and producer.is_neg():
        raise BufferError(f"from_dlpack: {UNRESOLVED}")
    device, options = _device("from_dlpack", *producer.__dlpack_device__()), {}
    if device is not devices.CPU:
        from jittensor.runtime.cuda import session

        options["stream"] = session.enter(device).stream.handle or session.LEGACY_STREAM
    try:
        return producer.__dlpack__(max_version=VERSION, **options)
    except TypeError:  # a producer from before version 1
        return producer.__dlpack__(**options)


def _consume(capsule: Any, target: devices.device | None, copy: bool | None) -> Tensor:
    name, header = _open(capsule)
    if isinstance(header, _Versioned) and header.major != VERSION[0]:
        raise BufferError(f"from_dlpack: version {header.major} of DLPack is not supported")
    array = header.array
    source, code = _device("from_dlpack", array.device_type, array.device_index), (array.kind, array.bits, array.lanes)
    if code not in _DTYPES:
        raise BufferError(f"from_dlpack: no dtype has DLPack's code, bits and lanes {code}")
    if not 0 <= array.ndim <= MAX_DIMS:
        raise BufferError(f"from_dlpack: a tensor can have at most {MAX_DIMS} dimensions, got {array.ndim}")
    moves = target not in (None, source)
    if moves and copy is False:
        raise ValueError(f"from_dlpack: an array on {source} cannot reach {target} without a copy")
    dtype, address = _DTYPES[code], (array.data or 0) + array.byte_offset
    strides = [step * dtype.itemsize for step in array.strides[: array.ndim]] if array.strides else None
    _rename(capsule, _USED_NAMES[name])
    geometry = (address, array.shape[: array.ndim], strides, dtype, source, _Borrowed(header))
    if not moves:
        return adopt("from_dlpack", *geometry, is_read_only=bool(header.flags & _READ_ONLY), copy=copy)
    return finished(adopt("from_dlpack", *geometry, is_read_only=False, copy=None).to(target), source)


def from_dlpack(
    ext_tensor: Any, *, device: devices.device | str | int | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor that shares the memory of another library's array, or of a capsule.

    An array that is read-only, has a negative stride or is not on `device` is copied, unless `copy` is False.
    """
    target = None if device is None else devices.placement(devices.device(device))
    return _consume(_request(ext_tensor) if hasattr(ext_tensor, "__dlpack__") else ext_tensor, target, copy)


def converted(
    producer: Any, dtype: dtypes.dtype | None, device: devices.device | str | int | None, copy: bool | None
) -> Tensor:
    """For `tensor`, `as_tensor` and `asarray`."""
    shared = from_dlpack(producer, copy=copy)
    result = shared.to(device, dtype)
    if copy is False and result is not shared:
        raise ValueError("asarray: another dtype or device needs a copy, but copy is False")
    return result if result is shared else finished(result, shared.device)
