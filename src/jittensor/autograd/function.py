"""Operations whose derivative the user writes."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from jittensor.autograd.anomaly import note_call
from jittensor.autograd.grad_mode import no_grad
from jittensor.autograd.nodes import Edges, Gradients, Node, Port, SealedPort, freed_error, modified_error
from jittensor.autograd.packing import Packed
from jittensor.autograd.views import check_writable, node_of, rebase
from jittensor.core.dtypes import FLOATING
from jittensor.core.spec import Spec
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, allocate, detached, make_view
from jittensor.dispatch.modes import ENTERED, Transform

__all__ = ["Function", "FunctionCtx", "once_differentiable"]


class FunctionCtx:
    """What `forward` leaves for `backward`: saved tensors, and any attributes that it sets."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._to_save: tuple[Tensor | None, ...] = ()
        self._for_forward: tuple[Tensor | None, ...] = ()
        self._is_in_jvp = False
        self._dirty: tuple[Tensor, ...] = ()
        self._constants: tuple[Tensor, ...] = ()
        self._materializes = True
        # Weak, since the node refers to this.
        self._node: Callable[[], _FunctionNode | None] = lambda: None

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        if wrong := [each for each in tensors if not isinstance(each, Tensor | None)]:
            raise TypeError(f"save_for_backward: can only save tensors, not {type(wrong[0]).__name__}")
        self._to_save = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Name the tensors that are `saved_tensors` in `jvp`."""
        if wrong := [each for each in tensors if not isinstance(each, Tensor | None)]:
            raise TypeError(f"save_for_forward: can only save tensors, not {type(wrong[0]).__name__}")
        self._for_forward = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        if self._is_in_jvp:
            return self._for_forward
        node = self._node()
        return self._to_save if node is None else node.unpack()

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Name the inputs that `forward` wrote to. It must return them."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self._constants = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Whether `backward` gets zeros, rather than None, for an output that had no gradient."""
        self._materializes = value


class _FunctionNode(Node):
    __slots__ = ("__weakref__", "ctx", "function", "level", "output_specs", "tensor_positions")
    holds_tensors = True
    ctx: FunctionCtx
    function: type[Function]
    level: Transform | None  # whose tape it is on
    output_specs: list[Spec | None]
    tensor_positions: list[int]

    def name(self) -> str:
        return f"{self.function.__name__}Backward"

    def __getattr__(self, name: str) -> Any:
        """In PyTorch, `grad_fn` is the `ctx`."""
        return getattr(object.__getattribute__(self, "ctx"), name)

    def count_results(self, gradient: Any) -> int:
        return len(self.output_specs)

    def unpack(self) -> tuple[Tensor | None, ...]:
        if self.saved is None:
            raise freed_error(self)
        tensors = []
        for tensor, version, output_position in self.saved:
            if isinstance(tensor, Packed):
                tensor = tensor.unpack()
            elif tensor is not None and tensor._counter.version != version:
                raise modified_error(self.name(), tensor, version)
            if output_position is not None and (self.level is None or tensor._level is self.level):
                tensor = _alias(tensor)
                tensor._node = Port(self, output_position, tensor._spec)
            tensors.append(tensor)
        return tuple(tensors)

    def apply(self, gradient: Gradients, edges: Edges) -> Sequence[Any]:
        ctx, count = self.ctx, len(self.ctx.needs_input_grad)
        for position, spec in enumerate(self.output_specs):
            if ctx._materializes and spec is not None and position not in gradient:
                gradient[position] = allocate(spec.new()).zero_()
        backward = self.function.vjp or self.function.backward
        results = backward(ctx, *gradient.in_order(len(self.output_specs)))
        results = results if isinstance(results, tuple) else (results,)
        if len(results) < count or any(extra is not None for extra in results[count:]):
            raise RuntimeError(f"{self.name()} returned {len(results)} gradients for {count} inputs")
        for position, result in enumerate(results):
            if result is not None and not (isinstance(result, Tensor) and position in self.tensor_positions):
                raise RuntimeError(f"{self.name()}: gradient {position} must be None, or a Tensor for a Tensor input")
        return [results[position] for position in self.tensor_positions]


class Function:
    """Subclass it with static methods `forward(ctx, ...)` and `backward(ctx, ...)`, and call `apply`.

    If `setup_context(ctx, inputs, output)` is defined, `forward` takes no `ctx`. Forward mode needs
    `jvp(ctx, *tangents)`. `vmap` loops, unless there is `vmap(info, in_dims, *args)` or `generate_vmap_rule` is true.
    """

    setup_context: ClassVar[Any] = None
    vmap: ClassVar[Any] = None
    generate_vmap_rule: ClassVar[bool] = False
    vjp: ClassVar[Any] = None  # another name for `backward`

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a subclass of autograd.Function must define forward")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError("a subclass of autograd.Function must define backward to be differentiated")

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        raise NotImplementedError("a subclass of autograd.Function must define jvp to be used in forward mode")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        if cls.setup_context is not None or kwargs:
            leading = () if cls.setup_context is not None else (None,)
            bound = inspect.signature(cls.forward).bind(*leading, *args, **kwargs)
            if cls.setup_context is not None:
                bound.apply_defaults()
            args, kwargs = bound.args[len(leading) :], bound.kwargs
        return call_function(cls, args, kwargs)[0]


