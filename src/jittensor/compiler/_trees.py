"""Arguments and results as their tensors, and a hashable outline of all else."""

from __future__ import annotations

import dataclasses
from collections import OrderedDict
from collections.abc import Callable
from types import CodeType, SimpleNamespace
from typing import Any

from jittensor.compiler._errors import UntraceableError
from jittensor.core import devices, dtypes
from jittensor.core.shapes import Size
from jittensor.core.tensor import Tensor

MAX_DEPTH = 32
# Values that cannot change, and of which an equal one will do as well.
PLAIN = frozenset({
    type(None), bool, int, float, complex, str, bytes, range, type(...), Size, CodeType, dtypes.dtype, devices.device,
    devices.layout, devices.memory_format,
})  # fmt: skip


def is_number_of_numpy(value: Any) -> bool:
    return type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0 and not hasattr(value, "__len__")


def are_alike(a: Any, b: Any) -> bool:
    """Whether one can stand for the other. By `repr`, NaN is like itself, and -0.0 is not like zero."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is tuple:
        return len(a) == len(b) and all(map(are_alike, a, b))
    if isinstance(a, float | complex) or is_number_of_numpy(a):
        return repr(a) == repr(b)
    return type(a) in PLAIN and a == b


class Same:
    """In an outline, an object that no other can stand for."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.value is self.value


def _is_record(value: Any) -> bool:
    is_dataclass = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return (is_dataclass or type(value) is SimpleNamespace) and hasattr(value, "__dict__")


def outline(value: Any, tensors: list[Tensor], others: list[Any], depth: int = 0) -> Any:
    """Its tensors and the objects that it knows by identity are appended to the lists."""
    cls = type(value)
    if isinstance(value, Tensor):
        tensors.append(value)
        return value._spec
    if cls in PLAIN:
        return cls, repr(value) if cls is float or cls is complex else value
    if depth > MAX_DEPTH:
        raise UntraceableError(f"its arguments are nested more than {MAX_DEPTH} deep")
    if cls is tuple or cls is list or (isinstance(value, tuple) and not hasattr(value, "__dict__")):
        return cls, *[outline(item, tensors, others, depth + 1) for item in value]
    if cls is dict or cls is OrderedDict or (_is_record(value) and not isinstance(value, dict | Callable)):  # type: ignore[arg-type]
        items = (value if isinstance(value, dict) else vars(value)).items()
        return cls, *[outline(item, tensors, others, depth + 1) for item in items]
    if cls is slice:
        return cls, outline((value.start, value.stop, value.step), tensors, others, depth + 1)
    if is_number_of_numpy(value):
        return cls, repr(value)
    others.append(value)
    return Same(value)


Builder = Callable[[list[Any]], Any]


def builder(value: Any, tensors: list[Tensor], is_older: Callable[[Any], bool], depth: int = 0) -> Builder:
    """A function that makes such a value again, from other tensors in place of those that are appended to the list."""
    cls = type(value)
    if isinstance(value, Tensor):
        position = next((at for at, each in enumerate(tensors) if each is value), len(tensors))
        tensors[position : position + 1] = [value]
        return lambda given: given[position]
    if cls in PLAIN or is_number_of_numpy(value) or isinstance(value, type) or is_older(value):
        return lambda given: value
    if depth > MAX_DEPTH:
        raise UntraceableError(f"its result is nested more than {MAX_DEPTH} deep")
    is_container = isinstance(value, tuple) or cls in (list, dict) or isinstance(value, OrderedDict)
    if not (is_container or _is_record(value)):
        raise UntraceableError(f"it returns a new {cls.__name__}, which a replay cannot make")
    items = value.items() if isinstance(value, dict) else value if is_container else ()
    parts = [builder(item, tensors, is_older, depth + 1) for item in items]
    attributes = {name: builder(x, tensors, is_older, depth + 1) for name, x in getattr(value, "__dict__", {}).items()}

    def build(given: list[Any]) -> Any:
        made = [part(given) for part in parts]
        if cls is list or cls is tuple or cls is dict:
            return cls(made)
        result: Any = tuple.__new__(cls, made) if issubclass(cls, tuple) else cls.__new__(cls)
        for key, item in made if issubclass(cls, OrderedDict) else ():
            OrderedDict.__setitem__(result, key, item)
        for name, part in attributes.items():
            vars(result)[name] = part(given)
        return result

    return build
