"""Forward-mode differentiation, as a mode that computes a tangent beside each result. Internal."""

from __future__ import annotations

import functools
import operator as python_operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jittensor.autograd import rules
from jittensor.autograd.function import FunctionCtx, call_function
from jittensor.autograd.views import Region
from jittensor.autograd.wrappers import UNLINKED_VIEWS, is_view, map_tensors, tensors_of
from jittensor.core.dtypes import FLOATING
from jittensor.core.spec import Spec
from jittensor.core.state import thread
from jittensor.core.storage import VersionCounter
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.dispatch.forms import inplace_by, other_forms
from jittensor.dispatch.modes import Transform
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import leaves

# Tangents of dead tensors are dropped once this many elements have been added, or as many as were alive before.
_SWEEP_AFTER = 1 << 20
_ENTRY_COST = 256
_derivative_of = functools.cache(rules.derivative_of)


class _LinkedCounter:
    """Counts the same writes as another counter, under an identity of its own."""

    __slots__ = ("counter",)

    def __init__(self, counter: VersionCounter) -> None:
        object.__setattr__(self, "counter", counter.counter if isinstance(counter, _LinkedCounter) else counter)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.counter, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.counter, name, value)


def without_tangents(alias: Tensor) -> Tensor:
    """Part a new alias from the tangents of its memory, at every level."""
    alias._counter = _LinkedCounter(alias._counter)  # type: ignore[assignment]
    return alias


class _Entry(NamedTuple):
    """The tangent of the elements that a spec and an offset pick from some memory. The others have none."""

    spec: Spec
    offset: int
    tangent: Tensor

    def is_of(self, tensor: Tensor) -> bool:
        return tensor._spec is self.spec and tensor._offset == self.offset

    def flat(self, tensor: Tensor) -> tuple[Region, Tensor]:
        """A copy of the tangent, laid out as the memory is and long enough to hold that of `tensor`."""
        region = Region(tensor._spec, tensor._offset, self.spec, self.offset)
        flat, tangent = region.zeros(self.tangent), self.tangent
        if self.spec.is_expanded:
            tangent = tangent * (1 / _repeats(self.spec))
        region.base.add(flat, tangent)
        return region, flat


def _repeats(spec: Spec) -> int:
    return functools.reduce(
        python_operator.mul, [n for n, step in zip(spec.shape, spec.strides, strict=True) if not step]
    )