def call_function(function: type[Function], args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """Give a call to the innermost transform, or else to the tape. Returns what `Transform.apply_function` does."""
    stack = thread.modes
    for position in reversed(range(len(stack))) if stack else ():
        if isinstance(stack[position], Transform):
            level = stack.pop(position)
            try:
                return level.apply_function(function, args, kwargs)
            finally:
                stack.insert(position, level)
    nodes = [node_of(each) if isinstance(each, Tensor) else None for each in args]
    ctx = FunctionCtx(tuple([node is not None for node in nodes]))
    with no_grad():
        if function.setup_context is None:
            result = function.forward(ctx, *args, **kwargs)
        else:
            result = function.forward(*args, **kwargs)
            function.setup_context(ctx, args, result)
    if thread.grad_enabled and any(nodes):
        return record_function(function, ctx, args, nodes, result), ctx
    kept = [_off_tape(each, ctx) for each in (result if isinstance(result, tuple) else (result,))]
    return tuple(kept) if isinstance(result, tuple) else kept[0], ctx


def record_function(
    function: type[Function],
    ctx: FunctionCtx,
    args: tuple[Any, ...],
    nodes: list[Node | None],
    result: Any,
    level: Transform | None = None,
) -> Any:
    """The result of `forward`, on the tape."""
    positions = [position for position, each in enumerate(args) if isinstance(each, Tensor)]
    node = _FunctionNode(tuple([nodes[position] for position in positions]), None)
    node.ctx, node.function, node.tensor_positions, node.level = ctx, function, positions, level
    ctx._node = weakref.ref(node)
    dirty = ctx._dirty
    outputs = _attach(node, args, result if isinstance(result, tuple) else (result,))
    if thread.detects_anomalies:
        note_call(node.order + 1, outputs, dirty)
    return outputs if isinstance(result, tuple) else outputs[0]


def _alias(tensor: Tensor) -> Tensor:
    """The same elements, off the tape that the tensor is on: the plain one, or that of a transform."""
    return detached(tensor) if tensor._level is None else tensor._level.alias(tensor)


def _among(tensor: Any, others: Sequence[Any]) -> bool:
    return any(tensor is other for other in others)


def _off_tape(result: Any, ctx: FunctionCtx) -> Any:
    is_taped = isinstance(result, Tensor) and result.requires_grad and not _among(result, ctx._dirty)
    return detached(result) if is_taped else result


def _output(node: _FunctionNode, position: int, result: Tensor, inputs: tuple[Any, ...]) -> Tensor:
    """What the caller gets for one of the tensors that `forward` returned."""
    ctx = node.ctx
    is_differentiable = result.dtype.category >= FLOATING and not _among(result, ctx._constants)
    if _among(result, ctx._dirty):
        check_writable(node.function.__name__, result)
        result._counter.version += 1
        result._counter.writer = node.function.__name__
        if is_differentiable:
            rebase(result, Port(node, position, result._spec))
        elif result._base is None:
            result._node = None
        return result
    if not is_differentiable:
        return _alias(result)
    viewed = [each for each in inputs if isinstance(each, Tensor) and each._storage is result._storage]
    output = _alias(result)
    if viewed:
        view = make_view(viewed[0], result._spec, result._offset)
        output._counter, output._base, output._base_node = view._counter, view._base, view._base_node
    output._node = (SealedPort if viewed else Port)(node, position, result._spec)
    return output


def _attach(node: _FunctionNode, inputs: tuple[Any, ...], results: tuple[Any, ...]) -> tuple[Any, ...]:
    ctx, name = node.ctx, node.function.__name__
    if not all(_among(tensor, results) and _among(tensor, inputs) for tensor in ctx._dirty):
        raise RuntimeError(f"{name}: a tensor marked dirty must be both an input and an output")
    node.output_specs = [each._spec if isinstance(each, Tensor) else None for each in results]
    outputs, differentiable = list(results), {}
    for position, result in enumerate(results):
        if isinstance(result, Tensor):
            outputs[position] = output = _output(node, position, result, inputs)
            if output.requires_grad and (output is result or not _among(result, inputs)):
                differentiable[id(result)] = position
    node.saved = []
    for tensor in ctx._to_save:
        output_position = differentiable.get(id(tensor))
        kept: Any = tensor if tensor is None or output_position is None else _alias(tensor)
        if thread.packers and kept is not None and node.level is None:
            kept = Packed(kept)
        node.saved.append((kept, None if tensor is None else tensor._counter.version, output_position))
    ctx._to_save = ctx._dirty = ctx._constants = ()
    if not any(mode.is_forward for mode in ENTERED if isinstance(mode, Transform)):
        ctx._for_forward = ()  # an output that was marked dirty would form a cycle
    return tuple(outputs)


_TWICE = "trying to differentiate twice a function that was marked with @once_differentiable"


class _SecondDerivative(Node):
    __slots__ = ()

    def apply(self, gradient: Any, edges: Edges) -> Sequence[Any]:
        raise RuntimeError(_TWICE)


class _Undifferentiable(Function):
    """Puts that error on the tapes of transforms too, for a result that depends on `sources`."""

    generate_vmap_rule = True

    @staticmethod
    def forward(result: Tensor, *sources: Tensor | None) -> Tensor:
        return result.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise RuntimeError(_TWICE)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        return tangents[0]


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Run a `backward` method without recording it. Differentiating its results is then an error."""

    @functools.wraps(backward)
    def wrapper(ctx: FunctionCtx, *gradients: Any) -> Any:
        with no_grad():
            results = backward(ctx, *gradients)
        if not thread.grad_enabled:
            return results
        results, node = results if isinstance(results, tuple) else (results,), ctx._node()
        assert node is not None
        if node.level is not None or any(isinstance(mode, Transform) for mode in thread.modes):
            used = (*gradients, *ctx.saved_tensors)
            return tuple([None if each is None else _Undifferentiable.apply(each, *used) for each in results])
        sources = (*[node_of(each) for each in gradients if each is not None], *node.edges)
        outputs = [None if each is None else detached(each) for each in results]
        for output in outputs:
            if output is not None:
                output._node = _SecondDerivative(sources, output._spec)
        return tuple(outputs)

    return wrapper
