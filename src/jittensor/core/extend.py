"""Adding methods and properties to `Tensor` from the layers above it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from jittensor.core.methods import TensorMethods

_F = TypeVar("_F", bound=Callable[..., Any])


def add_member(name: str, member: Any) -> None:
    setattr(TensorMethods, name, member)


def method(function: _F) -> _F:
    """Make a function whose first parameter is `self` a method of the same name."""
    add_member(function.__name__, function)
    return function


def attribute(getter: _F) -> _F:
    """Make a function of `self` a property of the same name."""
    add_member(getter.__name__, property(getter))
    return getter


def setter(name: str) -> Callable[[_F], _F]:
    """Make a function of `self` and a value the setter of the property `name`."""

    def register(function: _F) -> _F:
        add_member(name, vars(TensorMethods)[name].setter(function))
        return function

    return register
