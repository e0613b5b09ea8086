"""The Python state that a call could read: each place as it was before the call first could change it."""

from __future__ import annotations

import array
import collections
import functools
import gc
import operator
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    GeneratorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

from jittensor.api.numpy_exchange import is_array
from jittensor.autograd.views import node_of
from jittensor.compiler._trees import IMMUTABLE_TYPE, PLAIN
from jittensor.core.random import Generator
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor

MAX_ITEMS = 100_000
MAX_ARRAY_BYTES = 1 << 20
MISSING = type("Missing", (), {"__repr__": lambda self: "unset"})()

_SEQUENCES = (list, set, collections.deque)
# What each of these refers to cannot change, or does not matter if it does.
_WRAPPED: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"), functools.partial: ("func", "args", "keywords"), property: ("fget", "fset"),
    staticmethod: ("__func__",), classmethod: ("__func__",), functools.cached_property: ("func",),
    functools.partialmethod: ("func", "args", "keywords"), FunctionType: (),
}  # fmt: skip
_MEMOISED = type(functools.cache(int))
_VIEWS: tuple[type, ...] = (MappingProxyType, type({}.keys()), type({}.values()), type({}.items()))

Getter = Callable[[Any, Any], Any]
Putter = Callable[[Any, Any], None]


def add_wrapper(cls: type, *names: str) -> None:
    """Of an object of this class, only what these attributes refer to is watched."""
    _WRAPPED[cls] = names


class Slot(NamedTuple):
    """`get(key, MISSING)` gave `value`. `put(key, value)` would assign to it."""

    get: Getter
    key: Any
    value: Any
    put: Putter | None


class Contents(NamedTuple):
    """A container's keys, values or items were `items`. `view` follows the container."""

    view: Any
    items: list[Any]
    keys: Sequence[Any]
    put: Putter | None


class Before(NamedTuple):
    spec: Spec
    storage: Any
    offset: int
    node: Any
    grad: Tensor | None
    version: int
    attributes: frozenset[str]


class Link(NamedTuple):
    label: str
    value: Any


class Seen:
    """An object, and what is known of it."""

    __slots__ = ("cls", "contents", "data", "lacks", "links", "problem", "slots", "tensor", "value")

    def __init__(self, value: Any) -> None:
        self.value, self.cls = value, type(value)
        self.slots: dict[Any, Slot] = {}
        self.contents: list[Contents] | None = None
        self.links: list[Link] = []
        self.tensor: Before | None = None
        # The attributes that a tensor was asked for, and did not have.
        self.lacks: frozenset[str] = frozenset()
        self.data: bytes | None = None
        self.problem: str | None = None


def bytes_of(value: Any) -> bytes:
    return value.tobytes() + repr((value.shape, value.dtype)).encode() if is_array(value) else bytes(value)


