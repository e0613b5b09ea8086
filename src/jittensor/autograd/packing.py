"""Hooks that decide how the tape keeps the tensors that it saves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from jittensor.autograd.nodes import Node
from jittensor.autograd.views import node_of
from jittensor.core.interrupts import started_surely
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, detached

# The hooks of all threads. While it is empty a recorder skips the slower look-up of its own thread's.
PACKING: list[saved_tensors_hooks] = []


class saved_tensors_hooks:
    """Within it the tape keeps `pack_hook(tensor)` for each tensor, and gets that back with `unpack_hook`.

    Only the innermost pair applies. The tape cannot notice a later write to a packed tensor.
    """

    def __init__(self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def __enter__(self) -> None:
        # Operators, since an interrupt can fall after any call.
        PACKING[:0] = [self]
        thread.packers += [self]

    @started_surely
    def __exit__(self, *exception: object) -> None:
        del thread.packers[-1]
        PACKING.remove(self)


class Packed:
    """What this thread's innermost hooks made of a tensor, and the tensor's place on the tape."""

    __slots__ = ("node", "unpack_hook", "value")

    def __init__(self, tensor: Tensor) -> None:
        hooks = thread.packers[-1]
        self.node, self.unpack_hook = node_of(tensor), hooks.unpack_hook
        previous, thread.grad_enabled = thread.grad_enabled, False
        try:
            self.value = hooks.pack_hook(tensor)
        finally:
            thread.grad_enabled = previous

    def unpack(self) -> Tensor:
        given = self.unpack_hook(self.value)
        if not isinstance(given, Tensor):
            raise TypeError(f"saved_tensors_hooks: unpack_hook must return a Tensor, not {type(given).__name__}")
        tensor = detached(given)
        tensor._node = self.node
        return tensor


def _pack(value: Any, version: Any) -> Any:
    if isinstance(value, list | tuple):
        return [None if each is None else Packed(each) for each in value]
    # One that its own operator overwrote stays, for the backward pass to refuse.
    return Packed(value) if value is not None and value._counter.version == version else value


class _PackedItems:
    """Stands in for the `saved` of an operator's node, so that the usual backward pass needs no test for it."""

    __slots__ = ("items", "positions")

    def __init__(self, saved: tuple[Any, ...], positions: tuple[int, ...]) -> None:
        self.items, self.positions = list(saved), positions
        for position in positions:
            self.items[position] = _pack(saved[position], saved[position + 1])

    def __getitem__(self, position: int) -> Any:
        return self.items[position]

    def __iter__(self) -> Iterator[Any]:
        items = self.items.copy()
        for position in self.positions:
            if isinstance(value := items[position], Packed):
                tensor = value.unpack()
                items[position : position + 2] = tensor, tensor._counter.version
            elif isinstance(value, list):
                items[position : position + 2] = tuple([each and each.unpack() for each in value]), []
        return iter(items)


def pack_saved(node: Node, positions: tuple[int, ...]) -> None:
    """Apply this thread's hooks to the tensors, or lists of them, at `positions`. Each is followed by its version."""
    if thread.packers:
        node.saved = _PackedItems(node.saved, positions)
