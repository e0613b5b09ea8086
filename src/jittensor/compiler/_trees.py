"""Arguments and results as their tensors, and a hashable outline of all else."""

from __future__ import annotations

import contextlib
import dataclasses
import weakref
from collections import OrderedDict, UserDict
from collections.abc import Callable
from types import CodeType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

from jittensor.compiler._errors import UntraceableError
from jittensor.core import devices, dtypes
from jittensor.core.shapes import Size
from jittensor.core.tensor import Tensor

MAX_DEPTH = 32
IMMUTABLE_TYPE = 1 << 8  # the flag of a class that is not written in Python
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
    """In an outline, an object that no other can stand for. It does not keep one that has a weak reference alive."""

    __slots__ = ("identity", "kept", "reference")
    kept: Any
    reference: Any

    def __init__(self, value: Any) -> None:
        self.identity = id(value)
        self.reference, self.kept = (weakref.ref(value), None) if type(value).__weakrefoffset__ else (None, value)

    def __hash__(self) -> int:
        return self.identity

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.identity == self.identity and other.reference is self.reference


def _is_record(value: Any) -> bool:
    is_dataclass = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return is_dataclass or type(value) is SimpleNamespace or isinstance(value, UserDict)


def _attributes(value: Any) -> dict[str, Any]:
    """Those in its `__dict__` and in its slots."""
    found = dict(vars(value)) if type(value).__dictoffset__ else {}
    for cls in type(value).__mro__:
        for name, member in vars(cls).items():
            if type(member) is MemberDescriptorType and name != "__dict__":
                with contextlib.suppress(AttributeError):
                    found[name] = member.__get__(value)
    return found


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
    if cls is dict:
        return cls, *[outline(item, tensors, others, depth + 1) for item in value.items()]
    if (isinstance(value, dict) or _is_record(value)) and not callable(value):
        base: Any = OrderedDict if isinstance(value, OrderedDict) else dict
        items = [*base.items(value)] if isinstance(value, dict) else []
        return cls, outline((items, _attributes(value)), tensors, others, depth + 1)
    if cls is MethodType:  # each look-up makes a new one
        return cls, outline((value.__func__, value.__self__), tensors, others, depth + 1)
    if cls is slice:
        return cls, outline((value.start, value.stop, value.step), tensors, others, depth + 1)
    if is_number_of_numpy(value):
        return cls, repr(value)
    others.append(value)
    return Same(value)


Builder = Callable[[list[Any]], Any]


class Origins(NamedTuple):
    """The identities of objects that were there before a call, and of those whose `__init__` it ran."""

    older: set[int]
    made: set[int]


def _is_only_attributes(cls: type) -> bool:
    return not hasattr(cls, "__del__") and all(
        each.__flags__ & IMMUTABLE_TYPE == 0 and not vars(each).get("__slots__") for each in cls.__mro__[:-1]
    )


def builder(value: Any, tensors: dict[int, tuple[int, Tensor]], origins: Origins, depth: int = 0) -> Builder:
    """A function that makes such a value again, from other tensors in place of those that it numbers in `tensors`."""
    cls = type(value)
    if isinstance(value, Tensor):
        position, _ = tensors.setdefault(id(value), (len(tensors), value))
        return lambda given: given[position]
    if cls in PLAIN or is_number_of_numpy(value) or isinstance(value, type) or id(value) in origins.older:
        return lambda given: value
    if depth > MAX_DEPTH:
        raise UntraceableError(f"its result is nested more than {MAX_DEPTH} deep")
    is_container = isinstance(value, tuple) or cls in (list, dict) or isinstance(value, OrderedDict)
    if not (is_container or _is_record(value) or (id(value) in origins.made and _is_only_attributes(cls))):
        raise UntraceableError(f"it returns a new {cls.__name__}, which a replay cannot make")
    items = value.items() if isinstance(value, dict) else value if is_container else ()
    parts = [builder(item, tensors, origins, depth + 1) for item in items]
    members = {} if isinstance(value, tuple) and not hasattr(value, "__dict__") else _attributes(value)
    attributes = {name: builder(x, tensors, origins, depth + 1) for name, x in members.items()}
    slots = members.keys() - getattr(value, "__dict__", {}).keys()
    base: Any = OrderedDict if isinstance(value, dict) else cls if cls is SimpleNamespace else object

    def build(given: list[Any]) -> Any:
        made = [part(given) for part in parts]
        if cls is list or cls is tuple or cls is dict:
            return cls(made)
        result: Any = tuple.__new__(cls, made) if issubclass(cls, tuple) else base.__new__(cls)
        for key, item in made if issubclass(cls, OrderedDict) else ():
            OrderedDict.__setitem__(result, key, item)
        for name, part in attributes.items():
            if name in slots:
                object.__setattr__(result, name, part(given))
            else:
                vars(result)[name] = part(given)
        return result

    return build
