"""The methods that only a jagged nested tensor has."""

from __future__ import annotations

from jittensor.core.extend import method
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


@method
def offsets(self: Tensor) -> Tensor:
    """Where each component of a jagged tensor starts in its `values()`, and where the last ends."""
    return aten._nested_get_offsets(self)


@method
def lengths(self: Tensor) -> Tensor | None:
    """The lengths of a jagged tensor's components; None if its offsets tell them."""
    return aten._nested_get_lengths(self)
