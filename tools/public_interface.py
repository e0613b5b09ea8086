"""Finds what jittensor offers: names, signatures, operators' schemas and commands. It needs no PyTorch."""

from __future__ import annotations

import argparse
import enum
import functools
import importlib
import inspect
import operator
import pkgutil
import sys
from collections.abc import Iterator
from types import MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import jittensor
from jittensor.api import public
from jittensor.cli import commands, run
from jittensor.dispatch import binding, catalog
from jittensor.nn.modules import _global_hooks

# `autograd` is a layer as well as a namespace, and the other layers import these.
INTERNAL = {
    f"autograd.{name}" for name in (
        "anomaly", "batching", "engine", "forward", "hooks", "jacobians", "leaves", "nodes", "packing", "recorder",
        "reverse", "rules", "saving", "tensor_methods", "trees", "views", "wrappers",
    )
}  # fmt: skip
# These are offered where PyTorch has them, but stay out of that module's `__all__`, which `nn` takes whole.
_BEYOND_ALL = {"jittensor.nn.modules.module": _global_hooks.__all__}
_OPERATORS = [name.strip("_") for name in dir(operator) if name.startswith("__") and callable(getattr(operator, name))]
_PROTOCOLS = ("array", "bool", "complex", "dlpack", "enter", "exit", "float", "int", "invert", "iter", "len", "next")
# Python adds other special methods to a class, and not the same ones in each release.
_SPECIAL = {f"__{side}{name}__" for name in (*_OPERATORS, *_PROTOCOLS) for side in ("", "r")}


class Item(NamedTuple):
    """A name in a namespace, a class or a command."""

    owner: str
    name: str
    signature: str = ""  # from its opening bracket on
    is_implied: bool = False  # by another item: it is inherited, or it belongs to an alias


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}".lstrip(".")


def _is_child(value: Any, module: ModuleType, name: str) -> bool:
    return isinstance(value, ModuleType) and value.__name__ == f"{module.__name__}.{name}"


def members_of(module: ModuleType) -> dict[str, Any]:
    """What a namespace offers, without its submodules."""
    if hasattr(module, "__path__"):  # `dir` may hide what a look-up finds
        names = {*dir(module), *vars(module)}
    elif hasattr(module, "__all__"):
        names = {*module.__all__, *_BEYOND_ALL.get(module.__name__, ())}
    else:  # a plain module also holds the names that it imports
        names = {name for name, each in vars(module).items() if getattr(each, "__module__", 0) == module.__name__}
    members = {name: getattr(module, name) for name in sorted(names) if not name.startswith("_")}
    return {name: each for name, each in members.items() if not _is_child(each, module, name)}


def namespaces() -> dict[str, ModuleType]:
    """Every public module by its path under `jittensor`, the shallowest first."""
    importlib.import_module("jittensor.compatibility.settings")  # which makes modules that have no file
    found: dict[str, ModuleType] = {"": jittensor}
    paths = sorted({*public.SUBMODULES, *[n for n in dir(jittensor) if _is_child(getattr(jittensor, n), jittensor, n)]})
    for path in paths:  # grows as the walk goes on
        if path.rpartition(".")[2].startswith("_") or path in INTERNAL:
            continue
        module = found[path] = importlib.import_module(f"jittensor.{path}")
        files = {each.name for each in pkgutil.iter_modules(getattr(module, "__path__", []))}
        made = {name.rpartition(".")[2] for name in sys.modules if name.rpartition(".")[0] == module.__name__}
        paths += [f"{path}.{name}" for name in sorted(files | made)]
    return found


def _spelled(default: Any) -> str:
    if isinstance(default, enum.Enum):
        return default.name
    if isinstance(default, tuple | list):
        return f"[{','.join(map(_spelled, default))}]"
    if isinstance(default, int | float | str | None | jittensor.dtype | jittensor.layout | jittensor.memory_format):
        return repr(default).replace(" ", "\\x20")
    return getattr(default, "__name__", "...")


class _Spelled(str):
    __repr__ = str.__str__


