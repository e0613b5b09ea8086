"""Copies of users' functions in which everything that they read is fixed, and a quick test that none of it has changed.

The compiler reads a function's globals once, and knows a function by its identity. A copy makes both safe.
"""

from __future__ import annotations

import builtins
import dis
import linecache
import operator
import os
from collections.abc import Callable, Iterator
from functools import partial
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from jittensor.core import dtypes
from jittensor.dispatch.conversions import number_class

_MISSING: Any = object()
# Those that give the same answer for the same numbers, and do nothing else.
_PURE_BUILTINS = (
    abs, all, any, bool, complex, divmod, enumerate, float, int, len, list, map, max, min, pow, range, reversed, round,
    sorted, sum, tuple, zip,
)  # fmt: skip
_FORBIDDEN = {"IMPORT_NAME": "import", "STORE_GLOBAL": "assign to a global", "DELETE_GLOBAL": "delete a global"}
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_MAX_ITEMS = 10_000
_MAX_NESTING = 64
# Attributes that a function takes from a value, and from those attributes in turn.
Path = tuple[str, ...]


def location(file: str, line: int | None) -> str:
    text = linecache.getline(file, line or 0).strip()
    return f'  File "{file}", line {line}' + (f"\n    {text}" if text else "")


class Copyable:
    """An operator that a kernel may call as a plain function."""

    def _copy(self, snapshot: Snapshot) -> FunctionType:
        raise NotImplementedError


class _UnusableError(Exception):
    pass


def _reads(code: CodeType, free: frozenset[str]) -> Iterator[tuple[str, str, Path, int | None]]:
    """Each use of a global or a `free` variable, in inner functions too: its kind, name, attributes and line."""
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for position, step in enumerate(steps):
        line = step.positions and step.positions.lineno
        if step.opname == "LOAD_GLOBAL" or (step.opname == "LOAD_DEREF" and step.argval in free):
            end = position + 1
            while steps[end].opname in ("LOAD_ATTR", "LOAD_METHOD"):
                end += 1
            yield step.opname, step.argval, tuple([each.argval for each in steps[position + 1 : end]]), line or None
        elif step.opname in _FORBIDDEN:
            yield step.opname, step.argval, (), line or None
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _reads(inner, free.intersection(inner.co_freevars))


def _is_ours(function: FunctionType) -> bool:
    return (function.__module__ or "").partition(".")[0] == "jittensor"


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _holds(items: Callable[[], Any], were: tuple[Any, ...]) -> bool:
    now = tuple(items())
    return len(now) == len(were) and all(map(operator.is_, now, were))


def _is_equivalent(now: Any, was: Any) -> bool:
    if type(now) is not type(was):
        return False
    if isinstance(now, MethodType | BuiltinFunctionType):
        return now == was
    return (isinstance(now, str) or number_class(type(now)) is not None) and repr(now) == repr(was)


