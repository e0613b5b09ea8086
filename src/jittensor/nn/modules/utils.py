"""Arguments that are one number for all dimensions, or one for each."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

Sizes = int | tuple[int, ...] | list[int]


def per_dimension(value: Any, count: int) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) else (value,) * count
