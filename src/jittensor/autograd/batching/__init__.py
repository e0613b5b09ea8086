"""`vmap`: a mode under which one tensor stands for every sample of a batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jittensor.autograd.batching import dims, indexing, layers, losses, pointwise, products, views  # noqa: F401
from jittensor.autograd.batching.level import BatchLevel
from jittensor.autograd.trees import map_tree
from jittensor.core.tensor import Tensor

__all__ = ["BatchLevel", "over_rows"]


def over_rows(name: str, function: Callable[..., Any], tensors: Sequence[Tensor], randomness: str = "error") -> Any:
    """`function` of each row of the tensors, with its results stacked. Those that are None stay so."""
    if len({len(each) for each in tensors}) > 1:
        raise RuntimeError(f"{name}: the batch dimensions differ in size: {[len(each) for each in tensors]}")
    with BatchLevel(len(tensors[0]), randomness) as level:
        result = function(*map(level.wrap, tensors))
    return map_tree(lambda each: None if each is None else level.stacked(each), result)
