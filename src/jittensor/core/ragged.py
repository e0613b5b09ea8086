"""The size of a nested tensor's ragged dimension."""

from __future__ import annotations

import itertools
from typing import Any

_next_number = itertools.count(1).__next__


class RaggedSize:
    """It stands for the lengths of one set of components, and equals only itself. It prints as `j1`, `j2` and so on.

    It is no `int`, so that arithmetic with it fails and no dense tensor can have it in its shape.
    """

    __slots__ = ("factor", "number")

    def __init__(self, number: int | None = None, factor: int = 1) -> None:
        self.number, self.factor = number or _next_number(), factor

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RaggedSize) and (self.number, self.factor) == (other.number, other.factor)

    def __hash__(self) -> int:
        return hash((self.number, self.factor))

    def __mul__(self, factor: int) -> RaggedSize:
        return RaggedSize(self.number, self.factor * factor) if isinstance(factor, int) else NotImplemented

    __rmul__ = __mul__

    def __ge__(self, other: Any) -> bool:
        """As in PyTorch, all that is known is that it is at least 2."""
        if self == other or (isinstance(other, int) and other <= 2):
            return True
        raise RuntimeError(f"the ragged size {self} is not one number, so it cannot be compared with {other}")

    def __gt__(self, other: Any) -> bool:
        return self != other and self >= (other + 1 if isinstance(other, int) else other)

    def __lt__(self, other: Any) -> bool:
        return not self >= other

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __repr__(self) -> str:
        return f"j{self.number}" if self.factor == 1 else f"{self.factor}*j{self.number}"
