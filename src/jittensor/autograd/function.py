"""Operations whose derivative the user writes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from jittensor.autograd.grad_mode import no_grad
from jittensor.autograd.nodes import Edges, Gradients, Node, Port, freed_error, modified_error
from jittensor.autograd.views import check_writable, node_of, rebase
from jittensor.core.dtypes import FLOATING
from jittensor.core.spec import Spec
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, allocate, detached


class FunctionCtx:
    """What `forward` leaves for `backward`: saved tensors, and any attributes that it sets."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._to_save: tuple[Tensor | None, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._constants: tuple[Tensor, ...] = ()
        self._materializes = True
        self._running: _FunctionNode | None = None

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        if wrong := [each for each in tensors if not isinstance(each, Tensor | None)]:
            raise TypeError(f"save_for_backward: can only save tensors, not {type(wrong[0]).__name__}")
        self._to_save = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        return self._to_save if self._running is None else self._running.unpack()

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Name the inputs that `forward` wrote to. It must return them."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self._constants = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Whether `backward` gets zeros, rather than None, for an output that had no gradient."""
        self._materializes = value


class _FunctionNode(Node):
    __slots__ = ("ctx", "function", "output_specs", "tensor_positions")
    holds_tensors = True
    ctx: FunctionCtx
    function: type[Function]
    output_specs: list[Spec | None]
    tensor_positions: list[int]

    def name(self) -> str:
        return f"{self.function.__name__}Backward"

    def unpack(self) -> tuple[Tensor | None, ...]:
        if self.saved is None:
            raise freed_error(self)
        tensors = []
        for tensor, version, output_position in self.saved:
            if tensor is not None and tensor._counter.version != version:
                raise modified_error(self.name(), tensor, version)
            if output_position is not None:
                tensor = detached(tensor)
                tensor._node = Port(self, output_position, tensor._spec)
            tensors.append(tensor)
        return tuple(tensors)

    def apply(self, gradient: Gradients, edges: Edges) -> Sequence[Any]:
        ctx, count = self.ctx, len(self.ctx.needs_input_grad)
        for position, spec in enumerate(self.output_specs):
            if ctx._materializes and spec is not None and position not in gradient:
                gradient[position] = allocate(spec.new()).zero_()
        # Set only for now, since it closes a cycle.
        ctx._running = self
        try:
            results = self.function.backward(ctx, *gradient.in_order(len(self.output_specs)))
        finally:
            ctx._running = None
        results = results if isinstance(results, tuple) else (results,)
        if len(results) < count or any(extra is not None for extra in results[count:]):
            raise RuntimeError(f"{self.name()} returned {len(results)} gradients for {count} inputs")
        for position, result in enumerate(results):
            if result is not None and not (isinstance(result, Tensor) and position in self.tensor_positions):
                raise RuntimeError(f"{self.name()}: gradient {position} must be None, or a Tensor for a Tensor input")
        return [results[position] for position in self.tensor_positions]


class Function:
    """Subclass it with static methods `forward(ctx, ...)` and `backward(ctx, ...)`, and call `apply`.

    If `setup_context(ctx, inputs, output)` is defined, `forward` takes no `ctx`.
    """

    setup_context: ClassVar[Any] = None

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a subclass of autograd.Function must define forward")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError("a subclass of autograd.Function must define backward to be differentiated")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        if cls.setup_context is not None or kwargs:
            leading = () if cls.setup_context is not None else (None,)
            bound = inspect.signature(cls.forward).bind(*leading, *args, **kwargs)
            if cls.setup_context is not None:
                bound.apply_defaults()
            args, kwargs = bound.args[len(leading) :], bound.kwargs
        nodes = [node_of(each) if isinstance(each, Tensor) else None for each in args]
        ctx = FunctionCtx(tuple([node is not None for node in nodes]))
        with no_grad():
            if cls.setup_context is None:
                result = cls.forward(ctx, *args, **kwargs)
            else:
                result = cls.forward(*args, **kwargs)
                cls.setup_context(ctx, args, result)
        if not (thread.grad_enabled and any(nodes)):
            return result
        positions = [position for position, each in enumerate(args) if isinstance(each, Tensor)]
        node = _FunctionNode(tuple([nodes[position] for position in positions]), None)
        node.ctx, node.function, node.tensor_positions = ctx, cls, positions
        outputs = _attach(node, args, result if isinstance(result, tuple) else (result,))
        return outputs if isinstance(result, tuple) else outputs[0]


def _among(tensor: Any, others: Sequence[Any]) -> bool:
    return any(tensor is other for other in others)


def _attach(node: _FunctionNode, inputs: tuple[Any, ...], results: tuple[Any, ...]) -> tuple[Any, ...]:
    ctx, name = node.ctx, node.function.__name__
    if not all(_among(tensor, results) and _among(tensor, inputs) for tensor in ctx._dirty):
        raise RuntimeError(f"{name}: a tensor marked dirty must be both an input and an output")
    node.output_specs = [each._spec if isinstance(each, Tensor) else None for each in results]
    outputs, differentiable = [], {}
    for position, result in enumerate(results):
        output = result
        if isinstance(result, Tensor):
            is_dirty = _among(result, ctx._dirty)
            if is_dirty:
                check_writable(name, result)
                result._counter.version += 1
            else:
                output = detached(result)
            if result.dtype.category >= FLOATING and not _among(result, ctx._constants):
                rebase(output, Port(node, position, result._spec))
                if is_dirty or not _among(result, inputs):
                    differentiable[id(result)] = position
        outputs.append(output)
    node.saved = []
    for tensor in ctx._to_save:
        output_position = differentiable.get(id(tensor))
        kept = tensor if tensor is None or output_position is None else detached(tensor)
        node.saved.append((kept, None if tensor is None else tensor._counter.version, output_position))
    ctx._to_save = ctx._dirty = ctx._constants = ()
    return tuple(outputs)


class _SecondDerivative(Node):
    __slots__ = ()

    def apply(self, gradient: Any, edges: Edges) -> Sequence[Any]:
        raise RuntimeError("trying to differentiate twice a function that was marked with @once_differentiable")


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Run a `backward` method without recording it. Differentiating its results is then an error."""

    @functools.wraps(backward)
    def wrapper(ctx: FunctionCtx, *gradients: Any) -> Any:
        with no_grad():
            results = backward(ctx, *gradients)
        if not thread.grad_enabled:
            return results
        sources = [node_of(each) for each in gradients if each is not None] + list(ctx._running.edges)  # type: ignore[union-attr]
        outputs = [
            None if each is None else detached(each) for each in (results if isinstance(results, tuple) else (results,))
        ]
        for output in outputs:
            if output is not None:
                output._node = _SecondDerivative(tuple(sources), output._spec)
        return tuple(outputs)

    return wrapper
