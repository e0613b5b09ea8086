"""Users' functions that run as the gradient passes a node."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from typing import Any

from jittensor.core.tensor import Tensor

Hook = Callable[..., Any]
_ids = itertools.count()


class RemovableHandle:
    """Removes a hook, with `remove()` or at the end of a `with` block."""

    def __init__(self, *registries: dict[int, Any]) -> None:
        self.id = next(_ids)
        self._registries = registries

    def remove(self) -> None:
        for registry in self._registries:
            registry.pop(self.id, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def register(registry: dict[int, Hook], hook: Hook) -> RemovableHandle:
    handle = RemovableHandle(registry)
    registry[handle.id] = hook
    return handle


def _kind(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.dtype, tensor.device


def chain(name: str, registry: dict[int, Hook], gradients: tuple[Any, ...], *others: Any) -> tuple[Any, ...]:
    """`gradients` as a node's hooks, each called with them and `others`, leave them."""
    for hook in list(registry.values()):
        replacement = hook(gradients, *others)
        if replacement is None:
            continue
        if not isinstance(replacement, tuple) or not all(isinstance(each, Tensor | None) for each in replacement):
            raise TypeError(f"{name}: a hook must return None or a tuple of gradients")
        if len(replacement) != len(gradients):
            raise RuntimeError(f"{name}: a hook returned {len(replacement)} gradients, not {len(gradients)}")
        gradients = replacement
    return gradients


class Hooks:
    __slots__ = ("accumulated", "after", "before", "on_gradient", "origin", "retained")

    def __init__(self) -> None:
        # A tensor's hooks: on its gradient, and on a leaf whose `grad` is up to date.
        self.on_gradient: dict[int, Hook] = {}
        self.accumulated: dict[int, Hook] = {}
        # A node's hooks: before and after it runs.
        self.before: dict[int, Hook] = {}
        self.after: dict[int, Hook] = {}
        self.retained: weakref.ref[Tensor] | None = None
        # The user's calls that made the node, if anomalies were being detected.
        self.origin: list[str] | None = None

    def filter(self, gradient: Tensor) -> Tensor:
        for hook in list(self.on_gradient.values()):
            replacement = hook(gradient)
            if replacement is None:
                continue
            if not isinstance(replacement, Tensor):
                raise TypeError(f"backward: a hook must return a Tensor or None, not {type(replacement).__name__}")
            if _kind(replacement) != _kind(gradient):
                raise RuntimeError(f"backward: a hook changed a gradient from {gradient._spec} to {replacement._spec}")
            gradient = replacement
        if self.retained is not None and (tensor := self.retained()) is not None:
            tensor._grad = gradient.clone() if tensor._grad is None else tensor._grad + gradient
        return gradient
