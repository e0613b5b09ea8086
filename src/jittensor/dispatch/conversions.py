"""Which Python values a schema type accepts, and the one form in which kernels receive each.

The choice goes by a value's class alone, so that it can be made once and written into an adapter.
"""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from operator import index
from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.promotion import NUMBER_TYPES
from jittensor.core.ragged import RaggedSize
from jittensor.core.random import Generator
from jittensor.core.shapes import Size
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import Tensor
from jittensor.schema.signature import Argument, Symbol, Type

_SYMBOLS = {"Mean": 1, **dtypes.BY_NAME, **dtypes.ALIASES}
_PLAIN_CLASSES: dict[str, type] = {
    "Tensor": Tensor, "str": str, "ScalarType": dtypes.dtype, "Layout": devices.layout,
    "MemoryFormat": devices.memory_format, "Generator": Generator, "Storage": UntypedStorage,
}  # fmt: skip
INTEGER_TYPES = ("int", "SymInt", "DeviceIndex")


def default_of(argument: Argument) -> Any:
    value = argument.default_value
    if isinstance(value, Symbol):
        return _SYMBOLS[value.name] if value.name in _SYMBOLS else getattr(devices, value.name)
    return value


def number_class(cls: type) -> type | None:
    """The class of Python number that instances of `cls`, such as NumPy's scalars, stand for."""
    if cls is bool or (cls.__module__, cls.__name__) == ("numpy", "bool"):
        return bool
    kinds = ((numbers.Integral, int), (numbers.Real, float), (numbers.Complex, complex))
    return next((plain for abstract, plain in kinds if issubclass(cls, abstract)), None)


def conversion(type: Type, cls: type, lenient: bool) -> str | None:
    """An expression that converts the value `{0}` of class `cls`; None if the type does not accept it.

    When no overload fits otherwise, a `lenient` match lets a tensor of one element stand for a number.
    """
    if cls is None.__class__:
        return "None" if type.optional else None
    if type.element is not None:
        return _list_conversion(type, type.element, cls, lenient)
    base, number = type.base, number_class(cls)
    if base in _PLAIN_CLASSES and issubclass(cls, _PLAIN_CLASSES[base]):
        return "{0}"
    if base == "Device" and cls in (devices.device, str, int):
        return "placement(device({0}))"
    if base == "ScalarType" and cls is bool.__class__:
        return "dtype_of({0})"
    if cls is RaggedSize:
        return "{0}" if base in INTEGER_TYPES else None
    if number is None:
        if not (lenient and issubclass(cls, Tensor)):
            return None
        return "index({0})" if base in INTEGER_TYPES else {"Scalar": "item({0})", "float": "float(item({0}))"}.get(base)
    wanted = {"Scalar": number, "float": float, "bool": bool, "SymBool": bool}.get(base, int)
    if base in INTEGER_TYPES:
        accepted = number is int
    else:
        accepted = base == "Scalar" or number is wanted is bool or (base == "float" and number is not complex)
    if not accepted:
        return None
    value = "{0}" if cls is wanted else f"{wanted.__name__}({{0}})"
    highest = (1 << 64 if base == "Scalar" else 1 << 63) - 1
    return f"({value} if {-(1 << 63)} <= {value} <= {highest} else too_large({{0}}))" if wanted is int else value


def _list_conversion(type: Type, element: Type, cls: type, lenient: bool) -> str | None:
    if not issubclass(cls, list | tuple):
        single = conversion(element, cls, lenient) if type.size and type.base != "Tensor" else None
        return single and f"({single},) * {type.size}"
    if type.base in INTEGER_TYPES:
        return "tuple({0})" if cls is Size else "integers({0})"
    if type.base == "Tensor":
        return f"tensors({{0}}, {element.optional})"
    return {"float": "tuple(map(float, {0}))", "bool": "tuple(map(bool, {0}))", "Scalar": "scalars({0})"}.get(type.base)


class ConversionError(TypeError):
    """Becomes a plain TypeError once it has the operator's name."""


def _integers(items: Iterable[Any]) -> tuple[int, ...]:
    try:
        return tuple(map(index, items))
    except TypeError as error:
        if all(isinstance(item, int | RaggedSize) for item in items):
            return tuple(items)
        raise ConversionError(f"expected a sequence of integers: {error}") from None


def _tensors(items: Iterable[Any], optional: bool) -> tuple[Any, ...]:
    for item in items:
        if not (isinstance(item, Tensor) or (optional and item is None)):
            position = [each is item for each in items].index(True)
            raise ConversionError(f"expected a Tensor as element {position}, but got {item.__class__.__name__}")
    return tuple(items)


def _item(tensor: Any) -> Any:
    if not isinstance(tensor, Tensor):
        raise ConversionError(f"expected a number or a tensor, but got {tensor.__class__.__name__}")
    if tensor.ndim or tensor.requires_grad:
        raise ConversionError("a tensor can stand for a number only if it is 0-d and does not require grad")
    return tensor.item()


def _scalars(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple([x if x.__class__ in NUMBER_TYPES else (number_class(x.__class__) or _item)(x) for x in items])


def _dtype_of(python_type: type) -> dtypes.dtype:
    if python_type not in NUMBER_TYPES:
        raise ConversionError(f"expected a dtype, but got {python_type!r}")
    return NUMBER_TYPES[python_type]


def _too_large(value: int) -> None:
    raise OverflowError("an integer argument does not fit in 64 bits")


# What the expressions above refer to.
NAMES = {
    "device": devices.device, "placement": devices.placement, "index": index, "integers": _integers,
    "tensors": _tensors, "item": _item, "scalars": _scalars, "dtype_of": _dtype_of, "too_large": _too_large,
}  # fmt: skip
