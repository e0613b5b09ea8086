"""Users' operators as the dispatcher sees them, and their names under `ops`."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import jittensor.kernels.external  # noqa: F401 (planning looks the family up among the imported modules)
from jittensor.dispatch import binding, table
from jittensor.dispatch.catalog import Entry
from jittensor.dispatch.operators import Kernel, Operator
from jittensor.dispatch.tracing import TRACERS
from jittensor.schema.signature import FunctionSchema

RESERVED = ("aten", "jittensor", "prim", "prims")
_NAME = r"(?!__)[A-Za-z_]\w{0,199}"
_QUALIFIED_NAME = re.compile(rf"({_NAME})::({_NAME})(?:\.({_NAME}))?", re.ASCII)
_editions: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))


def split_name(qualified: str) -> tuple[str, str, str]:
    """The namespace, name and overload in `namespace::name` or `namespace::name.overload`."""
    match = _QUALIFIED_NAME.fullmatch(qualified) if isinstance(qualified, str) else None
    if match is None:
        raise ValueError(f"an operator's name must be 'namespace::name', of ASCII identifiers, but got {qualified!r}")
    if match[1] in RESERVED:
        raise ValueError(f"{qualified}: the namespace {match[1]} is built in and cannot be changed; choose another")
    return match[1], match[2], "" if match[3] in (None, "default") else match[3]


def replays_depend_on(name: str, holds: Callable[[], bool]) -> None:
    """`compile` hears of this call while it traces, and replays that trace only for as long as `holds()`."""


class _Entry(Entry):
    @property
    def family(self) -> str:
        return "pointwise" if "pointwise" in self.tags else "external"


class UserOperator(Operator):
    """It never changes. A new definition is a new operator, so tapes and traces keep the one that they ran."""

    def __init__(self, schema: FunctionSchema, kernels: dict[str, Kernel], tags: Iterable[str] = ()) -> None:
        # Derivatives and other tables go by name, so no two operators share one.
        name = f"{schema.namespace}::{schema.name}"
        edition = next(_editions[f"{name}.{schema.overload}"])
        name += f"#{edition}" if edition > 1 else ""
        dispatch = dict.fromkeys(kernels, "user")
        super().__init__(_Entry(name, schema.overload, str(schema), (), dispatch, tuple(tags), None, "", 0, "<user>"))
        self.__dict__["_kernels"] = kernels
        table.add(self)


class Signature(Operator):
    """Stands for a user's operator while a call is bound. Its `call` goes to whichever definition is current."""

    def __init__(self, schema: FunctionSchema, call: Kernel) -> None:
        name = f"{schema.namespace}::{schema.name}"
        super().__init__(_Entry(name, schema.overload, str(schema), (), {"CPU": "user"}, (), None, "", 0, "<user>"))
        self.__dict__["call"] = call


class Binder:
    """Calls the first of some overloads that takes the arguments."""

    def __init__(self, candidates: Sequence[Operator]) -> None:
        self.candidates = list(candidates)
        self.adapters: dict[tuple[Any, ...], Kernel] = {}

    def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        values = (*arguments, *keywords.values()) if keywords else arguments
        key = (*map(type, values), *keywords)
        adapter = self.adapters.get(key)
        if adapter is None:
            classes = tuple(map(type, values))
            adapter = binding._adapter(self.candidates, classes, list(keywords), None)
            if adapter is None:
                raise binding._mismatch(self.candidates, classes, list(keywords))
            if len(self.adapters) >= binding.MAX_PATTERNS:
                self.adapters.clear()
            self.adapters[key] = adapter
        return adapter(*values)


class Packet:
    """`ops.NAMESPACE.NAME`: the newest definition of each overload."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._definitions: dict[str, Any] = {}
        self._binder: Binder | None = None

    def _add(self, overload: str, definition: Any) -> None:
        # A pointwise operator has no one schema, so it shares its name with no other overload.
        definitions = {**self._definitions, overload or "default": definition}
        if not all(hasattr(each, "_signature") for each in definitions.values()):
            definitions = {overload or "default": definition}
        self._definitions = definitions
        self._binder = Binder([each._signature for each in definitions.values()]) if len(definitions) > 1 else None

    def _read(self) -> dict[str, Any]:
        definitions = self._definitions
        if TRACERS:
            replays_depend_on(self._name, lambda: self._definitions is definitions)
        return definitions

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        definitions = self._read()
        if self._binder is not None:
            return self._binder.call(arguments, keywords)
        (only,) = definitions.values()
        return only(*arguments, **keywords)

    def __getattr__(self, overload: str) -> Any:
        if overload.startswith("__") or overload not in self._definitions:
            raise AttributeError(f"the operator {self._name} has no overload {overload!r}")
        return self._read()[overload]

    def overloads(self) -> list[str]:
        return list(self._definitions)

    def __reduce__(self) -> tuple[Any, ...]:
        return packet_named, (self._name,)

    def __repr__(self) -> str:
        return f"<operator {self._name}>"


class UserNamespace:
    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, name: str) -> Packet:
        raise AttributeError(f"the namespace {self.__name__} has no operator {name!r}")

    def __repr__(self) -> str:
        return f"<operator namespace {self.__name__}>"


@cache
def namespace(name: str) -> UserNamespace:
    return UserNamespace(name)


def packet_named(qualified: str) -> Packet:
    space, name, _ = split_name(qualified)
    if name not in vars(namespace(space)):
        raise RuntimeError(f"the operator {qualified} is not defined")
    return getattr(namespace(space), name)


def publish(qualified: str, definition: Any) -> None:
    """Make `ops.NAMESPACE.NAME` mean this definition, in place of any earlier one."""
    space, name, overload = split_name(qualified)
    vars(namespace(space)).setdefault(name, Packet(f"{space}::{name}"))._add(overload, definition)
