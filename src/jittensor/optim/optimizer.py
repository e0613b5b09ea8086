"""What all optimizers share: groups of parameters, their state, checkpoints and hooks."""

from __future__ import annotations

import copy
import functools
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from jittensor.autograd.hooks import Hook, RemovableHandle, register
from jittensor.core.tensor import Tensor
from jittensor.dispatch.tracing import called_at_replay

__all__ = ["Optimizer", "register_optimizer_step_post_hook", "register_optimizer_step_pre_hook"]

ParamsT: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
StateDict: TypeAlias = dict[str, Any]

_global_pre_hooks: dict[int, Hook] = {}
_global_post_hooks: dict[int, Hook] = {}


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"


# The default of an option that every group must give.
required = _Required()


def register_optimizer_step_pre_hook(hook: Hook) -> RemovableHandle:
    """Like `Optimizer.register_step_pre_hook`, for every optimizer."""
    return register(_global_pre_hooks, hook)


def register_optimizer_step_post_hook(hook: Hook) -> RemovableHandle:
    """Like `Optimizer.register_step_post_hook`, for every optimizer."""
    return register(_global_post_hooks, hook)


def _with_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        self = args[0]
        self._opt_called = True
        hooks = self.__dict__.get("_hooks")
        # Reached through `super()`, it leaves the hooks to the outermost `step`.
        if not (hooks or _global_pre_hooks or _global_post_hooks) or type(self).step is not marked:
            return step(*args, **kwargs)
        for hook in [*_global_pre_hooks.values(), *self._hooks_of("step_pre")]:
            if (replaced := hook(self, args, kwargs)) is not None:
                if not (isinstance(replaced, tuple) and len(replaced) == 2):
                    raise RuntimeError(f"step: a pre-hook must return None or (args, kwargs), got {replaced!r}")
                args, kwargs = replaced
        result = step(*args, **kwargs)
        for hook in [*self._hooks_of("step_post"), *_global_post_hooks.values()]:
            hook(self, args, kwargs)
        return result

    marked = called_at_replay(hooked)
    return marked


def _for_parameter(value: Any, param: Tensor, kept: tuple[str, ...]) -> Any:
    """Saved state on the parameter's device and in its floating dtype, but for what lies under the keys `kept`."""
    if isinstance(value, Tensor):
        return value.to(param.device, param.dtype if param.is_floating_point() else value.dtype)
    if isinstance(value, dict):
        return {name: item if name in kept else _for_parameter(item, param, kept) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)([_for_parameter(item, param, kept) for item in value])
    return value


