"""Calling a module with other tensors in the place of its own."""

from __future__ import annotations

from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.nn.modules.module import Module

__all__ = ["functional_call"]


def functional_call(
    module: Module,
    parameters_and_buffers: dict[str, Tensor],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with these tensors at their dotted paths. With `tie_weights`, one serves all that it is tied to."""
    own = dict([*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)])
    given = dict(parameters_and_buffers)
    if tie_weights:
        substitutes: dict[int, Tensor] = {}
        for path, tensor in given.items():
            if path in own and substitutes.setdefault(id(own[path]), tensor) is not tensor:
                raise ValueError(f"functional_call: {path!r} and a weight that it is tied to got different values")
        given |= {path: substitutes[id(tensor)] for path, tensor in own.items() if id(tensor) in substitutes}
    if strict and given.keys() != own.keys():
        missing, unexpected = sorted(own.keys() - given.keys()), sorted(given.keys() - own.keys())
        raise RuntimeError(f"functional_call: missing keys {missing}, unexpected keys {unexpected}")
    replaced, absent = [], object()
    try:
        for path, tensor in given.items():
            parent, _, name = path.rpartition(".")
            owner = module.get_submodule(parent)
            if not isinstance(tensor, Tensor | None) or name in owner._modules:
                raise TypeError(f"functional_call: cannot put a {type(tensor).__name__} at {path!r}")
            home = next((each for each in (owner._parameters, owner._buffers) if name in each), vars(owner))
            replaced.append((path, home, name, home.get(name, absent)))
            home[name] = tensor
        return module(*(args if isinstance(args, tuple) else () if args is None else (args,)), **kwargs or {})
    finally:
        for path, home, name, original in reversed(replaced):
            if path in parameters_and_buffers and home.get(name, given[path]) is not given[path]:
                parameters_and_buffers[path] = home[name]  # the module assigned to it
            if original is absent:
                home.pop(name, None)
            else:
                home[name] = original
