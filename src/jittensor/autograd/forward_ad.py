"""Forward-mode differentiation with dual tensors, each of which carries a tangent."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from jittensor.autograd.forward import ForwardMode, without_tangents
from jittensor.core.dtypes import FLOATING
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.modes import Transform

__all__ = ["UnpackedDualTensor", "dual_level", "enter_dual_level", "exit_dual_level", "make_dual", "unpack_dual"]


class UnpackedDualTensor(NamedTuple):
    primal: Tensor
    tangent: Tensor | None


class _DualLevel(ForwardMode):
    pass


def _current(name: str, level: int | None) -> ForwardMode | None:
    transforms = [mode for mode in thread.modes if isinstance(mode, Transform)]
    found = next((mode for mode in transforms if isinstance(mode, _DualLevel)), None)
    if level not in (None, 0 if found else -1):
        raise RuntimeError(f"{name}: level {level} does not exist")
    if found is not None and found is not transforms[-1]:
        raise RuntimeError(f"{name}: the dual level was entered outside a transform that is running; enter it inside")
    return found


def enter_dual_level() -> int:
    """Start the level in which dual tensors live. There is one at a time; `func.jvp` nests to any depth."""
    if any(isinstance(mode, ForwardMode) for mode in thread.modes):
        raise RuntimeError("enter_dual_level: dual levels cannot be nested; use func.jvp, which can")
    _DualLevel().__enter__()
    return 0


def exit_dual_level(*, level: int | None = None) -> None:
    """End the level, and drop its tangents."""
    if (mode := _current("exit_dual_level", level)) is None:
        raise RuntimeError("exit_dual_level: no dual level has been entered")
    mode.__exit__()


@contextmanager
def dual_level() -> Iterator[int]:
    """A block in which tensors can carry tangents."""
    level = enter_dual_level()
    try:
        yield level
    finally:
        exit_dual_level()


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """A view of `tensor` that carries `tangent`."""
    if (mode := _current("make_dual", level)) is None:
        raise RuntimeError("make_dual: no dual level exists; call it in a `with dual_level():` block")
    if min(tensor.dtype.category, tangent.dtype.category) < FLOATING:
        raise ValueError(
            f"make_dual: expected floating-point or complex tensors, got {tensor.dtype} and {tangent.dtype}"
        )
    if tensor.shape != tangent.shape:
        raise RuntimeError(
            f"make_dual: the tangent has size {list(tangent.shape)}, but the tensor {list(tensor.shape)}"
        )
    if mode.is_moving((tensor, tangent)):
        raise RuntimeError("make_dual: the tensor or its tangent has a tangent at this level already")
    dual = without_tangents(aten.alias(tensor))
    mode.set_tangent(dual, tangent.clone() if tangent._storage is tensor._storage else tangent)
    return dual


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """A view of the tensor that carries no tangent, and its tangent or None. Do not write to the tangent."""
    if (mode := _current("unpack_dual", level)) is None:
        return UnpackedDualTensor(tensor, None)
    return UnpackedDualTensor(without_tangents(aten.alias(tensor)), mode.tangent(tensor))
