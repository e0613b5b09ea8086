"""The backward pass: a walk from the newest node to the oldest, without recursion."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from operator import attrgetter
from typing import Any

from jittensor.autograd.nodes import AccumulateGrad, Edges, Gradients, Node
from jittensor.autograd.views import node_of
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, allocate, detached
from jittensor.dispatch import aten

Tensors = Tensor | Sequence[Tensor]
OptionalTensors = Tensor | Sequence[Tensor | None] | None
# Called with True before a pass and with False after it, to order it against a device's other streams.
fences: list[Callable[[bool], None]] = []


def backward(
    tensors: Tensors,
    grad_tensors: OptionalTensors = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    grad_variables: OptionalTensors = None,
    inputs: Tensors | Mapping[str, Tensor] | None = None,
) -> None:
    """Add the gradient of `tensors` to the `grad` of each leaf, or of `inputs` alone."""
    pending = _roots("backward", tensors, grad_variables if grad_tensors is None else grad_tensors)
    live = None
    if inputs is not None:
        inputs = _as_tuple(inputs)
        live = _live_edges(pending, _targets("backward", inputs))
        for tensor in inputs:
            tensor.retain_grad()
    for fence in fences:
        fence(True)
    previous, thread.grad_enabled = thread.grad_enabled, create_graph
    try:
        _walk(pending, live, {}, create_graph if retain_graph is None else retain_graph)
        _accumulate(pending, create_graph)
    finally:
        thread.grad_enabled = previous
        for fence in fences:
            fence(False)


def grad(
    outputs: Tensors,
    inputs: Tensors | Mapping[str, Tensor],
    grad_outputs: OptionalTensors = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> Any:
    """The gradient of `outputs` for each of `inputs`. No leaf's `grad` changes."""
    if is_grads_batched:
        raise NotImplementedError("grad: is_grads_batched is not supported")
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads needs allow_unused to be True or None")
    pending, tensors = _roots("grad", outputs, grad_outputs), _as_tuple(inputs)
    targets = _targets("grad", tensors)
    captured: dict[Node, Any] = dict.fromkeys(targets)
    for fence in fences:
        fence(True)
    previous, thread.grad_enabled = thread.grad_enabled, create_graph
    try:
        _walk(pending, _live_edges(pending, targets), captured, create_graph if retain_graph is None else retain_graph)
        for leaf, gradient in pending.items():
            captured[leaf] = gradient if leaf.hooks is None else leaf.hooks.filter(gradient)
    finally:
        thread.grad_enabled = previous
        for fence in fences:
            fence(False)
    gradients = [captured[node] for node in targets]
    for position, tensor in enumerate(tensors):
        if gradients[position] is None and materialize_grads:
            gradients[position] = aten.zeros_like(tensor, requires_grad=create_graph)
        elif gradients[position] is None and not allow_unused:
            raise RuntimeError(f"grad: input {position} was not used in the graph; set allow_unused=True to get None")
    return dict(zip(inputs, gradients, strict=True)) if isinstance(inputs, Mapping) else tuple(gradients)


def _as_tuple(tensors: Any) -> tuple[Any, ...]:
    return (
        (tensors,) if isinstance(tensors, Tensor) else tuple(tensors.values() if isinstance(tensors, dict) else tensors)
    )


def _targets(name: str, tensors: Sequence[Tensor], role: str = "input") -> list[Node]:
    if not tensors:
        raise RuntimeError(f"{name}: the {role}s cannot be empty")
    nodes = []
    for position, tensor in enumerate(tensors):
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name}: {role} {position} is a {type(tensor).__name__}, not a Tensor")
        if (node := node_of(tensor)) is None:
            raise RuntimeError(f"{name}: {role} {position} does not require grad and does not have a grad_fn")
        nodes.append(node)
    return nodes


def _roots(name: str, outputs: Tensors, gradients: OptionalTensors) -> dict[Node, Any]:
    outputs = _as_tuple(outputs)
    gradients = (None,) * len(outputs) if gradients is None else _as_tuple(gradients)
    if len(gradients) != len(outputs):
        raise RuntimeError(f"{name}: got {len(outputs)} outputs and {len(gradients)} gradients")
    pending: dict[Node, Any] = {}
    for node, output, gradient in zip(_targets(name, outputs, "output"), outputs, gradients, strict=True):
        spec = output._spec
        if gradient is None:
            if spec.numel != 1 or spec.dtype.is_complex:
                raise RuntimeError(f"{name}: grad can be implicitly created only for real scalar outputs, not {spec}")
            gradient = aten.fill_(allocate(spec), 1.0)
        elif not isinstance(gradient, Tensor):
            raise TypeError(f"{name}: a gradient must be a Tensor or None, not {type(gradient).__name__}")
        elif gradient._spec.shape != spec.shape or gradient._spec.dtype.is_complex != spec.dtype.is_complex:
            raise RuntimeError(f"{name}: an output is {spec}, but its gradient is {gradient._spec}")
        gradient = _fit(gradient, spec, node)
        pending[node] = pending[node] + gradient if node in pending else gradient
    return pending


