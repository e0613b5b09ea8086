"""Python numbers to and from the bytes of elements."""

from __future__ import annotations

import ctypes
import struct
from typing import Any

from jittensor.core import dtypes
from jittensor.core.devices import CPU
from jittensor.core.storage import UntypedStorage, read_bytes

_CODES = {
    "bool": "?", "uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q", "int8": "b", "int16": "h", "int32": "i",
    "int64": "q", "float16": "e", "float32": "f", "float64": "d", "complex32": "e", "complex64": "f",
    "complex128": "d",
}  # fmt: skip
# Quicker ways to one number, for the usual dtypes of `item`.
_READERS: dict[str, Any] = {
    "float32": ctypes.c_float.from_address,
    "float64": ctypes.c_double.from_address,
    "int64": ctypes.c_int64.from_address,
    "bool": ctypes.c_bool.from_address,
}


def read_numbers(storage: UntypedStorage, offset: int, dtype: dtypes.dtype, count: int) -> list[Any]:
    data = read_bytes(storage, offset, count * dtype.itemsize)
    if dtype is dtypes.bfloat16:
        widened = struct.pack(f"{count}I", *[bits << 16 for bits in struct.unpack(f"{count}H", data)])
        return list(struct.unpack(f"{count}f", widened))
    if dtype.is_complex:
        return [complex(*parts) for parts in struct.iter_unpack("2" + _CODES[dtype.name], data)]
    return list(struct.unpack(f"{count}{_CODES[dtype.name]}", data))


def read_number(storage: UntypedStorage, offset: int, dtype: dtypes.dtype) -> Any:
    if storage.bin.device is CPU and (reader := _READERS.get(dtype.name)):
        return reader(storage.address + offset).value
    return read_numbers(storage, offset, dtype, 1)[0]


def fit_number(value: Any, dtype: dtypes.dtype) -> Any:
    """`value` as the kind of Python number that `dtype` holds. It is an error if it is out of that type's range."""
    if dtype is dtypes.bool:
        return bool(value)
    number = value.real if not dtype.is_complex and not value.imag else value
    if dtype.category == dtypes.INTEGER:
        lowest, highest = dtypes.integer_range(dtype)
        # A negative integer wraps round into an unsigned type.
        lowest = -highest if not dtype.is_signed and isinstance(value, int) else lowest
        if not value.imag and lowest <= number <= highest:
            return int(number)
    elif dtype.is_complex or not value.imag:
        largest = dtypes.FLOAT_FORMATS[dtype.to_real()][2]
        if not any(largest < abs(part) < float("inf") for part in (value.real, value.imag)):
            return complex(number) if dtype.is_complex else float(number)
    raise RuntimeError(f"value {value!r} cannot be converted to type {dtype.name} without overflow")
