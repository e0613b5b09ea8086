"""State dicts: a module's tensors by dotted path."""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

from jittensor.autograd.grad_mode import no_grad
from jittensor.core.tensor import Tensor
from jittensor.nn.modules.module import Module
from jittensor.nn.parameter import Parameter, is_lazy

# The key of what a module's own `get_extra_state` returns and its `set_extra_state` takes.
EXTRA = "_extra_state"


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def _own_tensors(module: Module) -> dict[str, Tensor]:
    members = {**module._parameters, **module._buffers}.items()
    return {name: each for name, each in members if each is not None and name not in module._non_persistent_buffers_set}


def collect(module: Module, destination: Any, prefix: str, keep_vars: bool) -> dict[str, Any]:
    if destination is None:
        destination = OrderedDict()
        vars(destination)["_metadata"] = OrderedDict()
    metadata = {"version": module._version}
    getattr(destination, "_metadata", {})[prefix[:-1]] = metadata
    for hook in list(module._state_dict_pre_hooks.values()):
        hook(module, prefix, keep_vars)
    module._save_to_state_dict(destination, prefix, keep_vars)
    for name, child in module._modules.items():
        if child is not None:
            child.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
    for hook in list(module._state_dict_hooks.values()):
        if (replacement := hook(module, destination, prefix, metadata)) is not None:
            destination = replacement
    return destination


def collect_own(module: Module, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
    for name, tensor in _own_tensors(module).items():
        destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
    if type(module).get_extra_state is not Module.get_extra_state:
        destination[prefix + EXTRA] = module.get_extra_state()


def load(root: Module, state_dict: Mapping[str, Any], strict: bool, assign: bool) -> IncompatibleKeys:
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"load_state_dict: expected a mapping, got {type(state_dict).__name__}")
    keys = IncompatibleKeys([], [])
    errors: list[str] = []
    versions = getattr(state_dict, "_metadata", None) or {}

    def visit(module: Module, entries: dict[str, Any], prefix: str) -> None:
        metadata = {**versions.get(prefix[:-1], {}), "assign_to_params_buffers": assign}
        module._load_from_state_dict(entries, prefix, metadata, True, *keys, errors)
        for name, child in module._modules.items():
            if child is not None:
                path = f"{prefix}{name}."
                visit(child, {key: value for key, value in entries.items() if key.startswith(path)}, path)
        for hook in list(module._load_state_dict_post_hooks.values()):
            hook(module, keys)

    visit(root, dict(state_dict), "")
    for kind, names in (("Unexpected", keys.unexpected_keys), ("Missing", keys.missing_keys)):
        if strict and names:
            errors.insert(0, f"{kind} key(s) in state_dict: " + ", ".join([f'"{name}"' for name in names]) + ". ")
    if errors:
        raise RuntimeError("\n\t".join([f"Error(s) in loading state_dict for {type(root).__name__}:", *errors]))
    return keys


def load_own(
    module: Module,
    state_dict: dict[str, Any],
    prefix: str,
    local_metadata: dict[str, Any],
    strict: bool,
    missing_keys: list[str],
    unexpected_keys: list[str],
    error_msgs: list[str],
) -> None:
    for hook in list(module._load_state_dict_pre_hooks.values()):
        hook(module, state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs)
    names = [*_own_tensors(module), *[EXTRA] * (type(module).set_extra_state is not Module.set_extra_state)]
    for name in names:
        key = prefix + name
        if key not in state_dict:
            missing_keys += [key] * strict
        elif name == EXTRA:
            module.set_extra_state(state_dict[key])
        elif error := _load_tensor(module, name, key, state_dict[key], local_metadata.get("assign_to_params_buffers")):
            error_msgs.append(error)
    for key in state_dict if strict else ():
        name, dot, _ = key.removeprefix(prefix).partition(".")
        if key.startswith(prefix) and name not in (module._modules if dot else names):
            unexpected_keys.append(key)


def _load_tensor(module: Module, name: str, key: str, source: Any, assign: bool | None) -> str | None:
    """Load one tensor, or say why not."""
    target = module._parameters[name] if name in module._parameters else module._buffers[name]
    if not isinstance(source, Tensor):
        return f'expected a tensor for "{key}", got {type(source).__name__}'
    if is_lazy(source):
        return None if is_lazy(target) else f'"{key}" was saved before it had a shape'
    if is_lazy(target):
        target.materialize(source.shape)
    if target.ndim == 0 and source.shape == (1,):
        source = source[0]
    if source.shape != target.shape:
        return (
            f"size mismatch for {key}: copying a param with shape {source.shape} from checkpoint, "
            f"the shape in current model is {target.shape}."
        )
    try:
        if not assign:
            if target.is_meta and not source.is_meta:
                warnings.warn(f"{key} is on the meta device, so nothing is loaded; pass assign=True", stacklevel=2)
            with no_grad():
                target.copy_(source)
        elif not isinstance(target, Parameter):
            setattr(module, name, source)
        else:
            adopted = source if isinstance(source, Parameter) else Parameter(source, False)
            setattr(module, name, adopted.requires_grad_(target.requires_grad))
    except RuntimeError as error:
        return f'could not load "{key}": {error}'
    return None
