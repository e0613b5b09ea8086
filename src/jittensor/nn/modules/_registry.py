"""The dictionaries in which a module keeps its parameters, buffers and children."""

from __future__ import annotations

import weakref
from typing import Any


class Registry(dict[str, Any]):
    """A dict whose entries are also attributes of its owner, so that `self.weight` is an ordinary look-up.

    Every way of changing it goes through `__setitem__` or `__delitem__`.
    """

    __slots__ = ("_owner",)

    def __init__(self, owner: object) -> None:
        self._owner = weakref.ref(owner)  # a cycle would keep a dropped model's weights until the next collection

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        owner = self._owner()
        if owner is not None and not hasattr(type(owner), name):  # what the class defines is never hidden
            owner.__dict__[name] = value

    def __delitem__(self, name: str) -> None:
        value, owner = super().pop(name), self._owner()
        if owner is not None and name in owner.__dict__ and owner.__dict__[name] is value:
            del owner.__dict__[name]

    def pop(self, name: str, *default: Any) -> Any:
        if name not in self:
            return super().pop(name, *default)
        value = self[name]
        del self[name]
        return value

    def popitem(self) -> tuple[str, Any]:
        name = next(reversed(self), "")
        return name, self.pop(name)

    def clear(self) -> None:
        for name in list(self):
            del self[name]

    def setdefault(self, name: str, default: Any = None) -> Any:
        if name not in self:
            self[name] = default
        return self[name]

    def update(self, *others: Any, **more: Any) -> None:
        for name, value in dict(*others, **more).items():
            self[name] = value

    def __ior__(self, other: Any) -> Registry:  # type: ignore[misc, override]
        self.update(other)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())  # a copy has no owner
