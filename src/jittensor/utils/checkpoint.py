"""Trading time for memory: a function's activations are dropped, and computed again in the backward pass."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from jittensor.autograd.engine import backward
from jittensor.autograd.function import Function
from jittensor.autograd.grad_mode import enable_grad
from jittensor.autograd.nodes import modified_error
from jittensor.autograd.packing import Packed, saved_tensors_hooks
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, detached
from jittensor.utils._replay import Conditions

__all__ = [
    "CheckpointError", "CheckpointFunction", "check_backward_validity", "checkpoint", "checkpoint_sequential",
    "detach_variable", "noop_context_fn", "set_checkpoint_early_stop",
]  # fmt: skip

Context = AbstractContextManager[Any]
_early_stop: ContextVar[bool | None] = ContextVar("early_stop", default=None)


class CheckpointError(RuntimeError):
    """A function did not do the same when it ran again."""


def noop_context_fn() -> tuple[Context, Context]:
    return nullcontext(), nullcontext()


@contextmanager
def set_checkpoint_early_stop(enable: bool) -> Iterator[None]:
    """Override `early_stop` for the checkpoints made within."""
    token = _early_stop.set(enable)
    try:
        yield
    finally:
        _early_stop.reset(token)


def detach_variable(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """The inputs with a new leaf in place of each tensor."""
    return tuple([x.detach().requires_grad_(x.requires_grad) if isinstance(x, Tensor) else x for x in inputs])


def check_backward_validity(inputs: Iterable[Any]) -> None:
    if not any(isinstance(each, Tensor) and each.requires_grad for each in inputs):
        warnings.warn("None of the inputs have requires_grad=True. Gradients will be None", stacklevel=2)


class CheckpointFunction(Function):
    """The reentrant form: the function first runs off the tape, and later has a backward pass of its own."""

    @staticmethod
    def forward(ctx: Any, run_function: Callable[..., Any], preserve_rng_state: bool, *args: Any) -> Any:
        check_backward_validity(args)
        ctx.run_function, ctx.conditions = run_function, Conditions(preserve_rng_state)
        ctx.others = [None if isinstance(each, Tensor) else each for each in args]
        ctx.save_for_backward(*[each if isinstance(each, Tensor) else None for each in args])
        return run_function(*args)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        if thread.pass_is_partial:
            raise RuntimeError(
                "checkpoint: use_reentrant=True is incompatible with grad() and with backward(inputs=...), "
                "since it would miss the function's parameters; pass use_reentrant=False"
            )
        saved = detach_variable(ctx.saved_tensors)
        args = [other if tensor is None else tensor for tensor, other in zip(saved, ctx.others, strict=True)]
        with ctx.conditions.restored(), enable_grad():
            result = ctx.run_function(*args)
        pairs = zip(result if isinstance(result, tuple) else (result,), gradients, strict=True)
        roots = [(output, gradient) for output, gradient in pairs if getattr(output, "requires_grad", False)]
        if not roots:
            raise RuntimeError("checkpoint: none of the outputs has requires_grad=True, so it is not necessary")
        backward([output for output, _ in roots], [gradient for _, gradient in roots])
        return None, None, *[None if tensor is None else tensor.grad for tensor in saved]


class _Enough(BaseException):
    """Leaves the function once it has made every tensor that the tape saved."""


class _Slot:
    """What a node keeps in place of a tensor. It is full only from the second run until the node's turn."""

    __slots__ = ("__weakref__", "kind", "tensor", "version")
    version: int

    def __init__(self, tensor: Tensor) -> None:
        self.kind, self.tensor = _kind(tensor), None


def _kind(tensor: Tensor) -> tuple[Any, ...]:
    return () if tensor.is_nested else tensor._spec.shape, tensor.dtype, tensor.device


def _keep(value: Any) -> Callable[[], Any]:
    """A function that gives an argument back. An enclosing checkpoint's hooks drop a tensor meanwhile."""
    if not isinstance(value, Tensor):
        return lambda: value
    if thread.packers:
        return Packed(value).unpack
    version = value._counter.version

    def unchanged() -> Tensor:
        if value._counter.version != version:
            raise modified_error("checkpoint", value, version)
        return value

    return unchanged


