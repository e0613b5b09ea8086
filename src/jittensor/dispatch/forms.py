"""Kernels for the in-place, out and functional forms that a declaration leaves to another form of its operator."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jittensor.core import dtypes
from jittensor.core.promotion import can_cast
from jittensor.core.spec import Spec
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import keys, table
from jittensor.dispatch.catalog import declaration_error
from jittensor.dispatch.conversions import default_of
from jittensor.dispatch.overlap import separated
from jittensor.dispatch.plan import Buffer, Plan
from jittensor.dispatch.planning import leaves, map_leaves
from jittensor.schema.signature import functional_name
from jittensor.schema.variants import same_inputs

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator

Kernel = Callable[..., Any]


def casts_with_type_error(composite: Kernel) -> Kernel:
    """Marks the composite of an operator that raises TypeError for an `out` that its result cannot be cast to."""
    composite.__dict__["cast_error"] = TypeError
    return composite


def other_forms(operator: Operator) -> list[Operator]:
    """The functional and in-place forms, in that order, but for `operator` itself."""
    name = functional_name(operator.entry.name)
    candidates = table.overloads(name) + table.overloads(f"__i{name[2:]}" if name.endswith("__") else name + "_")
    return [
        each
        for each in candidates
        if each is not operator and not each.schema.is_out and same_inputs(each.schema, operator.schema)
    ]


def source_of(operator: Operator) -> Operator:
    writes_inputs = any(each.is_write and not each.is_out for each in operator.schema.arguments)
    for candidate in other_forms(operator):
        if candidate.entry.dispatch or (operator.schema.is_out and not (candidate.schema.is_inplace or writes_inputs)):
            return candidate
    raise declaration_error(operator.entry, "it has no kernel, and no other form of it has one")


def kernels_of(operator: Operator, source: Operator) -> dict[str, Kernel]:
    if source.alias_of is not None and (twin := _same_form(operator, source.alias_of)) is not None:
        return {keys.IMPLICIT: twin.call}
    if source.schema.is_inplace:
        if operator.schema.is_out:
            return {keys.IMPLICIT: _out(operator, source, _on_copies(source, 1))}
        return {keys.IMPLICIT if source.is_implicit else keys.EXPLICIT: functional_by(source)}
    if operator.schema.is_out:
        return {keys.IMPLICIT: _out(operator, source, lambda *arguments: source.call(*arguments))}
    if source.schema.is_view:
        return {keys.IMPLICIT: _inplace_view(source)}
    if "pointwise" in source.entry.tags and keys.META in source.backends:
        planned = [key for key in source.backends if key in keys.DENSE]
        return {key: _inplace_meta(source) if key == keys.META else _inplace_planner(source, key) for key in planned}
    return {keys.IMPLICIT if source.is_implicit else keys.EXPLICIT: inplace_by(source)}


def _same_form(operator: Operator, functional: Operator) -> Operator | None:
    """The form of `functional` that writes as `operator` does, if it has one."""
    for each in table.overloads(functional.entry.name + "_" * operator.schema.is_inplace):
        if each.written_positions == operator.written_positions and same_inputs(each.schema, functional.schema):
            return each
    return None


def _copy(target: Tensor, source: Tensor) -> Tensor:
    return table.operator("copy_").call(target, source, False)


def _assign(target: Tensor, source: Tensor) -> Tensor:
    return table.operator("jittensor::assign_").call(target, source)


def _clone(source: Tensor) -> Tensor:
    return table.operator("clone").call(source, None)


def _check_fits(result: Spec, target: Spec, cast_error: type[Exception] = RuntimeError) -> None:
    if result.shape != target.shape:
        raise RuntimeError(f"output with shape {list(target.shape)} doesn't match the result's {list(result.shape)}")
    if not can_cast(result.dtype, target.dtype):
        raise cast_error(f"result type {result.dtype.name} can't be cast to the output type {target.dtype.name}")


def functional_by(inplace: Operator) -> Kernel:
    if inplace.schema.returns and len(inplace.written_positions) == 1:
        return lambda self, *others: inplace.call(_clone(self), *others)
    return _on_copies(inplace, len(inplace.written_positions))


def _on_copies(inplace: Operator, returned: int) -> Kernel:
    """Calls an operator on copies of what it writes to, and returns the first so many of them."""
    positions = inplace.written_positions

    def kernel(*given: Any) -> Any:
        arguments = [map_leaves(_clone, each) if place in positions else each for place, each in enumerate(given)]
        inplace.call(*arguments)
        return arguments[0] if returned == 1 else tuple([arguments[place] for place in positions])

    return kernel


def inplace_by(functional: Operator) -> Kernel:
    typed = [place for place, argument in enumerate(functional.schema.arguments[1:]) if argument.name == "dtype"]

    def kernel(self: Tensor, *others: Any) -> Tensor:
        for place in typed:
            if others[place] not in (None, self.dtype):
                raise RuntimeError(f"dtype {others[place].name} differs from that of self, {self.dtype.name}")
        # The tape may save the input, which is about to change.
        is_taped = thread.grad_enabled and any(each.requires_grad for each in _tensors((self, *others)))
        result = functional.call(_clone(self) if is_taped else self, *others)
        _check_fits(result._spec, self._spec)
        return _assign(self, result) if self._spec.prefix else _copy(self, result)

    return kernel


def _inplace_meta(functional: Operator) -> Kernel:
    return lambda self, *others: _check_fits(functional.kernel(keys.META)(self, *others), self)


def _inplace_planner(functional: Operator, key: str) -> Kernel:
    def planner(plan: Plan, self: Buffer, *others: Any) -> None:
        specs = [each.spec if isinstance(each, Buffer) else each for each in others]
        result = functional.kernel(keys.META)(self.spec, *specs)
        out = self if result.dtype is self.dtype else plan.allocate(result)
        functional.kernel(key)(plan, out, self, *others)
        if out is not self:
            plan.copy(self, out)

    return planner


def _inplace_view(view: Operator) -> Kernel:
    def kernel(self: Tensor, *others: Any) -> Tensor:
        self._become(view.call(self, *others))
        return self

    return kernel


def _tensors(arguments: tuple[Any, ...]) -> list[Tensor]:
    return [each for each in leaves(arguments) if isinstance(each, Tensor)]


def _out(operator: Operator, source: Operator, compute: Kernel) -> Kernel:
    names = [argument.name for argument in operator.schema.arguments]
    out_names = [argument.name for argument in operator.schema.arguments if argument.is_out]
    is_pointwise = "pointwise" in source.entry.tags
    declared = source.source or source
    markable = [key for key in (keys.META, keys.IMPLICIT, keys.EXPLICIT) if key in declared.backends]
    keeps_dtype = any(getattr(declared.kernel(key), "keeps_dtype", False) for key in markable)
    gives_truths = any(getattr(declared.kernel(key), "gives_truths", False) for key in markable)
    cast_errors = [error for key in markable if (error := getattr(declared.kernel(key), "cast_error", None))]

    def kernel(*arguments: Any) -> Any:
        given = dict(zip(names, arguments, strict=True))
        outs = [given.pop(name) for name in out_names]
        inputs, targets = _tensors(tuple(given.values())), _tensors(tuple(outs))
        if thread.grad_enabled and any(each.requires_grad for each in inputs + targets):
            raise RuntimeError("out= does not support automatic differentiation, but an argument requires grad")
        if is_pointwise:
            for tensor in inputs:
                if tensor._storage is targets[0]._storage and not tensor._spec.prefix:
                    separated(targets[0], tensor, is_pointwise)
        if len(outs) == 1 and targets and not keeps_dtype:
            dtype = targets[0].dtype
            if (wanted := given.get("dtype", given.get("out_dtype"))) not in (None, dtype):
                raise RuntimeError(f"dtype {wanted.name} differs from that of out, {dtype.name}")
            given |= {"dtype": dtype, "out_dtype": dtype, "device": targets[0].device}
        results = compute(*[given.get(each.name, default_of(each)) for each in source.schema.arguments])
        if gives_truths:
            if targets[0].dtype not in (dtypes.bool, dtypes.uint8):
                raise RuntimeError(f"expected out of dtype bool or uint8, but it is {targets[0].dtype.name}")
            results = results.to(targets[0].dtype)
        if len(computed := _tensors((results,))) != len(targets):
            raise RuntimeError(f"expected {len(computed)} out tensors, but got {len(targets)}")
        pairs = list(zip(targets, computed, strict=True))
        for target, result in pairs if keeps_dtype else ():
            if target.dtype is not result.dtype:
                raise RuntimeError(f"expected out of dtype {result.dtype.name}, but it is {target.dtype.name}")
        for target, result in pairs:
            _write_out(target, result, *cast_errors)
        return None if not operator.schema.returns else outs[0] if len(outs) == 1 else tuple(outs)

    return kernel


def _write_out(target: Tensor, result: Tensor, cast_error: type[Exception] = RuntimeError) -> None:
    if target.device is not result.device:
        raise RuntimeError(f"expected out on {result.device}, but it is on {target.device}")
    _check_fits(result._spec, target._spec.new(result.shape), cast_error)
    if target._spec.prefix:
        _assign(target, result)
        return
    if target._spec.is_expanded:
        raise RuntimeError("more than one element of out refers to a single memory location")
    if target.shape != result.shape:
        if target.numel():
            message = f"an out tensor of shape {list(target.shape)} was resized to {list(result.shape)}"
            warnings.warn(message, UserWarning, stacklevel=7)
        table.operator("resize_").call(target, result._spec.shape, None)
        target._spec = result._spec.like(target.dtype).flipped(target._spec.flips)
    _copy(target, result)
