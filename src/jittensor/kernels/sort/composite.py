from __future__ import annotations

from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator

_sort = operator("sort.stable")


def sort(self: Tensor, dim: int, descending: bool) -> Any:
    return _sort.call(self, True, dim, descending)


def argsort(self: Tensor, dim: int, descending: bool) -> Tensor:
    return sort(self, dim, descending)[1]


def stable_argsort(self: Tensor, stable: bool, dim: int, descending: bool) -> Tensor:
    return argsort(self, dim, descending)


def msort(self: Tensor) -> Tensor:
    return sort(self, 0, False)[0]
