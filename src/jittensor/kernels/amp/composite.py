from __future__ import annotations

from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator
from jittensor.kernels.foreach.calls import are_apart


def unscale_(self: tuple[Tensor, ...], found_inf: Tensor, inv_scale: Tensor) -> None:
    """Tensors that share memory take their turns."""
    step = operator("jittensor::unscale_").call
    for tensors in [self] if are_apart(self, (), ()) else [(each,) for each in self]:
        step(tensors, found_inf, inv_scale)
