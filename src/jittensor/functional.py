"""Names that editors' automatic imports take from here. Each is at the top level, or is `nn.functional`."""

from typing import Any

import jittensor
from jittensor.nn import functional as F

__all__ = ["F"]


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(jittensor, name)
