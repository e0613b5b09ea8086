"""The names by which PyTorch's pickles refer to things, and what they mean here."""

from __future__ import annotations

import importlib
import pickle
import sys
from contextlib import suppress
from functools import reduce
from typing import Any

import jittensor
from jittensor.core import dtypes

STORAGE_NAMES = {
    dtypes.BY_NAME[dtype]: f"{stem}Storage"
    for dtype, stem in {
        "bool": "Bool", "uint8": "Byte", "int8": "Char", "int16": "Short", "int32": "Int", "int64": "Long",
        "float16": "Half", "bfloat16": "BFloat16", "float32": "Float", "float64": "Double", "complex64": "ComplexFloat",
        "complex128": "ComplexDouble", "qint8": "QInt8", "quint8": "QUInt8", "qint32": "QInt32",
    }.items()
}  # fmt: skip
STORAGE_DTYPES = {name: dtype for dtype, name in STORAGE_NAMES.items()} | {"UntypedStorage": dtypes.uint8}
JAGGED_MODULE = "torch.nested._internal.nested_tensor"
# Their classes are in modules of the same paths as PyTorch's, which its allow-list goes by.
_MIRRORED = ("jittensor.nn.modules.", "jittensor.nn.parallel.", "jittensor.nn.parameter", "jittensor.optim.")
_MOVED = {
    "jittensor.nn.modules._attention": "jittensor.nn.modules.activation",
    "jittensor.nn.modules._parameters": "jittensor.nn.modules.container",
}


def is_under(root: str, module: Any) -> bool:
    return isinstance(module, str) and module.partition(".")[0] == root


def pytorchs_module(value: Any, name: str) -> str | None:
    """Where PyTorch has its counterpart of one of our public classes or functions."""
    module = _MOVED.get(value.__module__, value.__module__)
    if isinstance(value, type) and module.startswith(_MIRRORED) and "._" not in module and value.__qualname__ == name:
        return "torch" + module.removeprefix("jittensor")
    if name in dir(jittensor) and getattr(jittensor, name) is value:
        return "torch"
    steps = module.split(".")
    packages = [".".join(steps[:count]) for count in range(2, len(steps) + 1)]
    for package in ("jittensor.nn.functional", *packages):
        if package.split(".")[1] in dir(jittensor) and getattr(sys.modules.get(package), name, None) is value:
            return "torch" + package.removeprefix("jittensor")
    return None


def counterpart(module: str, name: str) -> Any:
    """Ours for a name under `torch`. It may be offered by a package above the module that PyTorch defines it in."""
    path = "jittensor" + module.removeprefix("torch")
    if (module, name) == ("torch._C", "_VariableFunctionsClass"):  # its attributes are the top-level functions
        return jittensor
    if module == "torch.return_types" and (cls := getattr(jittensor.return_types, name, None)):
        return lambda values, unnamed: cls(values)
    if module == "torch._C._nn":
        path = "jittensor.nn.functional"
    while path:
        with suppress(ModuleNotFoundError, AttributeError):
            return reduce(getattr, name.split("."), importlib.import_module(path))
        # A class of another namespace, such as a quantized Linear, must not become its namesake.
        path = path.rpartition(".")[0] if path.count(".") > 1 or path.startswith("jittensor._") else ""
        if path == "jittensor.nn" and not module.startswith("torch.nn.modules."):
            break
    raise pickle.UnpicklingError(f"load: the file needs {module}.{name}, which jittensor does not have")