class ForwardMode(Transform):
    """Tangents belong to version counters, which a tensor shares with its views and with what a tape saves of it.

    A tangent is never written to, so several may share memory.
    """

    is_forward = True

    def __init__(self) -> None:
        self.entries: dict[VersionCounter, _Entry] = {}
        self.credit = _SWEEP_AFTER

    def tangent(self, tensor: Tensor) -> Tensor | None:
        entry = self.entries.get(tensor._counter)
        if entry is None or entry.is_of(tensor):
            return entry and entry.tangent
        spec, whole = tensor._spec, entry.spec
        _refuse_composed(spec)
        skip = (tensor._offset - entry.offset) // spec.dtype.itemsize
        is_inside = (
            spec.dtype is whole.dtype and not (spec.flips or whole.flips) and 0 <= skip <= whole.extent - spec.extent
        )
        if not (is_inside and whole.is_dense):
            region, flat = entry.flat(tensor)
            return region.view.of(flat)
        if entry.tangent._spec.strides != whole.strides or entry.tangent._spec.flips:
            # Grad mode may be off for this one use, but the copy is kept.
            previous, thread.grad_enabled = thread.grad_enabled, True
            try:
                laid_out = entry.tangent.new_empty_strided(whole.shape, whole.strides).copy_(entry.tangent)
            finally:
                thread.grad_enabled = previous
            self.entries[tensor._counter] = entry = entry._replace(tangent=laid_out)
        return private.restride(entry.tangent, spec.shape, spec.strides, skip)

    def set_tangent(self, tensor: Tensor, value: Tensor) -> None:
        spec = tensor._spec
        _refuse_composed(spec)
        if value._spec is not spec:
            value = aten.real(value) if value.is_complex() and not tensor.is_complex() else value
            value = value.to(spec.device, spec.dtype)
            value = value if value.shape == spec.shape else value.expand(spec.shape)
        entry = self.entries.get(tensor._counter)
        if entry is None or entry.is_of(tensor):
            entry = _Entry(spec, tensor._offset, value)
        else:
            region, flat = entry.flat(tensor)
            if spec.is_expanded:  # only `fill_` writes to such a tensor
                region.view.of(flat).zero_()
            else:
                region.view.of(flat).copy_(value)
            entry = _Entry(Spec.of(flat.shape, flat.dtype, flat.device), region.start, flat)
        self.entries[tensor._counter] = entry
        self.credit -= entry.spec.numel + _ENTRY_COST
        if self.credit < 0:
            self._sweep()

    def _sweep(self) -> None:
        """Counters cannot be referred to weakly, so this finds those that only the table refers to."""
        self.entries[VersionCounter()] = next(iter(self.entries.values()))
        counts = [(counter, sys.getrefcount(counter)) for counter in self.entries]
        self.entries = {counter: self.entries[counter] for counter, count in counts if count > counts[-1][1]}
        self.credit = max(_SWEEP_AFTER, sum([entry.spec.numel + _ENTRY_COST for entry in self.entries.values()]))

    def is_moving(self, value: Any) -> bool:
        return any(isinstance(each, Tensor) and each._counter in self.entries for each in leaves(value))

    def handle(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        schema = operator.schema
        if is_view(operator):
            result = operator.call(*arguments)
            return without_tangents(result) if operator.name in UNLINKED_VIEWS else result
        if not any(each._counter in self.entries for each in tensors_of(operator, arguments)):
            return operator.call(*arguments)
        derivative = _derivative_of(operator)
        moving = self._moving_names(operator, derivative, arguments)
        if not moving:
            result = operator.call(*arguments)
            if schema.is_inplace and self.is_moving(result):  # it was overwritten
                self.set_tangent(result, aten.zeros_like(result))
            return result
        values = {argument.name: value for argument, value in zip(schema.arguments, arguments, strict=True)}
        tangents = _Tangents(self, dict(values))
        if schema.is_inplace and isinstance(arguments[0], Tensor) and derivative.forward is not rules.LINEAR:
            functional = _functional_form(operator)
            if (
                functional
                and thread.grad_enabled
                and any(each.requires_grad for each in tensors_of(operator, arguments))
            ):
                # The copy that the tape makes of a target would have no tangent.
                return self.resumed(inplace_by(functional), *arguments)
            overwritten = [name for name, x in values.items() if getattr(x, "_counter", None) is arguments[0]._counter]
            values |= {name: values[name].clone() for name in overwritten}
        result = operator.call(*arguments)
        results = leaves(result)
        if any(isinstance(each, Tensor) and each.dtype.category >= FLOATING for each in results):
            computed = _Tangent(operator, derivative, values, tangents, result).compute(moving)
            for each, tangent in zip(results, computed if isinstance(computed, tuple) else (computed,), strict=False):
                if tangent is not None and each.dtype.category >= FLOATING:
                    self.set_tangent(each, tangent)
        return result

    def _moving_names(self, operator: Operator, derivative: rules.Derivative, arguments: tuple[Any, ...]) -> list[str]:
        """The arguments whose tangents reach the result."""
        if derivative.constants is None:
            return []
        declared = operator.schema.arguments
        names = [
            declared[position].name for position in operator.tensor_positions if self.is_moving(arguments[position])
        ]
        return [name for name in names if name not in derivative.constants]

    def apply_function(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        tangents = [self.tangent(each) if isinstance(each, Tensor) else None for each in args]
        inputs = [each for each in args if isinstance(each, Tensor)]
        versions = {id(each): each._version for each in inputs}
        result, ctx = call_function(function, args, kwargs)
        if all(each is None for each in tangents):
            return result, ctx
        if function.setup_context is not None:
            ctx = FunctionCtx(tuple([isinstance(each, Tensor) and each.requires_grad for each in args]))
            function.setup_context(ctx, args, result)
        elif ctx is None or any(mode.is_forward for mode in thread.modes if isinstance(mode, Transform)):
            raise RuntimeError(f"{function.__name__}: to be used in nested transforms, it must define setup_context")
        for position, each in enumerate(args):
            if isinstance(each, Tensor) and tangents[position] is None and ctx._materializes:
                tangents[position] = aten.zeros_like(each)
        outputs = list(result) if isinstance(result, tuple) else [result]
        found = _call_jvp(function, ctx, [None if each is None else each.clone() for each in tangents], len(outputs))
        for position, (output, tangent) in enumerate(zip(outputs, found, strict=True)):
            if tangent is None or not isinstance(output, Tensor) or output.dtype.category < FLOATING:
                continue
            if tangent.shape != output.shape:
                raise RuntimeError(f"{function.__name__}: jvp gave a tangent of {tangent._spec} for {output._spec}")
            is_dirty = any(output is each for each in inputs) and output._version != versions[id(output)]
            if not is_dirty and any(output._counter is each._counter for each in inputs):
                outputs[position] = output = output.clone()  # a view of an input would share its tangent
            self.set_tangent(output, tangent.clone())
        return tuple(outputs) if isinstance(result, tuple) else outputs[0], None


def _call_jvp(function: Any, ctx: FunctionCtx, tangents: list[Any], count: int) -> tuple[Any, ...]:
    ctx._is_in_jvp = True
    try:
        found = function.jvp(ctx, *tangents)
    finally:
        ctx._is_in_jvp, ctx._for_forward = False, ()
    found = found if isinstance(found, tuple) else (found,)
    if len(found) != count or not all(isinstance(each, Tensor | None) for each in found):
        raise RuntimeError(f"{function.__name__}: jvp must return a Tensor or None for each of {count} outputs")
    return found


def _refuse_composed(spec: Spec) -> None:
    if spec.prefix:
        raise NotImplementedError(f"forward mode does not support a tangent for {spec}")


@functools.cache
def _functional_form(operator: Operator) -> Operator | None:
    return next((form for form in other_forms(operator) if not (form.schema.is_inplace or form.is_implicit)), None)


class _Tangents(dict[str, Any]):
    """Each argument's tangent, or zeros, found when a rule asks for it."""

    def __init__(self, mode: ForwardMode, values: dict[str, Any]) -> None:
        self.mode, self.arguments = mode, values

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, map_tensors(self._of, self.arguments[name]))

    def _of(self, tensor: Tensor) -> Tensor:
        tangent = self.mode.tangent(tensor)
        return aten.zeros_like(tensor) if tangent is None else tangent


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
        missing = set(moving) - set(differentiable)
        if forward is None or missing:
            raise NotImplementedError(f"{self.operator.name}: it has no forward-mode derivative")
        if callable(forward):
            return forward(*map(self._look_up, rules.parameters_of(forward)))
        if forward is rules.LINEAR:
            return self._call_with_tangents(differentiable)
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