class Optimizer:
    """The base of all optimizers.

    `params` are tensors, (name, tensor) pairs, or groups: dicts with "params" and options that override `defaults`.
    """

    # The state that loading must not round to the parameter's dtype.
    _SCALARS: tuple[str, ...] = ("step",)
    # Whether `step` has been called, which schedulers ask.
    _opt_called = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "step" in cls.__dict__:
            cls.step = _with_hooks(cls.step)  # type: ignore[method-assign]

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        name = type(self).__name__
        if isinstance(params, Tensor):
            raise TypeError(f"{name}: params must be an iterable of tensors or dicts, but it is a tensor")
        if callable(params) and not (isinstance(params, Iterable) or hasattr(params, "__getitem__")):
            raise TypeError(
                f"{name}: params must be an iterable such as model.parameters(), got {type(params).__name__}"
            )
        self.defaults = defaults
        self.state: defaultdict[Any, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        groups: list[Any] = list(params)
        if not groups:
            raise ValueError(f"{name}: the optimizer got an empty parameter list")
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for position, group in enumerate(self.param_groups):
            lines += [""] * (position > 0) + [f"Parameter Group {position}"]
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add parameters, with the options in which they differ from the defaults."""
        name = type(self).__name__
        if not isinstance(param_group, dict):
            raise TypeError(f"{name}: a parameter group must be a dict, got {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError(f"{name}: parameters must be in an ordered collection, not a set")
        given = [given] if isinstance(given, Tensor) else list(given)
        names = [each[0] for each in given if isinstance(each, tuple)]
        params = [each[1] if isinstance(each, tuple) else each for each in given]
        if names and len(names) != len(params):
            raise ValueError(f"{name}: either all parameters have names or none has")
        if self.param_groups and (bool(names) or "param_names" in param_group) != (
            "param_names" in self.param_groups[0]
        ):
            raise ValueError(f"{name}: either all parameter groups have names or none has")
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(
                    f"{name}: it can only optimize tensors, but one of the params is {type(param).__name__}"
                )
            if not (param.is_leaf or param.retains_grad or self.defaults.get("differentiable")):
                raise ValueError(f"{name}: can't optimize a non-leaf Tensor")
        if missing := [key for key, value in self.defaults.items() if value is required and key not in param_group]:
            raise ValueError(f"{name}: a parameter group has no value for the required option {missing[0]}")
        distinct = set(params)
        if len(distinct) != len(params):
            warnings.warn(f"{name}: a parameter group has duplicate parameters", stacklevel=3)
        if any(not distinct.isdisjoint(group["params"]) for group in self.param_groups):
            raise ValueError(f"{name}: some parameters appear in more than one parameter group")
        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        for key, value in self.defaults.items():
            param_group.setdefault(key, value)
        self.param_groups.append(param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the parameters' gradients, or else fill them with zeros."""
        for group in self.param_groups:
            for param in group["params"]:
                if set_to_none:
                    param._grad = None
                elif (grad := param._grad) is not None:
                    (grad.requires_grad_(False) if grad.grad_fn is None else grad.detach_()).zero_()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters once. `closure` computes the loss and its gradients, and its result is returned."""
        raise NotImplementedError(f"{type(self).__name__} does not define step")

    def state_dict(self) -> StateDict:
        """The state and the groups, with each parameter replaced by its number. The tensors are not copied."""
        for hook in self._hooks_of("state_dict_pre"):
            hook(self)
        numbers: dict[int, int] = {}
        for number, param in enumerate([param for group in self.param_groups for param in group["params"]]):
            numbers.setdefault(id(param), number)
        groups = [
            {key: value for key, value in group.items() if key != "params"}
            | {"params": [numbers[id(param)] for param in group["params"]]}
            for group in self.param_groups
        ]
        state = {numbers[id(key)] if isinstance(key, Tensor) else key: value for key, value in self.state.items()}
        return self._filtered("state_dict_post", {"state": state, "param_groups": groups})

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Take the state and options from a `state_dict`, whose parameters match these by position."""
        state_dict, name = self._filtered("load_pre", dict(state_dict)), type(self).__name__
        groups = copy.deepcopy(state_dict["param_groups"])
        if len(groups) != len(self.param_groups):
            raise ValueError(f"{name}: the loaded state dict has a different number of parameter groups")
        params: dict[Any, Tensor] = {}
        for saved, own in zip(groups, self.param_groups, strict=True):
            if len(saved["params"]) != len(own["params"]):
                raise ValueError(f"{name}: a loaded parameter group doesn't match the size of the optimizer's group")
            params.update(zip(saved["params"], own["params"], strict=True))
            saved["params"] = own["params"]
            if "param_names" in own:
                saved.setdefault("param_names", own["param_names"])
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            state[params.get(key, key)] = _for_parameter(value, params[key], self._SCALARS) if key in params else value
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in self._hooks_of("load_post"):
            hook(self)

    def _hooks_of(self, kind: str) -> list[Hook]:
        return list(self.__dict__.get("_hooks", {}).get(kind, {}).values())

    def _filtered(self, kind: str, state_dict: StateDict) -> StateDict:
        for hook in self._hooks_of(kind):
            replaced = hook(self, state_dict)
            state_dict = state_dict if replaced is None else replaced
        return state_dict

    def _register(self, kind: str, hook: Hook, prepend: bool = False) -> RemovableHandle:
        registry = self.__dict__.setdefault("_hooks", {}).setdefault(kind, OrderedDict())
        handle = register(registry, hook)
        registry.move_to_end(handle.id, last=not prepend)
        return handle

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return new `(args, kwargs)`."""
        return self._register("step_pre", hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return self._register("step_post", hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before `state_dict`."""
        return self._register("state_dict_pre", hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` after `state_dict`. It may return a replacement."""
        return self._register("state_dict_post", hook, prepend)

    def register_load_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before `load_state_dict`. It may return a replacement."""
        return self._register("load_pre", hook, prepend)

    def register_load_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` after `load_state_dict`."""
        return self._register("load_post", hook, prepend)
