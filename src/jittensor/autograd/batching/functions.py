"""A user's `autograd.Function` under `vmap`: by its own rule, by one made from its methods, or sample by sample."""

from __future__ import annotations

import copy
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from jittensor.autograd.function import Function, call_function
from jittensor.autograd.trees import flatten, map_tree
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

if TYPE_CHECKING:
    from jittensor.autograd.batching.level import BatchLevel


class VmapInfo(NamedTuple):
    batch_size: int
    randomness: str


def apply(level: BatchLevel, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    if function.vmap is not None and function.generate_vmap_rule:
        raise RuntimeError(f"{function.__name__}: it cannot have both a vmap method and generate_vmap_rule")
    dims = map_tree(lambda each: 0 if level.owns(each) else None, args)
    # Even without a batched input, `forward` may draw other numbers for each sample.
    if 0 not in flatten(dims)[0] and (level.randomness != "different" or function.vmap is not None):
        return call_function(function, args, kwargs)
    if function.vmap is not None:
        return _by_own_rule(level, function, dims, args, kwargs), None
    is_derived = function.generate_vmap_rule and function.setup_context is not None
    return (_by_methods if is_derived else _loop)(level, function, args, kwargs), None


def _inner(level: BatchLevel, value: Any) -> Any:
    return level.stacked(value) if level.owns(value) else value


def _wrap(level: BatchLevel, value: Any) -> Any:
    return level.wrap(value) if isinstance(value, Tensor) else value


def _by_own_rule(level: BatchLevel, function: Any, dims: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    found = function.vmap(
        VmapInfo(level.size, level.randomness), dims, *map_tree(partial(_inner, level), args), **kwargs
    )
    if not isinstance(found, tuple) or len(found) != 2:
        raise RuntimeError(f"{function.__name__}: vmap must return a pair of the output and out_dims")
    outputs, structure = flatten(found[0])
    if (out_dims := structure.spread(found[1])) is None:
        raise RuntimeError(f"{function.__name__}: vmap gave out_dims {found[1]} for an output like {structure}")
    for position, (output, dim) in enumerate(zip(outputs, out_dims, strict=True)):
        if dim is not None and isinstance(output, Tensor):
            if output.size(dim) != level.size:
                raise RuntimeError(
                    f"{function.__name__}: dimension {dim} of {output._spec} is not a batch of {level.size}"
                )
            outputs[position] = level.wrap(output.movedim(dim, 0))
    return structure.fill(outputs)


def _loop(level: BatchLevel, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not level.size:
        raise RuntimeError(f"{function.__name__}: in an empty batch it needs a vmap method or generate_vmap_rule")
    values, structure = flatten((args, kwargs))
    columns = [level.stacked(each).unbind(0) if level.owns(each) else [each] * level.size for each in values]
    shared = [(each, each._version) for each in values if isinstance(each, Tensor) and not level.owns(each)]
    results = []
    for index in range(level.size):
        results.append(flatten(call_function(function, *structure.fill([column[index] for column in columns]))[0]))
        if any(each._version != version for each, version in shared):
            raise RuntimeError(f"vmap: {function.__name__} writes to an input that is not batched")
    outputs = zip(*[leaves for leaves, _ in results], strict=True)
    return results[0][1].fill([level.wrap(aten.stack(x)) if isinstance(x[0], Tensor) else x[0] for x in outputs])


def _by_methods(level: BatchLevel, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Apply a function whose methods are the user's, each run under this level again."""
    values, structure = flatten(args)
    is_batched = [level.owns(each) for each in values]

    def wrapped(inner: Any, flags: Any) -> list[Any]:
        return [_wrap(level, each) if flag else each for each, flag in zip(inner, flags, strict=True)]

    def inputs_of(inner: tuple[Any, ...]) -> Any:
        return structure.fill(wrapped(flatten(inner)[0], is_batched))

    def all_stacked(result: Any) -> Any:
        return map_tree(lambda each: level.stacked(each) if isinstance(each, Tensor) else each, result)

    def derive(method: Any, ctx: Any, flags: list[bool], given: Any) -> Any:
        own = copy.copy(ctx)
        own._is_in_jvp, own._for_forward = True, tuple(wrapped(ctx.saved_tensors, flags))
        with level:
            found = method(own, *given)
        # The tape sums the samples' gradients of an input that they share.
        return all_stacked(found)

    class Mapped(Function):
        @staticmethod
        def forward(*inner: Any) -> Any:
            with level:
                result = function.forward(*inputs_of(inner), **kwargs)
            return all_stacked(result)

        @staticmethod
        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            with level:
                function.setup_context(ctx, inputs_of(inputs), map_tree(partial(_wrap, level), output))
            ctx._batched = [[level.owns(each) for each in kept] for kept in (ctx._to_save, ctx._for_forward)]
            for name in ("_to_save", "_for_forward", "_dirty", "_constants"):
                setattr(ctx, name, map_tree(partial(_inner, level), getattr(ctx, name)))

        @staticmethod
        def backward(ctx: Any, *grads: Any) -> Any:
            return derive(
                function.vjp or function.backward, ctx, ctx._batched[0], [_wrap(level, each) for each in grads]
            )

        @staticmethod
        def jvp(ctx: Any, *tangents: Any) -> Any:
            return derive(function.jvp, ctx, ctx._batched[1], wrapped(tangents, [level.owns(each) for each in args]))

    Mapped.__name__ = function.__name__
    return map_tree(partial(_wrap, level), call_function(Mapped, map_tree(partial(_inner, level), args), {})[0])