def _live_edges(pending: dict[Node, Any], targets: list[Node]) -> dict[Node, Edges]:
    """The nodes from which a target can be reached, each with its edges that lead to one. Drops the other roots."""
    oldest = max([node.order for node in targets])
    seen, unvisited = set(pending), list(pending)
    for node in unvisited:
        for edge in node.edges:
            if edge is not None and edge not in seen and edge.order <= oldest:
                seen.add(edge)
                unvisited.append(edge)
    live: dict[Node, Edges] = dict.fromkeys(targets, ())
    for node in sorted(unvisited, key=attrgetter("order"), reverse=True):
        edges = node.edges
        for edge in edges:
            if edge is not None and edge not in live:
                edges = tuple([edge if edge in live else None for edge in edges])
                break
        if any(edges):
            live[node] = edges
    for root in pending.keys() - live.keys():
        del pending[root]
    return live


def _walk(pending: dict[Node, Any], live: dict[Node, Edges] | None, captured: dict[Node, Any], keep: bool) -> None:
    """Move the gradients in `pending` along the edges, until only those of leaves are left."""
    ready = [(node.order, node) for node in pending if node.edges]
    heapify(ready)
    while ready:
        node = heappop(ready)[1]
        gradient, hooks = pending.pop(node), node.hooks
        if hooks is not None:
            gradient = hooks.filter(gradient)
        if node in captured:
            captured[node] = gradient
        edges = node.edges if live is None else live[node]
        if not edges:
            continue
        parts = node.apply(gradient, edges)
        if hooks is not None:
            parts = _run_node_hooks(node, parts, gradient)
        if node.holds_tensors and not keep:
            node.saved = None
        for edge, part in zip(edges, parts):  # noqa: B905 (`strict` would cost a tenth of a small node's time)
            if edge is None or part is None:
                continue
            if part._spec is not edge.spec:
                part = _fit(part, edge.spec, node)
            if edge in pending:
                pending[edge] = pending[edge] + part
            else:
                pending[edge] = part
                if edge.edges:
                    heappush(ready, (edge.order, edge))


def _run_node_hooks(node: Node, parts: Sequence[Any], gradient: Any) -> Sequence[Any]:
    outputs = gradient.in_order(max(gradient) + 1) if isinstance(gradient, Gradients) else (gradient,)
    for hook in list(node.ensure_hooks().after.values()):
        replacement = hook(tuple(parts), outputs)
        if replacement is not None and len(replacement) != len(parts):
            raise RuntimeError(f"{node.name()}: a hook returned {len(replacement)} gradients, not {len(parts)}")
        parts = parts if replacement is None else replacement
    return parts


def _fit(gradient: Tensor, wanted: Any, source: Node) -> Tensor:
    """Undo the broadcasting and conversion that an operator applied to its input."""
    spec = gradient._spec
    if spec.shape != wanted.shape:
        added = spec.ndim - wanted.ndim
        if added < 0 or any(size not in (1, got) for size, got in zip(wanted.shape, spec.shape[added:], strict=True)):
            raise RuntimeError(f"{source.name()} returned a gradient of {spec} for an input of {wanted}")
        gradient = gradient.sum_to_size(wanted.shape)
    if spec.dtype is not wanted.dtype or spec.device is not wanted.device:
        gradient = aten.real(gradient) if spec.dtype.is_complex and not wanted.dtype.is_complex else gradient
        gradient = gradient.to(wanted.device, wanted.dtype)
    return gradient


def _references(tensor: Tensor) -> int:
    return sys.getrefcount(tensor._storage)


_SOLE_OWNER = (lambda tensor: _references(tensor))(allocate(Spec.of((), dtypes.uint8)))


def _accumulate(pending: dict[Node, Any], create_graph: bool) -> None:
    for leaf in list(pending):
        assert isinstance(leaf, AccumulateGrad)
        gradient, tensor, hooks = pending.pop(leaf), leaf.saved(), leaf.hooks
        if hooks is not None:
            gradient = hooks.filter(gradient)
        if tensor is None:
            continue
        if tensor._grad is not None:
            tensor._grad = tensor._grad + gradient if create_graph else tensor._grad.add_(gradient)
        else:
            # Dropping the engine's own reference shows whether anything else can see this memory.
            gradient = gradient if create_graph else detached(gradient)
            spec = tensor._spec if tensor._spec.is_dense else tensor._spec.new()
            is_ours = _references(gradient) == _SOLE_OWNER and gradient._storage.resizable()
            if is_ours and not create_graph and _fills_storage_like(gradient, spec):
                tensor._grad = gradient
            else:
                tensor._grad = allocate(spec).copy_(gradient)
        if hooks is not None:
            for hook in list(hooks.after.values()):
                hook(tensor)


def _fills_storage_like(gradient: Tensor, spec: Spec) -> bool:
    same_order = gradient._spec is spec or (gradient._spec.is_contiguous and spec.is_contiguous)
    return same_order and gradient._storage.length == spec.numel * spec.dtype.itemsize
