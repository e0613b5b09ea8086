from __future__ import annotations

from typing import Any

from jittensor.dispatch import aten


def polygamma_(self: Any, n: int) -> Any:
    """Its arguments are in another order than the function's, so it cannot be derived from that."""
    if not self.is_floating_point():
        raise RuntimeError(f"the result can't be cast to the output type {self.dtype.name}")
    # The tape may save the input, which is about to change.
    return self.copy_(aten.polygamma(n, self.clone() if self.requires_grad else self))
