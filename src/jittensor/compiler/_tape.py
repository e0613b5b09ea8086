"""The part of the tape that a traced call made, without its tensors, so that each replay can have a copy of its own."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from operator import attrgetter
from types import MemberDescriptorType
from typing import Any, NamedTuple

from jittensor.autograd import packing
from jittensor.autograd.function import FunctionCtx
from jittensor.autograd.nodes import AccumulateGrad, Node, next_order
from jittensor.autograd.views import Region, node_of
from jittensor.compiler._errors import UntraceableError
from jittensor.compiler._trees import PLAIN, is_number_of_numpy
from jittensor.core.random import Generator
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch.plan import Buffer


class Copying(NamedTuple):
    nodes: list[Node]
    # From a saved tensor's buffer and its version at the end of the trace.
    tensor: Callable[[Buffer, int], Tensor]


Maker = Callable[[Copying], Any]


def _fields(node: Node) -> dict[str, Any]:
    members = [
        each for cls in type(node).__mro__ for each in vars(cls).values() if isinstance(each, MemberDescriptorType)
    ]
    return {each.__name__: each.__get__(node) for each in members if each.__name__ != "order"}


class Tape:
    """Its first nodes stand for `inputs`. `start` is an order from before the call."""

    def __init__(
        self,
        outputs: Sequence[Node],
        inputs: Sequence[Node],
        start: int,
        place: Callable[[Tensor], Buffer],
        older: set[int],
    ) -> None:
        self.buffers: list[Buffer] = []
        self.calls_users_code = False
        self._start, self._place, self._older = start, place, older
        self._positions = {node: position for position, node in enumerate(inputs)}
        self._found = list(inputs)
        self._used: set[int] = set()
        self.outputs = list(map(self._maker, outputs))
        self.inner: list[tuple[type[Node], dict[str, Maker]]] = []
        while len(inputs) + len(self.inner) < len(self._found):
            node = self._found[len(inputs) + len(self.inner)]
            self.inner.append((type(node), {name: self._maker(value) for name, value in _fields(node).items()}))
        oldest_first = sorted(self._found[len(inputs) :], key=attrgetter("order"), reverse=True)
        self.by_age = [self._positions[node] for node in oldest_first]
        self.unused_inputs = set(range(len(inputs))) - self._used
        del self._positions, self._found, self._place, self._older

    def _node_maker(self, node: Node) -> Maker:
        if node not in self._positions:
            if node.order > self._start:
                raise UntraceableError("its result depends on the history of a tensor that no argument leads to")
            if node.hooks is not None:
                raise UntraceableError("it registers a hook on a value that its result depends on")
            if isinstance(node, AccumulateGrad):  # a leaf that nothing outside can see
                return lambda copying: None
            self._positions[node] = len(self._found)
            self._found.append(node)
        self._used.add(position := self._positions[node])
        return lambda copying: copying.nodes[position]

    def _tensor_maker(self, tensor: Tensor) -> Maker:
        buffer, version, node = self._place(tensor), tensor._counter.version, self._maker(node_of(tensor))
        self.buffers.append(buffer)

        def make(copying: Copying) -> Tensor:
            made = copying.tensor(buffer, version)
            made._node = node(copying)
            return made

        return make

    def _context_maker(self, context: FunctionCtx) -> Maker:
        self.calls_users_code, cls = True, type(context)
        attributes, node = self._maker({**vars(context), "_node": None}), self._maker(context._node())

        def make(copying: Copying) -> FunctionCtx:
            made = object.__new__(cls)
            vars(made).update(attributes(copying), _node=weakref.ref(node(copying)))
            return made

        return make

    def _maker(self, value: Any) -> Maker:
        if isinstance(value, Node):
            return self._node_maker(value)
        if isinstance(value, Tensor):
            return self._tensor_maker(value)
        if isinstance(value, FunctionCtx):
            return self._context_maker(value)
        cls = type(value)
        if isinstance(value, tuple) and cls not in PLAIN:
            items = list(map(self._maker, value))
            return lambda copying: tuple.__new__(cls, [item(copying) for item in items])
        if cls is list or cls is dict:
            items = list(map(self._maker, value.items() if cls is dict else value))
            return lambda copying: cls([item(copying) for item in items])
        if (
            cls in PLAIN
            or isinstance(value, type | Spec | Region | Generator | slice)
            or is_number_of_numpy(value)
            or id(value) in self._older
        ):
            return lambda copying: value
        kept = (
            "what hooks on saved tensors made, as checkpoint does"
            if cls.__module__ == packing.__name__
            else f"a new {cls.__name__}" + ", as a module with backward hooks does" * (cls.__name__ == "function")
        )
        raise UntraceableError(f"the tape of its result keeps {kept}")

    def copy(self, inputs: list[Node], tensor: Callable[[Buffer, int], Tensor]) -> list[Node]:
        """The outputs' nodes in a new tape on top of `inputs`."""
        copying = Copying(inputs + [object.__new__(cls) for cls, _ in self.inner], tensor)
        for position in self.by_age:
            copying.nodes[position].order = next_order()
        for node, (_, fields) in zip(copying.nodes[len(inputs) :], self.inner, strict=True):
            for name, make in fields.items():
                setattr(node, name, make(copying))
        return [make(copying) for make in self.outputs]
