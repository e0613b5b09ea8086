"""The base class of layers and models."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import MethodType
from typing import TYPE_CHECKING, Any, Self

from jittensor.autograd.grad_mode import no_grad
from jittensor.autograd.hooks import Hook, RemovableHandle
from jittensor.core import devices, dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.nn.modules._global_hooks import *  # noqa: F403
from jittensor.nn.modules._global_hooks import CALL_TABLES, add_hook, on_calls, on_registration
from jittensor.nn.modules._registry import Registry
from jittensor.nn.parameter import Buffer, Parameter, is_lazy

if TYPE_CHECKING:
    from jittensor.nn.modules._state import IncompatibleKeys

__all__ = ["Module"]

_REGISTRIES = ("_parameters", "_buffers", "_modules")
_HOOK_TABLES = (
    *CALL_TABLES, "_state_dict_pre_hooks", "_state_dict_hooks", "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)  # fmt: skip


class Module:
    """A layer or model. A subclass assigns its parameters and children in `__init__`, and defines `forward`."""

    training: bool
    _parameters: Registry
    _buffers: Registry
    _modules: Registry
    _version = 1  # of the layout of the class's state dict
    call_super_init = False  # whether `__init__` goes on to the next base class

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}.__init__() takes no arguments")
        self._start_empty()
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    def _start_empty(self) -> None:
        self.__dict__.update(
            {name: Registry(self) for name in _REGISTRIES} | {name: {} for name in _HOOK_TABLES},
            training=True,
            _non_persistent_buffers_set=set(),
        )

    if TYPE_CHECKING:
        forward: Callable[..., Any]
    else:

        def forward(self, *input: Any, **options: Any) -> Any:
            """What the module computes. Call the module itself, so that its hooks run."""
            raise NotImplementedError(f'Module [{type(self).__name__}] is missing the required "forward" function')

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (
            self._forward_pre_hooks
            or self._forward_hooks
            or self._backward_pre_hooks
            or self._backward_hooks
            or on_calls
        ):
            from jittensor.nn.modules._hooks import call_with_hooks

            return call_with_hooks(self, args, kwargs)
        return self.forward(*args, **kwargs)

    def compile(self, **options: Any) -> None:
        """Compile `forward` in place, so the state dict keeps its keys. A copy of the module is not compiled."""
        import jittensor

        replaced = self.__dict__.setdefault("_before_compile", self.__dict__.get("forward"))
        self.__dict__["forward"] = jittensor.compile(replaced or MethodType(type(self).forward, self), **options)

    # Members

    def __getattr__(self, name: str) -> Any:
        # Members are ordinary attributes. This serves subclasses that call it, or that hide one behind a property.
        for registry in _REGISTRIES:
            if name in self.__dict__.get(registry, ()):
                return self.__dict__[registry][name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = self.__dict__
        if isinstance(value, Parameter):
            self._release(name, self._registry("_parameters"))
            self.register_parameter(name, value)
        elif name in attributes.get("_parameters", ()):
            self.register_parameter(name, value)
        elif isinstance(value, Module) or name in attributes.get("_modules", ()):
            _check_type(name, value, Module, "child module")
            self._release(name, self._registry("_modules"))
            self._modules[name] = on_registration(self, "_modules", name, value)
        elif isinstance(value, Buffer):
            self._release(name, self._registry("_buffers"))
            self.register_buffer(name, value, value.persistent)
        elif name in attributes.get("_buffers", ()):
            _check_type(name, value, Tensor, "buffer")
            self._buffers[name] = on_registration(self, "_buffers", name, value)
        elif name in _REGISTRIES and name in attributes:
            entries = dict(value)
            attributes[name].clear()
            attributes[name].update(entries)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if any(name in self.__dict__.get(registry, ()) for registry in _REGISTRIES):
            self._release(name, None)
        else:
            super().__delattr__(name)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if not name[:1].isdigit()]

    def _registry(self, name: str) -> Registry:
        if name not in self.__dict__:
            raise AttributeError(f"{type(self).__name__}: cannot assign members before Module.__init__() is called")
        return self.__dict__[name]

    def _release(self, name: str, new_home: Registry | None) -> None:
        """Free a name from its present use, unless that is in `new_home`, where it keeps its place."""
        if new_home is None or name not in new_home:
            for registry in _REGISTRIES:
                self.__dict__[registry].pop(name, None)
            self.__dict__.pop(name, None)
            self._non_persistent_buffers_set.discard(name)

    def _register(self, kind: str, name: str, value: Any, cls: type, role: str) -> None:
        registry = self._registry(kind)
        if not isinstance(name, str):
            raise TypeError(f"the name of a {role} must be a string, got {type(name).__name__}")
        if not name or "." in name:
            raise KeyError(f"the name of a {role} cannot be empty or contain '.', got {name!r}")
        if name not in registry and hasattr(self, name):
            raise KeyError(f"attribute {name!r} already exists")
        _check_type(name, value, cls, role)
        registry[name] = None if value is None else on_registration(self, kind, name, value)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter. None reserves the name, and is left out of `parameters()` and the state dict."""
        if isinstance(param, Parameter) and not param.is_leaf:
            raise ValueError(f"cannot assign a tensor that is not a leaf to the parameter {name!r}")
        self._register("_parameters", name, param, Parameter, "parameter")

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add state that is not trained. It moves with the module, and is in the state dict if `persistent`."""
        self._register("_buffers", name, tensor, Tensor, "buffer")
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child."""
        self._register("_modules", name, module, Module, "child module")

    register_module = add_module

    def _find(self, path: str, cls: type) -> Any:
        parent, _, name = path.rpartition(".")
        found = getattr(self.get_submodule(parent), name)
        if not isinstance(found, cls):
            raise AttributeError(f"{path!r} is not a {cls.__name__}")
        return found

    def get_submodule(self, target: str) -> Module:
        """The descendant at a dotted path."""
        return self._find(target, Module) if target else self

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put a module at a dotted path; if `strict`, only in the place of another."""
        if not target or not isinstance(module, Module):
            raise ValueError(f"set_submodule: expected a path and a Module, got {target!r} and {type(module).__name__}")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            self.get_submodule(target)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path."""
        return self._find(target, Parameter)

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        path, _, name = target.rpartition(".")
        buffers = self.get_submodule(path)._buffers
        if name not in buffers:
            raise AttributeError(f"{target!r} is not a buffer")
        return buffers[name]

    # Traversal

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and its descendants with their dotted paths, each parent before its children."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, f"{prefix}.{name}" if prefix else name, remove_duplicate)

    def _members(self, registry: str, prefix: str, recurse: bool, unique: bool) -> Iterator[tuple[str, Any]]:
        seen = set()
        for path, module in self.named_modules(prefix=prefix, remove_duplicate=unique) if recurse else [(prefix, self)]:
            for name, member in module.__dict__[registry].items():
                if member is not None and not (unique and id(member) in seen):
                    seen.add(id(member))
                    yield f"{path}.{name}" if path else name, member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters with their dotted paths. A tied one comes once, if `remove_duplicate`."""
        return self._members("_parameters", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers with their dotted paths."""
        return self._members("_buffers", prefix, recurse, remove_duplicate)

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The direct children with their names, each once."""
        return self._members("_modules", "", False, True)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """This module and its descendants."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters, each once: what an optimizer takes."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The buffers, each once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def children(self) -> Iterator[Module]:
        """The direct children, each once."""
        return (child for _, child in self.named_children())

    def apply(self, fn: Callable[[Module], Any]) -> Self:
        """Call `fn` on each descendant and on this module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # Training

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and in all descendants. Dropout and batch norm depend on it."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: expected a bool, got {type(mode).__name__}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """The same as `train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or thaw all parameters."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients of all parameters, or fill them with zeros."""
        for parameter in self.parameters():
            if set_to_none:
                parameter._grad = None
            elif parameter.grad is not None:
                parameter.grad.detach_().zero_()

    # Hooks

    def _add_hook(self, table: str, hook: Hook, prepend: bool = False, **options: bool) -> RemovableHandle:
        return add_hook(self.__dict__, table, hook, prepend, **options)

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args[, kwargs])` before `forward`. It may return new arguments."""
        return self._add_hook("_forward_pre_hooks", hook, prepend, with_kwargs=with_kwargs)

    def register_forward_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args[, kwargs], output)` after `forward`. It may return a new output."""
        return self._add_hook("_forward_hooks", hook, prepend, with_kwargs=with_kwargs, always_called=always_call)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` when the outputs' gradients are known. It may return new ones."""
        return self._add_hook("_backward_pre_hooks", hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` after the module's backward. It may return a grad_input."""
        return self._add_hook("_backward_hooks", hook, prepend)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """Like `register_full_backward_hook`, which replaces it, but with the gradients of the last operator only."""
        return self._add_hook("_backward_hooks", hook, on_last_node=True)

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before this module's state is collected."""
        return self._add_hook("_state_dict_pre_hooks", hook)

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, local_metadata)` once this module's state is collected."""
        return self._add_hook("_state_dict_hooks", hook)

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook` with this module and the arguments of `_load_from_state_dict` before it loads."""
        return self._add_hook("_load_state_dict_pre_hooks", hook)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` once this module has loaded."""
        return self._add_hook("_load_state_dict_post_hooks", hook)

    _register_state_dict_hook = register_state_dict_post_hook

    def _register_load_state_dict_pre_hook(self, hook: Hook, with_module: bool = False) -> RemovableHandle:
        return self.register_load_state_dict_pre_hook(hook if with_module else partial(_without_module, hook))

    # Saving and copying

    def state_dict(self, *, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> dict[str, Any]:
        """The parameters and persistent buffers by dotted path. They share memory with the module's."""
        from jittensor.nn.modules import _state

        return _state.collect(self, destination, prefix, keep_vars)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy in the tensors of a state dict, or adopt them if `assign`. If `strict`, the keys must be this one's."""
        from jittensor.nn.modules import _state

        return _state.load(self, state_dict, strict, assign)

    def get_extra_state(self) -> Any:
        """Override this to put any object in the state dict."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state")

    def set_extra_state(self, state: Any) -> None:
        """Override this to take back what `get_extra_state` gave."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state")

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        from jittensor.nn.modules import _state

        _state.collect_own(self, destination, prefix, keep_vars)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        from jittensor.nn.modules import _state

        _state.load_own(self, *args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        members = {name for registry in _REGISTRIES for name in self.__dict__[registry]}
        state = {name: value for name, value in self.__dict__.items() if name not in members}
        if "_before_compile" in state:
            state["forward"] = state.pop("_before_compile")
            if state["forward"] is None:
                del state["forward"]
        return state | {registry: dict(state[registry]) for registry in _REGISTRIES}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._start_empty()
        for name, value in state.items():
            if name in _REGISTRIES:
                self.__dict__[name].update(value)
            else:
                self.__dict__[name] = value

    # Text

    def _get_name(self) -> str:
        return type(self).__name__

    def _settings(self, names: str) -> str:
        return ", ".join([f"{name}={getattr(self, name)}" for name in names.split()])

    def extra_repr(self) -> str:
        """The settings that `repr` shows."""
        return ""

    def _describe_children(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr(), self._describe_children()
        if not children and "\n" not in settings:
            return f"{self._get_name()}({settings})"
        body = "\n".join([settings, *children] if settings else children)
        return f"{self._get_name()}(\n  " + body.replace("\n", "\n  ") + "\n)"

    def _repr_html_(self) -> str | None:
        from jittensor.nn.modules._table import module_html

        return module_html(self)

    # Devices and dtypes. These come last, as their names hide `float` and `type`.

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        for child in self.children() if recurse else ():
            child._apply(fn)
        for tensor in filter(is_lazy, (*self._parameters.values(), *self._buffers.values())):
            tensor.data = fn(tensor.data)
        # A parameter stays the same object, so tied weights stay tied and optimizers stay attached.
        with no_grad():
            for parameter in self._parameters.values():
                for tensor in () if parameter is None or is_lazy(parameter) else (parameter, parameter.grad):
                    if tensor is not None and (converted := fn(tensor)) is not tensor:
                        tensor.data = converted
        for name, buffer in self._buffers.items():
            if buffer is not None and not is_lazy(buffer):
                self._buffers[name] = fn(buffer)
        return self

    def to(self, *args: Any, memory_format: devices.memory_format | None = None, **kwargs: Any) -> Self:
        """Move or cast the parameters and buffers in place. Integer ones keep their dtype.

        to(dtype), to(device, dtype=None) or to(tensor), then non_blocking=False, *, memory_format=None
        """
        device, dtype = _destination(*args, **kwargs)

        def convert(tensor: Tensor) -> Tensor:
            if tensor.is_meta and device is not None and device.type != "meta":
                raise NotImplementedError("to: a meta tensor has no data to copy; use to_empty() instead")
            cast = dtype if tensor.dtype.category >= dtypes.FLOATING else None
            return tensor.to(device, cast, memory_format=memory_format if tensor.ndim in (4, 5) else None)

        return self._apply(convert)

    def to_empty(self, *, device: devices.device | str | int | None, recurse: bool = True) -> Self:
        """Move the parameters and buffers without copying their elements."""
        return self._apply(lambda tensor: aten.empty_like(tensor, device=device), recurse)

    def cpu(self) -> Self:
        """Move to the CPU."""
        return self.to(devices.CPU)

    def cuda(self, device: devices.device | str | int | None = None) -> Self:
        """Move to a GPU."""
        return self.to("cuda" if device is None else device)

    def _cast(self, dtype: dtypes.dtype) -> Self:
        return self._apply(lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor)

    def half(self) -> Self:
        """Cast floating parameters and buffers to float16."""
        return self._cast(dtypes.float16)

    def bfloat16(self) -> Self:
        """Cast floating parameters and buffers to bfloat16."""
        return self._cast(dtypes.bfloat16)

    def float(self) -> Self:
        """Cast floating parameters and buffers to float32."""
        return self._cast(dtypes.float32)

    def double(self) -> Self:
        """Cast floating parameters and buffers to float64."""
        return self._cast(dtypes.float64)

    def share_memory(self) -> Self:
        """Move the parameters and buffers to memory that child processes share."""
        return self._apply(lambda tensor: tensor.share_memory_())

    def type(self, dst_type: Any) -> Self:
        """Cast all parameters and buffers, integer ones too."""
        return self._apply(lambda tensor: tensor.type(dst_type))


def __getattr__(name: str) -> Any:
    if name != "_IncompatibleKeys":  # which libraries import from here
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from jittensor.nn.modules._state import IncompatibleKeys

    return IncompatibleKeys


def _without_module(hook: Hook, module: Module, *args: Any) -> Any:
    return hook(*args)


def _check_type(name: str, value: Any, cls: type, role: str) -> None:
    if value is not None and not isinstance(value, cls):
        raise TypeError(f"cannot assign {type(value).__name__} as {role} {name!r}: expected {cls.__name__} or None")


def _destination(
    device: Any = None, dtype: Any = None, non_blocking: bool = False
) -> tuple[devices.device | None, dtypes.dtype | None]:
    if isinstance(device, Tensor):
        device, dtype = device.device, device.dtype
    elif isinstance(device, dtypes.dtype):
        device, dtype = None, device
    if dtype is not None and not (isinstance(dtype, dtypes.dtype) and dtype.category >= dtypes.FLOATING):
        raise TypeError(f"to: a module takes only floating point or complex dtypes, got {dtype}")
    return None if device is None else devices.device(device), dtype
