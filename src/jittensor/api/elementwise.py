"""Methods that call a Python function on each element. They are as slow as that sounds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.api.construction import tensor
from jittensor.core.extend import method
from jittensor.core.tensor import Tensor


def _overwrite(name: str, function: Callable[..., Any], self: Tensor, *others: Tensor) -> Tensor:
    if any(each.requires_grad for each in (self, *others)):
        raise RuntimeError(f"{name}: a tensor requires grad; detach() it first")
    if any(not each.is_cpu or each.dtype is not self.dtype for each in (self, *others)):
        raise TypeError(f"{name}: the tensors must be on the CPU and of one dtype")
    columns = [each.expand(self.shape).reshape(-1).tolist() for each in (self, *others)]
    return self.copy_(tensor(list(map(function, *columns)), dtype=self.dtype, device=self.device).view(self.shape))


@method
def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each element with what a Python function gives for it."""
    return _overwrite("apply_", callable, self)


@method
def map_(self: Tensor, other: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
    """Replace each element with what a Python function gives for it and that of `other`."""
    return _overwrite("map_", callable, self, other)


@method
def map2_(self: Tensor, x: Tensor, y: Tensor, callable: Callable[[Any, Any, Any], Any]) -> Tensor:
    """Replace each element with what a Python function gives for it and those of `x` and `y`."""
    return _overwrite("map2_", callable, self, x, y)
