"""The functions of the `compiler` namespace."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from jittensor.compiler._explain import Explanation, explained
from jittensor.compiler._function import Compiled
from jittensor.compiler._module import DisabledModule, OptimizedModule, refuse_disabled
from jittensor.compiler._recorder import is_recording, unwatched
from jittensor.nn.modules.module import Module

_BACKENDS = ("aot_eager", "cudagraphs", "eager", "inductor")
_MODES = ("default", "lite", "max-autotune", "max-autotune-no-cudagraphs", "reduce-overhead")


def compile(
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | Callable[..., Any] | None = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    name: str | None = None,
    disable: bool = False,
    recompile_limit: int | None = None,
    isolate_recompiles: bool = False,
    shapes_spec: Any = None,
) -> Any:
    """Trace a function or module, fuse its operators, and replay them natively. See docs/compile.md.

    Where a trace cannot hold, it runs eagerly and warns once, or with `fullgraph` raises. The other options are
    PyTorch's, and only `disable` has an effect.
    """
    if backend is not None and backend not in _BACKENDS:
        raise NotImplementedError(f"compile: there is no backend {backend!r}; {', '.join(_BACKENDS)} are all the same")
    if mode is not None and (mode not in _MODES or options is not None):
        raise RuntimeError(f"compile: mode must be one of {', '.join(_MODES)}, with no options; got {mode!r}")
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph, disable=disable)
    if not callable(model):
        raise TypeError(f"compile: expected a function or a module, got {type(model).__name__}")
    if disable:
        return model
    if isinstance(model, Module):
        return OptimizedModule(model, fullgraph)
    if isinstance(model, type):
        if issubclass(model, Module):
            model.forward = compile(model.forward, fullgraph=fullgraph)
        elif "__call__" in dir(model):
            model.__call__ = compile(model.__call__, fullgraph=fullgraph)  # type: ignore[method-assign]
        return model
    compiled = Compiled(model, fullgraph)

    @functools.wraps(model, updated=("__dict__",) * inspect.isfunction(model))
    def call(*args: Any, **kwargs: Any) -> Any:
        return compiled(*args, **kwargs)

    call.__dict__["_compiled"] = compiled
    return call


def explain(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Call `fn`, which may be compiled already, and show its graph, its fusions and why it was traced."""
    compiled = getattr(fn, "_compiled", None) or getattr(getattr(fn, "forward", None), "_compiled", None)
    if not isinstance(compiled, Compiled):
        fn = compiled = Compiled(fn, False)
    return explained(compiled, lambda: fn(*args, **kwargs))


def disable(fn: Callable[..., Any] | None = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """Marks a function that must run at every call, so a compiled function that calls it runs eagerly."""
    if fn is None:
        return functools.partial(disable, reason=reason)
    if isinstance(fn, Module):
        return DisabledModule(fn, False)
    if isinstance(fn, type) and issubclass(fn, Module):
        fn.forward = disable(fn.forward, reason=reason)
        return fn

    @functools.wraps(fn, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        refuse_disabled(fn, reason)
        return fn(*args, **kwargs)

    return call


def is_compiling() -> bool:
    """Whether this thread is being traced."""
    return is_recording()


def is_exporting() -> bool:
    """Nothing is ever exported."""
    return False


def assume_constant_result(fn: Callable[..., Any]) -> Any:
    """A trace keeps what `fn` returned, and neither watches what it reads nor calls it again."""

    @functools.wraps(fn)
    def call(*args: Any, **kwargs: Any) -> Any:
        return unwatched(functools.partial(fn, *args, **kwargs))

    return call


def nested_compile_region(fn: Any = None, **options: Any) -> Any:
    """Repeated layers share their kernels anyway, so it returns `fn`."""
    return allow_in_graph if fn is None else fn


def list_backends(exclude_tags: Any = ("debug", "experimental")) -> list[str]:
    """The names that `compile` accepts. They all mean the same."""
    return list(_BACKENDS)


def allow_in_graph(fn: Any) -> Any:
    """Every function may be traced, so it returns `fn`."""
    return fn


def cudagraph_mark_step_begin() -> None:
    """It does nothing: the results of a call always outlive the next."""
