"""The methods and properties of a tensor that concern the tape."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from jittensor.autograd import engine, hooks
from jittensor.autograd.nodes import AccumulateGrad, Node, Port
from jittensor.autograd.views import check_writable, node_of
from jittensor.core.dtypes import FLOATING
from jittensor.core.extend import add_member, attribute, method, setter
from jittensor.core.storage import VersionCounter
from jittensor.core.tensor import Tensor, detached


@attribute
def requires_grad(self: Tensor) -> bool:
    """Whether gradients are computed for this tensor."""
    return (self._node if self._base is None else node_of(self)) is not None


@method
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Start or stop computing gradients for a leaf."""
    if not isinstance(requires_grad, bool):
        raise TypeError(f"requires_grad_: expected a bool, got {type(requires_grad).__name__}")
    node = node_of(self)
    if requires_grad and node is None:
        if self._spec.dtype.category < FLOATING:
            raise RuntimeError("requires_grad_: only floating point and complex tensors can require gradients")
        # A leaf is where history begins, so it stops following its base.
        self._node, self._base = self.__dict__.pop("_idle_node", None) or AccumulateGrad(self), None
        self._node.spec = self._spec
    elif not requires_grad:
        if not is_leaf(self):
            raise RuntimeError("requires_grad_: only a leaf can stop requiring grad; use detach()")
        if node is not None:  # kept for its hooks, and for the graphs that lead to it
            self.__dict__["_idle_node"] = node
        self._node = None
    return self


setter("requires_grad")(requires_grad_)


@attribute
def is_leaf(self: Tensor) -> bool:
    """Whether this tensor is not the result of a recorded operator."""
    return isinstance(node_of(self), AccumulateGrad | None)


@attribute
def grad_fn(self: Tensor) -> Node | None:
    """The node of the operator that made this tensor."""
    node = node_of(self)
    return node.edges[0] if isinstance(node, Port) else None if isinstance(node, AccumulateGrad) else node


def _get_grad(self: Tensor) -> Tensor | None:
    """The sum of the gradients that `backward` has computed for this tensor."""
    return self._grad


def _set_grad(self: Tensor, gradient: Tensor | None = None) -> None:
    if gradient is not None:
        if not isinstance(gradient, Tensor):
            raise TypeError(f"grad: expected a Tensor or None, got {type(gradient).__name__}")
        if gradient is self:
            raise RuntimeError("grad: a tensor cannot be its own gradient")
        if (gradient._spec.shape, gradient.dtype, gradient.device) != (self._spec.shape, self.dtype, self.device):
            raise RuntimeError(f"grad: cannot assign a gradient of {gradient._spec} to a tensor of {self._spec}")
    self._grad = gradient


add_member("grad", property(_get_grad, _set_grad, _set_grad))


@attribute
def data(self: Tensor) -> Tensor:
    """The same elements, off the tape. Unlike with `detach`, the tape does not notice writes to them."""
    alias = detached(self)
    alias._counter = VersionCounter()
    return alias


@setter("data")
def _set_data(self: Tensor, source: Tensor) -> None:
    if not isinstance(source, Tensor):
        raise TypeError(f"data: expected a Tensor, got {type(source).__name__}")
    if node_of(self) is not None and source.dtype.category < FLOATING:
        raise RuntimeError("data: a tensor that requires grad must stay floating point or complex")
    self._spec, self._storage, self._offset, self._base = source._spec, source._storage, source._offset, None
    if self._counter is not self._storage:  # as its own counter, the old storage would never be freed
        version, self._counter = self._counter.version, VersionCounter()
        self._counter.version = version
    if isinstance(self._node, AccumulateGrad):
        self._node.spec = source._spec


@method
def _become(self: Tensor, view: Tensor) -> None:
    """Take the shape, strides and history of a view of this tensor."""
    if view._node is not None:
        check_writable("in-place view", self)
        self._node = view._node
    elif isinstance(self._node, AccumulateGrad):
        self._node.spec = view._spec
    self._spec, self._storage, self._offset = view._spec, view._storage, view._offset
    self._counter.version += 1


@method
def detach_(self: Tensor) -> Tensor:
    """Take this tensor off the tape."""
    if self._base is not None and not self.is_nested:
        raise RuntimeError("detach_: a view cannot be detached in place; use detach()")
    self._node = self._base = None
    return self


@method
def backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Sequence[Tensor] | None = None,
) -> None:
    """Add the gradient of this tensor to the `grad` of each leaf that it was computed from."""
    engine.backward(self, gradient, retain_graph, create_graph, inputs=inputs)


def _hooks_of(name: str, tensor: Tensor) -> hooks.Hooks:
    if (node := node_of(tensor)) is None:
        raise RuntimeError(f"{name}: the tensor does not require grad")
    return node.ensure_hooks()


@method
def register_hook(self: Tensor, hook: Callable[[Tensor], Any]) -> hooks.RemovableHandle:
    """Call `hook(gradient)` when this tensor's gradient is computed. It may return a replacement."""
    return hooks.register(_hooks_of("register_hook", self).on_gradient, hook)


@method
def register_post_accumulate_grad_hook(self: Tensor, hook: Callable[[Tensor], Any]) -> hooks.RemovableHandle:
    """Call `hook(tensor)` once this leaf's `grad` is up to date."""
    if not is_leaf(self):
        raise RuntimeError("register_post_accumulate_grad_hook: the tensor is not a leaf")
    return hooks.register(_hooks_of("register_post_accumulate_grad_hook", self).accumulated, hook)


@method
def retain_grad(self: Tensor) -> None:
    """Keep the gradient of a tensor that is not a leaf in its `grad`."""
    if not isinstance(self._node, AccumulateGrad):
        _hooks_of("retain_grad", self).retained = weakref.ref(self)


@attribute
def retains_grad(self: Tensor) -> bool:
    node = node_of(self)
    return node is not None and node.hooks is not None and node.hooks.retained is not None
