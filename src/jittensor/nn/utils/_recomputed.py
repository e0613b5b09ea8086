"""What the hooks share that compute one of a module's tensors before each call."""

from __future__ import annotations

from typing import Any, Self

from jittensor.core.tensor import Tensor
from jittensor.nn.modules.module import Module
from jittensor.nn.parameter import Parameter, is_lazy

__all__ = ["Recomputed"]


class Recomputed:
    name: str
    _suffixes: tuple[str, ...]  # of the names of the tensors that it is computed from

    def compute_weight(self, module: Module) -> Tensor:
        raise NotImplementedError

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module))

    def _original(self, module: Module) -> Tensor:
        if any(isinstance(hook, type(self)) and hook.name == self.name for hook in module._forward_pre_hooks.values()):
            raise RuntimeError(f"{type(self).__name__}: {self.name!r} already has one")
        weight = getattr(module, self.name)
        if weight is None or is_lazy(weight):
            raise ValueError(f"{type(self).__name__}: {self.name!r} is None or has no shape yet")
        return weight

    def _install(self, module: Module, value: Tensor) -> Self:
        delattr(module, self.name)
        setattr(module, self.name, value)
        module.register_forward_pre_hook(self)
        return self

    def remove(self, module: Module) -> None:
        """Put a parameter with the present value in the place of the tensors that it is computed from."""
        weight = self._settled(module)
        for suffix in ("", *self._suffixes):
            delattr(module, self.name + suffix)
        module.register_parameter(self.name, Parameter(weight))

    def _settled(self, module: Module) -> Tensor:
        return self.compute_weight(module)

    @classmethod
    def _remove_from(cls, module: Module, name: str) -> Module:
        for key, hook in module._forward_pre_hooks.items():
            if isinstance(hook, cls) and hook.name == name:
                hook.remove(module)
                del module._forward_pre_hooks[key]
                return module
        raise ValueError(f"{type(module).__name__} has no {cls.__name__} on {name!r}")
