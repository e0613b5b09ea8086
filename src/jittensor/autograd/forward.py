"""Forward-mode differentiation, as a mode that computes a tangent beside each result. Internal."""

from __future__ import annotations

import functools
import operator as python_operator
from collections.abc import Callable, Sequence
from typing import Any

from jittensor.autograd import rules
from jittensor.autograd.views import Region
from jittensor.core.dtypes import FLOATING
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.forms import other_forms
from jittensor.dispatch.modes import Mode
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import leaves


class ForwardMode(Mode):
    """A base's tangent has the base's layout, so a view's tangent is the same view of it, and writes carry over."""

    def __init__(self) -> None:
        # By the identity of a base, which is kept alive beside its flat tangent.
        self.tangents: dict[int, tuple[Tensor, Tensor]] = {}

    def tangent(self, tensor: Tensor) -> Tensor | None:
        base = tensor if tensor._base is None else tensor._base
        found = self.tangents.get(id(base))
        if found is None:
            return None
        flat = found[1]
        if tensor.dtype is not base.dtype and flat.is_complex():
            flat = aten.view_as_real(flat).view(-1)
        return Region.of(tensor, base).view.of(flat)

    def set_tangent(self, tensor: Tensor, value: Tensor) -> None:
        base = tensor if tensor._base is None else tensor._base
        if id(base) not in self.tangents:
            self.tangents[id(base)] = base, Region.of(base, base).zeros()
        target = self.tangent(tensor)
        assert target is not None
        target.copy_(value if tensor.is_complex() or not value.is_complex() else aten.real(value))

    def handle(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        schema = operator.schema
        values = {argument.name: value for argument, value in zip(schema.arguments, arguments, strict=True)}
        tensors = [argument.name for argument in schema.arguments if argument.type.base == "Tensor"]
        moving = [name for name in tensors if any(self.tangent(each) is not None for each in leaves(values[name]))]
        derivative = rules.derivative_of(operator)
        if schema.is_view or derivative.constants is None or not set(moving) - set(derivative.constants):
            return operator.call(*arguments)
        tangents = {name: self._tangents_or_zeros(values[name]) for name in tensors}
        if schema.is_inplace:
            values[tensors[0]], tangents[tensors[0]] = arguments[0].clone(), tangents[tensors[0]].clone()
        result = operator.call(*arguments)
        results = list(leaves(result))
        if any(each.dtype.category >= FLOATING for each in results):
            computed = _Tangent(operator, derivative, values, tangents, result).compute(moving)
            for each, tangent in zip(results, computed if isinstance(computed, tuple) else (computed,), strict=False):
                if tangent is not None and each.dtype.category >= FLOATING:
                    self.set_tangent(each, tangent)
        return result

    def _tangents_or_zeros(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value and tuple(map(self._tangents_or_zeros, value))
        tangent = self.tangent(value)
        return aten.zeros_like(value) if tangent is None else tangent


class _Tangent:
    """The tangent of one call, by its operator's forward rule."""

    def __init__(
        self,
        operator: Operator,
        derivative: rules.Derivative,
        values: dict[str, Any],
        tangents: dict[str, Any],
        result: Any,
    ) -> None:
        self.operator, self.derivative, self.values, self.tangents = operator, derivative, values, tangents
        self.results = result if len(operator.schema.returns) > 1 else (result,)

    def compute(self, moving: list[str]) -> Any:
        forward, partials = self.derivative.forward, self.derivative.rules
        differentiable = [name for names in partials for name in names]
        missing = set(moving) - {*differentiable, *(self.derivative.constants or ())}
        if forward is None or missing:
            raise NotImplementedError(f"{self.operator.name}: it has no forward-mode derivative")
        if callable(forward):
            return forward(*map(self._look_up, rules.parameters_of(forward)))
        if forward is rules.LINEAR:
            return self._call_with_tangents(differentiable)
        moving = [name for name in moving if name in differentiable]
        if forward is rules.BILINEAR:
            return functools.reduce(python_operator.add, [self._call_with_tangents([name]) for name in moving])
        terms = []
        for name in moving:
            rule, tangent = partials[name,], self.tangents[name].to(self.results[0].dtype).expand(self.results[0].shape)
            terms.append(rule(tangent, *map(self._look_up, rules.parameters_of(rule)[1:])))
        return functools.reduce(python_operator.add, terms)

    def _call_with_tangents(self, names: list[str]) -> Any:
        values = [self.tangents[name] if name in names else value for name, value in self.values.items()]
        if not self.operator.schema.is_inplace:
            return self.operator.call(*values)
        functional = [form for form in other_forms(self.operator) if not form.schema.is_inplace]
        return functional[0].call(*values) if functional else self.operator.call(values[0].clone(), *values[1:])

    def _look_up(self, name: str) -> Any:
        if name in self.values:
            return self.values[name]
        if name.endswith("_tangent"):
            return self.tangents[name.removesuffix("_tangent")]
        if name.endswith("_spec"):
            value = self._look_up(name.removesuffix("_spec"))
            return value._spec if isinstance(value, Tensor) else value and tuple([each._spec for each in value])
        position = rules.result_position(self.operator, name)
        if position is None:
            raise TypeError(f"{self.operator.name}: a rule takes {name!r}, which is neither an argument nor a result")
        return self.results[position]


def jvp(function: Callable[..., Any], primals: Sequence[Tensor], tangents: Sequence[Tensor]) -> tuple[Any, list[Any]]:
    """`function(*primals)`, and the tangent of each tensor in it: None for one that does not depend on the primals."""
    mode = ForwardMode()
    primals = [primal.clone() for primal in primals]
    for primal, tangent in zip(primals, tangents, strict=True):
        mode.set_tangent(primal, tangent)
    with mode:
        result = function(*primals)
    return result, [mode.tangent(each) for each in leaves(result) if isinstance(each, Tensor)]
