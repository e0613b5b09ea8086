"""Version 3 of the CUDA array interface, which CuPy and Numba speak."""

from __future__ import annotations

import sys
from typing import Any

from jittensor.api.foreign import adopt, finished
from jittensor.core import devices, dtypes
from jittensor.core.spec import UNRESOLVED
from jittensor.core.storage import lend
from jittensor.core.tensor import Tensor
from jittensor.runtime.cuda import session

_KINDS = {"bool": "b", "uint": "u", "int": "i", "float": "f", "complex": "c", "bfloat": "V"}
_ORDER = "<" if sys.byteorder == "little" else ">"
_TYPE_STRINGS = {
    dtype: f"{_ORDER if dtype.itemsize > 1 else '|'}{_KINDS[name.rstrip('0123456789')]}{dtype.itemsize}"
    for name, dtype in dtypes.ORDINARY.items()
}
_DTYPES = {order + text[1:]: dtype for dtype, text in _TYPE_STRINGS.items() for order in (_ORDER, "|", "=")}


def describe(tensor: Tensor) -> dict[str, Any]:
    if tensor.requires_grad:
        raise RuntimeError("__cuda_array_interface__: the tensor requires grad; use tensor.detach()")
    spec = tensor._spec
    if spec.flips:
        raise RuntimeError(f"__cuda_array_interface__: {UNRESOLVED}")
    if spec.dtype not in _TYPE_STRINGS:
        raise TypeError(f"__cuda_array_interface__: it has no name for {spec.dtype.name}")
    lend(tensor._storage)
    return {
        "version": 3,
        "shape": spec.shape,
        "strides": None if spec.is_contiguous else tuple([step * spec.dtype.itemsize for step in spec.strides]),
        "typestr": _TYPE_STRINGS[spec.dtype],
        "data": (tensor.data_ptr(), False),
        "stream": session.enter(spec.device).stream.handle or session.LEGACY_STREAM,
    }


def share(name: str, array: Any, copy: bool | None = None) -> Tensor:
    interface = array.__cuda_array_interface__
    if interface["typestr"] not in _DTYPES:
        raise TypeError(f"{name}: can't convert a CUDA array of type {interface['typestr']!r}")
    if interface.get("mask") is not None:
        raise TypeError(f"{name}: can't convert a masked CUDA array")
    (address, is_read_only), device = interface["data"], session.current_device()
    if address:
        session.enter(device)
        if (index := session.driver().device_at(address)) is None:
            raise ValueError(f"{name}: the CUDA array's address is not on any device")
        device = session.resolve(devices.device("cuda", index))
    if (producer := interface.get("stream")) is not None:
        session.order_after(session.enter(device).stream, session.stream_of(device, producer))
    geometry = (interface["shape"], interface.get("strides"), _DTYPES[interface["typestr"]])
    return adopt(name, address, *geometry, device, array, is_read_only=is_read_only, copy=copy)


def converted(array: Any, dtype: dtypes.dtype | None, device: devices.device | str | int | None) -> Tensor:
    shared = share("as_tensor", array)
    result = shared.to(device, dtype)
    return result if result is shared else finished(result, shared.device)