@functools.cache
def _signature(function: Any, is_method: bool = False) -> str:
    """Nothing for an operator's function, which its schemas describe."""
    if getattr(function, "__globals__", None) is vars(binding):
        return ""
    parameters = [
        each.replace(
            annotation=each.empty,
            default=each.empty if each.default is each.empty else _Spelled(_spelled(each.default)),
        )
        for each in inspect.signature(function).parameters.values()
    ]
    has_self = is_method and parameters[0].kind is not inspect.Parameter.VAR_POSITIONAL
    return str(inspect.Signature(parameters[has_self:]))


def _own_classes(cls: type) -> list[type]:
    return [each for each in cls.__mro__ if each.__module__.partition(".")[0] not in sys.stdlib_module_names]


def _constructor(cls: type) -> str:
    made_by = [vars(each).get(name) for each in _own_classes(cls) for name in ("__init__", "__new__")]
    function = None if issubclass(cls, enum.Enum) else next(filter(None, made_by), None)
    function = getattr(function, "__func__", function)
    return _signature(function, True) if inspect.isfunction(function) else ""


def _class_items(path: str, cls: type, paths: dict[int, str], is_alias: bool) -> Iterator[Item]:
    bases = [each for each in cls.__mro__[1:] if id(each) in paths]
    for base in bases:
        is_distant = any(base in other.__mro__[1:] for other in bases)
        yield Item(path, f"<{paths[id(base)]}", is_implied=is_alias or is_distant)
    homes = {name: each for each in reversed(_own_classes(cls)) for name in vars(each)}
    for name, home in homes.items():
        member = vars(home)[name]
        if (name.startswith("_") and name not in _SPECIAL) or isinstance(member, MemberDescriptorType):
            continue
        function = getattr(member, "__func__", member)
        is_called_by_name = inspect.isfunction(function) and (name not in _SPECIAL or name == "__call__")
        signature = _signature(function, not isinstance(member, staticmethod)) if is_called_by_name else ""
        yield Item(path, name, signature, is_alias or any(home in base.__mro__ for base in bases))


def _python_items() -> Iterator[Item]:
    found = [(path, *each) for path, module in namespaces().items() for each in members_of(module).items()]
    paths = {id(value): _joined(path, name) for path, name, value in reversed(found)}
    for path in namespaces():
        yield Item(path.rpartition(".")[0], path.rpartition(".")[2] or "__version__")
    for path, name, value in found:
        is_alias, is_class = paths[id(value)] != _joined(path, name), inspect.isclass(value)
        is_function = not is_class and callable(value) and inspect.isfunction(inspect.unwrap(value))
        signature = _constructor(value) if is_class else _signature(value) if is_function else ""
        yield Item(path, name, signature, is_alias)
        if is_alias:
            yield Item(path, name)
        if is_class:
            yield from _class_items(_joined(path, name), value, paths, is_alias)


def _command_items(path: str, parser: argparse.ArgumentParser) -> Iterator[Item]:
    """A command is written as a function: its arguments are positional, and its flags are keywords."""
    arguments, flags = [], []
    for action in parser._actions:
        default = "" if action.required else f"={_spelled(action.default)}"
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                yield from _command_items(f"{path}.{name}", run.make_parser() if name == "run" else child)
        elif action.nargs == argparse.REMAINDER:
            arguments.append(f"*{action.dest}")
        elif not action.option_strings:
            arguments.append(action.dest + default)
        elif action.dest != "help":
            value = "" if action.nargs == 0 else f" VALUE{action.nargs or ''}"
            flags += [flag + value + default * (action.default != argparse.SUPPRESS) for flag in action.option_strings]
            yield from [Item("commands", f"{path}{action.option_strings[-1]}={each}") for each in action.choices or ()]
    separator = ["*"] * (bool(flags) and not any(each.startswith("*") for each in arguments))
    yield Item("commands", path, f"({', '.join([*arguments, *separator, *flags])})")


def items() -> list[Item]:
    entries = [each for name, overloads in catalog.entries().items() if "::" not in name for each in overloads.values()]
    schemas = [Item("ops.aten", each.full_name, each.signature[each.signature.index("(") :]) for each in entries]
    return [*_python_items(), *schemas, *_command_items("jittensor", commands._parser())]
