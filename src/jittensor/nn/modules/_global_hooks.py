"""Hooks on every module at once, for debugging and profiling. They run before a module's own."""

from __future__ import annotations

from typing import Any

from jittensor.autograd.hooks import Hook, RemovableHandle, register

__all__ = [
    "register_module_backward_hook", "register_module_buffer_registration_hook", "register_module_forward_hook",
    "register_module_forward_pre_hook", "register_module_full_backward_hook", "register_module_full_backward_pre_hook",
    "register_module_module_registration_hook", "register_module_parameter_registration_hook",
]  # fmt: skip

# Each maps the id of a handle to a hook, or to True for an option of that hook.
CALL_TABLES = (
    "_forward_pre_hooks", "_forward_pre_hooks_with_kwargs", "_forward_hooks", "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called", "_backward_pre_hooks", "_backward_hooks", "_backward_hooks_on_last_node",
)  # fmt: skip
tables: dict[str, dict[int, Any]] = {name: {} for name in (*CALL_TABLES, "_parameters", "_buffers", "_modules")}
on_calls: dict[int, Any] = {}  # the hooks of all the CALL_TABLES, so that a call has one thing to test


def add_hook(owner: dict[str, Any], table: str, hook: Hook, prepend: bool = False, **options: bool) -> RemovableHandle:
    hooks, marks = owner[table], [owner[f"{table}_{name}"] for name in options if options[name]]
    marks += [on_calls] * (owner is tables)
    while (handle := RemovableHandle(hooks, *marks)).id in hooks:
        pass  # an unpickled module has the ids of another process
    later = {key: hooks.pop(key) for key in list(hooks)} if prepend else {}
    hooks.update({handle.id: hook} | later)
    for mark in marks:
        mark[handle.id] = True
    return handle


def on_registration(module: Any, registry: str, name: str, value: Any) -> Any:
    for hook in list(tables[registry].values()):
        if (replacement := hook(module, name, value)) is not None:
            value = replacement
    return value


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_forward_pre_hook` for all modules."""
    return add_hook(tables, "_forward_pre_hooks", hook)


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Module.register_forward_hook` for all modules."""
    return add_hook(tables, "_forward_hooks", hook, with_kwargs=with_kwargs, always_called=always_call)


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_pre_hook` for all modules."""
    return add_hook(tables, "_backward_pre_hooks", hook)


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_hook` for all modules."""
    return add_hook(tables, "_backward_hooks", hook)


def register_module_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_backward_hook` for all modules."""
    return add_hook(tables, "_backward_hooks", hook, on_last_node=True)


def register_module_parameter_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, parameter)` when any module is given a parameter. It may return another."""
    return register(tables["_parameters"], hook)


def register_module_buffer_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, buffer)` when any module is given a buffer. It may return another."""
    return register(tables["_buffers"], hook)


def register_module_module_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, child)` when any module is given a child. It may return another."""
    return register(tables["_modules"], hook)
