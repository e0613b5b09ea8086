"""TorchScript's decorators. Scripted code gives the same results as the Python that it is, so it runs as that."""

import builtins as _builtins
import typing as _typing

from jittensor.api.missing import no_attribute as _no_attribute
from jittensor.nn.modules.module import Module as _Module

_T = _typing.TypeVar("_T")
Final = _typing.Final


class ScriptModule(_Module):
    """A base class for modules with `script_method`s. It is a plain `Module`."""


class TracerWarning(Warning):
    """Never issued. Programs name it to silence it."""


def script(obj: _T, optimize: None = None, *, example_inputs: _typing.Any = None) -> _T:
    """The function, class or module itself."""
    return obj


def export(fn: _T) -> _T:
    """The function itself."""
    return fn


script_method = script_if_tracing = _script_if_tracing = _overload_method = unused = interface = export


def ignore(drop: _typing.Any = False, **kwargs: _typing.Any) -> _typing.Any:
    """As a decorator, with or without arguments, it gives the function itself."""
    return drop if callable(drop) else export


def annotate(the_type: _typing.Any, the_value: _T) -> _T:
    """The value itself."""
    return the_value


def Attribute(value: _T, type: _typing.Any) -> _T:
    """The value itself, as a scripted module would hold it."""
    return value


def is_scripting() -> bool:
    """Always False."""
    return False


is_tracing = is_scripting


def isinstance(obj: _typing.Any, target_type: _typing.Any) -> bool:
    """Like the builtin, but it also takes types such as `list[Tensor]` and `Optional[int]`, and checks the items."""
    origin, parts = _typing.get_origin(target_type), _typing.get_args(target_type)
    if _builtins.isinstance(target_type, tuple):
        return any(isinstance(obj, each) for each in target_type)
    if origin is None:
        return target_type is _typing.Any or _builtins.isinstance(obj, target_type)
    if origin not in (list, tuple, dict):
        return isinstance(obj, parts)
    if not _builtins.isinstance(obj, origin):
        return False
    if origin is dict:
        return all(isinstance(key, parts[0]) and isinstance(value, parts[1]) for key, value in obj.items())
    if origin is list or parts[1:] == (...,):
        return all(isinstance(each, parts[0]) for each in obj)
    return len(obj) == len(parts) and all(map(isinstance, obj, parts))


def __getattr__(name: str) -> _typing.Any:
    raise _no_attribute(__name__, name)
