"""Cache keys, made from everything that decides a kernel's machine code and from nothing else."""

from __future__ import annotations

import functools
import importlib.machinery
import os
import sys
import weakref
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite

from jittensor.codegen import cache, target
from jittensor.codegen.signature import Gpu, regions
from jittensor.core import dtypes

_PLAIN = (int, float, complex, str, bytes, type(None), dtypes.dtype)
# For each function: a digest of its own content, and the functions that it mentions.
_summaries: weakref.WeakKeyDictionary[FunctionType, tuple[bytes, list[FunctionType]]] = weakref.WeakKeyDictionary()


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


@functools.cache
def _compiler(for_cuda: bool, for_host: bool) -> bytes:
    """The compiler's own sources, the versions of what it stands on, and the target."""
    here = os.path.dirname(__file__)
    folders = [here, os.path.join(here, "cuda")] if for_cuda else [here]
    sources = [os.path.join(at, name) for at in folders for name in sorted(os.listdir(at)) if name.endswith(".py")]
    sources.append(dtypes.__file__)
    # Asking the path finder neither imports Numba nor pays for importlib.metadata.
    numba = importlib.machinery.PathFinder.find_spec("numba")
    if numba is not None and numba.origin is not None:
        sources.append(os.path.join(os.path.dirname(numba.origin), "_version.py"))
    if for_host:
        identity = target.IDENTITY
    else:  # a cubin serves any host
        from jittensor.codegen.cuda import toolkit

        identity = toolkit.version()
    versions = f"{llvmlite.__version__} {sys.version_info[:2]} {identity}"
    return cache.digest(versions.encode(), *map(_read, sources)).encode()


def _spell(value: Any, mentioned: list[FunctionType], names: tuple[str, ...] = ()) -> str:
    """A value as text. Of a module, only the attributes among `names` count."""
    if isinstance(value, _PLAIN):
        return repr(value)
    if isinstance(value, tuple):
        items = ",".join([_spell(item, mentioned, names) for item in value])
        return f"{_spell(type(value), mentioned) if hasattr(value, '_fields') else ''}({items})"
    if isinstance(value, FunctionType):
        if "primitive" in value.__dict__:
            return f"<primitive {value.__name__}>"
        mentioned.append(value)
        return "<function>"
    if isinstance(value, ModuleType):
        members = vars(value)
        found = [
            (name, _spell(members[name], mentioned, tuple(other for other in names if other != name)))
            for name in names
            if name in members
        ]
        return f"<module {found}>"
    if isinstance(value, type) and hasattr(value, "_fields"):
        defaults = _spell(tuple(vars(value).get("_field_defaults", {}).items()), mentioned)
        return f"<record {value._fields} {regions(value)} {defaults}>"
    if isinstance(value, BuiltinFunctionType | type):
        return f"<{value.__module__}.{value.__name__}>"
    # The compiler refuses every other kind of value, so its content cannot matter.
    return "<code>" if isinstance(value, CodeType) else "<unusable>"


def _summary(function: FunctionType) -> tuple[bytes, list[FunctionType]]:
    summary = _summaries.get(function)
    if summary is None:
        code, scope = function.__code__, function.__globals__
        mentioned: list[FunctionType] = []
        content = (
            (code.co_argcount, code.co_kwonlyargcount, code.co_flags & 0xF, code.co_varnames, code.co_names),
            code.co_consts,
            tuple([(name, scope[name]) for name in code.co_names if name in scope]),
            tuple([cell.cell_contents for cell in function.__closure__ or ()]),
            function.__defaults__,
            tuple((function.__kwdefaults__ or {}).items()),
            tuple(regions(function).items()),
        )
        text = _spell(content, mentioned, code.co_names)
        summary = _summaries[function] = cache.digest(code.co_code, text.encode()).encode(), mentioned
    return summary


def key(*content: Any, gpu: Gpu | None = None) -> str:
    """The cache key of some functions and constants, with all that the functions reach."""
    mentioned: list[FunctionType] = []
    parts = [_compiler(gpu is not None, gpu is None or gpu.emulated), _spell(content, mentioned).encode()]
    order: dict[FunctionType, int] = {}
    for function in mentioned:  # grows as the walk goes on
        if function in order:
            parts.append(b"%d" % order[function])
        else:
            order[function] = len(order)
            digest, callees = _summary(function)
            parts.append(digest)
            mentioned.extend(callees)
    return cache.digest(*parts)
