"""The order in which every backend sorts."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, convert, dtype_of, from_bits, is_float, is_float32, to_bits, where
from jittensor.core import dtypes

_LEAST_INT64 = -(1 << 63)
# For float32 and float64. These have no low bits, which lets a radix sort of halves skip those digits.
_NAN_KEY = (0x7FC0_0000, 0x7FF8_0000_0000_0000)
_SIZE_BITS = ((1 << 31) - 1, (1 << 63) - 1)


def key_type(of: dtypes.dtype) -> dtypes.dtype:
    return dtypes.int64 if of.itemsize == 8 or of is dtypes.uint32 else dtypes.int32


def sort_key(x: Any, source: Any, keys: Any) -> Any:
    """A signed integer, of the type of `keys`, in the order of `x` from `source`: NaN last, and -0.0 equal to 0.0."""
    if is_float(x):
        bits = to_bits(x)
        size = bits & _SIZE_BITS[not is_float32(x)]
        return where(x == x, where(bits < 0, -size, size), _NAN_KEY[not is_float32(x)])
    if dtype_of(source) is dtypes.uint64:
        return x ^ _LEAST_INT64
    return convert(x, dtype_of(keys))


def keyed_value(key: Any, element: In) -> Any:
    """The element that has this key. It is read only if several values have the key."""
    if is_float(element):
        size = abs(key)
        if (size == 0) | (size == _NAN_KEY[not is_float32(element)]):
            return element[0]
        return where(key < 0, -from_bits(size, element), from_bits(size, element))
    return key ^ _LEAST_INT64 if dtype_of(element) is dtypes.uint64 else key
