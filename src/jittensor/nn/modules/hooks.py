"""Calling a module that has hooks."""

from __future__ import annotations

import warnings
from typing import Any

from jittensor.nn.modules.module import Module


def call_with_hooks(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    output, called = None, set()

    def after(key: int, hook: Any) -> Any:
        called.add(key)
        given = (args, kwargs) if key in module._forward_hooks_with_kwargs else (args,)
        replacement = hook(module, *given, output)
        return output if replacement is None else replacement

    # The tables are copied, as a hook may remove itself.
    try:
        for key, hook in list(module._forward_pre_hooks.items()):
            args, kwargs = _before(module, key, hook, args, kwargs)
        output = module.forward(*args, **kwargs)
        for key, hook in list(module._forward_hooks.items()):
            output = after(key, hook)
    except Exception:
        for key, hook in list(module._forward_hooks.items()):
            if key in module._forward_hooks_always_called and key not in called:
                try:
                    output = after(key, hook)
                except Exception as error:
                    warnings.warn(f"a forward hook failed while another error was raised: {error}", stacklevel=3)
        raise
    return output


def _before(module: Module, key: int, hook: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    if key not in module._forward_pre_hooks_with_kwargs:
        new = hook(module, args)
        return args if new is None else new if isinstance(new, tuple) else (new,), kwargs
    new = hook(module, args, kwargs)
    if new is not None and not (isinstance(new, tuple) and len(new) == 2):
        raise RuntimeError(f"a forward pre-hook with kwargs must return None or (args, kwargs), got {new!r}")
    return new or (args, kwargs)
