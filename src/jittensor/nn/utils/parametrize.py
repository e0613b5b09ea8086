"""Making a module's tensor a function of others, which are trained in its place."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from jittensor.autograd.grad_mode import no_grad
from jittensor.core.tensor import Tensor
from jittensor.nn.modules.container import ModuleDict, ModuleList
from jittensor.nn.modules.module import Module
from jittensor.nn.parameter import Parameter

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "transfer_parametrizations_and_params",
    "type_before_parametrizations",
]


_caches: list[dict[ParametrizationList, Tensor]] = []  # one for each open `cached` block; the outermost is used


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Compute each parametrized tensor at most once in this block."""
    _caches.append({})
    try:
        yield
    finally:
        _caches.pop()


def _inverse(parametrization: Module, value: Any) -> Any:
    """What gives `value`; or `value` itself, if the parametrization cannot tell."""
    with no_grad(), contextlib.suppress(NotImplementedError):
        if hasattr(parametrization, "right_inverse"):
            return parametrization.right_inverse(value)
    return value


def _check_alike(source: str, value: Any, like: Tensor, check_shape: bool = True) -> None:
    if not isinstance(value, Tensor):
        raise ValueError(f"{source} must return a tensor, got {type(value).__name__}")
    if value.dtype != like.dtype or (check_shape and value.shape != like.shape):
        raise ValueError(f"{source} must return {like.dtype} {list(like.shape)}, got {value.dtype} {list(value.shape)}")


class ParametrizationList(ModuleList):
    """The functions that give one tensor, in order, and what they start from: `original`, or `original0` and so on."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not len(modules):
            raise ValueError("ParametrizationList: expected at least one module")
        super().__init__(modules)
        before, start = original.detach(), original
        for module in reversed(list(self)):
            start = _inverse(module, start)
        self.unsafe, self.is_tensor = unsafe, isinstance(start, Tensor)
        if not self.is_tensor and not (isinstance(start, Sequence) and all(isinstance(t, Tensor) for t in start)):
            raise ValueError(f"right_inverse must return a tensor or a sequence of them, got {type(start).__name__}")
        self.ntensors = 1 if self.is_tensor else len(start)
        if self.is_tensor:
            _check_alike("right_inverse", start, original, check_shape=False)
            original.data = start  # it stays the same object, for an optimizer that has it
            _adopt(self, "original", original)
        else:
            for name, tensor in zip(self._names(), start, strict=True):
                is_trained = isinstance(original, Parameter)
                _adopt(self, name, Parameter(tensor, original.requires_grad) if is_trained else tensor)
        if not unsafe:
            _check_alike("without unsafe=True, a parametrization", self(), before)

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{index}" for index in range(self.ntensors)]

    def right_inverse(self, value: Any) -> None:
        """Set the originals to what gives `value`."""
        with no_grad():
            for module in reversed(list(self)):
                if not hasattr(module, "right_inverse"):
                    raise RuntimeError(f"parametrization {type(module).__name__} does not implement right_inverse")
                value = module.right_inverse(value)
        values = [value] if self.is_tensor else value
        if not isinstance(values, Sequence) or len(values) != self.ntensors:
            raise ValueError(f"right_inverse must return a sequence of {self.ntensors} tensors")
        for name, tensor in zip(self._names(), values, strict=True):
            _check_alike("right_inverse", tensor, getattr(self, name), check_shape=False)
            getattr(self, name).data = tensor

    def forward(self) -> Tensor:
        first, *others = self
        value = first(*[getattr(self, name) for name in self._names()])
        for module in others:
            value = module(value)
        return value


def _adopt(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _read(name: str, module: Module) -> Tensor:
    chain = module.parametrizations[name]
    if not _caches:
        return chain()
    if chain not in _caches[0]:
        _caches[0][chain] = chain()
    return _caches[0][chain]


def _write(name: str, module: Module, value: Tensor) -> None:
    module.parametrizations[name].right_inverse(value)


def _class_with(base: type, names: Sequence[str]) -> Any:
    """A subclass in which these names are computed."""
    members: dict[str, Any] = {name: property(partial(_read, name), partial(_write, name)) for name in names}
    members["__reduce_ex__"] = lambda module, protocol: (_blank, (base, names), module.__getstate__())
    return type(f"Parametrized{base.__name__}", (base,), members)


def _blank(base: type, names: Sequence[str]) -> Module:
    return object.__new__(_class_with(base, names))


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether the tensor of this name is parametrized, or any of the module's own."""
    chains = getattr(module, "parametrizations", None)
    return isinstance(chains, ModuleDict) and (len(chains) > 0 if tensor_name is None else tensor_name in chains)


def type_before_parametrizations(module: Module) -> type:
    """The class that the module was made with."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def register_parametrization(
    module: Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Module:
    """Make a parameter or buffer read as `parametrization` of what it was. Only if `unsafe` may its shape change.

    The parametrization's `right_inverse`, if it has one, chooses the starting point and serves assignments.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        chain = module.parametrizations[tensor_name]
        if not unsafe:
            value = chain()
            _check_alike("without unsafe=True, a parametrization", parametrization(value), value)
            _check_alike("without unsafe=True, right_inverse", _inverse(parametrization, value), value)
        chain.append(parametrization).unsafe |= unsafe
        return module
    original = module._parameters.get(tensor_name, module._buffers.get(tensor_name))
    if original is None:
        raise ValueError(f"{type(module).__name__} has no parameter or buffer named {tensor_name!r}")
    _install(module, tensor_name, ParametrizationList([parametrization], original, unsafe))
    return module


def _install(module: Module, name: str, chain: ParametrizationList) -> None:
    base = type_before_parametrizations(module)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module._release(name, None)
    module.parametrizations[name] = chain
    module.__class__ = _class_with(base, list(module.parametrizations))


def remove_parametrizations(module: Module, tensor_name: str, leave_parametrized: bool = True) -> Module:
    """Make a tensor plain again: with its present value, or else with that of its original."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{type(module).__name__} has no parametrization on {tensor_name!r}")
    chain, base = module.parametrizations[tensor_name], type_before_parametrizations(module)
    if chain.is_tensor:
        tensor = chain.original
        if leave_parametrized:
            tensor.data = chain()
    elif leave_parametrized:
        value = chain()
        is_trained = isinstance(chain.original0, Parameter)
        tensor = Parameter(value, chain.original0.requires_grad) if is_trained else value.detach()
    else:
        raise ValueError(f"{tensor_name!r} has several originals, so it needs leave_parametrized=True")
    del module.parametrizations[tensor_name]
    if names := list(module.parametrizations):
        module.__class__ = _class_with(base, names)
    else:
        del module.parametrizations
        module.__class__ = base
    _adopt(module, tensor_name, tensor)
    return module


def transfer_parametrizations_and_params(
    from_module: Module, to_module: Module, tensor_name: str | None = None
) -> Module:
    """Make `to_module` share the parametrizations of `from_module` and their originals: of one tensor, or of all."""
    if is_parametrized(from_module):
        for name in list(from_module.parametrizations) if tensor_name is None else [tensor_name]:
            _install(to_module, name, copy.copy(from_module.parametrizations[name]))
    return to_module
