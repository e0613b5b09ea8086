"""PyTorch's settings and probes that mean nothing here. Each is accepted, and reads back what was set.

Importing this makes the modules `backends`, `_dynamo` and so on. docs/scripts.md lists them.
"""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import jittensor
from jittensor.api.missing import no_attribute

_PRECISIONS = ("highest", "high", "medium")
_DEBUG_MODES = ("default", "warn", "error")
_values: dict[str, Any] = {"deterministic": False, "warn_only": False, "interop": 1, "warn_always": False}
# Imported only when they are asked for, since the compiler is slow to load.
_KEPT_ELSEWHERE = dict.fromkeys(
    ("_dynamo.OptimizedModule", "_dynamo.eval_frame.OptimizedModule"), "jittensor.compiler._module"
)


def ignore(*args: Any, **kwargs: Any) -> None:
    """Does nothing here."""


def answer(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


@contextlib.contextmanager
def _no_effect(*args: Any, **kwargs: Any) -> Iterator[None]:
    yield


@contextlib.contextmanager
def _patched(module: ModuleType, name: str | dict[str, Any] | None = None, value: Any = None, /, **named: Any) -> Any:
    changes = ({name: value} if isinstance(name, str) else name or {}) | named
    members, before = vars(module), dict(vars(module))
    members.update(changes)
    try:
        yield
    finally:
        for each in changes:
            del members[each]
        members.update({each: before[each] for each in changes if each in before})


def make_module(path: str, scope: str = "", /, **members: Any) -> Any:
    """A module that takes any attribute. The context named `scope` sets some for a block."""
    module = sys.modules[f"jittensor.{path}"] = ModuleType(f"jittensor.{path}", __doc__)

    def __getattr__(name: str) -> Any:
        if home := _KEPT_ELSEWHERE.get(f"{path}.{name}"):
            return getattr(importlib.import_module(home), name)
        raise no_attribute(module.__name__, name)

    vars(module).update(members, __path__=[], __getattr__=__getattr__)
    if scope:
        setattr(module, scope, partial(_patched, module))
    parent, _, name = path.rpartition(".")
    if package := sys.modules.get(f"jittensor.{parent}"):
        setattr(package, name, module)
    return module


def _switch(setter: str, getter: str, default: bool = True) -> dict[str, Any]:
    return {setter: lambda enabled: _values.update({getter: enabled}), getter: lambda: _values.get(getter, default)}


def _forwarded(path: str) -> Callable[..., Any]:
    """A function of `compiler`, under its older name."""
    return lambda *args, **kwargs: getattr(jittensor.compiler, path)(*args, **kwargs)


_no = answer(False)
backends = make_module("backends", "flags", fp32_precision="none")
make_module("backends.cpu", get_cpu_capability=answer("DEFAULT"))
make_module(
    "backends.cuda", is_built=lambda: jittensor.cuda.is_available(), sdp_kernel=_no_effect,
    is_flash_attention_available=_no, preferred_blas_library=ignore, preferred_linalg_library=ignore,
    **_switch("enable_flash_sdp", "flash_sdp_enabled"), **_switch("enable_math_sdp", "math_sdp_enabled"),
    **_switch("enable_mem_efficient_sdp", "mem_efficient_sdp_enabled"),
    **_switch("enable_cudnn_sdp", "cudnn_sdp_enabled"),
    **_switch("allow_fp16_bf16_reduction_math_sdp", "fp16_bf16_reduction_math_sdp_allowed", False),
)  # fmt: skip
_matmul = make_module(
    "backends.cuda.matmul", allow_tf32=False, fp32_precision="none", allow_fp16_accumulation=False,
    allow_fp16_reduced_precision_reduction=True, allow_bf16_reduced_precision_reduction=True,
)  # fmt: skip
make_module(
    "backends.cudnn", "flags", enabled=True, benchmark=False, benchmark_limit=None, deterministic=False,
    allow_tf32=True, fp32_precision="none", is_available=_no, is_acceptable=_no, version=ignore,
)  # fmt: skip
make_module("backends.mkldnn", "flags", enabled=True, deterministic=False, fp32_precision="none", is_available=_no)
for _path in ("cudnn.conv", "cudnn.rnn", "mkldnn.conv", "mkldnn.matmul", "mkldnn.rnn"):
    make_module(f"backends.{_path}", fp32_precision="tf32" if _path.startswith("cudnn") else "none")
for _path in ("cusparselt", "mkl", "nnpack", "openmp"):
    make_module(f"backends.{_path}", is_available=_no)
make_module("backends.mha", **_switch("set_fastpath_enabled", "get_fastpath_enabled"))
make_module("backends.mps", is_available=_no, is_built=_no)
make_module("backends.opt_einsum", "flags", enabled=False, strategy=None, is_available=_no)
make_module("backends.quantized", engine="none", supported_engines=["none"])

_NO_DEVICE = {"is_available": _no, "device_count": answer(0), "empty_cache": ignore, "manual_seed": ignore}
mps = make_module("mps", **_NO_DEVICE)
xpu = make_module("xpu", **_NO_DEVICE, is_initialized=_no, manual_seed_all=ignore)
# Scripts import it at the top, and export only when asked.
onnx = make_module("onnx", is_in_onnx_export=_no)
make_module("cuda.nvtx", mark=ignore, range=_no_effect, range_push=ignore, range_pop=ignore)
make_module("cuda.profiler", start=ignore, stop=ignore, profile=_no_effect)

_COMPILER_NAMES = "allow_in_graph assume_constant_result disable is_compiling list_backends reset set_stance"
_dynamo = make_module(
    "_dynamo",
    **{name: _forwarded(name) for name in _COMPILER_NAMES.split()},
    optimize=lambda backend="inductor", *, nopython=False, disable=False, **ignored: jittensor.compile(
        backend=backend, fullgraph=nopython, disable=disable
    ),
    explain=lambda fn: partial(jittensor.compiler.explain, fn),
    **dict.fromkeys(
        ("graph_break", "mark_dynamic", "mark_static", "mark_static_address", "maybe_mark_dynamic"), ignore
    ),
)
make_module("_dynamo.config", "patch", cache_size_limit=8, recompile_limit=8, suppress_errors=False, verbose=False)
make_module("_dynamo.eval_frame")
_inductor, _functorch = make_module("_inductor"), make_module("_functorch")
make_module("_inductor.config", "patch", coordinate_descent_tuning=False, max_autotune=False)
for _path in ("aot_inductor", "cpp", "cuda", "trace", "triton"):
    make_module(f"_inductor.config.{_path}")
make_module("_functorch.config", "patch")
_logging = make_module("_logging", set_logs=ignore)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Changes nothing: every kernel is deterministic."""
    if not isinstance(mode, bool):
        raise TypeError(f"use_deterministic_algorithms: expected a bool, got {type(mode).__name__}")
    _values.update(deterministic=mode, warn_only=warn_only)


def are_deterministic_algorithms_enabled() -> bool:
    """What `use_deterministic_algorithms` was given."""
    return _values["deterministic"]


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """The `warn_only` that `use_deterministic_algorithms` was given."""
    return _values["warn_only"]


def set_deterministic_debug_mode(debug_mode: int | str) -> None:
    """Another form of `use_deterministic_algorithms`: "default", "warn" or "error", or 0, 1 or 2."""
    if debug_mode not in (*_DEBUG_MODES, 0, 1, 2):
        raise RuntimeError(f"set_deterministic_debug_mode: expected one of {_DEBUG_MODES}, got {debug_mode!r}")
    use_deterministic_algorithms(debug_mode not in (0, "default"), warn_only=debug_mode in (1, "warn"))


def get_deterministic_debug_mode() -> int:
    """What `set_deterministic_debug_mode` was given, as a number."""
    return (1 if _values["warn_only"] else 2) if _values["deterministic"] else 0


def set_float32_matmul_precision(precision: str) -> None:
    """Changes nothing: products of float32 are always computed in float32."""
    if precision not in _PRECISIONS:
        raise ValueError(f"set_float32_matmul_precision: expected one of {_PRECISIONS}, got {precision!r}")
    _values["precision"], _matmul.allow_tf32 = precision, precision != "highest"


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision` was given."""
    return ("medium" if _values.get("precision") == "medium" else "high") if _matmul.allow_tf32 else "highest"


def set_num_interop_threads(count: int, /) -> None:
    """Changes nothing: operators run one after another."""
    if count < 1:
        raise RuntimeError(f"set_num_interop_threads: expected a positive number, got {count}")
    _values["interop"] = count


def get_num_interop_threads() -> int:
    """What `set_num_interop_threads` was given; at first 1."""
    return _values["interop"]


def set_warn_always(b: bool, /) -> None:
    """Changes nothing: warnings obey Python's filters alone."""
    _values["warn_always"] = b


def is_warn_always_enabled() -> bool:
    """What `set_warn_always` was given."""
    return _values["warn_always"]


def set_flush_denormal(mode: bool) -> bool:
    """Returns False, which says that subnormal numbers cannot be flushed to zero here."""
    return False
