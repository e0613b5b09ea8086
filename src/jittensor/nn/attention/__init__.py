"""Attention on packed sequences (`varlen`), causal masks that take no memory (`bias`), and the choice of kernels."""

import contextlib as _contextlib
import enum as _enum
import typing as _typing

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(_enum.Enum):
    """PyTorch's kernels for `scaled_dot_product_attention`."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3
    OVERRIDEABLE = 4


@_contextlib.contextmanager
def sdpa_kernel(
    backends: list[SDPBackend] | SDPBackend, set_priority: bool = False
) -> _typing.Iterator[dict[str, str]]:
    """Changes nothing: one fused kernel takes every input, and has derivatives of every order."""
    if not all(isinstance(each, SDPBackend) for each in (backends if isinstance(backends, list) else [backends])):
        raise AssertionError(f"sdpa_kernel: expected an SDPBackend or a list of them, got {backends!r}")
    yield {}
