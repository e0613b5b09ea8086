"""Facts about the processor that kernels are compiled for."""

from __future__ import annotations

import os
import sys

import llvmlite.binding as llvm

from jittensor.core import dtypes

_X86_V2 = "+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt"
_X86_V3 = _X86_V2 + ",+avx,+avx2,+fma,+f16c,+bmi,+bmi2"
_X86_V4 = _X86_V3 + ",+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"
TRIPLE: str = llvm.get_process_triple()
IS_X86 = TRIPLE.startswith("x86_64")
_LEVELS = (
    {"x86-64": "+sse2", "x86-64-v2": _X86_V2, "x86-64-v3": _X86_V3, "x86-64-v4": _X86_V4}
    if IS_X86
    else {"generic": "+neon"}
)


def _processor() -> tuple[str, str]:
    name = os.environ.get("JITTENSOR_CPU")
    if not name:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    if name not in _LEVELS:
        raise ValueError(f"JITTENSOR_CPU: expected one of {', '.join(_LEVELS)}, but got {name!r}")
    return name, _LEVELS[name]


def _cache_bytes(index: int, typical: int) -> int:
    try:
        with open(f"/sys/devices/system/cpu/cpu0/cache/index{index}/size", "rb") as file:
            return int(file.read().rstrip(b"K\n")) * 1024 or typical
    except (OSError, ValueError):
        return typical


CPU_NAME, CPU_FEATURES = _processor()
_ENABLED = frozenset(feature[1:] for feature in CPU_FEATURES.split(",") if feature.startswith("+"))


def has(feature: str) -> bool:
    """Whether the target has a feature, by LLVM's name for it."""
    return feature in _ENABLED


def missing_features() -> list[str]:
    """What JITTENSOR_CPU asks for and this processor lacks: such code can be compiled here, but not run."""
    host = llvm.get_host_cpu_features()
    return sorted(feature for feature in _ENABLED if not host.get(feature, True))


VECTOR_BYTES = 64 if has("avx512f") else 32 if has("avx2") else 16
VECTOR_REGISTERS = 32 if has("avx512f") or not IS_X86 else 16
HAS_FMA = has("fma") or not IS_X86
L1_BYTES = _cache_bytes(0, 32 << 10)
L2_BYTES = _cache_bytes(2, 512 << 10)
IDENTITY = f"{TRIPLE} {CPU_NAME} {CPU_FEATURES} {sys.implementation.cache_tag}"


def lanes(dtype: dtypes.dtype) -> int:
    """How many values of a dtype's compute type fill a vector register; 1 for bool and complex."""
    if dtype.is_complex or dtype is dtypes.bool:
        return 1
    return VECTOR_BYTES // dtypes.compute_type(dtype).itemsize


lanes.__dict__["primitive"] = "lanes"
