"""Every declared operator, as `ops.aten.NAME` and `ops.aten.NAME.OVERLOAD`."""

from jittensor.dispatch import aten

__all__ = ["aten"]
