"""The tape's nodes. Each stands for one value, and its edges lead to the nodes of the values it was computed from."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Sequence
from typing import Any, ClassVar

from jittensor.autograd.hooks import Hook, Hooks, RemovableHandle, register
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor

Edges = tuple["Node | None", ...]
# Counts down, so a node sorts before all those that its edges lead to.
next_order = itertools.count(0, -1).__next__


class Node:
    __slots__ = ("edges", "hooks", "order", "saved", "spec")
    # Whether `saved` holds tensors, which a backward pass then frees.
    holds_tensors: ClassVar[bool] = False
    is_view: ClassVar[bool] = False

    def __init__(self, edges: Edges, spec: Spec | None, saved: Any = None) -> None:
        self.edges = edges
        self.spec = spec  # of the value; None if there are several, each with a `Port`
        self.saved = saved
        self.order = next_order()
        self.hooks: Hooks | None = None

    def apply(self, gradient: Any, edges: Edges) -> Sequence[Any]:
        """A gradient for each edge. Where `edges` has None, none is wanted."""
        raise NotImplementedError

    def ensure_hooks(self) -> Hooks:
        self.hooks = self.hooks or Hooks()
        return self.hooks

    def name(self) -> str:
        return type(self).__name__

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        return tuple([(edge.edges[0], edge.saved) if isinstance(edge, Port) else (edge, 0) for edge in self.edges])

    def register_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(grad_inputs, grad_outputs)` after this node. It may return new `grad_inputs`."""
        return register(self.ensure_hooks().after, hook)

    def register_prehook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(grad_outputs)` before this node. It may return new `grad_outputs`."""
        return register(self.ensure_hooks().before, hook)

    def count_results(self, gradient: Any) -> int:
        """Of a node with ports. An operator's node saves the count last."""
        return self.saved[-1] if self.saved else max(gradient) + 1

    def __lt__(self, other: Node) -> bool:
        return self.order < other.order

    def __repr__(self) -> str:
        return f"<{self.name()}>"


class AccumulateGrad(Node):
    """A leaf. It refers to its tensor weakly, so the two form no cycle."""

    __slots__ = ()

    def __init__(self, tensor: Tensor) -> None:
        super().__init__((), tensor._spec, weakref.ref(tensor))

    @property
    def variable(self) -> Tensor | None:
        return self.saved()


class Gradients(dict[int, Tensor]):
    """The gradients of some of an operator's results, by position."""

    _spec = None

    def __add__(self, other: Gradients) -> Gradients:
        for position, gradient in other.items():
            self[position] = self[position] + gradient if position in self else gradient
        return self

    def in_order(self, count: int) -> tuple[Tensor | None, ...]:
        return tuple(map(self.get, range(count)))


class Port(Node):
    """One of several results of a node."""

    __slots__ = ()

    def __init__(self, owner: Node, position: int, spec: Spec) -> None:
        super().__init__((owner,), spec, position)

    def apply(self, gradient: Tensor, edges: Edges) -> Sequence[Any]:
        return (Gradients({self.saved: gradient}),)


class SealedPort(Port):
    """A result of a user's function that views one of its inputs. The tape cannot follow a write to either."""

    __slots__ = ()

    def refusal(self) -> RuntimeError:
        return RuntimeError(
            f"result {self.saved} of {self.next_functions[0][0]} is a view of an input, and an in-place write to "
            "either would bypass the function's backward; clone() the result"
        )


def freed_error(node: Node) -> RuntimeError:
    return RuntimeError(
        f"{node.name()}: trying to backward through the graph a second time, but its saved tensors have been freed; "
        "pass retain_graph=True the first time"
    )


def modified_error(node_name: str, tensor: Tensor, version: int) -> RuntimeError:
    counter = tensor._counter
    writer, _, line = getattr(counter, "writer", "an operator").partition("\n")
    return RuntimeError(
        f"{node_name}: one of the variables needed for gradient computation has been modified by an inplace operation: "
        f"{tensor._spec} is at version {counter.version}; expected version {version}. It was last written by {writer}"
        + (f", at\n{line}" if line else "; to find the line, run the program under autograd.detect_anomaly()")
    )
