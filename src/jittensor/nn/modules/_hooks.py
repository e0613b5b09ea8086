"""Calling a module that has hooks."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from jittensor.autograd.function import Function
from jittensor.autograd.grad_mode import is_grad_enabled
from jittensor.autograd.hooks import Hook
from jittensor.core.tensor import Tensor
from jittensor.nn.modules import _global_hooks
from jittensor.nn.modules.module import Module

Values = tuple[Any, ...]


def _hooks(module: Module, table: str, *options: str) -> list[Values]:
    """The global hooks and then the module's, each with its options. It is a copy, as a hook may remove itself."""
    return [
        (hook, *[key in owner[f"{table}_{option}"] for option in options])
        for owner in (_global_hooks.tables, module.__dict__)
        for key, hook in owner[table].items()
    ]


def call_with_hooks(module: Module, args: Values, kwargs: dict[str, Any]) -> Any:
    output, waiting = None, None

    def after(hook: Hook, with_kwargs: bool) -> Any:
        replacement = hook(module, args, kwargs, output) if with_kwargs else hook(module, args, output)
        return output if replacement is None else replacement

    try:
        for hook, with_kwargs in _hooks(module, "_forward_pre_hooks", "with_kwargs"):
            args, kwargs = _before(module, hook, with_kwargs, args, kwargs)
        backward = _Backward(module)
        args = backward.watch_arguments(args)
        output = module.forward(*args, **kwargs)
        waiting = _hooks(module, "_forward_hooks", "with_kwargs", "always_called")
        while waiting:
            output = after(*waiting.pop(0)[:2])
    except Exception:
        if waiting is None:
            waiting = _hooks(module, "_forward_hooks", "with_kwargs", "always_called")
        for hook, with_kwargs, is_always_called in waiting:
            if is_always_called:
                try:
                    output = after(hook, with_kwargs)
                except Exception as error:
                    warnings.warn(f"a forward hook failed while another error was raised: {error}", stacklevel=3)
        raise
    return backward.watch_output(output)


def _before(module: Module, hook: Hook, with_kwargs: bool, args: Values, kwargs: dict[str, Any]) -> tuple[Any, Any]:
    if not with_kwargs:
        new = hook(module, args)
        return args if new is None else new if isinstance(new, tuple) else (new,), kwargs
    new = hook(module, args, kwargs)
    if new is not None and not (isinstance(new, tuple) and len(new) == 2):
        raise RuntimeError(f"a forward pre-hook with kwargs must return None or (args, kwargs), got {new!r}")
    return new or (args, kwargs)


class _ModuleHook(Function):
    """Returns its tensors, and passes all their gradients through one function."""

    @staticmethod
    def forward(ctx: Any, on_gradients: Callable[[Values], Values], *tensors: Tensor) -> Values:
        ctx.on_gradients = on_gradients
        ctx.mark_non_differentiable(*[tensor for tensor in tensors if not tensor.requires_grad])
        return tensors

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Values:
        return None, *ctx.on_gradients(gradients)


def _watch(values: Values, on_gradients: Callable[[Values], Values]) -> Values | None:
    """`values`, whose gradients will pass through a function, or None if none requires a gradient."""
    places = [place for place, value in enumerate(values) if isinstance(value, Tensor)]
    if not (is_grad_enabled() and any(values[place].requires_grad for place in places)):
        return None
    blank = (None,) * len(values)

    def spread(some: Values, rest: Values) -> Values:
        placed = dict(zip(places, some, strict=True))
        return tuple(placed.get(place, value) for place, value in enumerate(rest))

    def filtered(gradients: Values) -> Values:
        results = on_gradients(spread(gradients, blank))
        return tuple(results[place] for place in places)

    return spread(_ModuleHook.apply(filtered, *[values[place] for place in places]), values)


class _Backward:
    """The backward hooks of one call."""

    def __init__(self, module: Module) -> None:
        hooks = _hooks(module, "_backward_hooks", "on_last_node")
        self.module, self.before = module, [hook for (hook,) in _hooks(module, "_backward_pre_hooks")]
        self.after = [hook for hook, on_last_node in hooks if not on_last_node]
        self.on_last_node = [hook for hook, on_last_node in hooks if on_last_node]
        self.grad_output: Values | None = None
        self.count, self.has_watched_arguments = 0, False

    def watch_arguments(self, args: Values) -> Values:
        watched = _watch(args, self._on_arguments) if self.after else None
        self.count, self.has_watched_arguments = len(args), watched is not None
        return watched or args

    def watch_output(self, output: Any) -> Any:
        if self.before or self.after:
            if not isinstance(output, Tensor | tuple):
                warnings.warn("backward hooks run only if a module returns a tensor or a tuple", stacklevel=4)
            elif watched := _watch(output if isinstance(output, tuple) else (output,), self._on_output):
                output = getattr(output, "_make", type(output))(watched) if isinstance(output, tuple) else watched[0]
        if self.on_last_node and (node := _first_node(output)) is not None:
            for hook in self.on_last_node:
                node.register_hook(partial(hook, self.module))
        return output

    def _chain(self, hooks: list[Hook], gradients: Values, *others: Values) -> Values:
        for hook in hooks:
            if (replacement := hook(self.module, gradients, *others)) is not None:
                if len(replacement) != len(gradients):
                    raise RuntimeError(f"a backward hook returned {len(replacement)} gradients, not {len(gradients)}")
                gradients = tuple(replacement)
        return gradients

    def _on_output(self, gradients: Values) -> Values:
        gradients = self._chain(self.before, gradients)
        if self.has_watched_arguments:
            self.grad_output = gradients
        elif any(each is not None for each in self._chain(self.after, (None,) * self.count, gradients)):
            raise RuntimeError("a backward hook returned a gradient, but no argument of the module requires one")
        return gradients

    def _on_arguments(self, gradients: Values) -> Values:
        grad_output, self.grad_output = self.grad_output, None
        return gradients if grad_output is None else self._chain(self.after, gradients, grad_output)


def _first_node(output: Any) -> Any:
    if isinstance(output, Mapping | tuple | list):
        nodes = map(_first_node, output.values() if isinstance(output, Mapping) else output)
        return next((node for node in nodes if node is not None), None)
    return getattr(output, "grad_fn", None)
