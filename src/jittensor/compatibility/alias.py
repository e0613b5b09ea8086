"""Making `torch.X` the very module `jittensor.X`."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import jittensor
from jittensor.api.missing import explanation
from jittensor.torch_version import __version__

FOLDER = os.path.join(os.path.dirname(__file__), "path")


def _own_name(name: str) -> str:
    return "jittensor" + name.removeprefix("torch")


def _publish(package: str) -> None:
    """Enter a module, and those loaded below it, under their second names.

    Importing one of those later would set it on its package, over a function of the same name such as `weight_norm`.
    """
    for name, module in list(sys.modules.items()):
        if name == package or name.startswith(f"{package}."):
            sys.modules["torch" + name.removeprefix("jittensor")] = module


class _Importer:
    """A finder and loader. The module that Python makes for it is only a placeholder, which `exec_module` replaces."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        root, _, rest = name.partition(".")
        if name == "torchvision" and PathFinder.find_spec(name):
            importlib.import_module("jittensor.compatibility.vision").prepare()
        own = _own_name(name) if root == "torch" else name
        if root in ("torch", "jittensor") and own not in sys.modules and (reason := explanation(name)):
            # `from torch import fx` asks for `jittensor.fx`, and would swallow an error under that name.
            raise ModuleNotFoundError(reason, name=f"torch.{rest}")
        if root != "torch":
            return None
        if own not in sys.modules and importlib.util.find_spec(own) is None:
            importlib.import_module("jittensor.compatibility.settings")  # which makes modules that have no file
            if own not in sys.modules:
                return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        own = _own_name(module.__name__)
        importlib.import_module(own)
        _publish(own)


_IMPORTER = _Importer()


def install() -> None:
    """From now on `torch` means jittensor in this process."""
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    vars(jittensor)["__version__"] = __version__
    _publish("jittensor")


def install_for_children() -> None:
    """`multiprocessing` hands its children `sys.path`, and any other Python reads the variable."""
    if FOLDER not in sys.path:
        sys.path.insert(1, FOLDER)
    inherited = [each for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each not in ("", FOLDER)]
    os.environ["PYTHONPATH"] = os.pathsep.join([FOLDER, *inherited])
