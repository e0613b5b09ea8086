"""The Python state that a call could read: each place as it was before the call first could change it."""

from __future__ import annotations

import array
import collections
import functools
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

from jittensor.api.numpy_exchange import is_array
from jittensor.autograd.views import node_of
from jittensor.compiler._errors import UntraceableError
from jittensor.compiler._trees import PLAIN
from jittensor.core.random import Generator
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor

MAX_ITEMS = 100_000
MAX_ARRAY_BYTES = 1 << 20
MISSING = type("Missing", (), {"__repr__": lambda self: "unset"})()

_IMMUTABLE_TYPE = 1 << 8
_SEQUENCES = (list, set, collections.deque)
# What each of these refers to cannot change, or does not matter if it does.
_WRAPPED: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"), functools.partial: ("func", "args", "keywords"), property: ("fget", "fset"),
    staticmethod: ("__func__",), classmethod: ("__func__",), functools.cached_property: ("func",),
    FunctionType: ("__closure__", "__defaults__", "__kwdefaults__"),
}  # fmt: skip


class Slot(NamedTuple):
    """`get(key, MISSING)` gave `value`."""

    get: Callable[[Any, Any], Any]
    key: Any
    value: Any


class Contents(NamedTuple):
    """A container's keys, values or items were `items`. `view` follows the container."""

    view: Any
    items: list[Any]


class Before(NamedTuple):
    spec: Spec
    storage: Any
    offset: int
    node: Any
    grad: Tensor | None
    version: int


class Link(NamedTuple):
    label: str
    value: Any


class Seen:
    """An object, and what is known of it."""

    __slots__ = ("cls", "contents", "data", "links", "problem", "slots", "tensor", "value")

    def __init__(self, value: Any) -> None:
        self.value, self.cls = value, type(value)
        self.slots: dict[Any, Slot] = {}
        self.contents: list[Contents] | None = None
        self.links: list[Link] = []
        self.tensor: Before | None = None
        self.data: bytes | None = None
        self.problem: str | None = None


def bytes_of(value: Any) -> bytes:
    return value.tobytes() + repr((value.shape, value.dtype)).encode() if is_array(value) else bytes(value)