class Snapshot:
    """`substitute` may give a stand-in for any value that a function reads."""

    def __init__(self, substitute: Callable[[Any], Any] | None = None) -> None:
        self.substitute = substitute
        self.copies: dict[Any, Any] = {}
        self.watched: list[tuple[Callable[[], Any], Any]] = []
        self.depth = 0

    def is_current(self) -> bool:
        for read, was in self.watched:  # noqa: SIM110 (this runs at each call)
            if read() is not was and not _is_equivalent(read(), was):
                return False
        return True

    def watch(self, read: Callable[[], Any]) -> Any:
        self.watched.append((read, value := read()))
        return value

    def function(self, original: FunctionType, key: Any = None) -> FunctionType:
        """The copy, which is made once for each `key`."""
        key = original if key is None else key
        if key in self.copies:
            return self.copies[key]
        code = self.watch(partial(getattr, original, "__code__"))
        cells = {name: CellType() for name in code.co_freevars}
        scope = {"__name__": original.__module__}
        self.copies[key] = copy = FunctionType(code, scope, original.__name__, None, tuple(cells.values()))
        copy.__annotations__ = original.__annotations__
        uses: dict[tuple[str, str], list[tuple[Path, int | None]]] = {}
        for kind, name, path, line in _reads(code, frozenset(cells)):
            uses.setdefault((kind, name), []).append((path, line))
        line = code.co_firstlineno
        try:
            if original.__defaults__:
                copy.__defaults__ = self.value(self.watch(partial(getattr, original, "__defaults__")), "a default")
            keywords = original.__kwdefaults__ or {}
            copy.__kwdefaults__ = {name: self.value(value, name) for name, value in keywords.items()}
            for (kind, name), found in uses.items():
                paths, line = [path for path, _ in found], found[0][1]
                if kind == "LOAD_DEREF":
                    cell = (original.__closure__ or ())[code.co_freevars.index(name)]
                    cells[name].cell_contents = self.value(self.watch(partial(_contents, cell)), name, paths)
                elif kind == "LOAD_GLOBAL":
                    value = self.watch(partial(original.__globals__.get, name, _MISSING))
                    value = getattr(builtins, name, _MISSING) if value is _MISSING else value
                    scope[name] = self.value(value, name, paths)
                else:
                    self.refuse(f"a kernel cannot {_FORBIDDEN[kind]}")
        except _UnusableError as error:
            self.copies.clear()
            problem = f"cannot compile {original.__name__}: {error}\n{location(code.co_filename, line)}"
            raise TypeError(problem) from None
        return copy

    def refuse(self, problem: str) -> None:
        raise _UnusableError(problem)

    def value(self, value: Any, name: str, paths: list[Path] | None = None) -> Any:
        if self.substitute is not None and (replaced := self.substitute(value)) is not None:
            return replaced
        if self.depth >= _MAX_NESTING:
            return self.refuse(f"{name} is nested more than {_MAX_NESTING} deep")
        self.depth += 1
        try:
            return self._fixed(value, name, paths or [()])
        finally:
            self.depth -= 1

    def _fixed(self, value: Any, name: str, paths: list[Path]) -> Any:
        if value is _MISSING:
            return self.refuse(f"{name} is not defined")
        if value is None or isinstance(value, str | dtypes.dtype):
            return value
        if (number := number_class(type(value))) is not None:
            return number(value)
        if isinstance(value, tuple | list | dict | MappingProxyType):
            return self._container(value, name)
        if isinstance(value, Copyable):
            return value._copy(self)
        if isinstance(value, FunctionType):
            if "primitive" in value.__dict__:
                return value
            if _is_ours(value):
                return self.refuse(f"{name} works on tensors, and a kernel on numbers: use `math`")
            return self.function(value)
        if any(value is each for each in _PURE_BUILTINS) or (isinstance(value, type) and hasattr(value, "_fields")):
            return value
        if isinstance(value, BuiltinFunctionType) and value.__module__ in ("math", "_operator"):
            return value
        if () in paths:
            if callable(value):
                return self.refuse(f"a kernel cannot call {name}, but only Python functions and those of `math`")
            return self.refuse(f"{name} is a {type(value).__name__}, not a constant; pass it as an argument")
        # Of a module or any other object, only the attributes that are read count.
        stand_in = ModuleType(name)
        for first in dict.fromkeys([path[0] for path in paths]):
            member = self.watch(partial(getattr, value, first, _MISSING))
            rest = [path[1:] for path in paths if path[0] == first]
            setattr(stand_in, first, self.value(member, f"{name}.{first}", rest))
        return stand_in

    def _container(self, value: Any, name: str) -> Any:
        if len(value) > _MAX_ITEMS:
            return self.refuse(f"{name} has more than {_MAX_ITEMS:,} items; pass it as a tensor")
        is_mapping = not isinstance(value, tuple | list)
        if not isinstance(value, tuple):
            for items in (value.keys, value.values) if is_mapping else (value.__iter__,):
                self.watch(partial(_holds, items, tuple(items())))
        if is_mapping:
            return MappingProxyType({key: self.value(item, f"{name}[{key!r}]") for key, item in value.items()})
        members = [self.value(item, f"{name}[{position}]") for position, item in enumerate(value)]
        return value._make(members) if hasattr(value, "_fields") else tuple(members)


class Watcher(Snapshot):
    """Only watches: for Python that runs once and is not compiled, such as a planner, and so may use anything."""

    def function(self, original: FunctionType, key: Any = None) -> FunctionType:
        file = original.__code__.co_filename
        is_installed = file.startswith((_STANDARD_LIBRARY, "<frozen")) or f"-packages{os.sep}" in file
        return original if _is_ours(original) or (is_installed and self.depth) else super().function(original, key)

    def refuse(self, problem: str) -> None:
        pass