class _Region:
    """One call in the non-reentrant form. The n-th tensor that the second run saves fills the first run's n-th slot."""

    def __init__(
        self, call: Callable[[], Any], conditions: Conditions, context: Context, checks: bool, stops_early: bool
    ) -> None:
        self.call, self.conditions, self.context = call, conditions, context
        self.checks, self.stops_early = checks, stops_early
        self.slots: list[weakref.ref[Any]] = []
        self.is_complete = False  # the function may itself run a backward pass, before it returns

    def pack(self, tensor: Tensor) -> _Slot:
        slot = _Slot(tensor)
        self.slots.append(weakref.ref(slot))
        return slot

    def unpack(self, slot: Any) -> Tensor:
        if slot.tensor is None:
            self._run_again()
        tensor, slot.tensor = slot.tensor, None
        if tensor._counter.version != slot.version:
            raise modified_error("checkpoint", tensor, slot.version)
        return tensor

    def _run_again(self) -> None:
        unfilled = self.slots[::-1]

        def fill(tensor: Tensor) -> Tensor:
            if not unfilled:
                raise self._mismatch("more")
            kept = detached(tensor)
            if (slot := unfilled.pop()()) is not None:
                if self.checks and slot.kind != _kind(tensor):
                    raise CheckpointError(
                        f"checkpoint: a saved tensor has different metadata when it is recomputed: {_kind(tensor)}, "
                        f"where the forward pass had {slot.kind}"
                    )
                slot.tensor, slot.version = kept, kept._counter.version
            if not unfilled and (self.stops_early or not self.is_complete):
                raise _Enough
            return kept

        hooks = saved_tensors_hooks(fill, lambda kept: kept)
        with self.conditions.restored(), enable_grad(), self.context, hooks, suppress(_Enough):
            self.call()
        if unfilled:
            raise self._mismatch("fewer")

    def _mismatch(self, comparison: str) -> CheckpointError:
        return CheckpointError(
            f"checkpoint: the recomputation saved {comparison} tensors than the {len(self.slots)} of the forward pass"
        )


def _deferred(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], Any]:
    by_position, by_name = list(map(_keep, args)), {name: _keep(value) for name, value in kwargs.items()}
    return lambda: function(*[get() for get in by_position], **{name: get() for name, get in by_name.items()})


def _is_reentrant(name: str, use_reentrant: bool | None) -> bool:
    if use_reentrant is None:
        warnings.warn(f"{name}: pass use_reentrant explicitly; the default is True, but False is better", stacklevel=3)
    return use_reentrant is None or use_reentrant


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], tuple[Context, Context]] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    **kwargs: Any,
) -> Any:
    """`function(*args, **kwargs)`, keeping only its arguments for the backward pass, which runs it again.

    The second run draws the same random numbers, unless `preserve_rng_state=False`.
    `context_fn` gives a context manager for each run.
    """
    preserve_rng_state = kwargs.pop("preserve_rng_state", True)
    if _is_reentrant("checkpoint", use_reentrant):
        if kwargs:
            raise ValueError(f"Unexpected keyword arguments: {','.join(kwargs)}; they need use_reentrant=False")
        if context_fn is not noop_context_fn or debug:
            raise ValueError("checkpoint: context_fn and debug are only supported when use_reentrant=False")
        return CheckpointFunction.apply(function, preserve_rng_state, *args)
    if determinism_check not in ("default", "none"):
        raise ValueError(f"checkpoint: determinism_check should be 'default' or 'none', not {determinism_check!r}")
    first_context, second_context = context_fn()
    if not thread.grad_enabled:
        with first_context:
            return function(*args, **kwargs)
    call, conditions = _deferred(function, args, kwargs), Conditions(preserve_rng_state)
    stops_early = early_stop if (override := _early_stop.get()) is None else override
    region = _Region(call, conditions, second_context, determinism_check == "default", stops_early)
    with saved_tensors_hooks(region.pack, region.unpack), first_context:
        result = function(*args, **kwargs)
    region.is_complete = True
    return result


def _in_turn(functions: list[Callable[[Any], Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    **kwargs: Any,
) -> Any:
    """Run a `Sequential` or a list of functions in `segments` parts, each a checkpoint but the last."""
    use_reentrant, layers = _is_reentrant("checkpoint_sequential", use_reentrant), list(functions)
    if unknown := kwargs.keys() - {"preserve_rng_state"}:
        raise ValueError(f"Unexpected keyword arguments: {','.join(sorted(unknown))}")
    if not 1 <= segments <= len(layers):
        raise ValueError(f"checkpoint_sequential: cannot divide {len(layers)} functions into {segments} segments")
    size = len(layers) // segments
    for _ in range(segments - 1):
        input = checkpoint(partial(_in_turn, layers[:size]), input, use_reentrant=use_reentrant, **kwargs)
        layers = layers[size:]
    return _in_turn(layers, input)
