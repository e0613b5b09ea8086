"""Reverse mode as a transform: a tape of its own, on wrappers.

When the level ends, each wrapper that is still alive, such as one that the tape saved, turns into a view of its inner
tensor. The backward pass is then plain operator calls, which the outer levels and the plain tape see like any others.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from jittensor.autograd import engine
from jittensor.autograd.function import FunctionCtx, call_function, record_function
from jittensor.autograd.grad_mode import set_grad_enabled
from jittensor.autograd.nodes import AccumulateGrad, Node, Port
from jittensor.autograd.recorder import make_recorder
from jittensor.autograd.trees import map_tree
from jittensor.autograd.views import node_of
from jittensor.autograd.wrappers import (
    Wrapper,
    follow,
    is_view,
    map_operands,
    map_tensors,
    rebinds,
    tensors_of,
    with_written,
)
from jittensor.core.dtypes import FLOATING
from jittensor.core.spec import COMPOSED
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten, layouts, operator
from jittensor.dispatch.modes import Mode, Transform
from jittensor.dispatch.operators import Operator

_clone = operator("clone")


class TrackedTensor(Wrapper):
    __slots__ = ()

    @property
    def _is_batched(self) -> bool:  # type: ignore[override]
        return self._inner._is_batched


class ReverseLevel(Transform):
    """It wraps every new result, so that a tensor made inside the function may be written to."""

    def __init__(self) -> None:
        self.wrappers: list[weakref.ref[TrackedTensor]] = []
        # An outer `no_grad` holds for the outer levels, although this one records.
        self.records_outside = thread.grad_enabled
        self.packers = len(thread.packers)
        # Whether an outer tape may need the derivatives of the backward pass.
        self.is_watched = False

    def wrap(self, inner: Tensor) -> TrackedTensor:
        wrapper = detached(inner, TrackedTensor)
        wrapper._level, wrapper._inner = self, inner
        self.wrappers.append(weakref.ref(wrapper))
        return wrapper

    def unwrap(self, value: Any) -> Any:
        return value._inner if isinstance(value, Wrapper) and value._level is self else value

    def lift(self, value: Any) -> Any:
        """An outer tensor's node is not for this tape."""
        return self.wrap(value) if isinstance(value, Tensor) and value._level is not self else value

    def alias(self, wrapper: TrackedTensor) -> TrackedTensor:
        alias = self.wrap(wrapper._inner)
        alias._storage, alias._counter = wrapper._storage, wrapper._counter
        return alias

    def leaf(self, inner: Tensor) -> TrackedTensor:
        wrapper = self.wrap(inner)
        wrapper._node = AccumulateGrad(wrapper)
        return wrapper

    def takes_whole(self, operator: Operator) -> bool:
        return rebinds(operator)

    def handle(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        if not (thread.grad_enabled and self._any_taped(tensors_of(operator, arguments))):
            return self.run(operator, arguments)
        if rebinds(operator):
            raise RuntimeError(
                f"{operator.schema.name}: this form is not differentiable, but an argument requires grad"
            )
        if len(thread.packers) > self.packers:
            raise NotImplementedError("func: saved-tensor hooks, which checkpoint uses, do not work inside grad or vjp")
        if COMPOSED and (composed := [each for each in tensors_of(operator, arguments) if each._spec.prefix]):
            if self._any_taped(composed):
                raise NotImplementedError(f"func: only dense tensors can be differentiated, not {composed[0]._spec}")
            if layouts.test_for_layouts(operator):  # as on the plain tape, its kernel's steps are recorded
                return self.resumed(layouts.call, operator, arguments)
        if operator.schema.is_inplace and isinstance(target := arguments[0], Tensor) and target._level is not self:
            if target.dtype.category < FLOATING:
                return self.run(operator, arguments)
            raise _captured(operator.schema.name)
        return _recorder(operator)(*map_operands(self.lift, operator, arguments))

    def _any_taped(self, tensors: list[Tensor]) -> bool:
        for tensor in tensors:  # noqa: SIM110 (a generator would double the time)
            if tensor._level is self and node_of(tensor) is not None:
                return True
        return False

    def outside(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.records_outside:
            return function(*arguments)
        with set_grad_enabled(False):
            return function(*arguments)

    def run(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        """A call that this tape does not record."""
        result = self.outside(operator.call, *map_operands(self.unwrap, operator, arguments))
        if operator.written_positions:
            for position in operator.written_positions if rebinds(operator) else ():
                map_tensors(self._refresh, arguments[position])
            return with_written(operator, arguments, result, self.wrap)
        if not is_view(operator):
            return map_tensors(self.wrap, result)
        source = arguments[0]
        if source._level is not self:  # it stays outside, so that a write through it is refused
            return result
        result = map_tensors(self.wrap, result)
        for view in result if isinstance(result, tuple) else (result,):
            follow(view, source, operator)
        return result

    def _refresh(self, wrapper: Any) -> None:
        inner = self.unwrap(wrapper)
        wrapper._spec, wrapper._storage, wrapper._offset = inner._spec, inner._storage, inner._offset

    def apply_function(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        is_taped = thread.grad_enabled and self._any_taped([each for each in args if isinstance(each, Tensor)])
        if is_taped and function.setup_context is None:
            raise RuntimeError(f"{function.__name__}: to be used in a function transform, it must define setup_context")
        result, ctx = self.outside(call_function, function, *map_tree(self.unwrap, (args, kwargs)))
        lifted = tuple(map(self.lift, args))
        results = result if isinstance(result, tuple) else (result,)
        # An input that is returned is the same object here too, as `mark_dirty` needs.
        given = {id(each._inner): each for each in lifted if isinstance(each, Wrapper)}
        wrapped = tuple([given[id(each)] if id(each) in given else self.lift(each) for each in results])
        result = wrapped if isinstance(result, tuple) else wrapped[0]
        if not is_taped:
            return result, ctx
        nodes = [node_of(each) if isinstance(each, Tensor) else None for each in lifted]
        ctx = FunctionCtx(tuple([node is not None for node in nodes]))
        with set_grad_enabled(False):
            self.resumed(function.setup_context, ctx, lifted, result)
        if not all(any(dirty is each for each in args) for dirty in ctx._dirty):
            raise _captured(function.__name__)
        for dirty in ctx._dirty if any(each.requires_grad for each in map(self.unwrap, ctx._dirty)) else ():
            dirty._counter.version -= 1  # an outer tape has counted this write, and saved that count
        self.is_watched = True  # its `backward` may use any tensor
        return record_function(function, ctx, lifted, nodes, result, self), None

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        for wrapper in [reference() for reference in self.wrappers]:
            if wrapper is not None:
                self.is_watched = self.is_watched or wrapper._inner.requires_grad
                _turn_into_inner(wrapper)
        self.wrappers = []


def _captured(name: str) -> RuntimeError:
    return RuntimeError(
        f"{name}: a value that is being differentiated is written to a tensor from outside the function; "
        "make that tensor inside the function, or clone() it there"
    )


def _turn_into_inner(wrapper: Any) -> None:
    inner = wrapper._inner
    wrapper._spec, wrapper._storage, wrapper._offset = inner._spec, inner._storage, inner._offset
    wrapper._counter, wrapper._node, wrapper._base = inner._counter, inner._node, inner._base
    if inner._base is not None:
        wrapper._base_node = inner._base_node
    elif not inner._spec.prefix:
        wrapper._base, wrapper._base_node = inner, inner._node
    for name in ("_level", "_inner", "_is_result"):
        wrapper.__dict__.pop(name, None)
    wrapper.__class__ = Tensor if inner._level is None else inner.__class__
    if inner._level is not None:
        wrapper._level, wrapper._inner = inner._level, inner._inner
        if isinstance(inner._level, ReverseLevel):
            inner._level.wrappers.append(weakref.ref(wrapper))


def _saved_result(result: TrackedTensor) -> Tensor:
    saved = result._level.alias(result)
    saved._is_result = True
    return saved


def _back_on_tape(saved: Tensor, node: Node, position: int) -> Tensor:
    """Only for `autograd.grad` inside the function. Afterwards a saved result has its place on the outer tape."""
    if "_is_result" not in saved.__dict__:
        return saved
    result = saved._level.alias(saved)
    if result._spec.dtype.category >= FLOATING and (node.spec is None or position == 0):
        result._node = Port(node, position, result._spec) if node.spec is None else node
    return result


@cache
def _recorder(operator: Operator) -> Callable[..., Any]:
    """The recorder of the plain tape, for arguments that are all wrappers of one level."""
    return make_recorder(
        operator,
        run=lambda *arguments: tensors_of(operator, arguments)[0]._level.run(operator, arguments),
        clone=lambda self, memory_format: self._level.handle(_clone, (self, memory_format)),
        detached=_saved_result,
        back_on_tape=_back_on_tape,
        PACKING=(),
    )


class _Unrecorded(Mode):
    """Lets rules choose their differentiable formulas, as an outer forward level needs, with no tape seeing them."""

    def handle(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        with set_grad_enabled(False):
            return operator.call(*arguments)


class Pullback:
    """The backward pass of a level. Make it before the level ends, and call it afterwards."""

    def __init__(self, level: ReverseLevel, leaves: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.level, self.primals = level, [level.unwrap(each) for each in leaves]
        self.leaves = [_place_of(each) for each in leaves]
        self.outputs = {at: _place_of(each) for at, each in enumerate(outputs) if level._any_taped([each])}

    def __call__(self, cotangents: Sequence[Tensor], retain_graph: bool, create_graph: bool) -> list[Tensor]:
        cotangents = [cotangents[at] for at in self.outputs]
        found: Sequence[Tensor | None] = [None] * len(self.leaves)
        if cotangents and self.leaves:
            outer = [mode for mode in thread.modes if isinstance(mode, Transform)]
            is_watched = self.level.is_watched or any(mode.hides_gradients for mode in outer)
            records = create_graph and (is_watched or any(each.requires_grad for each in cotangents))
            arguments = tuple(self.outputs.values()), self.leaves, cotangents, retain_graph
            if records or not any(mode.is_forward for mode in outer):
                found = engine.grad(*arguments, create_graph=records, allow_unused=True)
            else:
                with _Unrecorded():
                    found = engine.grad(*arguments, create_graph=True, allow_unused=True)
        return [aten.zeros_like(x) if each is None else each for each, x in zip(found, self.primals, strict=True)]


def _place_of(wrapper: Tensor) -> Tensor:
    """A tensor that keeps a wrapper's place on the tape."""
    place = detached(wrapper)
    place._node = node_of(wrapper)
    return place
