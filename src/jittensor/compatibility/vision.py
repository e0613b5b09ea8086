"""Lets torchvision's Python parts run under the alias: its datasets, transforms and models.

Its package imports everything at once. So the parts that need PyTorch's C++, ONNX or quantization are left out, and
the few names of `fx`, `hub` and `_C` that the others mention are supplied, for such programs alone.
"""

from __future__ import annotations

import os
import sys
from types import ModuleType
from typing import Any

import jittensor
from jittensor.compatibility.settings import answer, ignore, make_module

_LEFT_OUT = (
    "_autograd_registrations", "_meta_registrations", "models.detection", "models.quantization",
    "ops._register_onnx_ops",
)  # fmt: skip


def _leave_out(name: str) -> None:
    def __getattr__(attribute: str) -> Any:
        raise AttributeError(f"{name} does not run on jittensor, so there is no {attribute!r}")

    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(__getattr__=__getattr__, _register_custom_op=ignore)


def _load_library(path: str) -> None:
    raise OSError(f"jittensor cannot load {path}, which is built on PyTorch's C++ library")


def _home() -> str:
    """Where PyTorch keeps what it downloads."""
    caches = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return os.path.expanduser(os.environ.get("TORCH_HOME", os.path.join(caches, "torch")))


def _downloaded_weights(url: str, *, map_location: Any = None, **ignored: Any) -> Any:
    path = os.path.join(_home(), "hub", "checkpoints", url.rpartition("/")[2])
    if not os.path.isfile(path):
        raise FileNotFoundError(f"jittensor does not have torch.hub: download {url} to {path}")
    return jittensor.load(path, map_location)


def prepare() -> None:
    from tqdm import tqdm

    for name in _LEFT_OUT:
        _leave_out(f"torchvision.{name}")
    vars(jittensor.ops).setdefault("load_library", _load_library)
    vars(jittensor).update(
        fx=make_module("fx", wrap=lambda function: function),
        hub=make_module("hub", _get_torch_home=_home, load_state_dict_from_url=_downloaded_weights),
        _C=make_module("_C", _log_api_usage_once=ignore, _get_tracing_state=ignore),
    )
    make_module("utils.model_zoo", tqdm=tqdm)
    make_module("_dynamo.utils", is_compile_supported=answer(False))
