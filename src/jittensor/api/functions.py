"""Top-level functions that are not operators, or whose Python form differs from the operator's."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from operator import index
from types import ModuleType
from typing import Any

from jittensor.core import devices, shapes, state
from jittensor.core.random import Generator, default_generator, device_generators
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.runtime import threads

newaxis = None


def is_tensor(obj: Any, /) -> bool:
    """Whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def numel(input: Tensor) -> int:
    """The number of elements."""
    return input.numel()


def is_floating_point(input: Tensor) -> bool:
    """Whether the dtype is a real floating type."""
    return input.is_floating_point()


def is_complex(input: Tensor) -> bool:
    """Whether the dtype is a complex type."""
    return input.is_complex()


def get_device(input: Tensor) -> int:
    """The index of the tensor's CUDA device; -1 for any other."""
    return input.get_device()


def detach_(input: Tensor) -> Tensor:
    """Take the tensor off the tape."""
    return input.detach_()


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors, broadcast to one shape."""
    return aten.broadcast_tensors(tensors)


def _each(function: Callable[[Tensor], Tensor], tensors: tuple[Any, ...]) -> Any:
    given = tensors[0] if len(tensors) == 1 else tensors
    return tuple(map(function, given)) if isinstance(given, list | tuple) else function(given)


def atleast_1d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """One tensor, or a tuple of several, with at least 1 dimension."""
    return _each(aten.atleast_1d, tensors)


def atleast_2d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """One tensor, or a tuple of several, with at least 2 dimensions."""
    return _each(aten.atleast_2d, tensors)


def atleast_3d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """One tensor, or a tuple of several, with at least 3 dimensions."""
    return _each(aten.atleast_3d, tensors)


def get_device_module(device: devices.device | str | None = None) -> ModuleType:
    """The module for a type of device, such as `cuda`; by default, for the accelerator if there is one."""
    package = importlib.import_module("jittensor")
    name = devices.device(device or package.accelerator.current_accelerator() or devices.CPU).type
    if not hasattr(package, name):
        raise RuntimeError(f"get_device_module: there is no module for the device {name}")
    return getattr(package, name)


def _assert(condition: Any, message: str) -> None:
    """Python's `assert`, as a function."""
    if not condition:
        raise AssertionError(message)


def _check(cond: bool, message: Callable[[], str] | None = None) -> None:
    """Raise `RuntimeError` with `message()` unless the condition holds."""
    if not cond:
        raise RuntimeError(message() if message else "_check: expected the condition to be True")


def broadcast_shapes(*sizes: int | Sequence[int]) -> shapes.Size:
    """The shape to which tensors of these shapes broadcast."""
    given = [shapes.Size((size,) if isinstance(size, int) else size) for size in sizes]
    if any(size < 0 for shape in given for size in shape):
        raise RuntimeError(f"broadcast_shapes: negative dimension in {sizes}")
    return shapes.Size(shapes.broadcast_shapes(*given))


def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of consecutive parts along a dimension: of one size, but for the last, or of listed sizes."""
    return aten.split(tensor, split_size_or_sections, dim)


def manual_seed(seed: int) -> Generator:
    """Seed the default generator, make it that of every device, and return it."""
    default_generator.manual_seed(int(seed))
    device_generators.clear()
    return default_generator


def seed() -> int:
    """Seed the default generator from the system's entropy, and return the seed."""
    return manual_seed(default_generator.seed()).initial_seed()


def initial_seed() -> int:
    """The seed of the default generator."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The state of the default generator."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Restore a state from `get_rng_state`."""
    default_generator.set_state(new_state)


def set_num_threads(count: int, /) -> None:
    """Set the most threads that a kernel runs on. Results do not depend on it."""
    threads.set_num_threads(index(count))
    state.invalidate_plans()
