"""The backward pass: a walk from the newest node to the oldest, without recursion."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from heapq import heapify, heappop, heappush
from operator import attrgetter
from typing import Any

from jittensor.autograd.anomaly import watched
from jittensor.autograd.hooks import chain
from jittensor.autograd.leaves import accumulate, is_urgent
from jittensor.autograd.nodes import Edges, Gradients, Node
from jittensor.autograd.views import node_of
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, allocate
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
    previous = thread.grad_enabled, thread.pass_is_partial
    thread.grad_enabled, thread.pass_is_partial = create_graph, live is not None
    try:
        _walk(pending, live, None, create_graph if retain_graph is None else retain_graph)
        for leaf in list(pending):
            accumulate(leaf, pending)
    finally:
        thread.grad_enabled, thread.pass_is_partial = previous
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
        single = partial(grad, outputs, inputs, retain_graph=retain_graph, create_graph=create_graph)
        return _batched_grad(
            partial(single, allow_unused=allow_unused, materialize_grads=materialize_grads), grad_outputs
        )
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads needs allow_unused to be True or None")
    pending, tensors = _roots("grad", outputs, grad_outputs), _as_tuple(inputs)
    targets = _targets("grad", tensors)
    captured: dict[Node, Any] = dict.fromkeys(targets)
    for fence in fences:
        fence(True)
    previous = thread.grad_enabled, thread.pass_is_partial
    thread.grad_enabled, thread.pass_is_partial = create_graph, True
    try:
        _walk(pending, _live_edges(pending, targets), captured, create_graph if retain_graph is None else retain_graph)
        for leaf, gradient in pending.items():
            captured[leaf] = gradient if leaf.hooks is None else leaf.hooks.filter(gradient)
    finally:
        thread.grad_enabled, thread.pass_is_partial = previous
        for fence in fences:
            fence(False)
    gradients = [captured[node] for node in targets]
    for position, tensor in enumerate(tensors):
        if gradients[position] is None and materialize_grads:
            gradients[position] = aten.zeros_like(tensor, requires_grad=create_graph)
        elif gradients[position] is None and not allow_unused:
            raise RuntimeError(f"grad: input {position} was not used in the graph; set allow_unused=True to get None")
        elif gradients[position] is not None and tensor._spec.flips:
            gradients[position] = gradients[position].clone()
    return dict(zip(inputs, gradients, strict=True)) if isinstance(inputs, Mapping) else tuple(gradients)


def _batched_grad(single: Callable[..., Any], gradients: OptionalTensors) -> Any:
    """One pass for all the rows of `gradients`."""
    from jittensor.autograd.batching import over_rows

    gradients = () if gradients is None else _as_tuple(gradients)
    if not gradients or not all(isinstance(each, Tensor) and each.ndim for each in gradients):
        raise RuntimeError("grad: with is_grads_batched, each output needs a gradient with a leading batch dimension")
    return over_rows("grad", lambda *rows: single(rows), gradients)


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
            if output.is_nested:
                gradient = aten.ones_like(output)
            else:
                gradient = aten.fill_(allocate(spec.new() if spec.prefix else spec), 1.0)
        elif not isinstance(gradient, Tensor):
            raise TypeError(f"{name}: a gradient must be a Tensor or None, not {type(gradient).__name__}")
        elif gradient._spec.shape != spec.shape or gradient._spec.dtype.is_complex != spec.dtype.is_complex:
            raise RuntimeError(f"{name}: an output is {spec}, but its gradient is {gradient._spec}")
        gradient = _fit(gradient, node, node)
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


def _last_uses(nodes: list[Node]) -> dict[Node, int]:
    """For each leaf that `nodes` lead to, the order of the last node to give it a gradient."""
    seen = set(nodes)
    last: dict[Node, int] = {}
    for node in nodes:
        for edge in filter(None, node.edges):
            if not edge.edges:
                last[edge] = max(node.order, last.get(edge, node.order))
            elif edge not in seen:
                seen.add(edge)
                nodes.append(edge)
    return last


def _walk(
    pending: dict[Node, Any], live: dict[Node, Edges] | None, captured: dict[Node, Any] | None, keep: bool
) -> None:
    """Move the gradients in `pending` along the edges, until only those of leaves are left.

    Without `captured`, an urgent leaf takes its gradient as soon as that is complete.
    """
    ready: list[tuple[float, Node]] = [(node.order, node) for node in pending if node.edges]
    heapify(ready)
    last_uses, is_watched = None, thread.detects_anomalies
    while ready:
        node = heappop(ready)[1]
        if not node.edges:
            gradient = parts = part = None  # so that the leaf can take the memory
            accumulate(node, pending)
            continue
        gradient, hooks = pending.pop(node), node.hooks
        if hooks is not None:
            gradient = hooks.filter(gradient)
        if captured is not None and node in captured:
            captured[node] = gradient
        edges = node.edges if live is None else live[node]
        if not edges:
            continue
        if is_watched:
            parts = watched(node, partial(_apply_with_hooks, node, gradient, edges))
        else:
            parts = node.apply(gradient, edges) if hooks is None else _apply_with_hooks(node, gradient, edges)
        if node.holds_tensors and not keep:
            node.saved = None
        for edge, part in zip(edges, parts):  # noqa: B905 (`strict` would cost a tenth of a small node's time)
            if edge is None or part is None:
                continue
            if part._spec is not edge.spec:
                part = _fit(part, edge, node)
            if edge in pending:
                pending[edge] = pending[edge] + part
                continue
            pending[edge] = part
            if edge.edges:
                heappush(ready, (edge.order, edge))
            elif captured is None and is_urgent(edge):
                last_uses = last_uses or _last_uses([node, *[each for _, each in ready]])
                heappush(ready, (last_uses[edge] + 0.5, edge))


def _apply_with_hooks(node: Node, gradient: Any, edges: Edges) -> Sequence[Any]:
    hooks = node.ensure_hooks()
    if not (hooks.before or hooks.after):
        return node.apply(gradient, edges)
    given = gradient.in_order(node.count_results(gradient)) if node.spec is None else (gradient,)
    given = chain(node.name(), hooks.before, given)
    present = Gradients({position: each for position, each in enumerate(given) if each is not None})
    parts = node.apply(present if node.spec is None else present[0], edges) if present else [None] * len(edges)
    return chain(node.name(), hooks.after, tuple(parts), given)


def _fit(gradient: Tensor, target: Any, source: Node) -> Tensor:
    """Undo the broadcasting and conversion that an operator applied to its input."""
    spec, wanted = gradient._spec, target.spec
    if spec.shape != wanted.shape:
        added = spec.ndim - wanted.ndim
        if added < 0 or any(size not in (1, got) for size, got in zip(wanted.shape, spec.shape[added:], strict=True)):
            raise RuntimeError(f"{source.name()} returned a gradient of {spec} for an input of {wanted}")
        gradient = gradient.sum_to_size(wanted.shape)
    if spec.dtype is not wanted.dtype or spec.device is not wanted.device:
        gradient = aten.real(gradient) if spec.dtype.is_complex and not wanted.dtype.is_complex else gradient
        gradient = gradient.to(wanted.device, wanted.dtype)
    # A conjugate view stays one only on its way through views, so no other rule meets it.
    if gradient._spec.flips and not (source.is_view and (target.is_view or not target.edges)):
        return gradient.clone()
    return gradient