def _cell_contents(cell: CellType, default: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return default


def _fill_cell(cell: CellType, value: Any) -> None:
    cell.cell_contents = value


def _item(get: Getter, length: int, at: int, key: Any, default: Any) -> Any:
    whole = get(key, default)
    return whole[at] if type(whole) is tuple and len(whole) == length else default


def _put_item(get: Getter, put: Putter, at: int, key: Any, value: Any) -> None:
    whole = get(key, None)
    put(key, (*whole[:at], value, *whole[at + 1 :]))


def _set_member(descriptor: Any, owner: Any, key: str, value: Any) -> None:
    descriptor.__set__(owner, value)


def attributes_of(tensor: Tensor) -> frozenset[str]:
    return frozenset(vars(tensor).keys() - {"_grad", "_idle_node"})


def _behind(value: Any) -> list[Any]:
    """What a builtin object gives access to without any Python running."""
    cls = type(value)
    if cls is BuiltinMethodType:
        return [] if isinstance(value.__self__, ModuleType | type) else [value.__self__]
    if issubclass(cls, weakref.ref):
        return [weakref.ref.__call__(value)]
    if cls is _MEMOISED:
        return [each for each in gc.get_referents(value) if each is not vars(value) and not isinstance(each, type)]
    is_iterator = hasattr(cls, "__next__") and cls.__flags__ & IMMUTABLE_TYPE and cls is not GeneratorType
    return gc.get_referents(value) if is_iterator or issubclass(cls, _VIEWS) else []


def _unproxied(value: Any) -> Any:
    return value.__init__.__self__ if type(value) in weakref.ProxyTypes else value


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
        self.codes: set[CodeType] = set()
        self._explored: set[tuple[int, Any, bool]] = set()

    def _has_only_results(self, items: tuple[Any, ...]) -> bool:
        """As a layer's `*args` has. To watch it would keep every activation until the trace ends."""
        others = [each for each in items if type(each) not in PLAIN]
        return bool(others) and all(issubclass(type(each), Tensor) and self.is_new(each) for each in others)

    def see(self, value: Any) -> Seen | None:
        """None for what holds no state."""
        if (seen := self.seen.get(id(value))) is not None:
            return seen
        cls = type(value)
        if cls in PLAIN or value is MISSING or (issubclass(cls, Tensor) and self.is_new(value)):
            return None
        if cls is tuple and self._has_only_results(value):
            return None
        seen = self.seen[id(value)] = Seen(value)
        if issubclass(cls, Tensor):
            node, version = node_of(value), value._counter.version
            seen.tensor = Before(
                value._spec, value._storage, value._offset, node, value._grad, version, attributes_of(value)
            )
            self.see(value._grad)
        elif cls is CellType:
            self.slot(seen, "", _cell_contents, value, _fill_cell)
        elif cls in _WRAPPED:
            self._unwrap(seen)
        elif cls in weakref.ProxyTypes:
            self.link(seen, "", _unproxied(value))
        elif cls is operator.attrgetter:
            seen.problem = "is an attrgetter, whose reads cannot be watched"
        elif _draws_numbers(value):
            seen.problem = "draws from NumPy's generator"
        elif hasattr(cls, "__next__") and cls.__flags__ & IMMUTABLE_TYPE:
            seen.problem = "is an iterator, which a replay would not advance"
        else:
            for each in _behind(value):
                self._contents(self.see(self.link(seen, "", each)), only=(dict,) if cls is _MEMOISED else ())
        return seen

    def _unwrap(self, seen: Seen) -> None:
        function = seen.value
        for name in _WRAPPED[seen.cls]:
            self._contents(self.see(self.link(seen, f".{name}", getattr(function, name))), only=(tuple, dict))
        if seen.cls is not FunctionType:
            return
        self.codes.add(function.__code__)
        # A notebook's autoreload replaces these.
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            if getattr(function, name) is not None:
                self._contents(self.see(self.slot(seen, f".{name}", functools.partial(getattr, function), name)))
        if not _is_internal(function):
            for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
                self.link(seen, f"\0{variable}", cell)

    def link(self, owner: Seen, label: str, value: Any) -> Any:
        if self.see(value) is not None:
            owner.links.append(Link(label, value))
        return value

    def slot(self, owner: Seen, label: str, get: Getter, key: Any, put: Putter | None = None) -> Any:
        """Watch a place. It returns the present value, which the call may have put there itself."""
        value = get(key, MISSING)
        if label in owner.slots or f"{label}[0]" in owner.slots:
            return value
        if put and type(value) is tuple and value and all(isinstance(each, Tensor) for each in value):
            # Such as an LSTM's state: another tuple of like tensors will do.
            for at in range(len(value)):
                get_item, put_item = (
                    functools.partial(_item, get, len(value), at),
                    functools.partial(_put_item, get, put, at),
                )
                self.slot(owner, f"{label}[{at}]", get_item, key, put_item)
        else:
            owner.slots[label] = Slot(get, key, self.link(owner, label, value), put)
        return value

    def add_root(self, label: str, value: Any) -> Seen | None:
        """An object that was there before the call."""
        if (seen := self.see(value)) is not None:
            self.roots.append(Link(label, value))
        return seen

    def entry(self, mapping: dict[str, Any], label: str, key: str) -> Any:
        """Watch one entry of a dict."""
        seen = self.see(mapping)
        assert seen is not None
        return self.slot(seen, label, mapping.get, key, mapping.__setitem__)

    def items_of(self, container: Any) -> list[Any]:
        return self._contents(self.see(container)) or []

    def attribute(self, value: Any, name: str, is_sure: bool = True) -> list[Any]:
        """Watch each place in which Python would look for it, and return what is there."""
        seen = self.see(value := _unproxied(value))
        if seen is None:
            return []
        own = None if isinstance(value, type) else _instance_dict(value)
        if name == "__dict__":
            return [] if seen.tensor else [self.link(seen, ".__dict__", own)]
        found, label = [], f".{name}"
        if isinstance(value, threading.local):
            get, put = functools.partial(getattr, value), functools.partial(setattr, value)
            found.append(self.slot(seen, label, get, name, put))
        elif own is not None and name != "_grad":
            # A tensor may give way to another, and our own modules load their names when first asked.
            is_optional = seen.tensor is not None or (isinstance(value, ModuleType) and _is_ours(value))
            if name in own or not is_optional:
                found.append(self.slot(seen, label, own.get, name, own.__setitem__))
            elif seen.tensor and is_sure and not hasattr(seen.cls, name):
                seen.lacks |= {name}
        for cls in (*(value.__mro__ if isinstance(value, type) else ()), *seen.cls.__mro__):
            member = vars(cls).get(name, MISSING)
            if isinstance(member, MemberDescriptorType) and not isinstance(value, type):
                if not (seen.tensor or isinstance(value, Generator | Spec) or seen.cls in _WRAPPED):
                    get, put = functools.partial(_member, member, value), functools.partial(_set_member, member, value)
                    found.append(self.slot(seen, f".{name} ", get, name, put))
            elif not cls.__flags__ & IMMUTABLE_TYPE and (name == "forward" or not _is_ours(cls)):
                owner = self.seen.get(id(cls))
                if owner is None or not owner.slots:
                    owner = self.add_root(cls.__name__, cls)
                assert owner is not None
                found.append(self.slot(owner, label, vars(cls).get, name))
        return found

    def follow(self, value: Any, attributes: Sequence[str], names: frozenset[str], is_reflective: bool) -> None:
        """Watch a chain of attributes, and whatever `names` lead to from its end."""
        values = [value]
        for at, name in enumerate(attributes):
            # A container's method or field may give any of its items.
            if holders := [x for x in values if self._contents(self.see(x)) is not None or _behind(x)]:
                self.explore(holders, names.union(attributes[at + 1 :]))
            values = [member for each in values for member in self.attribute(each, name)]
        self.explore(values, names, is_reflective)

    def explore(self, values: list[Any], names: frozenset[str], is_reflective: bool = False) -> None:
        pending = [(value, is_reflective) for value in values]
        while pending:
            value, takes_all = pending.pop()
            seen = self.see(value := _unproxied(value))
            if seen is None or (id(value), names, takes_all) in self._explored:
                continue
            self._explored.add((id(value), names, takes_all))
            pending += [(item, takes_all) for item in self._contents(seen) or _behind(value)]
            if seen.cls.__flags__ & IMMUTABLE_TYPE and _instance_dict(value) is None:
                continue
            pending += [(member, takes_all) for name in names for member in self.attribute(value, name, takes_all)]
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
            keys = list(views[0]) if len(views) == 2 else range(MAX_ITEMS)
            putters = [None, base.__setitem__] if len(views) == 2 else [list.__setitem__ if cls is list else None]
            seen.contents = [
                Contents(view, list(view), keys, put and functools.partial(put, value))
                for view, put in zip(views, putters, strict=False)
            ]
            for part in seen.contents:
                for key, item in zip(keys, part.items, strict=False):
                    if type(item) not in PLAIN:
                        self.link(seen, f"[{key!r}]" if type(key) in PLAIN else "[...]", item)
        return [item for part in seen.contents for item in part.items if type(item) not in PLAIN]

    def older(self) -> set[int]:
        """The identities of what is known so far to have been there before the call."""
        return {id(seen.value) for _, seen in self.reachable()}

    def reachable(self) -> Iterator[tuple[str, Seen]]:
        """What was there before the call, each with a name. The rest was made during it."""
        pending, done = collections.deque(self.roots), set()
        while pending:
            name, value = pending.popleft()
            if id(value) in done:
                continue
            done.add(id(value))
            seen = self.seen[id(value)]
            yield name, seen
            pending += [Link(joined(name, label), value) for label, value in seen.links]


def joined(name: str, label: str) -> str:
    """A label that starts with a null character is a whole name."""
    return (label[1:] if label.startswith("\0") else name + label).rstrip()


def _is_internal(function: FunctionType) -> bool:
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    return module is not None and module.__name__.startswith(("jittensor.dispatch", "jittensor.api"))
