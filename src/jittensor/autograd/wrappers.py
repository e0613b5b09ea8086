"""Tensors that stand in for others within one level of a transform.

A level is a mode. It takes the `_inner` tensors out of its own wrappers, and passes the call on to the levels that were
entered before it. It leaves all other tensors alone, which is why nested transforms cannot be confused.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn, Self

from jittensor.autograd.views import node_of
from jittensor.core.tensor import Tensor
from jittensor.dispatch.operators import Operator

# These change which memory a tensor stands for, without an operator that a level would see.
_REBINDING = ("resize_", "set_")
# Their results share memory with their inputs, but no derivative.
UNLINKED_VIEWS = ("detach", "view.dtype")


class Wrapper(Tensor):
    __slots__ = ()
    _inner: Tensor

    @property
    def requires_grad(self) -> bool:
        """At this level or an outer one, so that an operator keeps what any of their derivatives needs."""
        return node_of(self) is not None or self._inner.requires_grad

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        self.requires_grad_(value)

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        raise RuntimeError("data: it cannot be assigned to inside a function transform; use copy_()")

    def _become(self, view: Any) -> None:
        super()._become(view)
        self._inner = view._inner

    def detach_(self) -> Self:
        super().detach_()
        self._inner = self._inner.detach()
        return self

    def backward(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise RuntimeError("backward: it cannot be called inside a function transform; use func.grad or func.vjp")

    def as_subclass(self, cls: Any) -> NoReturn:
        raise NotImplementedError("as_subclass: it is not supported inside a function transform")

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.detach().clone()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._inner!r})"


def across_batches(tensor: Tensor) -> Tensor:
    """The values of all samples at once, for a kernel that reads data to choose a path that must suit them all."""
    if tensor._level is None:
        return tensor
    tensor = tensor.detach()
    while isinstance(tensor, Wrapper):
        tensor = tensor._inner
    return tensor


@cache
def is_view(operator: Operator) -> bool:
    return operator.schema.is_view


@cache
def rebinds(operator: Operator) -> bool:
    return operator.schema.is_out or operator.entry.name in _REBINDING


def follow(view: Tensor, source: Tensor, operator: Operator) -> None:
    """Make one wrapper a view of another, as their inner tensors are."""
    view._counter = source._counter
    if operator.name not in UNLINKED_VIEWS:
        base = source if source._base is None else source._base
        view._storage, view._base, view._base_node = source._storage, base, base._node


def tensors_of(operator: Operator, arguments: tuple[Any, ...]) -> list[Tensor]:
    found = []
    for position in operator.tensor_positions:
        value = arguments[position]
        if isinstance(value, Tensor):
            found.append(value)
        elif value is not None:
            found += [each for each in value if each is not None]
    return found


def map_tensors(function: Callable[[Any], Any], value: Any) -> Any:
    """Over the arguments or the results of an operator."""
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, tuple | list):
        return tuple([function(each) if isinstance(each, Tensor) else map_tensors(function, each) for each in value])
    return value


def map_operands(function: Callable[[Any], Any], operator: Operator, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    values = list(arguments)
    for position in operator.tensor_positions:
        values[position] = map_tensors(function, values[position])
    return tuple(values)


def with_written(operator: Operator, arguments: tuple[Any, ...], result: Any, wrap: Callable[[Any], Any]) -> Any:
    """The results of an operator that writes: each is the argument that it names, or else new and wrapped."""
    schema = operator.schema
    by_alias = {schema.arguments[position].alias: arguments[position] for position in operator.written_positions}
    pairs = zip(schema.returns, result if len(schema.returns) > 1 else (result,), strict=False)
    found = [by_alias[declared.alias] if declared.alias else map_tensors(wrap, value) for declared, value in pairs]
    return tuple(found) if len(found) > 1 else found[0] if found else None
