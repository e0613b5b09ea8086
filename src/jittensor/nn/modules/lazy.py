"""Modules that take their sizes from their first input."""

from __future__ import annotations

from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.nn.parameter import UninitializedBuffer, UninitializedParameter, is_lazy

__all__ = ["LazyModuleMixin"]


class LazyModuleMixin:
    """Before the first call, `initialize_parameters` takes its arguments. The module then is a `cls_to_become`."""

    cls_to_become: type | None = None

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._initialize_hook = self.register_forward_pre_hook(_initialize, with_kwargs=True)

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Materialize and fill the parameters and buffers that have no shape yet."""
        raise NotImplementedError(f"initialize_parameters is not implemented for {type(self).__name__}")

    def has_uninitialized_params(self: Any) -> bool:
        """Whether any of the module's own parameters and buffers has no shape yet."""
        return any(map(is_lazy, (*self._parameters.values(), *self._buffers.values())))


def _initialize(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    module.initialize_parameters(*args, **kwargs)
    if module.has_uninitialized_params():
        raise RuntimeError(f"module {module._get_name()} has not been fully initialized")
    vars(module).pop("_initialize_hook").remove()
    module.__class__ = module.cls_to_become or type(module)


class _LazyLayer(LazyModuleMixin):
    """A layer that is built for no input features, and whose tensors then wait for their shapes."""

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for tensors, cls in ((self._parameters, UninitializedParameter), (self._buffers, UninitializedBuffer)):
            for name, tensor in tensors.items():
                if tensor is not None and tensor.ndim:
                    tensors[name] = cls(device=tensor.device, dtype=tensor.dtype)

    def _fit(self, input: Tensor) -> dict[str, tuple[int, ...]]:
        """Note the number of input features, and give the shape of each tensor."""
        raise NotImplementedError

    def reset_parameters(self) -> None:
        if "_initialize_hook" in vars(self) and not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        waiting = {name: shape for name, shape in self._fit(input).items() if is_lazy(getattr(self, name))}
        for name, shape in waiting.items():
            getattr(self, name).materialize(shape)
        if waiting:
            self.reset_parameters()