def _cell_contents(cell: CellType, default: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return default


def _member(descriptor: Any, value: Any, key: str, default: Any) -> Any:
    try:
        return descriptor.__get__(value)
    except AttributeError:
        return default


def _is_ours(value: type | ModuleType) -> bool:
    name = vars(value).get("__module__" if isinstance(value, type) else "__name__")
    return isinstance(name, str) and name.partition(".")[0] == "jittensor"


def _instance_dict(value: Any) -> Any:
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return None


def _draws_numbers(value: Any) -> bool:
    """NumPy's generators are compiled, so no hook hears of their calls."""
    owner = vars(value).get("__name__") if isinstance(value, ModuleType) else type(value).__module__
    if type(value).__name__ in ("cython_function_or_method", "builtin_function_or_method"):
        owner = f"{getattr(value, '__module__', '')} {type(getattr(value, '__self__', None)).__module__}"
    return "numpy.random" in str(owner)


class State:
    """It calls no user's code. `is_new` says whether a tensor was computed during the call."""

    def __init__(self, is_new: Callable[[Tensor], bool]) -> None:
        self.is_new = is_new
        self.seen: dict[int, Seen] = {}
        self.roots: list[Link] = []
        self._explored: set[tuple[int, Any, bool]] = set()

    def see(self, value: Any) -> Seen | None:
        """None for what holds no state."""
        if (seen := self.seen.get(id(value))) is not None:
            return seen
        cls = type(value)
        if cls in PLAIN or value is MISSING or (issubclass(cls, Tensor) and self.is_new(value)):
            return None
        seen = self.seen[id(value)] = Seen(value)
        if issubclass(cls, Tensor):
            node, version = node_of(value), value._counter.version
            seen.tensor = Before(value._spec, value._storage, value._offset, node, value._grad, version)
            self.see(value._grad)
        elif cls is CellType:
            self.slot(seen, "", _cell_contents, value)
        elif cls in _WRAPPED:
            self._unwrap(seen)
        elif isinstance(value, weakref.ref):
            self.link(seen, "()", weakref.ref.__call__(value))
        elif _draws_numbers(value):
            seen.problem = "draws from NumPy's generator"
        elif hasattr(cls, "__next__") and cls.__flags__ & _IMMUTABLE_TYPE:
            seen.problem = "is an iterator, which a replay would not advance"
        return seen

    def _unwrap(self, seen: Seen) -> None:
        function = seen.value
        for name in _WRAPPED[seen.cls]:
            if name != "__closure__":
                self.link(seen, f".{name}", getattr(function, name))
                self._contents(self.see(getattr(function, name)), only=(tuple, dict))
            elif not _is_internal(function):
                for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
                    self.link(seen, f"\0{variable}", cell)
        if seen.cls is FunctionType:  # a notebook's autoreload replaces it
            self.slot(seen, ".__code__", functools.partial(getattr, function), "__code__")

    def link(self, owner: Seen, label: str, value: Any) -> Any:
        if self.see(value) is not None:
            owner.links.append(Link(label, value))
        return value

    def slot(self, owner: Seen, label: str, get: Callable[[Any, Any], Any], key: Any) -> Any:
        if label not in owner.slots:
            owner.slots[label] = Slot(get, key, self.link(owner, label, get(key, MISSING)))
        # The present value, which the call may have put there itself.
        return get(key, MISSING)

    def add_root(self, label: str, value: Any) -> Seen | None:
        """An object that was there before the call."""
        if (seen := self.see(value)) is not None:
            self.roots.append(Link(label, value))
        return seen

    def entry(self, mapping: dict[str, Any], label: str, key: str) -> Any:
        """Watch one entry of a dict."""
        seen = self.see(mapping)
        assert seen is not None
        return self.slot(seen, label, mapping.get, key)

    def items_of(self, container: Any) -> list[Any]:
        return self._contents(self.see(container)) or []

    def attribute(self, value: Any, name: str) -> list[Any]:
        """Watch each place in which Python would look for it, and return what is there."""
        seen = self.see(value)
        if seen is None:
            return []
        own = None if isinstance(value, type) else _instance_dict(value)
        if name == "__dict__":
            return [] if seen.tensor else [self.link(seen, ".__dict__", own)]
        found = []
        if isinstance(value, threading.local):
            found.append(self.slot(seen, f".{name}", functools.partial(getattr, value), name))
        elif own is not None and name != "_grad":
            # A tensor may give way to another, and our own modules load their names when first asked.
            is_optional = seen.tensor is not None or (isinstance(value, ModuleType) and _is_ours(value))
            if name in own or not is_optional:
                found.append(self.slot(seen, f".{name}", own.get, name))
        for cls in (*(value.__mro__ if isinstance(value, type) else ()), *seen.cls.__mro__):
            member = vars(cls).get(name, MISSING)
            if isinstance(member, MemberDescriptorType) and not isinstance(value, type):
                if not (seen.tensor or isinstance(value, Generator | Spec) or seen.cls in _WRAPPED):
                    found.append(self.slot(seen, f".{name} ", functools.partial(_member, member, value), name))
            elif not (cls.__flags__ & _IMMUTABLE_TYPE or _is_ours(cls)) and (member is not MISSING or cls is value):
                owner = self.see(self.link(seen, f"\0{cls.__name__}", cls) if cls is not value else cls)
                assert owner is not None
                found.append(self.slot(owner, f".{name}", vars(cls).get, name))
        return found

    def follow(self, value: Any, attributes: Iterable[str], names: frozenset[str], is_reflective: bool) -> None:
        """Watch a chain of attributes, and whatever `names` lead to from its end."""
        values = [value]
        for name in attributes:
            # A container's method may give any of its items.
            self.explore([each for each in values if self._contents(self.see(each)) is not None], names)
            values = [member for each in values for member in self.attribute(each, name)]
        self.explore(values, names, is_reflective)

    def explore(self, values: list[Any], names: frozenset[str], is_reflective: bool = False) -> None:
        pending = [(value, is_reflective) for value in values]
        while pending:
            value, takes_all = pending.pop()
            seen = self.see(value)
            if seen is None or (id(value), names, takes_all) in self._explored:
                continue
            self._explored.add((id(value), names, takes_all))
            pending += [(item, takes_all) for item in self._contents(seen) or ()]
            if seen.cls.__flags__ & _IMMUTABLE_TYPE and _instance_dict(value) is None:
                continue
            pending += [(member, takes_all) for name in names for member in self.attribute(value, name)]
            if takes_all and not isinstance(value, ModuleType | type | Tensor):
                pending += [(member, False) for member in self.attribute(value, "__dict__")]

    def _contents(self, seen: Seen | None, only: tuple[type, ...] = (object,)) -> list[Any] | None:
        """Watch a container's items, and return them; None for another object."""
        if seen is None or not issubclass(seen.cls, only):
            return None
        value, cls = seen.value, seen.cls
        if issubclass(cls, bytearray | array.array) or (cls.__module__ == "numpy" and cls.__name__ == "ndarray"):
            if getattr(value, "nbytes", len(value)) > MAX_ARRAY_BYTES:
                seen.problem = f"is an array of more than {MAX_ARRAY_BYTES:,} bytes"
            elif seen.data is None:
                seen.data = bytes_of(value)
            return None
        if not issubclass(cls, (dict, tuple, frozenset, *_SEQUENCES)):
            return None
        if seen.contents is None:
            base: Any = collections.OrderedDict if issubclass(cls, collections.OrderedDict) else dict
            views = [base.keys(value), base.values(value)] if issubclass(cls, dict) else [value]
            if len(views[0]) > MAX_ITEMS:
                seen.problem, views = f"has more than {MAX_ITEMS:,} items", []
            seen.contents = [Contents(view, list(view)) for view in views]
            keys = seen.contents[0].items if len(views) == 2 else range(MAX_ITEMS)
            for part in seen.contents:
                for key, item in zip(keys, part.items, strict=False):
                    if type(item) not in PLAIN:
                        self.link(seen, f"[{key!r}]" if type(key) in PLAIN else "[...]", item)
        return [item for part in seen.contents for item in part.items if type(item) not in PLAIN]

    def reachable(self) -> Iterator[tuple[str, Seen]]:
        """What was there before the call, each with a name. The rest was made during it."""
        pending, done = collections.deque(self.roots), set()
        while pending:
            name, value = pending.popleft()
            if id(value) in done:
                continue
            done.add(id(value))
            seen = self.seen[id(value)]
            if seen.problem:
                raise UntraceableError(f"{name} {seen.problem}")
            yield name, seen
            pending += [Link(joined(name, label), value) for label, value in seen.links]


def joined(name: str, label: str) -> str:
    """A label that starts with a null character is a whole name."""
    return (label[1:] if label.startswith("\0") else name + label).rstrip()


def _is_internal(function: FunctionType) -> bool:
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    return module is not None and module.__name__.startswith(("jittensor.dispatch", "jittensor.api"))
